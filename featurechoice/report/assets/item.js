// One text with its scores, and under each score the comparisons behind it.
function evidenceFor(i, k, own) {
  const lines = [];
  let cited = 0;
  for (const [first, second, mentions] of own) {
    const found = mentions.filter(([feature]) => feature === k);
    cited += found.length > 0;
    for (const [, direction, phrase, evidence, ofFirst] of found) {
      const more = direction > 0 === (first === i);
      const named = data.ids[ofFirst ? first : second];
      const words = [phrase && `. ${named} has more of “${phrase}”${evidence ? ":" : ""}`, evidence && el("q", {}, evidence)].flatMap((part) => [part, " "]);
      const order = el("span", { className: "quiet" }, `(${data.ids[i]} came ${first === i ? "first" : "second"})`);
      const verdict = el("strong", { className: more ? "good" : "weak" }, more ? "More" : "Less");
      lines.push(el("li", {}, verdict, " than ", itemLink(first === i ? second : first), ...words, order));
    }
  }
  const rating = data.rating?.[i][k] ?? null;
  if (rating !== null) lines.push(el("li", {}, `Rated ${Number(rating.toFixed(2))} when read alone.`));
  const rest = `Cited in ${cited} of this text's ${own.length} comparisons.`;
  const note = i < data.compared ? rest : "Scored from its ratings alone.";
  return el("ul", {}, ...lines, el("li", { className: "quiet" }, note));
}

function openItem(i) {
  const dialog = byId("item");
  const own = data.comparisons.filter(([first, second]) => first === i || second === i);
  const scores = data.features.flatMap((name, k) => {
    const values = [data.score[i][k], data.lower[i][k], data.upper[i][k]];
    if (values[0] === null) return [];
    const summary = el("summary", {}, el("span", {}, name), bar(...values, 3 * data.spread[k]), withInterval(...values));
    return el("details", {}, summary, evidenceFor(i, k, own));
  });
  const compare = () => {
    dialog.close();
    setBeside(i);
  };
  dialog.replaceChildren(
    el(
      "div",
      { className: "controls" },
      el("h2", {}, data.ids[i]),
      el("button", { onclick: compare }, "Set side by side"),
      el("button", { onclick: () => dialog.close(), autofocus: true }, "Close"),
    ),
    el("div", { className: "columns" }, textOf(i), el("div", {}, ...scores)),
  );
  if (!dialog.open) dialog.showModal();
}

document.addEventListener("click", ({ target }) => {
  if (indexOf.has(target.dataset.item)) openItem(indexOf.get(target.dataset.item));
});

// Two texts side by side: which differences are beyond noise, and in an audit, what decides between them.
function differences(i, j) {
  const found = data.features.flatMap((name, k) => {
    if (data.score[i][k] === null || data.score[j][k] === null) return [];
    const gap = data.score[i][k] - data.score[j][k];
    const noise = Z * Math.hypot(data.noise[i][k], data.noise[j][k]);
    // The error in a feature's scale stretches a difference, but cannot change its sign.
    const reach = (end) => Math.hypot(noise, Z * data.scaleError[k] * end);
    return { name, k, gap, z: Math.abs(gap) / noise, lower: gap - reach(gap - noise), upper: gap + reach(gap + noise) };
  });
  const rows = found.sort((a, b) => b.z - a.z).map(({ name, k, gap, z, lower, upper }) =>
    row(
      { className: z > 1 ? "real" : "noise" },
      name,
      z > 1 ? `${data.ids[gap > 0 ? i : j]} has more` : "Within noise",
      fixed(data.score[i][k]),
      fixed(data.score[j][k]),
      withInterval(gap, lower, upper),
      bar(gap, lower, upper, 4 * data.spread[k]),
    ),
  );
  const caution = "Each feature is tested alone at 95%, so about one equal pair in twenty looks different.";
  const headings = ["Feature", "Finding", data.ids[i], data.ids[j], "Difference", ""];
  return [plainTable(headings, rows), el("p", { className: "quiet" }, caution)];
}

function decision(i, j) {
  const { features, pulls, position } = data.audit;
  if (pulls[i][0] === null || pulls[j][0] === null) return [];
  const parts = [...features.map((name, k) => [name, pulls[i][k] - pulls[j][k]]), ["(position)", position]];
  const total = parts.reduce((sum, [, pull]) => sum + pull, 0);
  parts.sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]));
  const [shown, rest] = [parts.slice(0, 10), parts.slice(10)];
  if (rest.length) shown.push([`${rest.length} others`, rest.reduce((sum, [, pull]) => sum + pull, 0)]);
  const rows = shown.map(([name, pull]) =>
    row({}, name, data.ids[pull > 0 ? i : j], fixed(pull, 2), bar(pull, Math.min(pull, 0), Math.max(pull, 0), Math.abs(parts[0][1]))),
  );
  const chance = Math.round(100 / (1 + Math.exp(-total)));
  return [
    el("h3", {}, `The audit gives ${data.ids[i]}, shown first, a ${Math.min(Math.max(chance, 1), 99)}% chance of being chosen`),
    plainTable(["Because of", "Favours", "Log odds", ""], rows),
  ];
}

function showPair() {
  const [i, j] = ["left", "right"].map((side) => indexOf.get(byId(side).value));
  if (i === undefined || j === undefined || i === j) {
    return byId("difference").replaceChildren(el("p", { className: "quiet" }, "Enter the ids of two texts."));
  }
  const apart = el("p", { className: "alert" }, "These texts are in unlinked groups, so their scores cannot be compared.");
  const tables = data.groups[i] === data.groups[j] ? [...differences(i, j), ...(data.audit ? decision(i, j) : [])] : [apart];
  const texts = [i, j].filter((x) => data.texts[x]).map((x) => el("div", {}, el("h3", {}, itemLink(x)), textOf(x)));
  byId("difference").replaceChildren(...tables, el("div", { className: "columns" }, ...texts));
}

// The newest choice goes second, and the one before it moves to first.
function setBeside(i) {
  if (byId("right").value !== data.ids[i]) [byId("left").value, byId("right").value] = [byId("right").value, data.ids[i]];
  showPair();
  byId("pair").scrollIntoView();
}

byId("ids").append(...data.ids.map((value) => el("option", { value })));
["left", "right"].forEach((side, end) => {
  Object.assign(byId(side), { value: data.ids[data.comparisons[0]?.[end] ?? end], oninput: showPair });
});
showPair();

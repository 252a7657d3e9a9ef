// One text with the case for each of its scores, and the same as a sheet of feedback for its author.
const passagesOf = (i, k) => (data.passages[i] ?? []).filter(([feature]) => feature === k);

// Positions count characters as Python does.
const excerpt = (i, start, end) => [...data.texts[i]].slice(start, end).join("");

// Passages may overlap, so the text is cut wherever one starts or ends.
function markedText(i, marked = everyFeature) {
  if (!(i in data.texts))
    return el(
      "p",
      { class: "quiet" },
      data.partial
        ? "This run is too large for the page to hold every text. This one is in the run’s items.csv, and running explain on it brings it here."
        : "The run does not hold this text.",
    );
  const [letters, passages] = [[...data.texts[i]], marked.flatMap((k) => passagesOf(i, k))];
  const cuts = [...new Set([0, letters.length, ...passages.flatMap(([, start, end]) => [start, end])])].sort(
    (a, b) => a - b,
  );
  const pieces = cuts.slice(1).map((end, n) => {
    const words = letters.slice(cuts[n], end).join("");
    const over = [...new Set(passages.filter(([, from, to]) => from <= cuts[n] && end <= to).map(([k]) => k))];
    return over.length
      ? el("mark", { "data-features": over.join(" "), title: over.map((k) => features[k].name).join("; ") }, words)
      : words;
  });
  return el("div", { class: "prose", dir: "auto" }, pieces);
}

const promptOf = (i) =>
  data.prompts[i] && el("div", { class: "prompt", dir: "auto" }, el("strong", {}, "In answer to"), data.prompts[i]);

// The guide's step at the text's level, or the two that it lies between.
function stepsAround(i, k) {
  const { steps, rated } = features[k];
  const level = rated ? cell.value(i, k) : cell.rating(i, k);
  const at = steps.filter(({ from, to }) => from - 0.5 <= level && level <= to + 0.5);
  return at.length ? at : nodes([steps.findLast(({ to }) => to < level), steps.find(({ from }) => from > level)]);
}

function guideOf(i, k, whole) {
  const { steps, lead } = features[k];
  const around = stepsAround(i, k);
  const line = (step) =>
    el("div", { class: whole && around.includes(step) && "here" }, el("dt", {}, step.label), el("dd", {}, step.words));
  const listed = steps.filter((step) => whole || around.includes(step)).reverse();
  return [
    lead && el("p", { class: "quiet" }, lead),
    listed.length > 0 && el("dl", { class: "guide" }, listed.map(line)),
  ];
}

function evidenceOf(i, k) {
  const quotations = passagesOf(i, k).map(([, start, end]) =>
    el("blockquote", { dir: "auto" }, el("q", {}, excerpt(i, start, end))),
  );
  const explained = data.explained[i]?.[k];
  let absence = "No passage of this text has been cited for it.";
  if (explained)
    absence = explained.unverified
      ? "The passages that the model offered are not in the text, so they are left out."
      : "Asked for passages that bear on it, the model found none in this text.";
  return [
    quotations,
    !quotations.length && i in data.texts && el("p", { class: "absence" }, absence),
    explained?.note && el("p", {}, quiet("The model’s reading: "), explained.note),
  ];
}

function comparisonsOn(i, k, own) {
  const lines = own.flatMap(({ pair, mentions }) =>
    mentions
      .filter(([feature]) => feature === k)
      .map(([, direction, remark, about]) => {
        const [side, other] = pair[0] === i ? [1, pair[1]] : [-1, pair[0]];
        return el(
          "li",
          {},
          el("strong", {}, direction === side ? "More" : "Less"),
          " than ",
          textLink(other),
          remark && about === side ? quiet(`. Reason given: ${remark}`) : null,
        );
      }),
  );
  const none = own.length
    ? `The judge did not name it in this text’s ${plural(own.length, "comparison")}.`
    : "This text was scored from its ratings, and never compared.";
  return lines.length
    ? el("ul", { class: "comparisons" }, lines)
    : (i in data.texts || !data.partial) && el("p", { class: "quiet" }, none);
}

function ratingOf(i, k) {
  const rating = cell.rating(i, k);
  const against = contradicted.has(i * features.length + k)
    ? " The comparisons contradict that rating, so check this score yourself."
    : "";
  const rated = Number.isNaN(rating) ? "" : `Read by itself, the text was rated ${Number(shown(rating, k))}. `;
  return el(
    "p",
    { class: against ? "alert" : "quiet" },
    `${rated}The ${features[k].rated ? "level" : "percentile"} is plausibly ${shownRange(i, k)}.${against}`,
  );
}

const scoreLine = (i, k) => [
  el("span", { class: "name" }, features[k].name),
  featureTrack(k, i),
  el(
    "span",
    { class: "value" },
    el("strong", {}, valueInWords(i, k)),
    quiet(features[k].rated ? ` / ${features[k].high}` : " percentile"),
  ),
];

function highlight() {
  const k = byId("text").querySelector("details[open]")?.dataset.feature;
  const marks = [...byId("text").querySelectorAll(".reading mark")];
  const chosen = marks.filter((mark) => mark.dataset.features.split(" ").includes(k));
  marks.forEach((mark) => mark.classList.toggle("chosen", chosen.includes(mark)));
  const pane = byId("text").querySelector(".reading");
  const below = (chosen[0]?.offsetTop ?? pane.scrollTop) - pane.scrollTop;
  if (below < 0 || below > pane.clientHeight - 60) pane.scrollTop += below - pane.clientHeight / 3;
}

const featureOrder = () => (ranking ? byWeight(currentWeights()) : data.order);

// It names no other text, place or comparison, and holds none of the user's own columns.
function feedbackSheet(i) {
  const part = (k) =>
    el(
      "section",
      {},
      el("h3", { class: "score" }, scoreLine(i, k)),
      guideOf(i, k, false),
      (data.explained[i] || passagesOf(i, k).length > 0) && evidenceOf(i, k),
    );
  const weights = currentWeights();
  const chosen = featureOrder().filter((k) => !choices.weights || !ranking || weights[k]);
  return el(
    "article",
    { class: "sheet" },
    el("h1", {}, `Feedback on ${ids[i]}`),
    el(
      "p",
      { class: "quiet" },
      `The scores come from ${data.judge}. A higher score means more of a feature, which is not always better.`,
    ),
    promptOf(i),
    markedText(i, chosen),
    el("h2", {}, "Scores"),
    el("div", { class: "parts" }, chosen.map(part)),
  );
}

function standing(i) {
  const labels = Object.entries(data.labels).flatMap(([name, column]) => (column[i] ? `${name}: ${column[i]}` : []));
  if (!ranking) return labels.join(" · ");
  const range = placeRangeInWords(i) && `, and could be ${placeRangeInWords(i)}`;
  const among = `${count(members.get(groupOf(i)).length)}${data.groups ? " in its group" : ""}`;
  return [`${ordinal(ranking.place[i])} of ${among} by ${rankedBy()}${range}`, ...labels].join(" · ");
}

function showText([id, feature]) {
  const i = findText(id ?? "");
  if (i === undefined) return fill(byId("text"), el("h1", { tabindex: -1 }, "This report has no such text"));
  const [own, order, listed] = [comparisonsOf(i), featureOrder(), listedTexts()];
  const opened = feature in features ? Number(feature) : order[0];
  const score = (k) =>
    el(
      "details",
      { name: "score", "data-feature": k, open: k === opened, ontoggle: highlight },
      el("summary", { class: contradicted.has(i * features.length + k) ? "score doubted" : "score" }, scoreLine(i, k)),
      el("div", { class: "case" }, guideOf(i, k, true), evidenceOf(i, k), ratingOf(i, k), comparisonsOn(i, k, own)),
    );
  const run = listed.includes(i) ? listed : (ranking?.order ?? everyText);
  const [before, after] = [run[run.indexOf(i) - 1], run[run.indexOf(i) + 1]];
  const button = (href, words) => el("a", { class: "button", href }, words);
  const rival = members.get(groupOf(i)).length > 2 ? (after ?? before) : members.get(groupOf(i)).find((j) => j !== i);
  const hint =
    i in data.texts &&
    !data.explained[i] &&
    el(
      "p",
      { class: "quiet small" },
      "For passages behind every score, at the price of one call, run ",
      el("code", {}, `featurechoice explain RUN ${shellWord(ids[i])}`),
      ".",
    );
  fill(
    byId("text"),
    el(
      "div",
      { class: "screen-only" },
      el(
        "div",
        { class: "title" },
        el("div", {}, el("h1", { tabindex: -1 }, ids[i]), el("p", { class: "quiet" }, standing(i))),
        el(
          "p",
          { class: "actions" },
          before !== undefined && button(address("text", before), "Previous"),
          after !== undefined && button(address("text", after), "Next"),
          rival !== undefined && button(address("pair", i, rival), "Side by side"),
          el("button", { onclick: () => print() }, "Print as feedback"),
        ),
      ),
      el(
        "div",
        { class: "defence" },
        el("section", { class: "card reading", tabindex: 0, "aria-label": "The text" }, promptOf(i), markedText(i)),
        el("section", { "aria-label": "Its scores" }, el("div", { class: "card scores" }, order.map(score)), hint),
      ),
    ),
    el("div", { class: "print-only" }, feedbackSheet(i)),
  );
  highlight();
}

// An id as one word of a command, whatever it holds.
const shellWord = (id) => (/^\w[\w./-]*$/.test(id) ? id : `-- '${id.replaceAll("'", "'\\''")}'`);

// Two texts side by side: whether their totals differ, and which features put one ahead.
function verdictOn(i, j) {
  if (!ranking)
    return el(
      "p",
      { class: "verdict" },
      "There are no totals to compare until you ",
      el("a", { href: "#shortlist" }, "set some weights"),
      ".",
    );
  const [ahead, behind] = ranking.totals[i].total >= ranking.totals[j].total ? [i, j] : [j, i];
  const chance = ranking.chanceAhead(ahead, behind);
  const finding = chance > 0.975 ? `The totals differ: ${ids[ahead]} is ahead.` : "The totals are too close to call.";
  const places = `By ${rankedBy()}, ${ids[i]} is ${ordinal(ranking.place[i])} and ${ids[j]} is ${ordinal(ranking.place[j])}.`;
  const odds = `Allowing for noise, the chance that ${ids[ahead]} is really above ${ids[behind]} is ${chanceInWords(chance)}.`;
  return el(
    "div",
    { class: "verdict" },
    el("h2", {}, finding),
    el("p", {}, `${places} ${odds}`),
    track(...ranking.axis([i, j]), ranking.interval(i), ranking.interval(j)),
  );
}

function differences(i, j) {
  const weights = currentWeights();
  const found = everyFeature.map((k) => {
    const gap = cell.score(i, k) - cell.score(j, k);
    const z = Math.abs(gap) / centring(i) / Math.hypot(cell.noise(i, k), cell.noise(j, k));
    return { k, gap, z, pull: (weights[k] * gap) / features[k].spread };
  });
  found.sort((a, b) => Math.abs(b.pull) - Math.abs(a.pull) || b.z - a.z);
  const value = (x, k) =>
    el("td", { class: "pair-value" }, el("strong", {}, valueInWords(x, k)), " ", quiet(`(${shownRange(x, k)})`));
  const row = ({ k, gap, z, pull }) => {
    const helps = pull !== 0 && quiet(pull * gap > 0 ? "in its favour" : "against it");
    return el(
      "tr",
      { class: z > Z ? "real" : "noise" },
      el(
        "th",
        { scope: "row" },
        el("span", { class: "name" }, features[k].name),
        weights[k] !== 0 && quiet(`weight ${signed(weights[k])}`),
      ),
      value(i, k),
      value(j, k),
      el("td", { class: "picture" }, featureTrack(k, i, j)),
      el("td", { class: "finding" }, z > Z ? [`${ids[gap > 0 ? i : j]} has more`, helps] : "Within noise"),
    );
  };
  const heading = (words, attributes) => el("th", { scope: "col", ...attributes }, words);
  const head = () =>
    el(
      "tr",
      {},
      heading("Feature"),
      heading(ids[i], { class: "key" }),
      heading(ids[j], { class: "key second" }),
      heading("Low to high", { class: "picture" }),
      heading("Finding"),
    );
  const table = (rows) =>
    el("table", { class: "differences" }, el("thead", {}, head()), el("tbody", {}, rows.map(row)));
  const weighed = found.filter(({ k }) => !ranking || weights[k] !== 0).slice(0, 8);
  const rest = found.filter((difference) => !weighed.includes(difference));
  const order = ranking ? "The features that do most to separate the totals come first. " : "";
  return [
    el(
      "p",
      { class: "quiet small" },
      `${order}Each is tested by itself at 95%, so about one equal pair in twenty looks different.`,
    ),
    table(weighed),
    rest.length > 0 &&
      el("details", { class: "rest" }, el("summary", {}, plural(rest.length, "more feature")), table(rest)),
  ];
}

// The audit's account of a choice between the two, as `Audit.explain` gives it.
const pullOf = data.audit && unpack(data.audit.pulls);

function decision(i, j) {
  const parts = data.audit.causes.map((cause, c) => [cause, pullOf(i, c) - pullOf(j, c)]).filter(([, pull]) => pull);
  if (!parts.length) return null;
  if (data.audit.position) parts.push(["Position", data.audit.position]);
  const sum = (some) => some.reduce((total, [, pull]) => total + pull, 0);
  parts.sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]));
  const listed = parts.length > 8 ? [...parts.slice(0, 7), [`${parts.length - 7} others`, sum(parts.slice(7))]] : parts;
  const reach = Math.max(...listed.map(([, pull]) => Math.abs(pull)));
  const line = ([cause, pull]) => {
    const bar = el(
      "span",
      { class: "bar", "aria-hidden": "true" },
      el("i", { style: `width:${(100 * Math.abs(pull)) / reach}%` }),
    );
    return el(
      "li",
      { class: pull > 0 ? "for" : "against" },
      el("span", { class: "name" }, cause),
      bar,
      el("span", { class: "direction" }, `favours ${ids[pull > 0 ? i : j]}`),
    );
  };
  const chance = chanceInWords(1 / (1 + Math.exp(-sum(parts))));
  return el(
    "section",
    { class: "card", id: "decision" },
    el("h2", {}, "What would decide the judge’s choice"),
    el("p", {}, `With ${ids[i]} shown first, the audit puts its chance of being chosen at ${chance}.`),
    el("ol", { class: "matters" }, listed.map(line)),
  );
}

// What the judge said whenever it saw these two together.
function meetings(i, j) {
  const lines = comparisonsOf(i)
    .filter(({ pair }) => pair.includes(j))
    .map(({ pair, choice, mentions }) => {
      const whose = (side) => ids[pair[side > 0 ? 0 : 1]];
      const chose =
        choice === null ? "" : choice ? ` The judge chose ${whose(choice)}.` : " The judge called it a tie.";
      const line = ([k, direction, remark]) =>
        el(
          "li",
          {},
          `${features[k].name}: ${whose(direction)} has more`,
          remark ? quiet(`. Reason given: ${remark}`) : null,
        );
      return [
        el("p", {}, `${whose(1)} was shown first.${chose}`),
        el("ul", { class: "comparisons" }, mentions.map(line)),
      ];
    });
  return (
    lines.length > 0 &&
    el("section", { class: "card" }, el("h2", {}, "When these two were compared"), lines.slice(0, 4))
  );
}

function showDifference() {
  const [i, j] = ["left", "right"].map((side) => findText(byId(side).value));
  if (i === undefined || j === undefined || i === j)
    return fill(byId("difference"), el("p", { class: "quiet" }, "Enter the ids of two different texts."));
  const apart = el(
    "p",
    { class: "alert" },
    "No comparison or rating links these two texts, so their scores cannot be compared.",
  );
  const text = (x) => el("section", { class: "card" }, el("h2", {}, textLink(x)), promptOf(x), markedText(x));
  fill(
    byId("difference"),
    groupOf(i) === groupOf(j) ? el("section", { class: "card" }, verdictOn(i, j), differences(i, j)) : apart,
    data.audit && groupOf(i) === groupOf(j) && decision(i, j),
    meetings(i, j),
    el("div", { class: "halves" }, [i, j].map(text)),
  );
  return [i, j];
}

function showPair(named) {
  const first = (ranking?.order ?? everyText)[0];
  const rival = (ranking?.order ?? everyText).find((j) => j !== first && groupOf(j) === groupOf(first));
  const pair = [named, choices.pair, [ids[first], ids[rival] ?? ""]].find((found) => found.length === 2);
  [byId("left").value, byId("right").value] = pair;
  showDifference();
}

for (const input of [byId("left"), byId("right")]) {
  input.oninput = () => {
    const typed = input.value.trim().toLowerCase();
    const offered = ids.filter((id) => id.toLowerCase().includes(typed)).slice(0, 30);
    fill(
      byId("ids"),
      offered.map((value) => el("option", { value })),
    );
    const pair = showDifference();
    if (!pair) return;
    choose({ pair: pair.map((i) => ids[i]) });
    noteInHistory({}, address("pair", ...pair));
  };
}

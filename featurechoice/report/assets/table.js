// The table of items by features, a page at a time, under the reader's weights.
const PAGE = 25;
const haystacks = data.ids.map((id, i) => `${id}\n${data.texts[i]}`.toLowerCase());
const natural = new Intl.Collator(undefined, { numeric: true }).compare;
let ranking = rank();

function scoreCell(i, k) {
  const score = data.score[i][k];
  const strength = Math.min(Math.abs(score) / data.spread[k], 2.5) / 6;
  const style = `background:rgba(${score > 0 ? "37,99,168" : "194,96,29"},${strength})`;
  return el("td", { style, title: `95%: ${fixed(data.lower[i][k])} to ${fixed(data.upper[i][k])}` }, fixed(score));
}

const byNumber = (value) => (i, j) => (value(i) ?? 0) - (value(j) ?? 0);
const rankColumn = {
  name: "Rank",
  order: (i, j) => data.groups[i] - data.groups[j] || ranking[i].place - ranking[j].place,
  cell: (i) => el("td", {}, ranking[i].place, bounds(ranking[i].best, ranking[i].worst)),
};
const columns = [
  { name: "Text", order: (i, j) => natural(data.ids[i], data.ids[j]), cell: (i) => el("td", {}, itemLink(i)) },
  ...(grouped ? [{ name: "Group", order: byNumber((i) => data.groups[i]), cell: (i) => el("td", {}, data.groups[i] || "rated") }] : []),
  rankColumn,
  {
    name: "Total",
    highFirst: true,
    order: byNumber((i) => ranking[i].total),
    cell(i) {
      const { total, se } = ranking[i];
      return el("td", {}, withInterval(total, total - Z * se, total + Z * se, 2));
    },
  },
  ...data.features.map((name, k) => ({ name, highFirst: true, order: byNumber((i) => data.score[i][k]), cell: (i) => scoreCell(i, k) })),
];
const view = { column: rankColumn, descending: false, start: 0 };

function draw(start = 0) {
  const query = byId("search").value.trim().toLowerCase();
  const found = [...data.ids.keys()].filter((i) => haystacks[i].includes(query));
  found.sort((i, j) => (view.descending ? -1 : 1) * view.column.order(i, j));
  const shown = found.slice((view.start = start), start + PAGE);
  byId("items").tBodies[0].replaceChildren(...shown.map((i) => el("tr", {}, ...columns.map(({ cell }) => cell(i)))));
  for (const column of columns) {
    column.heading.ariaSort = column === view.column ? (view.descending ? "descending" : "ascending") : null;
  }
  byId("count").textContent = found.length ? `${start + 1} to ${start + shown.length} of ${found.length}` : "No text matches.";
  byId("previous").disabled = start === 0;
  byId("next").disabled = start + PAGE >= found.length;
}

function sortBy(column) {
  Object.assign(view, { descending: column === view.column ? !view.descending : Boolean(column.highFirst), column });
  draw();
}

const sliders = data.features.map((name) => {
  const [slider, value] = [el("input", { type: "range", min: -3, max: 3, step: 0.5, value: 1 }), el("output", {}, "1")];
  slider.oninput = () => (value.value = slider.value);
  slider.onchange = reweigh;
  byId("weights").append(el("label", {}, el("span", {}, name), slider, value));
  return slider;
});

function reweigh() {
  sliders.forEach((slider, k) => (weights[k] = slider.nextSibling.value = slider.valueAsNumber));
  ranking = rank();
  draw();
}

function setAll(value) {
  sliders.forEach((slider) => (slider.value = value));
  reweigh();
}

for (const column of columns) {
  column.heading = el("th", { scope: "col" }, el("button", { onclick: () => sortBy(column) }, column.name));
}
byId("items").tHead.append(el("tr", {}, ...columns.map(({ heading }) => heading)));
byId("items").style.setProperty("--features", columns.length + 4);
byId("search").oninput = () => draw();
byId("previous").onclick = () => draw(view.start - PAGE);
byId("next").onclick = () => draw(view.start + PAGE);
byId("equal").onclick = () => setAll(1);
byId("zero").onclick = () => setAll(0);
byId("download").onclick = () => download(ranking);
draw();

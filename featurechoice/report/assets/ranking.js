// The weighted total of standardised scores, and its rank within each group.
const DRAWS = 400;
const weights = data.features.map(() => 1);

// Seeded, so that the same weights always give the same intervals.
const normals = (() => {
  let state = 1;
  const uniform = () => (state = (state * 48271) % 2147483647) / 2147483647;
  const draw = () => Math.sqrt(-2 * Math.log(uniform())) * Math.cos(2 * Math.PI * uniform());
  return Float32Array.from({ length: DRAWS * data.ids.length }, draw);
})();

const members = new Map();
data.groups.forEach((group, i) => (members.get(group) ?? members.set(group, []).get(group)).push(i));

function ranksOf(values) {
  const ascending = values.slice().sort();
  return values.map((value) => {
    let [low, high] = [0, ascending.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (ascending[middle] > value) high = middle;
      else low = middle + 1;
    }
    return ascending.length - low + 1;
  });
}

function rank() {
  const size = weights.reduce((sum, weight) => sum + Math.abs(weight), 0) || 1;
  const items = data.score.map((scores, i) => {
    let [total, variance] = [0, 0];
    weights.forEach((weight, k) => {
      const unit = weight / size / data.spread[k];
      total += unit * (scores[k] ?? 0);
      variance += (unit * (data.noise[i][k] ?? data.spread[k])) ** 2;
    });
    return { total, se: Math.sqrt(variance) };
  });
  for (const group of members.values()) {
    const drawn = group.map(() => new Uint16Array(DRAWS));
    for (let d = 0; d < DRAWS; d++) {
      const totals = Float64Array.from(group, (i) => items[i].total + items[i].se * normals[d * items.length + i]);
      ranksOf(totals).forEach((place, g) => (drawn[g][d] = place));
    }
    ranksOf(Float64Array.from(group, (i) => items[i].total)).forEach((place, g) => {
      const sorted = drawn[g].sort();
      const [best, worst] = [sorted[DRAWS / 40], sorted[DRAWS - 1 - DRAWS / 40]];
      Object.assign(items[group[g]], { place, best: Math.min(best, place), worst: Math.max(worst, place) });
    });
  }
  return items;
}

// As in the run's own files, an apostrophe keeps a spreadsheet from running a cell as a formula.
function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  const risky = /^'* *[=+\-@\t\r]/.test(value) && !/^-\d+(\.\d+)?$/.test(value);
  return `"${risky ? "'" : ""}${value.replaceAll('"', '""')}"`;
}

function download(ranking) {
  const head = ["item", "group", "rank", "rank_lower", "rank_upper", "total", "lower", "upper"];
  const rows = ranking.map(({ total, se, place, best, worst }, i) => {
    const totals = [total, total - Z * se, total + Z * se].map((x) => Number(x.toFixed(4)));
    return [data.ids[i], data.groups[i], place, best, worst, ...totals, ...data.score[i]];
  });
  rows.sort((a, b) => a[1] - b[1] || a[2] - b[2]);
  const lines = [[...head, ...data.features.map((name, k) => `${name} (weight ${weights[k]})`)], ...rows];
  const text = lines.map((line) => line.map(csvCell).join(",")).join("\r\n");
  const href = URL.createObjectURL(new Blob(["\ufeff", text, "\r\n"], { type: "text/csv" }));
  el("a", { href, download: "ranking.csv" }).click();
}

// The run, as payload.py packs it. Texts are numbered i and j, and features k.
const data = JSON.parse(byId("data").textContent);
const { ids, features } = data;
const everyText = [...ids.keys()];
const everyFeature = [...features.keys()];
const Z = 1.959964;

// A packed table as a function of row and column. An empty cell is NaN.
function unpack({ codes, wide, low, step }) {
  const text = atob(codes);
  const bytes = new Uint8Array(text.length);
  for (let n = 0; n < bytes.length; n++) bytes[n] = text.charCodeAt(n);
  const cells = wide ? new Uint16Array(bytes.buffer) : bytes;
  return (i, k) => (cells[i * low.length + k] ? low[k] + step[k] * (cells[i * low.length + k] - 1) : NaN);
}

const cell = Object.fromEntries(Object.entries(data.tables).map(([name, table]) => [name, unpack(table)]));
const contradicted = new Set(data.contradicted);
const groupOf = (i) => data.groups?.[i] ?? 0;
const members = new Map();
for (const i of everyText) (members.get(groupOf(i)) ?? members.set(groupOf(i), []).get(groupOf(i))).push(i);

// Scores are centred in their group, which makes its texts' errors go against each other: wholly so in a pair.
const centring = (i) => Math.sqrt(1 + 1 / Math.max(members.get(groupOf(i)).length - 1, 1));

const plainLetters = (text) =>
  text
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "")
    .toLowerCase();
const exactly = new Map(ids.map((id, i) => [id, i]));

function findText(typed) {
  const wanted = plainLetters(typed.trim());
  const i = exactly.get(typed) ?? ids.findIndex((id) => plainLetters(id) === wanted);
  return i < 0 ? undefined : i;
}

const address = (view, ...texts) => ["#" + view, ...texts.map((i) => encodeURIComponent(ids[i]))].join("/");
const textLink = (i) => el("a", { href: address("text", i), class: "id" }, ids[i]);
const comparisonsOf = (i) => data.comparisons.filter(({ pair }) => pair.includes(i));

// A level, or a percentile where nothing was rated, with its interval.
const shownValues = (i, k) => [cell.value(i, k), cell.lower(i, k), cell.upper(i, k)];
const shown = (x, k) => (Number.isNaN(x) ? "" : x.toFixed(features[k].digits).replace(/^-(0\.?0*)$/, "$1"));
const shownRange = (i, k) => `${shown(cell.lower(i, k), k)} to ${shown(cell.upper(i, k), k)}`;
const valueInWords = (i, k) => (features[k].rated ? shown(cell.value(i, k), k) : ordinal(cell.value(i, k)));
const featureTrack = (k, ...texts) => track(features[k].low, features[k].high, ...texts.map((i) => shownValues(i, k)));

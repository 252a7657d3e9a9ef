// The shortlist: the texts above the cut, or those that match a search. What is listed is what downloads and prints.
const ROWS_AT_ONCE = 100;
const MOST_PRINTED = 2000;
const COLUMNS = 6; // of features, which is what fits a sheet of paper
const SURE = 0.95;
const naturally = new Intl.Collator(undefined, { numeric: true }).compare;
let searchable;

function matching(candidates, query) {
  const labels = Object.values(data.labels);
  searchable ??= ids.map((id, i) =>
    plainLetters([id, ...labels.map((column) => column[i]), data.texts[i] ?? ""].join("\n")),
  );
  const words = plainLetters(query).match(/"[^"]+"|[^\s"]+/g) ?? [];
  return candidates.filter((i) => words.every((word) => searchable[i].includes(word.replaceAll('"', ""))));
}

const searching = () => choices.query.trim() !== "";
const inChosenGroup = (i) => !members.has(Number(choices.group)) || groupOf(i) === Number(choices.group);
const isShortlisted = (i) => ranking.place[i] <= choices.cut;

function listedTexts() {
  let listed = (ranking?.order ?? everyText).filter(inChosenGroup);
  if (searching()) listed = matching(listed, choices.query);
  else if (ranking && !choices.allTexts) listed = listed.filter(isShortlisted);
  if (!choices.sort) return listed;
  const { by, descending } = choices.sort;
  const k = features.findIndex(({ name }) => `feature ${name}` === by);
  const byScore = (i, j) => cell.score(i, k) - cell.score(j, k);
  const order = k < 0 ? (i, j) => naturally(ids[i], ids[j]) : byScore;
  return listed.sort((i, j) => (descending ? order(j, i) : order(i, j)));
}

function listedFeatures() {
  const weights = currentWeights();
  const ordered = ranking ? byWeight(weights) : data.order;
  return choices.allFeatures ? ordered : ordered.filter((k) => !ranking || weights[k]).slice(0, COLUMNS);
}

function sortHeading(by, attributes, ...words) {
  const sorted = (choices.sort?.by ?? "place") === by;
  const descending = sorted ? !choices.sort?.descending : by !== "id";
  const sort = () => {
    choose({ sort: by === "place" ? null : { by, descending } });
    showShortlist();
    byId("list").querySelector("[aria-sort] button").focus();
  };
  const direction = sorted && (choices.sort?.descending ? "descending" : "ascending");
  return el("th", { scope: "col", "aria-sort": direction, ...attributes }, el("button", { onclick: sort }, words));
}

const featureClass = (position) => (position < COLUMNS ? "level" : "level screen-only");

function headings(columns) {
  const weights = currentWeights();
  const plain = (words, attributes) => el("th", { scope: "col", ...attributes }, words);
  const unit = (k) =>
    ranking && weights[k] ? `weight ${signed(weights[k])}` : features[k].rated ? "level" : "percentile";
  return el(
    "tr",
    {},
    ranking && sortHeading("place", {}, "Place", quiet("could be")),
    sortHeading("id", {}, "Text"),
    data.groups && plain("Group"),
    ranking && [
      plain(`Chance of the top ${count(choices.cut)}`, { class: "chance" }),
      plain("Total", { class: "total" }),
    ],
    columns.map((k, n) =>
      sortHeading(`feature ${features[k].name}`, { class: featureClass(n) }, features[k].name, quiet(unit(k))),
    ),
  );
}

function chanceMark(i) {
  const chance = ranking.chanceOfTop(i, choices.cut);
  const kind = chance >= SURE ? "safe" : chance > 1 - SURE ? "open" : "out";
  return el("span", { class: `mark ${kind}` }, chanceInWords(chance));
}

function listRow(i, columns, weights, axis, lastAboveCut) {
  const level = (k, n) => {
    const share = (cell.value(i, k) - features[k].low) / (features[k].high - features[k].low);
    const style = `--share:${share.toFixed(2)}`;
    const kind = `${featureClass(n)}${weights[k] < 0 ? " against" : ""}`;
    return el("td", { class: kind, style, title: `Plausibly ${shownRange(i, k)}` }, shown(cell.value(i, k), k));
  };
  return el(
    "tr",
    { class: lastAboveCut && "cut" },
    ranking &&
      el("td", { class: "place" }, el("strong", {}, count(ranking.place[i])), " ", quiet(placeRangeInWords(i))),
    el("th", { scope: "row" }, textLink(i)),
    data.groups && el("td", {}, data.groupNames[groupOf(i)]),
    ranking && [el("td", {}, chanceMark(i)), el("td", { class: "total" }, track(...axis, ranking.interval(i)))],
    columns.map(level),
  );
}

function cutInWords(listed) {
  const basis = `Ranked by ${rankedBy()}${members.size > 1 ? ", within each group" : ""}.`;
  if (searching())
    return `${plural(listed.length, "text")} of ${count(ids.length)} match${listed.length === 1 ? "es" : ""} the search. ${ranking ? basis : ""}`;
  if (!ranking) return "There is no ranking yet. Give a weight to each feature that matters to you.";
  const above = listed.filter(isShortlisted);
  if (above.length > MOST_PRINTED) return basis;
  const open = above.filter((i) => ranking.chanceOfTop(i, choices.cut) < SURE).length;
  const tied =
    members.size === 1 && above.length > choices.cut ? ` A tie at the cut makes it ${count(above.length)} texts.` : "";
  const unsure = `${open > 1 && open === above.length ? "All" : `${count(open)} of the`} ${count(above.length)} shortlisted ${open === 1 ? "is" : "are"} uncertain, so read ${open === 1 ? "it" : "them"} before you decide.`;
  return `${basis}${tied} ${open ? unsure : "Every place on the shortlist is safe from noise."}`;
}

// The texts below the cut that have a real chance of belonging above it.
function closeBehind() {
  if (!ranking || searching() || choices.allTexts) return [];
  const below = ranking.order.filter((i) => inChosenGroup(i) && !isShortlisted(i));
  const near = below.sort((i, j) => ranking.place[i] - ranking.place[j]).slice(0, 300);
  const close = near.filter((i) => ranking.chanceOfTop(i, choices.cut) > 1 - SURE);
  const named = close.slice(0, 12).map((i) => el("span", { class: "together" }, textLink(i), " ", chanceMark(i)));
  const more = close.length > 12 && ` and ${close.length === 300 ? "many" : close.length - 12} more`;
  return close.length ? [el("strong", {}, "Close behind: "), joined(named, " "), more] : [];
}

function showShortlist(rows = ROWS_AT_ONCE) {
  const [listed, columns, weights] = [listedTexts(), listedFeatures(), currentWeights()];
  const endsShortlist = (i, next) =>
    ranking && !choices.sort && next !== undefined && isShortlisted(i) && !isShortlisted(next);
  const axis = ranking?.axis(listed.slice(0, rows));
  fill(byId("list").tHead, headings(columns));
  fill(
    byId("list").tBodies[0],
    listed.slice(0, rows).map((i, n) => listRow(i, columns, weights, axis, endsShortlist(i, listed[n + 1]))),
  );
  byId("list-status").textContent = cutInWords(listed);
  fill(byId("close-behind"), closeBehind());
  byId("rest").hidden = listed.length <= rows;
  byId("rest-count").textContent = `These are the first ${count(rows)} of ${count(listed.length)}.`;
  byId("more").onclick = () => {
    showShortlist(rows + ROWS_AT_ONCE);
    byId("list").tBodies[0].rows[rows].querySelector("a").focus();
  };
}

// The first few places, for the overview.
function showLeaders() {
  const leaders = ranking && members.size === 1 ? ranking.order.slice(0, 5) : [];
  const entry = (i) =>
    el(
      "li",
      {},
      el("strong", {}, ordinal(ranking.place[i])),
      textLink(i),
      quiet(placeRangeInWords(i) ? `could be ${placeRangeInWords(i)}` : "a safe place"),
    );
  byId("leaders").hidden = !leaders.length;
  byId("leaders-basis").textContent = `By ${rankedBy()}.`;
  fill(byId("leaders-list"), leaders.map(entry));
}

// As in the run's own files, an apostrophe keeps a spreadsheet from running a cell as a formula.
function csvCell(value) {
  if (typeof value !== "string") return value;
  const risky = /^'*\s*[=+\-@\t\r]/.test(value) && !/^-\d+(\.\d+)?$/.test(value);
  return `"${risky ? "'" : ""}${value.replaceAll('"', '""')}"`;
}

function downloadList() {
  const [columns, weights] = [listedFeatures(), currentWeights()];
  const head = nodes([
    "item",
    data.groups && "group",
    ranking && ["rank", "rank_lower", "rank_upper", `chance_of_top_${choices.cut}`, "total", "lower", "upper"],
    columns.map((k) => features[k].name + (weights[k] ? ` (weight ${weights[k]})` : "")),
  ]);
  const line = (i) =>
    nodes([
      ids[i],
      data.groups && data.groupNames[groupOf(i)],
      ranking && [
        ranking.place[i],
        ranking.placeRange(i),
        [ranking.chanceOfTop(i, choices.cut), ...ranking.interval(i)].map((x) => Number(x.toFixed(3))),
      ],
      columns.map((k) => Number(shown(cell.value(i, k), k))),
    ]);
  const lines = [head, ...listedTexts().map(line)].map((cells) => cells.map(csvCell).join(",") + "\r\n");
  saveFile("shortlist.csv", "text/csv", "\ufeff", lines.join(""));
}

function bindChoice(id, name, property, read = (input) => input[property]) {
  const input = byId(id);
  input[property] = choices[name];
  input.oninput = () => {
    choose({ [name]: read(input) });
    showShortlist();
  };
}

if (data.groups) {
  const names = Object.entries(data.groupNames).slice(0, 1000);
  fill(
    byId("group"),
    el("option", { value: "" }, "All groups"),
    names.map(([value, name]) => el("option", { value }, name)),
  );
  bindChoice("group", "group", "value");
}
bindChoice("cut", "cut", "value", (input) =>
  input.valueAsNumber >= 1 ? Math.floor(input.valueAsNumber) : choices.cut,
);
byId("cut").onchange = () => (byId("cut").value = choices.cut);
bindChoice("search", "query", "value");
bindChoice("all-texts", "allTexts", "checked");
bindChoice("all-features", "allFeatures", "checked");
byId("download").onclick = downloadList;
byId("save-copy").onclick = saveCopy;

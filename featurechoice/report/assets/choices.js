// What the reader has chosen. It is kept by the browser, and in the page itself, so that a saved copy carries it.
const carried = JSON.parse(byId("choices").textContent);
const storageKey = JSON.stringify(["featurechoice", location.pathname, data.key, carried.at ?? 0]);

const choices = {
  weights: null, // pairs of name and weight; null until the reader sets any
  cut: data.cut,
  query: "",
  allTexts: false,
  allFeatures: false,
  group: "",
  sort: null,
  pair: [],
  ...[carried, ifAllowed(() => JSON.parse(localStorage.getItem(storageKey))), history.state?.[storageKey]]
    .filter(Boolean)
    .reduce((newest, other) => (other.at > (newest.at ?? 0) ? other : newest)),
};

const keepInHistory = () => noteInHistory({ [storageKey]: choices });
addEventListener("hashchange", keepInHistory);

function choose(changes) {
  Object.assign(choices, changes, { at: Date.now() });
  byId("choices").textContent = JSON.stringify(choices).replaceAll("<", "\\u003c");
  ifAllowed(() => localStorage.setItem(storageKey, JSON.stringify(choices)));
  keepInHistory();
}

function saveCopy() {
  choose({});
  saveFile("report-with-my-choices.html", "text/html", "<!doctype html>\n", document.documentElement.outerHTML);
}

const byOverall = () => choices.weights === null && data.overall !== null;

function currentWeights() {
  const own = new Map(choices.weights);
  return features.map(({ name, weight }) => (choices.weights ? own.get(name) : weight) ?? 0);
}

const rankedBy = () => (byOverall() ? "the judge’s overall score" : "your weights");

// Every feature, the heaviest first.
const byWeight = (weights) => [...everyFeature].sort((k, l) => Math.abs(weights[l]) - Math.abs(weights[k]));

// The weights. They are typed or stepped, since a slider would move under a finger that scrolls.
const WEIGHT_STEP = 0.5;

function setWeights(weights, typedIn) {
  choose({ weights: weights && features.map(({ name }, k) => [name, weights[k]]), sort: null });
  ranking = Ranking.ofChoices();
  showWeights(typedIn);
  showShortlist();
}

function setWeight(k, weight, typedIn) {
  setWeights(currentWeights().with(k, Math.max(-1000, Math.min(1000, weight))), typedIn);
}

function stepWeight(k, direction) {
  const steps = Math.floor((direction * currentWeights()[k]) / WEIGHT_STEP) + 1;
  setWeight(k, direction * steps * WEIGHT_STEP || 0);
}

const weightRows = features.map(({ name }, k) => {
  const input = el("input", { type: "number", step: "any", id: `weight-${k}`, autocomplete: "off" });
  input.oninput = () => Number.isFinite(input.valueAsNumber) && setWeight(k, input.valueAsNumber, input);
  input.onchange = () => Number.isFinite(input.valueAsNumber) || setWeight(k, 0);
  input.onkeydown = (event) => {
    const direction = { ArrowUp: 1, ArrowDown: -1 }[event.key];
    if (!direction) return;
    event.preventDefault();
    stepWeight(k, direction);
  };
  // The arrow keys do what these buttons do, so each feature is one stop for the Tab key.
  const button = (sign, verb, direction) =>
    el(
      "button",
      { tabindex: -1, "aria-label": `${verb} the weight of ${name}`, onclick: () => stepWeight(k, direction) },
      sign,
    );
  const stepper = el("span", { class: "stepper" }, button("−", "Lower", -1), input, button("+", "Raise", 1));
  return { input, row: el("li", {}, el("label", { for: input.id }, name), stepper) };
});

function showWeights(typedIn) {
  const weights = currentWeights();
  const largest = Math.max(...weights.map(Math.abs)) || 1;
  weightRows.forEach(({ input, row }, k) => {
    if (input !== typedIn) input.value = weights[k];
    row.className = weights[k] > 0 ? "for" : weights[k] < 0 ? "against" : "unused";
    row.style.setProperty("--share", Math.abs(weights[k]) / largest);
  });
  const used = byWeight(weights).filter((k) => weights[k]);
  const listed = used.map((k) => `${features[k].name} ${signed(weights[k])}`).join("; ");
  byId("weights-in-words").textContent = used.length ? `Weights: ${listed}.` : "";
}

fill(
  byId("weights"),
  data.order.map((k) => weightRows[k].row),
);
byId("clear-weights").onclick = () => setWeights(features.map(() => 0));
if (data.overall) byId("judge-weights").onclick = () => setWeights(null);
byId("to-weights").onclick = () => {
  byId("weighting").open = true;
  byId("weights").querySelector("input").focus();
};
byId("to-list").onclick = () => byId("cut").focus();
byId("weighting").open = ranking === null || matchMedia("(min-width: 62rem)").matches;

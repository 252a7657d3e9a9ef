// Totals, places and their uncertainty. A total of the reader's weights is that of `run.total`.
const DRAWS = ids.length > 5000 ? 200 : 1000;
const MOST_RIVAL_DRAWS = 500_000; // over all texts: in a large run a few draws of the rivals say as much as many

function normalChance(z) {
  let [sum, term] = [z, z];
  for (let n = 3; n < 200; n += 2) sum += term *= (z * z) / n;
  return Math.abs(z) > 6 ? Number(z > 0) : 0.5 + (sum * Math.exp(-(z * z) / 2)) / Math.sqrt(2 * Math.PI);
}

// Seeded, so that the same weights always give the same intervals.
const rivalDraws = Math.max(2, Math.min(DRAWS, Math.floor(MOST_RIVAL_DRAWS / ids.length)));
const [ownNormals, rivalNormals] = (() => {
  let state = 1;
  const uniform = () => (state = (state * 48271) % 2147483647) / 2147483647;
  const normal = () => Math.sqrt(-2 * Math.log(uniform())) * Math.cos(2 * Math.PI * uniform());
  const evenly = Float64Array.from({ length: 100 * DRAWS }, normal)
    .sort()
    .filter((_, n) => n % 100 === 50);
  return [evenly, Float32Array.from({ length: rivalDraws * ids.length }, normal)];
})();

function countAbove(ascending, value) {
  let [low, high] = [0, ascending.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (ascending[middle] > value) high = middle;
    else low = middle + 1;
  }
  return ascending.length - low;
}

// One text's weighted sum of standardised scores. Its features share part of their error.
function weightedTotal(i, used) {
  let [total, own, shared] = [0, 0, 0];
  for (const [k, weight] of used) {
    const [unit, loading] = [weight / features[k].spread, cell.shared(i, k)];
    total += unit * cell.score(i, k);
    shared += unit * loading;
    own += unit ** 2 * (cell.noise(i, k) ** 2 - loading ** 2);
  }
  return { total, se: Math.sqrt(own + shared ** 2) };
}

class Ranking {
  #rivals = new Map();
  #places = new Map();

  // `given` holds places and their intervals where Python has worked them out.
  constructor(totals, given = null) {
    Object.assign(this, { totals, given, place: given?.rank ?? [] });
    for (const group of given ? [] : members.values()) {
      const ascending = Float64Array.from(group, (i) => totals[i].total).sort();
      for (const i of group) this.place[i] = 1 + countAbove(ascending, totals[i].total);
    }
    this.order = [...everyText].sort((i, j) => groupOf(i) - groupOf(j) || this.place[i] - this.place[j]);
  }

  // Null where there are no weights to rank by.
  static ofChoices() {
    if (byOverall()) {
      const { score, se, lower, upper } = data.overall;
      const totals = score.map((total, i) => ({ total, se: se[i], lower: lower[i], upper: upper[i] }));
      // Where the overall places run across groups that the features leave unlinked, they are found anew in each.
      const within = [...members.values()].every((group) => group.some((i) => data.overall.rank[i] === 1));
      return new Ranking(totals, within ? data.overall : null);
    }
    const used = [...currentWeights().entries()].filter(([, weight]) => weight);
    return used.length ? new Ranking(everyText.map((i) => weightedTotal(i, used))) : null;
  }

  #drawn(i, d) {
    return this.totals[i].total + this.totals[i].se * centring(i) * rivalNormals[d * ids.length + i];
  }

  // Plausible places of one text, in order. They are drawn only for the texts that are shown.
  #plausiblePlaces(i) {
    if (this.#places.has(i)) return this.#places.get(i);
    const [group, { total, se }] = [groupOf(i), this.totals[i]];
    if (!this.#rivals.has(group)) {
      const draw = (_, d) => new Float64Array(members.get(group).map((j) => this.#drawn(j, d))).sort();
      this.#rivals.set(group, Array.from({ length: rivalDraws }, draw));
    }
    const [rivals, places, widening] = [this.#rivals.get(group), new Uint32Array(DRAWS), centring(i)];
    for (let d = 0; d < DRAWS; d++) {
      const value = total + se * widening * ownNormals[d];
      places[d] = 1 + countAbove(rivals[d % rivalDraws], value) - (this.#drawn(i, d % rivalDraws) > value);
    }
    if (this.#places.size >= 5000) this.#places.clear();
    this.#places.set(i, places);
    return places.sort();
  }

  placeRange(i) {
    if (this.given) return [this.given.rank_lower[i], this.given.rank_upper[i]];
    const places = this.#plausiblePlaces(i);
    return [Math.min(places[DRAWS / 40], this.place[i]), Math.max(places[DRAWS - 1 - DRAWS / 40], this.place[i])];
  }

  chanceOfTop(i, cut) {
    return 1 - countAbove(this.#plausiblePlaces(i), cut) / DRAWS;
  }

  interval(i) {
    const { total, se, lower, upper } = this.totals[i];
    return [total, lower ?? total - Z * se, upper ?? total + Z * se];
  }

  // The least and the most that these texts' totals could be.
  axis(texts) {
    const ends = texts.map((i) => this.interval(i));
    return [Math.min(...ends.map(([, lower]) => lower)), Math.max(...ends.map(([, , upper]) => upper))];
  }

  // The chance that i's true total is above j's.
  chanceAhead(i, j) {
    const [first, second] = [this.totals[i], this.totals[j]];
    return normalChance((first.total - second.total) / centring(i) / Math.hypot(first.se, second.se));
  }
}

let ranking = Ranking.ofChoices();

function placeRangeInWords(i) {
  const [best, worst] = ranking.placeRange(i);
  return best === worst ? "" : `${count(best)} to ${count(worst)}`;
}

"""How close new items' scores come to the truth, and how often their intervals hold it.

    python -m benchmarks.new_items

Verdicts are simulated from the model, and ratings are the truth plus normal noise.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

import featurechoice as fc
from benchmarks.common import percent, print_table, quiet_fit
from featurechoice.analysis.new_texts import score_new
from featurechoice.stages.anchor import choose_anchors

ITEMS, FEATURES, DEGREE, SEEDS = 100, 6, 12, 2
JUDGES = {"noisy": (1.5, -2.0), "consistent": (4.0, -5.0)}  # spread and gamma


def routes(spread: float, gamma: float, seed: int) -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame]]:
    """Each route's name, its scores for 200 new items, and their true scores."""
    rng = np.random.default_rng(seed + 1000)
    verdicts, old = fc.simulate(ITEMS, FEATURES, DEGREE, spread=spread, gamma=gamma, position=0.3, seed=seed)
    new = pd.DataFrame(rng.normal(0, spread, (200, FEATURES)), [f"new{i}" for i in range(200)], old.columns)
    run = quiet_fit(verdicts, keep_all=True)[0]
    for r in (0.8, 0.95):
        noise = spread * np.sqrt(1 / r**2 - 1)
        known, rated = (
            (t + rng.normal(0, noise, t.shape)).rename_axis("id").reset_index() for t in (old, new)
        )
        fused = quiet_fit(verdicts, ratings=known, keep_all=True)[0]
        yield f"rate, fused run, r = {r}", score_new(fused, ratings=rated), new
        yield f"rate, pairwise run, r = {r}", score_new(run, ratings=rated, reference=known), new
    for count in (8, 16):
        anchors = choose_anchors(run, count, old.index)
        pairs = [(item, other)[:: (-1) ** turn] for item in new.index for turn, other in enumerate(anchors)]
        table = pd.DataFrame(pairs, columns=["first", "second"])
        # Asked about a feature, the judge always names a winner.
        asked = fc.simulate_verdicts(pd.concat([old, new]), table, gamma=20, position=0.3, seed=seed + 1000)
        yield f"{count} anchors", score_new(run, verdicts=asked.assign(mode="asked")), new


def rows() -> Iterator[dict]:
    for judge, model in JUDGES.items():
        covered, correlations = defaultdict(list), defaultdict(list)
        for seed in range(SEEDS):
            for name, table, truth in routes(*model, seed):
                true = truth.stack().loc[list(zip(table["item"], table["feature"], strict=True))].to_numpy()
                covered[name].append(((table["lower"] <= true) & (true <= table["upper"])).mean())
                correlations[name].append(np.corrcoef(table["score"], true)[0, 1])
        for name in sorted(covered):
            r = f"{np.mean(correlations[name]):.2f}"
            yield {"Judge": judge, "Route": name, "r with the truth": r, "Coverage %": percent(covered[name])}


if __name__ == "__main__":
    print_table(rows())

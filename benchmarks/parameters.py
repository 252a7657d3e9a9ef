"""Coverage of gamma and of a gap between groups: python -m benchmarks.parameters [SEEDS]

Each study has 200 texts, 8 features and 12 comparisons per text. Half of the texts are higher by one spread.
"""

import sys
from itertools import product

import numpy as np
import pandas as pd

import featurechoice as fc
from benchmarks.common import percent, print_table, quiet_fit


def study(spread: float, rated: bool, seed: int) -> pd.DataFrame:
    """The coefficients of gamma and the gap, beside their true values."""
    rng, (pairs, noise) = (
        np.random.default_rng(1000 + seed),
        fc.simulate(200, 8, 12, spread=spread, seed=seed),
    )
    items = pd.DataFrame({"id": noise.index, "group": np.arange(200) % 2})
    scores, gamma = noise + spread * items[["group"]].to_numpy(), np.linspace(-2, 0, 8) - spread
    ratings = (4 + 1.6 * (scores / spread + rng.normal(0, 0.4, noise.shape))).round().clip(0, 10)
    verdicts = fc.simulate_verdicts(scores, pairs, gamma=gamma, seed=2000 + seed)
    given = ratings.rename_axis("id") if rated else None
    table = quiet_fit(verdicts, items=items, ratings=given, prior="group", keep_all=True)[0].coefficients
    return pd.concat(
        [
            table[table["term"] == term].assign(truth=truth)
            for term, truth in (("gamma", gamma), ("group", spread))
        ]
    )


def measure(spread: float, rated: bool, seeds: int) -> dict[str, object]:
    table = pd.concat(study(spread, rated, seed) for seed in range(seeds))
    row: dict[str, object] = {"Spread": spread, "Ratings": "yes" if rated else "no"}
    for term, rows in table.groupby("term"):
        row[f"{term}: covered, %"] = percent(rows["truth"].between(rows["lower"], rows["upper"]))
        row[f"{term}: mean error"] = f"{(rows['estimate'] - rows['truth']).mean():+.2f}"
    return row


if __name__ == "__main__":
    seeds = int(sys.argv[1]) if sys.argv[1:] else 6
    print_table(measure(spread, rated, seeds) for rated, spread in product((False, True), (1, 2, 3.5)))

"""Do adaptive pairs save comparisons, and do the intervals and the screen survive them and early stopping?

    python -m benchmarks.adaptive

The verdicts are simulated from the model. Both arms share the first 4 comparisons per item, then add rounds
of 2 per item, up to 16.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

import featurechoice as fc
from benchmarks.common import coverage, percent, print_table, quiet_fit
from featurechoice.stages.adaptive import adaptive_pairs
from featurechoice.stages.plan import plan_pairs

ITEMS, NOISE_FEATURES, SEEDS = 100, 6, 10
DEGREES = range(4, 17, 2)
# Spread, gamma, and the reliability at which to stop early.
JUDGES = {"noisy": (1.5, -2.0, 0.7), "consistent": (4.0, -5.0, 0.85)}


def study(judge: str, features: int, pairing: str, seed: int) -> Iterator[dict]:
    """A row per round."""
    spread, gamma, target = JUDGES[judge]
    spreads, gammas = [spread] * features + [0] * NOISE_FEATURES, [gamma] * features + [-2] * NOISE_FEATURES
    truth = fc.simulate(ITEMS, len(spreads), spread=spreads, seed=seed).scores
    real, groups = list(truth.columns[:features]), [list(truth.index)]
    run, parts = None, []
    for number, degree in enumerate(DEGREES):
        if pairing == "adaptive" and run is not None and len(run.scores.columns):
            pairs, label = adaptive_pairs(run, groups, seed=seed + number), f"adaptive-{number}"
        else:
            pairs, label = plan_pairs(groups, degree, seed)[-ITEMS if number else 0 :], "random"
        table = pd.DataFrame(pairs, columns=["first", "second"]).assign(round=label)
        parts.append(fc.simulate_verdicts(truth, table, gamma=gammas, position=0.2, seed=100 * seed + number))
        run = quiet_fit(pd.concat(parts))[0]
        kept = run.features[run.features["kept"]].set_index("feature")["reliability"]
        # Error and coverage are of all the real features, so that dropping a weak one is no gain.
        full = run if set(real) <= set(kept.index) else quiet_fit(pd.concat(parts), keep=tuple(real))[0]
        yield {
            "seed": seed,
            "degree": degree,
            "error": np.sqrt(((full.scores[real] - truth[real]) ** 2).mean(axis=None)) / spread,
            "coverage": coverage(full, truth)[:features].mean(),
            "real": kept.index.isin(real).sum() / features,
            "noise": (~kept.index.isin(real)).sum() / NOISE_FEATURES,
            "stop": kept.min() >= target or degree == DEGREES[-1],
        }


def savings(results: dict) -> Iterator[dict]:
    for judge, features in product(JUDGES, (1, 6)):
        random, adaptive = (
            results[judge, features, arm].groupby("degree")["error"].mean() for arm in ("random", "adaptive")
        )
        needed = np.interp(-random.iloc[-1], -adaptive, adaptive.index, right=np.nan)
        yield {
            "Judge": judge,
            "Features": features,
            "Error, random": f"{random.iloc[-1]:.3f}",
            "Error, adaptive": f"{adaptive.iloc[-1]:.3f}",
            "Comparisons saved": "none" if np.isnan(needed) else f"{1 - needed / DEGREES[-1]:.0%}",
        }


def validity(results: dict) -> Iterator[dict]:
    for pairing, early in product(("random", "adaptive"), (False, True)):
        arms = [rows for (_, _, arm), rows in results.items() if arm == pairing]
        ends = pd.concat(
            r[r["stop"] & (early | (r["degree"] == DEGREES[-1]))].groupby("seed").first() for r in arms
        )
        yield {
            "Pairs": pairing,
            "Stop": "at the target" if early else "after all rounds",
            "Mean degree": f"{ends['degree'].mean():.1f}",
            "Coverage %": percent(ends["coverage"]),
            "Real kept %": percent(ends["real"]),
            "Noise kept %": percent(ends["noise"]),
        }


if __name__ == "__main__":
    found = {
        arm: pd.DataFrame([row for seed in range(SEEDS) for row in study(*arm, seed)])
        for arm in product(JUDGES, (1, 6), ("random", "adaptive"))
    }
    print_table(savings(found))
    print_table(validity(found))

"""Do adaptive pairs save comparisons, and do the intervals and the screen survive them and early stopping?

    python benchmarks/adaptive.py [SEEDS]

The verdicts are simulated from the model. Both arms share the first 4 comparisons per item, then add rounds
of 2 per item, up to 16.
"""

import sys
import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd

import featurechoice as fc
from featurechoice.stages.adaptive import adaptive_pairs
from featurechoice.stages.plan import further_pairs, plan_pairs

ITEMS, REAL, NOISE = 100, 6, 6
FIRST_DEGREE, ROUNDS = 4, 6
# Spread, gamma, and the reliability at which to stop early.
JUDGES = {"noisy": (1.5, -2.0, 0.7), "consistent": (4.0, -5.0, 0.85)}


def study(judge: str, pairing: str, seed: int) -> Iterator[dict]:
    """A row per round."""
    spread, gamma, target = JUDGES[judge]
    truth = fc.simulate(ITEMS, REAL + NOISE, spread=[spread] * REAL + [0] * NOISE, seed=seed).scores
    real, noise, groups = truth.columns[:REAL], truth.columns[REAL:], [list(truth.index)]
    pairs, label, parts = plan_pairs(groups, FIRST_DEGREE, seed), "random", []
    for number in range(ROUNDS + 1):
        table = pd.DataFrame(pairs, columns=["first", "second"]).assign(round=label)
        gammas = [gamma] * REAL + [-2.0] * NOISE
        parts.append(fc.simulate_verdicts(truth, table, gamma=gammas, position=0.2, seed=100 * seed + number))
        verdicts = pd.concat(parts, ignore_index=True)
        screened = fc.fit(verdicts)
        kept = screened.features.set_index("feature")
        found = real[kept.loc[real, "kept"]]
        # Error and coverage are of all the real features, so that dropping a weak one is no gain.
        full = screened if len(found) == REAL else fc.fit(verdicts, keep=tuple(real))
        se = full.intervals.pivot(index="item", columns="feature", values="se")[real]
        error = full.scores[real] - truth[real]
        yield {
            "judge": judge,
            "pairing": pairing,
            "seed": seed,
            "degree": 2 * len(verdicts) / ITEMS,
            "error": float(np.sqrt((error**2).mean(axis=None))) / spread,
            "coverage": (error.abs() < 1.96 * se).mean(axis=None),
            "real_kept": len(found) / REAL,
            "noise_kept": kept.loc[noise, "kept"].mean(),
            "stop": kept.loc[kept["kept"], "reliability"].min() >= target or number == ROUNDS,
        }
        if pairing == "adaptive" and len(screened.scores.columns):
            pairs, label = adaptive_pairs(screened, groups, seed=seed + number), f"adaptive-{number + 1}"
        else:
            used = zip(verdicts["first"], verdicts["second"], strict=True)
            pairs, label = further_pairs(groups, ITEMS, f"{seed} {number}", used), "random"


def main(seeds: int = 6) -> None:
    warnings.simplefilter("ignore", fc.FeatureChoiceWarning)
    arms = [(judge, pairing) for judge in JUDGES for pairing in ("random", "adaptive")]
    rows = pd.DataFrame([row for arm in arms for seed in range(seeds) for row in study(*arm, seed)])
    measures, by_study = (
        ["degree", "error", "coverage", "real_kept", "noise_kept"],
        ["judge", "pairing", "seed"],
    )
    for title, ends in [
        ("After all rounds", rows.groupby(by_study).last()),
        ("Stopped at the target reliability", rows[rows["stop"]].groupby(by_study).first()),
    ]:
        print(f"{title}\n{ends.groupby(['judge', 'pairing'])[measures].mean().round(3)}\n")
    curves = rows.groupby(["judge", "pairing", rows.groupby(by_study).cumcount()])[["degree", "error"]].mean()
    for judge in JUDGES:
        goal, adaptive = curves.loc[judge, "random"].iloc[-1], curves.loc[judge, "adaptive"]
        needed = np.interp(-goal["error"], -adaptive["error"], adaptive["degree"], right=np.nan)
        print(
            f"{judge}: adaptive pairs reach the last error of random pairs at degree {needed:.1f},", end=" "
        )
        print(f"with {1 - needed / goal['degree']:.0%} fewer comparisons")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

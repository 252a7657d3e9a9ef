"""Coverage of rated features on data that the model did not generate: python -m benchmarks.rating_shapes
[SEEDS]

Each study has 200 texts and 8 features. "Dense" compares every text 8 times. "Sparse" is like `discover`: it
compares 32 texts 4 times each by name, rates those twice, and has 80 open comparisons.
"""

import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

import featurechoice as fc
from benchmarks.common import print_table, quiet_fit

TEXTS, FEATURES = 200, 8


class Shape(NamedTuple):
    """From standard normal values: the true level, a rating given an error, and what comparisons see."""

    level: Callable[[np.ndarray], np.ndarray]
    rating: Callable[[np.ndarray, np.ndarray], np.ndarray]
    score: Callable[[np.ndarray], np.ndarray] = lambda z: z
    halo: float = 0.0


def _scale(values: np.ndarray) -> np.ndarray:
    return values.clip(0, 10)


SHAPES = {
    "Rounded": Shape(lambda z: _scale(5 + 1.7 * z), lambda z, e: _scale(5 + 1.7 * (z + 0.4 * e)).round()),
    "Capped": Shape(lambda z: _scale(9 + 2 * z), lambda z, e: _scale(9 + 2 * (z + 0.3 * e)).round()),
    "Skewed": Shape(
        lambda z: _scale(2 * np.exp(0.7 * z)), lambda z, e: _scale(2 * np.exp(0.7 * (z + 0.3 * e))).round()
    ),
    "Rated yes or no": Shape(lambda z: 1.0 * (z > 0), lambda z, e: 1.0 * (z + 0.3 * e > 0)),
    "Binary": Shape(
        lambda z: 1.0 * (z > 0), lambda z, e: 1.0 * ((z > 0) ^ (e > 1.88)), lambda z: 1.0 * (z > 0)
    ),
    "5% prevalence": Shape(
        lambda z: 8.0 * (z > 1.645),
        lambda z, e: _scale(8 * (z > 1.645) + 0.6 * e).round(),
        lambda z: 1.0 * (z > 1.645),
    ),
    "Halo": Shape(
        lambda z: _scale(5 + 1.5 * z), lambda z, e: _scale(5 + 1.5 * (z + 0.7 * e)).round(), halo=0.5
    ),
}


def study(shape: Shape, dense: bool, seed: int) -> tuple[fc.Run, pd.DataFrame, pd.DataFrame]:
    """The fit, the true scores and the true levels."""
    rng, (pairs, z) = np.random.default_rng(1000 + seed), fc.simulate(TEXTS, FEATURES, 8, seed=seed)
    scores = z * 0 + shape.score(z.to_numpy())
    scores = 2 * (scores - scores.mean()) / scores.std()
    lasting = np.sqrt(shape.halo) * rng.normal(size=(TEXTS, 1)) + np.sqrt(0.5 - shape.halo) * rng.normal(
        size=z.shape
    )
    first, again = (
        z * 0 + shape.rating(z.to_numpy(), lasting + rng.normal(0, 0.5**0.5, z.shape)) for _ in "12"
    )
    verdicts = fc.simulate_verdicts(scores, pairs, gamma=-3, seed=2000 + seed)
    if not dense:
        ring = pd.DataFrame(
            {
                "first": np.tile(z.index[:32], 2),
                "second": np.r_[np.roll(z.index[:32], 1), np.roll(z.index[:32], 5)],
            }
        )
        asked = fc.simulate_verdicts(scores, ring.assign(mode="asked"), gamma=-1, seed=3000 + seed)
        order = rng.permutation(z.index)
        opened = fc.simulate_verdicts(
            scores, pd.DataFrame({"first": order[:80], "second": order[80:160]}), gamma=-3, seed=2000 + seed
        )
        verdicts, first = pd.concat([opened.assign(mode="open"), asked]), pd.concat([first, again[:32]])
    return (
        quiet_fit(verdicts, ratings=first.rename_axis("id"), keep_all=True)[0],
        scores,
        z * 0 + shape.level(z.to_numpy()),
    )


def measure(shape: Shape, dense: bool, seed: int) -> dict[str, float]:
    run, scores, levels = study(shape, dense, seed)
    found = {}
    for name, truth, estimate, ends in (
        ("Levels", levels, run.levels, ("level_lower", "level_upper")),
        ("Scores", scores, run.scores, ("lower", "upper")),
    ):
        lower, upper = (run.intervals[end].to_numpy().reshape(estimate.shape) for end in ends)
        inside = truth.loc[estimate.index].ge(lower) & truth.loc[estimate.index].le(upper)
        top = estimate.rank(ascending=False, method="first") <= 10
        found |= {name: inside.to_numpy().mean(), f"{name}, top ten": inside.to_numpy()[top].mean()}
    total = run.total(dict.fromkeys(run.scores, 1)).set_index("item")
    true_total = (
        scores
        / scores.std(ddof=0)
        * np.sqrt(run.scores.var(ddof=0) + (run.noise**2).mean())
        / run.scores.std(ddof=0)
    ).sum(axis=1)
    found["Total"] = true_total[total.index].between(total["lower"], total["upper"]).mean()
    return {name: 100 * share for name, share in found.items()}


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 2)
    print_table(
        {"Design": "Dense" if dense else "Sparse", "Ratings": name}
        | pd.DataFrame([measure(shape, dense, seed) for seed in seeds]).mean().map("{:.0f}".format).to_dict()
        for dense in (True, False)
        for name, shape in SHAPES.items()
    )

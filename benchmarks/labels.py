"""What people's labels add to `groups`: on a simulated biased judge, and on essays that people scored.

The comparison with ppi-python needs the benchmarks extra.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import percent, print_table
from featurechoice.analysis.groups.graded import by_text, corrected_means, graded_means
from featurechoice.analysis.groups.layout import Layout, lay_out
from featurechoice.data.ratings import read_ratings
from paper_repro.recording import SHIPPED

TEXTS, LABELS, RUNS = 400, 60, 2000
BIAS, GAP = 0.3, 0.5
# Each dimension that people scored, with the discovered feature nearest to it in meaning.
DIMENSIONS = {
    "cohesion": "Effective use of transitions",
    "syntax": "Sentence structure variety",
    "vocabulary": "Vocabulary range",
    "phraseology": "Natural idiomatic phrasing",
    "grammar": "Grammatical accuracy",
    "conventions": "Spelling accuracy",
}


def simulated(
    rng: np.random.Generator, agreement: float, paired: bool = False
) -> tuple[Layout, np.ndarray, np.ndarray]:
    """People's grades have sd 1 in each group. The judge adds noise, and `BIAS` for the first group."""
    prompt, group = np.divmod(np.arange(TEXTS), 2)
    layout = lay_out(
        pd.DataFrame({"group": group, "prompt": prompt}), "group", pair="prompt" if paired else None
    )
    shared = rng.normal(size=TEXTS)[prompt if paired else np.arange(TEXTS)]
    people = GAP * (group == 0) + (shared + rng.normal(size=TEXTS)) / np.sqrt(2)
    return layout, people, people + BIAS * (group == 0) + rng.normal(0, np.sqrt(agreement**-2 - 1), TEXTS)


def labelled(rng: np.random.Generator, people: np.ndarray) -> np.ndarray:
    return np.where(rng.permutation(len(people)) < LABELS, people, np.nan)


def intervals(layout: Layout, labels: np.ndarray, judge: np.ndarray) -> np.ndarray:
    """The contrast's interval from the judge alone, from the labels alone, and from both."""
    unpaired = replace(layout, paired=False)
    found = (
        graded_means(layout, judge),
        graded_means(unpaired, labels),
        corrected_means(layout, labels, judge),
    )
    return np.array([[each.lower[-1], each.upper[-1]] for each in found])


def row(bounds: np.ndarray, truth: float) -> dict[str, object]:
    covered = (bounds[..., 0] <= truth) & (truth <= bounds[..., 1])
    _, alone, both = np.mean(bounds[..., 1] - bounds[..., 0], axis=0)
    return {
        **{name: percent(covered[:, k]) for k, name in enumerate(["Judge", "Labels", "Corrected"])},
        "Width, labels": f"{alone:.2f}",
        "Width, corrected": f"{both:.2f}",
        "Labels saved": f"{LABELS * ((alone / both) ** 2 - 1):.0f}",
    }


def biased_judge() -> Iterator[dict[str, object]]:
    for agreement, paired in ((0.9, False), (0.9, True), (0.7, False), (0.3, False)):
        rng, bounds = np.random.default_rng(0), []
        for _ in range(RUNS):
            layout, people, judge = simulated(rng, agreement, paired)
            bounds.append(intervals(layout, labelled(rng, people), judge))
        yield {"Agreement": agreement, "Paired": paired, **row(np.array(bounds), GAP)}


def essays() -> Iterator[dict[str, object]]:
    """The recorded essays are the population, and the groups are its longer and its shorter half."""
    people = pd.read_csv(SHIPPED / "essays" / "labels.csv", index_col="id")
    ratings = read_ratings(Path(__file__).parent / "recordings" / "essay_ratings.csv")
    short = (people["words"] <= people["words"].median()).to_numpy()
    for dimension, feature in DIMENSIONS.items():
        grades, judge = people[dimension].to_numpy(), by_text(ratings, feature)[people.index].to_numpy()
        judge = judge * grades.std() / judge.std()  # so that its own interval can be held to people's gap
        rng, bounds = np.random.default_rng(0), []
        for _ in range(RUNS // 2):
            drawn = rng.integers(len(grades), size=TEXTS)
            layout = lay_out(pd.DataFrame({"short": short[drawn]}), "short")
            bounds.append(intervals(layout, labelled(rng, grades[drawn]), judge[drawn]))
        found = row(np.array(bounds), grades[~short].mean() - grades[short].mean())
        yield {"Dimension": dimension, "Agreement": f"{np.corrcoef(grades, judge)[0, 1]:.2f}", **found}


def against_ppi_python(runs: int = 300) -> Iterator[dict[str, object]]:
    from ppi_py import ppi_mean_pointestimate, ppi_ols_ci

    rng, bounds = np.random.default_rng(0), []
    for _ in range(runs):
        layout, people, judge = simulated(rng, 0.9)
        known = np.isfinite(labels := labelled(rng, people))
        x = np.c_[np.ones(TEXTS), layout.group == 0]
        theirs = np.array(
            ppi_ols_ci(x[known], people[known], judge[known], x[~known], judge[~known], alpha=0.05)
        )
        bounds.append([intervals(layout, labels, judge)[2], theirs[:, 1]])
        # At our weight on the judge, the two estimates are the same number.
        slope = np.linalg.lstsq(np.c_[x, judge][known], people[known])[0][-1]
        means = [
            ppi_mean_pointestimate(
                people[own & known], judge[own & known], judge[own & ~known], lam=slope * np.mean(~known[own])
            )
            for own in (layout.group == 0, layout.group == 1)
        ]
        np.testing.assert_allclose(
            np.ravel(means), corrected_means(layout, labels, judge).value[:2], atol=1e-9
        )
    centres = np.mean(bounds, axis=2)
    for k, name in enumerate(["featurechoice", "ppi-python"]):
        lower, upper = np.array(bounds)[:, k].T
        yield {
            "Library": name,
            "Mean estimate": f"{centres[:, k].mean():.3f}",
            "Its sd": f"{centres[:, k].std():.3f}",
            "Width": f"{np.mean(upper - lower):.3f}",
            "Covered": percent((lower <= GAP) & (upper >= GAP)),
            "Correlation": f"{np.corrcoef(centres.T)[0, 1]:.3f}",
        }


if __name__ == "__main__":
    for table in (biased_judge, essays, against_ppi_python):
        print_table(table())

"""Coverage and false discoveries of `groups`, on simulated texts and judges.

Name `rated`, `compared` or `shuffled` to run one table.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import product
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy import special, stats

from benchmarks.common import percent, print_table
from benchmarks.recorded_fits import FUSED_LETTERS, verdicts_of
from featurechoice.analysis.groups.compared import compared_means
from featurechoice.analysis.groups.graded import graded_means
from featurechoice.analysis.groups.layout import Layout, lay_out
from featurechoice.analysis.groups.sandwich import Estimates
from featurechoice.data.verdicts import feature_columns
from featurechoice.pipeline.demo import RECORDINGS

Rng = np.random.Generator
Trial = tuple[Estimates, np.ndarray]


@dataclass(frozen=True)
class Study:
    """Each of `systems` answers each of `prompts`, and their mean scores run evenly from 0 to `gap`."""

    prompts: int = 100
    systems: int = 2
    gap: float = 1.0
    spread: float = 1.0
    paired: bool = False
    skewed: bool = False
    unequal: bool = False
    degree: int = 0  # of random comparisons; 0 compares all answers to a prompt in both orders
    once: bool = False  # only one comparison of two answers to each prompt
    prominence: float = 0.0
    wins: bool = False  # the truth is the log odds of a win between two systems, not their gap in scores

    def layout(self) -> Layout:
        prompt, system = np.divmod(np.arange(self.prompts * self.systems), self.systems)
        table = pd.DataFrame({"prompt": prompt, "system": system})
        if self.unequal:
            table = table[(system > 0) | (prompt % 5 == 0)]
        return lay_out(table, "system", pair="prompt" if self.paired else None)

    def scores(self, layout: Layout, rng: Rng) -> tuple[np.ndarray, np.ndarray]:
        """The texts' scores, and the true contrasts."""
        means, count = np.linspace(0, self.gap, self.systems), len(layout.ids)
        own = rng.exponential(size=count) - 1 if self.skewed else rng.normal(size=count)
        own *= self.spread * np.where(self.unequal & (layout.group == 0), 2, 1)
        prompt = rng.normal(size=count)[layout.cluster] * self.paired
        return means[layout.group] + own + prompt, means[layout.pairs[0]] - means[layout.pairs[1]]

    def ends(self, layout: Layout, rng: Rng) -> np.ndarray:
        if self.degree:
            cycles = np.array([rng.permutation(len(layout.ids)) for _ in range(self.degree // 2)])
            return np.array([cycles.ravel(), np.roll(cycles, 1, axis=1).ravel()])
        texts = np.arange(len(layout.ids)).reshape(self.prompts, self.systems)
        if self.once:
            return rng.permuted(texts, axis=1)[:, :2].T
        return texts[:, np.array(np.nonzero(1 - np.eye(self.systems)))].swapaxes(0, 1).reshape(2, -1)


def judge(scores: np.ndarray, ends: np.ndarray, rng: Rng, prominence: float = 0.0) -> np.ndarray:
    """The paper's model with a position bias, and texts that may draw citations whatever they score."""
    gap = scores[ends[0]] - scores[ends[1]]
    drawn = prominence * rng.normal(size=len(scores))[ends].sum(axis=0)
    cited = rng.random(len(gap)) < special.expit(np.logaddexp(gap, -gap) - 1.5 + drawn)
    return cited * np.where(rng.random(len(gap)) < special.expit(gap + 0.5), 1.0, -1.0)


def rated(study: Study, layout: Layout, rng: Rng) -> Trial:
    """Whole-number ratings, noisy, and missing for a tenth of the texts."""
    scores, truth = study.scores(layout, rng)
    ratings = np.rint(scores + rng.normal(0, 0.7, len(scores)))
    return graded_means(layout, np.where(rng.random(len(scores)) < 0.1, np.nan, ratings)), truth


def compared(study: Study, layout: Layout, rng: Rng) -> Trial:
    (scores, truth), ends = study.scores(layout, rng), study.ends(layout, rng)
    truth = np.array([log_odds_of_a_win(study)]) if study.wins else truth
    return compared_means(layout, ends, judge(scores, ends, rng, study.prominence)), truth


@cache
def log_odds_of_a_win(study: Study, prompts: int = 1_000_000) -> float:
    """For the first of two systems, averaged over the two orders."""
    rng, ends = np.random.default_rng(1), np.arange(2 * prompts).reshape(2, -1)
    scores = rng.normal(0, study.spread, 2 * prompts) + np.repeat([0, study.gap], prompts)
    orders = judge(scores, ends, rng), -judge(scores, ends[::-1], rng)
    return float(np.mean([np.log(np.sum(won > 0) / np.sum(won < 0)) for won in orders]))


STUDIES = {
    rated: {
        "2 groups of 100": Study(),
        "2 groups of 15": Study(prompts=15),
        "Skewed; 20 widely spread texts against 100": Study(skewed=True, unequal=True),
        "Paired: 2 systems, 30 prompts": Study(prompts=30, paired=True),
        "Paired: 20 systems, 30 prompts, skewed": Study(prompts=30, systems=20, paired=True, skewed=True),
    },
    compared: {
        "2 groups of 100, 12 comparisons a text": Study(degree=12),
        "The same, spread 2.5 and gap 2": Study(degree=12, spread=2.5, gap=2),
        "The same as the first, skewed and unevenly cited": Study(degree=12, skewed=True, prominence=0.7),
        "4 groups of 20, 6 comparisons a text": Study(prompts=20, systems=4, degree=6),
        "Paired: 2 systems, 100 prompts, compared across prompts": Study(paired=True, degree=12),
        "Paired: 8 systems, 20 prompts, all pairs of a prompt": Study(prompts=20, systems=8, paired=True),
        "Paired: 2 systems, 300 prompts, each text once": Study(prompts=300, paired=True, once=True),
        "The same, spread 2.5": Study(prompts=300, spread=2.5, paired=True, once=True),
        "The same, held to the log odds of a win": Study(300, spread=2.5, paired=True, once=True, wins=True),
        "Paired: 20 systems, 1,500 prompts, each text once": Study(1500, 20, paired=True, once=True),
    },
}


def coverage(measure: Callable[[Study, Layout, Rng], Trial], runs: int) -> Iterator[dict[str, object]]:
    for name, study in STUDIES[measure].items():
        layout, rng, rows = study.layout(), np.random.default_rng(0), []
        for _ in range(runs // max(study.systems // 2, 1)):
            found, truth = measure(study, layout, rng)
            value, lower, upper = (column[~layout.is_mean] for column in found[:3])
            rows.append([np.mean((lower <= truth) & (truth <= upper)), value @ truth / (truth @ truth)])
        covered, recovered = np.transpose(rows)
        yield {
            "Design": name,
            "Runs": len(rows),
            "Covered": percent(covered),
            "Gap found": percent(recovered),
        }


def shuffled(runs: int = 200) -> Iterator[dict[str, object]]:
    """A model's recorded answers on the letters, many of whose features are rare, with meaningless groups."""
    ratings = pd.read_csv(FUSED_LETTERS / "ratings.csv", index_col="id").select_dtypes("number")
    ratings = ratings.groupby(level=0).mean()
    table = verdicts_of(RECORDINGS / "pairwise")
    ends = np.array([ratings.index.get_indexer(table[end]) for end in ("first", "second")])
    grades, verdicts = ratings.to_numpy(float).T, table[feature_columns(table)].to_numpy().T
    measures: dict[str, Callable[[Layout], list[Estimates]]] = {
        "Ratings": lambda layout: [graded_means(layout, column) for column in grades],
        "Comparisons": lambda layout: [compared_means(layout, ends, column) for column in verdicts],
    }
    splits = {
        "100 and 100": ([100, 100], None),
        "20 and 180": ([20, 180], None),
        "4 of 50, paired": ([50] * 4, "prompt"),
    }
    for (name, measure), (split, (sizes, pair)) in product(measures.items(), splits.items()):
        rng, group, false = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes), []
        texts = pd.DataFrame({"group": group, "prompt": np.arange(200) % 50})
        with patch(
            "featurechoice.analysis.groups.compared.stretch", return_value=(1, 0)
        ):  # no p-value uses it
            for _ in range(runs):
                layout = lay_out(texts.iloc[rng.permutation(200)].reset_index(drop=True), "group", pair=pair)
                p = np.concatenate([found.p_value[~layout.is_mean] for found in measure(layout)])
                p = p[np.isfinite(p)]
                false.append([np.mean(p < 0.05), stats.false_discovery_control(p).min() <= 0.05])
        single, any_found = np.transpose(false)
        yield {
            "From": name,
            "Groups": split,
            "Runs": runs,
            "p < 0.05": percent(single),
            "Runs with a discovery": percent(any_found),
        }


if __name__ == "__main__":
    chosen = sys.argv[1:] or ["rated", "compared", "shuffled"]
    for measure, runs in ((rated, 4000), (compared, 500)):
        if measure.__name__ in chosen:
            print_table(coverage(measure, runs))
    if "shuffled" in chosen:
        print_table(shuffled())

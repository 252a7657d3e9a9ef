"""Accuracy against cost for each method, as a simulated judge improves from the paper's to ours."""

from dataclasses import dataclass
from functools import cache

import pandas as pd
from matplotlib.figure import Figure

import featurechoice as fc
from benchmarks.small_judge import DIALS, PAPER_DEGREE, SmallJudge, by_default
from featurechoice.pipeline.discovery.design import MOST_FEATURES
from paper_repro.metrics import recovery
from paper_repro.page import Page, spread_over_seeds
from paper_repro.published import held_out
from tests.scripted import stage_of

SEEDS = 1
DEGREES = (10, 20, PAPER_DEGREE)
REPEATS = (1, 2, 4, 10, 20)
MISSED_DIALS = 3  # As many as the paper's direct rubric missed.
# The quality of each judge's ratings, and of its comparisons.
JUDGES = {
    "The paper's judge": (0.0, 0.0),
    "Halfway": (0.5, 0.5),
    "Like ours": (1.0, 1.0),
    "Compares better than it rates": (0.0, 0.5),
}
PAPER, UNSCREENED = "The paper's method", "The paper's method, unscreened"
RATED, INCOMPLETE = "Ratings, complete rubric", f"Ratings, rubric lacks {MISSED_DIALS} dials"
DEFAULT = "Our default"
STYLES = {PAPER: "C0o-", UNSCREENED: "C0o--", RATED: "C1s-", INCOMPLETE: "C1s--", DEFAULT: "C2D"}

Result = tuple[str, int, pd.DataFrame]  # The method, its calls and its scores.


@dataclass
class TwoSkills:
    """A judge that rates as one small judge does, and compares as another of the same seed."""

    rater: SmallJudge
    comparer: SmallJudge

    @property
    def items(self) -> pd.DataFrame:
        return self.rater.items

    def __call__(self, messages: list[dict[str, str]]) -> str:
        return (self.rater if stage_of(messages) == "rate" else self.comparer)(messages)


@cache
def compared(quality: float, seed: int) -> tuple[list[Result], float]:
    """The paper's method at each degree, and the percentage of held-out winners at the last."""
    judge, results = SmallJudge(quality=quality, seed=seed), []
    for verdicts in map(judge.verdicts, DEGREES):
        screened, whole = (fc.fit(verdicts, preset="paper", keep_all=keep) for keep in (False, True))
        results += [(PAPER, len(verdicts), screened.scores), (UNSCREENED, len(verdicts), whole.scores)]
    return results, held_out(screened)["winner accuracy"]


def rated(quality: float, seed: int) -> list[Result]:
    judge, results = SmallJudge(quality=quality, seed=seed), []
    for repeats in REPEATS:
        calls, ratings = repeats * judge.texts, judge.ratings(repeats)
        lacking = ratings.drop(columns=judge.dials.columns[-MISSED_DIALS:])
        results += [(RATED, calls, ratings), (INCOMPLETE, calls, lacking)]
    return results


def discovered(rating: float, comparing: float, seed: int) -> Result:
    judge = TwoSkills(*(SmallJudge(quality=quality, seed=seed) for quality in (rating, comparing)))
    return (DEFAULT, *by_default(judge))


def measure(name: str, seed: int) -> pd.DataFrame:
    """A row for each method and cost. `step` counts a method's costs, from its lowest."""
    rating, comparing = JUDGES[name]
    by_comparing, winners = compared(comparing, seed)
    dials, rows = SmallJudge(seed=seed).dials, []
    for method, calls, scores in [*by_comparing, *rated(rating, seed), discovered(rating, comparing, seed)]:
        found = recovery(scores, dials)
        rows.append((method, calls, len(DIALS) * found.tracked, found.statistical))
    table = pd.DataFrame(rows, columns=["method", "calls", "dials", "statistical"])
    return table.assign(step=table.groupby("method").cumcount(), judge=name, winners=winners)


def build(page: Page) -> None:
    results = pd.concat(measure(name, seed) for seed in range(SEEDS) for name in JUDGES)
    page.section(
        "Accuracy against cost",
        "**This is a simulation: no LLM answered.** The judge is `benchmarks/small_judge.py`, on 200 texts "
        f"with {len(DIALS)} dials among 33 features. Stat.R is the mean, over the dials, of the best "
        f"correlation with a reported feature. Data sets per judge: {SEEDS}. Small differences, and which "
        "dials a method misses, are partly chance.",
    )
    page.figure(_plot(results), "cost", "Stat.R against calls for four simulated judges")
    page.table(_table(results, "statistical", ".3f"))
    page.bullets(
        "The judges and the methods:",
        "The first judge is [matched to the paper's](published.md). Toward the third, its misreading of a "
        "text and its noise shrink to a twentieth. The fourth rates like the first and compares like the "
        "second; no real model was measured to be like that. The third rates as well as our recorded judge, "
        "but its winners are harder to predict.",
        f"The paper's method is `--preset paper` with {DEGREES[0]} to {DEGREES[-1]} comparisons per text. "
        "Unscreened adds `--keep-all`.",
        f"Ratings are direct: one per text, or the mean of up to {REPEATS[-1]}. They are given their rubric, "
        f"either whole or without {MISSED_DIALS} dials, as many as the paper's direct rubric missed.",
        "Our default is a whole run of `discover`, which has to find its own rubric of at most "
        f"{MOST_FEATURES} features. Its simulated author keeps the ones that are named most often.",
        "Cost is counted in calls. In the paper's accounts, a comparison and a rating both cost a little "
        "under a tenth of a cent.",
    )
    page.section(
        "Dials tracked",
        f"Of {len(DIALS)}. A dial that no reported feature tracks costs about 0.04 of Stat.R.",
    )
    page.table(_table(results, "dials", ".1f"))
    page.section("What the simulation assumes", "These are inputs, so the curves are no evidence for them.")
    page.bullets(
        "Each one favours some method:",
        "The first judge's ratings are set to the paper's 0.792 for one and 0.868 for twenty.",
        "Comparisons follow the paper's model exactly, which favours its method. Our recorded judge does "
        "not: on [its letters](hiring.md) the paper's screen keeps far less than for the third judge.",
        "The first three judges misread a text in the same way whether they rate it or compare it. So no "
        "number of comparisons can beat enough ratings, except for the fourth judge.",
        "The features are unrelated to each other, so a rubric that lacks a dial has no stand-in for it. The "
        "paper's direct rubric lost less: it reached 0.732 with one rating and 0.787 with repeats.",
        "Grouping the judge's phrases is free of error.",
    )


def _table(results: pd.DataFrame, metric: str, form: str) -> pd.DataFrame:
    rows = []
    for method in STYLES:
        for _, runs in results[results.method == method].groupby("step"):
            calls = " to ".join(f"{n:,}" for n in sorted({runs.calls.min(), runs.calls.max()}))
            cells = {name: spread_over_seeds(runs[metric][runs.judge == name], form) for name in JUDGES}
            rows.append({"Method": method, "Calls": calls, **cells})
    return pd.DataFrame(rows).set_index("Method")


def _plot(results: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(9, 7.6), layout="constrained")
    figure.suptitle(f"Simulation, not a language model. Data sets per judge: {SEEDS}", fontsize=11)
    for axes, name in zip(figure.subplots(2, 2, sharex=True, sharey=True).flat, JUDGES, strict=True):
        runs = results[results.judge == name]
        for method, style in STYLES.items():
            steps = runs[runs.method == method].groupby("step")
            calls, found = steps.calls.mean(), steps.statistical
            (line,) = axes.semilogx(calls, found.mean(), style, markersize=5, label=method)
            axes.vlines(calls, found.min(), found.max(), color=line.get_color(), alpha=0.5)
        once = runs.statistical[(runs.method == RATED) & (runs.step == 0)].mean()
        about = f"one rating: r = {once:.2f}; winners predicted: {runs.winners.mean():.0f}%"
        axes.set_title(f"{name}\n{about}", fontsize=10)
        axes.set_xticks(ticks := [200, 500, 1000, 2000, 4000], map("{:,}".format, ticks))
        axes.set_xticks([], minor=True)
        axes.set(xlabel="Calls, for 200 texts", ylabel="Stat.R")
        axes.grid(alpha=0.25)
        axes.label_outer()
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    return figure

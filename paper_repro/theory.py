"""The consistency theorem in simulation: does the largest score error vanish as items are added?"""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import expit

import featurechoice as fc
from paper_repro.page import Page

SIZES = (25, 50, 100, 200, 400)
REPEATS = 5
SPARSE_DEGREE = 20
GAMMA, POSITION, CITATION_EFFECT, WINNER_EFFECT = -1.0, 0.3, 0.5, -0.5
DESIGNS = {
    "Dense": {"dense": True, "covariates": False},
    "Dense, with covariates": {"dense": True, "covariates": True},
    "Sparse": {"dense": False, "covariates": False},
    "Sparse, with covariates": {"dense": False, "covariates": True},
}


def largest_error(count: int, seed: int, *, dense: bool, covariates: bool) -> float:
    """The verdicts come from the paper's equations written out here, not from the code under test."""
    rng = np.random.default_rng(seed)
    truth = rng.uniform(-1, 1, count)
    first, second = rng.permuted(_edges(count, dense, rng), axis=1).T
    gap = truth[first] - truth[second]
    x, z = rng.uniform(-1, 1, (2, len(gap))) * covariates
    cited = rng.random(len(gap)) < expit(np.log(2 * np.cosh(gap)) + GAMMA + CITATION_EFFECT * x)
    wins = rng.random(len(gap)) < expit(gap + POSITION + WINNER_EFFECT * z)
    verdicts = pd.DataFrame({"first": first, "second": second, "feature": cited * (2 * wins - 1)})
    formulas = {"citation": "x_cite", "winner": "x_win"} if covariates else {}
    if covariates:
        verdicts = verdicts.assign(x_cite=x, x_win=z)
    scores = fc.fit(verdicts, preset="paper", keep_all=True, **formulas).scores["feature"]
    return float(np.abs(scores[np.arange(count).astype(str)].to_numpy() - (truth - truth.mean())).max())


def _edges(count: int, dense: bool, rng: np.random.Generator) -> np.ndarray:
    if dense:
        return np.column_stack(np.triu_indices(count, 1))
    cycles = [rng.permutation(count) for _ in range(SPARSE_DEGREE // 2)]
    return np.concatenate([np.column_stack([cycle, np.roll(cycle, 1)]) for cycle in cycles])


def build(page: Page) -> None:
    errors = pd.DataFrame(
        {"design": name, "Items": count, "error": largest_error(count, seed, **design)}
        for name, design in DESIGNS.items()
        for count in SIZES
        for seed in range(REPEATS)
    )
    medians = errors.pivot_table("error", "Items", "design", aggfunc="median")
    slopes = np.polyfit(np.log(SIZES), np.log(medians), 1)[0]
    page.section(
        "Largest score error",
        f"Simulated from the model, with no LLM: one feature, scores uniform on [-1, 1], gamma {GAMMA}, "
        f"position effect {POSITION}, fitted at the paper's ridge of 0.001. Dense graphs compare every pair "
        f"once; sparse ones give each item {SPARSE_DEGREE} comparisons. With covariates, each channel has "
        f"one of its own. Cells are medians of {REPEATS} data sets. The paper proves that the dense columns "
        "go to zero; it gives no figures and claims nothing for sparse graphs.",
    )
    page.table(
        pd.concat([medians, pd.DataFrame([slopes], ["Log-log slope"], medians.columns)]).rename_axis("Items"),
        2,
    )
    page.figure(_plot(errors, medians), "error", "Largest score error against the number of items")


def _plot(errors: pd.DataFrame, medians: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(6.5, 4.2), layout="constrained")
    axes = figure.subplots()
    for name, runs in errors.groupby("design"):
        (line,) = axes.loglog(medians[name], "--" if DESIGNS[name]["covariates"] else "-", label=name)
        axes.plot(runs.Items, runs.error, ".", color=line.get_color(), alpha=0.4)
    rate = np.sqrt(np.log(SIZES) / SIZES)
    axes.plot(SIZES, rate / rate[-1] * medians.Dense.iloc[-1], ":", color="grey", label="∝ √(log n / n)")
    axes.set_xticks(SIZES, map(str, SIZES))
    axes.set_xticks([], minor=True)
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter("{x:g}")
    axes.set(xlabel="Items, n", ylabel="Largest error in a score")
    axes.legend(frameon=False)
    return figure

"""Simulate the authors' judge from their published fit, and fit it as they did."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import featurechoice as fc
from benchmarks.small_judge import DIALS, OTHERS, PAPER_DEGREE, SmallJudge
from paper_repro.metrics import recovery
from paper_repro.page import Page, spread_over_seeds

SEEDS = 3
SOURCE = "github.com/ArnaudoB/Interpretable-Feature-Discovery-LLM"
# Rounded from the authors' results at SOURCE (CC BY 4.0), in the order of the small judge's features.
# fmt: off
KAPPA = [
    3.8, 3.3, 4.0, 3.6, 2.9, 2.6, 2.7, 3.9, 2.7, 2.4, 3.3, 2.8, 2.7, 3.8, 8.1, 8.3, 8.8,
    9.4, 5.0, 5.8, 3.7, 10.5, 198.5, 228.0, 56.1, 12.8, 4.9, 11.6, 7.8, 10.3, 10.5, 156.6, 92.0,
]
RHO = [
    0.96, 0.94, 0.94, 0.94, 0.94, 0.93, 0.92, 0.92, 0.92, 0.92, 0.89, 0.88, 0.87, 0.85, 0.85, 0.82, 0.81,
    0.80, 0.80, 0.77, 0.77, 0.87, 0.86, 0.83, 0.76, 0.73, 0.72, 0.70, 0.65, 0.58, 0.56, 0.44, 0.04,
]
# fmt: on
MAX_KAPPA, MIN_RHO = 10, 0.75
# Each row's heading, the authors' figure, its format, and how far the simulation's inputs decide it.
ROWS = {
    "gamma": ("Median gamma", None, ".2f", "Circular: an input"),
    "kappa": ("Median kappa", None, ".1f", "Partly circular"),
    "rho": ("Median rho", None, ".3f", "Partly circular"),
    "kept": ("Features kept, of 33", None, ".0f", "Partly circular"),
    "citation accuracy": ("Citations predicted out of fold, %", 72.6, ".1f", "Partly circular"),
    "citation loss": ("Their log loss", 0.550, ".3f", "Partly circular"),
    "winner accuracy": ("Winners predicted out of fold, %", 83.8, ".1f", "Not an input"),
    "winner loss": ("Their log loss", 0.362, ".3f", "Not an input"),
    "dials": ("Dials tracked, of 16", 16, ".0f", "Rests on an assumption"),
    "statistical": ("Stat.R", 0.850, ".3f", "Rests on an assumption"),
}


def published() -> pd.DataFrame:
    """The authors' fit, by the small judge's names for the features."""
    table = pd.DataFrame(DIALS + OTHERS, SmallJudge().names, ["gamma", "rate"]).assign(kappa=KAPPA, rho=RHO)
    return table.assign(kept=(table.kappa <= MAX_KAPPA) & (table.rho > MIN_RHO))


def held_out(fit: fc.Run) -> dict[str, float]:
    """A calibration curve's tenths lie on either side of a half, so they hold the accuracy exactly."""
    metrics, curves = (table[table.model == "fitted"] for table in fc.calibrate(fit))
    right = curves["count"] * curves.observed.where(curves.predicted >= 0.5, 1 - curves.observed)
    accuracy = 100 * right.groupby(curves.channel).sum() / curves.groupby("channel")["count"].sum()
    loss = metrics.set_index("channel").log_loss
    return {**accuracy.add_suffix(" accuracy"), **loss.add_suffix(" loss")}


def simulate(seed: int) -> tuple[pd.DataFrame, dict[str, float]]:
    """The features' diagnostics under `--preset paper`, and the figures of the whole fit."""
    judge = SmallJudge(seed=seed)
    fit = fc.fit(judge.verdicts(PAPER_DEGREE), preset="paper")
    features = fit.features.set_index("feature").loc[judge.names, ["gamma", "kappa", "rho", "kept"]]
    found = recovery(fit.scores, judge.dials)
    return features, held_out(fit) | {"dials": len(DIALS) * found.tracked, "statistical": found.statistical}


def build(page: Page) -> None:
    theirs, runs = published(), [simulate(seed) for seed in range(SEEDS)]
    fits = [features for features, _ in runs]
    ours = pd.DataFrame([_overview(features) | figures for features, figures in runs])
    page.section(
        "Their fit and ours",
        "**This is a simulation: no LLM answered.** The authors published a gamma, a kappa, a rho and a "
        "citation rate for each of the 33 features that GPT-5.4 mini named in 4,000 comparisons of 200 "
        f"letters ({SOURCE}, CC BY 4.0). We give each feature their gamma, and normal scores with the spread "
        "at which it is cited as often as theirs. We then draw 4,000 comparisons from the paper's model and "
        f"fit them with `--preset paper`. Ours is the mean of {SEEDS} data sets, with their range. "
        "Out-of-fold figures use five folds and the kept features.",
    )
    reported = _overview(theirs)
    rows = {
        key: (heading, f"{reported.get(key, figure):{form}}", spread_over_seeds(ours[key], form), standing)
        for key, (heading, figure, form, standing) in ROWS.items()
    }
    columns = ["Figure", "Theirs", "Simulated", "Is the comparison fair?"]
    page.table(pd.DataFrame(rows.values(), columns=columns).set_index("Figure"))
    page.section(
        "Feature by feature",
        "The last column asks what their citation rates, which are an input, would give with no "
        f"simulation and no fit. It keeps the {theirs.kept.sum()} features that are cited most often.",
    )
    page.table(_agreement(theirs, fits))
    page.figure(_plot(theirs, fits), "features", "Simulated kappa and rho against the published ones")
    page.section("What is circular", "Agreement counts for less wherever an input decides it.")
    page.bullets(
        "From the most circular to the least:",
        "Gamma and the citation rates are inputs. Getting them back shows only that the fit runs. At this "
        "ridge it overstates gaps, so gamma comes back lower than it went in. Their gamma had that bias "
        "already, and the simulation takes it as true.",
        "Kappa, rho, the kept features and the citation figures are not inputs, but they follow largely from "
        "how often a feature is cited.",
        "No count of winners goes in, so the winner figures are the best test. Even so, their gamma was "
        "fitted to their winners under the same model. Agreement says that our estimator behaves like "
        "theirs, and not that an LLM follows the model.",
        "Their dials and scores are not used. We take the 16 kept features with the highest rho as the "
        "dials, and let comparisons misread a letter as much as the paper's ratings do. That holds Stat.R "
        "near or below the 0.868 of their twenty ratings, whatever the method.",
    )


def _overview(features: pd.DataFrame) -> dict[str, float]:
    return {**features[["gamma", "kappa", "rho"]].median(), "kept": features.kept.sum()}


def _agreement(theirs: pd.DataFrame, fits: list[pd.DataFrame]) -> pd.DataFrame:
    def measure(features: pd.DataFrame) -> dict[str, float]:
        ranks = theirs[["kappa", "rho"]].corrwith(features[["kappa", "rho"]], method="spearman")
        return {"kept": (features.kept == theirs.kept).sum(), **ranks}

    often = theirs.rate.rank(ascending=False) <= theirs.kept.sum()
    guessed = measure(pd.DataFrame({"kappa": -theirs.rate, "rho": theirs.rate, "kept": often}))
    simulated = pd.DataFrame(map(measure, fits))
    headings = {
        "kept": (f"Same decision to keep or drop, of {len(theirs)}", ".0f"),
        "kappa": ("Rank correlation with their kappa", ".2f"),
        "rho": ("Rank correlation with their rho", ".2f"),
    }
    rows = [
        (heading, spread_over_seeds(simulated[key], form), f"{guessed[key]:{form}}")
        for key, (heading, form) in headings.items()
    ]
    columns = ["Agreement", "Simulated", "From the citation rates alone"]
    return pd.DataFrame(rows, columns=columns).set_index("Agreement")


def _plot(theirs: pd.DataFrame, fits: list[pd.DataFrame]) -> Figure:
    figure = Figure(figsize=(9, 4.6), layout="constrained")
    figure.suptitle("Simulation: median and range of each feature; dashed lines are the screen", fontsize=11)
    for axes, (name, limit) in zip(
        figure.subplots(1, 2), {"kappa": MAX_KAPPA, "rho": MIN_RHO}.items(), strict=True
    ):
        ours = pd.concat([fit[name] for fit in fits], axis=1)
        for kept, label in {True: "They keep it", False: "They drop it"}.items():
            x, y = theirs[name][theirs.kept == kept], ours[theirs.kept == kept]
            (dots,) = axes.plot(x, y.median(axis=1), "o" if kept else "x", markersize=5, label=label)
            axes.vlines(x, y.min(axis=1), y.max(axis=1), color=dots.get_color(), alpha=0.4)
        ends = np.percentile(theirs[name], [0, 100])
        axes.plot(ends, ends, ":", color="grey")
        for line in (axes.axhline, axes.axvline):
            line(limit, linestyle="--", color="grey", linewidth=0.8)
        axes.set(xlabel=f"Published {name}", ylabel=f"Simulated {name}")
    figure.axes[0].set(xscale="log", yscale="log")
    figure.axes[1].set(xlim=(0, 1), ylim=(0, 1))
    figure.axes[0].legend(frameon=False, loc="upper left")
    return figure

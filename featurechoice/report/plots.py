"""Pictures of a run, as functions that return matplotlib figures."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from scipy.cluster.hierarchy import leaves_list, linkage

from featurechoice.analysis.audit.result import ALL
from featurechoice.analysis.calibration import Calibration
from featurechoice.errors import InputError
from featurechoice.report.audit import weight_of
from featurechoice.report.canvas import BLUE, GREY, ORANGE, canvas, label, name_rows
from featurechoice.report.charts import LEAST_ON_CURVE
from featurechoice.report.group_plot import groups
from featurechoice.runs.run import Run

__all__ = ["audit", "calibration", "chains", "correlations", "discovery", "groups", "reliability", "scores"]

_NAMED_ITEMS, _DRAWN_ITEMS, _MOST_ROWS = 40, 500, 50


def scores(run: Run, feature: str) -> Figure:
    """The items in order of one feature's score, with 95% intervals."""
    if feature not in run.scores:
        raise InputError(f"{feature!r} is not a kept feature. Those are: {list(run.scores.columns)}.")
    table = run.intervals[run.intervals["feature"] == feature].sort_values("score", ascending=False)
    figure, (ax,) = canvas(6.5, 1.2 + 0.2 * len(table) if len(table) <= _NAMED_ITEMS else 4)
    if len(table) <= _NAMED_ITEMS:
        rows = name_rows(ax, table["item"])
    else:
        rows = np.unique(np.linspace(1, len(table), _DRAWN_ITEMS).astype(int))
        table = table.iloc[rows - 1]
        ax.set(ylabel="Rank", ylim=(rows[-1] * 1.02, rows[-1] * -0.02))
    ax.hlines(rows, table["lower"], table["upper"], color=BLUE, alpha=0.35)
    ax.plot(table["score"], rows, ".", color=BLUE, markersize=4)
    ax.set(xlabel="Score, with 95% interval", title=label(feature))
    return figure


def reliability(run: Run) -> Figure:
    """Each feature's reliability, kept or dropped."""
    table = run.features.sort_values("reliability", ascending=False).head(_MOST_ROWS)
    figure, (ax,) = canvas(6.5, 1.2 + 0.19 * len(table))
    rows = name_rows(ax, table["feature"])
    for kept, name, colour in ((True, "Kept", BLUE), (False, "Dropped", GREY)):
        if (chosen := (table["kept"] == kept).to_numpy()).any():
            ax.barh(rows[chosen], table["reliability"][chosen].fillna(0), color=colour, label=name)
    ax.axvline(run.options.min_reliability, color="black", linewidth=0.8, linestyle=":")
    ax.set(xlim=(0, 1), xlabel="Reliability")
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return figure


def correlations(run: Run) -> Figure:
    """Correlations between the kept features' scores, with similar features side by side."""
    if run.scores.shape[1] < 2:
        raise InputError("Correlations need at least two kept features.")
    table = run.scores.iloc[:, :_MOST_ROWS].corr().fillna(0)
    order = leaves_list(
        linkage(1 - table.abs().to_numpy()[np.triu_indices(len(table), 1)].clip(0, 1), "average")
    )
    table, side = table.iloc[order, order], 3 + 0.17 * len(table)
    figure, (ax,) = canvas(side + 0.8, side)
    image = ax.imshow(table, cmap="RdBu", vmin=-1, vmax=1)
    ax.set_xticks(
        name_rows(ax, table.index), map(label, table.columns), rotation=60, ha="right", rotation_mode="anchor"
    )
    figure.colorbar(image, shrink=0.6, label="Correlation")
    return figure


def calibration(result: Run | Calibration) -> Figure:
    """Reliability curves of both channels on held-out comparisons. Larger dots hold more cells."""
    found = result if isinstance(result, Calibration) else result.calibration
    if found is None:
        raise InputError("This run has no calibration. Pass featurechoice.calibrate(run) instead.")
    channels = found.curves.groupby("channel")
    figure, axes = canvas(3.6 * len(channels), 3.5, len(channels))
    colours = {"fitted": BLUE, "winner-only": ORANGE, "base rate": GREY}
    for ax, (channel, curves) in zip(axes, channels, strict=True):
        ax.plot([0, 1], [0, 1], color="black", linewidth=0.6, linestyle=":")
        for model, curve in curves.groupby("model", sort=False):
            line = curve[curve["count"] >= LEAST_ON_CURVE]
            ax.plot(line["predicted"], line["observed"], color=colours[model], linewidth=1, label=model)
            sizes = 6 + 90 * np.sqrt(curve["count"] / curves["count"].max())
            ax.scatter(
                curve["predicted"], curve["observed"], sizes, color=colours[model], alpha=0.7, linewidth=0
            )
        title = "Is the feature cited?" if channel == "citation" else "Does the first item win it?"
        ax.set(title=title, xlabel="Predicted", ylabel="Observed")
        ax.legend(frameon=False, fontsize=8, loc="upper left")
    return figure


def discovery(run: Run) -> Figure:
    """Features found against the comparison calls spent."""
    if (table := run.discovery) is None:
        raise InputError("This run began with verdicts, so it has no record of discovery.")
    figure, (ax,) = canvas(6.5, 3)
    ax.step(table["calls"], table["features"], color=GREY, where="post", label="All features")
    ax.step(table["calls"], table["kept"], color=BLUE, where="post", label="Kept in the end")
    for mode, name, colour in (("second_look", "Second look", ORANGE), ("asked", "Verifying", GREY)):
        if (during := table["mode"] == mode).any():
            ax.fill_between(
                table["calls"],
                0,
                1,
                where=during,
                transform=ax.get_xaxis_transform(),
                color=colour,
                alpha=0.15,
                linewidth=0,
                label=name,
            )
    ax.set(xlabel="Comparison calls", ylabel="Features cited so far", ylim=(0, None))
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(frameon=False, loc="lower center", ncols=2)
    return figure


def audit(run: Run) -> Figure:
    """What moves the judge's decisions beside what it talks about. Grey marks are the single judges."""
    if run.audit is None or run.audit.features.empty:
        raise InputError("This run has no audit of features. Make one with featurechoice.audit and a model.")
    every = run.audit.features
    weights = np.array([weight_of(row) for row in every.to_dict("records")])
    every = every.assign(weight=weights[:, 0], lower=weights[:, 1], upper=weights[:, 2])
    table = every[every["judge"] == ALL].head(_MOST_ROWS // 2)
    has_reasons = bool(table["mentioned"].notna().any())
    figure, axes = canvas(6 + 2.5 * has_reasons, 1.3 + 0.23 * len(table), 1 + has_reasons, sharey=True)
    moves, rows = axes[0], name_rows(axes[0], table["feature"])
    moves.axvline(0, color="black", linewidth=0.6, linestyle=":")
    moves.hlines(rows, table["lower"], table["upper"], color=BLUE, alpha=0.5)
    moves.plot(table["weight"], rows, "o", color=BLUE, markersize=5, zorder=3)
    moves.set(title="What moves its decisions", xlabel="Weight (log odds per standard deviation)")
    for _, own in every[every["judge"] != ALL].groupby("judge"):
        own = own.set_index("feature").reindex(table["feature"])
        for ax, column in zip(axes, ("weight", "mentioned"), strict=False):
            ax.plot(own[column], rows, "|", color="#555", markersize=5)
    if has_reasons:
        axes[1].barh(rows, table["mentioned"], color=ORANGE, height=0.6)
        axes[1].set(title="What it talks about", xlabel="Named in the winner's favour")
        axes[1].xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return figure


def chains(run: Run) -> Figure:
    """Traces of the three widest features' spreads, which mix slowest. The chains should overlap."""
    if run.posterior is None:
        raise InputError("This run has no chains. Fit it with backend nuts.")
    spread = run.posterior["posterior"]["score"].std("item")
    widest = np.argsort(-spread.mean(("chain", "draw")).to_numpy())[:3]
    figure, axes = canvas(2.8 * len(widest) + 0.5, 2.4, len(widest))
    for ax, k in zip(axes, widest, strict=True):
        ax.plot(spread.to_numpy()[:, :, k].T, linewidth=0.5, alpha=0.7)
        ax.set_title(label(run.scores.columns[k]), fontsize=9)
        ax.set_xlabel("Draw")
    axes[0].set_ylabel("Spread of the scores")
    return figure

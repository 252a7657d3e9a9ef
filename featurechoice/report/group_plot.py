"""The figure of `groups`: the differences between two groups, or the profiles of several."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from featurechoice.analysis.discoveries import FALSE_DISCOVERY_RATE
from featurechoice.analysis.groups.result import UNITS, Groups
from featurechoice.data.names import OVERALL
from featurechoice.errors import InputError
from featurechoice.report.canvas import BLUE, GREY, ORANGE, Canvas, label, name_rows

_MOST_ROWS, _MOST_PANELS, _ACROSS = 20, 12, 4


def groups(result: Groups, features: Sequence[str] | None = None) -> Figure:
    """Means and differences with their 95% intervals. Without `features`, those that differ most clearly."""
    contrasts = result.contrasts
    if unknown := [name for name in features or () if name not in set(contrasts["feature"])]:
        raise InputError(f"The groups were not compared on {unknown[0]!r}.")
    clearest = sorted(contrasts.sort_values("p_value")["feature"].unique(), key=lambda name: name != OVERALL)
    two = result.means["group"].nunique() == 2
    shown = list(features or clearest[: _MOST_ROWS if two else _MOST_PANELS])
    figure = _differences(result, shown, ordered=bool(features)) if two else _profiles(result, shown)
    caption = "Bars are 95% intervals."
    if two:
        caption += f" Filled: holds at a false discovery rate of {FALSE_DISCOVERY_RATE:.0%}."
    if len(shown) < len(clearest):
        caption += f" {len(shown)} of {len(clearest)} measures{'' if features else ', the clearest'}."
    figure.supxlabel(f"{result.design}.\n{caption}", fontsize=8, color="#555555", parse_math=False)
    for ax in figure.axes:
        ax.spines[["top", "right", "left"]].set_visible(False)
        ax.tick_params(labelsize=9, left=False)
    return figure


def _differences(result: Groups, shown: list[str], ordered: bool) -> Figure:
    """A band of rows for each unit, since levels and log odds share no axis."""
    table = result.contrasts.set_index("feature").loc[shown]
    if not ordered:
        table = table.sort_values("difference", ascending=False).sort_index(
            key=lambda names: names != OVERALL, kind="stable"
        )
    bands = [band for _, band in table.groupby("basis", sort=False)]
    figure = Canvas(figsize=(8.5, 0.55 + 0.27 * len(table) + 0.9 * len(bands)), layout="constrained")
    axes = figure.subplots(
        len(bands), 2, squeeze=False, sharey="row", height_ratios=[len(band) + 0.2 for band in bands]
    )
    first, second = (label(table[end].iloc[0]) for end in ("first", "second"))
    for (left, right), band in zip(axes, bands, strict=True):
        rows, unit = name_rows(left, map(_title, band.index)), UNITS[band["basis"].iloc[0]]
        for (name, means), colour, marker, shift in zip(
            result.means.groupby("group", sort=False), (BLUE, ORANGE), "os", (-0.16, 0.16), strict=True
        ):
            means = means.set_index("feature").loc[band.index]
            _bars(left, rows + shift, means, "mean", colour, marker=marker, label=label(str(name)))
        right.axvline(0, color=GREY, linewidth=0.8)
        held = (band["q_value"] <= FALSE_DISCOVERY_RATE).to_numpy()
        _bars(right, rows[held], band[held], "difference", "black")
        _bars(right, rows[~held], band[~held], "difference", GREY, markerfacecolor="white")
        right.set_xlim(np.array([-1, 1]) * np.abs(right.get_xlim()).max())
        left.set_xlabel(f"Mean, in {unit}", fontsize=9)
        right.set_xlabel(f"Difference, in {unit}", fontsize=9)
        for ax in (left, right):
            ax.grid(axis="y", color="#eeeeee")
    axes[0, 0].legend(
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
        ncols=1 + (len(first + second) < 30),
        frameon=False,
        fontsize=9,
    )
    axes[0, 1].set_title(f"\N{LEFTWARDS ARROW} {second}", fontsize=9, loc="left", color=ORANGE)
    axes[0, 1].set_title(f"{first} \N{RIGHTWARDS ARROW}", fontsize=9, loc="right", color=BLUE)
    return figure


def _profiles(result: Groups, shown: list[str]) -> Figure:
    """A panel for each feature, with the groups in the order of the first."""
    panels = [result.means[result.means["feature"] == name].set_index("group") for name in shown]
    order = panels[0].sort_values("mean", ascending=False).index
    across = min(len(shown), _ACROSS)
    down = -(-len(shown) // across)
    figure = Canvas(
        figsize=(max(1.5 + 2.2 * across, 5.5), 0.45 + down * (0.9 + 0.2 * len(order))), layout="constrained"
    )
    axes = figure.subplots(down, across, squeeze=False, sharey=True).ravel()
    rows = name_rows(axes[0], order)
    for ax, name, means in zip(axes, shown, panels, strict=False):
        if len(known := means.dropna(subset="mean")):  # unlinked groups have contrasts, but no means
            ax.axvline(np.average(known["mean"], weights=known["items"]), color=GREY, linewidth=0.8)
        _bars(ax, rows, means.loc[order], "mean", BLUE)
        ax.set_title(textwrap.fill(label(_title(name)), 24), fontsize=9)
        ax.set_xlabel(UNITS[means["basis"].iloc[0]].capitalize(), fontsize=8)
        ax.grid(axis="y", color="#eeeeee")
    for ax in axes[len(shown) :]:
        ax.remove()
    return figure


def _bars(ax: Any, rows: np.ndarray, table: pd.DataFrame, value: str, colour: str, **marks: Any) -> None:
    ax.hlines(rows, table["lower"], table["upper"], color=colour, linewidth=1.3)
    ax.plot(
        table[value], rows, **{"marker": "o", "markersize": 4.5, "linestyle": "", "color": colour} | marks
    )


def _title(feature: str) -> str:
    return feature.capitalize() if feature.startswith(OVERALL) else feature

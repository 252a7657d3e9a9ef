"""The geometry of the page's line charts, which a template draws as SVG."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from featurechoice.runs.run import Run

# In the units of the SVG's view box, which is 340 by 230.
_LEFT, _RIGHT, _TOP, _BOTTOM = 50, 325, 10, 190
_MOST_POINTS = 300
LEAST_ON_CURVE = 5  # cells in a bin of a calibration curve; the line passes a thinner one by


class Chart(NamedTuple):
    """`lines` are polylines by name, and ticks are labels by position."""

    title: str
    x_label: str
    y_label: str
    lines: dict[str, str]
    x_ticks: dict[float, str]
    y_ticks: dict[float, str]
    diagonal: bool


def chart(
    title: str,
    x_label: str,
    y_label: str,
    lines: Mapping[str, tuple[ArrayLike, ArrayLike]],
    shares: bool = False,
) -> Chart:
    """With `shares`, both axes run from 0 to 1, and the diagonal is drawn."""
    series = {name: np.array(points, float) for name, points in lines.items()}
    every = np.array([[0, 1], [0, 1]]) if shares else np.hstack(list(series.values()))
    x_ticks, y_ticks = map(_ticks, every)

    def across(x: np.ndarray) -> np.ndarray:
        return np.interp(x, x_ticks[[0, -1]], [_LEFT, _RIGHT]).round(1)

    def up(y: np.ndarray) -> np.ndarray:
        return np.interp(y, y_ticks[[0, -1]], [_BOTTOM, _TOP]).round(1)

    def polyline(points: np.ndarray) -> str:
        x, y = points[:, np.unique(np.linspace(0, points.shape[1] - 1, _MOST_POINTS).astype(int))]
        return " ".join(f"{a},{b}" for a, b in zip(across(x), up(y), strict=True))

    ticks = (
        {float(at): f"{tick:z,g}" for at, tick in zip(place(ticks), ticks.round(9), strict=True)}
        for place, ticks in ((across, x_ticks), (up, y_ticks))
    )
    drawn = {name: polyline(points) for name, points in series.items() if points.size}
    return Chart(title, x_label, y_label, drawn, next(ticks), next(ticks), shares)


def _ticks(values: np.ndarray) -> np.ndarray:
    """Three to six round numbers that enclose the values."""
    span = float(np.ptp(values)) or 1.0
    unit = 10 ** np.floor(np.log10(span / 5))
    step = next(unit * times for times in (1, 2, 5, 10) if span / (unit * times) <= 5)
    first = np.floor(values.min() / step)
    return step * np.arange(first, max(np.ceil(values.max() / step), first + 1) + 1)


def calibration(run: Run) -> list[Chart]:
    if run.calibration is None:
        return []
    titles = {"citation": "Is the feature named?", "winner": "Does the first text win it?"}
    curves = run.calibration.curves.query(f"count >= {LEAST_ON_CURVE} and model != 'base rate'")
    return [
        chart(
            titles.get(channel, channel),
            "Predicted chance",
            "Observed share",
            {model: (c["predicted"], c["observed"]) for model, c in own.groupby("model", sort=False)},
            shares=True,
        )
        for channel, own in curves.groupby("channel")
    ]


def discovery(run: Run) -> list[Chart]:
    if (table := run.discovery) is None or run.scores.columns.empty:
        return []
    calls = [0, *table["calls"]]
    lines = {"kept": (calls, [0, *table["kept"]]), "all": (calls, [0, *table["features"]])}
    return [chart("Features found", "Comparisons made", "Features named so far", lines)]


def chains(run: Run) -> list[Chart]:
    """Traces of the three widest features' spreads, which mix slowest."""
    if run.posterior is None:
        return []
    spread = np.asarray(run.posterior["posterior"]["score"]).std(axis=2)
    draws = np.arange(spread.shape[1])
    return [
        chart(
            run.scores.columns[k],
            "Draw",
            "Spread of the scores",
            {f"chain {number}": (draws, chain[:, k]) for number, chain in enumerate(spread, 1)},
        )
        for k in np.argsort(-spread.mean(axis=(0, 1)))[:3]
    ]

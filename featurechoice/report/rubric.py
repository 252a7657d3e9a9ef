"""The kept features as a reader meets them: in order of importance, on a scale that means something."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from featurechoice.report.guides import Guide
from featurechoice.report.saved import saved_guides
from featurechoice.runs.run import Run

_RELIABLE = 0.8
_GRADES = (
    (0.9, "Very reliable", "its scores hold little noise"),
    (_RELIABLE, "Reliable", "fit for comparing single texts"),
    (0.65, "Fairly reliable", "trust large differences only"),
    (0.5, "Rough", "it separates high from low, and no more"),
)
_GUIDED_SCALE = (0.0, 10.0)
_BARS = 11


class Weight(NamedTuple):
    """How a feature moves the judge's overall choice, in log odds per standard deviation."""

    estimate: float
    lower: float
    upper: float

    @property
    def direction(self) -> str:
        return "unclear" if self.lower <= 0 <= self.upper else "for" if self.estimate > 0 else "against"


@dataclass(frozen=True, eq=False)
class Feature:
    """`values` has a row per text: its level, or its percentile if nothing was rated, then the 95% bounds."""

    column: int
    name: str
    description: str
    wording: str
    reliability: float
    caveat: str
    weight: Weight | None
    rated: bool
    low: float
    high: float
    scores: np.ndarray
    values: np.ndarray

    @cached_property
    def guide(self) -> Guide:
        return Guide.parse(self.wording)

    @property
    def grade(self) -> tuple[str, str]:
        """The reliability in plain words, and what it is good for."""
        shown = round(self.reliability, 2)
        return next((g[1:] for g in _GRADES if shown >= g[0]), ("Unreliable", "mostly noise"))

    @property
    def reliable(self) -> bool:
        return round(self.reliability, 2) >= _RELIABLE

    @property
    def digits(self) -> int:
        """Enough decimals to tell 25 steps of the scale apart."""
        return max(0, int(np.ceil(np.log10(25 / (self.high - self.low)))))

    def shown(self, value: float) -> str:
        return f"{value:z.{self.digits}f}"

    def spread(self) -> list[tuple[str, int]]:
        """A histogram's bars, with their labels. Percentiles are even by design, so there it is of scores."""
        if not self.rated:
            return [("", int(count)) for count in np.histogram(self.scores, _BARS)[0]]
        span = self.high - self.low
        middles = np.linspace(self.low, self.high, int(span) + 1 if span in range(1, _BARS) else _BARS)
        nearest = np.searchsorted((middles[1:] + middles[:-1]) / 2, self.values[:, 0], side="right")
        counts = np.bincount(nearest, minlength=len(middles))
        return [(f"{middle:.3g}", int(count)) for middle, count in zip(middles, counts, strict=True)]


def wide(run: Run, column: str) -> np.ndarray:
    """A column of `run.intervals` as texts by features."""
    return run.intervals[column].to_numpy(float).reshape(run.scores.shape)


def rubric_of(run: Run) -> list[Feature]:
    """The heaviest first. Without weights, the run's own order is that of importance."""
    scores = np.stack([wide(run, name) for name in ("score", "lower", "upper")], axis=-1)
    levels = np.stack([wide(run, name) for name in ("level", "level_lower", "level_upper")], axis=-1)
    guides, rows = saved_guides(run), run.features[run.features["kept"]].to_dict("records")
    features = []
    for k, row in enumerate(rows):
        name, rated = row["feature"], not np.isnan(levels[:, k]).any()
        low, high = _scale(run, name, levels[:, k], name in guides) if rated else (0.0, 100.0)
        weight = Weight(*(row.get(column, np.nan) for column in ("weight", "weight_lower", "weight_upper")))
        feature = Feature(
            column=k,
            name=name,
            description=_words(row["description"]),
            wording=guides.get(name, ""),
            reliability=row["reliability"],
            caveat=" ".join(filter(None, map(_words, (row["reason"], row["flags"])))),
            weight=None if pd.isna(weight.estimate) else weight,
            rated=rated,
            low=low,
            high=high,
            scores=scores[:, k, 0],
            values=levels[:, k] if rated else _percentiles(scores[:, k]),
        )
        features.append(feature)
    return sorted(features, key=lambda feature: -abs(feature.weight.estimate) if feature.weight else 0)


def _words(cell: object) -> str:
    return cell if isinstance(cell, str) else ""


def _scale(run: Run, name: str, levels: np.ndarray, guided: bool) -> tuple[float, float]:
    given = levels if run.ratings is None or name not in run.ratings else run.ratings[name].to_numpy(float)
    low, high = float(np.nanmin(given)), float(np.nanmax(given))
    if guided and _GUIDED_SCALE[0] <= low <= high <= _GUIDED_SCALE[1]:
        return _GUIDED_SCALE
    return (low, high) if high > low else (low, low + 1)


def _percentiles(scores: np.ndarray) -> np.ndarray:
    """The share of all texts that score below each estimate and bound, with ties counted by halves."""
    order = np.sort(scores[:, 0])
    below = np.searchsorted(order, scores, "left") + np.searchsorted(order, scores, "right")
    return np.clip(50 * below / len(order), 1, 99)

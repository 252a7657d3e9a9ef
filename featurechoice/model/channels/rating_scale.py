"""A rater's scale for one feature: where each rating begins and ends on a standard normal axis."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

MOST_CATEGORIES = 32  # finer ratings are binned, which costs under 0.2% of their correlation
_FAR = 30.0
_WIDEST_RAMP = 0.2


class Scale(NamedTuple):
    """Padded to C = `MOST_CATEGORIES`, so that all scales share compiled code.

    Category c lies between knots 2c and 2c + 2, around knot 2c + 1.
    """

    borders: np.ndarray  # (C - 1,) the ratings that separate the categories
    below: np.ndarray  # (C + 1,) the share of ratings under each category
    levels: np.ndarray  # (2C + 1,) the rating at each knot
    knots: np.ndarray  # (2C + 1,) placed so that the categories have their observed shares
    even_knots: np.ndarray  # (2C + 1,) placed in proportion to the ratings themselves
    jump: np.ndarray  # the first category above the widest gap between ratings in use
    blur: np.ndarray  # the error across that gap, as a share of the error elsewhere


def categories_of(ratings: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each category's rating and count, and the borders between them."""
    values, counts = np.unique(ratings, return_counts=True)
    borders = (values[1:] + values[:-1]) / 2
    if len(values) <= MOST_CATEGORIES:
        return values, counts, borders
    place = ndtri((counts.cumsum() - counts / 2) / counts.sum())
    bins = np.floor((place + 3) / 6 * MOST_CATEGORIES).clip(0, MOST_CATEGORIES - 1)
    bins = np.unique(bins, return_inverse=True)[1]
    totals = np.bincount(bins, counts)
    return np.bincount(bins, counts * values) / totals, totals, borders[np.diff(bins) > 0]


def scale_of(ratings: np.ndarray, step: float) -> Scale:
    """The scale of ratings that take two values or more. `step` is the rater's finest distinction."""
    values, counts, borders = categories_of(ratings)
    below = np.r_[0, counts.cumsum()] / counts.sum()
    cuts, levels = ndtri(below[1:-1]), _woven(values, borders)
    ramps = np.minimum(np.diff(cuts)[[0, -1]] / 2, _WIDEST_RAMP) if len(cuts) > 1 else [_WIDEST_RAMP / 2] * 2
    knots = _woven(np.r_[cuts[0] - ramps[0], (cuts[1:] + cuts[:-1]) / 2, cuts[-1] + ramps[1]], cuts)
    even = knots
    if len(cuts) > 1:
        even = np.polynomial.Polynomial.fit(borders, cuts, 1, w=np.exp(-(cuts**2) / 4))(levels)
    gaps, spare = np.diff(values), MOST_CATEGORIES - len(values)
    discrete = len(np.unique(ratings)) == len(values)

    def padded(inner: np.ndarray) -> np.ndarray:
        return np.r_[-_FAR, inner.clip(1 - _FAR, _FAR - 1), _FAR + np.arange(2 * spare + 1)]

    return Scale(
        np.r_[borders, np.full(spare, np.inf)],
        np.r_[below, np.ones(spare)],
        np.pad(levels, (1, 2 * spare + 1), "edge"),
        padded(knots),
        padded(even),
        np.array(gaps.argmax() + 1),
        np.sqrt(min(step / gaps.max(), 1.0)) if discrete else np.array(1.0),
    )


def _woven(centres: np.ndarray, edges: np.ndarray) -> np.ndarray:
    return np.insert(centres.astype(float), np.arange(1, len(centres)), edges)

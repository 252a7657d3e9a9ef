"""Groups' means of a grade per text: a judge's ratings, or people's labels helped by the judge."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import lsqr

from featurechoice.analysis.groups.layout import Layout
from featurechoice.analysis.groups.sandwich import (
    Estimates,
    Span,
    clustered,
    critical,
    moderated,
    summing,
    two_sided,
)

_CHUNK = 2_000_000  # texts times targets held at once


class _Regression(NamedTuple):
    value: np.ndarray
    variance: np.ndarray
    freedom: np.ndarray
    items: np.ndarray
    slope: float = 0.0

    def estimates(self) -> Estimates:
        se = np.sqrt(self.variance)
        reach, p_value = critical(self.freedom) * se, two_sided(self.value / se, self.freedom)
        return Estimates(self.value, self.value - reach, self.value + reach, p_value, self.items)


def levelled(table: pd.DataFrame, feature: str) -> pd.Series:
    """A feature's grades by text id, less each rater's leniency as the texts that raters share show it."""
    rows = table[table[feature].notna()]
    grades = rows[feature].set_axis(rows["id"])
    if "rater" not in rows or rows["rater"].nunique(dropna=False) < 2 or grades.index.is_unique:
        return grades
    texts = summing(pd.factorize(rows["id"])[0])
    raters = summing(pd.factorize(rows["rater"], use_na_sentinel=False)[0]).T
    text_mean = texts.T @ sparse.diags_array(1 / texts.sum(axis=1))
    values = grades.to_numpy()
    within = raters - text_mean @ (texts @ raters), values - text_mean @ (texts @ values)
    leniency = raters @ lsqr(*within, damp=1)[0]  # damped, so that one shared text does not decide
    return grades - (leniency - leniency.mean())


def by_text(table: pd.DataFrame, feature: str) -> pd.Series:
    """The mean grade of each text that has one."""
    return levelled(table, feature).groupby(level=0, sort=False).mean()


def graded_means(layout: Layout, grades: np.ndarray) -> Estimates:
    """Least squares on the grades, whose spread holds both the texts' own and the rater's noise."""
    return _regress(layout, grades).estimates()


def corrected_means(layout: Layout, labels: np.ndarray, judged: np.ndarray) -> Estimates:
    """Prediction-powered estimates of people's grades, from `labels` on a random few of the texts.

        estimate = slope * (judge, on all texts) + (labels - slope * judge, on the labelled texts)

    Whatever the judge gets wrong about a group is in the second term, so the estimate holds for any slope.
    The labels' regression on the judge within groups makes it most precise, and leaves the two terms
    uncorrelated. The second is clustered but not paired, since few prompts have two labelled texts.
    """
    judged = (judged - np.nanmean(judged)) / (np.nanstd(judged) or 1)
    judge = _regress(layout, judged)
    known = np.isfinite(judge.value)
    labels = np.where(np.isnan(judged), np.nan, labels)
    people = _regress(replace(layout, paired=False), labels, (judged, np.where(known, judge.value, 0)))
    borrowed = people.slope**2 * judge.variance
    variance = people.variance + borrowed
    freedom = variance**2 / (people.variance**2 / people.freedom + borrowed**2 / judge.freedom)
    return _Regression(np.where(known, people.value, np.nan), variance, freedom, judge.items).estimates()


def _regress(
    layout: Layout, grades: np.ndarray, helper: tuple[np.ndarray, np.ndarray] | None = None
) -> _Regression:
    """`helper` is one more covariate, and the value that it takes in each target."""
    count = len(layout.names)
    rows = np.isfinite(grades)
    seen = np.unique(layout.cluster[rows] * count + layout.group[rows]) % count
    rows &= np.bincount(seen, minlength=count)[layout.group] > 1  # one cluster shows no spread
    items = np.bincount(layout.group[rows], minlength=count)
    value, variance, freedom = np.full((3, len(layout.targets)), np.nan)
    design, targets, y = layout.design[rows], layout.targets, grades[rows]
    if helper is not None:
        design, targets = np.c_[design, helper[0][rows]], np.c_[targets, helper[1]]
    if len(y) < 2 or not np.ptp(y):
        level = np.where(items > 0, y[0] if len(y) else np.nan, np.nan)
        value = np.r_[level, level[layout.pairs[0]] - level[layout.pairs[1]]]
        return _Regression(value, 0 * value + 1e-30, 0 * value + 1, items)
    varying = (np.arange(design.shape[1]) < count) | (np.ptp(design, axis=0) > 0)
    design, targets = design[:, varying], targets[:, varying]

    members = summing(layout.cluster[rows])
    blocks = members if layout.paired else summing(np.zeros(len(y)))
    span = Span.of(_within(blocks, design))
    coefficients = span.axes.T @ (span.basis.T @ y / span.sizes)
    residuals = y - design @ coefficients
    residuals -= residuals.mean()
    if (spare := len(y) - len(span.sizes) - 1) < 1:
        return _Regression(value, variance, freedom, items)
    # A group's mean is the mean of all the texts, plus that group's contrast with all of them.
    coordinates = span.coordinates(targets - np.outer(layout.is_mean, design.mean(axis=0)))
    basis = np.c_[span.basis, np.full(len(y), len(y) ** -0.5)]
    inside = np.sum(_within(members, residuals[:, None]) ** 2) / max(len(y) - members.shape[0], 1)
    between = max(residuals @ residuals / spare - inside, y.var() / len(y))

    identified = np.flatnonzero(np.isfinite(coordinates).all(axis=1) & (len(span.sizes) > 0))
    for part in np.array_split(identified, 1 + len(identified) * len(y) // _CHUNK):
        weights = span.basis @ coordinates[part].T + layout.is_mean[part] / len(y)
        robust, freedom[part] = clustered(members, basis, weights, residuals)
        pooled = inside * np.sum(weights**2, axis=0) + between * np.sum((members @ weights) ** 2, axis=0)
        value[part] = y @ weights
        variance[part] = np.maximum(moderated(robust, freedom[part], pooled, residuals), 1e-18 * y.var())
    slope = coefficients[-1] if helper is not None and varying[-1] else 0.0
    return _Regression(value, variance, freedom, items, slope)


def _within(blocks: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    return values - blocks.T @ (blocks @ values / blocks.sum(axis=1)[:, None])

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
    agreeing,
    clustered,
    critical,
    moderated,
    pooled,
    summing,
    two_sided,
    within,
)

_CHUNK = 2_000_000  # texts times targets held at once


class _Regression(NamedTuple):
    value: np.ndarray
    variance: np.ndarray
    cautious: np.ndarray  # the variance for the test
    freedom: np.ndarray
    items: np.ndarray
    slope: float = 0.0

    def estimates(self, layout: Layout) -> Estimates:
        reach = critical(self.freedom) * np.sqrt(self.variance)
        p_value = np.where(
            layout.is_mean, np.nan, two_sided(self.value / np.sqrt(self.cautious), self.freedom)
        )
        found = Estimates(self.value, self.value - reach, self.value + reach, p_value, self.items)
        return agreeing(found, self.freedom)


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
    apart = raters - text_mean @ (texts @ raters), values - text_mean @ (texts @ values)
    leniency = raters @ lsqr(*apart, damp=1)[0]  # damped, so that one shared text does not decide
    return grades - (leniency - leniency.mean())


def by_text(table: pd.DataFrame, feature: str) -> pd.Series:
    """The mean grade of each text that has one."""
    return levelled(table, feature).groupby(level=0, sort=False).mean()


def graded_means(layout: Layout, grades: np.ndarray) -> Estimates:
    """Least squares on the grades, whose spread holds both the texts' own and the rater's noise."""
    return _regress(layout, grades).estimates(layout)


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
    cautious = people.cautious + people.slope**2 * judge.cautious
    return _Regression(
        np.where(known, people.value, np.nan), variance, cautious, freedom, judge.items
    ).estimates(layout)


def _regress(
    layout: Layout, grades: np.ndarray, extra: tuple[np.ndarray, np.ndarray] | None = None
) -> _Regression:
    """`extra` is one more covariate, and the value that it takes in each target."""
    count = len(layout.names)
    rows = np.isfinite(grades)
    seen = np.unique(layout.cluster[rows] * count + layout.group[rows]) % count
    rows &= np.bincount(seen, minlength=count)[layout.group] > 1  # one cluster shows no spread
    items = np.bincount(layout.group[rows], minlength=count)
    value, variance, cautious, freedom = np.full((4, len(layout.targets)), np.nan)
    design, targets, y = layout.design[rows], layout.targets, grades[rows]
    if extra is not None:
        design, targets = np.c_[design, extra[0][rows]], np.c_[targets, extra[1]]
    if len(y) < 2 or not np.ptp(y):
        level = np.where(items > 0, y[0] if len(y) else np.nan, np.nan)
        value = np.r_[level, level[layout.pairs[0]] - level[layout.pairs[1]]]
        return _Regression(value, 0 * value + 1e-30, 0 * value + 1e-30, 0 * value + 1, items)
    varying = (np.arange(design.shape[1]) < count) | (np.ptp(design, axis=0) > 0)
    design, targets = design[:, varying], targets[:, varying]

    members = summing(layout.cluster[rows])
    blocks = members if layout.paired else summing(np.zeros(len(y)))
    span = Span.of(within(blocks, design))
    coefficients = span.axes.T @ (span.basis.T @ y / span.sizes)
    residuals = y - design @ coefficients
    residuals -= residuals.mean()
    if len(y) < len(span.sizes) + 2:
        return _Regression(value, variance, cautious, freedom, items)
    # A group's mean is the mean of all the texts, plus that group's contrast with all of them.
    coordinates = span.coordinates(targets - np.outer(layout.is_mean, design.mean(axis=0)))
    basis = np.c_[span.basis, np.full(len(y), len(y) ** -0.5)]

    identified = np.flatnonzero(np.isfinite(coordinates).all(axis=1) & (len(span.sizes) > 0))
    for part in np.array_split(identified, 1 + len(identified) * len(y) // _CHUNK):
        weights = span.basis @ coordinates[part].T + layout.is_mean[part] / len(y)
        robust, freedom[part] = clustered(members, basis, weights, residuals)
        # A perfect split of the grades still leaves the doubt of one more text.
        common = np.maximum(
            pooled(members, weights, residuals), np.sum(weights**2, axis=0) * y.var() / len(y) ** 2
        )
        value[part], cautious[part] = y @ weights, np.maximum(robust, common)
        variance[part] = moderated(robust, freedom[part], common, residuals)
    slope = coefficients[-1] if extra is not None and varying[-1] else 0.0
    return _Regression(value, variance, cautious, freedom, items, slope)

"""How many independent features a table of correlated features amounts to."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from featurechoice.inference.posterior import Z95


def as_measured(values: pd.DataFrame) -> float:
    """The participation ratio of the correlation matrix: (sum of eigenvalues)² / sum of their squares."""
    return values.shape[1] ** 2 / _sum_of_squares(values.to_numpy(float), values.to_numpy(float))


def without_noise(one: pd.DataFrame, other: pd.DataFrame, groups: pd.Series) -> tuple[float, float, float]:
    """The participation ratio of what two measurements of the same features share, with its 95% interval.

    Their errors must be independent of each other's, but may be correlated between the features of either.
    `groups` labels the rows, and is left out one label at a time.
    """
    x, y = (table.loc[groups.index, one.columns].to_numpy(float) for table in (one, other))
    total, se = _jackknife(lambda rows: _sum_of_squares(x[rows], y[rows]), groups.to_numpy())
    return tuple(x.shape[1] ** 2 / (total + z * se) for z in (0, Z95, -Z95))


def _sum_of_squares(x: np.ndarray, y: np.ndarray) -> float:
    """With C the covariance of x's columns with y's, C[i,j] C[j,i] / (C[i,i] C[j,j]) estimates the squared
    true correlation of features i and j. Noise and units cancel."""
    across = (x - x.mean(axis=0)).T @ (y - y.mean(axis=0))
    return float(np.sum(across * across.T / np.outer(across.diagonal(), across.diagonal())))


def _jackknife(statistic: Callable[[np.ndarray], float], groups: np.ndarray) -> tuple[float, float]:
    """The estimate less its bias, and its standard error. In a small sample, squares of chance add up."""
    without = np.array([statistic(groups != group) for group in np.unique(groups)])
    whole, others = statistic(np.full(len(groups), True)), len(without) - 1
    return whole + others * (whole - without.mean()), np.sqrt(others * without.var())

"""Variances of weighted sums of residuals that depend on one another within clusters."""

from typing import NamedTuple

import numpy as np
from scipy import sparse, special

_TINY = 1e-12


class Estimates(NamedTuple):
    """An entry for each of a layout's targets, NaN where the data cannot tell; and each group's texts."""

    value: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    p_value: np.ndarray
    items: np.ndarray


class Span(NamedTuple):
    """A design matrix as `basis @ diag(sizes) @ axes`, without the directions that it does not see."""

    basis: np.ndarray
    sizes: np.ndarray
    axes: np.ndarray

    @classmethod
    def of(cls, design: np.ndarray) -> "Span":
        basis, sizes, axes = np.linalg.svd(design, full_matrices=False)
        seen = sizes > 1e-7 * max(sizes.max(initial=0), 1)
        return cls(basis[:, seen], sizes[seen], axes[seen])

    def coordinates(self, targets: np.ndarray) -> np.ndarray:
        """Weights on the coefficients as weights on `basis`. NaN for a target that is not identified."""
        along = targets @ self.axes.T
        identified = np.abs(along @ self.axes - targets).max(axis=1) < 1e-6
        return np.where(identified[:, None], along / self.sizes, np.nan)


def summing(units: np.ndarray) -> sparse.csr_array:
    """The matrix that adds up the rows of each unit."""
    codes = np.unique(units, return_inverse=True)[1]
    return sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))


def clustered(
    members: sparse.csr_array, basis: np.ndarray, weights: np.ndarray, residuals: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each column a of `weights`, the variance of a'y and its degrees of freedom.

    With Q the fit's orthonormal `basis`, a cluster's sum of a * residual falls short in variance by the
    share h = |Q_c' a_c|^2 / |a_c|^2 if errors are independent and alike. So

        variance = sum over clusters of (a_c' e_c)^2 / (1 - h_c)
        freedom  = (sum of |a_c|^2)^2 / sum of |a_c|^4 / (1 - h_c)

    which give the paired t-test for balanced pairs, and Welch's variance without clusters.
    """
    size = members @ weights**2
    fitted = sum((members @ (weights * column[:, None])) ** 2 for column in basis.T)
    left = np.clip(1 - fitted / np.maximum(size, _TINY * size.max(axis=0)), 0.05, 1)
    variance = np.sum((members @ (weights * residuals[:, None])) ** 2 / left, axis=0)
    return variance, np.maximum(size.sum(axis=0) ** 2 / np.sum(size**2 / left, axis=0), 1)


def within(members: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    """Each row less the mean of its unit."""
    return values - members.T @ (members @ values / members.sum(axis=1)[:, None])


def pooled(members: sparse.csr_array, weights: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """The variance of a'y if all groups are equally spread, as they are when their names are shuffled.

    Tests use the larger of this and the clustered variance. Alone, that one is too small just when a group
    happens to hold only texts from one end of a bounded scale, which is also when it seems to differ.
    """
    inside = np.sum(within(members, residuals[:, None]) ** 2) / max(len(residuals) - members.shape[0], 1)
    between = max(residuals.var(ddof=1) - inside, 0)
    return inside * np.sum(weights**2, axis=0) + between * np.sum((members @ weights) ** 2, axis=0)


def moderated(
    variance: np.ndarray, freedom: np.ndarray, pooled: np.ndarray, residuals: np.ndarray
) -> np.ndarray:
    """For an interval: move a variance that is below the `pooled` one some way toward it.

    A small group often holds no text with a rare feature, and then looks free of noise. The pooled variance
    counts for kurtosis - 1 texts: 2 for normal residuals, and about 1 / rate for a rare feature.
    """
    texts = max(np.mean(residuals**4) / max(np.mean(residuals**2) ** 2, _TINY**2) - 1, 1)
    return np.maximum(variance, (freedom * variance + texts * pooled) / (freedom + texts))


def critical(freedom: np.ndarray) -> np.ndarray:
    """Half the width of a 95% interval, in standard errors."""
    return special.stdtrit(freedom, 0.975)


def agreeing(found: Estimates, freedom: np.ndarray) -> Estimates:
    """Make each interval hold zero exactly when its test does not reject, by moving the end nearer zero."""
    value, lower, upper, p_value, items = found
    t = np.maximum(-special.stdtrit(freedom, p_value / 2), 1e-9)
    tested = np.abs(value) * np.maximum(1 - critical(freedom) / t, -1)
    near = np.where(value > 0, lower, -upper)
    near = np.where((p_value < 0.05) & (near < 0), 0, np.where((p_value >= 0.05) & (near > 0), tested, near))
    return Estimates(
        value, np.where(value > 0, near, lower), np.where(value > 0, upper, -near), p_value, items
    )


def two_sided(t: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    return 2 * special.stdtr(freedom, -np.abs(t))

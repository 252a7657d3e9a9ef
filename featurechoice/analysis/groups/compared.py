"""Groups' mean scores from verdicts alone: a Bradley-Terry model of the groups, not of the texts.

It needs no text to recur and no link between prompts. Texts enter through the variance, since verdicts that
share a text, or a cluster, go together.
"""

import numpy as np
from scipy import sparse, special

from featurechoice.analysis.groups.layout import Layout
from featurechoice.analysis.groups.sandwich import (
    Estimates,
    Span,
    agreeing,
    clustered,
    critical,
    pooled,
    summing,
    two_sided,
)
from featurechoice.analysis.groups.stretch import stretch

_MOST_STEPS = 50


def order_is_fixed(layout: Layout, ends: np.ndarray) -> bool:
    """Whether the groups of two texts tell which came first. `ends` holds their rows in the layout."""
    basis = Span.of(layout.design[ends[0]] - layout.design[ends[1]]).basis
    return bool(np.sum(basis.sum(axis=0) ** 2) > (1 - 1e-9) * ends.shape[1])


def compared_means(
    layout: Layout, ends: np.ndarray, verdicts: np.ndarray, position: bool = True
) -> Estimates:
    """Means about the average compared text, in the scores' log odds. `verdicts` are -1, 0, 1 or NaN."""
    ends, verdicts = ends[:, np.isfinite(verdicts)], verdicts[np.isfinite(verdicts)]
    texts, cited = np.unique(ends), verdicts != 0
    count, value = len(layout.names), np.full(len(layout.targets), np.nan)
    items = np.bincount(layout.group[texts], minlength=count)
    gaps = layout.design[ends[0]] - layout.design[ends[1]]
    met = np.abs(gaps[cited, :count]).sum(axis=0) > 0
    if not met.any():
        return Estimates(value, value, value, value, items)
    position = position and not order_is_fixed(layout, ends[:, cited])
    design = np.c_[gaps[cited], np.full(cited.sum(), float(position))]
    average = np.r_[items * met / (items @ met), np.zeros(design.shape[1] - count)]
    targets = np.c_[layout.targets, 0 * layout.is_mean] - np.outer(layout.is_mean, average)

    model = _Winners(layout, ends[:, cited], verdicts[cited] > 0, design, texts)
    coordinates = model.span.coordinates(targets)
    variance, freedom, p_value = np.full((3, len(targets)), np.nan)
    for row in np.flatnonzero(np.isfinite(coordinates).all(axis=1)):
        value[row] = coordinates[row] @ model.solution
        variance[row], freedom[row] = model.variance(coordinates[row])
        if not layout.is_mean[row]:
            p_value[row] = model.p_value(coordinates[row])

    coefficients = model.coefficients(model.solution)
    factor, error = stretch(ends, verdicts, gaps @ coefficients[:-1], coefficients[-1])
    lower, upper = _fieller(value, variance, critical(freedom), error)
    return agreeing(Estimates(factor * value, factor * lower, factor * upper, p_value, items), freedom)


class _Winners:
    """A logistic regression of the cited winners, in the orthonormal basis of its design."""

    def __init__(
        self, layout: Layout, ends: np.ndarray, won: np.ndarray, design: np.ndarray, texts: np.ndarray
    ) -> None:
        self.span, self.won = Span.of(design), won
        self.solution = _firth(self.span.basis, won)
        self.residuals = won - special.expit(self.span.basis @ self.solution)
        low, high = np.sort(layout.cluster[ends], axis=0)
        self.across = np.flatnonzero(low != high)
        both = summing(np.r_[low, high[self.across]])
        self.members = (
            both[:, : len(won)] + both[:, len(won) :] @ sparse.eye_array(len(won)).tocsr()[self.across]
        )
        # A verdict between two clusters is in the sums of both, so each such pair's square is taken off once.
        self.pairs = summing((low * len(layout.ids) + high)[self.across]) if len(self.across) else None
        self.groups, self.clusters = layout.group[texts], summing(layout.cluster[texts])
        self.ends = np.searchsorted(texts, ends).ravel()

    def coefficients(self, solution: np.ndarray) -> np.ndarray:
        return self.span.axes.T @ (solution / self.span.sizes)

    def variance(self, target: np.ndarray) -> tuple[float, float]:
        """With its degrees of freedom."""
        return self._sandwich(*self._linearised(self.solution, target), self.residuals)

    def p_value(self, target: np.ndarray) -> float:
        """The score test. Unlike a test on the estimate, it keeps its power where one group always wins.

        The fit's residuals understate the variance when a few texts win all of a group's verdicts, so the
        difference must also hold against the residuals of equal groups.
        """
        free = np.linalg.svd(target[None])[2][1:].T
        null = free @ _firth(self.span.basis @ free, self.won)
        excess = self.won - special.expit(self.span.basis @ null)
        sd, whitened, gradient = self._linearised(null, target)
        score = gradient @ self.span.basis.T @ excess
        variance, freedom = self._sandwich(sd, whitened, gradient, self.residuals)
        # The score is a weighted sum of the texts' net wins, with one weight for each group.
        net_wins = np.bincount(self.ends, np.r_[excess, -excess], len(self.groups))
        weights = self.coefficients(gradient)[self.groups, None]
        if_equal = max(pooled(self.clusters, weights - weights.mean(), net_wins)[0], 1e-12)
        if self.pairs is not None:
            if_equal = max(if_equal, self._sandwich(sd, whitened, gradient, excess)[0])
        return float(two_sided(score / np.sqrt([variance, if_equal]), np.array([freedom, np.inf])).max())

    def _linearised(self, at: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each verdict's standard deviation, the weighted fit's basis, and information^-1 @ target."""
        chance = special.expit(self.span.basis @ at)
        sd = np.sqrt(np.maximum(chance * (1 - chance), 1e-9))
        whitened, root = np.linalg.qr(self.span.basis * sd[:, None])
        return sd, whitened, np.linalg.solve(root.T @ root, target)

    def _sandwich(
        self, sd: np.ndarray, whitened: np.ndarray, gradient: np.ndarray, residuals: np.ndarray
    ) -> tuple[float, float]:
        """The variance is never taken to be below that of independent verdicts."""
        weights = self.span.basis @ gradient
        (robust,), (freedom,) = clustered(self.members, whitened, (weights * sd)[:, None], residuals / sd)
        if self.pairs is not None:
            robust -= np.sum((self.pairs @ (weights * residuals)[self.across]) ** 2)
        return max(robust, np.sum((weights * sd) ** 2)), freedom


def _firth(basis: np.ndarray, won: np.ndarray) -> np.ndarray:
    """Logistic regression with Firth's correction, which for two groups adds half a win to each."""
    solution = np.zeros(basis.shape[1])
    for _ in range(_MOST_STEPS if len(solution) else 0):
        chance = special.expit(basis @ solution)
        weight = np.maximum(chance * (1 - chance), 1e-9)
        reach = basis @ np.linalg.inv(basis.T @ (basis * weight[:, None]))
        leverage = weight * np.sum(reach * basis, axis=1)
        information = basis.T @ (basis * (weight * (1 + leverage))[:, None])
        step = np.linalg.solve(information, basis.T @ (won - chance + leverage * (0.5 - chance)))
        longest = np.abs(basis @ step).max()
        solution = solution + step / max(longest / 2, 1)
        if longest < 1e-4:
            break
    return solution


def _fieller(
    value: np.ndarray, variance: np.ndarray, t: np.ndarray, error: float
) -> tuple[np.ndarray, np.ndarray]:
    """Fieller's interval for a value divided by a factor of 1 with relative `error`."""
    doubt = np.minimum((t * error) ** 2, 0.5)
    reach = np.sqrt(value**2 * doubt + (1 - doubt) * t**2 * variance)
    return (value - reach) / (1 - doubt), (value + reach) / (1 - doubt)

"""The priors on scores, spreads and coefficients."""

from typing import NamedTuple

from featurechoice.model.likelihood import Array

LOG_SPREAD_MEAN, LOG_SPREAD_SD = 0.7, 1.0  # median 2, and 95% between 0.3 and 14
COEFFICIENT_SD = 10.0  # on terms scaled to a root mean square of 1


class Prior(NamedTuple):
    """What the prior knows about n items and K features."""

    terms: Array  # (terms, n, K), centred within each component; ratings come last
    unrated: Array | None  # (n, K) 1 where a rated feature lacks this item's rating
    freedom: Array  # (n, K) 1 - 1 / (size of the item's component), since its shift is not identified
    coefficient_precision: Array  # (all terms, K)
    shared: Array  # (all terms, 1) whether one coefficient serves every feature


def score_prior(prior: Prior, coefficients: Array, ridge: Array) -> tuple[Array, Array]:
    """Mean and precision of each score, for NumPy or JAX arrays.

    A missing rating widens the prior by the variance that the rating would have explained.
    """
    weights = coefficients[len(coefficients) - len(prior.terms) :]
    mean = (prior.terms * weights[:, None]).sum(axis=0)
    if prior.unrated is None:
        return mean, ridge + 0 * mean
    return mean, ridge / (1 + ridge * prior.unrated * weights[-1] ** 2)

"""What the optimiser minimises: the penalised likelihood, or its average over a Gaussian in the scores.

With a fixed ridge the scores are points. To learn the ridge they must be integrated out, or the spreads
and gamma inherit the scores' overfitting; each score then carries a variance, and the objective is the
negative evidence lower bound of that Gaussian.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from featurechoice.model.likelihood import Array, Cells, CitationFunction, cell_log_likelihood
from featurechoice.model.priors import LOG_SPREAD_MEAN, LOG_SPREAD_SD, Prior, score_prior

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(5)


class Parameters(NamedTuple):
    """One column per feature. The last two are None under a fixed ridge."""

    scores: Array  # (n, K)
    coefficients: Array  # (terms, K); a shared coefficient is repeated along its row
    log_sd: Array | None = None  # (n, K)
    log_spread: Array | None = None  # (1, K)


def gap_nodes(gap: Array, variance: Array | None) -> tuple[Array, Array]:
    """Gauss-Hermite nodes of an uncertain gap along a new first axis, and their weights."""
    if variance is None:
        return gap[None], np.ones((1, 1, 1))
    return gap + variance**0.5 * _NODES[:, None, None], (_WEIGHTS / _WEIGHTS.sum())[:, None, None]


def _chunk_loss(
    gap: Array,
    ends: tuple[Array, Array] | None,
    coefficients: Array,
    cells: Cells,
    function: CitationFunction,
) -> Array:
    """`ends` holds the two items' variances.

    Treating the scores as independent costs more evidence the wider they spread, which would shrink weak
    features' spreads by a sixth. The last term returns that cost to second order (the Onsager term), from
    each cell's curvature, which the same nodes give by Stein's identity. It levels off where the expansion
    fails, so that a badly fitted cell never earns back more than it costs.
    """
    nodes, weights = gap_nodes(gap, None if ends is None else ends[0] + ends[1])
    weighted = weights * cell_log_likelihood(cells, nodes, coefficients, function)
    if ends is None:
        return -jnp.sum(weighted)
    bend = jnp.sum(weighted * (_NODES**2 - 1)[:, None, None], axis=0) / (ends[0] + ends[1])
    coupling = bend**2 * ends[0] * ends[1]
    return -jnp.sum(weighted) - jnp.sum(coupling / (2 + 8 * coupling))


def _loss_and_gradient(function: CitationFunction, inputs: tuple, chunks: Cells) -> tuple[Array, tuple]:
    """Accumulate the gradient chunk by chunk, so that memory holds one chunk's intermediates."""
    scores, variances, coefficients = inputs

    def add_chunk(total: tuple, cells: Cells) -> tuple[tuple, None]:
        loss, (by_score, by_variance, by_coefficient) = total
        i, j = cells.first, cells.second
        ends = None if variances is None else (variances[i], variances[j])
        value, slopes = jax.value_and_grad(_chunk_loss, (0, 1, 2))(
            scores[i] - scores[j], ends, coefficients, cells, function
        )
        by_score = by_score.at[i].add(slopes[0]).at[j].subtract(slopes[0])
        if variances is not None:
            by_variance = by_variance.at[i].add(slopes[1][0]).at[j].add(slopes[1][1])
        return (loss + value, (by_score, by_variance, by_coefficient + slopes[2])), None

    return jax.lax.scan(add_chunk, (jnp.zeros(()), jax.tree.map(jnp.zeros_like, inputs)), chunks)[0]


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _loss(function: CitationFunction, inputs: tuple, chunks: Cells) -> Array:
    return _loss_and_gradient(function, inputs, chunks)[0]


_loss.defvjp(_loss_and_gradient, lambda _, slopes, g: (jax.tree.map(lambda s: g * s, slopes), None))


def objective(
    parameters: Parameters, chunks: Cells, prior: Prior, ridge: Array, function: CitationFunction
) -> Array:
    """The value to minimise. `chunks` has a leading axis over equal runs of comparisons."""
    scores, coefficients, log_sd, log_spread = parameters
    penalty = jnp.sum(prior.coefficient_precision * coefficients**2) / 2
    if log_sd is None or log_spread is None:
        variances = None
        mean, precision = score_prior(prior, coefficients, ridge)
        if prior.unrated is not None:
            penalty -= jnp.sum(prior.unrated * jnp.log(precision / ridge)) / 2
    else:
        variances = jnp.exp(2 * log_sd)
        mean, precision = score_prior(prior, coefficients, jnp.exp(-2 * log_spread))
        log_precision = -2 * log_spread if prior.unrated is None else jnp.log(precision)
        penalty += jnp.sum(prior.freedom * (variances * precision - 1 - 2 * log_sd - log_precision)) / 2
        penalty += jnp.sum(((log_spread - LOG_SPREAD_MEAN) / LOG_SPREAD_SD) ** 2) / 2
    penalty += jnp.sum(precision * (scores - mean) ** 2) / 2
    return _loss(function, (scores, variances, coefficients), chunks) + penalty

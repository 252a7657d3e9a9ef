"""The likelihood of one cell of the verdict table. Every backend derives from `cell_log_probability`."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp

Array: TypeAlias = Any  # NumPy on the host, JAX on a device
CitationFunction: TypeAlias = Callable[[Array], Array]


class Cells(NamedTuple):
    """N comparisons by K features. A missing cell has verdict 0 and citation weight 0."""

    first: Array  # (N,) item shown first
    second: Array  # (N,)
    verdict: Array  # (N, K) -1, 0 or 1
    citation_weight: Array  # (N, K) 1 for the two-stage model, 0 for winner-only
    citation_terms: Array  # (N, terms)
    winner_terms: Array  # (N, terms)
    crowding: Array | None = None  # (N, K) fixed offset of the citation log odds


@jax.custom_jvp
def softplus(x: Array) -> Array:
    """log(1 + exp(x)), with one exp and one log for value and slope together, and no overflow."""
    return jnp.maximum(x, 0) + jnp.log(1 + jnp.exp(-jnp.abs(x)))


@softplus.defjvp
def _softplus_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    (x,), (dx,) = primals, tangents
    tail = jnp.exp(-jnp.abs(x))
    return softplus(x), jnp.where(x >= 0, 1, tail) / (1 + tail) * dx


def log_two_cosh(gap: Array) -> Array:
    """The paper's citation function: a smooth absolute value."""
    return softplus(2 * gap) - gap


def cell_log_probability(
    verdict: Array,
    gap: Array,
    citation_offset: Array,
    winner_offset: Array,
    citation_function: CitationFunction = log_two_cosh,
) -> tuple[Array, Array]:
    """log P(cited or not) and log P(winner | cited). Their sum is log P(verdict)."""
    cited = verdict * verdict
    log_odds = citation_function(gap) + citation_offset
    return cited * log_odds - softplus(log_odds), -cited * softplus(-verdict * (gap + winner_offset))


def offsets(cells: Cells, coefficients: Array) -> tuple[Array, Array]:
    """Each channel's offset. The rows of `coefficients` are citation, winner, then prior terms."""
    split = cells.citation_terms.shape[-1]
    end = split + cells.winner_terms.shape[-1]
    citation = cells.citation_terms @ coefficients[:split]
    if cells.crowding is not None:
        citation = citation + cells.crowding
    return citation, cells.winner_terms @ coefficients[split:end]


def cell_log_likelihood(
    cells: Cells, gap: Array, coefficients: Array, citation_function: CitationFunction
) -> Array:
    """The observed verdicts' log likelihood, shaped like `gap`."""
    citation, winner = cell_log_probability(
        cells.verdict.astype(gap.dtype), gap, *offsets(cells, coefficients), citation_function
    )
    return cells.citation_weight * citation + winner


def channel_probabilities(
    gap: Array, citation_offset: Array, winner_offset: Array, citation_function: CitationFunction
) -> tuple[Array, Array]:
    """P(cited) and P(the first wins | cited)."""
    cited, first = cell_log_probability(1.0, gap, citation_offset, winner_offset, citation_function)
    return jnp.exp(cited), jnp.exp(first)

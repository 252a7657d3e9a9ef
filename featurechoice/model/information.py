"""Each cell's expected information and observed slope, by autodiff of the cell's log probability."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp

from featurechoice.model.compiling import jit
from featurechoice.model.likelihood import Array, Cells, CitationFunction, cell_log_probability, offsets
from featurechoice.model.objective import gap_nodes


class CellInformation(NamedTuple):
    """Per cell: information about the gap and each channel's offset, then the log likelihood's slopes."""

    gap: Array
    gap_citation: Array
    citation: Array
    gap_winner: Array
    winner: Array
    gap_slope: Array
    citation_slope: Array
    winner_slope: Array


@jit("function")
def cell_information(
    cells: Cells, gap: Array, variance: Array | None, coefficients: Array, function: CitationFunction
) -> CellInformation:
    """The Hessian averaged over the three outcomes, computed as the equal product of first derivatives.

    Each channel has two outcomes, and their probability-weighted slopes cancel, so the average of the
    squared slope is minus the product of the two slopes. Winner-only cells condition on being cited.
    """
    nodes, weights = gap_nodes(gap, variance)
    point = (nodes, *offsets(cells, coefficients))

    def outcome(verdict: float) -> tuple[Array, tuple[Array, Array], tuple[Array, Array]]:
        (log_cited, _), slope = jax.linearize(
            partial(cell_log_probability, verdict, citation_function=function), *point
        )
        one, zero = jnp.ones_like(gap), jnp.zeros_like(gap)
        by_gap = slope(jnp.ones_like(nodes), zero, zero)
        return log_cited, by_gap, slope(jnp.zeros_like(nodes), one, one)

    log_cited, (cited_gap, first_gap), (cited_own, first_own) = outcome(1.0)
    _, (_, second_gap), (_, second_own) = outcome(-1.0)
    _, (silent_gap, _), (silent_own, _) = outcome(0.0)
    trust, cited, first = cells.citation_weight, cells.verdict != 0, cells.verdict > 0
    chance = trust * jnp.exp(log_cited) + (1 - trust) * cited
    by_node = CellInformation(
        gap=-trust * cited_gap * silent_gap - chance * first_gap * second_gap,
        gap_citation=-trust * cited_gap * silent_own,
        citation=-trust * cited_own * silent_own,
        gap_winner=-chance * first_gap * second_own,
        winner=-chance * first_own * second_own,
        gap_slope=trust * jnp.where(cited, cited_gap, silent_gap)
        + cited * jnp.where(first, first_gap, second_gap),
        citation_slope=trust * jnp.where(cited, cited_own, silent_own),
        winner_slope=cited * jnp.where(first, first_own, second_own),
    )
    return CellInformation(*jnp.sum(weights * jnp.stack(by_node), axis=1))

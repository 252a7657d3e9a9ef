"""Probabilities of verdicts, averaged over what is unknown about the scores."""

from functools import partial

import jax.numpy as jnp
import numpy as np

from featurechoice.inference.devices import over_cells
from featurechoice.model.compiling import jit
from featurechoice.model.likelihood import Array, Cells, CitationFunction, channel_probabilities, offsets
from featurechoice.model.objective import gap_nodes


@jit("function")
def _cited_and_first(
    cells: Cells, gap: Array, variance: Array | None, coefficients: Array, function: CitationFunction
) -> tuple[Array, Array]:
    nodes, weights = gap_nodes(gap, variance)
    cited, first = channel_probabilities(nodes, *offsets(cells, coefficients), function)
    cited = jnp.where(cells.citation_weight > 0, jnp.maximum(cited, 1e-300), 1)
    return jnp.sum(weights * cited, axis=0), jnp.sum(weights * cited * first, axis=0)


def probabilities(
    cells: Cells,
    scores: np.ndarray,
    variances: np.ndarray | None,
    coefficients: np.ndarray,
    function: CitationFunction,
) -> tuple[np.ndarray, np.ndarray]:
    """P(cited) and P(first wins | cited), over the draws that lead `scores` and `coefficients`.

    P(cited) is 1 in cells whose citation weight is 0.
    """
    per_cell = partial(_cited_and_first, function=function)
    total = np.zeros((2, *cells.verdict.shape))
    for draw in zip(scores, coefficients, strict=True):
        total += over_cells(per_cell, cells, draw[0], variances, draw[1])
    cited, both = total
    return cited / len(scores), both / cited


def crowding(
    cells: Cells, scores: np.ndarray, coefficients: np.ndarray, function: CitationFunction
) -> np.ndarray:
    """The citation offset when a judge names about as many differences whatever the pair.

    It is the log of the usual number of other citations over the number that this pair's other gaps call
    for. Being fixed during a fit, it leaves the cells independent.
    """
    alone = cells._replace(crowding=None)
    cited = probabilities(alone, scores[None], None, coefficients[None], function)[0] * (
        cells.citation_weight > 0
    )
    return -np.log(cited.sum(axis=1, keepdims=True) - cited + 1)

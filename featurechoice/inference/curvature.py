"""The expected information at an estimate, in blocks: never the matrix over all scores."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from featurechoice.inference.design.graph import Graph
from featurechoice.inference.devices import over_cells
from featurechoice.model.information import CellInformation, cell_information
from featurechoice.model.likelihood import Cells, CitationFunction
from featurechoice.model.objective import Parameters
from featurechoice.model.priors import Prior, score_prior


@dataclass(frozen=True)
class Curvature:
    """Feature k's score block is the Laplacian weighted by `cells.gap[:, k]`, plus `precision[:, k]`."""

    cells: CellInformation
    precision: np.ndarray  # (n, K) of the scores' prior
    residual: np.ndarray  # (n, K) scores less their prior mean
    diagonal: np.ndarray  # (n, K) of the score blocks
    cross: np.ndarray  # (terms, n, K) scores with coefficients
    coefficients: np.ndarray  # (terms, terms, K)


def variances_of(parameters: Parameters) -> np.ndarray | None:
    """The scores' variances, when they carry any."""
    return None if parameters.log_sd is None else np.exp(2 * parameters.log_sd)


def curvature_at(
    parameters: Parameters,
    graph: Graph,
    cells: Cells,
    prior: Prior,
    ridge: float | None,
    function: CitationFunction,
    width: int,
) -> Curvature:
    """Sum the cells' information into blocks."""
    scores, coefficients, _, log_spread = parameters
    per_cell = partial(cell_information, function=function)
    info = CellInformation(
        *over_cells(per_cell, cells, scores, variances_of(parameters), coefficients, width)
    )
    mean, precision = score_prior(
        prior, coefficients, ridge if log_spread is None else np.exp(-2 * log_spread)
    )
    count = len(coefficients)
    cross, inner = np.empty((count, *scores.shape)), np.zeros((count, count, scores.shape[1]))
    start = 0
    for terms, with_gap, own in (
        (cells.citation_terms, info.gap_citation, info.citation),
        (cells.winner_terms, info.gap_winner, info.winner),
    ):
        rows = slice(start, start + terms.shape[1])
        for row, column in enumerate(terms.T, start):
            cross[row] = (graph.incidence.T * column) @ with_gap
            inner[row, rows] = (terms.T * column) @ own
        start = rows.stop
    cross[start:] = -precision * prior.terms
    inner[start:, start:] = np.einsum("ank,bnk->abk", precision * prior.terms, prior.terms)
    inner[np.arange(count), np.arange(count)] += prior.coefficient_precision
    return Curvature(
        info, precision, scores - mean, abs(graph.incidence.T) @ info.gap + precision, cross, inner
    )

"""The optimiser's conclusions: every score, level and parameter with its interval."""

import numpy as np

from featurechoice.inference.design.problem import Problem
from featurechoice.inference.laplace.conditional import Conditional, each_feature
from featurechoice.inference.laplace.marginals import Compared, Marginals, marginals
from featurechoice.inference.laplace.response import Response, per_feature, roots
from featurechoice.inference.optimise.search import Estimate
from featurechoice.inference.posterior import (
    LEVEL_AXIS,
    Z95,
    Gaussian,
    Inferred,
    Predictor,
    Shapes,
    Summary,
    quantile_nodes,
)
from featurechoice.model.priors import LOG_SPREAD, SCORES

CONTRADICTED_BELOW = 0.05


def optimised(estimate: Estimate, blocks: Conditional, response: Response) -> Inferred:
    """Normal errors, or where texts are read alone, each score's own distribution."""
    if estimate.problem.tables.linked:
        return _with_readings(estimate, blocks, response)
    problem, graph, covariance = estimate.problem, estimate.problem.tables.graph, response.by_feature
    following = (
        graph.centre(response.mean.swapaxes(0, 1)).swapaxes(0, 1) if len(problem.rows) else response.mean
    )
    scores, variance, meat = graph.centre(estimate.mean), blocks.variance, np.empty(0)
    if problem.options.sandwich:
        mixed, covariance = _sandwich(estimate, blocks, response, following)
        variance, meat = blocks.sandwich + mixed, blocks.information.gap_slope**2
    loadings = np.einsum("ank,kab->bnk", following, roots(covariance))
    own = np.zeros(scores.shape) if problem.exact else blocks.variance
    return Inferred(
        scores=Summary.normal(scores, np.sqrt((variance + np.sum(loadings**2, axis=0)).clip(0))),
        levels=None,
        contradicted=np.zeros(scores.shape, bool),
        parameters=Summary.normal(estimate.parameters, np.sqrt(np.einsum("kaa->ak", covariance))),
        informed=response.informed,
        predictor=predictor(
            problem, scores[None], estimate.parameters[None], own, covariance, np.zeros(scores.shape)
        ),
        gaussian=Gaussian(
            graph.first,
            graph.second,
            blocks.information.weights.astype(np.float32, copy=False),
            np.array(blocks.precision),
            loadings,
            meat,
        ),
    )


def read_marginals(
    estimate: Estimate, blocks: Conditional, covariance: np.ndarray | None
) -> tuple[Marginals, np.ndarray]:
    """Every text's scores given its readings and the optimiser's summary of its comparisons.

    The optimiser treats a text's scores, its `doubt` and its rivals' scores as independent. The blocks give
    back the variance that this hides.
    """
    size, loading = len(blocks.variance), estimate.prior.doubt
    alone = 1 / (blocks.precision + blocks.diagonal)
    unchecked = blocks.precision * alone
    doubt_sd = (1 + np.sum(loading**2 * blocks.diagonal * unchecked, axis=1, keepdims=True)) ** -0.5
    tilts = np.moveaxis(estimate.surface.real(estimate.point.cells)[:, :size], 0, -1)
    compared = Compared(
        tilts, estimate.texts[0, :size], unchecked * doubt_sd, (blocks.variance - alone).clip(0)
    )
    return marginals(estimate.problem, estimate.parameters, covariance, compared)


def _with_readings(estimate: Estimate, blocks: Conditional, response: Response) -> Inferred:
    problem, graph, covariance = estimate.problem, estimate.problem.tables.graph, response.by_feature
    found, levels = read_marginals(estimate, blocks, covariance)
    centre, variance = found.mean.mean(axis=0), found.sd**2
    shapes = Shapes(
        found.quantiles,
        np.concatenate([np.sqrt(blocks.variance), found.sd[graph.size :]]).astype(np.float32),
        _stretch(estimate, response),
        LEVEL_AXIS[:, None] * estimate.prior.total_spread - centre,
        levels,
    )
    scores, level = summaries(found._replace(mean=found.mean - centre), shapes)
    precision = np.concatenate([blocks.precision, 1 / variance[graph.size :]]).astype(np.float32)
    weights, nothing = (
        blocks.information.weights.astype(np.float32, copy=False),
        np.empty((0, *variance.shape)),
    )
    compared = np.arange(len(variance))[:, None] < graph.size
    return Inferred(
        scores=scores,
        levels=level,
        contradicted=compared & (found.plausibility < CONTRADICTED_BELOW),
        parameters=Summary.normal(estimate.parameters, np.sqrt(np.einsum("kaa->ak", covariance))),
        informed=response.informed,
        predictor=predictor(
            problem, scores.estimate[None], estimate.parameters[None], variance, covariance, found.shared
        ),
        gaussian=Gaussian(graph.first, graph.second, weights, precision, nothing, np.empty(0)),
        shapes=shapes,
    )


def summaries(found: Marginals, shapes: Shapes) -> tuple[Summary, Summary]:
    """Scores, with the error of their unit, and levels."""
    ends = np.flatnonzero(np.isclose(np.abs(quantile_nodes(found.mean.size)), Z95))
    lower, upper = (found.mean + found.sd * found.quantiles[:, :, end] for end in ends)
    lower, upper = np.minimum(lower, found.mean), np.maximum(upper, found.mean)
    low, high = (
        np.column_stack([shapes.level(k, column) for k, column in enumerate(end.T)]) for end in (lower, upper)
    )
    # Where nearly all of the mass lies on one level, the mean can fall just outside the central interval.
    level = Summary(
        found.level,
        np.sqrt(found.level_variance),
        np.minimum(low, found.level),
        np.maximum(high, found.level),
    )
    return Summary(found.mean, found.sd, lower, upper).stretched(shapes.stretch), level


def _stretch(estimate: Estimate, response: Response) -> np.ndarray:
    """How far the parameters' errors scale all of a feature's scores, on the log scale."""
    problem, readings = estimate.problem, estimate.value.beliefs.readings
    assert readings is not None
    mean, terms = estimate.surface.real(readings.mean), problem.term_matrix
    slopes = np.einsum("ank,nk->ak", response.mean, mean) / (np.sum(mean**2, axis=0) + 1e-9)
    slopes += terms.T @ terms / len(terms) @ estimate.parameters / estimate.prior.total_spread**2
    if (row := problem.row(SCORES, LOG_SPREAD)) is not None:
        slopes[row] += (estimate.prior.spread / estimate.prior.total_spread) ** 2
    return np.sqrt(np.einsum("ak,kab,bk->k", slopes, response.by_feature, slopes)).clip(max=1)


def predictor(
    problem: Problem,
    scores: np.ndarray,
    parameters: np.ndarray,
    variances: np.ndarray,
    covariance: np.ndarray,
    shared: np.ndarray,
) -> Predictor:
    """From draws of the scores and of the parameters as fitted."""
    tables, scale = problem.tables, problem.scales
    seen = np.where(tables.citable.any(axis=0), tables.citable, ~np.isnan(tables.verdicts))
    return Predictor(
        terms=np.array(problem.keys, str),
        scores=scores,
        coefficients=parameters / scale,
        variances=variances,
        citation_rate=((tables.signs != 0) & seen).sum(axis=0) / np.maximum(seen.sum(axis=0), 1),
        custom_function=np.array(tables.options.has_own_code),
        covariance=covariance / (scale * scale.T),
        shared=shared.astype(np.float32),
    )


def _sandwich(
    estimate: Estimate, blocks: Conditional, response: Response, following: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The scores' cross term and the parameters' covariance, from each comparison's influence."""
    problem, info, index = estimate.problem, blocks.information, response.index
    graph = problem.tables.graph
    slopes = np.zeros((len(graph.first), len(response.covariance) + 1))
    for k, slots in enumerate(index.T):
        slopes[:, slots] += (
            info.gap_slope[:, [k]] * (graph.incidence @ following[:, :, k].T) + info.slopes[:, :, k].T
        )
    influence = slopes[:, :-1] @ np.pad(response.covariance, ((0, 0), (0, 1)))

    def mixed(k: int) -> np.ndarray:
        right = graph.incidence.T @ (info.gap_slope[:, [k]] * influence[:, index[:, k]])
        return 2 * np.sum(graph.centre(blocks.block(problem, k).solve(right)) * following[:, :, k].T, axis=1)

    return np.column_stack(each_feature(mixed, problem)), per_feature(
        (influence.T @ influence)[:-1, :-1], index
    )

"""Find the estimate: rounds of L-BFGS, each in coordinates fitted to the curvature where it starts."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from featurechoice.inference.curvature import Curvature, curvature_at, variances_of
from featurechoice.inference.devices import bucket, chunked, pad, padded_width, place
from featurechoice.inference.optimisers import Frame, minimise
from featurechoice.inference.problem import Problem
from featurechoice.inference.progress import progress
from featurechoice.model.likelihood import Array, Cells, CitationFunction
from featurechoice.model.objective import Parameters, objective
from featurechoice.model.priors import Prior

_TOLERANCE = {True: 2e-3, False: 5e-5}  # by whether the ridge is learned; in standard errors
_ROUNDS = (10, 40, 80)  # iterations before the coordinates are refreshed; the last repeats


@dataclass(frozen=True)
class Estimate:
    """The optimum, the model's inputs and the curvature there."""

    parameters: Parameters
    objective: float
    converged: bool
    largest_slope: float
    iterations: int
    cells: Cells
    prior: Prior
    free: np.ndarray
    curvature: Curvature
    width: int


@dataclass(frozen=True)
class _Packed:
    """The objective of all parameters stacked in one matrix, which shards by feature. Hashable for jit."""

    function: CitationFunction
    learned: bool

    def __call__(self, x: Array, data: Any) -> Array:
        chunks, prior, ridge, share = data
        parameters = self.unpack(x, len(prior.freedom), len(prior.shared))
        mean = jnp.sum(parameters.coefficients * share, axis=1, keepdims=True)
        coefficients = jnp.where(prior.shared, mean, parameters.coefficients)
        return objective(parameters._replace(coefficients=coefficients), chunks, prior, ridge, self.function)

    def unpack(self, x: Array, items: int, terms: int) -> Parameters:
        rest = (x[items + terms : -1], x[-1:]) if self.learned else ()
        return Parameters(x[:items], x[items : items + terms], *rest)


def estimate(problem: Problem, start: Parameters | None = None, width: int = 0) -> Estimate:
    """Minimise the objective. Padding the features to `width` reuses a wider fit's compiled code."""
    options, (cells, prior, free) = problem.options, problem.arrays()
    ridge, (items, features) = options.fixed_ridge, prior.freedom.shape
    packed = _Packed(problem.function, ridge is None)
    height, width = bucket(items, 64), max(width, padded_width(features))
    measure = partial(
        curvature_at,
        graph=problem.graph,
        cells=cells,
        prior=prior,
        ridge=ridge,
        function=problem.function,
        width=width,
    )

    def pack(parts: Parameters) -> np.ndarray:
        heights = (height, len(free), height, 1)
        return np.concatenate(
            [pad(a, h, width) for a, h in zip(parts, heights, strict=True) if a is not None]
        )

    def unpack(x: np.ndarray) -> Parameters:
        scores, coefficients, log_sd, log_spread = packed.unpack(x[:, :features], height, len(free))
        return Parameters(
            scores[:items], coefficients, None if log_sd is None else log_sd[:items], log_spread
        )

    parameters = start or first_guess(problem)
    parameters = parameters._replace(coefficients=parameters.coefficients * free)
    padded_prior = Prior(
        pad(prior.terms, height, width),
        None if prior.unrated is None else pad(prior.unrated, height, width),
        pad(prior.freedom, height, width),
        pad(prior.coefficient_precision, width),
        prior.shared,
    )
    share = pad(np.full((1, features), 1 / features), width)
    done, tolerance, curvature = 0, _TOLERANCE[ridge is None], measure(parameters)
    show = progress("Fitting", cells.verdict.size)
    with jax.enable_x64(True):
        data = place((chunked(cells, width), padded_prior, np.float64(ridge or 0), share), width)
        for round_ in range(options.max_iterations):
            frame = Frame(
                pack(parameters),
                pack(_scales(parameters, curvature, prior, free)),
                np.stack([pack(valley) for valley in _valleys(problem, parameters, curvature, prior, free)]),
            )
            del curvature
            allowed = min(_ROUNDS[min(round_, len(_ROUNDS) - 1)], options.max_iterations - done)
            found = minimise(
                packed, data, frame, optimizer=options.optimizer, tolerance=tolerance, iterations=allowed
            )
            parameters, done = unpack(found.x), done + found.iterations
            curvature = measure(parameters)
            show(f"{done} iterations, slope {found.largest_slope:.1g} of {tolerance:.1g}")
            converged = found.largest_slope <= tolerance
            if converged or done >= options.max_iterations or found.iterations <= 1:
                break
    return Estimate(
        parameters, found.value, converged, found.largest_slope, done, cells, prior, free, curvature, width
    )


def first_guess(problem: Problem) -> Parameters:
    """Scores from net wins and gamma from the citation rate."""
    signs, citable, graph = problem.signs, problem.citable, problem.graph
    ridge = problem.options.fixed_ridge
    cited = abs(graph.incidence.T) @ np.abs(signs)
    scores = graph.centre(2 * (graph.incidence.T @ signs) / (cited + 1 + (ridge or 1)))
    rate = ((citable & (signs != 0)).sum(axis=0) + 0.5) / (citable.sum(axis=0) + 1)
    gamma = np.log(rate / (1 - rate) / 2) - np.minimum(1.2 * scores.var(axis=0), 2)
    coefficients = np.array([gamma * term.is_gamma for term in problem.terms])
    if ridge is not None:
        return Parameters(scores, coefficients)
    log_sd = -np.log(cited / 2 + 1) / 2
    return Parameters(scores, coefficients, log_sd, np.log(scores.var(axis=0) + 0.5)[None] / 2)


def _scales(parameters: Parameters, curvature: Curvature, prior: Prior, free: np.ndarray) -> Parameters:
    """Each parameter's standard error given all the others."""
    own = np.einsum("aak->ak", curvature.coefficients)
    own = np.where(prior.shared, own.mean(axis=1, keepdims=True), own)
    scales = Parameters(np.maximum(curvature.diagonal, 1e-3) ** -0.5, free * np.maximum(own, 1e-3) ** -0.5)
    if parameters.log_sd is None:
        return scales
    log_spread = (2 * prior.freedom.sum(axis=0, keepdims=True) + 1) ** -0.5
    return scales._replace(log_sd=(2 * prior.freedom) ** -0.5, log_spread=log_spread)


def _valleys(
    problem: Problem, parameters: Parameters, curvature: Curvature, prior: Prior, free: np.ndarray
) -> list[Parameters]:
    """Joint moves that cost little: stretching a feature, and moving its scores with a prior term.

    Wider gaps mean more citations, so gamma falls to compensate.
    """
    is_gamma = np.array([[term.is_gamma] for term in problem.terms])
    own = np.maximum(np.einsum("aak->ak", curvature.coefficients), 1e-3)
    variances = variances_of(parameters)

    def valley(scores: np.ndarray, row: int | None) -> Parameters:
        coefficients = -np.einsum("ank,nk->ak", curvature.cross, scores) / own * is_gamma * free
        if row is not None:
            coefficients[row] = free[row]
        if variances is None:
            return Parameters(scores, coefficients)
        stretch = np.full((1, scores.shape[1]), float(row is None))
        return Parameters(scores, coefficients, stretch * variances * curvature.precision, stretch)

    first = len(free) - len(prior.terms)
    return [valley(curvature.residual, None)] + [valley(z, row) for row, z in enumerate(prior.terms, first)]

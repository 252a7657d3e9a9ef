"""The parameters' errors, and how the scores move with them.

With x the scores' coordinates and p the parameters, the scores follow by dx/dp = -inv(Hxx) Hxp, and the
parameters' curvature with the scores free is the Schur complement Hpp + Hpx dx/dp. For points, H is the
expected information. Otherwise it is the Hessian of the evidence lower bound, which is never formed:
conjugate gradients need only differences of the gradient.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from featurechoice.errors import InputError
from featurechoice.inference.design.problem import Problem
from featurechoice.inference.laplace.conditional import Conditional
from featurechoice.inference.optimise.objective import Beliefs
from featurechoice.inference.optimise.search import Estimate
from featurechoice.inference.optimise.surface import PROBE, side_by_side

_MOST_STEPS = 40
_LONGEST_PROBE = 0.002  # in standard errors
_SETTLED = 0.02  # a step's fall in a parameter's curvature, as a share of what is left


@dataclass(frozen=True)
class Response:
    """Parameters lead, and features come last."""

    informed: np.ndarray  # (T, K) whether the data bear on it
    index: np.ndarray  # (T, K) its place in `covariance`, or -1
    covariance: np.ndarray
    mean: np.ndarray  # (T, n, K) how the sample's scores follow, or on the grid their standardised readings
    log_sd: np.ndarray | None  # and the logs of their standard deviations

    @property
    def by_feature(self) -> np.ndarray:
        """(K, T, T): the covariance of the parameters that each feature has."""
        return per_feature(self.covariance, self.index)


def respond(estimate: Estimate, conditional: Callable[[], Conditional]) -> Response:
    """Features meet only in the shared parameters, so each row is solved for all features at once.

    `conditional` is called only for points. A large fit is spared holding its blocks meanwhile.
    """
    problem = estimate.problem
    prior = _prior_curvature(estimate)
    if problem.exact:
        terms, blocks = problem.term_matrix, conditional()
        given = blocks.information.among + (terms.T @ terms)[:, :, None] * problem.texts.spread**-2
        schur, mean, log_sd = (
            given - np.einsum("ank,bnk->abk", blocks.cross, blocks.solved),
            -blocks.solved,
            None,
        )
        own = np.einsum("aak->ak", given)
    else:
        schur, mean, log_sd = _by_differences(estimate)
        own = np.abs(np.einsum("aak->ak", estimate.curvature[:, :, : prior.shape[2]] - prior))
        schur = _at_least_zero(schur - prior, own + np.einsum("aak->ak", prior))
    shared, informed = problem.priors.shared, own > 1e-6
    informed |= shared & informed.any(axis=1, keepdims=True)
    index = _flat_index((informed | (np.einsum("aak->ak", prior) > 0)) & ~estimate.held[:, None], shared)
    return Response(
        informed,
        index,
        _invert(problem, schur + prior, own + np.einsum("aak->ak", prior), index),
        mean,
        log_sd,
    )


def _prior_curvature(estimate: Estimate) -> np.ndarray:
    priors = estimate.problem.priors
    weight = np.asarray(estimate.surface.data.prior_weight)[:, : estimate.parameters.shape[1]]
    away = np.eye(len(weight)) - priors.mean_from
    return np.einsum("ca,ck,cb->abk", away, weight * np.exp(-2 * priors.at(estimate.parameters)[1]), away)


def _by_differences(estimate: Estimate) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    x, frame, surface, at = estimate.point, estimate.frame, estimate.surface, estimate.value
    count, features = estimate.parameters.shape
    live = np.arange(surface.shape[1]) < features

    def push(
        units: np.ndarray, parameters: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray, Beliefs]:
        size = _LONGEST_PROBE / np.abs(units).max() if parameters is None else PROBE
        point = x._replace(cells=x.cells + size * frame.step(units))
        if parameters is None:
            moved = surface(point, same_parameters=at)
        else:
            moved = surface(point._replace(parameters=x.parameters + size * parameters))
        cells, by_parameter = (
            (a - b) / size for a, b in zip(moved.gradient[:2], at.gradient[:2], strict=True)
        )
        return frame.slope(cells).astype(np.float32), by_parameter, moved.beliefs

    def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.einsum("cnk,cnk->k", a, b, dtype=float)

    def moments(beliefs: Beliefs) -> np.ndarray:
        source: Any = beliefs if beliefs.readings is None else beliefs.readings
        mean, variance = source.mean, source.variance
        return surface.real(
            np.stack([mean, np.log(np.abs(variance) + 1e-3 * (beliefs.readings is not None)) / 2])
        )

    paths, left = np.zeros((2, count, *x.cells.shape), np.float32)
    schur, following = (
        np.zeros((count, count, len(live))),
        np.zeros((2, count, len(surface.sample), features), np.float32),
    )

    def solve(row: int) -> None:
        unit, path = np.eye(count)[:, [row]], paths[row]
        slope, by_parameter, beliefs = push(path, unit)
        direction, size, curvature = -slope, dot(slope, slope), by_parameter[row].copy()
        going = live & (size > 2e-3 * np.abs(curvature))
        for _ in range(_MOST_STEPS):
            if not going.any():
                break
            bent = push(direction)[0]
            bend = dot(direction, bent)
            length = np.divide(size, bend, out=np.zeros_like(size), where=going & (bend > 0))
            path += length * direction
            slope += length * bent
            curvature -= length * size
            going &= (length * size > _SETTLED * curvature) & (length > 0) & (curvature > 0)
            size, before = dot(slope, slope), size
            direction = (going * (size / np.maximum(before, 1e-300) * direction - slope)).astype(np.float32)
        if path.any():
            slope, by_parameter, beliefs = push(path, unit)
        left[row], schur[:, row] = slope, by_parameter
        following[:, row] = (moments(beliefs) - moments(at.beliefs)) / PROBE

    list(side_by_side(estimate.problem, solve, np.flatnonzero(~estimate.held).tolist()))
    # With what the solver left over, the error is of second order.
    schur += np.array([[dot(path, slope) for slope in left] for path in paths])
    schur = (schur + schur.swapaxes(0, 1)) / 2 * np.outer(~estimate.held, ~estimate.held)[:, :, None]
    return schur[:, :, :features], following[0], following[1]


def _at_least_zero(matrices: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
    """No combination of parameters is less certain than its prior made it."""
    root = np.sqrt(diagonal.T[:, :, None] * diagonal.T[:, None, :])
    values, vectors = np.linalg.eigh(matrices.T / root)
    return ((vectors * values.clip(0)[:, None]) @ vectors.swapaxes(1, 2) * root).T


def _flat_index(free: np.ndarray, shared: np.ndarray) -> np.ndarray:
    slots = np.arange(free.size).reshape(free.shape)
    slots = np.where(shared, slots[:, :1], slots)
    index = np.full(free.shape, -1)
    index[free] = np.unique(slots[free], return_inverse=True)[1]
    return index


def per_feature(matrix: np.ndarray, index: np.ndarray) -> np.ndarray:
    """(K, T, T) from the matrix over all parameters; index -1 reads a border of zeros."""
    return np.pad(matrix, (0, 1))[index.T[:, :, None], index.T[:, None, :]]


def _invert(problem: Problem, schur: np.ndarray, diagonal: np.ndarray, index: np.ndarray) -> np.ndarray:
    size = index.max(initial=-1) + 1
    matrix, scale = np.zeros((size + 1, size + 1)), np.full(size + 1, 1e-300)
    np.add.at(matrix, (index[:, None], index[None]), schur)
    np.add.at(scale, index, diagonal)
    scale = scale[:-1] ** -0.5
    values, vectors = np.linalg.eigh(matrix[:-1, :-1] * scale * scale[:, None])
    if size and values[0] < 1e-11:
        at, column = np.argwhere(index == np.argmax(np.abs(vectors[:, 0])))[0]
        row = problem.rows[at]
        where = "" if row.shared else f" for the feature {problem.tables.features[column]!r}"
        raise InputError(
            f"The {row.owner} term {row.label!r} cannot be identified{where}: the scores or the other "
            "terms can absorb it. Remove it, or use ridge auto, which gives it a weak prior."
        )
    return (vectors / values) @ vectors.T * scale * scale[:, None]


def roots(covariance: np.ndarray) -> np.ndarray:
    """Matrices R with R R' equal to each of a stack of covariances."""
    values, vectors = np.linalg.eigh(covariance)
    return vectors * np.sqrt(values.clip(0))[:, None]

"""The compared scores' errors as if the parameters were known: one block per feature, never one for all."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from featurechoice.inference.design.problem import Problem
from featurechoice.inference.devices import on_each_core, one_blas_thread
from featurechoice.inference.laplace.blocks import ScoreBlock
from featurechoice.inference.laplace.information import Information, at_ends, information
from featurechoice.inference.optimise.search import Estimate
from featurechoice.inference.progress import progress

T = TypeVar("T")


@dataclass(frozen=True)
class Conditional:
    """Arrays over scores are compared texts by features."""

    information: Information
    precision: np.ndarray  # each score's own: from its prior and its ratings
    diagonal: np.ndarray  # and from its comparisons
    variance: np.ndarray
    sandwich: np.ndarray
    kappa: np.ndarray
    solver_error: float  # relative error of matrix-free standard errors at spot checks
    cross: np.ndarray  # (T, n, K) information between scores and parameters, where the scores are points
    solved: np.ndarray  # the block's inverse times that

    def block(self, problem: Problem, k: int) -> ScoreBlock:
        return ScoreBlock(problem.tables.graph, self.information.weights[:, :, k], self.precision[:, k])


def conditional(estimate: Estimate, *, with_kappa: bool = True) -> Conditional:
    """Factorise, or for a large graph iterate on, each feature's block."""
    problem, graph = estimate.problem, estimate.problem.tables.graph
    full = problem.exact or problem.options.sandwich
    info = information(problem, estimate.mean, estimate.variance, estimate.parameters, full=full)
    diagonal = np.column_stack([graph.degree(*at_ends(own)[:2]) for own in np.moveaxis(info.weights, -1, 0)])
    prior, readings = estimate.prior, estimate.value.beliefs.readings
    precision = np.broadcast_to(prior.spread**-2, diagonal.shape)
    if readings is not None:
        variance = estimate.variance - prior.doubt**2 * np.exp(2 * estimate.texts[1, :, None])
        precision = np.maximum(1 / variance[: graph.size] - diagonal, precision)
    cross = _cross(problem, info) if problem.exact else np.empty((0, *diagonal.shape))

    def solve(k: int) -> tuple:
        block = ScoreBlock(graph, info.weights[:, :, k], precision[:, k])
        variances = block.variances(info.gap_slope[:, k] ** 2, centred=not problem.tables.linked)
        return *variances, block.solve(cross[:, :, k].T).T, block.kappa() if with_kappa else np.nan

    variance, sandwich, errors, solved, kappa = (
        np.stack(a, axis=-1) for a in zip(*each_feature(solve, problem), strict=True)
    )
    return Conditional(
        info, precision, diagonal, variance, sandwich, kappa, float(errors.max()), cross, solved
    )


def _cross(problem: Problem, info: Information) -> np.ndarray:
    incidence = problem.tables.graph.incidence.T
    ends = (incidence, abs(incidence))
    cross = sum(
        np.array([end @ part for part in along]).reshape(-1, len(problem.tables.ids), info.weights.shape[2])
        for end, along in zip(ends, info.cross, strict=False)
    )
    return cross - problem.term_matrix.T[:, :, None] * problem.texts.spread**-2


def each_feature(work: Callable[[int], T], problem: Problem) -> list[T]:
    """One feature per core at a time: the blocks are too small for BLAS to share out well."""
    tables = problem.tables
    count, show = len(tables.features), progress("Standard errors", tables.verdicts.size)
    tables.graph.parts  # noqa: B018 (cached before the threads ask for it)
    with one_blas_thread(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Exited", UserWarning)  # LOBPCG: kappa is then a lower bound
        results = []
        for result in on_each_core(work, range(count)):
            results.append(result)
            show(f"{len(results)} of {count} features")
    return results

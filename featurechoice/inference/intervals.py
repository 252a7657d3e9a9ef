"""Joint standard errors from the score blocks and a Schur complement over the few coefficients."""

import os
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from featurechoice.errors import InputError
from featurechoice.inference.blocks import ScoreBlock
from featurechoice.inference.curvature import variances_of
from featurechoice.inference.mle import Estimate
from featurechoice.inference.problem import Problem
from featurechoice.inference.progress import progress
from featurechoice.model.priors import LOG_SPREAD_SD

T = TypeVar("T")


@dataclass(frozen=True)
class Uncertainty:
    """Standard errors and diagnostics, with features along the last axis."""

    score_se: np.ndarray
    coefficient_se: np.ndarray
    own_variance: np.ndarray  # (n, K) from the feature's block alone, as if the coefficients were known
    kappa: np.ndarray
    rho: np.ndarray
    solver_error: float  # relative error of matrix-free standard errors at spot checks
    index: np.ndarray  # (terms, K) place of each coefficient in `covariance`, or -1
    covariance: np.ndarray  # of the coefficients, given the spreads
    following: np.ndarray  # (terms, n, K) how the scores move with each coefficient
    log_spread_se: np.ndarray  # (K,) 0 under a fixed ridge
    stretch: tuple[np.ndarray, np.ndarray]  # how scores and coefficients move with their log spread

    @property
    def loadings(self) -> np.ndarray:
        """(factors, n, K): the scores' covariance is their block's inverse plus these, squared."""
        values, vectors = np.linalg.eigh(_per_feature(self.covariance, self.index))
        shared = np.einsum("ank,kab->bnk", self.following, vectors * np.sqrt(values.clip(0))[:, None])
        return np.concatenate([shared, (self.stretch[0] * self.log_spread_se)[None]])


class _Solved(NamedTuple):
    solutions: np.ndarray  # (n, terms + 1)
    laplace: np.ndarray
    sandwich: np.ndarray
    error: float
    kappa: float


def uncertainty(problem: Problem, estimate: Estimate) -> Uncertainty:
    """Laplace or sandwich errors of every parameter, kappa and rho."""
    curvature, graph, prior = estimate.curvature, problem.graph, estimate.prior
    log_spread = estimate.parameters.log_spread
    share = 0.0 if log_spread is None else curvature.precision * np.exp(2 * log_spread)
    pull = 2 * share * curvature.precision * curvature.residual  # on the scores, per unit of log spread
    right = np.concatenate([curvature.cross, pull[None]])

    def solve(k: int) -> _Solved:
        block = _block(problem, estimate, k)
        variances = block.variances(curvature.cells.gap_slope[:, k] ** 2)
        return _Solved(block.solve(right[:, :, k].T), *variances, block.kappa())

    solved = _each_feature(solve, problem)
    solutions = np.stack([s.solutions.T for s in solved], axis=-1)
    own, own_sandwich = (
        np.column_stack([getattr(s, name) for s in solved]) for name in ("laplace", "sandwich")
    )
    index = flat_index(estimate.free, prior.shared)
    schur = curvature.coefficients - np.einsum("ank,bnk->abk", curvature.cross, solutions[:-1])
    covariance = _invert(problem, schur, curvature.coefficients, index)
    local = _per_feature(covariance, index)

    moved, log_spread_se = np.zeros(index.shape), np.zeros(index.shape[1])
    if (variances := variances_of(estimate.parameters)) is not None:
        force = -np.einsum("ank,nk->ak", curvature.cross, solutions[-1])
        force[len(force) - len(prior.terms) :] -= np.einsum("ank,nk->ak", prior.terms, pull)
        moved = np.einsum("kab,bk->ak", local, force)
        left = variances * curvature.precision * share
        direct = pull * curvature.residual * share + 2 * prior.freedom * left * (share - left)
        marginal = (direct - pull * solutions[-1]).sum(axis=0) - (force * moved).sum(axis=0)
        log_spread_se = (marginal.clip(0) + LOG_SPREAD_SD**-2) ** -0.5
    following = -graph.centre(solutions[:-1].swapaxes(0, 1)).swapaxes(0, 1)
    stretch = graph.centre(solutions[-1]) + np.einsum("ank,ak->nk", following, moved)

    score_variance = own + (stretch * log_spread_se) ** 2
    coefficient_variance = (moved * log_spread_se) ** 2 * ~prior.shared
    if problem.options.sandwich:
        mixed, local = _sandwich(problem, estimate, following, covariance, index)
        score_variance += own_sandwich - own + mixed
    score_variance += np.einsum("ank,kab,bnk->nk", following, local, following, optimize=True)
    coefficient_variance += np.einsum("kaa->ak", local)
    spread = graph.centre(estimate.parameters.scores).var(axis=0)
    return Uncertainty(
        score_se=np.sqrt(score_variance.clip(0)),
        coefficient_se=np.sqrt(coefficient_variance),
        own_variance=own,
        kappa=np.array([s.kappa for s in solved]),
        rho=1 - own_sandwich.mean(axis=0) / np.where(spread > 1e-12, spread, np.nan),
        solver_error=max(s.error for s in solved),
        index=index,
        covariance=covariance,
        following=following,
        log_spread_se=log_spread_se,
        stretch=(stretch, moved),
    )


def _block(problem: Problem, estimate: Estimate, k: int) -> ScoreBlock:
    return ScoreBlock(problem.graph, estimate.curvature.cells.gap[:, k], estimate.curvature.precision[:, k])


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController()


def _each_feature(work: Callable[[int], T], problem: Problem) -> list[T]:
    """One feature per core at a time: the blocks are too small for BLAS to share out well."""
    count, show = len(problem.features), progress("Standard errors", problem.verdicts.size)
    problem.graph.parts  # noqa: B018 (cached before the threads ask for it)
    with (
        _blas().limit(limits=1, user_api="blas"),
        warnings.catch_warnings(),
        ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool,
    ):
        warnings.filterwarnings(
            "ignore", "Exited", UserWarning
        )  # LOBPCG at its limit: kappa is a lower bound
        results = []
        for result in pool.map(work, range(count)):
            results.append(result)
            show(f"{len(results)} of {count} features")
    return results


def flat_index(free: np.ndarray, shared: np.ndarray) -> np.ndarray:
    slots = np.arange(free.size).reshape(free.shape)
    slots = np.where(shared, slots[:, :1], slots)
    index = np.full(free.shape, -1)
    index[free] = np.unique(slots[free], return_inverse=True)[1]
    return index


def _per_feature(matrix: np.ndarray, index: np.ndarray) -> np.ndarray:
    """(K, terms, terms) from the matrix over all coefficients; index -1 reads a border of zeros."""
    return np.pad(matrix, (0, 1))[index.T[:, :, None], index.T[:, None, :]]


def _joined(blocks: np.ndarray, index: np.ndarray) -> np.ndarray:
    matrix = np.zeros((index.max() + 2,) * 2)
    np.add.at(matrix, (index[:, None], index[None]), blocks)
    return matrix[:-1, :-1]


def _invert(problem: Problem, schur: np.ndarray, inner: np.ndarray, index: np.ndarray) -> np.ndarray:
    scale = np.maximum(_joined(inner, index).diagonal(), 1e-300) ** -0.5
    values, vectors = np.linalg.eigh(_joined(schur, index) * scale * scale[:, None])
    if len(values) and values[0] < 1e-11:
        row, column = np.argwhere(index == np.argmax(np.abs(vectors[:, 0])))[0]
        term = problem.terms[row]
        where = "" if term.shared else f" for the feature {problem.features[column]!r}"
        raise InputError(
            f"The {term.channel} term {term.name!r} cannot be identified{where}: the scores or the other "
            "terms can absorb it. Remove it, or use ridge auto, which gives it a weak prior."
        )
    return (vectors / values) @ vectors.T * scale * scale[:, None]


def _sandwich(
    problem: Problem, estimate: Estimate, following: np.ndarray, covariance: np.ndarray, index: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The scores' cross term and the coefficients' covariance, from each comparison's influence."""
    info, cells, incidence = estimate.curvature.cells, estimate.cells, problem.graph.incidence
    slopes = np.zeros((len(cells.first), len(covariance) + 1))
    for k, slots in enumerate(index.T):
        direct = np.hstack(
            [
                cells.citation_terms * info.citation_slope[:, [k]],
                cells.winner_terms * info.winner_slope[:, [k]],
            ]
        )
        slopes[:, slots] += info.gap_slope[:, [k]] * (incidence @ following[:, :, k].T)
        slopes[:, slots[: direct.shape[1]]] += direct
    influence = slopes[:, :-1] @ np.pad(covariance, ((0, 0), (0, 1)))

    def mixed(k: int) -> np.ndarray:
        right = incidence.T @ (info.gap_slope[:, [k]] * influence[:, index[:, k]])
        solved = problem.graph.centre(_block(problem, estimate, k).solve(right))
        return 2 * np.sum(solved * following[:, :, k].T, axis=1)

    joint = (influence.T @ influence)[:-1, :-1]
    return np.column_stack(_each_feature(mixed, problem)), _per_feature(joint, index)

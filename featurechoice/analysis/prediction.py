"""Probabilities of a comparison's outcomes, averaged over what is unknown about the scores."""

from dataclasses import replace
from functools import partial

import jax.numpy as jnp
import numpy as np
import pandas as pd

from featurechoice.inference.design.graph import Graph
from featurechoice.inference.design.problem import Problem, build_problem
from featurechoice.inference.design.tables import Tables
from featurechoice.inference.devices import over_pairs
from featurechoice.inference.posterior import Predictor
from featurechoice.model.compiling import jit
from featurechoice.model.density import Density, Pairs, expected, over_nodes
from featurechoice.model.numerics import Array

VERDICTS = "verdicts"


@jit("density")
def _chances(
    pairs: Pairs, means: tuple, variances: tuple | None, parameters: Array, density: Density
) -> tuple[dict, None]:
    found, level = {}, jnp.zeros_like(means[0])
    for site in density.sites:
        logs = partial(density.outcome_log_probabilities, pairs, parameters=parameters, site=site)
        chances = expected(jnp.exp(over_nodes(logs, means, variances)))
        found[site] = jnp.where(logs(level, level) != 0, chances, jnp.nan)
    return found, None


def pair_chances(
    density: Density, pairs: Pairs, mean: np.ndarray, variances: np.ndarray | None, parameters: np.ndarray
) -> dict[str, np.ndarray]:
    found = over_pairs(partial(_chances, density=density), pairs, mean, variances, parameters)[0]
    if VERDICTS in found:  # always as -1, 0 and 1, whichever of them the channels list
        by_outcome = dict(zip(density.sites[VERDICTS], found[VERDICTS], strict=True))
        found[VERDICTS] = np.stack(
            [by_outcome.get(value, found[VERDICTS][0] * np.nan) for value in (-1, 0, 1)]
        )
    return found


def chances(
    problem: Problem, scores: np.ndarray, variances: np.ndarray | None, parameters: np.ndarray
) -> dict[str, np.ndarray]:
    """Per site, (outcomes, N, K), averaged over the leading draws. NaN where unobserved."""
    total: dict[str, Array] = dict.fromkeys(problem.density.sites, 0.0)
    variances = variances if variances is not None and variances.any() else None
    for mean, draw in zip(scores, parameters, strict=True):
        found = pair_chances(problem.density, problem.pairs, mean.astype(float), variances, draw)
        total = {site: total[site] + found[site] / len(scores) for site in total}
    return total


def cited_and_first(verdicts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From the chances of -1, 0 and 1: P(cited), NaN where no channel accounts for silence, and P(first |
    cited)."""
    second, silent, first = verdicts
    return np.where(np.isnan(silent), np.nan, first + second), first / np.maximum(first + second, 1e-300)


def drawn_verdicts(verdicts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """From the chances of -1, 0 and 1, one of them per cell."""
    second, _, first = verdicts
    uniform = rng.random(first.shape)
    return np.where(uniform < first, 1.0, np.where(uniform < first + second, -1.0, 0.0))


def parameters_for(problem: Problem, predictor: Predictor) -> np.ndarray:
    """The stored draws in a problem's layout. A term that the fit did not have is 0."""
    rows = pd.Index(predictor.terms).get_indexer(problem.keys)
    return np.pad(predictor.coefficients, ((0, 0), (0, 1), (0, 0)))[:, rows] * problem.scales


def problem_for(
    fitted: Tables, pairs: pd.DataFrame, first: np.ndarray, second: np.ndarray, predictor: Predictor
) -> Problem:
    """The pair channels' view of other comparisons of a fit's texts."""
    every = np.ones((len(pairs), len(fitted.features)), np.float32)
    tables = replace(
        fitted,
        pairs=pairs,
        verdicts=every,
        graph=Graph(first, second, len(fitted.ids)),
        crowding=None,
        origin=fitted,
    )
    return build_problem(with_crowding(tables, predictor), only="pair")


def with_crowding(tables: Tables, predictor: Predictor) -> Tables:
    """The tables with the offsets of `competition`, if it is on, at a fit's estimates."""
    if not tables.options.competition:
        return tables
    alone = build_problem(tables, only="pair")
    return replace(
        tables,
        crowding=crowding(
            alone, predictor.scores.mean(axis=0), parameters_for(alone, predictor).mean(axis=0)
        ),
    )


def crowding(problem: Problem, scores: np.ndarray, parameters: np.ndarray) -> np.ndarray:
    """The citation offset when a judge names about as many differences whatever the pair.

    It is the log of the usual number of other citations over the number that this pair's other gaps call
    for. Being fixed during a fit, it leaves the cells independent. `problem` has no offsets yet.
    """
    cited = np.nan_to_num(
        cited_and_first(chances(problem, scores[None], None, parameters[None])[VERDICTS])[0]
    )
    return -np.log(cited.sum(axis=1, keepdims=True) - cited + 1)

"""The comparisons' expected information, by autodiff of whatever channels the density has."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from featurechoice.inference.design.problem import Problem
from featurechoice.inference.devices import over_pairs
from featurechoice.model.compiling import jit
from featurechoice.model.density import Density, Pairs, expected, over_nodes
from featurechoice.model.numerics import Array


class Information(NamedTuple):
    """Arrays that end in comparisons by features. Directions are the gap, and the total where it is read."""

    weights: Array  # gap with gap; then, where it is read, gap with total and total with total
    gap_slope: Array  # of the observed log probability
    cross: Array = None  # (directions, T) with each parameter
    slopes: Array = None  # (T,) by each parameter
    among: Array = None  # (T, T, K) between parameters, summed over the comparisons


def information(
    problem: Problem,
    mean: np.ndarray,
    variance: np.ndarray | None,
    parameters: np.ndarray,
    *,
    full: bool = False,
) -> Information:
    """Averaged over independent normal scores. `full` adds the parameters."""
    per_chunk = partial(
        _information.for_work(problem.tables.verdicts.size), density=problem.density, full=full
    )
    found, among = over_pairs(per_chunk, problem.pairs, mean, variance, parameters)
    return found._replace(among=among)


@jit("density", "full")
def _information(
    pairs: Pairs, means: tuple, variances: tuple | None, parameters: Array, density: Density, full: bool
) -> tuple[Information, Array]:
    """The product of two first derivatives, averaged over the outcomes, which equals minus the mean Hessian.

    A cell whose outcome was unobserved, such as a tie when asked by name, holds no information.
    """
    one, zero, still = jnp.ones_like(means[0]), jnp.zeros_like(means[0]), jnp.zeros_like(parameters)
    tangents = [(one, zero, still), (zero, one, still)][: 1 + density.reads_total]
    count, units = len(tangents), jnp.eye(len(parameters), dtype=still.dtype)[:, :, None] + still
    possible = {
        site: (density.outcome_log_probabilities(pairs, zero, zero, parameters, site) != 0)
        & (density.pair_log_probability(pairs, zero, zero, parameters, site) != 0)
        for site in density.sites
    }

    def at(gap: Array, total: Array) -> Information:
        def slopes(function: Callable[..., Array]) -> tuple[Array, list[Array], Array]:
            value, slope = jax.linearize(function, gap, total, parameters)
            by_parameter = jax.vmap(lambda unit: slope(zero, zero, unit))(units) if full else None
            return value, [slope(*tangent) for tangent in tangents], by_parameter

        own = cross = among = jnp.zeros((), gap.dtype)
        for site in density.sites:
            logs, by_score, by_parameter = slopes(
                partial(density.outcome_log_probabilities, pairs, site=site)
            )
            chance = jnp.exp(logs) * possible[site]
            products = [by_score[a] * by_score[b] for a in range(count) for b in range(a, count)]
            own += jnp.stack([jnp.sum(chance * product, axis=0) for product in products])
            if full:
                cross += jnp.stack([jnp.sum(chance * slope * by_parameter, axis=1) for slope in by_score])
                among += jnp.einsum("aonk,bonk->abk", chance * by_parameter, by_parameter)
        _, by_score, by_parameter = slopes(partial(density.pair_log_probability, pairs))
        return Information(own, by_score[0], *((cross, by_parameter, among) if full else ()))

    found = jax.tree.map(expected, over_nodes(at, means, variances))
    return found._replace(among=None), found.among


def at_ends(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The same information about the first score, about the second, and between them."""
    if len(weights) == 1:
        return weights[0], weights[0], -weights[0]
    gap, mixed, total = weights
    return gap + total + 2 * mixed, gap + total - 2 * mixed, total - gap

"""Scores on a grid, where what is known from reading a text alone is summed exactly.

Ratings make a score's distribution skewed, cut off or split in two, and any approximation of that would add
up over thousands of rated texts into false evidence about the rater. So each reading's distribution is held
on a grid, jointly with its text's general impression.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from featurechoice.model.density import Density
from featurechoice.model.numerics import Array
from featurechoice.model.priors import TERMS, ScorePrior

STEP = 0.14  # in standard deviations of the scores
_NARROWEST = 0.2


def grid_of(density: Density) -> np.ndarray:
    """Standardised readings. Prior terms can put a few texts further out."""
    half = 36 if any(slot.owner == TERMS for slot in density.slots) else 28
    return STEP * np.arange(-half, half + 1)


def looked_up(table: Array, index: Array) -> Array:
    """(n, K, G): the sum of each cell's rows of a table of readings, or 0 if it has none."""
    return sum(table.at[rows].get(mode="promise_in_bounds") for rows in index)


@jax.custom_vjp
def _power_sums(table: Array, index: Array, quadratic: Array, with_table: Array) -> Array:
    """(3, n, K): over the grid, 1, z and z^2 times exp(readings + a quadratic in z, given by its 3 terms).

    The slopes in the quadratic are the next power sums, so only the table's needs a second pass over the
    grid. It is left at 0 without `with_table`.
    """
    return _power_sums_forward(table, index, quadratic, with_table)[0]


def _powers(table: Array, count: int) -> np.ndarray:
    return (STEP * (np.arange(table.shape[1]) - table.shape[1] // 2)) ** np.arange(count)[:, None]


def _polynomial(terms: Array, table: Array) -> Array:
    z = _powers(table, 2)[1]
    return terms[0, ..., None] + z * (terms[1, ..., None] + z * terms[2, ..., None])


def _power_sums_forward(table: Array, index: Array, quadratic: Array, with_table: Array) -> tuple:
    mass, powers = jnp.exp(looked_up(table, index) + _polynomial(quadratic, table)), _powers(table, 5)
    sums = jnp.moveaxis(mass @ powers.T, -1, 0)
    return sums[:3] + 1e-150 * powers[:3].sum(axis=1)[:, None, None], (table, index, with_table, mass, sums)


def _power_sums_backward(saved: tuple, slopes: Array) -> tuple:
    table, index, with_table, mass, sums = saved
    look_up = jax.vjp(lambda table: looked_up(table, index) + jnp.zeros_like(mass), table)[1]
    by_table = jax.lax.cond(
        with_table, lambda: look_up(mass * _polynomial(slopes, table))[0], lambda: jnp.zeros_like(table)
    )
    return by_table, None, sum(slopes[power] * sums[power : power + 3] for power in range(3)), None


_power_sums.defvjp(_power_sums_forward, _power_sums_backward)


class Moments(NamedTuple):
    """Of the standardised readings, (n, K), and of the general impression, (n, 1)."""

    mean: Array
    variance: Array
    impression_mean: Array
    impression_variance: Array
    covariance: Array

    def of_scores(self, prior: ScorePrior) -> tuple[Array, Array]:
        """The scores' mean and variance, apart from `doubt`. Mass is spread evenly over each step."""
        spread, halo = prior.total_spread, prior.halo
        variance = spread**2 * (self.variance + STEP**2 / 12) + halo**2 * self.impression_variance
        return (
            spread * self.mean - halo * self.impression_mean,
            variance - 2 * spread * halo * self.covariance,
        )


def reading_prior(prior: ScorePrior) -> tuple[Array, Array, Array]:
    """Of the standardised readings: the prior mean, its slope on the impression, and the variance left."""
    part = prior.spread / prior.total_spread
    variance = jnp.maximum(part**2 * (1 - prior.loading**2), _NARROWEST**2)
    return prior.mean / prior.total_spread, part * prior.loading, variance


def around(
    table: Array,
    with_table: Array,
    index: Array,
    tilt: Array,
    impression: Array,
    prior: ScorePrior,
    live: Array,
) -> tuple[Array, Moments]:
    """Each text's log evidence and moments, with its impression integrated out by Laplace's method.

    `tilt` holds a and b of exp(a z - b z^2 / 2), and `impression` is the (n, 1) point to expand around. A
    reading with prior N(slope * g, t) and variance v given all else adds slope^2 (1 - v / t) / t to the
    precision of g, and follows g at the rate slope * v / t.
    """
    edge, (mean, slope, variance) = _powers(table, 2)[1, -1], reading_prior(prior)
    centre = mean + slope * impression
    slopes, bends = tilt[0] + centre / variance, tilt[1] + 1 / variance
    peak = (slopes / bends).clip(-edge, edge)
    highest = jax.lax.stop_gradient(slopes * peak - bends * peak**2 / 2)
    total, first, second = _power_sums(table, index, jnp.stack([-highest, slopes, -bends / 2]), with_table)
    first, second = first / total, second / total - (first / total) ** 2
    each = (
        jnp.log(total) + highest - centre**2 / (2 * variance) + jnp.log(STEP / jnp.sqrt(2 * np.pi * variance))
    )
    left = 1 / (1 + (slope**2 * (1 - second / variance).clip(0) / variance) @ live[:, None])
    rate = slope * second / variance
    log_evidence = each @ live[:, None] + (jnp.log(left) - impression**2) / 2
    return log_evidence, Moments(first, second + rate**2 * left, impression, left, rate * left)

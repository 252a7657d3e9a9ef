"""Scores on a grid, where what is known from reading a text alone is summed exactly.

Ratings make a score's distribution skewed, cut off or split in two, and any approximation of that would add
up over thousands of rated texts into false evidence about the rater. So each reading's distribution is held
on a grid, jointly with its text's general impression.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax.lax import stop_gradient

from featurechoice.inference.devices import bucket, widened
from featurechoice.model.density import Density, Seen, text_log_probability
from featurechoice.model.numerics import Array
from featurechoice.model.priors import TERMS, ScorePrior

STEP = 0.14  # in standard deviations of the scores
_NARROWEST = 0.2


def grid_of(density: Density) -> np.ndarray:
    """Standardised readings. Prior terms can put a few texts further out."""
    half = 36 if any(slot.owner == TERMS for slot in density.slots) else 28
    return STEP * np.arange(-half, half + 1)


class Tabulated(NamedTuple):
    """A part's distinct observations per feature, and which of them each text has."""

    distinct: Seen
    index: Array  # (slots, n, K) rows of `distinct`, or one past its end


def tabulate(seen: Seen, read: np.ndarray, texts: int, width: int) -> Tabulated:
    """Rows of texts from `texts` on are left out."""
    rows = np.flatnonzero((read >= 0) & (read < texts))
    slot = pd.Series(read[rows]).groupby(read[rows]).cumcount().to_numpy()
    features = seen.counted.shape[1]
    codes, firsts = np.zeros((len(rows), features), np.int32), []
    for k in range(features):
        code = np.zeros(len(rows), int)
        for column in (
            *seen.values[rows, k].reshape(len(rows), -1 if len(rows) else 0).T,
            seen.counted[rows, k],
            *(c[rows, 0] for c in seen.columns.values()),
        ):
            part, kinds = pd.factorize(column, use_na_sentinel=False)
            code = pd.factorize(code * len(kinds) + part)[0]
        codes[:, k] = code
        firsts.append(rows[~pd.Series(code).duplicated().to_numpy()])
    size = bucket(max(map(len, firsts)), 12)
    source = np.column_stack([np.pad(first, (0, size - len(first))) for first in firsts]), np.arange(features)
    distinct = widened(Seen(seen.values[source], seen.counted[source], {}, {}, seen.tables), size, width)
    columns = {
        name: np.pad(c[source[0], 0], ((0, 0), (0, width - features))) for name, c in seen.columns.items()
    }
    index = np.full((slot.max(initial=0) + 1, texts, width), size, np.int32)
    index[slot, read[rows], :features] = codes
    return Tabulated(distinct._replace(columns=columns), index)


def reading_tables(
    density: Density, distinct: tuple[Seen, ...], spread: Array, parameters: Array
) -> list[Array]:
    """Per part, the log probability of each distinct observation at each point: (K, distinct + 1, G)."""
    score = grid_of(density)[:, None, None] * spread
    tables = [
        text_log_probability(p, s, score, spread, parameters)
        for p, s in zip(density.texts, distinct, strict=True)
    ]
    return [jnp.pad(table.T, ((0, 0), (0, 1), (0, 0))) for table in tables]


def looked_up(tables: list[Array], indices: list[Array]) -> Array:
    """(K, n, G), or 0 without a table."""
    return sum(
        table[jnp.arange(len(table))[:, None], slot.T]
        for table, index in zip(tables, indices, strict=True)
        for slot in index
    )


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
    density: Density, own: Array, tilt: Array, impression: Array, prior: ScorePrior, live: Array
) -> tuple[Array, Moments]:
    """Each text's log evidence and moments, with its impression integrated out by Laplace's method.

    `own` is (K, n, G), `tilt` holds a and b of exp(a z - b z^2 / 2), and `impression` is the (n, 1) point to
    expand around. A reading with prior N(slope * g, t) and variance v given all else adds slope^2 (1 - v / t)
    / t to the precision of g, and follows g at the rate slope * v / t.
    """
    z, (mean, slope, variance) = grid_of(density), reading_prior(prior)
    centre = mean + slope * impression
    slopes, bends = (tilt[0] + centre / variance).T[..., None], (tilt[1] + 1 / variance).T[..., None]
    peak = stop_gradient(slopes / bends).clip(z[0], z[-1])
    highest = stop_gradient(slopes * peak - bends * peak**2 / 2)
    mass = jnp.exp(own + slopes * z - bends * z**2 / 2 - highest) + 1e-150
    (total, first, second), highest = (mass @ (z[:, None] ** np.arange(3))).T, highest[..., 0]
    first, second = first / total, second / total - (first / total) ** 2
    each = (
        jnp.log(total)
        + highest.T
        - centre**2 / (2 * variance)
        + jnp.log(STEP / jnp.sqrt(2 * np.pi * variance))
    )
    left = 1 / (1 + (slope**2 * (1 - second / variance).clip(0) / variance) @ live[:, None])
    rate = slope * second / variance
    log_evidence = each @ live[:, None] + (jnp.log(left) - impression**2) / 2
    return log_evidence, Moments(first, second + rate**2 * left, impression, left, rate * left)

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
from jax.nn import log_softmax

from featurechoice.inference.devices import bucket, widened
from featurechoice.model.density import Density, Seen, text_log_probability
from featurechoice.model.numerics import Array
from featurechoice.model.priors import LOADING, SCORES, TERMS, ScorePrior

STEP = 0.14  # in standard deviations of the scores
_IMPRESSIONS = np.linspace(-3.3, 3.3, 23)
_NARROWEST = 0.2


def grid_of(density: Density) -> np.ndarray:
    """Standardised readings. Prior terms can put a few texts further out."""
    half = 36 if any(slot.owner == TERMS for slot in density.slots) else 28
    return STEP * np.arange(-half, half + 1)


def impressions_of(density: Density) -> np.ndarray:
    return _IMPRESSIONS if density.slot(SCORES, LOADING) else np.zeros(1)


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


class Joint(NamedTuple):
    """A text's readings, which are independent given its general impression. Features lead."""

    likelihood: Array  # (K, n, G), scaled to a largest value of 1
    kernel: Array  # (K, G, Q) the prior of a reading, given the impression
    moments: Array  # (3, K, n, Q) the sum of their product, then the reading's mean and mean square
    log_evidence: Array  # (n, Q) of the impression and all readings together

    @property
    def impression(self) -> Array:
        """(n, Q) log probabilities."""
        return log_softmax(self.log_evidence, axis=1)


def joint(density: Density, log_likelihood: Array, prior: ScorePrior, live: Array) -> Joint:
    """Combine (K, n, G) log likelihoods with the prior. Features that are not `live` are padding."""
    z, g = grid_of(density), impressions_of(density)
    part = prior.spread / prior.total_spread
    centre = (part * prior.loading)[:, None, None] * g
    variance = jnp.maximum(part**2 * (1 - prior.loading**2), _NARROWEST**2)[:, None, None]
    kernel = STEP * jnp.exp(-((z[:, None] - centre) ** 2) / (2 * variance)) / jnp.sqrt(2 * np.pi * variance)
    offset = 0.0
    if jnp.ndim(prior.mean):  # a text's own mean factors out of the kernel
        mean = (prior.mean / prior.total_spread).T[:, :, None]
        log_likelihood, offset = (
            log_likelihood + z * mean / variance,
            -(mean * centre + mean**2 / 2) / variance,
        )
    highest = stop_gradient(log_likelihood.max(axis=2, keepdims=True))
    likelihood = jnp.exp(log_likelihood - highest)
    sums = likelihood @ jnp.concatenate([kernel * z[:, None] ** power for power in range(3)], axis=2)
    total, first, second = jnp.split(sums, 3, axis=2)
    total = total + 1e-140
    log_prior = -(g**2) / 2 - np.log(np.exp(-(g**2) / 2).sum())
    log_evidence = log_prior + jnp.sum(live[:, None, None] * (jnp.log(total) + highest + offset), axis=0)
    return Joint(likelihood, kernel, (total, first / total, second / total), log_evidence)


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


def moments_of(density: Density, found: Joint, impression: Array) -> Moments:
    """Under (n, Q) probabilities of the impression."""
    g = impressions_of(density)
    away = g - (centre := impression @ g[:, None])
    first, second = found.moments[1:]
    mean, square, covariance = (jnp.sum(a * impression, axis=2).T for a in (first, second, first * away))
    return Moments(
        mean, square - mean**2, centre, jnp.sum(impression * away**2, axis=1, keepdims=True), covariance
    )

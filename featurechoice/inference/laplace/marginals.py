"""Each score's own distribution, for any number of texts: as skewed or split as its readings make it."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import logsumexp, ndtr

from featurechoice.inference.design.problem import Problem
from featurechoice.inference.devices import on_each_core, pad, padded_width, repeat_last
from featurechoice.inference.laplace.response import roots
from featurechoice.inference.optimise import grid
from featurechoice.inference.optimise.readings import Readings, without_texts
from featurechoice.inference.posterior import LEVEL_AXIS, quantile_nodes
from featurechoice.model.compiling import jit
from featurechoice.model.density import Density, Seen, Texts, named
from featurechoice.model.numerics import Array
from featurechoice.model.priors import HALO, LOADING, SCORES, ScorePrior

_IMPRESSIONS = np.linspace(-3.6, 3.6, 31)
_DRAWS = 8
_TEXTS = 64  # at a time


class Compared(NamedTuple):
    """What comparisons add to the first few texts' readings."""

    log_likelihood: np.ndarray  # (n, K, 2) a and b of a z - b z^2 / 2, or (n, K, G) its value at each point
    doubt: np.ndarray  # (n,) its mean
    exposure: np.ndarray  # (n, K) the share of `doubt`'s prior deviation that is left in each score
    variance: np.ndarray  # (n, K) that comes from the errors of the texts compared with


class Marginals(NamedTuple):
    """Texts by features. The scores are not centred."""

    mean: Array
    sd: Array
    shared: Array  # the loading on one error that a text's features share
    quantiles: Array  # (n, K, nodes) less the mean, in sds
    level: Array
    level_variance: Array
    plausibility: Array  # of the text's own readings, given all else, beside the most that they could have


def marginals(
    problem: Problem, parameters: np.ndarray, covariance: np.ndarray | None, compared: Compared
) -> tuple[Marginals, np.ndarray]:
    """With each feature's level at each point of `LEVEL_AXIS`. The readings' parameters vary by
    `covariance`."""
    density, (size, features) = problem.density, (len(problem.tables.ids), parameters.shape[1])
    width, nodes = padded_width(features), quantile_nodes(size * features)
    readings = Readings.of(problem, np.arange(size), -(-size // _TEXTS) * _TEXTS, width)
    draws = repeat_last(_draws(problem, parameters, covariance), width)
    table = logsumexp([readings.table(draw) for draw in draws], axis=0)
    scales = tuple(Seen(None, None, {}, {}, seen.tables) for seen in problem.readings)
    per_feature = jax.tree.map(partial(repeat_last, width=width), (scales, problem.texts.spread, parameters))
    z, live = grid.grid_of(density), pad(np.ones(features), width)
    with jax.enable_x64(True):
        texts = without_texts(problem.texts)._replace(spread=per_feature[1])
        prior, halo_sd, levels = _per_feature(density, per_feature[0], texts, per_feature[2], draws)
    mean = repeat_last(problem.term_matrix @ parameters, width) if texts.terms else None

    def of_texts(start: int) -> list[np.ndarray]:
        rows = slice(start, start + _TEXTS)
        added = compared.log_likelihood[rows]
        added = added if added.shape[2] == len(z) else added @ np.stack([z, -(z**2) / 2])
        exposure = np.ones((_TEXTS, width))
        exposure[: len(added), :features] = compared.exposure[rows]
        given = Compared(
            pad(added, _TEXTS, width, len(z)),
            pad(compared.doubt[rows], _TEXTS),
            exposure,
            pad(compared.variance[rows], _TEXTS, width),
        )
        here = prior._replace(mean=0.0 if mean is None else pad(mean[rows], _TEXTS, width))
        with jax.enable_x64(True):
            index = readings.index[:, rows]
            found = _marginals(density, table, index, here, halo_sd, levels, live, given, ndtr(nodes))
        return [np.asarray(a)[: size - start, :features] for a in found]

    parts = list(on_each_core(of_texts, range(0, size, _TEXTS)))
    return Marginals(*map(np.concatenate, zip(*parts, strict=True))), np.asarray(levels)[:, :features]


def _draws(problem: Problem, parameters: np.ndarray, covariance: np.ndarray | None) -> np.ndarray:
    """Opposed pairs with exactly the right variances, for the readings' parameters and the halo."""
    varied = np.zeros(len(parameters))
    for slot in (
        *(s for part in problem.density.texts for s in part.slots),
        problem.density.slot(SCORES, HALO),
    ):
        if slot is not None:
            varied[slot.rows] = 1
    if covariance is None:
        return np.repeat(parameters[None], _DRAWS, axis=0)
    covariance = covariance * np.outer(varied, varied)
    errors = np.einsum(
        "kab,db->dak", roots(covariance), np.random.default_rng(0).standard_normal((_DRAWS // 2, len(varied)))
    )
    errors *= varied[:, None] * np.sqrt(
        np.einsum("kaa->ak", covariance) / (np.mean(errors**2, axis=0) + 1e-30)
    )
    return parameters + np.concatenate([errors, -errors])


@jit("density")
def _per_feature(
    density: Density, scales: tuple[Seen, ...], texts: Texts, parameters: Array, draws: Array
) -> tuple[ScorePrior, Array, Array]:
    """The prior, the error of its halo, and the levels."""
    prior = density.prior(parameters, texts)
    halo, doubt = jax.vmap(lambda p: density.prior(p, texts)[-2:])(draws)
    prior = prior._replace(doubt=jnp.sign(prior.doubt) * jnp.sqrt(jnp.mean(doubt**2, axis=0)))
    score = LEVEL_AXIS[:, None] * prior.total_spread
    levels = jnp.full(score.shape, jnp.nan)
    for part, seen in zip(density.texts, scales, strict=True):
        found = part.channel.level(
            seen.cell(score=score, spread=prior.total_spread), named(part.slots, parameters)
        )
        levels = levels if found is None else jnp.where(jnp.isnan(levels), found, levels)
    return prior, halo.std(axis=0), levels


@jit("density")
def _marginals(
    density: Density,
    table: Array,
    index: Array,
    prior: ScorePrior,
    halo_sd: Array,
    levels: Array,
    live: Array,
    compared: Compared,
    shares: Array,
) -> Marginals:
    z, spread = grid.grid_of(density), prior.total_spread
    own = (grid.looked_up(table, index) + jnp.zeros(compared.log_likelihood.shape)).swapaxes(0, 1)
    mass, moments = _summed_over_impressions(
        density, own + compared.log_likelihood.swapaxes(0, 1), prior, live
    )
    mean, variance = moments.of_scores(prior)
    mean -= prior.doubt * compared.doubt[:, None]
    doubted = (prior.doubt**2 + (halo_sd * moments.impression_mean) ** 2) * compared.exposure**2
    variance += doubted + compared.variance
    with_impression = (spread * moments.covariance - prior.halo * moments.impression_variance) ** 2
    shared = jnp.sign(prior.loading) * jnp.sqrt(
        doubted + with_impression / (moments.impression_variance + 1e-3)
    )

    plausibility = jnp.sum(mass * jnp.exp(own - own.max(axis=2, keepdims=True)), axis=2).T
    mass = _blurred(mass, ((variance / spread**2 - moments.variance - grid.STEP**2 / 12).T).clip(0))
    shift = (mean / spread - moments.mean).T[:, :, None]
    quantiles = z[0] + grid.STEP * (_quantile_steps(mass, shares) - 0.5) - moments.mean.T[:, :, None]
    place = ((z + shift - LEVEL_AXIS[0]) / (LEVEL_AXIS[1] - LEVEL_AXIS[0])).round().astype(int)
    at = levels.T[jnp.arange(len(live))[:, None, None], place.clip(0, len(LEVEL_AXIS) - 1)]
    level = jnp.sum(mass * at, axis=2, keepdims=True)
    sd = jnp.sqrt(variance)
    return Marginals(
        mean,
        sd,
        shared.clip(-0.99 * sd, 0.99 * sd),
        (quantiles.swapaxes(0, 1) * (spread / sd)[:, :, None]).astype(jnp.float16),
        level[:, :, 0].T,
        jnp.sum(mass * (at - level) ** 2, axis=2).T,
        plausibility,
    )


def _quantile_steps(mass: Array, shares: Array) -> Array:
    """How many steps along the last axis hold each share of the mass."""
    reached = mass.cumsum(axis=-1)
    whole = jnp.vectorize(jnp.searchsorted, signature="(g),(q)->(q)")(reached[..., :-1], shares)
    end, step = (jnp.take_along_axis(part, whole, axis=-1) for part in (reached, mass))
    return whole + (1 - (end - shares) / step).clip(0, 1)


def _summed_over_impressions(
    density: Density, log_likelihood: Array, prior: ScorePrior, live: Array
) -> tuple[Array, grid.Moments]:
    """The (K, n, G) mass of each reading. A text's readings are independent given its general impression."""
    z, g = grid.grid_of(density), _IMPRESSIONS if density.slot(SCORES, LOADING) else np.zeros(1)
    mean, slope, variance = grid.reading_prior(prior)
    mean, centre, variance = (
        jnp.atleast_2d(mean).T[..., None],
        slope[:, None, None] * g,
        variance[:, None, None],
    )
    kernel = jnp.exp(-((z[:, None] - centre) ** 2) / (2 * variance))
    logs = log_likelihood + z * mean / variance  # a text's own mean factors out of the kernel
    likelihood = jnp.exp(logs - logs.max(axis=2, keepdims=True))
    total, first = likelihood @ kernel + 1e-200, (likelihood * z) @ kernel
    each = live[:, None, None] * (jnp.log(total) - mean * centre / variance)
    impression = jax.nn.softmax(each.sum(axis=0) - g**2 / 2, axis=1)
    mass = likelihood * ((impression / total) @ kernel.swapaxes(1, 2))
    away = g - (general := impression @ g[:, None])
    left, covariance = (
        jnp.sum(impression * away**2, axis=1, keepdims=True),
        jnp.sum(first / total * impression * away, axis=2),
    )
    return mass, grid.Moments((mass @ z).T, (mass @ z**2 - (mass @ z) ** 2).T, general, left, covariance.T)


def _blurred(mass: Array, variance: Array) -> Array:
    """Diffusion along the last axis, which adds exactly that variance, in the cosines that diagonalise it."""
    size = mass.shape[-1]
    angles = np.pi * np.arange(size) / size
    cosines = np.cos(np.outer(np.arange(size) + 0.5, angles))
    cosines /= np.linalg.norm(cosines, axis=0)
    kept = jnp.exp(-variance[..., None] * (1 - np.cos(angles)) / grid.STEP**2)
    return ((mass @ cosines * kept) @ cosines.T).clip(1e-14)

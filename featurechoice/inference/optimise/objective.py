"""What the optimiser minimises: the joint density at a point, or its evidence lower bound.

With a numeric ridge on verdicts the scores are points. Otherwise they are integrated out, or the spreads and
gamma would inherit their overfitting. Each score then has a normal distribution, or, where texts are read
alone, its exact distribution given those readings times a normal factor that stands for the comparisons.
"""

from functools import partial
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp

from featurechoice.inference.devices import in_single_precision
from featurechoice.inference.optimise import grid
from featurechoice.model.compiling import jit
from featurechoice.model.density import Density, Pairs, Priors, Texts, expected, over_nodes
from featurechoice.model.numerics import NODES, WEIGHTS, Array
from featurechoice.model.priors import ScorePrior

Family = Literal["points", "normals", "grid"]
_TEXTS = 256  # at a time in a large fit, which bounds the memory that their grids take


class Point(NamedTuple):
    """Where the optimiser stands."""

    cells: Array  # (1, n, K) scores; (2, n, K) means and log sds, or a and b of exp(a z - b z^2 / 2)
    parameters: Array  # (T, K); a shared parameter is repeated along its row
    texts: Array  # (3, n) on the grid: the mean and log sd of `doubt`, and the mean of `general`


class Data(NamedTuple):
    """A problem, padded, apart from its comparisons."""

    readings: Array  # `Readings.index`
    texts: Texts
    priors: Priors
    prior_weight: Array  # (T, K) 0 for a flat prior, and a fraction for each copy of a shared parameter
    live: Array  # (K,)
    freedom: Array  # (n, 1) each text's share of the degrees of freedom, since a component's shift is free
    components: Array  # (n,)
    information: Array  # (T, K) what the data say about each group-level effect


class Share(NamedTuple):
    """The comparisons that one evaluation sums over, and its share of the rest of the objective."""

    chunks: Pairs
    weight: Array


class Beliefs(NamedTuple):
    """The scores' moments at a point."""

    mean: Array
    variance: Array | None = None
    readings: grid.Moments | None = None
    prior: Any = None  # the `ScorePrior`, without its mean


def _points(x: Point, prior: ScorePrior) -> tuple[Array, Beliefs]:
    return jnp.sum(((x.cells[0] - prior.mean) / prior.spread) ** 2) / 2, Beliefs(x.cells[0])


def _normals(x: Point, data: Data, prior: ScorePrior) -> tuple[Array, Beliefs]:
    log_ratio = 2 * (x.cells[1] - jnp.log(prior.spread))
    cost = jnp.sum(data.live * data.freedom * (jnp.exp(log_ratio) - 1 - log_ratio)) / 2
    return cost + _points(x, prior)[0], Beliefs(x.cells[0], jnp.exp(2 * x.cells[1]))


def _grid(x: Point, table: Array, with_table: Array, data: Data, prior: ScorePrior) -> tuple[Array, Beliefs]:
    size, (doubt, log_sd, impression) = len(data.freedom), x.texts[:, :, None]

    def of_texts(part: tuple) -> tuple[Array, grid.Moments]:
        index, tilt, mean, impression = part
        by_text = index.swapaxes(0, 1), tilt.swapaxes(0, 1), impression
        return grid.around(table, with_table, *by_text, prior._replace(mean=mean), data.live)

    mean = prior.mean + jnp.zeros(x.cells.shape[1:])
    parts = data.readings.swapaxes(0, 1), x.cells.swapaxes(0, 1), mean, impression
    if size <= 4 * _TEXTS:
        log_evidence, moments = of_texts(parts)
    else:
        found = jax.lax.map(
            jax.checkpoint(of_texts), jax.tree.map(lambda a: a.reshape(-1, _TEXTS, *a.shape[1:]), parts)
        )
        log_evidence, moments = jax.tree.map(lambda a: a.reshape(size, *a.shape[2:]), found)
    tilts = x.cells[0] * moments.mean - x.cells[1] * (moments.variance + moments.mean**2) / 2
    tilted = tilts @ data.live[:, None]
    cost = jnp.sum(data.freedom * (tilted - log_evidence + (doubt**2 + jnp.exp(2 * log_sd) - 1) / 2 - log_sd))
    mean, variance = moments.of_scores(prior)
    return cost, Beliefs(mean - prior.doubt * doubt, variance + prior.doubt**2 * jnp.exp(2 * log_sd), moments)


def _chunk_loss(
    means: tuple, variances: tuple | None, parameters: Array, pairs: Pairs, density: Density
) -> Array:
    """Minus the comparisons' expected log probability.

    Treating two compared scores as independent costs more evidence the wider they spread, which would shrink
    weak features' spreads by a sixth. For normal scores with variances v and w, tied by a curvature c, that
    cost is -log(1 - c^2 v w) / 2. The last term returns it to first order in c^2 v w, and levels off where
    that fails. The nodes give c by Stein's identity, E f''(gap) = E[f(gap) (node^2 - 1)] / (v + w).
    """
    logs = over_nodes(partial(density.pair_log_probability, pairs, parameters=parameters), means, variances)
    if variances is None:
        return -jnp.sum(logs)
    bend = expected(logs, WEIGHTS * (NODES**2 - 1))
    coupling = (bend / (variances[0] + variances[1])) ** 2 * variances[0] * variances[1]
    return -jnp.sum(expected(logs) + coupling / (2 + 8 * coupling), dtype=float)


def _loss_and_gradient(density: Density, inputs: tuple, chunks: Pairs) -> tuple[Array, tuple]:
    """Accumulate the gradient chunk by chunk, so that memory holds one chunk's intermediates.

    Where the scores have variances, cells are worked out in single precision, which halves the time.
    """
    cast = inputs if inputs[1] is None else in_single_precision(inputs)

    def add_chunk(total: tuple, pairs: Pairs) -> tuple[tuple, None]:
        loss, (*by_score, by_parameter) = total
        i, j = pairs.first, pairs.second
        ends = [a if a is None else (a[i], a[j]) for a in cast[:2]]
        value, slopes = jax.value_and_grad(_chunk_loss, (0, 1, 2))(*ends, cast[2], pairs, density)
        by_score = [
            a if a is None else a.at[i].add(s[0]).at[j].add(s[1])
            for a, s in zip(by_score, slopes, strict=False)
        ]
        return (loss + value, (*by_score, by_parameter + slopes[2])), None

    zeros = jax.tree.map(jnp.zeros_like, (*cast[:2], inputs[2]))
    loss, slopes = jax.lax.scan(add_chunk, (jnp.zeros(()), zeros), chunks)[0]
    return loss, jax.tree.map(lambda slope: slope.astype(float), slopes)


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _loss(density: Density, inputs: tuple, chunks: Pairs) -> Array:
    return _loss_and_gradient(density, inputs, chunks)[0]


_loss.defvjp(_loss_and_gradient, lambda _, slopes, g: (jax.tree.map(lambda s: g * s, slopes), None))


def _parameter_cost(parameters: Array, data: Data) -> Array:
    """Group-level effects are integrated out by Laplace's method, or their width would fall to 0."""
    mean, log_sd = data.priors.at(parameters)
    occam = jnp.log1p(data.information * jnp.exp(2 * log_sd))
    return jnp.sum(data.prior_weight * (((parameters - mean) * jnp.exp(-log_sd)) ** 2 + occam)) / 2


@jit("density", "family")
def value_and_gradient(
    x: Point, table: Array, with_table: Array, data: Data, share: Share, density: Density, family: Family
) -> tuple[tuple[Array, Beliefs], tuple[Point, Array]]:
    """The value to minimise and the scores' moments; the slopes in the point and in the table of readings."""

    def objective(x: Point, table: Array) -> tuple[Array, Beliefs]:
        prior = density.prior(x.parameters, data.texts)
        if family == "grid":
            cost, beliefs = _grid(x, table, with_table, data, prior)
        else:
            cost, beliefs = _points(x, prior) if family == "points" else _normals(x, data, prior)
        mean = beliefs.mean
        if density.reads_total and family != "grid":
            sums = jax.ops.segment_sum(mean, data.components, len(mean) + 1)
            mean -= sums[data.components] * (1 - data.freedom)
        loss = _loss(density, (mean, beliefs.variance, x.parameters), share.chunks)
        rest = cost + _parameter_cost(x.parameters, data)
        return loss + share.weight * rest, beliefs._replace(prior=prior._replace(mean=0.0))

    return jax.value_and_grad(objective, (0, 1), has_aux=True)(x, table)

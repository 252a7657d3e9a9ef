"""The joint density: every channel's log probability on the same scores. Both backends evaluate only this."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from featurechoice.model.channels.base import Cell, Channel
from featurechoice.model.numerics import ACROSS, NODES, WEIGHTS, Array
from featurechoice.model.priors import SCORES, TERMS, ScorePrior, score_prior


class Slot(NamedTuple):
    """Where a named parameter lies among the rows of the parameter matrix, which has a column per feature."""

    owner: str
    name: str
    start: int
    size: int | None  # None for a single number

    @property
    def rows(self) -> slice:
        return slice(self.start, self.start + (self.size or 1))


class Part(NamedTuple):
    """A channel, and the parameters that it asked for."""

    channel: Channel
    slots: tuple[Slot, ...]


class Seen(NamedTuple):
    """A part's observations as arrays. Missing values are 0 and not `counted`."""

    values: Array
    counted: Array
    columns: dict[str, Array]
    cells: dict[str, Array]
    tables: dict[str, Array]

    def cell(self, **scores: Array) -> Cell:
        data = self.columns | self.cells | self.tables
        return Cell({name: jnp.asarray(array) for name, array in data.items()}, **scores)


class Pairs(NamedTuple):
    """The comparisons, with one `Seen` for each of `Density.pairs`."""

    first: Array
    second: Array
    seen: tuple[Seen, ...]


class Texts(NamedTuple):
    """What the prior knows about the texts."""

    terms: dict[str, Array]  # (n, size) each
    moments: Array  # their covariance, in the order of their names
    spread: Array  # (K,) under a numeric ridge


def named(slots: tuple[Slot, ...], parameters: Array) -> dict[str, Array]:
    """The rows of the parameter matrix, by name."""
    return {s.name: parameters[s.start] if s.size is None else parameters[s.rows] for s in slots}


@dataclass(frozen=True)
class Density:
    """The structure of a model, without its data: hashable, so that equal structures share compiled code."""

    slots: tuple[Slot, ...]
    pairs: tuple[Part, ...]
    texts: tuple[Part, ...]

    @property
    def reads_total(self) -> bool:
        return any(part.channel.reads_total for part in self.pairs)

    @property
    def sites(self) -> dict[str, tuple[float, ...]]:
        """The observed variables of a comparison, with their outcomes."""
        return {part.channel.site: part.channel.outcomes for part in self.pairs}

    def slot(self, owner: str, name: str) -> Slot | None:
        return next((slot for slot in self.slots if (slot.owner, slot.name) == (owner, name)), None)

    def prior(self, parameters: Array, texts: Texts) -> ScorePrior:
        own, weights = (
            named(tuple(s for s in self.slots if s.owner == o), parameters) for o in (SCORES, TERMS)
        )
        return score_prior(own, weights, texts.terms, texts.moments, texts.spread)

    def of_site(self, pairs: Pairs, site: str | None) -> Iterator[tuple[Part, Seen]]:
        for part, seen in zip(self.pairs, pairs.seen, strict=True):
            if site in (None, part.channel.site):
                yield part, seen

    def pair_log_probability(
        self,
        pairs: Pairs,
        gap: Array,
        total: Array,
        parameters: Array,
        site: str | None = None,
        value: Array = None,
    ) -> Array:
        """Per cell, of what was observed, or of `value` at one site."""
        found = jnp.zeros_like(gap)
        for part, seen in self.of_site(pairs, site):
            outcome = jnp.asarray(seen.values if value is None else value, gap.dtype)
            cell = seen.cell(gap=gap, total=total)
            each = part.channel.log_probability(outcome, cell, named(part.slots, parameters))
            found += jnp.where(seen.counted, each, 0)
        return found

    def outcome_log_probabilities(
        self, pairs: Pairs, gap: Array, total: Array, parameters: Array, site: str
    ) -> Array:
        """Stacked over the site's outcomes; exactly 0 for one that is unobserved."""
        return jnp.stack(
            [self.pair_log_probability(pairs, gap, total, parameters, site, v) for v in self.sites[site]]
        )


def text_log_probability(part: Part, seen: Seen, score: Array, spread: Array, parameters: Array) -> Array:
    """Per cell of a channel of single texts."""
    cell = seen.cell(score=score, spread=spread)
    return jnp.where(
        seen.counted, part.channel.log_probability(seen.values, cell, named(part.slots, parameters)), 0
    )


def over_nodes(
    function: Callable[[Array, Array], Any], means: tuple[Array, Array], variances: tuple[Array, Array] | None
) -> Any:
    """`function(gap, total)` at the Gauss-Hermite nodes of two normal scores, stacked on a new first axis.

    A loop, since the compiler turns one expression over all the nodes into code that is half as fast.
    """
    gap, total = means[0] - means[1], means[0] + means[1]
    if variances is None:
        return jax.tree.map(lambda found: found[None], function(gap, total))
    first, second = variances
    sd = jnp.sqrt(first + second)
    along, across = (first - second) / sd, 2 * jnp.sqrt(first * second) / sd
    return jax.lax.map(
        lambda node: function(gap + node[0] * sd, total + node[0] * along + node[1] * across),
        np.column_stack([NODES, ACROSS]).astype(gap.dtype),
    )


def expected(at_nodes: Array, weights: np.ndarray = WEIGHTS) -> Array:
    """The weighted sum over what `over_nodes` stacked."""
    if len(at_nodes) == 1:
        return at_nodes[0]
    return sum(weight * found for weight, found in zip(weights.tolist(), jnp.unstack(at_nodes), strict=True))


class Priors(NamedTuple):
    """The parameters' normal priors, a row each."""

    mean: Array
    log_sd: Array
    mean_from: Array  # (T, T) adds another row's value to the mean
    sd_from: Array  # (T, T) likewise to the log of the standard deviation
    shared: Array  # (T, 1) whether one value serves every feature

    def at(self, parameters: Array) -> tuple[Array, Array]:
        """Means and log standard deviations."""
        return self.mean + self.mean_from @ parameters, self.log_sd + self.sd_from @ parameters

"""The joint density as a NumPyro model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.distributions import constraints

from featurechoice.model.channels.base import VAGUE
from featurechoice.model.density import (
    Density,
    Pairs,
    Part,
    Priors,
    Seen,
    Slot,
    Texts,
    named,
    text_log_probability,
)
from featurechoice.model.numerics import Array
from featurechoice.model.priors import LOADING, LOG_SPREAD, SCORES, SPREAD_PRIOR


class Whitening(NamedTuple):
    """A map from `size` nearly standard normals to a model's sites, which also gives its log Jacobian."""

    transform: Callable[[Array], tuple[dict[str, Array], Array]]
    size: int


class _Observed(dist.Distribution):
    """Rows of cells, with one log probability per row."""

    support = constraints.dependent(is_discrete=True, event_dim=1)

    def __init__(
        self, shape: tuple[int, ...], cell_log_prob: Callable[[Array], Array], draw: Callable[[Array], Array]
    ) -> None:
        self._cell_log_prob, self._draw = cell_log_prob, draw
        super().__init__(shape[:1], shape[1:], validate_args=False)

    def log_prob(self, value: Array) -> Array:
        return self._cell_log_prob(value).sum(axis=-1)

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        draws = jax.vmap(self._draw)(jax.random.split(key, int(np.prod(sample_shape))))
        return draws.reshape(sample_shape + draws.shape[1:])


@dataclass(frozen=True, eq=False)
class ChoiceModel:
    """A NumPyro model. Called with `observed=False`, it simulates its observations.

    Its latent sites are `spread` (unless the ridge is fixed), one named `channel.parameter` for each other
    parameter, `raw_score`, and where ratings share an impression, `general` and `doubt`. `score` is centred.
    The observed sites are `verdicts`, with a log probability per comparison, and `ratings`.

    Attributes:
        items: Labels of the scores' rows.
        features: Labels of their columns.
    """

    items: list[str]
    features: list[str]
    density: Density = field(repr=False)
    priors: Priors = field(repr=False)
    own_priors: Mapping[str, Any] = field(repr=False)
    pairs: Pairs = field(repr=False)
    padded: Pairs = field(repr=False)  # to a whole number of the processor's vectors
    readings: tuple[tuple[Seen, Array], ...] = field(repr=False)
    texts: Texts = field(repr=False)
    components: Array = field(repr=False)
    whiten: Callable[["ChoiceModel"], Whitening] = field(repr=False)

    def __call__(self, observed: bool = True) -> None:
        parameters = numpyro.deterministic("parameters", self._parameters())
        prior, shape = self.density.prior(parameters, self.texts), (len(self.items), len(self.features))
        mean, sd, halo = prior.mean + jnp.zeros(shape), prior.spread, 0.0
        if self.density.slot(SCORES, LOADING):
            general, doubt = (
                numpyro.sample(name, dist.Normal().expand(shape[:1]).to_event(1))[:, None]
                for name in ("general", "doubt")
            )
            mean, sd = mean + sd * prior.loading * general, sd * jnp.sqrt(1 - prior.loading**2)
            halo = prior.halo * general + prior.doubt * doubt
        raw = numpyro.sample("raw_score", dist.Normal(mean, sd).to_event(2))
        score = numpyro.deterministic("score", self.centred(raw - halo))
        for site in self.density.sites:
            self._observe_pairs(site, score, parameters, observed)
        levels, names = None, list[str]()
        for part, (seen, rows) in zip(self.density.texts, self.readings, strict=True):
            names.append(part.channel.site)
            name = names[-1] + (f"_{names.count(names[-1])}" if names.count(names[-1]) > 1 else "")
            _observe_texts(
                name, part, seen, self.centred(raw)[rows], prior.total_spread, parameters, observed
            )
            if levels is None:
                levels = part.channel.level(
                    seen.cell(score=score, spread=prior.total_spread), named(part.slots, parameters)
                )
        if levels is not None:
            numpyro.deterministic("level", levels)

    def whitened(self, model: Callable[..., Any] | None = None) -> Callable[..., Any]:
        """This model, or one of yours that calls it, in the coordinates that the built-in sampler uses.

        One site, `white`, takes the place of this model's latent ones. The posterior is the same.
        """

        def reparameterised(*args: Any, **kwargs: Any) -> Any:
            transform, size = self.whitening
            white = numpyro.sample("white", dist.Normal().expand([size]).to_event(1).mask(False))
            sites, log_jacobian = transform(white)
            numpyro.factor("log_jacobian", log_jacobian)
            return numpyro.handlers.condition(model or self, sites)(*args, **kwargs)

        self.whitening  # noqa: B018 (found now, outside any trace)
        return reparameterised

    @cached_property
    def whitening(self) -> Whitening:
        return self.whiten(self)

    @property
    def spread_prior(self) -> Any:
        """The prior of each feature's spread."""
        return self.own_priors.get("spread") or dist.LogNormal(SPREAD_PRIOR.mean, SPREAD_PRIOR.sd)

    def centred(self, values: Array) -> Array:
        """Less each component's mean."""
        count = int(self.components.max()) + 1
        if count == 1:
            return values - values.mean(axis=0)
        sums = jax.ops.segment_sum(values, self.components, count)
        return values - (sums / np.bincount(self.components)[:, None])[self.components]

    def sites_of(self, parameters: Array) -> dict[str, Array]:
        """The sites that a parameter matrix stands for."""
        found = {_site(slot): self._part_of(slot, parameters) for slot in self.density.slots}
        return {name: jnp.exp(value) if name == "spread" else value for name, value in found.items()}

    def _part_of(self, slot: Slot, matrix: Array) -> Array:
        values = matrix[slot.start] if slot.size is None else matrix[slot.rows]
        return values[..., 0] if self.priors.shared[slot.start, 0] else values

    def _parameters(self) -> Array:
        """Those that others' priors depend on come first."""
        priors, found = self.priors, jnp.zeros((len(self.priors.mean), len(self.features)))
        for slot in sorted(
            self.density.slots, key=lambda s: (priors.mean_from + priors.sd_from)[s.start].any()
        ):
            mean, log_sd = (self._part_of(slot, part) for part in priors.at(found))
            prior = dist.Normal(mean, jnp.exp(log_sd))
            if _site(slot) == "spread":
                prior = self.spread_prior
            elif priors.log_sd[slot.start, 0] == np.log(VAGUE):
                prior = self.own_priors.get("coefficient") or prior
            value = numpyro.sample(_site(slot), prior.expand(mean.shape).to_event(mean.ndim))
            value = jnp.log(value) if _site(slot) == "spread" else value
            found = found.at[slot.rows].set(value[..., None] if priors.shared[slot.start, 0] else value)
        return found

    def _observe_pairs(self, site: str, score: Array, parameters: Array, observed: bool) -> None:
        density, pairs = self.density, self.pairs
        first, second = score[pairs.first], score[pairs.second]
        at = pairs, first - second, first + second, parameters, site
        seen = np.full(first.shape, np.nan, np.float32)
        for _, part in density.of_site(pairs, site):
            seen = np.where(part.counted, part.values, seen)

        def draw(key: Array) -> Array:
            """A cell whose outcome no channel accounts for stays as it was."""
            level = pairs, 0 * first, 0 * first, parameters, site
            logits = jnp.where(
                density.outcome_log_probabilities(*level) != 0,
                density.outcome_log_probabilities(*at),
                -jnp.inf,
            )
            drawn = jnp.asarray(density.sites[site])[jax.random.categorical(key, logits, axis=0)]
            return jnp.where(density.pair_log_probability(*level) != 0, drawn, seen)

        def cell_log_prob(value: Array) -> Array:
            if value is not seen:
                return density.pair_log_probability(*at, jnp.nan_to_num(value))
            return self._of_verdicts_seen(site, score, parameters)

        with numpyro.plate("comparison", len(first)):
            numpyro.sample(site, _Observed(first.shape, cell_log_prob, draw), obs=seen if observed else None)

    def _of_verdicts_seen(self, site: str, score: Array, parameters: Array) -> Array:
        """Twice as fast for the padding, and for barriers that keep the gathers out of the arithmetic."""
        pairs, barrier = self.padded, jax.lax.optimization_barrier
        added = ((0, 0), (0, pairs.seen[0].values.shape[1] - score.shape[1]))
        score, parameters = barrier((jnp.pad(score, added), jnp.pad(parameters, added, "edge")))
        first, second = barrier((score[pairs.first], score[pairs.second]))
        return self.density.pair_log_probability(pairs, first - second, first + second, parameters, site)


def _observe_texts(
    name: str, part: Part, seen: Seen, score: Array, spread: Array, parameters: Array, observed: bool
) -> None:
    def cell_log_prob(value: Array) -> Array:
        return text_log_probability(part, seen._replace(values=value), score, spread, parameters)

    def draw(key: Array) -> Array:
        cell = seen.cell(score=score, spread=spread)
        if not part.channel.outcomes:
            drawn = part.channel.simulate(key, seen.values, cell, named(part.slots, parameters))
            return jnp.asarray(seen.values) if drawn is None else drawn
        logits = jnp.stack([cell_log_prob(jnp.full(score.shape, value)) for value in part.channel.outcomes])
        drawn = jnp.asarray(part.channel.outcomes)[jax.random.categorical(key, logits, axis=0)]
        return jnp.where(seen.counted, drawn, jnp.nan)

    with numpyro.plate(f"{name}_row", len(score)):
        numpyro.sample(
            name, _Observed(seen.values.shape, cell_log_prob, draw), obs=seen.values if observed else None
        )


def _site(slot: Slot) -> str:
    return "spread" if (slot.owner, slot.name) == (SCORES, LOG_SPREAD) else f"{slot.owner}.{slot.name}"

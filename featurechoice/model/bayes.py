"""The cell likelihood under priors, as a NumPyro model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist

from featurechoice.model.likelihood import Array, Cells, CitationFunction, cell_log_likelihood
from featurechoice.model.priors import COEFFICIENT_SD, LOG_SPREAD_MEAN, LOG_SPREAD_SD, Prior, score_prior


@dataclass(frozen=True, eq=False)
class ChoiceModel:
    """A NumPyro model that takes no arguments.

    Sites: `coefficient` (of terms scaled to unit root mean square), `spread` (unless the ridge is fixed),
    `raw_score`, the centred `score`, and the factor `verdicts` with one log likelihood per comparison.

    Attributes:
        items: Labels of the scores' rows.
        features: Labels of their columns, and of `spread`.
        coefficient_names: Labels of `coefficient`.
    """

    items: list[str]
    features: list[str]
    coefficient_names: list[str]
    cells: Cells
    prior: Prior
    index: Array  # (terms, K) place of each coefficient in the site, or -1
    components: Array
    ridge: float | None
    function: CitationFunction
    priors: Mapping[str, Any]

    @property
    def spread_prior(self) -> Any:
        """The prior of each feature's spread."""
        return self.priors.get("spread") or dist.LogNormal(LOG_SPREAD_MEAN, LOG_SPREAD_SD)

    def matrix(self, flat: Array) -> Array:
        """Terms by features, from the `coefficient` site."""
        return jnp.append(flat, 0.0)[self.index]

    def shift(self, values: Array) -> Array:
        """Each item's component mean."""
        count = int(self.components.max()) + 1
        if count == 1:
            return values.mean(axis=0)
        sums = jax.ops.segment_sum(values, self.components, count)
        return (sums / jnp.bincount(self.components, length=count)[:, None])[self.components]

    def __call__(self) -> None:
        coefficient_prior = self.priors.get("coefficient") or dist.Normal(0.0, COEFFICIENT_SD)
        flat = numpyro.sample(
            "coefficient", coefficient_prior.expand([len(self.coefficient_names)]).to_event(1)
        )
        coefficients, ridge = self.matrix(flat), self.ridge
        if ridge is None:
            ridge = numpyro.sample("spread", self.spread_prior.expand([len(self.features)]).to_event(1)) ** -2
        mean, precision = score_prior(jax.tree.map(jnp.asarray, self.prior), coefficients, ridge)
        raw = numpyro.sample("raw_score", dist.Normal(mean, precision**-0.5).to_event(2))
        numpyro.deterministic("score", raw - self.shift(raw))
        cells = jax.tree.map(jnp.asarray, self.cells)
        gap = raw[cells.first] - raw[cells.second]
        with numpyro.plate("comparison", len(gap)):
            numpyro.factor(
                "verdicts", cell_log_likelihood(cells, gap, coefficients, self.function).sum(axis=1)
            )

"""What either backend concludes, in the form that is saved and that every later question is put to."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from featurechoice.inference.design.graph import Graph

Z95 = 1.959963984540054
LEVEL_AXIS = np.linspace(-6, 6, 1201)  # standardised scores at which levels are tabulated


def quantile_nodes(cells: int) -> np.ndarray:
    """The normal scores at which quantiles are kept. They include the ends of a 95% interval."""
    half = 14 if cells < 2_000_000 else 7
    return np.linspace(-1.75 * Z95, 1.75 * Z95, 2 * half + 1)


class Summary(NamedTuple):
    """Estimates with standard errors and 95% bounds."""

    estimate: np.ndarray
    se: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    @classmethod
    def normal(cls, estimate: np.ndarray, se: np.ndarray) -> "Summary":
        return cls(estimate, se, estimate - Z95 * se, estimate + Z95 * se)

    @classmethod
    def of_draws(cls, draws: np.ndarray) -> "Summary":
        lower, upper = np.quantile(draws, [0.025, 0.975], axis=0).astype(float)
        return cls(draws.mean(axis=0, dtype=float), draws.std(axis=0, dtype=float), lower, upper)

    def stretched(self, log_sd: np.ndarray) -> "Summary":
        """Times an independent lognormal factor of mean 1. Each side's two errors add in squares."""
        ends = self.estimate * np.expm1(np.multiply.outer([-Z95, Z95], log_sd) - log_sd**2 / 2)[:, None]
        variance = self.se**2 * np.exp(log_sd**2) + self.estimate**2 * np.expm1(log_sd**2)
        lower = self.estimate - np.hypot(self.estimate - self.lower, ends.min(axis=0))
        return Summary(
            self.estimate,
            np.sqrt(variance),
            lower,
            self.estimate + np.hypot(self.upper - self.estimate, ends.max(axis=0)),
        )


class Predictor(NamedTuple):
    """What predicts a new observation. The optimiser gives one draw and variances, NUTS gives many draws."""

    terms: np.ndarray  # "channel:label" of each row of the parameters
    scores: np.ndarray  # (draws, n, K)
    coefficients: np.ndarray  # (draws, T, K) the parameters, in the covariates' own units
    variances: np.ndarray  # (n, K), 0 for points and for NUTS
    citation_rate: np.ndarray  # (K,) for cells in which no channel accounts for silence
    custom_function: np.ndarray  # whether the user's own code was part of the density
    covariance: np.ndarray  # (K, T, T) of the parameters
    shared: np.ndarray  # (n, K) each score's loading on an error that its text's features share


@dataclass(frozen=True, eq=False)
class Gaussian:
    """The scores' joint error under the optimiser, kept as its sparse precision and a few dense factors."""

    first: np.ndarray
    second: np.ndarray
    weights: np.ndarray  # `Information.weights`
    precision: np.ndarray  # (n, K) each score's own. Compared texts come first
    loadings: np.ndarray  # (factors, n, K) error that comes from the parameters
    meat: np.ndarray  # (N, K) squared slopes for sandwich errors, else empty

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.first, self.second, int(max(self.first.max(), self.second.max())) + 1)

    def _solve(self, k: int, right: np.ndarray) -> np.ndarray:
        from featurechoice.inference.laplace.blocks import ScoreBlock

        return ScoreBlock(self.graph, self.weights[:, :, k], self.precision[: self.graph.size, k]).solve(
            right
        )

    def _sources(self, k: int) -> Any:
        """A sparse matrix that takes independent standard normals to the noise in the estimating equation."""
        from scipy import sparse

        incidence = self.graph.incidence.T
        if self.meat.size:
            return incidence * np.sqrt(self.meat[:, k])
        gap, *rest = self.weights[:, :, k].astype(float) + 1e-30
        parts = [incidence * np.sqrt(gap), sparse.diags_array(np.sqrt(self.precision[: self.graph.size, k]))]
        if rest:
            parts[0] = parts[0] + abs(incidence) * (rest[0] / np.sqrt(gap))
            parts.append(abs(incidence) * np.sqrt((rest[1] - rest[0] ** 2 / gap).clip(0)))
        return sparse.hstack(parts)

    def contrast_se(self, contrast: np.ndarray) -> np.ndarray:
        """Per feature, the standard error of a weighted sum of scores whose weights add up to 0."""
        size = self.graph.size
        variance = np.sum((contrast @ self.loadings) ** 2, axis=0) + contrast[size:] ** 2 @ (
            1 / self.precision[size:]
        )
        for k in range(len(variance)):
            variance[k] += np.sum((self._sources(k).T @ self._solve(k, contrast[:size, None])) ** 2)
        return np.sqrt(variance)

    def errors(
        self, k: int, count: int, rng: np.random.Generator, rows: np.ndarray, centred: bool
    ) -> np.ndarray:
        """(rows, count) draws of feature k's error at given parameters, by solving against perturbed data."""
        sources, size = self._sources(k).tocsr(), self.graph.size
        errors = (
            rng.standard_normal((len(rows), count))
            / np.sqrt(np.where(rows < size, 1, self.precision[rows, k]))[:, None]
        )
        if (compared := rows < size).any():
            # In parts, which bounds the memory that a million comparisons take.
            parts = [
                sources @ rng.standard_normal((sources.shape[1], min(50, count - at)))
                for at in range(0, count, 50)
            ]
            solved = self._solve(k, np.hstack(parts))
            errors[compared] = (self.graph.centre(solved) if centred else solved)[rows[compared]]
        return errors


class Shapes(NamedTuple):
    """Each score's own distribution, where texts are read alone. The Gaussian only ties them together."""

    quantiles: np.ndarray  # (n, K, nodes) less the mean, in sds
    gaussian_sd: np.ndarray  # (n, K)
    stretch: np.ndarray  # (K,) the error of the log of the scores' unit, which changes no order and no level
    level_scores: np.ndarray  # (points, K)
    levels: np.ndarray  # (points, K) the level at each of those scores

    def deviations(self, k: int, rows: np.ndarray, normal: np.ndarray) -> np.ndarray:
        """The quantiles at (rows, count) normal scores."""
        table, nodes = self.quantiles[rows, k].astype(np.float32), self.quantiles.shape[2]
        place = ((normal / (1.75 * Z95) + 1) / 2 * (nodes - 1)).clip(0, nodes - 1.001)
        low, high = (np.take_along_axis(table, place.astype(int) + step, axis=1) for step in (0, 1))
        return low + (high - low) * (place % 1)

    def level(self, k: int, scores: np.ndarray) -> np.ndarray:
        return np.interp(scores, self.level_scores[:, k], self.levels[:, k])


class Inferred(NamedTuple):
    """What a backend says about the kept features."""

    scores: Summary
    levels: Summary | None
    contradicted: np.ndarray
    parameters: Summary  # as fitted, with covariates scaled
    informed: np.ndarray
    predictor: Predictor
    gaussian: Gaussian | None = None
    shapes: Shapes | None = None
    posterior: Any | None = None
    diagnostics: Mapping[str, Any] = MappingProxyType({})
    caveats: tuple[Warning, ...] = ()


def optimiser_draws(
    predictor: Predictor,
    gaussian: Gaussian,
    shapes: Shapes | None,
    rows: np.ndarray,
    count: int,
    seed: int,
    scale: str,
) -> Iterator[np.ndarray]:
    """Per feature, (rows, count) draws: as "score", "level", or "fixed" for known parameters."""
    rng = np.random.default_rng(seed)
    general = None if shapes is None else rng.standard_normal((len(rows), count))
    for k, scores in enumerate(predictor.scores[0, rows].T):
        errors = gaussian.errors(k, count, rng, rows, centred=shapes is None)
        factors = rng.standard_normal((len(gaussian.loadings) + 1, count))
        if shapes is None:
            found = (
                scores[:, None] + errors + (scale == "score") * gaussian.loadings[:, rows, k].T @ factors[1:]
            )
            yield found * np.nan if scale == "level" else found
            continue
        sd = np.sqrt(predictor.variances[rows, k, None])
        shared = predictor.shared[rows, k, None] / sd
        normal = errors / shapes.gaussian_sd[rows, k, None] * np.sqrt(1 - shared**2) + shared * general
        found = scores[:, None] + sd * shapes.deviations(k, rows, normal)
        stretch = shapes.stretch[k] * (scale == "score")
        yield (
            shapes.level(k, found)
            if scale == "level"
            else found * np.exp(stretch * factors[0] - stretch**2 / 2)
        )

"""The numbers behind a result that its tables do not show."""

from typing import NamedTuple

import numpy as np

from featurechoice.inference.blocks import ScoreBlock
from featurechoice.inference.design.graph import Graph


class Predictor(NamedTuple):
    """What predicts a new comparison. The optimiser gives one draw and variances, NUTS gives many draws."""

    terms: np.ndarray  # "channel:name" of each row of the coefficients
    scores: np.ndarray  # (draws, n, K)
    coefficients: np.ndarray  # (draws, terms, K) in the covariates' own units
    variances: np.ndarray  # (n, K), 0 under a fixed ridge and for NUTS
    citation_rate: np.ndarray  # (K,) where the citation stage is off, else NaN
    custom_function: np.ndarray  # whether the user's own citation function was fitted


class Gaussian(NamedTuple):
    """The scores' error under the optimiser, kept as its sparse precision and a few dense factors."""

    first: np.ndarray
    second: np.ndarray
    weights: np.ndarray  # (N, K) information about each gap
    precision: np.ndarray  # (n, K) of the prior
    loadings: np.ndarray  # (factors, n, K) error that comes from the coefficients and the spread
    meat: np.ndarray  # (N, K) squared slopes for sandwich errors, else empty

    def _sources(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The variance that each comparison and each item's prior adds to the estimating equation."""
        if self.meat.size:
            return self.meat[:, k], np.zeros(len(self.precision))
        return self.weights[:, k], self.precision[:, k]

    def _solve(self, graph: Graph, k: int, right: np.ndarray) -> np.ndarray:
        return ScoreBlock(graph, self.weights[:, k].astype(float), self.precision[:, k]).solve(right)

    def contrast_se(self, contrast: np.ndarray) -> np.ndarray:
        """Per feature, the standard error of a weighted sum of scores whose weights add up to 0."""
        graph = Graph(self.first, self.second, len(contrast))
        variance = np.sum((contrast @ self.loadings) ** 2, axis=0)
        for k in range(len(variance)):
            influence = self._solve(graph, k, contrast[:, None])[:, 0]
            comparisons, items = self._sources(k)
            variance[k] += comparisons @ (graph.incidence @ influence) ** 2 + items @ influence**2
        return np.sqrt(variance)

    def errors(self, k: int, count: int, rng: np.random.Generator) -> np.ndarray:
        """(n, count) draws of feature k's centred error, by solving against a perturbed right-hand side."""
        graph = Graph(self.first, self.second, len(self.precision))
        comparisons, items = (np.sqrt(source)[:, None] for source in self._sources(k))
        right = items * rng.standard_normal((graph.size, count))
        for column in range(0, count, 50):  # bounds the memory that a million comparisons take
            noise = rng.standard_normal((len(comparisons), min(50, count - column)))
            right[:, column : column + 50] += graph.incidence.T @ (comparisons * noise)
        shared = self.loadings[:, :, k].T @ rng.standard_normal((len(self.loadings), count))
        return graph.centre(self._solve(graph, k, right)) + shared

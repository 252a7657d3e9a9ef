"""Expectation propagation over the comparison graph, for several independent columns of scores at once.

Each distinct pair sends a normal message to each of its two texts. Leaving one pair's messages out gives what
the other comparisons say of its texts, which is what lets a decision be predicted without its own evidence.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from featurechoice.inference.design.graph import Graph
from featurechoice.model.overall import normal_nodes

_STEP = 0.7

LogLikelihood = Callable[[np.ndarray], np.ndarray]  # of gaps shaped (comparisons, nodes, columns)


@dataclass(frozen=True)
class Pairs:
    """The distinct pairs of a graph. Repeats of a pair, in either order, speak with one voice."""

    graph: Graph

    @cached_property
    def ends(self) -> np.ndarray:
        return np.stack([self.graph.distinct[0].first, self.graph.distinct[0].second])

    @cached_property
    def of_row(self) -> np.ndarray:
        return self.graph.distinct[1]

    @cached_property
    def reversed(self) -> np.ndarray:
        """Per comparison, whether it shows its pair's second end first."""
        return self.graph.first > self.graph.second

    @cached_property
    def to_items(self) -> sparse.csr_array:
        return adder(self.ends.ravel(), self.graph.size)

    @cached_property
    def from_rows(self) -> sparse.csr_array:
        return adder(self.of_row, self.ends.shape[1])


@dataclass(frozen=True)
class Messages:
    """`natural` holds precision and precision times mean, shaped (2, ends, pairs, columns)."""

    pairs: Pairs
    natural: np.ndarray
    log_evidence: np.ndarray  # (columns,) as of the last sweep

    @classmethod
    def silent(cls, pairs: Pairs, columns: int) -> Self:
        return cls(pairs, np.zeros((2, *pairs.ends.shape, columns)), np.zeros(columns))

    @cached_property
    def totals(self) -> np.ndarray:
        """(2, items, columns): all that the comparisons say of each text."""
        count = self.pairs.ends.size
        return np.stack([self.pairs.to_items @ part.reshape(count, -1) for part in self.natural])

    def from_others(self) -> np.ndarray:
        """(2, comparisons, ends, columns): what the other pairs say of each comparison's two texts."""
        others = (self.totals[:, self.pairs.ends] - self.natural)[:, :, self.pairs.of_row]
        return np.where(self.pairs.reversed[:, None], others[:, ::-1], others).swapaxes(1, 2)

    def without(self, rows: np.ndarray) -> Self:
        """Silence the pairs of these comparisons."""
        heard = self.pairs.from_rows @ rows.astype(float) == 0
        return type(self)(self.pairs, self.natural * heard[:, None], self.log_evidence)

    def swept(self, mean: np.ndarray, variance: np.ndarray, likelihood: LogLikelihood, nodes: int) -> Self:
        """One damped update of every message, under the given prior of each text and column."""
        pairs, (points, weights) = self.pairs, normal_nodes(nodes)
        prior = np.stack(np.broadcast_arrays(1 / variance, mean / variance))
        posterior = prior + self.totals
        cavity = posterior[:, pairs.ends] - self.natural
        means, variances = cavity[1] / cavity[0], 1 / cavity[0]
        sd = np.sqrt(variances.sum(axis=0))
        gaps = (means[0] - means[1])[:, None] + sd[:, None] * points[:, None]
        by_row = likelihood(gaps[pairs.of_row] * np.where(pairs.reversed, -1, 1)[:, None, None])
        logs = (pairs.from_rows @ by_row.reshape(len(by_row), -1)).reshape(gaps.shape)
        top = logs.max(axis=1)
        mass = np.exp(logs - top[:, None])
        total, first, second = (np.einsum("q,eqk->ek", weights * points**power, mass) for power in range(3))
        moved = first / total
        narrowed = np.clip(1 - second / total + moved**2, 0, 0.99)
        precision = 1 / (variances * (1 - variances / sd**2 * narrowed))
        means = means + np.array([1, -1])[:, None, None] * variances / sd * moved
        fresh = np.stack([precision, precision * means]) - cavity
        evidence = (np.log(total) + top).sum(axis=0) + (_log_mass(posterior) - _log_mass(prior)).sum(axis=0)
        evidence += (_log_mass(cavity) - _log_mass(posterior)[pairs.ends]).sum(axis=(0, 1))
        return type(self)(pairs, self.natural + _STEP * (fresh - self.natural), evidence)


def adder(groups: np.ndarray, count: int) -> sparse.csr_array:
    """The matrix that sums rows by their group."""
    rows = np.arange(len(groups))
    return sparse.csr_array((np.ones(len(groups)), (groups, rows)), shape=(count, len(groups)))


def _log_mass(natural: np.ndarray) -> np.ndarray:
    return (natural[1] ** 2 / natural[0] - np.log(natural[0])) / 2

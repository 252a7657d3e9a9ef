"""The comparison graph: who was compared with whom."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

DENSE_ITEMS = 600  # a larger component is never factorised
_PACKED_ITEMS = 200  # small components share one matrix of about this size


@dataclass(frozen=True)
class Graph:
    """`size` items and one edge per comparison."""

    first: np.ndarray
    second: np.ndarray
    size: int

    @cached_property
    def incidence(self) -> sparse.csr_array:
        """Comparisons by items: multiplies scores into gaps."""
        count = len(self.first)
        ends = np.column_stack([self.first, self.second]).ravel()
        signs = np.tile([1.0, -1.0], count)
        return sparse.csr_array((signs, ends, np.arange(0, 2 * count + 1, 2)), shape=(count, self.size))

    @cached_property
    def components(self) -> np.ndarray:
        """A label per item, equal for items that a chain of comparisons links."""
        links = sparse.coo_array((np.ones(len(self.first)), (self.first, self.second)), (self.size,) * 2)
        return connected_components(links, directed=False)[1]

    @cached_property
    def members(self) -> list[np.ndarray]:
        """The items of each component."""
        return _groups(self.components)

    @cached_property
    def freedom(self) -> np.ndarray:
        """Each item's share of the degrees of freedom, since its component's shift is not identified."""
        return 1 - 1 / np.bincount(self.components)[self.components]

    def folds(self, count: int, seed: int) -> np.ndarray:
        """A fold per comparison. Repeats of a pair share one, so that none predicts itself."""
        edges = self.distinct[1]
        return np.random.default_rng(seed).permutation(edges.max() + 1)[edges] % count

    @cached_property
    def distinct(self) -> tuple["Graph", np.ndarray]:
        """The graph without repeated pairs, and each comparison's edge in it."""
        low, high = np.minimum(self.first, self.second), np.maximum(self.first, self.second)
        keys, edge = np.unique(low.astype(np.int64) * self.size + high, return_inverse=True)
        return Graph(keys // self.size, keys % self.size, self.size), edge

    @cached_property
    def parts(self) -> list[tuple[np.ndarray, np.ndarray, "Graph"]]:
        """Unlinked pieces to solve one by one: their items, their comparisons and their own graph."""
        sizes = np.bincount(self.components)
        large = sizes > _PACKED_ITEMS
        packed = np.cumsum(sizes * ~large) // _PACKED_ITEMS
        part = np.unique(np.where(large, -1 - np.arange(len(sizes)), packed), return_inverse=True)[1]
        label, local, parts = part[self.components], np.empty(self.size, int), []
        for items, rows in zip(_groups(label), _groups(label[self.first]), strict=True):
            local[items] = np.arange(len(items))
            parts.append((items, rows, Graph(local[self.first[rows]], local[self.second[rows]], len(items))))
        return parts

    @cached_property
    def _averager(self) -> sparse.csr_array:
        share = 1 / np.bincount(self.components)[self.components]
        return sparse.csr_array((share, (self.components, np.arange(self.size))))

    def centre(self, values: np.ndarray) -> np.ndarray:
        """Subtract each component's mean along the first axis."""
        if len(self.members) == 1:
            return values - values.mean(axis=0)
        means = self._averager @ values.reshape(self.size, -1)
        return values - means[self.components].reshape(values.shape)

    def degree(self, first: np.ndarray, second: np.ndarray | None = None) -> np.ndarray:
        """Each item's sum of one weight per comparison, or of one for each of its ends."""
        second = first if second is None else second
        return np.bincount(self.first, first, self.size) + np.bincount(self.second, second, self.size)

    def matrix(self, first: np.ndarray, second: np.ndarray, between: np.ndarray) -> sparse.csr_array:
        """The sum of a symmetric 2 by 2 matrix per comparison. (w, w, -w) gives the Laplacian."""
        diagonal = np.arange(self.size)
        rows, columns = np.r_[self.first, self.second, diagonal], np.r_[self.second, self.first, diagonal]
        return sparse.csr_array((np.r_[between, between, self.degree(first, second)], (rows, columns)))

    def dense_matrix(self, first: np.ndarray, second: np.ndarray, between: np.ndarray) -> np.ndarray:
        """The same as an array, without the cost of building a sparse matrix."""
        links = np.bincount(self._cells, np.tile(between, 2), self.size**2).reshape(self.size, -1)
        np.fill_diagonal(links, self.degree(first, second))
        return links

    @cached_property
    def _cells(self) -> np.ndarray:
        return np.r_[self.first * self.size + self.second, self.second * self.size + self.first]


def graph_of(pairs: pd.DataFrame) -> tuple[pd.Index, Graph]:
    """The sorted ids in `first` and `second`, and the graph over their positions."""
    codes, ids = pd.factorize(pd.concat([pairs["first"], pairs["second"]]), sort=True)
    return pd.Index(ids, name="item"), Graph(codes[: len(pairs)], codes[len(pairs) :], len(ids))


def _groups(labels: np.ndarray) -> list[np.ndarray]:
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])

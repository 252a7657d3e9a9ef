"""One feature's score block, the comparisons' information plus each score's own: solves, variances, kappa."""

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.linalg import cg, eigsh, lobpcg

from featurechoice.errors import FeatureChoiceError
from featurechoice.inference.design.graph import DENSE_ITEMS, Graph
from featurechoice.inference.laplace.information import at_ends

_SINGULAR = (
    "The scores' information is singular: some item is not tied to the rest. Use a larger ridge, or auto."
)


class _Dense:
    """Exact, by a Cholesky factorisation."""

    def __init__(self, graph: Graph, weights: np.ndarray, precision: np.ndarray) -> None:
        self.graph, self.weights = graph, weights
        matrix = graph.dense_matrix(*at_ends(weights))
        matrix[np.diag_indices(graph.size)] += precision
        if not precision.any():  # pins each component's shift, which centring then removes
            matrix += graph.components[:, None] == graph.components
        factor, failed = lapack.dpotrf(matrix.T, overwrite_a=True)
        if failed:
            raise FeatureChoiceError(_SINGULAR)
        root = lapack.dtrtri(factor, overwrite_c=True)[0]
        self.inverse = root @ root.T

    def solve(self, right: np.ndarray) -> np.ndarray:
        return self.inverse @ right

    def variances(self, meat: np.ndarray, centred: bool) -> tuple[np.ndarray, np.ndarray, float]:
        centre = self.graph.centre if centred else np.asarray
        half = centre(self.inverse)
        sandwich = np.einsum("ij,ij->i", half @ self.graph.dense_matrix(meat, meat, -meat), half)
        return centre(half.T).diagonal(), sandwich, 0.0

    def eigenvalues(self) -> list[tuple[float, float]]:
        members, laplacian = self.graph.members, self.graph.dense_matrix(*at_ends(self.weights[:1]))
        blocks = [laplacian] if len(members) == 1 else [laplacian[np.ix_(m, m)] for m in members]
        spectra = [np.linalg.eigvalsh(block) for block in blocks]
        return [(spectrum[1], spectrum[-1]) for spectrum in spectra]


class _MatrixFree:
    """For one large component, whose factorisation would fill in."""

    def __init__(self, graph: Graph, weights: np.ndarray, precision: np.ndarray) -> None:
        (self.graph, self.edge), self.precision = graph.distinct, precision
        if len(weights) > 1:  # the distinct edges run from the lower position to the higher
            weights = weights * np.where(graph.first < graph.second, 1, [[1], [-1], [1]])
        self.weights = np.stack([np.bincount(self.edge, part) for part in weights])

    @cached_property
    def _system(self) -> tuple[sparse.csr_array, sparse.dia_array]:
        matrix = (self.graph.matrix(*at_ends(self.weights)) + sparse.diags_array(self.precision)).tocsr()
        return matrix, sparse.diags_array(1 / matrix.diagonal())

    def solve(self, right: np.ndarray) -> np.ndarray:
        matrix, jacobi = self._system
        solution = np.empty_like(right)
        for index, column in enumerate(np.ascontiguousarray(right.T)):
            solution[:, index], failed = cg(matrix, column, M=jacobi, rtol=1e-6)
            if failed:
                raise FeatureChoiceError(_SINGULAR)
        return solution

    def variances(self, meat: np.ndarray, centred: bool) -> tuple[np.ndarray, np.ndarray, float]:
        """Gaussian belief propagation: exact on a tree, and a sparse random graph is one locally.

        The sandwich diagonal is minus the derivative of the inverse's diagonal as the weights move along
        `meat`, so each message carries its derivative. Exact solves for a few items measure the error.
        """
        size, ends = self.graph.size, np.stack([self.graph.first, self.graph.second])
        *at_each, between = at_ends(self.weights)
        own, meat = np.stack(at_each) + 1e-300, np.bincount(self.edge, meat)
        messages, slopes = own, np.stack([meat] * 2)  # into each end of each edge
        total = np.full(size, np.inf)
        for _ in range(200):
            before, total = total, self.precision + np.bincount(ends.ravel(), messages.ravel(), size)
            total_slope = np.bincount(ends.ravel(), slopes.ravel(), size)
            if np.max(before / total) < 1 + 1e-3:
                break
            cavity, cavity_slope = (total[ends] - messages)[::-1], (total_slope[ends] - slopes)[::-1]
            follows = -between / (own[::-1] + cavity)  # how far the other end moves with this one
            messages, slopes = own + between * follows, (1 - follows) ** 2 * meat + follows**2 * cavity_slope
        checked = np.argsort(total)[[0, size // 2, -1]]
        contrasts = (np.arange(size)[:, None] == checked) - centred / size
        exact = np.sum(contrasts * self.solve(contrasts), axis=0)
        return 1 / total, total_slope / total**2, float(np.max(np.abs((total[checked] * exact) ** -0.5 - 1)))

    def eigenvalues(self) -> list[tuple[float, float]]:
        """Lanczos and LOBPCG, started at the best- and worst-connected items, where the extremes sit."""
        laplacian = self.graph.matrix(*at_ends(self.weights[:1]))
        degree = laplacian.diagonal()
        if degree.min() <= 0:
            return [(0.0, degree.max())]
        order, start = np.argsort(degree), np.random.default_rng(0).normal(0, 1e-4, (len(degree), 3))
        start[order[[0, 1, -1]], [0, 1, 2]] = 1
        largest = eigsh(laplacian, 1, which="LA", v0=start[:, 2], tol=1e-3, return_eigenvectors=False)
        smallest = lobpcg(
            laplacian,
            start[:, :2],
            M=sparse.diags_array(1 / degree),
            Y=np.ones((len(degree), 1)),
            largest=False,
            tol=0.02 * degree.min(),
            maxiter=100,
        )[0]
        return [(smallest.min(), largest[0])]


class ScoreBlock:
    """The block over all compared texts, solved part by part. `weights` are one feature's
    `Information.weights`."""

    def __init__(self, graph: Graph, weights: np.ndarray, precision: np.ndarray) -> None:
        self._parts = [
            (
                items,
                rows,
                (_Dense if part.size <= DENSE_ITEMS else _MatrixFree)(
                    part, weights[:, rows].astype(float), precision[items]
                ),
            )
            for items, rows, part in graph.parts
        ]
        self._size = graph.size

    def solve(self, right: np.ndarray) -> np.ndarray:
        """The inverse times columns of item values."""
        solution = np.empty_like(right)
        for items, _, part in self._parts:
            solution[items] = part.solve(right[items])
        return solution

    def variances(self, meat: np.ndarray, centred: bool) -> tuple[np.ndarray, np.ndarray, float]:
        """Laplace and sandwich variances of the scores, and the relative error of their roots."""
        laplace, sandwich, worst = np.empty(self._size), np.empty(self._size), 0.0
        for items, rows, part in self._parts:
            laplace[items], sandwich[items], error = part.variances(meat[rows].astype(float), centred)
            worst = max(worst, error)
        return laplace, sandwich, worst

    def kappa(self) -> float:
        """Largest over second-smallest eigenvalue of the unpenalised block, in the worst component."""
        pairs = [pair for _, _, part in self._parts for pair in part.eigenvalues()]
        return max(high / low if low > 1e-13 * high else np.inf for low, high in pairs)

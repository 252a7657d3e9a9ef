"""A problem's objective, ready to evaluate: padded, on the devices, and with units that make it round."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import jax
import numpy as np

from featurechoice.inference.design.problem import Problem
from featurechoice.inference.devices import bucket, chunked, pad, padded_width, place, repeat_last
from featurechoice.inference.optimise import grid
from featurechoice.inference.optimise.objective import Beliefs, Data, Family, Point, value_and_gradient

PROBE = 1e-5  # the step of a finite difference of the gradient
# Texts that are only read alone say little about the parameters, so a sample of them serves. Prior terms are
# the exception. The rest are scored afterwards, under the same parameters.
_SAMPLE, _SAMPLE_WITH_TERMS = 300, 5000


class Value(NamedTuple):
    objective: float
    gradient: Point
    beliefs: Beliefs


class Frame(NamedTuple):
    """Units for a point's cells in which each has about unit curvature, given all else."""

    scale: np.ndarray
    shear: np.ndarray | float = 0.0  # how the first row of cells moves with the second
    # On the grid the second row is a precision. A search moves its logarithm, since below 0 it would make a
    # score leap to the grid's edge.
    growth: np.ndarray | None = None

    def at(self, cells: np.ndarray) -> "Frame":
        """The units that `moved` has when it reaches these cells."""
        return (
            self
            if self.growth is None
            else Frame(np.stack([self.scale[0], self.growth * cells[1]]), self.shear)
        )

    def moved(self, cells: np.ndarray, units: np.ndarray) -> np.ndarray:
        if self.growth is None:
            return cells + self.step(units)
        change = cells[1] * np.expm1(self.growth * units[1])
        return cells + np.stack([self.scale[0] * units[0] + self.shear * change, change])

    def step(self, units: np.ndarray) -> np.ndarray:
        moved = self.scale * units
        moved[0] += self.shear * moved[-1]
        return moved

    def slope(self, gradient: np.ndarray) -> np.ndarray:
        found = self.scale * gradient
        found[-1] += self.scale[-1] * self.shear * gradient[0]
        return found


@dataclass(frozen=True, eq=False)
class Surface:
    """`sample` holds the positions of the texts that take part, the compared ones first."""

    problem: Problem
    family: Family
    sample: np.ndarray
    data: Data

    @classmethod
    def of(cls, problem: Problem, width: int = 0) -> Self:
        """Padding the features to `width` reuses a wider fit's compiled code."""
        tables, features, sample = problem.tables, len(problem.tables.features), _sample(problem)
        family: Family = "points" if problem.exact else "grid" if tables.linked else "normals"
        height, width = bucket(len(sample), 64), max(width, padded_width(features))
        local = np.full(len(tables.ids), -1)
        local[sample] = np.arange(len(sample))
        flat_priors = problem.exact and problem.options.backend == "mle"
        flat = np.array([[row.vague and flat_priors] for row in problem.rows], bool).reshape(-1, 1)
        live = pad(np.ones(features), width)
        data = Data(
            chunks=chunked(problem.pairs, width),
            readings=tuple(
                grid.tabulate(seen, local[read], height, width)
                for seen, read in zip(problem.readings, problem.read, strict=True)
            ),
            texts=problem.texts._replace(
                terms={name: pad(a[sample], height, a.shape[1]) for name, a in problem.texts.terms.items()},
                spread=repeat_last(problem.texts.spread, width),
            ),
            priors=problem.priors,
            prior_weight=~flat * live / np.where(problem.priors.shared, features, 1),
            live=live,
            freedom=pad(np.ones(len(sample)) if tables.linked else tables.graph.freedom, height)[:, None],
            components=np.r_[tables.components[sample], np.full(height - len(sample), height)].astype(
                np.int32
            ),
            information=np.zeros((len(problem.rows), width)),
        )
        with jax.enable_x64(True):
            return cls(problem, family, sample, place(data, width))

    @property
    def shape(self) -> tuple[int, int]:
        """Texts by features, with padding."""
        return len(self.data.freedom), len(self.data.live)

    def changed(self, **parts: np.ndarray) -> Self:
        with jax.enable_x64(True):
            return replace(self, data=self.data._replace(**place(parts, self.shape[1])))

    def __call__(self, x: Point) -> Value:
        with jax.enable_x64(True):
            found = value_and_gradient(x, self.data, self.problem.density, self.family)
        (objective, beliefs), gradient = jax.tree.map(np.asarray, found)
        return Value(float(objective), gradient, beliefs)

    def real(self, array: np.ndarray) -> np.ndarray:
        """Without the padding of its last two axes, texts and features."""
        return array[..., : len(self.sample), : len(self.problem.tables.features)]

    def curvature(self, x: Point, at: Value) -> np.ndarray:
        """(T, T, K) among the parameters, given all else. A shared one's is split among its copies."""
        found = np.empty((len(x.parameters), *x.parameters.shape))
        for row, unit in enumerate(PROBE * np.eye(len(found))[:, :, None]):
            moved = self(x._replace(parameters=x.parameters + unit))
            found[row] = (moved.gradient.parameters - at.gradient.parameters) / PROBE
        return found


def _sample(problem: Problem) -> np.ndarray:
    """The compared texts, and of the others those read more than once, and a random few."""
    compared, size = problem.tables.graph.size, len(problem.tables.ids)
    room = _SAMPLE_WITH_TERMS if problem.texts.terms else _SAMPLE
    if size - compared <= room or problem.options.backend == "nuts":
        return np.arange(size)
    readings = np.zeros(size)
    for seen, read in zip(problem.readings, problem.read, strict=True):
        np.add.at(readings, read, np.prod(seen.values.shape[2:]))
    others = compared + np.random.default_rng(0).permutation(size - compared)
    return np.r_[:compared, np.union1d(others[:room], others[readings[others] > 1][:room])]

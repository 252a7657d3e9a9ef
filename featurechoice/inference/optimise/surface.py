"""A problem's objective, ready to evaluate: padded, on the devices, and with units that make it round."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from operator import itemgetter
from typing import NamedTuple, Self

import jax
import numpy as np

from featurechoice.inference import devices
from featurechoice.inference.design.problem import Problem
from featurechoice.inference.devices import A, B, bucket, on_each_core, pad, padded_width, place, repeat_last
from featurechoice.inference.optimise.objective import Beliefs, Data, Family, Point, Share, value_and_gradient
from featurechoice.inference.optimise.readings import Readings

PROBE = 2**-12  # the step of a finite difference of the gradient, which has single precision
_WORK = {"points": 5, "normals": 100, "grid": 100}  # per cell in a usual fit, in evaluations at five nodes
_SHARED_CELLS, _MOST_SHARES = 200_000, 4  # from this size, the cores divide each evaluation among them
# Texts that are only read alone say little about the parameters, so a sample of them serves. Prior terms are
# the exception. The rest are scored afterwards, under the same parameters.
_SAMPLE, _SAMPLE_WITH_TERMS = 300, 5000


class Value(NamedTuple):
    objective: float
    gradient: Point
    beliefs: Beliefs
    table: np.ndarray  # of the readings, at these parameters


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
    shares: tuple[Share, ...]
    readings: Readings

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
        readings = Readings.of(problem, local, height, width)
        count = _shares(problem)
        pairs = problem.pairs if problem.exact else devices.in_single_precision(problem.pairs)
        chunks = devices.chunked(pairs, width, count)
        shares = tuple(
            Share(jax.tree.map(itemgetter(slice(first, None, count)), chunks), np.array(1 / count))
            for first in range(count)
        )
        data = Data(
            readings=readings.index,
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
            return cls(problem, family, sample, place(data, width), place(shares, width), readings)

    @property
    def shape(self) -> tuple[int, int]:
        """Texts by features, with padding."""
        return len(self.data.freedom), len(self.data.live)

    def changed(self, **parts: np.ndarray) -> Self:
        with jax.enable_x64(True):
            return replace(self, data=self.data._replace(**place(parts, self.shape[1])))

    def __call__(self, x: Point, same_parameters: Value | None = None) -> Value:
        """Given the value at a point with the same parameters, their slopes leave out the readings' part."""
        whole = same_parameters is None
        table = self.readings.table(x.parameters) if same_parameters is None else same_parameters.table
        tops = table.max(axis=1, keepdims=True)  # taken out, so that no product of readings underflows
        evaluate = value_and_gradient.for_work(_WORK[self.family] * self.problem.tables.verdicts.size)

        def of_share(share: Share) -> tuple:
            with jax.enable_x64(True):
                given = x, table - tops, np.bool_(whole), self.data, share
                return jax.tree.map(np.asarray, evaluate(*given, self.problem.density, self.family))

        found = list((on_each_core if len(self.shares) > 1 else map)(of_share, self.shares))
        objective, (gradient, by_table) = jax.tree.map(
            lambda *parts: reduce(np.add, parts), *((value, slopes) for (value, _), slopes in found)
        )
        if whole:
            added = self.readings.slopes(x.parameters, by_table)
            gradient = gradient._replace(parameters=gradient.parameters + added)
        return Value(float(objective - self.readings.uses @ tops[:, 0]), gradient, found[0][0][1], table)

    def real(self, array: np.ndarray) -> np.ndarray:
        """Without the padding of its last two axes, texts and features."""
        return array[..., : len(self.sample), : len(self.problem.tables.features)]

    def curvature(self, x: Point, at: Value) -> np.ndarray:
        """(T, T, K) among the parameters, given all else. A shared one's is split among its copies."""

        def along(unit: np.ndarray) -> np.ndarray:
            moved = self(x._replace(parameters=x.parameters + PROBE * unit))
            return (moved.gradient.parameters - at.gradient.parameters) / PROBE

        return np.array(list(side_by_side(self.problem, along, np.eye(len(x.parameters))[:, :, None])))


def side_by_side(problem: Problem, work: Callable[[A], B], jobs: Iterable[A]) -> Iterator[B]:
    """`map` for work that evaluates a surface: a job per core, unless one evaluation uses them all."""
    return map(work, jobs) if _shares(problem) > 1 else on_each_core(work, jobs)


def _shares(problem: Problem) -> int:
    large = problem.tables.verdicts.size >= _SHARED_CELLS and jax.default_backend() == "cpu"
    return min(devices.CORES, _MOST_SHARES) if large else 1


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

"""Find the estimate: rounds of L-BFGS, each in coordinates fitted to the curvature where it starts."""

from dataclasses import dataclass
from functools import cached_property

import jax
import numpy as np

from featurechoice.inference.design.problem import Problem
from featurechoice.inference.devices import pad, repeat_last
from featurechoice.inference.laplace.information import information
from featurechoice.inference.optimise.lbfgs import Blocks, minimise
from featurechoice.inference.optimise.memory import Memory
from featurechoice.inference.optimise.objective import Beliefs, Point
from featurechoice.inference.optimise.surface import Frame, Surface, Value
from featurechoice.inference.progress import progress
from featurechoice.model.priors import HIGHEST_LOADING, LOADING, LOG_SPREAD, SCORES, ScorePrior

TOLERANCE = {"points": 5e-5, "normals": 5e-3, "grid": 3e-2}  # in standard errors
_NEGLIGIBLE = (
    0.003  # log evidence per feature. On the grid, a few split scores can keep a slope that gains nothing
)
_ROUNDS = (8, 25, 40, 80)  # iterations before the coordinates are refreshed; the last repeats
_LONGEST_STEP = 6.0  # in standard errors; a parameter also moves by at most 1


@dataclass(frozen=True)
class Estimate:
    """The optimum."""

    surface: Surface
    point: Point
    value: Value
    frame: Frame
    curvature: np.ndarray  # (T, T, K), padded
    held: np.ndarray  # (T,) parameters that were given, not fitted
    converged: bool
    largest_slope: float
    iterations: int

    @property
    def problem(self) -> Problem:
        return self.surface.problem

    @property
    def parameters(self) -> np.ndarray:
        return self.point.parameters[:, : len(self.problem.tables.features)]

    @property
    def mean(self) -> np.ndarray:
        """Of the scores of the surface's sample of texts."""
        return self.surface.real(self.value.beliefs.mean)

    @property
    def variance(self) -> np.ndarray | None:
        """Each score's, given the others."""
        variance = self.value.beliefs.variance
        return None if variance is None else self.surface.real(variance)

    @property
    def texts(self) -> np.ndarray:
        return self.point.texts[:, : len(self.surface.sample)]

    @cached_property
    def prior(self) -> ScorePrior:
        """Per feature, without the mean."""
        return ScorePrior(0.0, *(part[: self.parameters.shape[1]] for part in self.value.beliefs.prior[1:]))

    @property
    def memory(self) -> Memory:
        point = self.surface.real(self.point.cells), self.parameters, self.texts
        return Memory.of(self.surface, point)


def estimate(
    problem: Problem,
    memory: Memory | None = None,
    *,
    width: int = 0,
    held: np.ndarray | None = None,
    tolerance: float | None = None,
) -> Estimate:
    """Minimise the objective. The `held` parameters keep their values in `problem.start`."""
    surface, options = Surface.of(problem, width), problem.options
    (height, width), features = surface.shape, len(problem.tables.features)
    held = np.zeros(len(problem.rows), bool) if held is None else held
    start = first_guess(surface)
    known = np.zeros(features, bool) if memory is None else memory.recall(surface, start)
    parameters = np.where(problem.priors.shared, start.parameters[:, [known.argmax()]], start.parameters)
    parameters, warm = np.where(held[:, None], problem.start, parameters), known.any()
    x = Point(pad(start.cells, height, width), repeat_last(parameters, width), pad(start.texts, height))
    at = surface(x)
    del start
    if not warm and (row := problem.row(SCORES, LOADING)) is not None and not held[row]:
        x.parameters[row, :features], x.texts[2, : len(surface.sample)] = _first_factor(
            surface.real(at.beliefs.mean)
        )
        at = surface(x)
    tolerance = tolerance or TOLERANCE[surface.family]
    grouped = problem.priors.sd_from.any(axis=1, keepdims=True)
    done, curvature = 0, np.zeros((len(held), len(held), width))
    show = progress("Fitting", problem.tables.verdicts.size)
    for round_ in range(int(warm), options.max_iterations + 1):
        if not held.all() and (round_ in (0, 2) or round_ == warm or grouped.any()):
            curvature = surface.curvature(x, at)
        if grouped.any():
            own = np.einsum("aak->ak", curvature)
            own = np.where(problem.priors.shared, own.sum(axis=1, keepdims=True), own)
            prior = np.exp(-2 * problem.priors.at(x.parameters)[1])
            surface = surface.changed(information=grouped * np.maximum(own - prior, 0))
            at = surface(x)
        walk = _Walk(surface, x, at, _frame(surface, x, at.beliefs), curvature, held)
        allowed = min(_ROUNDS[min(round_, len(_ROUNDS) - 1)], options.max_iterations - done)
        with jax.enable_x64(True):
            found = minimise(
                walk,
                walk.limits,
                optimizer=options.optimizer,
                tolerance=tolerance,
                single=surface.family != "points",
                iterations=allowed,
                negligible=_NEGLIGIBLE * features * (surface.family == "grid"),
            )
        x, at, done = *walk.visit(found.position), done + found.iterations
        show(f"{done} iterations, slope {found.largest_slope:.1g} of {tolerance:.1g}")
        converged = found.converged
        settled = converged and ((round_ > 0 and not grouped.any()) or found.iterations <= 1)
        if settled or done >= options.max_iterations or found.iterations <= 1:
            break
    frame = _frame(surface, x, at.beliefs) if surface.family != "points" else walk.frame
    return Estimate(surface, x, at, frame, curvature, held, converged, found.largest_slope, done)


class _Walk:
    """The surface around a point, as two blocks: a column per feature, and one for all that they share."""

    def __init__(
        self,
        surface: Surface,
        origin: Point,
        at: Value,
        frame: Frame,
        curvature: np.ndarray,
        held: np.ndarray,
    ) -> None:
        self.surface, self.origin, self.frame = surface, origin, frame
        self._same_parameters = at if held.all() else None
        shared, live = surface.problem.priors.shared, np.asarray(surface.data.live)
        self.own = _whitening(curvature.T, ~shared[:, 0] & ~held) * live[:, None, None]
        self.common = _whitening((curvature @ live)[None], shared[:, 0] & ~held)
        self.texts = np.zeros(origin.texts.shape)
        if at.beliefs.readings is not None:
            self.texts[0], self.texts[1] = np.exp(origin.texts[1]), 0.7
            self.texts[2] = np.sqrt(at.beliefs.readings.impression_variance[:, 0])
        self.limits = tuple(
            np.concatenate(
                [np.full(shape, _LONGEST_STEP), 1 / np.abs(roots).max(axis=1, initial=0.01).T],
                dtype=np.float32,
            )
            for shape, roots in (
                ((frame.scale.size // len(live), len(live)), self.own),
                ((self.texts.size, 1), self.common),
            )
        )
        self._last: tuple[Blocks | None, Point, Value] = (None, origin, at)

    def visit(self, position: Blocks) -> tuple[Point, Value]:
        if position is not self._last[0] and (self._last[0] is not None or any(map(np.any, position))):
            (cells, own), (texts, common) = (
                np.split(block, [len(block) - len(self.origin.parameters)]) for block in position
            )
            x = Point(
                self.frame.moved(self.origin.cells, cells.reshape(self.origin.cells.shape)),
                self.origin.parameters + np.einsum("kab,bk->ak", self.own, own) + self.common[0] @ common,
                self.origin.texts + self.texts * texts.reshape(3, -1),
            )
            del self._last  # before a large surface's next value is made
            self._last = position, x, self.surface(x, self._same_parameters)
        return self._last[1:]

    def __call__(self, position: Blocks) -> tuple[float, Blocks]:
        x, (objective, (cells, parameters, texts), *_) = self.visit(position)
        return objective, (
            np.concatenate(
                [*self.frame.at(x.cells).slope(cells), np.einsum("kab,ak->bk", self.own, parameters)],
                dtype=np.float32,
            ),
            np.r_[(self.texts * texts).ravel(), parameters.sum(axis=1) @ self.common[0]][:, None],
        )


def _whitening(curvatures: np.ndarray, free: np.ndarray) -> np.ndarray:
    """For each of a stack of Hessians, directions of unit curvature that move only the free parameters."""
    values, vectors = np.linalg.eigh((curvatures + curvatures.swapaxes(1, 2)) / 2 * np.outer(free, free))
    return free[:, None] * vectors * np.maximum(np.abs(values), 0.5)[:, None] ** -0.5


def _frame(surface: Surface, x: Point, beliefs: Beliefs) -> Frame:
    problem, freedom = surface.problem, np.asarray(surface.data.freedom)
    real = (freedom > 0) * np.asarray(surface.data.live)
    if beliefs.readings is not None:  # as if each reading were normal
        real[problem.tables.graph.size :] = 0
        variance = beliefs.readings.variance + 0.002
        growth = real * np.minimum(1 / (variance * x.cells[1] + 1e-9), 0.7)
        return Frame(real * np.stack([variance**-0.5, 1 / variance]), beliefs.readings.mean, growth)
    if beliefs.variance is not None:
        return Frame(
            real * np.sqrt(np.stack(np.broadcast_arrays(beliefs.variance, 0.5)) / np.maximum(freedom, 0.5))
        )
    features = len(problem.tables.features)
    weights = information(problem, surface.real(beliefs.mean), None, x.parameters[:, :features]).weights[0]
    diagonal = abs(problem.tables.graph.incidence.T) @ weights + problem.texts.spread**-2
    return Frame(pad(np.maximum(diagonal, 1e-3)[None] ** -0.5, *surface.shape))


def first_guess(surface: Surface) -> Point:
    """Scores from net wins, or on the grid from the readings alone."""
    problem, size = surface.problem, len(surface.sample)
    parameters, texts, tables = problem.start.copy(), np.zeros((3, size)), problem.tables
    if surface.family == "grid":
        cited = abs(tables.graph.incidence.T) @ np.abs(tables.signs)
        cells = pad(np.stack([0 * cited, 0.2 + 0.5 * cited]), size, len(tables.features))
        return Point(cells, parameters, texts)
    incidence = tables.graph.incidence.T
    cited = abs(incidence) @ np.abs(tables.signs)
    scores = tables.centre(2 * (incidence @ tables.signs) / (cited + 1 + (problem.options.fixed_ridge or 1)))
    if surface.family == "points":
        return Point(scores[None], parameters, texts)
    parameters[problem.row(SCORES, LOG_SPREAD)] = np.log(scores.var(axis=0) + 0.5) / 2
    return Point(np.stack([scores, -np.log(cited / 2 + 1) / 2]), parameters, texts)


def _first_factor(readings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Loadings and impressions from the first principal component: at 0, no loading has a slope."""
    standard = (readings - readings.mean(axis=0)) / (readings.std(axis=0) + 1e-6)
    values, vectors = np.linalg.eigh(standard.T @ standard / len(standard))
    leading = vectors[:, -1] * (1 if vectors[:, -1].sum() >= 0 else -1) * np.sqrt(max(values[-1] - 1, 0.1))
    return np.arctanh(leading.clip(-0.85, 0.85) / HIGHEST_LOADING), standard @ leading / (
        1 + leading @ leading
    )

"""Preconditioned L-BFGS from jaxopt or optax. The only module that imports either."""

import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from featurechoice.inference.devices import place
from featurechoice.model.compiling import jit
from featurechoice.model.likelihood import Array

Objective = Callable[[Array, Any], Array]
_HISTORY = 8
_SMALLEST_STEP = 1e-8


class Frame(NamedTuple):
    """Coordinates in which the objective is nearly round: x = origin + scale * u + directions . a.

    The directions are redundant. Each moves one column along a valley that no diagonal scaling can see.
    """

    origin: Array  # (rows, K)
    scale: Array  # (rows, K); 0 freezes an entry
    directions: Array  # (count, rows, K)


class Point(NamedTuple):
    """Where the search stands, with the objective's gradient in the frame's coordinates."""

    position: Array
    value: Array
    gradient: Array
    largest_slope: Array
    state: Any


class Minimum(NamedTuple):
    """The end of a search. `largest_slope` is in units of each parameter's own standard error."""

    x: np.ndarray
    value: float
    largest_slope: float
    iterations: int


def minimise(
    objective: Objective, data: Any, frame: Frame, *, optimizer: str, tolerance: float, iterations: int
) -> Minimum:
    """Search from the frame's origin. The libraries' own stopping rules are not relied on."""
    begin, advance = _SEARCHES[optimizer]
    rows, width = frame.origin.shape
    zero, placed = np.zeros((rows + len(frame.directions), width)), place(frame, width)

    def slopes_at(position: np.ndarray) -> np.ndarray:
        return np.asarray(begin(objective, place(position, width), (placed, data)).gradient)[rows:]

    slopes = slopes_at(zero)
    lengths = np.ones_like(slopes)
    for index in range(len(slopes)):  # columns are nearly independent, so one probe measures them all
        probe = zero.copy()
        probe[rows + index] = 1e-3
        curvature = (slopes_at(probe)[index] - slopes[index]) / 1e-3
        lengths[index] = np.maximum(np.abs(curvature), np.maximum(2 * np.abs(slopes[index]), 1)) ** -0.5
    frame = frame._replace(directions=frame.directions * lengths[:, None])
    arguments = (placed._replace(directions=place(frame.directions, width)), data)
    point = begin(objective, place(zero, width), arguments)
    done = 0
    while done < iterations and float(point.largest_slope) > tolerance:
        done += 1
        if (moved := advance(objective, point, arguments)) is None:
            break
        point = moved
    x = _locate(np.asarray(point.position), frame)
    return Minimum(x, float(point.value), float(point.largest_slope), done)


def _locate(position: Array, frame: Frame) -> Array:
    rows = len(frame.origin)
    return (
        frame.origin + frame.scale * position[:rows] + (frame.directions * position[rows:, None]).sum(axis=0)
    )


def _value(objective: Objective, position: Array, arguments: tuple[Frame, Any]) -> Array:
    return objective(_locate(position, arguments[0]), arguments[1])


@cache
def _jaxopt() -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # it says on import that it is unmaintained
        import jaxopt
    return jaxopt


def _jaxopt_solver(function: Callable[..., Array], length: Array) -> Any:
    return _jaxopt().LBFGS(function, stepsize=lambda _: length, history_size=_HISTORY, implicit_diff=False)


@jit("objective")
def _jaxopt_step(objective: Objective, position: Array, state: Any, length: Array, arguments: Any) -> Point:
    position, state = _jaxopt_solver(partial(_value, objective), length).update(position, state, arguments)
    positive = jnp.all(state.rho_history >= 0) & (state.gamma > 0)  # else forget: the objective is not convex
    state = state._replace(
        rho_history=jnp.where(positive, state.rho_history, 0.0), gamma=jnp.where(positive, state.gamma, 0.5)
    )
    return Point(position, state.value, state.grad, jnp.max(jnp.abs(state.grad)), state)


@cache
def _blank_state(shape: tuple[int, ...]) -> Any:
    return jax.eval_shape(_jaxopt_solver(jnp.sum, 1.0).init_state, jax.ShapeDtypeStruct(shape, jnp.float64))


def _jaxopt_start(objective: Objective, position: Array, arguments: Any) -> Point:
    """An update from a blank state has no gradient to follow, so it only evaluates the point."""
    blank = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), _blank_state(position.shape))
    return _jaxopt_step(objective, position, place(blank, position.shape[-1]), np.float64(0), arguments)


def _jaxopt_advance(objective: Objective, point: Point, arguments: Any) -> Point | None:
    """jaxopt's update under a backtracking loop of our own: its line searches triple the compile time."""
    length, ceiling = 1.0, float(point.value) + 1e-13 * abs(float(point.value))
    while length > _SMALLEST_STEP:
        moved = _jaxopt_step(objective, point.position, point.state, np.float64(length), arguments)
        if float(moved.value) <= ceiling:
            return moved
        del moved
        length /= 3
    return None


@jit("objective")
def _optax_start(objective: Objective, position: Array, arguments: Any) -> Point:
    import optax

    value, gradient = jax.value_and_grad(partial(_value, objective))(position, arguments)
    return Point(position, value, gradient, jnp.max(jnp.abs(gradient)), optax.lbfgs().init(position))


@jit("objective")
def _optax_advance(objective: Objective, point: Point, arguments: Any) -> Point:
    import optax

    update, state = optax.lbfgs().update(
        point.gradient,
        point.state,
        point.position,
        value=point.value,
        grad=point.gradient,
        value_fn=lambda position: _value(objective, position, arguments),
    )
    value, gradient = optax.tree.get(state, "value"), optax.tree.get(state, "grad")
    return Point(point.position + update, value, gradient, jnp.max(jnp.abs(gradient)), state)


_SEARCHES = {"jaxopt": (_jaxopt_start, _jaxopt_advance), "optax": (_optax_start, _optax_advance)}

"""L-BFGS from jaxopt or optax, with a memory per column. The only module that imports either.

Features touch one another only through a few shared parameters, and each has valleys of its own, such as
stretching its scores while gamma falls. One memory for all would have to learn them one at a time.
"""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from featurechoice.inference.devices import pad
from featurechoice.model.compiling import jit
from featurechoice.model.numerics import Array

Blocks = tuple[np.ndarray, ...]  # matrices whose columns are nearly independent problems
_HISTORY, _SHORT_HISTORY = 10, 5
_LARGE = 4_000_000  # coordinates, from which the longer history would take a third of a gigabyte
_TRIES = 25
_GENTLE = 0.25
_LEAST_REACH = 1e-3
_COLUMNS = 20  # to a call
_APART = 1e-4  # added to the squared lengths of unit vectors, which rounding could otherwise make dependent


class Minimum(NamedTuple):
    """The end of a search. `largest_slope` is in the units of the coordinates."""

    position: Blocks
    largest_slope: float
    iterations: int
    converged: bool


def minimise(
    function: Callable[[Blocks], tuple[float, Blocks]],
    limits: Blocks,
    *,
    optimizer: str,
    tolerance: float,
    iterations: int,
    negligible: float = 0.0,
    single: bool = False,
) -> Minimum:
    """Search from 0, in coordinates of about unit curvature, moving none by more than its limit in a step.

    It also ends where the slope is gentle and ten steps gained less than `negligible`.
    `single` says that the function sums terms of single precision, whose rounding can hide a small gain.

    The libraries give the direction. Their line searches would triple the time to compile, and their stopping
    rules are not relied on.
    """
    position = tuple(np.zeros(limit.shape) for limit in limits)
    value, gradient = function(position)
    kept = _HISTORY if sum(limit.size for limit in limits) < _LARGE else _SHORT_HISTORY
    histories, reaches = [_History(kept, *limit.shape) for limit in limits], list(map(_Reach, limits))
    step = change = position
    done, values, settled = 0, [value], False
    while done < iterations and _largest(gradient) > tolerance and not settled:
        slot, done = done % kept, done + 1
        for history, *last in zip(histories, step, change, gradient, strict=True):
            history.remember(slot, *last)
        directions = _directions(histories, slot, optimizer)
        step = tuple(reach.within(d) for reach, d in zip(reaches, directions, strict=True))
        for turn in range(_TRIES):
            moved = tuple(map(np.add, position, step))
            new_value, new_gradient = function(moved)
            # The trapezoid rule tells which columns overshot.
            falls = [_dots(s, g + h) <= 0 for s, g, h in zip(step, gradient, new_gradient, strict=True)]
            if new_value <= value + (2e-6 * abs(value) ** 0.5 if single else 1e-13 * abs(value)):
                break
            step = tuple(r.shortened(s, fall, turn) for r, s, fall in zip(reaches, step, falls, strict=True))
        else:
            break
        for reach, fall in zip(reaches, falls, strict=True):
            reach.adapt(fall)
        change = tuple(map(np.subtract, new_gradient, gradient))
        position, value, gradient = moved, new_value, new_gradient
        values.append(value)
        settled = (
            done >= _HISTORY and values[-_HISTORY - 1] - value < negligible and _largest(gradient) < _GENTLE
        )
    return Minimum(position, _largest(gradient), done, settled or _largest(gradient) <= tolerance)


def _largest(gradient: Blocks) -> float:
    return float(np.nan_to_num(max(np.abs(block).max() for block in gradient), nan=np.inf))


def _dots(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.einsum("nk,nk->k", one, other)


class _Reach:
    """How far each column may step, as a share of its limits. One that overshoots would cost all a retry."""

    def __init__(self, limit: np.ndarray) -> None:
        self.limit, self.allowed, self.taken = limit, np.ones(limit.shape[1]), np.zeros(limit.shape[1])

    def within(self, direction: np.ndarray) -> np.ndarray:
        wanted = np.max(np.abs(direction) / self.limit, axis=0)
        self.taken = np.minimum(wanted, self.allowed)
        return direction / np.maximum(wanted / self.allowed, 1).astype(direction.dtype)

    def shortened(self, step: np.ndarray, fell: np.ndarray, turn: int) -> np.ndarray:
        cut = np.where(fell, 0.7 if turn else 1, 0.25)
        self.taken *= cut
        self.allowed = np.where(fell, self.allowed, np.maximum(self.taken, _LEAST_REACH))
        return step * cut.astype(step.dtype)

    def adapt(self, fell: np.ndarray) -> None:
        grown = np.maximum(self.allowed, 2 * self.taken)
        self.allowed = np.where(fell, grown, self.taken / 2).clip(_LEAST_REACH, 1)


class _History:
    """Per column: the last steps, their changes of gradient, the gradient, and all their dot products."""

    def __init__(self, steps: int, length: int, columns: int) -> None:
        self.vectors = np.zeros((columns, 2 * steps + 1, length), np.float32)
        self.products = np.zeros((columns, 2 * steps + 1, 2 * steps + 1))

    def remember(self, slot: int, step: np.ndarray, change: np.ndarray, gradient: np.ndarray) -> None:
        ss, sy, yy = _dots(step, step), _dots(step, change), _dots(change, change)
        sound = (sy > 0.003 * np.sqrt(ss * yy)) & (yy < 1e6 * ss)  # the objective is not convex
        rows, fresh = [slot, self.vectors.shape[1] // 2 + slot, -1], np.empty_like(self.vectors[:, :3])
        fresh[:, 0], fresh[:, 1], fresh[:, 2] = step.T, change.T, gradient.T
        fresh[~sound, 1], fresh[ss < 1e-24, :2] = fresh[~sound, 0], 0
        self.vectors[:, rows] = fresh
        found = self.vectors @ fresh.swapaxes(1, 2)
        self.products[:, :, rows], self.products[:, rows] = found, found.swapaxes(1, 2)


def _directions(histories: list[_History], slot: int, optimizer: str) -> list[np.ndarray]:
    """A direction lies in the span of the history, so the library is given coordinates in that span.

    Its code is then the same whatever the problem's size, and the long vectors are read only twice.
    """
    products = np.concatenate([history.products for history in histories])
    (columns, size, _), lengths = products.shape, np.sqrt(np.einsum("kaa->ka", products))[:, :, None]
    unit = np.where(lengths > 0, lengths, 1)
    root = np.linalg.cholesky(products / unit / unit.swapaxes(1, 2) + _APART * np.eye(size))
    coordinates = pad(root * lengths, -(-columns // _COLUMNS) * _COLUMNS, size, size)
    with jax.enable_x64(True):
        found = [
            _turn(part, np.int32(slot), optimizer) for part in coordinates.reshape(-1, _COLUMNS, size, size)
        ]
    mixes = np.linalg.solve(root.swapaxes(1, 2), np.concatenate(found)[:columns, :, None]) / unit
    ends = np.cumsum([len(history.products) for history in histories])
    return [
        np.ascontiguousarray((mix.swapaxes(1, 2).astype(np.float32) @ history.vectors)[:, 0].T)
        for mix, history in zip(np.split(mixes, ends), histories, strict=False)
    ]


@jit("optimizer")
def _turn(coordinates: Array, slot: Array, optimizer: str) -> Array:
    def column(vectors: Array) -> Array:
        (steps, changes), gradient = jnp.split(vectors[:-1], 2), vectors[-1]
        products = jnp.sum(steps * changes, axis=1)
        weights = jnp.where(products > 0, 1 / products, 0)
        scale = jnp.where(products[slot] > 0, products[slot] / jnp.sum(changes[slot] ** 2), 0.5).clip(0.05, 2)
        return -_TWO_LOOPS[optimizer](gradient, steps, changes, weights, scale, (slot + 1) % len(steps))

    return jax.vmap(column)(coordinates)


def _jaxopt(*arguments: Array) -> Array:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # it says on import that it is unmaintained
        from jaxopt._src.lbfgs import inv_hessian_product
    return inv_hessian_product(*arguments)


def _optax(
    gradient: Array, steps: Array, changes: Array, weights: Array, scale: Array, oldest: Array
) -> Array:
    """A fresh optax memory, given the remembered steps in turn. Its own scaling stands in for `scale`."""
    import optax

    lbfgs = optax.scale_by_lbfgs(len(steps))
    newest = (oldest - 1) % len(steps)
    state = lbfgs.init(gradient)._replace(
        count=(newest + 1 + len(steps)).astype(jnp.int32),
        params=-steps[newest],
        updates=gradient - changes[newest],
        diff_params_memory=steps,
        diff_updates_memory=changes,
        weights_memory=weights,
    )
    return lbfgs.update(gradient, state, jnp.zeros_like(gradient))[0]


_TWO_LOOPS: dict[str, Callable[..., Array]] = {"jaxopt": _jaxopt, "optax": _optax}

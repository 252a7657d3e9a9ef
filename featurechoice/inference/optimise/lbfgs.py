"""L-BFGS from jaxopt or optax, with a memory per column. The only module that imports either.

Features touch one another only through a few shared parameters, and each has valleys of its own, such as
stretching its scores while gamma falls. One memory for all would have to learn them one at a time.
"""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from featurechoice.model.compiling import jit
from featurechoice.model.numerics import Array

Blocks = tuple[np.ndarray, ...]  # matrices whose columns are nearly independent problems
_HISTORY = 10
_TRIES = 25
_GENTLE = 0.25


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
) -> Minimum:
    """Search from 0, in coordinates of about unit curvature, moving none by more than its limit in a step.

    It also ends where the slope is gentle and a memory's worth of steps gained less than `negligible`.

    The libraries give the direction. Their line searches would triple the time to compile, and their stopping
    rules are not relied on.
    """
    position = tuple(np.zeros(limit.shape) for limit in limits)
    value, gradient = function(position)
    memory: Any = [
        tuple(np.zeros((limit.shape[1], _HISTORY, len(limit)), np.float32) for _ in "sy") for limit in limits
    ]
    step = change = position
    done, values, settled = 0, [value], False
    while done < iterations and _largest(gradient) > tolerance and not settled:
        single = jax.tree.map(lambda a: a.astype(np.float32), (step, change, gradient))
        memory, directions = _turn(memory, single, np.int32(done % _HISTORY), optimizer)
        done += 1
        step = tuple(
            d / np.maximum(np.max(np.abs(d) / limit, axis=0), 1)
            for d, limit in zip(map(np.asarray, directions), limits, strict=True)
        )
        for _ in range(_TRIES):
            moved = tuple(map(np.add, position, step))
            new_value, new_gradient = function(moved)
            if new_value <= value + 1e-13 * abs(value):
                break
            # The trapezoid rule tells which columns overshot.
            falls = [
                np.sum(s * (g + h), axis=0) < 0 for s, g, h in zip(step, gradient, new_gradient, strict=True)
            ]
            step = tuple(s * np.where(fall, 0.7, 0.25) for s, fall in zip(step, falls, strict=True))
        else:
            break
        change = tuple(map(np.subtract, new_gradient, gradient))
        position, value, gradient = moved, new_value, new_gradient
        values.append(value)
        settled = (
            done >= _HISTORY and values[-_HISTORY - 1] - value < negligible and _largest(gradient) < _GENTLE
        )
    return Minimum(position, _largest(gradient), done, settled or _largest(gradient) <= tolerance)


def _largest(gradient: Blocks) -> float:
    return float(np.nan_to_num(max(np.abs(block).max() for block in gradient), nan=np.inf))


@jit("optimizer", donate=0)
def _turn(memory: list, last: tuple, slot: Array, optimizer: str) -> tuple[list, list]:
    """Remember the last step and its change of gradient, and from the gradient give the next direction."""

    def column(
        steps: Array, changes: Array, s: Array, y: Array, g: Array
    ) -> tuple[tuple[Array, Array], Array]:
        length, bend = jnp.linalg.norm(s), jnp.linalg.norm(y)
        sound = (s @ y > 0.003 * length * bend) & (bend < 1e3 * length)  # the objective is not convex
        y = jnp.where(sound, y, s) * (length > 1e-12)
        steps, changes = steps.at[slot].set(s), changes.at[slot].set(y)
        products = jnp.sum(steps * changes, axis=1)
        weights = jnp.where(products > 0, 1 / products, 0)
        scale = jnp.where(products[slot] > 0, products[slot] / (y @ y), 0.5).clip(0.05, 2)
        return (steps, changes), -_TWO_LOOPS[optimizer](
            g, steps, changes, weights, scale, (slot + 1) % _HISTORY
        )

    found = [jax.vmap(column)(m[0], m[1], s.T, y.T, g.T) for m, s, y, g in zip(memory, *last, strict=True)]
    return [m for m, _ in found], [direction.T for _, direction in found]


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

    lbfgs = optax.scale_by_lbfgs(_HISTORY)
    newest = (oldest - 1) % _HISTORY
    state = lbfgs.init(gradient)._replace(
        count=(newest + 1 + _HISTORY).astype(jnp.int32),
        params=-steps[newest],
        updates=gradient - changes[newest],
        diff_params_memory=steps,
        diff_updates_memory=changes,
        weights_memory=weights,
    )
    return lbfgs.update(gradient, state, jnp.zeros_like(gradient))[0]


_TWO_LOOPS: dict[str, Callable[..., Array]] = {"jaxopt": _jaxopt, "optax": _optax}

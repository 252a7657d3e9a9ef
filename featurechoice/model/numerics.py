"""Small numerical parts that the channels and the backends share."""

import math
from functools import reduce
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

Array: TypeAlias = Any  # NumPy on the host, JAX on a device

NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(5)
WEIGHTS = _WEIGHTS / _WEIGHTS.sum()
# A second standard variable on the same five nodes, uncorrelated with the first and with its square.
_ACROSS = NODES**4 - 6 * NODES**2 + 3
ACROSS = _ACROSS / np.sqrt(WEIGHTS @ _ACROSS**2)


def _log1p_fraction(points: int) -> list[list[Any]]:
    """log(1 + t) is the integral of t / (1 + t s) over s from 0 to 1. Gauss's rule makes it a fraction."""
    nodes, weights = np.polynomial.legendre.leggauss(points)
    factors: Any = [np.polynomial.Polynomial([1, (node + 1) / 2]) for node in nodes]
    above = sum(weight / 2 * math.prod(factors[:i] + factors[i + 1 :]) for i, weight in enumerate(weights))
    parts: Any = above, math.prod(factors)
    return [part.coef.tolist() for part in parts]


_FRACTIONS = {4: _log1p_fraction(5), 8: _log1p_fraction(8)}  # by bytes per number: to 3e-8 and to 1e-12


@jax.custom_jvp
def softplus(x: Array) -> Array:
    """log(1 + exp(x)) without overflow, and without a logarithm, which a CPU computes one cell at a time."""
    tail = jnp.exp(-jnp.abs(x))
    fraction = _FRACTIONS[max(tail.dtype.itemsize, 4)]
    above, below = (reduce(lambda sum_, c: sum_ * tail + c, reversed(part)) for part in fraction)
    return jnp.maximum(x, 0) + tail * above / below


@softplus.defjvp
def _softplus_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    (x,), (dx,) = primals, tangents
    tail = jnp.exp(-jnp.abs(x))
    return softplus(x), jnp.where(x >= 0, 1, tail) / (1 + tail) * dx


def log_two_cosh(gap: Array) -> Array:
    """The paper's citation function: a smooth absolute value."""
    return softplus(2 * gap) - gap

"""Small numerical parts that the channels and the backends share."""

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


@jax.custom_jvp
def softplus(x: Array) -> Array:
    """log(1 + exp(x)), with one exp and one log for value and slope together, and no overflow."""
    return jnp.maximum(x, 0) + jnp.log(1 + jnp.exp(-jnp.abs(x)))


@softplus.defjvp
def _softplus_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    (x,), (dx,) = primals, tangents
    tail = jnp.exp(-jnp.abs(x))
    return softplus(x), jnp.where(x >= 0, 1, tail) / (1 + tail) * dx


def log_two_cosh(gap: Array) -> Array:
    """The paper's citation function: a smooth absolute value."""
    return softplus(2 * gap) - gap

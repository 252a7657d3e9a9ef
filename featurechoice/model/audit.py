"""The paper's audit model: the features' gaps add up to the choice, and the winner's strengths get cited."""

from typing import NamedTuple

import jax.numpy as jnp

from featurechoice.model.numerics import Array, softplus
from featurechoice.model.overall import choice_log_probability


class Decisions(NamedTuple):
    """N decisions about K features. A row of zeros is left out."""

    first: Array
    second: Array
    position: Array  # (N,) 1 where the order can tell
    choice: Array  # (N,) +1 when the first won, -1 when the second did
    cited: Array  # (N, K) +1 named as a strength of the winner, -1 not named, 0 missing


def log_likelihood(gaps: Array, gamma: Array, position: Array, data: Decisions) -> Array:
    """P(w = +1) = sigmoid(sum of gaps + position), and P(k is cited | w) = sigmoid(w * gap[k] + gamma[k])."""
    choosing = choice_log_probability(data.choice, gaps.sum(axis=1) + position * data.position)
    citing = data.cited**2 * softplus(-data.cited * (data.choice[:, None] * gaps + gamma))
    return jnp.sum(choosing) - jnp.sum(citing)

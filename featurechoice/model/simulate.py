"""Verdicts drawn from the cell likelihood."""

from functools import partial

import jax
import jax.numpy as jnp

from featurechoice.model.likelihood import Array, CitationFunction, channel_probabilities


@partial(jax.jit, static_argnums=4)
def draw_verdicts(
    uniform: Array, gap: Array, citation_offset: Array, winner_offset: Array, function: CitationFunction
) -> Array:
    """One verdict per cell, from one uniform number per cell."""
    cited, first = channel_probabilities(gap, citation_offset, winner_offset, function)
    return jnp.where(uniform < cited * first, 1, jnp.where(uniform < cited, -1, 0)).astype(jnp.int8)

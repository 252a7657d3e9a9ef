"""The prior on the scores.

A feature's scores are normal around their prior terms. Where texts are rated, a text's features also share
one general impression, and part of that is halo: it moves the ratings, and not what comparisons find.

    reading = terms . w + spread * (loading * general + sqrt(1 - loading^2) * own)
    score   = reading - spread * loading * (halo * general + sqrt(halo - halo^2) * doubt)

`general`, `own` and `doubt` are standard normal. This is the usual model in which ratings are a true common
factor plus a halo factor, rotated so that the ratings alone say nothing about `halo`: only comparisons can.
"""

from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp

from featurechoice.model.channels.base import Parameter
from featurechoice.model.numerics import Array

SCORES, TERMS = "scores", "prior"  # the owners of this module's parameters
LOG_SPREAD, LOADING, HALO = "log_spread", "loading", "logit_halo"
SPREAD_PRIOR = Parameter(per_feature=True, mean=0.7, sd=1.0)  # median 2, and 95% between 0.3 and 14
SHARED_IMPRESSION = {LOADING: Parameter(per_feature=True, sd=0.7), HALO: Parameter(mean=-2.0, sd=1.2)}
HIGHEST_LOADING = 0.95


class ScorePrior(NamedTuple):
    """The prior at given parameters. All but `mean` are per feature."""

    mean: Array  # (n, K), or 0 without prior terms
    spread: Array  # around the mean
    total_spread: Array  # with the terms' share
    loading: Array
    halo: Array  # how far a score lies below its reading, per unit of `general`
    doubt: Array  # and per unit of `doubt`


def score_prior(
    own: Mapping[str, Array],
    weights: Mapping[str, Array],
    terms: Mapping[str, Array],
    moments: Array,
    spread: Array,
) -> ScorePrior:
    """`own` holds the parameters above, `moments` the terms' covariance, and `spread` a fixed one."""
    spread = jnp.exp(own[LOG_SPREAD]) if LOG_SPREAD in own else spread
    mean, total = 0.0, spread
    if terms:
        mean = sum(terms[name] @ weights[name] for name in terms)
        stacked = jnp.concatenate([weights[name] for name in sorted(terms)])
        total = jnp.sqrt(spread**2 + jnp.sum(stacked * (moments @ stacked), axis=0))
    if LOADING not in own:
        return ScorePrior(mean, spread, total, *[jnp.zeros_like(spread)] * 3)
    loading, share = HIGHEST_LOADING * jnp.tanh(own[LOADING]), jax.nn.sigmoid(own[HALO])
    reach = spread * loading
    return ScorePrior(mean, spread, total, loading, reach * share, reach * jnp.sqrt(share * (1 - share)))

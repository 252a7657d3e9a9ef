"""The audit model: the features' gaps add up to the overall choice, and the winner's strengths get cited."""

from typing import NamedTuple

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist

from featurechoice.model.likelihood import Array, softplus
from featurechoice.model.objective import gap_nodes
from featurechoice.model.priors import COEFFICIENT_SD, LOG_SPREAD_SD

LOG_IMPORTANCE = -0.7  # the prior's median spread is 0.5: many features share one decision


class Decisions(NamedTuple):
    """N decisions about n items and K features. A row of zeros is padding."""

    first: Array
    second: Array
    choice: Array  # (N,) +1 when the first won, -1 when the second did
    cited: Array  # (N, K) +1 named as a strength of the winner, -1 not named, 0 missing
    length: Array  # (n,) centred log word count, 0 when unknown
    freedom: Array  # (n,) as in `Prior`


class Taste(NamedTuple):
    """A judge. Its scores are `residual + length * with_length`."""

    residual: Array  # (n, K)
    gamma: Array  # (K,)
    with_length: Array  # (K,)
    bias: Array  # (2,) for the first position, and per unit of log length ratio


def scores(taste: Taste, length: Array) -> Array:
    """Items by features."""
    return taste.residual + length[:, None] * taste.with_length


def gaps(taste: Taste, data: Decisions) -> tuple[Array, Array]:
    """Each feature's gap, and the log odds that the first item wins."""
    table = scores(taste, data.length)
    gap = table[data.first] - table[data.second]
    return gap, gap.sum(axis=1) + taste.bias[0] + taste.bias[1] * (
        data.length[data.first] - data.length[data.second]
    )


def log_likelihood(taste: Taste, data: Decisions, variances: Array | None = None) -> Array:
    """Per decision; with `variances`, averaged over independent normal errors in the scores."""
    gap, log_odds = gaps(taste, data)
    noise = None if variances is None else variances[data.first] + variances[data.second]
    gap, weights = gap_nodes(gap, noise)
    log_odds = gap_nodes(log_odds[:, None], None if noise is None else noise.sum(axis=1, keepdims=True))[0]
    choice = data.choice[:, None]
    choosing = choice**2 * softplus(-choice * log_odds)
    citing = data.cited**2 * softplus(-data.cited * (choice * gap + taste.gamma))
    return -jnp.sum(weights * choosing, axis=(0, 2)) - jnp.sum(weights * citing, axis=(0, 2))


def objective(taste: Taste, log_sd: Array, log_spread: Array, data: Decisions) -> Array:
    """The negative evidence lower bound, under the priors of `audit_model`."""
    variances, precision = jnp.exp(2 * log_sd), jnp.exp(-2 * log_spread)
    spent = data.freedom[:, None] * (variances * precision - 2 * log_sd + 2 * log_spread)
    penalty = jnp.sum(spent + precision * taste.residual**2)
    penalty += jnp.sum(((log_spread - LOG_IMPORTANCE) / LOG_SPREAD_SD) ** 2)
    penalty += sum(jnp.sum(part**2) for part in taste[1:]) / COEFFICIENT_SD**2
    return penalty / 2 - jnp.sum(log_likelihood(taste, data, variances))


def audit_model(data: Decisions, spread: float | None) -> None:
    """The NumPyro model. The spreads are sampled unless one is given."""
    data = Decisions(*map(jnp.asarray, data))
    items, features = len(data.length), data.cited.shape[1]
    vague = dist.Normal(0.0, COEFFICIENT_SD)
    if spread is None:
        spread = numpyro.sample("spread", dist.LogNormal(LOG_IMPORTANCE, LOG_SPREAD_SD).expand([features]))
    taste = Taste(
        numpyro.sample("residual", dist.Normal(0.0, spread).expand([items, features])),
        numpyro.sample("gamma", vague.expand([features])),
        numpyro.sample("with_length", vague.expand([features])),
        numpyro.sample("bias", vague.expand([2])),
    )
    numpyro.factor("decisions", jnp.sum(log_likelihood(taste, data)))

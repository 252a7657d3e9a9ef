"""What a judge's overall choices and holistic ratings say about the weight of each feature.

With w = +1 where the first text wins, and d[k] the gap on feature k in standard deviations:

    P(w = +1) = sigmoid( sum of weight[k] * d[k] + position + length * log length ratio + the rest )

The gaps are not known, so each decision is scored against what the *other* comparisons say of its two texts,
and that doubt is integrated out. A judge who explains a choice tends to praise the winner, so its verdict on
feature k follows the gap shifted by leak[k] * w. A large leak gives the citation model of the paper's audit.

The sum over decisions is a composite likelihood: every term is a properly normalised conditional
probability, but the terms overlap, so its curvature alone does not give standard errors.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from featurechoice.model.numerics import Array, softplus

# A normal error of variance v in the log odds flattens a logistic curve by about sqrt(1 + FLATTENING * v).
FLATTENING = 0.36
_LOG_SPREAD, _LOG_SLOPE = 0.2, 0.3
_WIDEST, _NEVER = 25.0, 1e-5  # keep the arithmetic within single precision


class Taste(NamedTuple):
    """The parameters. A scalar stands for all features, and `*_own` is each feature's departure from it."""

    weight: Array  # (K,) per standard deviation, before `unit`
    bias: Array  # (terms,) of position, length and systems, as flattened by the doubt about the gaps
    log_unit: Array  # log odds per standard deviation of the holistic rating
    holistic_mean: Array
    holistic_log_sd: Array  # of what the features leave unexplained in the holistic rating
    holistic_trust: Array  # log odds of the share of that which the choices follow too
    log_spread: Array
    log_spread_own: Array  # (K,)
    kinship: Array  # the loading on a factor common to all features, relative to the spread
    kinship_own: Array  # (K,)
    trend: Array  # (covariates, K) of the features' prior mean
    gamma: Array  # (K,)
    leak: Array
    leak_own: Array  # (K,)
    log_slope: Array  # of the winner channel
    lean: Array  # the position effect in the verdicts


class Rubric(NamedTuple):
    """What is the same for every decision."""

    reread: Array  # (K,) 1 where the verdicts are read here, 0 where a fit's standardised scores are taken
    valence: Array  # (K,) +1 where winners tend to have more
    covariance: Array  # of the items' covariates
    holistic: Array  # 1 if any text has a holistic rating
    vagueness: Array  # the power of the verdicts' sharpness by which the weights are confounded with it
    candour: Array  # from 0, for a judge who never credits the loser, to 1


class Decision(NamedTuple):
    """One comparison of two texts, or with a leading axis, many."""

    choice: Array  # +1 the first won, -1 the second, 0 a tie
    terms: Array  # (terms,)
    blind: Array  # 1 where the verdicts come from someone who did not know the choice
    voice: Array  # 1, or less where several decisions carry copies of the same verdicts
    verdict: Array  # (K,)
    answered: Array  # (K,) 0 where the verdict is missing, or is not read here
    covariates: Array  # (2, covariates)
    precision: Array  # (2, K) of what the other comparisons say about each text
    shift: Array  # (2, K) their estimate times that precision
    holistic: Array  # (2,) standardised
    rated: Array  # (2,) 1 where there is a holistic rating


def priors(features: int, terms: int, covariates: int) -> tuple[Taste, Taste]:
    """The mean and the standard deviation of each parameter's normal prior."""
    each = np.ones(features)
    pairs = Taste(
        weight=(0, each),
        bias=(0, np.full(terms, 2.0)),
        log_unit=(0.7, 1.0),
        holistic_mean=(0, 1.0),
        holistic_log_sd=(-0.7, 1.0),
        holistic_trust=(0.5, 1.0),
        log_spread=(_LOG_SPREAD, 0.5),
        log_spread_own=(0, 0.4 * each),
        kinship=(0.4, 0.3),
        kinship_own=(0, 0.3 * each),
        trend=(0, np.ones((covariates, features))),
        gamma=(-2.0, 3 * each),
        leak=(0, 3.0),
        leak_own=(0, 0.2 * each),
        log_slope=(_LOG_SLOPE, 0.4),
        lean=(0, 1.0),
    )
    sds = Taste(*(np.asarray(sd, float) for _, sd in pairs))
    return Taste(*(np.full(np.shape(sd), float(mean)) for mean, sd in pairs)), sds


def flat(taste: Taste) -> np.ndarray:
    return np.hstack([np.ravel(part) for part in taste])


def flattening(variance: Array) -> Array:
    return (1 + FLATTENING * variance) ** 0.5


def choice_log_probability(choice: Array, log_odds: Array) -> Array:
    """A tie counts for nothing."""
    return -choice * choice * softplus(-choice * log_odds)


class Population(NamedTuple):
    """Per feature, how scores vary: with the covariates, with one factor common to all, and by themselves."""

    trend: Array
    loading: Array
    spread: Array
    sd: Array  # of all three together


def population(taste: Taste, rubric: Rubric) -> Population:
    spread = np.e ** (rubric.reread * (taste.log_spread + taste.log_spread_own))
    trend = rubric.reread * taste.trend
    loading = rubric.reread * (taste.kinship * rubric.valence + taste.kinship_own)
    variance = spread**2 * (1 + loading**2) + (trend * (rubric.covariance @ trend)).sum(axis=0)
    return Population(trend, loading * spread, spread, variance**0.5)


def unit(taste: Taste, rubric: Rubric) -> Array:
    """What multiplies the weights, so that before it they are on the scale that the data determine."""
    reach = taste.log_spread - _LOG_SPREAD + (taste.log_slope - _LOG_SLOPE) / 2
    return np.e ** (rubric.holistic * taste.log_unit - rubric.vagueness * reach)


def beliefs(scores: Population, covariates: Array, precision: Array, shift: Array) -> tuple[Array, ...]:
    """Given this evidence: texts' expected scores, their own variances, and their shared error."""
    rests, centre = 1 / (1 + scores.spread**2 * precision), covariates @ scores.trend
    doubt = 1 / (1 + (rests * precision) @ scores.loading**2)[..., None]
    factor = doubt * ((rests * (shift - precision * centre)) @ scores.loading)[..., None]
    variance, carried = rests * scores.spread**2, rests * scores.loading
    return variance * shift + rests * centre + carried * factor, variance, carried * doubt**0.5


def merit(taste: Taste, rubric: Rubric, mean: Array, variance: Array, holistic: Array, rated: Array) -> Array:
    """The mean and variance of texts' overall quality, from those of their features' weighted sum."""
    size, trust = unit(taste, rubric), 1 / (1 + np.e**-taste.holistic_trust)
    unexplained = trust * size**2 * np.e ** (2 * taste.holistic_log_sd)
    surprise = size * (holistic - taste.holistic_mean) - mean
    doubt = rated * (1 - trust) * unexplained + (1 - rated) * (variance + rubric.holistic * unexplained)
    return mean + rated * trust * surprise, doubt


def verdict_probabilities(taste: Taste, rubric: Rubric, decision: Decision, gap: Array) -> tuple[Array, ...]:
    """Of the verdicts -1, 0 and +1: the citation and winner channels, at the gap as the judge reports it."""
    shift = (1 - decision.blind) * decision.choice * (taste.leak * rubric.valence + taste.leak_own)
    reported = jnp.clip(gap + shift, -_WIDEST, _WIDEST)
    # Gamma is how readily a strength of the winner is named, so that it stays put as the leak grows.
    odds = jnp.exp(reported)
    odds = (odds + 1 / odds) * jnp.exp(taste.gamma - jnp.logaddexp(shift, -shift))
    lean = (1 - decision.blind) * decision.terms[0] * taste.lean
    first = jax.nn.sigmoid(jnp.exp(taste.log_slope) * reported + lean)
    silent = 1 / (1 + odds)
    return odds * silent * (1 - first) + _NEVER, silent + _NEVER, odds * silent * first + _NEVER


def observed(by_verdict: Array, verdict: Array) -> Array:
    return jnp.where(verdict < 0, by_verdict[0], jnp.where(verdict > 0, by_verdict[2], by_verdict[1]))


def normal_nodes(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Gauss-Hermite nodes and weights for a standard normal."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(count)
    return nodes, weights / weights.sum()


def decision_log_probability(taste: Taste, rubric: Rubric, decision: Decision, nodes: int) -> Array:
    """One decision's term. With no `nodes`, no verdict is read.

    A blind description comes first, and the choice is predicted from it. A judge's own reasons come after its
    choice, so there the choice is predicted from the other comparisons, and each verdict from all the rest.
    """
    scores = population(taste, rubric)
    mean, variance, shared = beliefs(scores, decision.covariates, decision.precision, decision.shift)
    pull = unit(taste, rubric) * taste.weight / scores.sd
    doubts = variance @ pull**2 + (shared @ pull) ** 2
    merits, doubts = merit(taste, rubric, mean @ pull, doubts, decision.holistic, decision.rated)
    lead, doubt, bias = merits[0] - merits[1], doubts.sum(), decision.terms @ taste.bias
    if not nodes:
        return choice_log_probability(decision.choice, lead / flattening(doubt) + bias)

    sd = jnp.sqrt(variance.sum(axis=0))
    shared = jnp.sign(scores.loading) * jnp.sqrt(jnp.sum(shared**2, axis=0) + _NEVER**2)
    chance, moved, narrowed = _by_verdict(taste, rubric, decision, mean[0] - mean[1], sd, nodes)
    # What each possible verdict would say: of the lead, of the doubt about it, and of the shared error.
    says = decision.answered * jnp.stack(
        [
            pull * sd * moved,
            (pull * sd) ** 2 * narrowed,
            shared / sd * moved,
            (shared / sd) ** 2 * narrowed,
            pull * shared * narrowed,
        ]
    )
    said, carried = observed(says.swapaxes(0, 1), decision.verdict), shared @ pull

    def heard(lead: Array, news: Array) -> tuple[Array, Array]:
        """The choice's log odds after some verdicts, and what the shared error adds to their log chance."""
        added, taken, shift, precision, explained = news
        left, precision = carried - explained, jnp.maximum(1 + precision, 0.2)
        rest = jnp.maximum(doubt - taken - carried**2 + left**2 / precision, 0)
        odds = (lead + added + left * shift / precision) / flattening(rest)
        return odds, (shift**2 / precision - jnp.log(precision)) / 2

    def citing(others: Array) -> Array:
        odds, together = heard(lead + bias * flattening(doubt), says + others)
        agrees = jax.nn.sigmoid((1 - decision.blind) * decision.choice * odds) + _NEVER
        joint = chance * agrees * jax.nn.softmax(together, axis=0) + _NEVER**4
        return decision.answered @ jnp.log(observed(joint, decision.verdict) / joint.sum(axis=0))

    choosing = heard(lead, decision.blind * said.sum(axis=1))[0] + bias
    # How the verdicts go together tells a leak from a real taste. Where the loser is never credited it tells
    # the size of the weights but not their sign, and each verdict is better predicted without the others.
    alone, together = citing(0.0), citing((said.sum(axis=1, keepdims=True) - said)[:, None])
    reasons = alone + jnp.maximum(rubric.candour, decision.blind) * (together - alone)
    return choice_log_probability(decision.choice, choosing) + decision.voice * reasons


def _by_verdict(
    taste: Taste, rubric: Rubric, decision: Decision, mean: Array, sd: Array, nodes: int
) -> tuple[Array, Array, Array]:
    """Each verdict's chance, and how far it would move and narrow a standardised normal gap."""
    points, weights = normal_nodes(nodes)
    chances = verdict_probabilities(taste, rubric, decision, mean + sd * points[:, None])
    powers = weights * points ** np.arange(3)[:, None]
    chance, first, second = jnp.einsum("mq,tqk->mtk", powers, jnp.stack(chances))
    return chance, first / chance, 1 - second / chance + (first / chance) ** 2


def text_log_probability(
    taste: Taste, rubric: Rubric, covariates: Array, precision: Array, shift: Array
) -> Array:
    """All the evidence about one text, up to a constant. Where texts recur, it shows how they vary."""
    trend, loading, spread, _ = population(taste, rubric)
    rests, centre = 1 / (1 + spread**2 * precision), covariates @ trend
    surprise, held = shift - precision * centre, 1 + (rests * precision) @ loading**2
    own = jnp.log(rests) + rests * (spread * surprise) ** 2 + centre * (shift + surprise)
    return (own.sum() + ((rests * surprise) @ loading) ** 2 / held - jnp.log(held)) / 2


def holistic_log_probability(taste: Taste, _: Rubric, scores: Array, rating: Array) -> Array:
    """One text's standardised holistic rating, given the expected values of its standardised features."""
    error = (rating - taste.holistic_mean - scores @ taste.weight) * jnp.exp(-taste.holistic_log_sd)
    return -(error**2) / 2 - taste.holistic_log_sd

"""Each text's overall quality: its weighted features, and a remainder that its own wins and losses reveal.

A remainder flattens the curve from features to choices, and the weights were estimated on that flattened
curve. So the one unknown here is the `stretch` that undoes the flattening: it multiplies every log odds, and
leaves the variance that makes the predictions come out the same. Only texts that recur can show its size.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import softmax

from featurechoice.analysis.overall.evidence import FIRST_SYSTEM
from featurechoice.analysis.overall.messages import Messages
from featurechoice.analysis.overall.weights import Weighing
from featurechoice.model import overall as model
from featurechoice.model.overall import FLATTENING, Taste, flattening

_LOG_STRETCHES = np.array([-0.8, -0.5, -0.25, 0, 0.15, 0.3, 0.5, 0.75, 1.0, 1.4])
_STRETCH_SCALE = 0.07  # of a Student's t with two degrees of freedom: no remainder, unless the data show one
_HIDDEN_SCALE = 0.08  # more room above, where texts are seen too seldom to show one
_SWEEPS, _NODES, _LEAST_VARIANCE = 16, 21, 1e-3


class Quality(NamedTuple):
    """Per text and stretch: the variance of quality before its own choices count, and its posterior."""

    prior_variance: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    bias: np.ndarray  # (terms, stretches)
    log_evidence: np.ndarray  # (stretches,)


def expected(state: Weighing, taste: Taste) -> tuple[np.ndarray, np.ndarray]:
    """Items by tastes: the mean and variance of quality by features and holistic rating, with no remainder.

    Each part of `taste` has a last axis over tastes.
    """
    evidence, rubric = state.evidence, state.evidence.rubric
    (scores, variances, shared), weights = state.scores, taste.weight * model.unit(taste, rubric)
    doubt = variances @ weights**2 + (shared @ weights) ** 2
    holistic = evidence.holistic[:, None]
    return model.merit(taste, rubric, scores @ weights, doubt, np.nan_to_num(holistic), np.isfinite(holistic))


def stacked(tastes: Sequence[Taste]) -> Taste:
    return Taste(*(np.stack(parts, axis=-1) for parts in zip(*tastes, strict=True)))


def quality(state: Weighing, stretches: np.ndarray) -> Quality:
    evidence, (mean, doubt) = state.evidence, expected(state, stacked([state.taste]))
    bias = state.taste.bias[:, None] * state.flattenings(state.taste)[0] * stretches
    mean = mean * stretches + np.vstack([bias[FIRST_SYSTEM:], 0 * stretches])[evidence.systems.codes]
    variance = ((flattening(2 * doubt) * stretches) ** 2 - 1) / (2 * FLATTENING)
    variance = np.maximum(variance, _LEAST_VARIANCE)
    offset = (evidence.terms[:, :FIRST_SYSTEM] @ bias[:FIRST_SYSTEM])[:, None]
    choice = (evidence.choice * ~state.held)[:, None, None]

    def likelihood(gaps: np.ndarray) -> np.ndarray:
        return -np.abs(choice) * np.logaddexp(0, -choice * (gaps + offset))

    messages = Messages.silent(evidence.pairs, len(stretches))
    for _ in range(_SWEEPS):
        messages = messages.swept(mean, variance, likelihood, _NODES)
    precision, shift = messages.totals
    narrowed = 1 / (1 / variance + precision)
    return Quality(variance, narrowed * (shift + mean / variance), narrowed, bias, messages.log_evidence)


def draw_stretches(state: Weighing, sharper: np.ndarray) -> np.ndarray:
    """A stretch of the estimated taste for each drawn one, whose curve is `sharper` times less flattened."""
    if state.evidence.features.empty and state.evidence.ends.size == state.evidence.compared.sum():
        return np.ones_like(sharper)  # No text is seen twice, so a remainder is only more noise.
    grid = np.linspace(_LOG_STRETCHES[0], _LOG_STRETCHES[-1], 221)
    evidence = CubicSpline(_LOG_STRETCHES, quality(state, np.exp(_LOG_STRETCHES)).log_evidence)(grid)
    possible = grid + np.log(state.flattenings(state.taste)[1]) > -0.005
    beyond = grid + np.log(sharper)[:, None]
    scale = _STRETCH_SCALE + _HIDDEN_SCALE * state.evidence.rubric.vagueness * (beyond > 0)
    log_prior = -1.5 * np.log1p((beyond / scale) ** 2 / 2)
    chances = softmax(np.where(possible, evidence + log_prior, -np.inf), axis=1)
    uniform = np.random.default_rng(state.options.seed).random((len(sharper), 1))
    return np.exp(grid[np.sum(chances.cumsum(axis=1)[:, :-1] < uniform, axis=1)])

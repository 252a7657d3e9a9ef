"""How sure the estimate of a judge's taste is."""

import numpy as np
from scipy import linalg
from scipy.special import stdtrit

from featurechoice.analysis.overall.evidence import FIRST_SYSTEM
from featurechoice.analysis.overall.messages import adder
from featurechoice.analysis.overall.weights import RECURRING, Weighing
from featurechoice.inference.posterior import Z95
from featurechoice.model.overall import Taste, flat

_LEAST_PROMPTS = 5


def draw_tastes(state: Weighing, count: int) -> list[Taste]:
    """From a normal approximation, each parameter widened to its clustered error where that is larger."""
    sd, slopes = flat(state.prior[1]), state.terms(state.values)[1]
    sizes, axes = linalg.eigh(_curvature(state, slopes) * sd * sd[:, None])
    root = axes / np.sqrt(np.abs(sizes) + 1)
    # Columns of `response` say how far each parameter follows a slope, given per prior standard deviation.
    response, root = root @ root.T * sd, root * sd[:, None]

    # Errors are widened on what the data fix: the weights as flattened, and the systems' differences. The
    # part of a step that changes the flattening is set aside, and is then taken in logs.
    weight, growth = state.taste.weight, _flattening_slopes(state)
    weights, systems = (
        slice(len(weight)),
        slice(len(weight) + FIRST_SYSTEM, len(weight) + len(state.taste.bias)),
    )
    grown = growth @ root[weights]
    for part in (root, response.T):
        part[weights] -= np.outer(weight, growth @ part[weights])
        part[systems] -= part[systems].sum(axis=0) / max(len(part[systems]), 1)
    clustered = _clustered(state, slopes * sd @ response) + np.sum(response**2, axis=0)
    root *= np.sqrt(np.maximum(clustered / np.sum(root**2, axis=1), 1))[:, None]

    noise = np.random.default_rng(state.options.seed).standard_normal((count // 2, len(sd)))
    noise = np.vstack([noise, -noise])
    values = state.values + noise @ root.T
    values[:, weights] *= np.exp(np.clip(noise @ grown, -1, 1))[:, None]
    return list(map(state.taste_of, values))


def _flattening_slopes(state: Weighing) -> np.ndarray:
    steps = state.taste.weight + 1e-4 * np.eye(len(state.taste.weight))
    nudged = np.array([state.flattenings(state.taste._replace(weight=weight))[0] for weight in steps])
    return np.log(nudged / state.flattenings(state.taste)[0]) / 1e-4


def _curvature(state: Weighing, slopes: np.ndarray) -> np.ndarray:
    """By differences. In a long log whose texts recur, the slopes' outer products do."""
    curvature, total, evidence = slopes.T @ slopes, slopes.sum(axis=0), state.evidence
    live = np.flatnonzero(np.diag(curvature))
    if evidence.degree >= RECURRING and len(state.sample[0]) >= 8 * len(live):
        return curvature
    steps = 0.01 / np.sqrt(np.diag(curvature) + flat(state.prior[1]) ** -2)
    for index in live:
        nudged = state.values + steps * (np.arange(len(steps)) == index)
        curvature[index] = (total - state.terms(nudged)[1].sum(axis=0)) / steps[index]
    return (curvature + curvature.T) / 2


def _clustered(state: Weighing, influence: np.ndarray) -> np.ndarray:
    """The variance of summed influences, where comparisons that share a text, or a prompt, go together."""
    evidence, (rows, _) = state.evidence, state.sample
    of_texts, influence = np.sum(influence[len(rows) :] ** 2, axis=0), influence[: len(rows)]

    def squares(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.sum((adder(groups, groups.max() + 1) @ values) ** 2, axis=0)

    by_text = squares(evidence.ends[rows].T.ravel(), np.vstack([influence, influence]))
    # The weights absorb part of each text's error: its leverage, twice over, as in the jackknife.
    absorbed = 2 * len(evidence.features) / evidence.compared.sum()
    variance = (by_text - squares(evidence.pairs.of_row[rows], influence)) * (1 + absorbed)
    if evidence.prompts is not None and (count := len(set(evidence.prompts[rows]))) >= _LEAST_PROMPTS:
        as_student = count / (count - 1) * (stdtrit(count - 1, 0.975) / Z95) ** 2
        variance = np.maximum(variance, squares(evidence.prompts[rows], influence) * as_student)
    return of_texts + variance

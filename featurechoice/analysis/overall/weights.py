"""Estimate a judge's taste, and how sure that estimate is."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import itemgetter
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from scipy import linalg, optimize

from featurechoice.analysis.overall.evidence import FIRST_SYSTEM, Evidence
from featurechoice.analysis.overall.messages import Messages, adder
from featurechoice.model import overall as model
from featurechoice.model.compiling import jit
from featurechoice.model.likelihood import Array
from featurechoice.model.overall import Decision, Rubric, Taste

# Past these, the taste is estimated from a sample. Every comparison and rating still informs the scores.
_MOST_CELLS, _MOST_DECISIONS, _MOST_RATINGS = 150_000, 20_000, 2_000
_ROUNDS, _SWEEPS, _SETTLED = 12, 4, 0.15
_LEAST_PROMPTS, _TYPICAL = 5, 100
_SYSTEM_SD = 1.0
_CHUNK, _RECURRING = 64, 8
_LEAKS_DIFFER = 0.4  # the features' own leaks, as a share of the common one
# The weights' prior: its usual size without and with a holistic rating, and how many features' worth of
# evidence it takes to move that size, and to let one feature stand apart from it.
_USUAL_WEIGHT, _COMMON_STRENGTH, _OWN_STRENGTH = (1.0, 0.3), 1.0, 3.0


@jit("nodes")
def _decision_terms(taste: Taste, rubric: Rubric, decisions: Decision, nodes: int) -> Array:
    """A row per decision: its log probability, then the slope of that in every parameter."""
    term = jax.value_and_grad(partial(model.decision_log_probability, nodes=nodes))
    return jax.vmap(lambda decision: ravel_pytree(term(taste, rubric, decision))[0])(decisions)


@jit()
def _holistic_terms(taste: Taste, rated: tuple[Array, Array]) -> Array:
    term = jax.value_and_grad(model.holistic_log_probability)
    return jax.vmap(lambda text: ravel_pytree(term(taste, *text))[0])(rated)


@jit()
def _verdict_terms(taste: Taste, rubric: Rubric, rows: tuple[Decision, Array]) -> Array:
    def term(decision: Decision, gap: Array) -> Array:
        chances = model.verdict_probabilities(taste, rubric, decision, gap)
        return decision.answered * jnp.log(model.observed(chances, decision.verdict))

    return jax.vmap(term)(*rows)


def _by_chunks(function: Callable[[Any], Array], rows: Any) -> np.ndarray:
    """Chunks of one size stay in the processor's cache, and share compiled code whatever the log's length."""
    count, parts = len(jax.tree.leaves(rows)[0]), []
    for start in range(0, count, _CHUNK):
        chosen = np.arange(start, start + _CHUNK) % count
        parts.append(function(jax.tree.map(itemgetter(chosen), rows)))
    return np.concatenate(parts, dtype=float)[:count]


def _flat(taste: Taste) -> np.ndarray:
    return np.hstack([np.ravel(part) for part in taste])


@dataclass(frozen=True, eq=False)
class Weighing:
    """A point in the search: the parameters, their prior, and what the verdicts then say of each text."""

    evidence: Evidence
    messages: Messages
    values: np.ndarray
    prior: tuple[Taste, Taste]
    seed: int
    held: np.ndarray  # (N,) comparisons whose choice is withheld

    def taste_of(self, values: np.ndarray) -> Taste:
        parts = np.split(values, np.cumsum([part.size for part in self.prior[0]])[:-1])
        return Taste(*(part.reshape(like.shape) for part, like in zip(parts, self.prior[0], strict=True)))

    @cached_property
    def taste(self) -> Taste:
        return self.taste_of(self.values)

    @cached_property
    def nodes(self) -> int:
        """A text that is seldom compared has a vague score, which takes more nodes to integrate over."""
        if not self.evidence.reread.any():
            return 0
        return 7 if self.evidence.degree >= _RECURRING else 15

    @cached_property
    def _taken(self) -> np.ndarray:
        """The known scores, as the evidence that would turn a standard normal prior into them."""
        mean, se, _ = self.evidence.known
        variance = np.clip(se**2, 1e-4, 1)
        read_here = self.evidence.reread & self.evidence.compared[:, None]
        return np.stack([1 / variance - 1, mean / variance]) * ~read_here

    @cached_property
    def said(self) -> np.ndarray:
        """(2, items, features): precision and shift of all the evidence about each score."""
        spread = model.spreads(self.taste, self.evidence.rubric)[0]
        return self.messages.totals + self._taken / np.stack([spread**2, spread])[:, None]

    @cached_property
    def scores(self) -> tuple[np.ndarray, np.ndarray]:
        """Each text's expected features, and their variances, in standard deviations."""
        taste, rubric = self.taste, self.evidence.rubric
        mean, variance = model.beliefs(taste, rubric, self.evidence.covariates, *self.said)
        sd = model.spreads(taste, rubric)[2]
        return mean / sd, variance / sd**2

    def flattenings(self, taste: Taste) -> np.ndarray:
        """How far doubt about the features flattens a typical decision: in its term, and once all is read."""
        rubric, found = self.evidence.rubric, []
        decisions, whole = self._typical
        pull = model.unit(taste, rubric) * taste.weight / model.spreads(taste, rubric)[2]
        for precision in (np.where(decisions.blind[:, None, None], whole, decisions.precision), whole):
            variance = model.beliefs(taste, rubric, decisions.covariates, precision, 0)[1] @ pull**2
            found.append(model.merit(taste, rubric, 0, variance, 0, decisions.rated)[1].sum(axis=1).mean())
        return model.flattening(np.array(found))

    @cached_property
    def _typical(self) -> tuple[Decision, np.ndarray]:
        rows = self._sample[0][:_TYPICAL]
        return Decision(*(part[rows] for part in self._decisions)), self.said[0][self.evidence.ends[rows]]

    @cached_property
    def _decisions(self) -> Decision:
        evidence, ends = self.evidence, self.evidence.ends
        precision, shift = self.messages.from_others() + self._taken[:, ends]
        return Decision(
            choice=evidence.choice,
            terms=evidence.terms,
            blind=evidence.blind * 1.0,
            verdict=np.nan_to_num(evidence.verdicts),
            answered=np.isfinite(evidence.verdicts) * 1.0,
            covariates=evidence.covariates[ends],
            precision=precision,
            shift=shift,
            holistic=np.nan_to_num(evidence.holistic)[ends],
            rated=np.isfinite(evidence.holistic)[ends] * 1.0,
        )

    @cached_property
    def _sample(self) -> tuple[np.ndarray, np.ndarray]:
        """The comparisons and the holistic ratings from which the taste is estimated."""
        evidence, rng = self.evidence, np.random.default_rng(self.seed)
        most = min(_MOST_DECISIONS, _MOST_CELLS // max(evidence.reread.sum(), 1))
        rated = np.flatnonzero(np.isfinite(evidence.holistic))
        return rng.permutation(len(evidence.choice))[:most], rng.permutation(rated)[:_MOST_RATINGS]

    @cached_property
    def _inputs(self) -> tuple[Decision, tuple[np.ndarray, np.ndarray]]:
        rows, rated = self._sample
        decisions = Decision(*(part[rows] for part in self._decisions))
        return decisions, (self.scores[0][rated], self.evidence.holistic[rated])

    def terms(self, values: np.ndarray) -> tuple[float, np.ndarray]:
        """The composite log likelihood, and its slope from each sampled comparison and rating."""
        (rows, rated), (decisions, holistic) = self._sample, self._inputs
        taste, rubric = jax.device_put((self.taste_of(values), self.evidence.rubric))
        table = _by_chunks(partial(_decision_terms, taste, rubric, nodes=self.nodes), decisions)
        table[self.held[rows]] = 0
        if len(rated):
            table = np.vstack([table, _by_chunks(partial(_holistic_terms, taste), holistic)])
        return table[:, 0].sum(), table[:, 1:]

    def listened(self) -> Self:
        """After passing the verdicts around the graph under the present parameters."""
        if not self.nodes:
            return self
        messages, (spread, trend, _) = self.messages, model.spreads(self.taste, self.evidence.rubric)
        verdict_terms = partial(_verdict_terms, *jax.device_put((self.taste, self.evidence.rubric)))

        def likelihood(gaps: np.ndarray) -> np.ndarray:
            return _by_chunks(verdict_terms, (self._decisions, gaps))

        for _ in range(_SWEEPS):
            messages = messages.swept(self.evidence.covariates @ trend, spread**2, likelihood, self.nodes)
        return replace(self, messages=messages)

    @cached_property
    def rough_root(self) -> np.ndarray:
        """A square root of the covariance that the slopes' outer products suggest."""
        sd = _flat(self.prior[1])
        slopes = self.terms(self.values)[1] * sd
        factor = linalg.cholesky(slopes.T @ slopes + np.eye(len(sd)))
        return sd[:, None] * linalg.solve_triangular(factor, np.eye(len(sd)))

    def climbed(self, root: np.ndarray, iterations: int = 40) -> tuple[Self, float]:
        """The mode at the present messages, and how far that is in standard errors."""
        mean, sd = (_flat(part) for part in self.prior)

        def loss(step: np.ndarray) -> tuple[float, np.ndarray]:
            values = self.values + root @ step
            total, slopes = self.terms(values)
            offset = (values - mean) / sd
            return offset @ offset / 2 - total, (offset / sd - slopes.sum(axis=0)) @ root

        options = {"maxiter": iterations, "gtol": 0.03, "ftol": 1e-7}
        step = optimize.minimize(loss, np.zeros(len(sd)), jac=True, method="L-BFGS-B", options=options).x
        return replace(self, values=self.values + root @ step), float(np.abs(step).max())

    def shrunk(self, root: np.ndarray) -> Self:
        """With the weights' prior moved towards what was found: small for most, wide for one that is large."""
        squares = self.taste_of(self.values**2 + np.sum(root**2, axis=1))
        square = squares.weight
        usual = _USUAL_WEIGHT[int(self.evidence.rubric.holistic)]
        common = (square.sum() + _COMMON_STRENGTH * usual**2) / (len(square) + _COMMON_STRENGTH)
        sd = np.sqrt((square + _OWN_STRENGTH * common) / (1 + _OWN_STRENGTH))
        own = np.full(len(sd), _LEAKS_DIFFER * np.sqrt(squares.leak))
        return replace(self, prior=(self.prior[0], self.prior[1]._replace(weight=sd, leak_own=own)))

    def withholding(self, held: np.ndarray, root: np.ndarray) -> Self:
        """Estimated again without these choices, and without the reasons that the judge gave for them."""
        rest = replace(self, held=held).climbed(root)[0]
        return replace(rest, messages=self.messages.without(held & ~self.evidence.blind))

    def draws(self, count: int) -> list[Taste]:
        """From a normal approximation, each parameter widened to its clustered error where that is larger."""
        sd, slopes = _flat(self.prior[1]), self.terms(self.values)[1]
        curvature = self._curvature(slopes) * sd * sd[:, None]
        sizes, axes = linalg.eigh(curvature)
        root = axes / np.sqrt(np.maximum(sizes, 0) + 1)
        covariance = root @ root.T
        clustered = self._clustered(slopes * sd @ covariance) + np.sum(covariance**2, axis=0)
        root *= (sd * np.sqrt(np.maximum(clustered / np.diag(covariance), 1)))[:, None]
        noise = np.random.default_rng(self.seed).standard_normal((count // 2, len(sd))) @ root.T
        return [self.taste_of(self.values + step) for step in (*noise, *-noise)]

    def _curvature(self, slopes: np.ndarray) -> np.ndarray:
        """By differences. In a long log whose texts recur, outer products do for all but weights and biases."""
        curvature, total = slopes.T @ slopes, slopes.sum(axis=0)
        chosen = np.flatnonzero(np.diag(curvature))
        if self.evidence.degree >= _RECURRING and len(self._sample[0]) >= 8 * len(chosen):
            chosen = chosen[chosen < self.taste.weight.size + self.taste.bias.size]
        steps = 0.01 / np.sqrt(np.diag(curvature) + _flat(self.prior[1]) ** -2)
        for index in chosen:
            nudged = self.values + steps * (np.arange(len(steps)) == index)
            curvature[index] = curvature[:, index] = (total - self.terms(nudged)[1].sum(axis=0)) / steps[
                index
            ]
        return curvature

    def _clustered(self, influence: np.ndarray) -> np.ndarray:
        """The variance of summed influences, where those that share a prompt, or else a text, go together."""
        evidence, (rows, _) = self.evidence, self._sample
        own, influence = np.sum(influence[len(rows) :] ** 2, axis=0), influence[: len(rows)]

        def squares(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
            return np.sum((adder(groups, groups.max() + 1) @ values) ** 2, axis=0)

        by_text = squares(evidence.ends[rows].T.ravel(), np.vstack([influence, influence]))
        variance = by_text - squares(evidence.pairs.of_row[rows], influence)
        if evidence.prompts is not None and (count := len(set(evidence.prompts[rows]))) >= _LEAST_PROMPTS:
            variance = np.maximum(variance, squares(evidence.prompts[rows], influence) * few_clusters(count))
        return own + variance


def few_clusters(count: int) -> float:
    """What a clustered variance is multiplied by, so that a normal interval matches Student's t."""
    from scipy.special import ndtri, stdtrit

    return count / (count - 1) * (stdtrit(count - 1, 0.975) / ndtri(0.975)) ** 2


def weigh(evidence: Evidence, seed: int) -> Weighing:
    """Alternate between the texts' scores, the parameters and the weights' prior until they settle."""
    mean, sd = model.priors(len(evidence.features), evidence.terms.shape[1], evidence.covariates.shape[1])
    sd.weight[:] = _USUAL_WEIGHT[int(evidence.rubric.holistic)]
    sd.bias[FIRST_SYSTEM:] = _SYSTEM_SD
    state = Weighing(
        evidence,
        Messages.silent(evidence.pairs, len(evidence.features)),
        _flat(_first_guess(evidence, mean)),
        (mean, sd),
        seed,
        np.zeros(len(evidence.choice), bool),
    )
    for round_ in range(_ROUNDS):
        state = state.listened()
        root = state.rough_root
        state, distance = (state.shrunk(root) if round_ else state).climbed(root)
        if round_ > 2 and distance < _SETTLED:
            break
    return state.listened()


def _first_guess(evidence: Evidence, mean: Taste) -> Taste:
    cited, silent = (np.sum(np.abs(evidence.verdicts) == value, axis=0) + 0.5 for value in (1, 0))
    leak = np.log(1 / evidence.for_the_loser - 1) / 2
    return mean._replace(gamma=np.log(cited / silent) - 1, leak=np.array(leak))

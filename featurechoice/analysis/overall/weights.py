"""Estimate a judge's taste."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate
from typing import Self

import numpy as np
import pandas as pd
from scipy import linalg

from featurechoice.analysis.overall.evidence import FIRST_SYSTEM, Evidence
from featurechoice.analysis.overall.messages import Messages
from featurechoice.analysis.overall.terms import (
    Batch,
    evaluated,
    of_decisions,
    of_ratings,
    of_texts,
    of_verdicts,
)
from featurechoice.inference.optimise.lbfgs import Blocks, minimise
from featurechoice.inference.options import FitOptions
from featurechoice.model import overall as model
from featurechoice.model.overall import Decision, Taste, flat

# Past these, the taste is estimated from a sample. Every comparison and rating still informs the scores.
_MOST_CELLS, _MOST_DECISIONS, _MOST_TEXTS = 150_000, 20_000, 2_000
_ROUNDS, _SWEEPS, _SETTLED = 8, 3, 0.05
_ITERATIONS, _TOLERANCE, _LONGEST_STEP = 15, 0.1, 20.0  # per round; in standard errors
_TYPICAL = 40  # decisions over which the flattening is averaged
_SYSTEM_SD = 1.0
RECURRING = 8  # partners per text
_FEW_NODES, _MANY_NODES, _SCORED_CELLS = 7, 15, 20_000
_LEAKS_DIFFER = 0.4  # the features' own leaks, as a share of the common one
# The weights' prior: the usual root of their summed squares, without and with a holistic rating; and how many
# features' worth of evidence it takes to move that, and to let one feature stand apart from the rest.
_USUAL_TOTAL, _COMMON_STRENGTH, _OWN_STRENGTH = (2.0, 0.8), 2.0, 3.0


@dataclass(frozen=True, eq=False)
class Weighing:
    """A point in the search: the parameters, their prior, and what the verdicts then say of each text."""

    evidence: Evidence
    messages: Messages
    values: np.ndarray
    prior: tuple[Taste, Taste]
    options: FitOptions
    held: np.ndarray  # (N,) comparisons whose choice is withheld

    def taste_of(self, values: np.ndarray) -> Taste:
        ends = accumulate(like.size for like in self.prior[0])
        return Taste(
            *(
                values[end - like.size : end].reshape(like.shape)
                for end, like in zip(ends, self.prior[0], strict=True)
            )
        )

    @cached_property
    def taste(self) -> Taste:
        return self.taste_of(self.values)

    @cached_property
    def nodes(self) -> int:
        """A text that is seldom compared has a vague score, which takes more nodes to integrate over."""
        if not self.evidence.reread.any():
            return 0
        return _FEW_NODES if self.evidence.degree >= RECURRING else _MANY_NODES

    @cached_property
    def _taken(self) -> np.ndarray:
        """The known scores, as the evidence that would turn a standard normal prior into them."""
        mean, se, _ = self.evidence.known
        variance = np.clip(se**2, 1e-4, 1)
        read_here = self.evidence.reread & self.evidence.compared[:, None]
        return np.stack([1 / variance - 1, mean / variance]) * ~read_here

    @cached_property
    def population(self) -> model.Population:
        return model.population(self.taste, self.evidence.rubric)

    @cached_property
    def said(self) -> np.ndarray:
        """(2, items, features): precision and shift of all the evidence about each score."""
        sd = self.population.sd
        return self.messages.totals + self._taken / np.stack([sd**2, sd])[:, None]

    @cached_property
    def scores(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """In standard deviations: texts' expected features, their own variances, and their shared error."""
        mean, variance, shared = model.beliefs(self.population, self.evidence.covariates, *self.said)
        sd, halo = self.population.sd, self.evidence.known[2] * ~self.evidence.reread
        return mean / sd, np.maximum(variance / sd**2 - halo**2, 0), shared / sd + halo

    def flattenings(self, taste: Taste) -> np.ndarray:
        """How far doubt about the features flattens a typical decision: in its term, and once all is read."""
        rubric, (decisions, precisions) = self.evidence.rubric, self._typical
        scores = model.population(taste, rubric)
        pull = model.unit(taste, rubric) * taste.weight / scores.sd
        _, variance, shared = model.beliefs(scores, decisions.covariates, precisions, 0)
        doubt = variance @ pull**2 + (shared @ pull) ** 2
        _, doubt = model.merit(taste, rubric, 0, doubt, 0, decisions.rated)
        return model.flattening(doubt.sum(axis=-1).mean(axis=-1))

    @cached_property
    def _typical(self) -> tuple[Decision, np.ndarray]:
        rows = self.sample[0][:_TYPICAL]
        decisions = Decision(*(part[rows] for part in self._decisions))
        whole = self.said[0][self.evidence.ends[rows]]
        in_its_term = np.where(decisions.blind[:, None, None], whole, decisions.precision)
        return decisions, np.stack([in_its_term, whole])

    @cached_property
    def _decisions(self) -> Decision:
        evidence, ends = self.evidence, self.evidence.ends
        precision, shift = self.messages.from_others() + self._taken[:, ends]
        return Decision(
            choice=evidence.choice,
            terms=evidence.terms,
            blind=evidence.blind * 1.0,
            voice=evidence.voice,
            verdict=np.nan_to_num(evidence.verdicts),
            answered=np.isfinite(evidence.verdicts) * 1.0,
            covariates=evidence.covariates[ends],
            precision=precision,
            shift=shift,
            holistic=np.nan_to_num(evidence.holistic)[ends],
            rated=np.isfinite(evidence.holistic)[ends] * 1.0,
        )

    @cached_property
    def sample(self) -> tuple[np.ndarray, np.ndarray]:
        """The comparisons and the holistic ratings from which the taste is estimated."""
        evidence, rng = self.evidence, np.random.default_rng(self.options.seed)
        most = min(_MOST_DECISIONS, _MOST_CELLS // max(evidence.reread.sum(), 1))
        rated = np.flatnonzero(np.isfinite(evidence.holistic))
        return rng.permutation(len(evidence.choice))[:most], rng.permutation(rated)[:_MOST_TEXTS]

    @cached_property
    def _batches(self) -> list[Batch]:
        """Where texts recur, a decision's own verdicts add little, and only some decisions' are scored."""
        evidence, (rows, rated) = self.evidence, self.sample
        scored = _SCORED_CELLS // len(evidence.features) if self.nodes == _FEW_NODES else len(rows)
        batches = [
            of_decisions(Decision(*(array[part] for array in self._decisions)), nodes)
            for part, nodes in ((rows[:scored], self.nodes), (rows[scored:], 0))
            if len(part)
        ]
        if len(rated):
            batches.append(of_ratings(self.scores[0][rated], evidence.holistic[rated]))
        if self.nodes == _FEW_NODES:
            texts = pd.unique(evidence.ends[rows].ravel())[:_MOST_TEXTS]
            batches.append(of_texts(evidence.covariates[texts], self.messages.totals[:, texts]))
        return batches

    def terms(self, values: np.ndarray) -> tuple[float, np.ndarray]:
        """The composite log likelihood, and its slope from each sampled comparison and rating."""
        table = evaluated(self._batches, self.taste_of(values), self.evidence.rubric)
        table[np.flatnonzero(self.held[self.sample[0]])] = 0
        return table[:, 0].sum(), table[:, 1:]

    def listened(self) -> Self:
        """After passing the verdicts around the graph under the present parameters."""
        if not self.nodes:
            return self
        messages, (trend, loading, spread, _) = self.messages, self.population
        prior = self.evidence.covariates @ trend, spread**2 + loading**2
        likelihood = partial(of_verdicts, self.taste, self.evidence.rubric, self._decisions)
        for _ in range(_SWEEPS):
            messages = messages.swept(*prior, likelihood, self.nodes)
        return replace(self, messages=messages)

    @cached_property
    def rough_root(self) -> np.ndarray:
        """A square root of the covariance that the slopes' outer products suggest."""
        sd = flat(self.prior[1])
        slopes = self.terms(self.values)[1] * sd
        factor = linalg.cholesky(slopes.T @ slopes + np.eye(len(sd)))
        return sd[:, None] * linalg.solve_triangular(factor, np.eye(len(sd)))

    def climbed(self, root: np.ndarray) -> tuple[Self, float]:
        """Towards the mode at the present messages, and how far that was in standard errors."""
        mean, sd = (flat(part) for part in self.prior)

        def loss(step: Blocks) -> tuple[float, Blocks]:
            values = self.values + root @ step[0][:, 0]
            total, slopes = self.terms(values)
            offset = (values - mean) / sd
            return offset @ offset / 2 - total, (((offset / sd - slopes.sum(axis=0)) @ root)[:, None],)

        limits, optimizer = (np.full((len(sd), 1), _LONGEST_STEP),), self.options.optimizer
        found = minimise(loss, limits, optimizer=optimizer, tolerance=_TOLERANCE, iterations=_ITERATIONS)
        step = found.position[0][:, 0]
        return replace(self, values=self.values + root @ step), float(np.sqrt(np.mean(step**2)))

    def shrunk(self, root: np.ndarray) -> Self:
        """With the weights' prior moved towards what was found: narrow for most, wide for a large one."""
        weight, variance = self.taste.weight, self.taste_of(np.sum(root**2, axis=1))
        learned = np.clip(1 - variance.weight / self.prior[1].weight ** 2, 0, 1).sum()
        usual = _usual_weight(self.evidence)
        common = (weight @ weight + _COMMON_STRENGTH * usual**2) / (learned + _COMMON_STRENGTH)
        sd = np.sqrt((weight**2 + variance.weight + _OWN_STRENGTH * common) / (1 + _OWN_STRENGTH))
        own = np.full(len(sd), _LEAKS_DIFFER * np.sqrt(self.taste.leak**2 + variance.leak))
        return replace(self, prior=(self.prior[0], self.prior[1]._replace(weight=sd, leak_own=own)))

    def withholding(self, held: np.ndarray, root: np.ndarray) -> Self:
        """Estimated again without these choices, and without the reasons that the judge gave for them."""
        rest = replace(self, held=held).climbed(root)[0]
        return replace(rest, messages=self.messages.without(held & ~self.evidence.blind))


def weigh(evidence: Evidence, options: FitOptions) -> Weighing:
    """Alternate between the texts' scores, the parameters and the weights' prior until they settle."""
    mean, sd = model.priors(len(evidence.features), evidence.terms.shape[1], evidence.covariates.shape[1])
    sd.weight[:] = _usual_weight(evidence)
    sd.bias[FIRST_SYSTEM:] = _SYSTEM_SD
    state = Weighing(
        evidence,
        Messages.silent(evidence.pairs, len(evidence.features)),
        flat(_first_guess(evidence, mean)),
        (mean, sd),
        options,
        np.zeros(len(evidence.choice), bool),
    )
    for round_ in range(_ROUNDS):
        state = state.listened()
        root = state.rough_root
        state, distance = (state.shrunk(root) if round_ else state).climbed(root)
        if round_ > 1 and distance < _SETTLED:
            break
    return state.listened()


def _usual_weight(evidence: Evidence) -> float:
    return _USUAL_TOTAL[int(evidence.rubric.holistic)] / max(len(evidence.features), 2) ** 0.5


def _first_guess(evidence: Evidence, mean: Taste) -> Taste:
    cited, silent = (np.sum(np.abs(evidence.verdicts) == value, axis=0) + 0.5 for value in (1, 0))
    leak = np.log(1 / evidence.for_the_loser - 1) / 2
    return mean._replace(gamma=np.log(cited / silent) - 1, leak=np.array(leak))

"""One judge's weights, biases and overall scores, and how well they predict choices that were held out."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from featurechoice.analysis.overall.evidence import FIRST_SYSTEM, Evidence
from featurechoice.analysis.overall.remainder import Quality, draw_stretches, expected, quality, stacked
from featurechoice.analysis.overall.uncertainty import draw_tastes
from featurechoice.analysis.overall.weights import Weighing, weigh
from featurechoice.analysis.ranking import rank_intervals
from featurechoice.inference.options import FitOptions
from featurechoice.inference.posterior import Z95
from featurechoice.model.overall import Taste, flattening, unit

_DRAWS, FOLDS = 1000, 5
_MOST_DRAWN_SCORES = 10_000_000


@dataclass(frozen=True, eq=False)
class Preference:
    """Every array of draws has them along its last axis."""

    state: Weighing
    tastes: Taste
    stretch_draws: np.ndarray  # of the estimated taste, as in `remainder`
    to_log_odds: np.ndarray  # (2, draws) multipliers of the drawn weights, and of the drawn biases

    @classmethod
    def estimate(cls, evidence: Evidence, options: FitOptions | None = None) -> Self:
        state = weigh(evidence, options or FitOptions())
        tastes = draw_tastes(state, _DRAWS)
        flat = np.array([state.flattenings(taste) for taste in tastes]).T
        sharper = state.flattenings(state.taste)[1] / flat[1]
        stretches, drawn = draw_stretches(state, sharper), stacked(tastes)
        factors = np.stack([unit(drawn, evidence.rubric), flat[0]])
        return cls(state, drawn, stretches, stretches * sharper * factors)

    @cached_property
    def stretch(self) -> np.ndarray:
        return np.median(self.stretch_draws, keepdims=True)

    @cached_property
    def quality(self) -> Quality:
        return quality(self.state, self.stretch)

    @cached_property
    def weights(self) -> pd.DataFrame:
        """By feature: `estimate`, `se`, `lower` and `upper`."""
        taste, evidence = self.state.taste, self.state.evidence
        estimate = taste.weight * unit(taste, evidence.rubric) * self.stretch
        return _summary(estimate, self.tastes.weight * self.to_log_odds[0]).set_axis(evidence.features)

    @cached_property
    def biases(self) -> pd.DataFrame:
        """The same for position and length, or NaN where the comparisons cannot identify one."""
        draws = self.tastes.bias[:FIRST_SYSTEM] * self.to_log_odds[1]
        table = _summary(self.quality.bias[:FIRST_SYSTEM, 0], draws).set_axis(["position", "length"])
        table.loc[[not self.state.evidence.order.identified, not self.state.evidence.has_length]] = np.nan
        return table

    @cached_property
    def systems(self) -> pd.DataFrame:
        """By system: the log odds that it beats the average one on a random prompt, all else being equal."""
        names = self.state.evidence.systems.categories
        parts = (bias[FIRST_SYSTEM:] for bias in (self.state.taste.bias, self.tastes.bias))
        table = _summary(*(part - part.sum(axis=0) / max(len(names), 1) for part in parts)).set_axis(names)
        return table.drop(columns="se").rename(columns={"estimate": "score"})

    def overall(self, groups: pd.Series | None = None) -> pd.DataFrame:
        """Every text's score, and its rank in its group, with 95% intervals."""
        items, draws = self.state.evidence.items, self._quality_draws()
        score = self.quality.mean[:, 0] - self.quality.mean.mean()
        errors = draws - draws.mean(axis=0) - score[:, None]
        # One part of the error stretches every score alike. It is skewed, and cannot change a score's sign.
        stretching = score @ errors / max(score @ score, np.sum(errors**2) / errors.shape[1])
        own = Z95 * np.sqrt(np.mean((errors - np.outer(score, stretching)) ** 2, axis=1))
        below, above = np.sort(np.outer(np.quantile(stretching, [0.025, 0.975]), score), axis=0)
        columns = {"item": items, "score": score, "se": np.sqrt(np.mean(errors**2, axis=1))}
        columns |= {"lower": score - np.hypot(own, below), "upper": score + np.hypot(own, above)}
        group = np.zeros(len(score), int) if groups is None else groups.reindex(items).fillna(0).to_numpy(int)
        return pd.DataFrame(columns | rank_intervals(score, draws, group))

    def _quality_draws(self) -> np.ndarray:
        state, found = self.state, self.quality
        size = int(np.clip(_MOST_DRAWN_SCORES // len(found.mean), 100, _DRAWS))
        tastes = Taste(*(part[..., :size] for part in self.tastes))
        factor = self.to_log_odds[0, :size] / unit(tastes, state.evidence.rubric)
        estimate = expected(state, stacked([state.taste]))[0] * self.stretch
        # Doubt about the weights matters as far as a text's score rests on them, and not on its own wins.
        rests = found.variance / found.prior_variance
        draws = found.mean + rests * (expected(state, tastes)[0] * factor - estimate)
        draws += (1 - rests) * found.mean * (self.stretch_draws[:size] / self.stretch - 1)
        noise = np.random.default_rng(state.options.seed).standard_normal(draws.shape)
        return draws + np.sqrt(found.variance) * noise

    @cached_property
    def held_out(self) -> dict[str, float]:
        """Over five folds of pairs. A pair's repeats, and the judge's reasons, are held out with it."""
        evidence, root = self.state.evidence, self.state.rough_root
        folds, gap = evidence.graph.folds(FOLDS, self.state.options.seed), evidence.graph.incidence
        log_odds, by_features = np.zeros((2, len(folds)))
        for held in folds == np.unique(folds)[:, None]:
            rest = self.state.withholding(held, root)
            found = quality(rest, self.stretch)
            lead = gap @ found.mean + evidence.terms[:, :FIRST_SYSTEM] @ found.bias[:FIRST_SYSTEM]
            log_odds[held] = (lead / flattening(abs(gap) @ found.variance))[held, 0]
            by_features[held] = (gap @ (rest.scores[0] @ rest.taste.weight))[held]
        return held_out_figures(evidence.choice, log_odds, by_features if len(evidence.features) else None)


def held_out_figures(
    choice: np.ndarray, log_odds: np.ndarray, by_features: np.ndarray | None
) -> dict[str, float]:
    decided = choice != 0
    return {
        "accuracy": _share_right((choice * log_odds)[decided]),
        "log_loss": float(np.logaddexp(0, -choice * log_odds)[decided].mean()),
        "explained": np.nan if by_features is None else _share_right((choice * by_features)[decided]),
    }


def _share_right(margins: np.ndarray) -> float:
    """No opinion counts as a toss of a coin."""
    return float(np.mean(np.sign(margins.round(9)) + 1) / 2)


def _summary(estimate: np.ndarray, draws: np.ndarray) -> pd.DataFrame:
    lower, upper = np.quantile(draws, [0.025, 0.975], axis=1)
    bounds = {"lower": np.minimum(lower, estimate), "upper": np.maximum(upper, estimate)}
    return pd.DataFrame({"estimate": estimate, "se": draws.std(axis=1), **bounds})

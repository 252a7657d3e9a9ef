"""Merge groups of phrases, likeliest pair first, weighing their words against their verdicts.

The log odds that two groups are one feature is a term from the average cosine of their phrases plus the log
Bayes factor of their verdicts. With few verdicts this is plain average-linkage clustering.
"""

from dataclasses import dataclass

import numpy as np

_MOST_FEATURES = 60
_EVEN_ODDS = 0.45  # the average cosine at which words alone say neither yes nor no
_ODDS_PER_COSINE = 20.0
_MOST_FROM_VERDICTS = 4.0  # Unrelated words stay apart however alike their winners are.
_LEANING_ODDS = 2.0  # log odds that the words give the direction rightly
_SAME_MEAN, _SAME_SD = 0.9, 0.2  # of the correlation between two wordings of one feature
_UNRELATED = 0.25  # a cosine below which two groups are taken for different features
_LEAST_MENTIONS = 5
_LEAST_SHARE = 0.002


@dataclass
class Units:
    """A row per group, commonest first. `merge` uses the arrays up."""

    sums: np.ndarray  # weighted sum of the phrases' embeddings
    weights: np.ndarray
    mentions: np.ndarray
    leanings: np.ndarray  # -1 where the words name a flaw or a lack
    net: np.ndarray  # (groups, items) wins less losses
    seen: np.ndarray  # (groups, items) wins plus losses


def merge(units: Units) -> tuple[np.ndarray, np.ndarray]:
    """For each unit, the commonest unit of its feature, and +1 or -1 for its direction relative to that."""
    count = len(units.weights)
    head, sign, alive = np.arange(count), np.ones(count, int), np.ones(count, bool)
    evidence = _Evidence(units)
    odds, turn = np.stack([evidence.odds(g) for g in range(count)], axis=1)
    np.fill_diagonal(odds, -np.inf)

    def join(keep: int, gone: int) -> None:
        members = head == gone
        head[members], alive[gone] = keep, False
        sign[members] *= int(turn[keep, gone])
        evidence.absorb(keep, gone, turn[keep, gone])
        row, turn[keep] = evidence.odds(keep)
        odds[keep] = np.where(alive, row, -np.inf)
        odds[:, keep], turn[:, keep] = odds[keep], turn[keep]
        odds[gone] = odds[:, gone] = odds[keep, keep] = -np.inf

    while odds.max() > 0:
        join(*sorted(divmod(int(odds.argmax()), count)))

    least = max(_LEAST_MENTIONS, _LEAST_SHARE * units.mentions[alive].sum())
    by_size = [g for g in np.argsort(-units.mentions, kind="stable") if alive[g]]
    large = [g for g in by_size[:_MOST_FEATURES] if units.mentions[g] >= least] or by_size[:_MOST_FEATURES]
    for small in by_size[len(large) :]:
        join(large[int(odds[small, large].argmax())], small)
    return head, sign


class _Evidence:
    """What the words and the verdicts say about any two groups, kept up to date as they merge."""

    def __init__(self, units: Units) -> None:
        self.units = units
        self.level, self.sureness = units.net / (units.seen + 1), units.seen / (units.seen + 1)
        self.squared = self.sureness**2
        agreed, pairs = self._within(slice(None))
        self.usual = max(agreed.sum() / (pairs.sum() + 1), 0.01)
        self.consistency = self._consistency(slice(None))
        self.between = self._variance_between_features()

    def absorb(self, keep: int, gone: int, sign: float) -> None:
        units = self.units
        units.net[keep] += sign * units.net[gone]
        for totals in (units.seen, units.sums, units.weights, units.mentions):
            totals[keep] += totals[gone]
        self.level[keep] = units.net[keep] / (units.seen[keep] + 1)
        self.sureness[keep] = units.seen[keep] / (units.seen[keep] + 1)
        self.squared[keep] = self.sureness[keep] ** 2
        self.consistency[keep] = self._consistency(keep)

    def odds(self, g: int) -> np.ndarray:
        """Against every group: the log odds of being the same feature, and the likelier relative sign."""
        units = self.units
        cosine, correlation, noise = self._likeness(g)
        leaning = units.leanings * units.leanings[g]
        same = _SAME_MEAN * leaning
        along, against = (_log_normal(correlation - s * same, noise + _SAME_SD**2) for s in (1, -1))
        against -= _LEANING_ODDS
        factor = np.logaddexp(along, against) - np.logaddexp(0, -_LEANING_ODDS)
        factor -= _log_normal(correlation, noise + self.between)
        odds = _ODDS_PER_COSINE * (cosine - _EVEN_ODDS) + np.minimum(factor, _MOST_FROM_VERDICTS)
        return np.stack([odds, np.where(along >= against, leaning, -leaning)])

    def _likeness(self, g: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Average cosine, the noise-corrected correlation of the items' levels, and its variance."""
        units = self.units
        cosine = units.sums @ units.sums[g] / (units.weights * units.weights[g])
        overlap = (self.sureness @ self.sureness[g]) * np.sqrt(self.consistency * self.consistency[g]) + 1e-6
        noise = (self.squared @ self.squared[g] + 1e-6) / overlap**2
        return cosine, np.clip(self.level @ self.level[g] / overlap, -1.5, 1.5), noise

    def _variance_between_features(self) -> float:
        """Where good texts are good at everything, the same winners say less about being the same feature."""
        common = range(min(len(self.level), 30))
        cosine, correlation, noise = np.concatenate([self._likeness(g) for g in common], axis=1)
        weight = (cosine < _UNRELATED) / (noise + 0.1) ** 2
        return float(np.clip((weight @ (correlation**2 - noise) + 20) / (weight.sum() + 100), 0.05, 0.5))

    def _within(self, rows: int | slice) -> tuple[np.ndarray, np.ndarray]:
        """Agreements less disagreements between two mentions of one item, and the number of such pairs."""
        net, seen = self.units.net[rows], self.units.seen[rows]
        weight = (seen + 1) ** -2.0
        return (weight * (net**2 - seen)).sum(axis=-1), (weight * (seen**2 - seen)).sum(axis=-1)

    def _consistency(self, rows: int | slice) -> np.ndarray:
        """How well a group agrees with itself, which caps its agreement with any other."""
        agreed, pairs = self._within(rows)
        return np.maximum((agreed + 3 * self.usual) / (pairs + 3), 0.01)


def _log_normal(deviation: np.ndarray, variance: np.ndarray) -> np.ndarray:
    return -(deviation**2 / variance + np.log(variance)) / 2

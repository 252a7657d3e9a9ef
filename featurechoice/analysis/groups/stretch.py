"""From the log odds that one group's text beats another's, to the gap between the groups' mean scores.

The two differ because texts vary within a group. That variation evens out the wins, and a judge who cites
large differences first works against it. Both depend on the spread of scores within groups, which is
estimated from how consistently each text wins. No p-value depends on this step.
"""

import numpy as np
from scipy import optimize, special
from scipy.interpolate import CubicSpline

_SPREADS = np.array([0, 0.5, 1, 1.5, 2.2, 3.2, 4.5, 6])
_NODES = np.linspace(-3.9, 3.9, 27)
_WEIGHTS = special.softmax(-(_NODES**2) / 2)
_STEPS = np.arange(-4, 5)  # the groups' gaps are rounded to these multiples of a step
_LEAST_RECURRING = 10


def stretch(ends: np.ndarray, verdicts: np.ndarray, gaps: np.ndarray, position: float) -> tuple[float, float]:
    """The factor and its relative error. `gaps` and `position` are the groups' model's log odds per verdict.

    Where texts do not recur, their spread cannot be told from the judge's noise, and the factor is 1.
    """
    once = np.unique(ends.min(axis=0) * (ends.max() + 1) + ends.max(axis=0), return_index=True)[1]
    ends, verdicts, gaps = ends[:, once], verdicts[once].astype(int), gaps[once]
    widest = np.abs(gaps).max()
    if np.sum(np.bincount(ends[:, verdicts != 0].ravel()) > 1) < _LEAST_RECURRING or widest < 1e-9:
        return 1.0, 0.0
    bins = np.rint(gaps / widest * _STEPS[-1]).astype(int) - _STEPS[0]
    levels = _STEPS / _STEPS[-1] * max(widest, 0.1)
    shares = np.bincount(bins, minlength=len(_STEPS)) / len(bins)
    rate = np.clip(np.mean(verdicts != 0), 1e-3, 1 - 1e-3)
    counts = np.zeros((ends.max() + 1, 3, 2, len(_STEPS)))
    np.add.at(counts, (ends, verdicts + 1, np.array([[0], [1]]), bins), 1)
    counts = counts[np.unique(ends)].reshape(-1, counts[0].size)

    matched = np.array([special.logit(rate) - np.log(2), position, 0.0])
    factors, fits = [], []
    for spread in _SPREADS:
        problem = (spread, levels, (shares + shares[::-1]) / 2, rate, position)
        matched = optimize.least_squares(_mismatch, matched, args=problem, method="lm", xtol=1e-4).x
        factors.append(matched[2])
        fits.append(_log_likelihood(counts, matched, spread, levels))
    spreads = np.linspace(0, _SPREADS[-1], 121)
    log_factor, fit = CubicSpline(_SPREADS, np.c_[factors, fits])(spreads).T
    weights = special.softmax(fit - 2 * np.log1p(spreads))
    mean = weights @ log_factor
    return float(np.exp(mean)), float(np.sqrt(weights @ (log_factor - mean) ** 2))


def _chances(gap: np.ndarray, gamma: float, position: float) -> np.ndarray:
    """Of the verdicts -1, 0 and 1, in the paper's model."""
    cited, first = special.expit(np.logaddexp(gap, -gap) + gamma), special.expit(gap + position)
    return np.array([cited * (1 - first), 1 - cited, cited * first])


def _mismatch(
    guess: np.ndarray, spread: float, levels: np.ndarray, shares: np.ndarray, rate: float, position: float
) -> np.ndarray:
    """How far a gamma, position and log factor are from giving the observed citations and groups' model."""
    gap = np.exp(np.clip(guess[2], -3, 3)) * levels[:, None] + np.sqrt(2) * spread * _NODES
    lost, _, won = _chances(gap, *guess[:2]) @ _WEIGHTS * shares
    cited = np.clip(np.sum(won + lost), 1e-9, 1 - 1e-9)
    excess = (won - (won + lost) * special.expit(levels + position)) / cited
    slope = excess @ levels / (shares @ levels**2)
    return np.array([special.logit(cited) - special.logit(rate), excess.sum(), slope])


def _log_likelihood(counts: np.ndarray, matched: np.ndarray, spread: float, levels: np.ndarray) -> float:
    """Over the texts, the log chance of each one's winners, given which of its comparisons were cited."""
    own = spread * (_NODES[:, None] - _NODES)
    gap = np.exp(np.clip(matched[2], -3, 3)) * levels[:, None, None] + np.array([own, -own])[:, None]
    chances = np.maximum(_chances(gap, *matched[:2]) @ _WEIGHTS, 1e-300)
    cited = chances[0] + chances[2]
    whole, pattern = (
        special.logsumexp(counts @ np.log(table).reshape(-1, len(_NODES)), b=_WEIGHTS, axis=1).sum()
        for table in (chances, np.array([cited, chances[1], cited]))
    )
    return float(whole - pattern)

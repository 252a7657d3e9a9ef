"""Whether the chains can be believed, and how much the prior on the spreads matters."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpyro.diagnostics import effective_sample_size, gelman_rubin
from scipy.special import ndtri, softmax
from scipy.stats import rankdata

from featurechoice.errors import ConvergenceWarning, IntervalWarning, listed
from featurechoice.inference.devices import on_each_core

_R_HAT, _R_HAT_SHARE, _WORST_R_HAT, _LEAST_ESS = 1.01, 0.99, 1.05, 100
_AT_A_TIME = 64  # parameters
_SENSITIVE = 0.5  # posterior standard deviations


def import_arviz() -> Any:
    """ArviZ, without the notice of its own redesign that the 0.x line gives on import."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        import arviz
    return arviz


def mixing(draws: np.ndarray, divergences: int) -> dict[str, Any]:
    """Rank-normalised split R-hat and bulk effective sample size of (chain, draw, parameter).

    They are ArviZ's measures. It takes one parameter at a time, which lasts half as long as the sampling.
    """
    draws, half = draws[:, :, np.ptp(draws, axis=(0, 1)) > 0], draws.shape[1] // 2

    def of_some(start: int) -> np.ndarray:
        some = draws[:, :, start : start + _AT_A_TIME]
        halves = np.concatenate([some[:, :half], some[:, -half:]])
        bulk, tails = map(_normal_scores, (halves, np.abs(halves - np.median(halves, axis=(0, 1)))))
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.stack(
                [np.maximum(gelman_rubin(bulk), gelman_rubin(tails)), effective_sample_size(bulk)]
            )

    parts = list(on_each_core(of_some, range(0, draws.shape[2], _AT_A_TIME)))
    r_hat, ess = np.hstack(parts) if parts else np.array([[np.inf], [0]])
    r_hat = np.nan_to_num(r_hat, nan=99, posinf=99)
    return {
        "r_hat": float(r_hat.max()),
        "r_hat_share": float(np.mean(r_hat < _R_HAT)),
        # Draws that alternate can take the estimate past infinity, to below 0.
        "ess": float(np.where(ess < 0, 2 * half * len(draws), np.nan_to_num(ess)).min()),
        "divergences": divergences,
    }


def _normal_scores(draws: np.ndarray) -> np.ndarray:
    ranks = rankdata(draws.reshape(-1, draws.shape[2]), axis=0).astype(float)
    return ndtri((ranks - 3 / 8) / (len(ranks) + 1 / 4)).reshape(draws.shape)


def prior_sensitivity(spread: np.ndarray, log_prior: np.ndarray, features: pd.Index) -> dict[str, float]:
    """How far each log spread's mean moves, in posterior sds, when its prior's power is halved or doubled."""
    draws = np.log(spread)
    shifts = [
        np.abs(
            np.sum(softmax((power - 1) * (log_prior + draws), axis=0) * draws, axis=0) - draws.mean(axis=0)
        )
        for power in (0.5, 2)
    ]
    return dict(zip(features, (np.max(shifts, axis=0) / (draws.std(axis=0) + 1e-12)).tolist(), strict=True))


def about_the_chains(diagnostics: dict[str, Any]) -> Iterator[Warning]:
    """The checks that failed, each with its cure."""
    if diagnostics["r_hat_share"] < _R_HAT_SHARE or diagnostics["r_hat"] > _WORST_R_HAT:
        yield ConvergenceWarning(
            f"The chains disagree: R-hat should be below {_R_HAT}, and is for "
            f"{diagnostics['r_hat_share']:.1%} of the parameters, with a worst of "
            f"{diagnostics['r_hat']:.3f}. Double draws and warmup."
        )
    if diagnostics["ess"] < _LEAST_ESS:
        yield ConvergenceWarning(
            f"The smallest effective sample size is {diagnostics['ess']:.0f}, under {_LEAST_ESS}, so "
            "interval ends are imprecise. Raise draws."
        )
    if diagnostics["divergences"]:
        yield ConvergenceWarning(
            f"{diagnostics['divergences']} transitions diverged, so part of the posterior may be missed. "
            "Raise warmup, leave out rarely cited features, or fix the ridge."
        )
    if leaning := [
        name for name, shift in diagnostics.get("prior_sensitivity", {}).items() if shift > _SENSITIVE
    ]:
        yield IntervalWarning(
            f"The spread of {listed(leaning)} depends on its prior: halving or doubling the prior's weight "
            f"moves it by over {_SENSITIVE} posterior sds. Add comparisons, or see what another prior gives."
        )

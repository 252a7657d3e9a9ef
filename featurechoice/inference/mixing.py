"""Whether the chains can be believed, and how much the prior on the spreads matters."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpyro.diagnostics import effective_sample_size, split_gelman_rubin
from scipy.special import ndtri, softmax

from featurechoice.analysis.caveats import listed
from featurechoice.errors import ConvergenceWarning, IntervalWarning

_R_HAT, _R_HAT_SHARE, _WORST_R_HAT, _LEAST_ESS = 1.01, 0.99, 1.05, 100
_SENSITIVE = 0.5  # posterior standard deviations


def mixing(draws: np.ndarray, divergences: int) -> dict[str, Any]:
    """Rank-normalised split R-hat and bulk effective sample size of (chain, draw, parameter)."""
    r_hat, ess = [], []
    for block in np.array_split(draws, max(draws.size // 500_000, 1), axis=2):
        bulk, folded = _normalised(block), _normalised(np.abs(block - np.median(block, axis=(0, 1))))
        r_hat.append(np.maximum(split_gelman_rubin(bulk), split_gelman_rubin(folded)))
        sizes = effective_sample_size(bulk)
        ess.append(np.where(sizes > 0, sizes, np.inf))  # antithetic draws can overshoot into the negative
    worst = np.nan_to_num(np.concatenate(r_hat), nan=99, posinf=99)
    return {
        "r_hat": float(worst.max()),
        "r_hat_share": float(np.mean(worst < _R_HAT)),
        "ess": float(np.concatenate(ess).min()),
        "divergences": divergences,
    }


def _normalised(draws: np.ndarray) -> np.ndarray:
    flat = np.ascontiguousarray(draws.reshape(-1, draws.shape[2]).T)
    normal, count = np.empty(flat.shape), flat.shape[1]
    np.put_along_axis(
        normal, flat.argsort(axis=1), ndtri((np.arange(count) + 5 / 8) / (count + 1 / 4)), axis=1
    )
    return normal.T.reshape(draws.shape)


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

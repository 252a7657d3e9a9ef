"""How well each channel predicts comparisons that the fit has not seen."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from featurechoice.analysis.fitting import solve
from featurechoice.analysis.prediction import probabilities
from featurechoice.analysis.result import Fit
from featurechoice.errors import InputError
from featurechoice.inference.curvature import variances_of
from featurechoice.inference.problem import Problem, problem_of

_BINS = 10
_SURE = 1e-12


class Calibration(NamedTuple):
    """Out-of-fold results by `channel` (citation, winner) and `model` (fitted, winner-only, base rate).

    Attributes:
        metrics: `log_loss` per cell, and `brier_skill` against the base rate.
        curves: Reliability curves: mean `predicted` and `observed` share, and `count`, per tenth.
    """

    metrics: pd.DataFrame
    curves: pd.DataFrame


def calibrate(fit: Fit, folds: int = 5, *, seed: int = 0) -> Calibration:
    """Hold out whole comparisons in turn and predict their kept features, using the optimiser for speed."""
    if not 2 <= folds <= len(fit.verdicts):
        raise InputError(f"folds must be between 2 and the {len(fit.verdicts)} comparisons, not {folds}.")
    problem = problem_of(fit, backend="mle", priors=None)
    fold = problem.graph.folds(folds, seed)
    cited, first = problem.signs != 0, problem.signs > 0
    two_stage = _out_of_fold(problem, fold)
    winner_only = replace(problem, options=replace(problem.options, winner_only=True, competition=False))
    channels = {
        "citation": (cited, problem.citable, {} if fit.options.winner_only else {"fitted": two_stage[0]}),
        "winner": (first, cited, {"fitted": two_stage[1]}),
    }
    if not fit.options.winner_only:
        channels["winner"][2]["winner-only"] = _out_of_fold(winner_only, fold)[1]
    metrics, curves = [], []
    for channel, (outcome, counted, models) in channels.items():
        if not counted.any():
            continue
        base, truth = _base_rate(outcome, counted, fold), outcome[counted]
        for model, predicted in {**models, "base rate": base}.items():
            p = np.where(np.isnan(predicted), base, predicted)[counted].clip(_SURE, 1 - _SURE)
            log_loss = -np.log(np.where(truth, p, 1 - p)).mean()
            skill = 1 - np.mean((p - truth) ** 2) / np.mean((base[counted] - truth) ** 2)
            metrics.append((channel, model, log_loss, skill))
            bins = pd.DataFrame({"predicted": p, "observed": truth}).groupby((p * _BINS).astype(int))
            curves.append(bins.mean().assign(count=bins.size(), channel=channel, model=model))
    return Calibration(
        pd.DataFrame(metrics, columns=["channel", "model", "log_loss", "brier_skill"]),
        pd.concat(curves, ignore_index=True)[["channel", "model", "predicted", "observed", "count"]],
    )


def _out_of_fold(problem: Problem, fold: np.ndarray) -> np.ndarray:
    """P(cited), NaN where the stage is off, and P(first | cited). Masking rows keeps the compiled shapes."""
    predicted, start = np.empty((2, *problem.verdicts.shape)), None
    for held in fold == np.unique(fold)[:, None]:
        found = solve(replace(problem, verdicts=np.where(held[:, None], np.nan, problem.verdicts)), start)[1]
        start = found.parameters
        fitted = problem.citation_terms[:, [t.is_gamma for t in problem.terms if t.channel == "citation"]]
        staged = (fitted @ found.free[: fitted.shape[1]] > 0) & problem.citable
        cells = found.cells._replace(citation_weight=staged.astype(np.float32))
        cited, first = probabilities(
            cells, start.scores[None], variances_of(start), start.coefficients[None], problem.function
        )
        predicted[:, held] = np.where(staged, cited, np.nan)[held], first[held]
    return predicted


def _base_rate(outcome: np.ndarray, counted: np.ndarray, fold: np.ndarray) -> np.ndarray:
    rate = np.empty(outcome.shape)
    for held in fold == np.unique(fold)[:, None]:
        rate[held] = ((outcome & counted)[~held].sum(axis=0) + 0.5) / (counted[~held].sum(axis=0) + 1)
    return rate

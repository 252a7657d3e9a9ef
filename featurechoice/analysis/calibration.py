"""How well each channel predicts comparisons that the fit has not seen."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from featurechoice.analysis.prediction import VERDICTS, chances, cited_and_first, parameters_for
from featurechoice.analysis.result import Fit
from featurechoice.errors import InputError
from featurechoice.inference.design.problem import Problem
from featurechoice.inference.devices import one_blas_thread
from featurechoice.inference.optimise.search import estimate
from featurechoice.inference.optimise.surface import side_by_side

_BINS = 10
_QUICK_STEPS = 6
_SURE = 1e-12
_TOLERANCE = {False: 0.05, True: 0.15}  # in standard errors, by whether the parameters are held


class Calibration(NamedTuple):
    """Out-of-fold results by `channel` (citation, winner) and `model` (fitted, winner-only, base rate).

    Attributes:
        metrics: `log_loss` per cell, and `brier_skill` against the base rate.
        curves: Reliability curves: mean `predicted` and `observed` share, and `count`, per tenth.
    """

    metrics: pd.DataFrame
    curves: pd.DataFrame


def calibrate(fit: Fit, folds: int = 5, *, seed: int = 0, quick: bool = False) -> Calibration:
    """Hold out whole comparisons in turn and predict their kept features, using the optimiser for speed.

    `quick` refits only the scores, under the whole fit's parameters, and leaves out the winner-only model.
    """
    data, fold = fit._tables, folds_of(fit, folds, seed)
    cited, first = data.signs != 0, data.signs > 0
    two_stage = out_of_fold(fit, fit._problem(backend="mle", priors=None), fold, quick)
    channels = {
        "citation": (cited, data.citable, {} if np.isnan(two_stage[0]).all() else {"fitted": two_stage[0]}),
        "winner": (first, cited, {"fitted": two_stage[1]}),
    }
    if not (quick or fit.options.winner_only or fit.options.channels or data.differences):
        plain = fit._problem(backend="mle", priors=None, winner_only=True, competition=False, citation=None)
        channels["winner"][2]["winner-only"] = out_of_fold(fit, plain, fold)[1]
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


def folds_of(fit: Fit, folds: int, seed: int) -> np.ndarray:
    """A fold for each of a fit's comparisons."""
    if not 2 <= folds <= len(fit.verdicts):
        raise InputError(f"folds must be between 2 and the {len(fit.verdicts)} comparisons, not {folds}.")
    return fit._tables.graph.folds(folds, seed)


def out_of_fold(fit: Fit, problem: Problem, fold: np.ndarray, quick: bool = False) -> np.ndarray:
    """P(cited), NaN where silence is not modelled, and P(first | cited). Masks keep compiled shapes."""
    predicted = np.empty((2, *problem.tables.verdicts.shape))
    memory = fit._memory
    if memory is not None and problem.tables.linked:  # a loose tolerance would leave the held-out verdicts in
        memory = memory.without_comparisons()
        if quick:  # from the ratings alone, stopping early can only cost accuracy
            options = replace(problem.options, max_iterations=_QUICK_STEPS)
            problem = replace(problem, tables=replace(problem.tables, options=options))
    if quick:
        problem = replace(problem, start=parameters_for(problem, fit._predictor).mean(axis=0))

    def predict(held: np.ndarray) -> None:
        fixed = np.full(len(problem.rows), quick)
        found = estimate(problem.without(held), memory, held=fixed, tolerance=_TOLERANCE[quick])
        verdicts = chances(problem, found.mean[None], found.variance, found.parameters[None])[VERDICTS]
        predicted[:, held] = np.array(cited_and_first(verdicts))[:, held]

    with one_blas_thread():
        list(side_by_side(problem, predict, fold == np.unique(fold)[:, None]))
    return predicted


def _base_rate(outcome: np.ndarray, counted: np.ndarray, fold: np.ndarray) -> np.ndarray:
    rate = np.empty(outcome.shape)
    for held in fold == np.unique(fold)[:, None]:
        rate[held] = ((outcome & counted)[~held].sum(axis=0) + 0.5) / (counted[~held].sum(axis=0) + 1)
    return rate

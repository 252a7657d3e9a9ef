"""Fit, screen, refit: from a verdict table to a result."""

import warnings
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from featurechoice.analysis import caveats
from featurechoice.analysis.prediction import crowding
from featurechoice.analysis.result import Fit
from featurechoice.analysis.screening import near_copies, screen
from featurechoice.data.verdicts import feature_columns
from featurechoice.errors import ConvergenceWarning, FeatureChoiceWarning, InputError
from featurechoice.inference import tables
from featurechoice.inference.curvature import variances_of
from featurechoice.inference.design.formulas import LOG_LENGTH, item_covariates
from featurechoice.inference.design.terms import OPEN, modes
from featurechoice.inference.intervals import Uncertainty, uncertainty
from featurechoice.inference.mle import Estimate, estimate, first_guess
from featurechoice.inference.options import FitOptions
from featurechoice.inference.problem import Problem, build_problem
from featurechoice.inference.state import Gaussian
from featurechoice.inference.tables import Inferred, Summary
from featurechoice.model.objective import Parameters

_COLUMNS = ["description", "citations", "gamma", "kappa", "rho", "reliability", "p_value", "kept", "reason"]
_REUSE_CELLS = 1_000_000  # below this, a refit's unused columns cost less than compiling again


def fit_verdicts(
    verdicts: pd.DataFrame,
    options: FitOptions | None = None,
    *,
    items: pd.DataFrame | None = None,
    ratings: pd.DataFrame | None = None,
    descriptions: Mapping[str, str] | None = None,
    start: Fit | None = None,
) -> Fit:
    """Fit validated tables. `start` is an earlier fit to begin from: it changes the time, not the answer."""
    options = options or FitOptions()
    answered = verdicts[feature_columns(verdicts)].notna().any(axis=1)
    if not answered.any():
        raise InputError("No comparison has a verdict, so there is nothing to fit.")
    empty_rows = int((~answered & (modes(verdicts) == OPEN)).sum())  # a second look may well find nothing
    verdicts = verdicts if answered.all() else verdicts[answered].reset_index(drop=True)
    everything = build_problem(verdicts, options, items, ratings)
    notes = list(caveats.about_the_data(everything, empty_rows, items, ratings))

    problem = everything.select(np.count_nonzero(everything.signs, axis=0) > 0)
    if problem.features.empty:
        raise InputError("No feature is cited in any comparison, so there is nothing to fit.")
    if options.fixed_ridge == 0:
        caveats.require_finite_scores(problem)
    problem, found = solve(problem, None if start is None else _warm(problem, start))
    errors = uncertainty(problem, found)
    features = tables.feature_table(problem, found, errors).reindex(everything.features)
    features = screen(features.fillna({"citations": 0}).astype({"citations": int}), options)
    notes += caveats.about_convergence(found)

    kept = features.loc[problem.features, "kept"].to_numpy()
    if kept.any() and not kept.all():
        warm = Parameters(*(a if a is None else a[:, kept] for a in found.parameters))
        width = found.width if found.cells.verdict.size < _REUSE_CELLS else 0
        del found  # a large fit's arrays must go before the next are made
        problem, found = solve(problem.select(kept), warm, width)
        errors = uncertainty(problem, found)
        notes += caveats.about_convergence(found)
    if not kept.any():
        problem = problem.select(kept)
        inferred = _nothing(problem)
    elif options.backend == "nuts":
        from featurechoice.inference.nuts import sample

        inferred = sample(problem, found, errors)
    else:
        inferred = _optimised(problem, found, errors)

    notes += inferred.caveats
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return Fit(
        intervals=tables.score_table(problem.items, problem.features, inferred.scores),
        features=_described(features, problem, inferred, items, descriptions or {}),
        coefficients=tables.coefficient_table(problem, inferred.free, inferred.coefficients),
        components=pd.Series(problem.graph.components + 1, index=problem.items, name="group", dtype=int),
        verdicts=verdicts,
        items=items,
        ratings=ratings,
        options=options,
        objective=found.objective,
        converged=not any(isinstance(note, ConvergenceWarning) for note in notes),
        warnings=tuple(map(str, notes)),
        diagnostics={
            "iterations": found.iterations,
            "solver_error": errors.solver_error,
            **inferred.diagnostics,
        },
        posterior=inferred.posterior,
        _predictor=inferred.predictor,
        _gaussian=inferred.gaussian,
    )


def solve(problem: Problem, start: Parameters | None = None, width: int = 0) -> tuple[Problem, Estimate]:
    """The estimate. With competition, a first estimate fixes the citation offsets of the next."""
    found = estimate(problem, start, width)
    for _ in range(2 * problem.options.competition):
        scores, coefficients = found.parameters[:2]
        problem = replace(problem, crowding=crowding(found.cells, scores, coefficients, problem.function))
        found = estimate(problem, found.parameters, width)
    return problem, found


def _warm(problem: Problem, earlier: Fit) -> Parameters:
    guess = first_guess(problem)
    known = earlier.scores.reindex(index=problem.items, columns=problem.features)
    table = earlier.features.set_index("feature").loc[earlier.scores.columns].reindex(problem.features)
    guess.scores[:] = np.where(known.isna(), guess.scores, known)
    guess.coefficients[0] = np.where(table["gamma"].isna(), guess.coefficients[0], table["gamma"])
    if guess.log_spread is not None:
        guess.log_spread[0] = np.where(
            table["spread"] > 0.1, np.log(table["spread"] + 1e-9), guess.log_spread
        )
    return guess


def _optimised(problem: Problem, found: Estimate, errors: Uncertainty) -> Inferred:
    scores, coefficients = problem.graph.centre(found.parameters.scores), found.parameters.coefficients
    info, graph = found.curvature.cells, problem.graph
    meat = info.gap_slope**2 if problem.options.sandwich else np.empty(0)
    doubt = problem.distrusted(found.curvature.residual)
    loadings = np.concatenate([errors.loadings, doubt[None]]) if doubt.any() else errors.loadings
    return Inferred(
        Summary.normal(scores - doubt, np.hypot(errors.score_se, doubt)),
        Summary.normal(coefficients, errors.coefficient_se),
        found.free,
        tables.predictor(
            problem, found.free, scores[None], coefficients[None], variances_of(found.parameters)
        ),
        list(caveats.about_intervals(problem, found, errors)),
        {},
        Gaussian(
            graph.first,
            graph.second,
            info.gap.astype(np.float32),
            found.curvature.precision,
            loadings,
            meat,
        ),
    )


def _nothing(problem: Problem) -> Inferred:
    scores, coefficients = np.empty((len(problem.items), 0)), np.empty((len(problem.terms), 0))
    free = coefficients.astype(bool)
    note = FeatureChoiceWarning(
        "No feature passed the screen, so there are no scores. The table of features gives each reason. "
        "Add comparisons, or keep features with keep or keep_all."
    )
    predictor = tables.predictor(problem, free, scores[None], coefficients[None], None)
    return Inferred(
        Summary.normal(scores, scores),
        Summary.normal(coefficients, coefficients),
        free,
        predictor,
        [note],
        {},
    )


def _described(
    features: pd.DataFrame,
    problem: Problem,
    inferred: Inferred,
    items: pd.DataFrame | None,
    descriptions: Mapping[str, str],
) -> pd.DataFrame:
    """The screen's figures stay those that it decided on; gamma and the flags come from the final fit."""
    features.loc[problem.features, "gamma"] = np.where(
        inferred.free[0], inferred.coefficients.estimate[0], np.nan
    )
    length = item_covariates(items).get(LOG_LENGTH)
    if length is not None:
        length = length.reindex(problem.items)
        length = problem.graph.centre(length.fillna(length.mean()).to_numpy())
    scores = pd.DataFrame(inferred.scores.estimate, columns=problem.features)
    flags = near_copies(scores, features["reliability"], length).reindex(features.index, fill_value="")
    features = features.assign(
        description=[descriptions.get(name, "") for name in features.index], flags=flags
    )
    return features[[*_COLUMNS, *features.columns.drop(_COLUMNS)]].reset_index()

"""Fit, screen, refit: from a verdict table to a result."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd

from featurechoice.analysis import caveats, tables
from featurechoice.analysis.prediction import crowding
from featurechoice.analysis.result import Fit
from featurechoice.analysis.screening import p_values, screen
from featurechoice.data.matching import matched_ratings, spelled_as
from featurechoice.data.verdicts import feature_columns
from featurechoice.errors import ConvergenceWarning, FeatureChoiceWarning, InputError
from featurechoice.inference.design.problem import build_problem
from featurechoice.inference.design.tables import Tables, modes
from featurechoice.inference.devices import one_blas_thread
from featurechoice.inference.laplace.conditional import Conditional, conditional
from featurechoice.inference.laplace.intervals import optimised
from featurechoice.inference.laplace.response import respond
from featurechoice.inference.optimise.memory import Memory
from featurechoice.inference.optimise.search import Estimate, estimate
from featurechoice.inference.options import FitOptions
from featurechoice.inference.posterior import Inferred
from featurechoice.model.channels.citation import OPEN

_REUSE_CELLS = 1_000_000  # below this, a refit's unused columns cost less than compiling again


def fit_verdicts(
    verdicts: pd.DataFrame,
    options: FitOptions | None = None,
    *,
    items: pd.DataFrame | None = None,
    ratings: pd.DataFrame | None = None,
    descriptions: Mapping[str, str] | None = None,
    start: Fit | Memory | None = None,
) -> Fit:
    """Fit validated tables. `start` is an earlier fit to begin from, which saves time.

    A table without features gives a fit without scores.
    """
    options = options or FitOptions()
    verdicts, ratings, notes = _usable(verdicts, items, ratings)
    everything = Tables.of(verdicts, options, items, ratings)
    notes += caveats.about_the_data(everything, ratings)
    features = pd.DataFrame(
        {"citations": np.count_nonzero(everything.signs, axis=0), "p_value": p_values(everything)},
        everything.features,
    )
    seen = (features["citations"] > 0) | everything.rated | (options.channels is not None)
    if len(features) and not seen.any():
        raise InputError("No feature is cited in any comparison, so there is nothing to fit.")
    fitted = everything.select((seen & ~features.index.isin(options.drop)).to_numpy())

    problem, memory, inferred, objective = None, None, tables.nothing(len(fitted.ids)), 0.0
    diagnostics = {"iterations": 0, "solver_error": 0.0}
    if len(fitted.features):
        if options.fixed_ridge == 0 and options.channels is None:
            caveats.require_finite_scores(fitted)
        found = solve(fitted, start._memory if isinstance(start, Fit) else start)
        blocks, memory = cache(partial(conditional, found)), found.memory
        features = features.join(tables.feature_table(found, blocks()))
        notes += caveats.about_convergence(found)
    features = screen(features, everything, verdicts)

    kept = features.loc[fitted.features, "kept"].to_numpy()
    cells, fitted = fitted.verdicts.size, fitted.select(kept)
    del everything  # a large fit's arrays must go before the next are made
    if kept.any():
        if not kept.all():
            width = found.surface.shape[1] if cells < _REUSE_CELLS else 0
            del found, blocks
            found = solve(fitted, memory, width)
            blocks = cache(partial(conditional, found, with_kappa=False))
            notes += caveats.about_convergence(found)
        problem, inferred, objective = found.problem, _infer(found, blocks), found.value.objective
        diagnostics = {
            "iterations": found.iterations,
            "solver_error": blocks().solver_error,
            **inferred.diagnostics,
        }
    elif len(features):
        notes.append(caveats.NOTHING_KEPT)

    notes += inferred.caveats
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return Fit(
        intervals=tables.score_table(
            fitted.ids, fitted.features, inferred.scores, inferred.levels, inferred.contradicted
        ),
        features=tables.described(features, problem, inferred, descriptions or {}),
        coefficients=tables.coefficient_table(problem, inferred),
        components=pd.Series(fitted.components + 1, index=fitted.ids, name="group", dtype=int),
        verdicts=verdicts,
        items=items,
        ratings=ratings,
        options=options,
        objective=objective,
        converged=not any(isinstance(note, ConvergenceWarning) for note in notes),
        warnings=tuple(map(str, notes)),
        diagnostics=diagnostics,
        posterior=inferred.posterior,
        _predictor=inferred.predictor,
        _gaussian=inferred.gaussian,
        _shapes=inferred.shapes,
        _memory=memory,
    )


@one_blas_thread()
def solve(data: Tables, memory: Memory | None = None, width: int = 0) -> Estimate:
    """The estimate. With competition, a first estimate fixes the citation offsets of the next."""
    alone = build_problem(data)
    found = estimate(alone, memory, width=width)
    for _ in range(2 * data.options.competition):
        offsets = crowding(alone, found.mean, found.parameters)
        found = estimate(build_problem(replace(data, crowding=offsets)), found.memory, width=width)
    return found


@one_blas_thread()
def _infer(found: Estimate, blocks: Callable[[], Conditional]) -> Inferred:
    response = respond(found, blocks)
    if found.problem.options.backend == "nuts":
        from featurechoice.inference.nuts.sampling import sample

        return sample(found, blocks(), response)
    return optimised(found, blocks(), response)._replace(
        caveats=tuple(caveats.about_intervals(found, blocks()))
    )


def _usable(
    verdicts: pd.DataFrame, items: pd.DataFrame | None, ratings: pd.DataFrame | None
) -> tuple[pd.DataFrame, pd.DataFrame | None, list[Warning]]:
    """Without the comparisons that got no answer, and the ratings that are of no text."""
    features, notes = feature_columns(verdicts), list[Warning]()
    answered = verdicts[features].notna().any(axis=1) | (not features)
    if not answered.any():
        raise InputError("No comparison has a verdict, so there is nothing to fit.")
    if empty := int((~answered & (modes(verdicts) == OPEN)).sum()):  # a second look may well find nothing
        notes.append(FeatureChoiceWarning(f"{empty} comparisons have no verdict at all and were left out."))
    if ratings is not None:
        known = pd.concat([verdicts["first"], verdicts["second"], *([] if items is None else [items["id"]])])
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            ratings = spelled_as(matched_ratings(ratings, known, items is not None), features)
        notes += [FeatureChoiceWarning(str(warning.message)) for warning in caught]
    return verdicts if answered.all() else verdicts[answered].reset_index(drop=True), ratings, notes

"""Scores for texts outside a fit, under the fit's own density. The fit is only read."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from featurechoice.analysis.prediction import parameters_for
from featurechoice.analysis.result import Fit
from featurechoice.analysis.tables import score_table
from featurechoice.errors import InputError
from featurechoice.inference.design.graph import Graph
from featurechoice.inference.design.problem import Problem, build_problem
from featurechoice.inference.design.tables import Tables
from featurechoice.inference.devices import over_pairs
from featurechoice.inference.laplace.conditional import conditional
from featurechoice.inference.laplace.intervals import summaries
from featurechoice.inference.laplace.marginals import Compared, marginals
from featurechoice.inference.laplace.response import respond
from featurechoice.inference.optimise.grid import grid_of
from featurechoice.inference.optimise.search import estimate
from featurechoice.inference.posterior import LEVEL_AXIS, Shapes, Summary
from featurechoice.model.compiling import jit
from featurechoice.model.density import Density, Pairs
from featurechoice.model.numerics import NODES, WEIGHTS, Array
from featurechoice.model.priors import LOG_SPREAD, SCORES


def score_new(
    fit: Fit,
    *,
    ratings: pd.DataFrame | None = None,
    verdicts: pd.DataFrame | None = None,
    items: pd.DataFrame | None = None,
    reference: pd.DataFrame | None = None,
    groups: Mapping[str, int] | None = None,
) -> pd.DataFrame:
    """Rows like `fit.intervals`, for each new text that has a rating or a comparison with a fitted text.

    Args:
        fit: The scale to put them on.
        ratings: Of the new texts.
        verdicts: Each comparison has one new text and one of the fit's, whose error is integrated out.
        items: The new texts' covariates. Without them, prior terms take their average.
        reference: Ratings of some of the fit's texts, where the new ones come from a rater that it has not
            seen. The rater's scale and error are learned from these, with the fit's own parameters held.
        groups: Where the fit has unlinked groups, the one that a new text is scored within.
    """
    features, fitted, means = fit.scores.columns, fit._tables, None
    if ratings is not None:
        ratings = ratings[ratings.reindex(columns=features).notna().any(axis="columns")]
        known = fitted.ratings if reference is None else reference[reference["id"].isin(fitted.ids)]
        if known is None:
            raise InputError(
                "This fit has no ratings, so new ones cannot be put on its scale without a reference."
            )
        if fit.components.nunique() > 1:  # scores are centred in each group, so ratings must be too
            table = known.reindex(columns=features).astype(float)
            means = table.groupby(known["id"].map(fit.components)).mean()
            known, ratings = (
                _less_means(known, means, fit.components),
                _less_means(ratings, means, groups or {}),
            )
        fitted = replace(fitted, ratings=known)
    problem, parameters, covariance = _calibrated(fit, fitted, reference is not None)

    table = pd.DataFrame(columns=["first", "second", *features]) if verdicts is None else verdicts
    table = table.reindex(columns=table.columns.union(features, sort=False)).dropna(
        subset=features, how="all"
    )
    new_first = table["second"].isin(fitted.ids).to_numpy()
    own, anchor = (
        table["first"].where(new_first, table["second"]),
        table["second"].where(new_first, table["first"]),
    )
    ids = pd.Index(
        pd.concat([own, *([] if ratings is None else [ratings["id"]])]).unique(), dtype=str, name="item"
    )
    if ids.empty:
        return fit.intervals.iloc[:0]
    rows = np.arange(len(table))
    data = replace(
        fitted,
        ids=ids,
        pairs=table.drop(columns=features).reset_index(drop=True),
        verdicts=table[features].to_numpy(np.float32),
        graph=Graph(rows, rows, len(ids)),
        items=pd.concat([fit.items, items]).drop_duplicates("id")
        if items is not None or fit.items is not None
        else None,
        ratings=ratings if ratings is not None or fitted.ratings is None else fitted.ratings.iloc[:0],
        origin=fitted,
    )
    new = build_problem(data, only=None if len(table) else "text")
    at = pd.Index(problem.keys).get_indexer(new.keys)
    values, covariance = parameters[at] / problem.scales[at] * new.scales, covariance[:, at[:, None], at]
    new = replace(new, texts=new.texts._replace(spread=problem.texts.spread))
    spread = np.asarray(new.density.prior(values, new.texts).total_spread)

    size = own.nunique()
    log_likelihood = np.zeros((size, len(features), len(grid_of(new.density))))
    if len(table):
        anchors = fit._positions(anchor)
        ends = np.concatenate([fit.scores.to_numpy()[anchors], np.outer(np.where(new_first, 1, -1), spread)])
        variances = np.tile(fit.noise.to_numpy()[anchors] ** 2, (2, 1))
        pairs = new.pairs._replace(first=rows, second=rows + len(rows))
        each = over_pairs(partial(_against_anchors, density=new.density), pairs, ends, variances, values)[0]
        np.add.at(log_likelihood, ids.get_indexer(own), np.moveaxis(each, 0, -1))
    nothing = np.zeros((size, len(features)))
    found, levels = marginals(
        new, values, covariance, Compared(log_likelihood, np.zeros(size), nothing + 1, nothing)
    )

    stretch = np.sqrt(np.log1p(fit.scale_error.to_numpy() ** 2))
    origin = (
        fit._shapes.level_scores.mean(axis=0) if fit._shapes and reference is None else 0.0
    )  # from centring
    shapes = Shapes(found.quantiles, found.sd, stretch, LEVEL_AXIS[:, None] * spread + origin, levels)
    scores, level = summaries(found._replace(mean=found.mean + origin), shapes)
    if means is not None and fitted.ratings is not None:
        home = means.reindex(ids.map(dict(groups or {})))
        added = home.fillna(means.mean()).to_numpy()
        level = Summary(level.estimate + added, level.se, level.lower + added, level.upper + added)
        # A text of no known group may belong with any of them.
        between = np.nan_to_num(means.std(ddof=0) / fitted.ratings[features].std()) * spread
        widened = np.hypot(1, home.isna().to_numpy() * between / scores.se)
        lower, upper = (scores.estimate + (end - scores.estimate) * widened for end in scores[2:])
        scores = Summary(scores.estimate, scores.se * widened, lower, upper)
    return score_table(ids, features, scores, level, np.zeros(scores.se.shape, bool))


def _less_means(
    ratings: pd.DataFrame, means: pd.DataFrame, groups: Mapping[str, int] | pd.Series
) -> pd.DataFrame:
    """Each row less its group's mean, or without a group, the mean of all groups."""
    own = means.reindex(ratings["id"].map(groups)).fillna(means.mean()).to_numpy()
    return ratings.assign(**(ratings.reindex(columns=means.columns) - own))


def _calibrated(fit: Fit, data: Tables, new_rater: bool) -> tuple[Problem, np.ndarray, np.ndarray]:
    """The parameters, with any that the fit lacks learned now, and their covariance."""
    state = fit._predictor
    problem = build_problem(replace(data, options=replace(data.options, backend="mle", priors=None)))
    start, at = parameters_for(problem, state).mean(axis=0), pd.Index(state.terms).get_indexer(problem.keys)
    covariance = np.pad(state.covariance, ((0, 0), (0, 1), (0, 1)))[:, at[:, None], at] * (
        problem.scales * problem.scales.T
    )
    spread = np.sqrt(fit.scores.var(ddof=0) + (fit.noise**2).mean()).to_numpy()
    if (row := problem.row(SCORES, LOG_SPREAD)) is not None and at[row] < 0:
        start[row] = np.log(spread)
    problem = replace(
        problem, texts=problem.texts._replace(spread=problem.texts.spread if fit._shapes else spread)
    )
    of_readings = {slot.owner for part in problem.density.texts for slot in part.slots}
    unknown = np.array(
        [
            (r.owner in of_readings or (r.owner == SCORES and r.label != LOG_SPREAD)) and (new_rater or a < 0)
            for r, a in zip(problem.rows, at, strict=True)
        ],
        bool,
    )
    if not unknown.any():
        return problem, start, covariance
    found = estimate(replace(problem, start=np.where(unknown[:, None], problem.start, start)), held=~unknown)
    covariance = respond(found, partial(conditional, found, with_kappa=False)).by_feature
    return problem, found.parameters, covariance


@jit("density")
def _against_anchors(
    pairs: Pairs, means: tuple, variances: tuple, parameters: Array, density: Density
) -> tuple[Array, None]:
    """At each grid point. `means` holds the anchor's score, and the spread signed by the text's place."""
    anchor, (side, spread) = (
        means[0] + jnp.sqrt(variances[0]) * NODES[:, None, None],
        (jnp.sign(means[1]), jnp.abs(means[1])),
    )

    def at(point: Array) -> Array:
        logs = density.pair_log_probability(
            pairs, side * (point * spread - anchor), point * spread + anchor, parameters
        )
        return jax.nn.logsumexp(logs, axis=0, b=WEIGHTS[:, None, None])

    return jax.lax.map(at, grid_of(density)), None

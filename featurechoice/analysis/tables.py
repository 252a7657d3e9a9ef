"""A backend's arrays as the labelled tables of a result."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from featurechoice.analysis.rating_checks import rating_figures
from featurechoice.analysis.screening import near_copies
from featurechoice.inference.design.formulas import LOG_LENGTH, item_covariates
from featurechoice.inference.design.problem import Problem
from featurechoice.inference.laplace.conditional import Conditional
from featurechoice.inference.laplace.intervals import read_marginals
from featurechoice.inference.optimise.search import Estimate
from featurechoice.inference.posterior import Inferred, Predictor, Summary
from featurechoice.model.channels.citation import GAMMA
from featurechoice.model.priors import LOG_SPREAD, SCORES

_FIRST = [
    "description",
    "citations",
    "gamma",
    "kappa",
    "rho",
    "reliability",
    "p_value",
    "kept",
    "reason",
    "spread",
]


def score_table(
    items: pd.Index, features: pd.Index, scores: Summary, levels: Summary | None, contradicted: np.ndarray
) -> pd.DataFrame:
    """A row per item and feature."""
    labels = {
        "item": items.repeat(len(features)),
        "feature": features.take(np.tile(np.arange(len(features)), len(items))),
    }
    values = dict(zip(("score", *scores._fields[1:]), scores, strict=True))
    for name, part in (("level", "estimate"), ("level_lower", "lower"), ("level_upper", "upper")):
        values[name] = np.full(scores.se.shape, np.nan) if levels is None else getattr(levels, part)
    if levels is not None:
        values |= _rounded_outwards(values["level"], values["level_lower"], values["level_upper"])
    return pd.DataFrame(
        labels | {name: a.ravel() for name, a in (values | {"contradicted": contradicted}).items()}
    )


def _rounded_outwards(level: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> dict[str, np.ndarray]:
    """Single precision must not move an end of the scale, such as 0.1, out of an interval that reaches it."""
    lower, upper = np.round(lower, 6), np.round(upper, 6)
    return {"level": level.clip(lower, upper), "level_lower": lower, "level_upper": upper}


def coefficient_table(problem: Problem | None, inferred: Inferred) -> pd.DataFrame:
    """A row per parameter that the data bear on, in the covariates' own units, shared ones first."""
    rows = (
        [
            (row.owner, row.label, *(a[at, k] / row.scale for a in inferred.parameters), feature, row.note)
            for at, row in sorted(enumerate(problem.rows), key=lambda entry: not entry[1].shared)
            for k, feature in enumerate([""] if row.shared else problem.tables.features)
            if inferred.informed[at, k] and (row.owner, row.label) != (SCORES, LOG_SPREAD)
        ]
        if problem
        else []
    )
    return pd.DataFrame(rows, columns=["channel", "term", *Summary._fields, "feature", "note"])


def feature_table(estimate: Estimate, blocks: Conditional) -> pd.DataFrame:
    """What the screen looks at, by feature. Error variances take the parameters as known."""
    problem, data = estimate.problem, estimate.problem.tables
    variance, noise = data.centre(estimate.mean).var(axis=0), blocks.variance.mean(axis=0)
    compared = estimate.mean[: data.graph.size].var(axis=0) if data.linked else variance
    reliability = variance / (variance + noise)
    if data.linked:
        found = read_marginals(estimate, blocks, None)[0]
        variance, noise = found.mean.var(axis=0), np.mean(found.sd**2, axis=0)
        reliability = _reliability(found.mean, found.sd, found.level, np.sqrt(found.level_variance))
    table = {
        "gamma": _gamma(problem, estimate.parameters),
        "kappa": blocks.kappa,
        "rho": 1 - blocks.sandwich.mean(axis=0) / np.where(compared > 1e-12, compared, np.nan),
        "reliability": reliability,
        "spread": np.sqrt(variance if problem.exact else variance + noise),
    }
    return pd.DataFrame(table | rating_figures(problem, estimate.parameters), index=data.features)


def _reliability(
    score: np.ndarray, score_sd: np.ndarray, level: np.ndarray, level_sd: np.ndarray
) -> np.ndarray:
    """Of the levels where there are any: nothing tells apart the texts that all lack a rare feature."""
    mean, sd = np.where(np.isnan(level), score, level), np.where(np.isnan(level), score_sd, level_sd)
    return mean.var(axis=0) / (mean.var(axis=0) + np.mean(sd**2, axis=0) + 1e-30)


def _gamma(problem: Problem, parameters: np.ndarray) -> np.ndarray:
    """NaN for a feature that is never or always cited in the first mode."""
    for part, seen in zip(problem.density.pairs, problem.pairs.seen, strict=True):
        if GAMMA in seen.columns and (row := problem.row(part.channel.name, GAMMA)) is not None:
            return np.where(seen.counted[seen.columns[GAMMA][:, 0] > 0].any(axis=0), parameters[row], np.nan)
    return np.full(parameters.shape[1], np.nan)


def described(
    features: pd.DataFrame, problem: Problem | None, inferred: Inferred, descriptions: Mapping[str, str]
) -> pd.DataFrame:
    """The screen's figures stay those that it decided on; gamma and the flags come from the final fit."""
    features = features.reindex(columns=[*_FIRST, *features.columns.difference(_FIRST, sort=False)])
    features = features.assign(description=[descriptions.get(name, "") for name in features.index], flags="")
    if problem is not None:
        data = problem.tables
        features.loc[data.features, "gamma"] = _gamma(problem, inferred.parameters.estimate)
        if (length := item_covariates(data.items).get(LOG_LENGTH)) is not None:
            length = length.reindex(data.ids)
            length = data.centre(length.fillna(length.mean()).to_numpy())
        scores = pd.DataFrame(inferred.scores.estimate, columns=data.features)
        features.loc[data.features, "flags"] = near_copies(scores, features["reliability"], length)
    return features.reset_index()


def nothing(items: int) -> Inferred:
    """The result when no feature is kept."""
    scores, none = np.empty((items, 0)), np.empty((0, 0))
    predictor = Predictor(
        np.array([], str),
        scores[None],
        none[None],
        scores,
        np.empty(0),
        np.array(False),
        none[:, :, None][:, :, :0],
        scores,
    )
    return Inferred(
        Summary.normal(scores, scores),
        None,
        scores.astype(bool),
        Summary.normal(none, none),
        none.astype(bool),
        predictor,
    )

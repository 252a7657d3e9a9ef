"""A backend's arrays as the labelled tables of a result."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from featurechoice.analysis.result import Z95
from featurechoice.analysis.screening import p_values
from featurechoice.inference import ratings
from featurechoice.inference.intervals import Uncertainty
from featurechoice.inference.mle import Estimate
from featurechoice.inference.problem import Problem
from featurechoice.inference.state import Gaussian, Predictor

_CERTAIN = 40.0  # log odds that stand in for a feature never or always cited


class Summary(NamedTuple):
    """Estimates with standard errors and 95% bounds."""

    estimate: np.ndarray
    se: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    @classmethod
    def normal(cls, estimate: np.ndarray, se: np.ndarray) -> "Summary":
        return cls(estimate, se, estimate - Z95 * se, estimate + Z95 * se)

    @classmethod
    def of_draws(cls, draws: np.ndarray) -> "Summary":
        lower, upper = np.quantile(draws, [0.025, 0.975], axis=0).astype(float)
        return cls(draws.mean(axis=0, dtype=float), draws.std(axis=0, dtype=float), lower, upper)


class Inferred(NamedTuple):
    """What either backend says about the kept features."""

    scores: Summary
    coefficients: Summary
    free: np.ndarray
    predictor: Predictor
    caveats: list[Warning]
    diagnostics: dict[str, Any]
    gaussian: Gaussian | None = None
    posterior: Any | None = None


def score_table(items: pd.Index, features: pd.Index, scores: Summary) -> pd.DataFrame:
    """A row per item and feature."""
    labels = {
        "item": items.repeat(len(features)),
        "feature": features.take(np.tile(np.arange(len(features)), len(items))),
    }
    values = {name: array.ravel() for name, array in zip(("score", *scores._fields[1:]), scores, strict=True)}
    return pd.DataFrame(labels | values)


def coefficient_table(problem: Problem, free: np.ndarray, coefficients: Summary) -> pd.DataFrame:
    """A row per coefficient that the data bear on, in the covariates' own units, shared ones first."""
    rows = [
        (term.channel, term.name, *(a[row, k] / term.scale for a in coefficients), feature, term.note)
        for row, term in sorted(enumerate(problem.terms), key=lambda entry: not entry[1].shared)
        for k, feature in enumerate([""] if term.shared else problem.features)
        if free.size and free[row, k]
    ]
    return pd.DataFrame(rows, columns=["channel", "term", *Summary._fields, "feature", "note"])


def feature_table(problem: Problem, estimate: Estimate, uncertainty: Uncertainty) -> pd.DataFrame:
    """What the screen looks at, by feature."""
    scores, coefficients, _, log_spread = estimate.parameters
    variance = problem.graph.centre(scores).var(axis=0)
    noise = uncertainty.own_variance.mean(axis=0)
    table = pd.DataFrame(
        {
            "citations": np.count_nonzero(problem.signs, axis=0),
            "gamma": np.where(estimate.free[0], coefficients[0], np.nan),
            "kappa": uncertainty.kappa,
            "rho": uncertainty.rho,
            "reliability": variance / (variance + noise),
            "p_value": p_values(problem),
            "spread": np.sqrt(variance if log_spread is None else variance + noise),
        },
        index=problem.features,
    )
    if problem.ratings is None:
        return table
    sources = (problem.ratings, problem.signs, problem.graph)
    explained = coefficients[-1] ** 2
    return table.assign(
        rating_agreement=ratings.agreement(*sources),
        rating_weight=np.where(estimate.free[-1], np.minimum(explained / table["spread"] ** 2, 1), np.nan),
        citation_weight=np.nan if problem.options.winner_only else ratings.citation_trust(*sources),
    )


def predictor(
    problem: Problem,
    free: np.ndarray,
    scores: np.ndarray,
    coefficients: np.ndarray,
    variances: np.ndarray | None,
) -> Predictor:
    """From draws of the scores and of the scaled coefficients."""
    cited, citable = problem.signs != 0, problem.citable
    coefficients = coefficients / np.array([[term.scale] for term in problem.terms])
    is_gamma = np.array([term.is_gamma for term in problem.terms])
    for row in np.flatnonzero(is_gamma):
        ever = (cited & citable)[problem.citation_terms[:, row] > 0].any(axis=0)
        coefficients[:, row] = np.where(free[row], coefficients[:, row], np.where(ever, _CERTAIN, -_CERTAIN))
    seen = np.where(citable.any(axis=0), citable, ~np.isnan(problem.verdicts))
    rate = (cited & seen).sum(axis=0) / np.maximum(seen.sum(axis=0), 1)
    return Predictor(
        terms=np.array([f"{term.channel}:{term.name}" for term in problem.terms]),
        scores=scores,
        coefficients=coefficients,
        variances=np.zeros(scores.shape[1:]) if variances is None else variances,
        citation_rate=np.where(free[is_gamma].any(axis=0), np.nan, rate),
        custom_function=np.array(problem.options.citation_function is not None),
    )

"""The second stage of a fit: it reads the finished scores, and changes none of them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from featurechoice.analysis.overall.evidence import Known, gather
from featurechoice.analysis.overall.preference import Preference
from featurechoice.analysis.result import Fit
from featurechoice.data.names import OVERALL, RATER
from featurechoice.data.verdicts import CHOICES
from featurechoice.inference.design.formulas import item_covariates
from featurechoice.inference.devices import one_blas_thread

_MOST_REREAD_CELLS = 3_000_000


class Overall(NamedTuple):
    """The fit with `weight` among its features, each text's score, and how well choices are explained."""

    fit: Fit
    scores: pd.DataFrame | None = None
    choices: dict[str, float | None] | None = None


def fit_overall(fit: Fit) -> Overall:
    """Weigh the kept features by the overall choices. Without a choice there is no weight and no score."""
    table = with_choices(fit.verdicts)
    if (table[OVERALL] == "tie").all():
        return Overall(fit)
    return summarised(fit, preference_of(fit, table, list(fit.scores.columns), fit.scores.index))


def with_choices(verdicts: pd.DataFrame) -> pd.DataFrame:
    table = verdicts if OVERALL in verdicts else verdicts.assign(**{OVERALL: None})
    return table[table[OVERALL].isin(list(CHOICES))].reset_index(drop=True)


def covariates_of(
    items: pd.DataFrame | None, table: pd.DataFrame, others: Sequence[str] = ()
) -> pd.DataFrame:
    """The covariates of the `others`, then of the rest of the table's texts."""
    ids = pd.Index(pd.concat([pd.Series(others, dtype=str), table["first"], table["second"]]).unique())
    covariates = item_covariates(None if items is None else items[items["id"].isin(ids)])
    return covariates.reindex(ids.rename("item"))


@one_blas_thread()
def preference_of(
    fit: Fit, table: pd.DataFrame, features: list[str], others: Sequence[str] = ()
) -> Preference:
    """A rated feature's scores are taken from the fit. Those of any other rest on verdicts that the choice
    may have coloured, so they are worked out again with that allowed for, if most verdicts have a choice."""
    ratings = pd.DataFrame({"id": []}) if fit.ratings is None else fit.ratings
    rated = ratings.columns[ratings.notna().any()]
    explained = np.sum(~_asked(with_choices(fit.verdicts)))
    rereads = 2 * explained >= len(fit.verdicts) and len(table) * len(features) <= _MOST_REREAD_CELLS
    taken = [name for name in features if name in fit.scores and (name in rated or not rereads)]
    reread = [name for name in features if name not in taken]
    table = table.assign(**{name: table[name].mask(_asked(table)) for name in reread})
    known = _known(fit, [name for name in features if name in fit.scores])
    evidence = gather(
        table, reread, covariates_of(fit.items, table, others), known=known, holistic=_holistic(ratings)
    )
    return Preference.estimate(evidence, fit.options)


@one_blas_thread()
def summarised(fit: Fit, preference: Preference) -> Overall:
    weights = preference.weights.reindex(fit.features["feature"]).set_axis(fit.features.index)
    features = fit.features.assign(
        weight=weights["estimate"], weight_lower=weights["lower"], weight_upper=weights["upper"]
    )
    figures = {**preference.held_out, **preference.biases["estimate"]}
    choices = {name: float(value) if np.isfinite(value) else None for name, value in figures.items()}
    decisions = int(np.count_nonzero(preference.state.evidence.choice))
    return Overall(
        replace(fit, features=features),
        preference.overall(fit.components),
        {"decisions": decisions, **choices},
    )


def _asked(table: pd.DataFrame) -> pd.Series:
    return table.get("mode", pd.Series("open", table.index)) == "asked"


def _known(fit: Fit, features: list[str]) -> Known:
    sd = np.sqrt(fit.scores.var(ddof=0) + (fit.noise**2).mean())
    parts = fit.scores - fit.scores.mean(), fit.noise, fit.shared_error
    return Known(*((part / sd)[features] for part in parts))


def _holistic(ratings: pd.DataFrame) -> pd.Series | None:
    """Each text's mean holistic rating, with every rater's own average taken out."""
    if OVERALL not in ratings:
        return None
    rater = ratings[RATER].fillna("") if RATER in ratings else np.zeros(len(ratings))
    return (
        (ratings[OVERALL] - ratings[OVERALL].groupby(rater).transform("mean")).groupby(ratings["id"]).mean()
    )

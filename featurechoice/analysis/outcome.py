"""Which features explain the user's own grades or labels, and how well, by cross-validation."""

import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict

from featurechoice.errors import FeatureChoiceWarning

if TYPE_CHECKING:
    from featurechoice.analysis.result import Fit

ALL_FEATURES = "(all features)"
COLUMNS = ["feature", "metric", "explained", "added", "correlation", "weight", "items"]
_FOLDS = 5


def outcome_of(fit: "Fit", column: str) -> pd.DataFrame:
    """`explain_outcome` for a column of the fit's items, by scores that have not seen it."""
    assert fit.items is not None
    return explain_outcome(blind_fit(fit).scores, fit.items.set_index("id")[column])


def blind_fit(fit: "Fit") -> "Fit":
    """The fit itself if it read nothing but verdicts and ratings, and else a fit that does not.

    No formula is let through, because any column may be an outcome under another name. Where the screen
    kept a feature for the groups that it separates, it is skipped, so that they do not pick the features.
    """
    from featurechoice.analysis.fitting import fit_verdicts

    options = fit.options
    winner = "0" if (options.winner or "").strip() == "0" else None
    chosen = "differs_by" in fit.features and bool(fit.features["differs_by"].fillna("").ne("").any())
    if not (options.prior or options.citation or (options.winner and not winner) or chosen):
        return fit
    plain = {"prior": None, "citation": None, "winner": winner, "backend": "mle", "priors": None}
    blind = replace(options, keep_all=options.keep_all or chosen, **plain)  # type: ignore[arg-type]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FeatureChoiceWarning)  # the fit has already raised them
        items = None if fit.items is None else fit.items.filter(["id", "text"])
        return fit_verdicts(fit.verdicts, blind, items=items, ratings=fit.ratings)


def explain_outcome(scores: pd.DataFrame, outcome: pd.Series) -> pd.DataFrame:
    """A row for all features together, then one per feature, best first. Both inputs are by item id.

    `explained` is the held-out R² of a grade, or the held-out AUC of a label, from that row's features alone.
    `added` is what all features lose without this one. `weight` is its standardised coefficient among all.
    With two classes, `correlation` and `weight` point to the one that sorts last; with more they are empty.
    """
    column, outcome = outcome.name, outcome.reindex(scores.index).dropna()
    labels = not pd.api.types.is_numeric_dtype(outcome) or outcome.nunique() == 2
    if labels:
        common = outcome.map(outcome.value_counts()) >= _FOLDS
        if not common.all():
            _warn(
                f"{(~common).sum()} items are left out of {column!r}: their label is on fewer than {_FOLDS}."
            )
        outcome = outcome[common]
    if len(outcome) < 2 * _FOLDS or outcome.nunique() < 2 or scores.columns.empty:
        _warn(
            f"Cannot explain {column!r}: that takes a kept feature and {2 * _FOLDS} items whose values vary."
        )
        return pd.DataFrame(columns=COLUMNS)
    used = scores.loc[outcome.index]
    x = ((used - used.mean()) / used.std()).fillna(0).to_numpy()
    y = (
        pd.factorize(outcome, sort=True)[0]
        if labels
        else ((outcome - outcome.mean()) / outcome.std()).to_numpy()
    )
    together, each = _held_out(x, y, labels), range(x.shape[1])
    table = pd.DataFrame({"feature": list(scores.columns)})
    table["explained"] = [_held_out(x[:, [k]], y, labels) for k in each]
    table["added"] = [together - _held_out(np.delete(x, k, axis=1), y, labels) for k in each]
    if not labels or outcome.nunique() == 2:
        table["correlation"] = x.T @ (y - y.mean()) / y.std(ddof=1) / (len(y) - 1)
        table["weight"] = _model(labels).fit(x, y).coef_.ravel()
    first = pd.DataFrame({"feature": [ALL_FEATURES], "explained": together})
    table = pd.concat([first, table.sort_values("explained", ascending=False)], ignore_index=True)
    return table.assign(metric="auc" if labels else "r2", items=len(y)).reindex(columns=COLUMNS)


def _model(labels: bool) -> Any:
    return LogisticRegression(max_iter=1000) if labels else RidgeCV(alphas=np.logspace(-1, 4, 11))


def _held_out(x: np.ndarray, y: np.ndarray, labels: bool) -> float:
    if not x.shape[1]:
        return 0.5 if labels else 0.0
    folds = list((StratifiedKFold if labels else KFold)(_FOLDS, shuffle=True, random_state=0).split(x, y))
    if not labels:
        return float(1 - np.mean((cross_val_predict(_model(labels), x, y, cv=folds) - y) ** 2) / y.var())
    chances = cross_val_predict(_model(labels), x, y, cv=folds, method="predict_proba")
    classes = np.eye(chances.shape[1])[y]
    return float(np.mean([roc_auc_score(classes[held], chances[held]) for _, held in folds]))


def _warn(message: str) -> None:
    warnings.warn(message, FeatureChoiceWarning, stacklevel=3)

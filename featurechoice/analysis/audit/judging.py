"""From a verdict table with overall choices to an audit of each judge."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit

from featurechoice.analysis.audit import backends
from featurechoice.analysis.audit.result import ALL, Audit
from featurechoice.analysis.result import Fit
from featurechoice.data.verdicts import feature_columns
from featurechoice.errors import ConvergenceWarning, FeatureChoiceWarning, InputError
from featurechoice.inference.design.formulas import LOG_LENGTH, item_covariates
from featurechoice.inference.design.graph import Graph, graph_of
from featurechoice.inference.design.terms import ASKED, modes
from featurechoice.inference.mixing import about_the_chains
from featurechoice.inference.options import FitOptions
from featurechoice.model.audit import Decisions, gaps

LEAST_DECISIONS, MOST_JUDGES = 20, 12
_FOLDS = 5
_CHOICES = {"first": 1.0, "second": -1.0, "tie": 0.0}


def audit_judges(fit: Fit) -> tuple[Fit, Audit]:
    """The fit with each feature's `importance` and any new caveats, and the audit of its comparisons."""
    table = fit.verdicts[modes(fit.verdicts) != ASKED]
    table = table.assign(overall=table["overall"].map(_CHOICES) if "overall" in table else np.nan)
    table = table[table["overall"].notna()]
    if (decided := int(table["overall"].abs().sum())) < LEAST_DECISIONS:
        raise InputError(
            f"An audit needs at least {LEAST_DECISIONS} comparisons with an overall choice ('overall' or "
            f"'winner': first or second), and there are {decided}."
        )
    favour = table[feature_columns(table)].mul(table["overall"], axis=0)
    favour = favour.loc[:, favour.abs().sum() > 0]
    if favour.columns.empty:
        raise InputError(
            "No feature is cited in a comparison with an overall choice, so none can explain it."
        )
    direction = np.sign(favour.sum()).replace(0, 1)  # a flaw counts as its absence
    groups, notes = _by_judge(table)
    length = item_covariates(fit.items).get(LOG_LENGTH)
    results = [
        _audit_one(judge, rows, direction, length, fit.options, notes) for judge, rows in groups.items()
    ]
    audit = Audit(*(pd.concat(tables, ignore_index=True) for tables in zip(*results, strict=True)))
    for note in notes:
        warnings.warn(note, stacklevel=2)
    importance = results[0][0].set_index("feature")["importance"]
    fit = replace(
        fit,
        features=fit.features.assign(importance=fit.features["feature"].map(importance)),
        warnings=(*fit.warnings, *map(str, notes)),
        converged=fit.converged and not any(isinstance(note, ConvergenceWarning) for note in notes),
    )
    return fit, audit


def _by_judge(table: pd.DataFrame) -> tuple[dict[str, pd.DataFrame], list[Warning]]:
    if "judge" not in table or table["judge"].nunique() < 2:
        return {ALL: table}, []
    counts = table.loc[table["overall"] != 0, "judge"].value_counts()
    shown = sorted(counts[counts >= LEAST_DECISIONS].index[:MOST_JUDGES])
    note = FeatureChoiceWarning(
        f"{len(counts) - len(shown)} judges are audited only with the rest: a judge's own audit takes "
        f"{LEAST_DECISIONS} decisions, and the {MOST_JUDGES} busiest get one."
    )
    return {ALL: table} | {judge: table[table["judge"] == judge] for judge in shown}, [note] * (
        len(shown) < len(counts)
    )


def _audit_one(
    judge: str,
    table: pd.DataFrame,
    direction: pd.Series,
    length: pd.Series | None,
    options: FitOptions,
    notes: list[Warning],
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    decided = table[table["overall"] != 0]
    ids, graph = graph_of(decided)
    choice = decided["overall"].to_numpy(float)
    favour = decided[direction.index].to_numpy() * direction.to_numpy() * choice[:, None]
    lengths = pd.Series(0.0, ids) if length is None else length.reindex(ids)
    data = Decisions(
        graph.first,
        graph.second,
        choice,
        np.where(np.isnan(favour), 0.0, np.where(favour > 0, 1.0, -1.0)),
        graph.centre(lengths.fillna(lengths.mean()).fillna(0).to_numpy()),
        graph.freedom,
    )
    found = backends.optimise(data, options)
    if options.backend == "nuts":
        judged = backends.sample(data, graph, found, options)
        notes += [type(note)(f"Audit of {judge}: {note}") for note in about_the_chains(judged.diagnostics)]
    else:
        judged = backends.summarise(data, graph, found)
    if not judged.converged:
        notes.append(ConvergenceWarning(f"The audit of {judge} DID NOT CONVERGE. Raise max_iterations."))
    features = pd.DataFrame(
        {
            "judge": judge,
            "feature": direction.index,
            "prefers": np.where(direction > 0, "more", "less"),
            "importance": judged.importance.estimate,
            "lower": judged.importance.lower,
            "upper": judged.importance.upper,
            "mentioned": (data.cited > 0).sum(axis=0) / np.maximum((data.cited != 0).sum(axis=0), 1),
            "gamma": judged.gamma,
        }
    )
    pulls, has_length = pd.DataFrame(judged.scores, ids, direction.index), np.abs(data.length).max() > 1e-9
    if has_length:
        pulls["(length)"] = judged.bias.estimate[1] * data.length
    merit, position = graph.incidence @ pulls.sum(axis=1).to_numpy(), judged.bias.estimate[0]
    shown_first, shown_second = expit(merit + position), expit(merit - position)
    row = {
        "judge": judge,
        "decisions": len(decided),
        "ties": len(table) - len(decided),
        "first_share": np.mean(choice > 0),
    }
    for index, name in enumerate(("position", "length")):
        for suffix, values in zip(("", "_se", "_lower", "_upper"), judged.bias, strict=True):
            row[name + suffix] = values[index] if has_length or not index else np.nan
    row |= _swaps(table) | {
        "swap_expected": np.mean(shown_first * shown_second + (1 - shown_first) * (1 - shown_second)),
        "accuracy": _held_out_accuracy(data, graph, found, options),
        "baseline": max(np.mean(choice > 0), np.mean(choice < 0)),
    }
    scores = pulls.rename_axis(columns="feature").stack().rename("score").reset_index()
    features = features.sort_values("importance", ascending=False)
    return features, pd.DataFrame([row]), scores.assign(judge=judge)[["judge", *scores.columns]]


def _swaps(table: pd.DataFrame) -> dict[str, float]:
    """Among pairs that one judge saw in both orders, how often the same item won, or both were ties."""
    keys = ["first", "second", *table.columns.intersection(["judge"])]
    once = table[[*keys, "overall"]].drop_duplicates(keys)
    both = once.merge(once.rename(columns={"first": "second", "second": "first"}), on=keys)
    return {
        "swapped_pairs": len(both) // 2,
        "swap_consistency": (both["overall_x"] == -both["overall_y"]).mean(),
    }


def _held_out_accuracy(data: Decisions, graph: Graph, whole: backends.Found, options: FitOptions) -> float:
    """Both orders of a pair are held out together, with their citations."""
    fold, right = graph.folds(_FOLDS, options.seed), 0
    for held in fold == np.unique(fold)[:, None]:
        rest = data._replace(choice=data.choice * ~held, cited=data.cited * ~held[:, None])
        taste = backends.optimise(rest, options, whole).unpack(len(data.length), data.cited.shape[1])[0]
        right += int(np.sum((gaps(taste, data)[1] * data.choice > 0)[held]))
    return right / len(fold)

"""From a table of comparisons with overall choices to an audit of each judge."""

import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import entr, expit

from featurechoice.analysis.audit import counts, paper
from featurechoice.analysis.audit.result import ALL, RECURRING, Audit, Explanation
from featurechoice.analysis.overall.evidence import gather
from featurechoice.analysis.overall.fitting import (
    Overall,
    covariates_of,
    preference_of,
    summarised,
    with_choices,
)
from featurechoice.analysis.overall.preference import Preference
from featurechoice.analysis.result import Fit
from featurechoice.data.verdicts import feature_columns
from featurechoice.errors import ConvergenceWarning, FeatureChoiceWarning, InputError

LEAST_DECISIONS, MOST_JUDGES = 20, 12
_NO_FEATURES = "No feature is weighed: that takes texts or reasons in the log, and a --model to read them."
_OWN_REASONS = (
    "The texts seldom recur, and the features come from the judge's own reasons, so what moves it is hard to "
    "tell from praise for its winners. Give the texts and a --model, to have the pairs described blind."
)


class _Judged(NamedTuple):
    audit: Audit
    preference: Preference
    converged: bool


def choices_to_audit(verdicts: pd.DataFrame) -> pd.DataFrame:
    table = with_choices(verdicts)
    if (decided := _decisions(table)) < LEAST_DECISIONS:
        raise InputError(
            f"An audit needs at least {LEAST_DECISIONS} comparisons with an overall choice ('overall' or "
            f"'winner': first or second), and there are {decided}."
        )
    return table


def audit_judges(fit: Fit, table: pd.DataFrame, stated: pd.DataFrame) -> tuple[Overall, Audit]:
    """The fit with its weights, overall scores and any new caveats, and the audit of its comparisons.

    `table` holds every choice, with or without verdicts. `stated` has the judge's own verdicts in those rows.
    """
    cells = table[feature_columns(table)]
    features = [name for name in cells.columns[cells.abs().sum() > 0] if name not in fit.options.drop]
    said = stated.reindex(columns=features)
    groups, notes = _by_judge(table)
    judged = {judge: _audit_one(fit, rows, said.loc[rows.index, features]) for judge, rows in groups.items()}
    notes += [
        ConvergenceWarning(f"The audit of {judge} DID NOT CONVERGE. Raise max_iterations.")
        for judge, found in judged.items()
        if not found.converged
    ]
    for note in notes:
        warnings.warn(note, stacklevel=2)
    importance = judged[ALL].audit.features.set_index("feature")["importance"]
    fit = replace(
        fit,
        features=fit.features.assign(importance=fit.features["feature"].map(importance).astype(float)),
        warnings=(*fit.warnings, *map(str, notes)),
        converged=fit.converged and all(found.converged for found in judged.values()),
    )
    audit = Audit.joined({judge: found.audit for judge, found in judged.items()})
    return summarised(fit, judged[ALL].preference), audit


def _decisions(table: pd.DataFrame) -> int:
    return int((table["overall"] != "tie").sum())


def _by_judge(table: pd.DataFrame) -> tuple[dict[str, pd.DataFrame], list[Warning]]:
    if "judge" not in table or table["judge"].nunique() < 2:
        return {ALL: table}, []
    decisions = table.loc[table["overall"] != "tie", "judge"].value_counts()
    shown = sorted(decisions[decisions >= LEAST_DECISIONS].index[:MOST_JUDGES])
    note = FeatureChoiceWarning(
        f"{len(decisions) - len(shown)} judges are audited only with the rest: a judge's own audit takes "
        f"{LEAST_DECISIONS} decisions, and the {MOST_JUDGES} busiest get one."
    )
    groups = {ALL: table} | {judge: table[table["judge"] == judge] for judge in shown}
    return groups, [note] * (len(shown) < len(decisions))


def _audit_one(fit: Fit, table: pd.DataFrame, said: pd.DataFrame) -> _Judged:
    """Position, length and systems from every comparison; then with the features, where those were read."""
    about_items, features = covariates_of(fit.items, table), list(said.columns)
    plain = preference = Preference.estimate(gather(table, [], about_items), fit.options)
    read = table[table[features].notna().any(axis="columns")]
    if weighed := _decisions(read) > 0:
        preference = preference_of(fit, read, features, fit.scores.index)
    explanation = _explanation(preference)
    if weighed and fit.options.preset == "paper":
        explanation = paper.explanation(read, features, preference.state.evidence.order, fit.options)
    row = counts.decision_shares(table, about_items) | _of_the_model(explanation, read if weighed else table)
    for name, found in plain.biases.iterrows():
        row |= {f"{name}_alone": found["estimate"]}
        row |= {f"{name}_alone_{end}": found[end] for end in ("lower", "upper")}
    row |= {f"{name}_alone": plain.held_out[name] for name in ("accuracy", "log_loss")}
    systems = None
    if len(plain.systems):
        systems = counts.win_rates(table, about_items).join(plain.systems).rename_axis("system").reset_index()
        systems = systems.sort_values("score", ascending=False)
    listed = (
        explanation.features.join(counts.mention_shares(table, said)).rename_axis("feature").reset_index()
    )
    audit = Audit(
        listed.sort_values("importance", ascending=False),
        pd.DataFrame([row | _notes(plain, preference)]),
        explanation.pulls.rename_axis(columns="feature").stack().rename("score").reset_index(),
        systems,
    )
    return _Judged(audit, preference, explanation.converged)


def _explanation(preference: Preference) -> Explanation:
    state, weights = preference.state, preference.weights
    evidence, (weight, lower, upper) = (
        state.evidence,
        (weights[name] for name in ("estimate", "lower", "upper")),
    )
    features = pd.DataFrame(
        {
            "prefers": np.where(weight < 0, "less", "more"),
            "importance": weight.abs(),
            "lower": np.maximum(lower, 0) + np.maximum(-upper, 0),
            "upper": np.maximum(upper, -lower),
            "weight": weight,
            "weight_lower": lower,
            "weight_upper": upper,
            "gamma": np.where(evidence.reread & ~evidence.blind.all(), state.taste.gamma, np.nan),
        }
    )
    pulls = pd.DataFrame(state.scores[0] * weight.to_numpy(), evidence.items, evidence.features)
    pulls["(remainder)"] = preference.quality.mean[:, 0] - pulls.sum(axis="columns")
    if np.isfinite(length := preference.biases.loc["length", "estimate"]):
        pulls["(length)"] = length * np.nan_to_num(evidence.length)
    return Explanation(features, preference.biases, pulls[evidence.compared], preference.held_out, True)


def _of_the_model(explanation: Explanation, table: pd.DataFrame) -> dict[str, float]:
    row = {
        name + ("" if part == "estimate" else f"_{part}"): value
        for name, found in explanation.biases.iterrows()
        for part, value in found.items()
    }
    decided, merit = table[table["overall"] != "tie"], explanation.pulls.sum(axis="columns")
    lead, first = (
        decided["first"].map(merit) - decided["second"].map(merit),
        (decided["overall"] == "first").mean(),
    )
    shown_first, shown_second = expit(lead + row["position"]), expit(lead - row["position"])
    return row | {
        "swap_expected": (shown_first * shown_second + (1 - shown_first) * (1 - shown_second)).mean(),
        "modelled": len(decided),
        **explanation.held_out,
        "baseline": max(first, 1 - first),
        "baseline_log_loss": entr(first) + entr(1 - first),
    }


def _notes(plain: Preference, preference: Preference) -> dict[str, str]:
    whole, evidence = plain.state.evidence, preference.state.evidence
    cause = "every pair's texts are equally long" if np.isfinite(whole.length).any() else "there are no texts"
    doubtful = evidence.reread.any() and not evidence.blind.all() and evidence.degree < RECURRING
    return {
        "position_note": whole.order.note,
        "length_note": "" if whole.has_length else f"Length bias is not estimated: {cause}.",
        "weights_note": _NO_FEATURES if evidence.features.empty else _OWN_REASONS if doubtful else "",
    }

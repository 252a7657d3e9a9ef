"""A run's diagnostics as small tables with readers' headings."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from featurechoice.inference.design.formulas import LENGTH_GAP, with_length_gap
from featurechoice.model.channels.citation import GAMMA, LEVEL, RIVALRY, SILENCE
from featurechoice.model.channels.winner import POSITION
from featurechoice.report.figures import chance, intervals, percent
from featurechoice.report.saved import saved_table
from featurechoice.runs import files
from featurechoice.runs.run import Run

_OWN_TERMS = rf"({GAMMA}|{LEVEL}|{SILENCE}|{RIVALRY}|rating)(\[.*)?"
_CLOSE, _MOST_PAIRS = 0.6, 12  # the least correlation that is listed


def headed(table: pd.DataFrame | None, names: Mapping[str, str]) -> pd.DataFrame:
    """The named columns that hold anything, under their headings."""
    if table is None:
        return pd.DataFrame()
    shown = table.reindex(columns=list(names)).rename(columns=names)
    return shown.loc[:, (shown.notna() & (shown != "")).any()]


def length_untested(run: Run) -> bool:
    """Whether the length gap could be a term of the winner's formula, and is not."""
    return LENGTH_GAP not in (run.options.winner or "") and LENGTH_GAP in with_length_gap(
        run.verdicts, run.items
    )


def position_effect(run: Run) -> str:
    """The shared position effect as a sentence."""
    shared = run.coefficients[run.coefficients["feature"] == ""]
    table = shared[(shared["term"] == POSITION) & (shared["channel"] == "winner")].dropna(subset="estimate")
    if table.empty:
        return ""
    estimate, lower, upper = table.iloc[0][["estimate", "lower", "upper"]]
    finding = "show no clear preference for a position"
    if not lower < 0 < upper:
        finding = f"favour the text shown {'first' if estimate > 0 else 'second'}, which the scores allow for"
    shares = f"{chance(estimate)} of citations ({chance(lower)} to {chance(upper)})"
    return f"On single features, the verdicts {finding}: between equal texts, the first wins {shares}."


def effects(run: Run) -> pd.DataFrame:
    """The effects of position and of the user's covariates, without the channels' own parameters."""
    acts = {"citation": "Whether it is named", "winner": "Who wins it", "prior": "The score"}
    table = run.coefficients[~run.coefficients["term"].str.fullmatch(_OWN_TERMS)]
    table = table[~table["channel"].isin(["rating", "scores"])]
    table = table.assign(
        channel=table["channel"].replace(acts),
        feature=table["feature"].replace("", "all"),
        shown=intervals(table),
    )
    names = {"term": "Term", "channel": "Acts on", "feature": "Feature", "shown": "Log odds (95%)"}
    return headed(table, names | {"note": "Note"})


def measurement(run: Run) -> pd.DataFrame:
    """How well each kept feature is measured, and what the check of its ratings found."""
    table = run.features[run.features["kept"]]
    if (check := saved_table(run, files.CHECK)) is not None:
        table = table.merge(
            check[["feature", "finding"]].drop_duplicates("feature"), on="feature", how="left"
        )
    shares = {
        "rating_agreement": "Winners that match the ratings",
        "rating_noise": "Share of a rating that is noise",
        "rating_error": "Share that is lasting error",
    }
    table = table.assign(**{name: percent(table[name]) for name in shares if name in table})
    names = {"feature": "Feature", "reliability": "Reliability", "citations": "Times named"}
    return headed(table, names | shares | {"finding": "The check"})


def left_out(run: Run) -> pd.DataFrame:
    """The features that were dropped, then the candidates that never joined the rubric."""
    table = pd.concat([run.features[~run.features["kept"]], saved_table(run, files.CANDIDATES)])
    table = table[~table["feature"].isin(run.scores.columns)].drop_duplicates("feature")
    return headed(table, {"feature": "Feature", "description": "Meaning", "reason": "Why it was left out"})


def correlated(run: Run) -> pd.DataFrame:
    """The pairs of features that rise and fall together most."""
    if run.scores.shape[1] < 2:
        return pd.DataFrame()
    first, second = np.triu_indices(run.scores.shape[1], 1)
    with np.errstate(all="ignore"):
        found = np.corrcoef(run.scores.to_numpy().T)[first, second]
    names = run.scores.columns
    table = pd.DataFrame({"Feature": names[first], "Goes with": names[second], "Correlation": found})
    table = table[table["Correlation"].abs() >= _CLOSE]
    return table.sort_values("Correlation", key=abs, ascending=False).head(_MOST_PAIRS)


def outcome(run: Run) -> pd.DataFrame:
    """How well the features predict the user's own column."""
    if run.outcome is None or run.outcome.empty:
        return pd.DataFrame()
    metric = "AUC" if run.outcome["metric"].iloc[0] == "auc" else "R²"
    names = {"explained": f"Held-out {metric}", "added": "Lost without it", "correlation": "Correlation"}
    return headed(run.outcome, {"feature": "Feature"} | names)


def calibration(run: Run) -> pd.DataFrame:
    names = {"channel": "Channel", "model": "Model", "log_loss": "Log loss", "brier_skill": "Brier skill"}
    return headed(run.calibration and run.calibration.metrics, names)


def usage(run: Run) -> pd.DataFrame:
    """Calls, failures, tokens and cost by stage, and in all."""
    summary, failed = run.summary, run.summary.get("failed_calls", {})
    stages = [
        (stage, used | {"failed": failed.get(stage, 0)}) for stage, used in summary.get("usage", {}).items()
    ]
    if stages:
        tokens = {f"{name}_tokens": count for name, count in summary["tokens"].items()}
        stages.append(("In all", summary | tokens | {"failed": sum(failed.values())}))
    return pd.DataFrame(
        {
            "Stage": stage,
            "Calls": used["calls"],
            "Failed": used["failed"],
            "Tokens in": used["input_tokens"] or "not reported",
            "Tokens out": used["output_tokens"] or "not reported",
            "Cost": "unknown" if used["cost"] is None else f"${used['cost']:,.4f}",
        }
        for stage, used in stages
    )

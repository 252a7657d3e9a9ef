"""A run's diagnostics as small tables with readers' headings."""

import numpy as np
import pandas as pd

from featurechoice.inference.design.formulas import LENGTH_GAP, with_length_gap
from featurechoice.inference.design.terms import GAMMA, POSITION, RATING
from featurechoice.runs.run import Run

_GRADES = (
    (0.9, "Very reliable", "the scores hold little noise"),
    (0.8, "Reliable", "fit for comparing single texts"),
    (0.65, "Fairly reliable", "trust large differences only"),
    (0.5, "Rough", "it separates high from low, and no more"),
)


def grade(reliability: float) -> tuple[str, str]:
    """A reliability in plain words, and what it is good for."""
    return next((g[1:] for g in _GRADES if reliability >= g[0]), ("Unreliable", "mostly noise"))


def _interval(table: pd.DataFrame, estimate: str, lower: str, upper: str) -> list[str]:
    rows = table[[estimate, lower, upper]].to_numpy(float)
    return ["" if np.isnan(e) else f"{e:+.2f} ({low:+.2f} to {high:+.2f})" for e, low, high in rows]


def _percent(shares: pd.Series) -> pd.Series:
    return shares.map("{:.0%}".format, na_action="ignore")


def length_untested(run: Run) -> bool:
    """Whether the length gap could be a term of the winner's formula, and is not."""
    return LENGTH_GAP not in (run.options.winner or "") and LENGTH_GAP in with_length_gap(
        run.verdicts, run.items
    )


def position_effect(run: Run) -> str:
    """The shared position effect as a sentence."""
    table = run.coefficients[(run.coefficients["term"] == POSITION) & (run.coefficients["feature"] == "")]
    if table.empty:
        return ""
    estimate, lower, upper = table.iloc[0][["estimate", "lower", "upper"]]
    share, low, high = (
        f"{1 / (1 + np.exp(-np.clip(value, -30, 30))):.0%}" for value in (estimate, lower, upper)
    )
    finding = "shows no clear preference for a position"
    if not lower < 0 < upper:
        finding = (
            f"favours the text shown {'first' if estimate > 0 else 'second'}, which the scores allow for"
        )
    return f"The judge {finding}: between equal texts, the first wins {share} of citations ({low} to {high})."


def effects(run: Run) -> pd.DataFrame:
    """Every coefficient but gamma and the ratings' weights."""
    table = run.coefficients
    table = table[~table["term"].str.fullmatch(rf"{GAMMA}(\[.*)?|{RATING}")]
    acts = {"citation": "Whether it is cited", "winner": "Who wins it", "prior": "The score"}
    shown = {
        "Term": table["term"],
        "Acts on": table["channel"].map(acts),
        "Feature": table["feature"].replace("", "all"),
        "Log odds (95%)": _interval(table, "estimate", "lower", "upper"),
    }
    return pd.DataFrame(shown | ({"Note": table["note"]} if table["note"].any() else {}))


def dropped(run: Run) -> pd.DataFrame:
    table = run.features[~run.features["kept"]]
    names = {
        "feature": "Feature",
        "description": "Meaning",
        "citations": "Citations",
        "reason": "Why it was dropped",
    }
    return table[[name for name in names if name != "description" or table[name].any()]].rename(columns=names)


def outcome(run: Run) -> pd.DataFrame:
    """How well the features predict the user's own column."""
    if run.outcome is None:
        return pd.DataFrame()
    metric = "AUC" if run.outcome["metric"].iloc[0] == "auc" else "R²"
    names = {
        "feature": "Feature",
        "explained": f"Held-out {metric}",
        "added": "Lost without it",
        "correlation": "Correlation",
    }
    return run.outcome[list(names)].rename(columns=names)


def agreement(run: Run) -> pd.DataFrame:
    """Ratings against comparisons, per rated feature."""
    if "rating_agreement" not in run.features:
        return pd.DataFrame()
    table = run.features[run.features["kept"]].dropna(subset="rating_weight")
    return pd.DataFrame(
        {
            "Feature": table["feature"],
            "Winners that match the ratings": _percent(table["rating_agreement"]),
            "Variance that the ratings explain": _percent(table["rating_weight"]),
            "Weight of the citations": _percent(table["citation_weight"]),
        }
    )


def calibration(run: Run) -> pd.DataFrame:
    if run.calibration is None:
        return pd.DataFrame()
    names = {"channel": "Channel", "model": "Model", "log_loss": "Log loss", "brier_skill": "Brier skill"}
    return run.calibration.metrics.rename(columns=names)


def more_comparisons(run: Run) -> pd.DataFrame:
    """A projection: the precision that comparisons add grows in step with their number."""
    table = run.features[run.features["p_value"] < 0.05]
    if table.empty:
        return pd.DataFrame()
    noise = (1 - table["reliability"]).clip(lower=1e-3)
    before = 1 / np.maximum(1 - table.get("rating_weight", 0 * noise).fillna(0), noise)
    spent = run.summary.get("usage", {}).get("compare", {}).get("cost")
    rows = []
    for times in (1, 2, 4):
        left = 1 / (before + times * (1 / noise - before))
        row = {
            "Comparisons": f"{times * len(run.verdicts):,}" + " (now)" * (times == 1),
            "Features with reliability 0.5 or more": int((left <= 0.5).sum()),
            "With 0.8 or more": int((left <= 0.2).sum()),
            "Typical interval width": f"{np.sqrt(left / noise).median():.0%}",
        }
        rows.append(row | ({"Added cost": f"${spent * (times - 1):,.2f}"} if spent else {}))
    return pd.DataFrame(rows)


def usage(run: Run) -> pd.DataFrame:
    """Calls, failures, tokens and cost by stage."""
    failed = run.summary.get("failed_calls", {})
    return pd.DataFrame(
        {
            "Stage": stage,
            "Calls": totals["calls"],
            "Failed": failed.get(stage, 0),
            "Tokens in": totals["input_tokens"] or "not reported",
            "Tokens out": totals["output_tokens"] or "not reported",
            "Cost": "unknown" if totals["cost"] is None else f"${totals['cost']:,.4f}",
        }
        for stage, totals in run.summary.get("usage", {}).items()
    )


def judges(run: Run) -> pd.DataFrame:
    """An audit's judges side by side."""
    if run.audit is None:
        return pd.DataFrame()
    table = run.audit.judges
    favourites = run.audit.features.groupby("judge")["feature"].agg(lambda names: "; ".join(names[:3]))
    measured = table["swap_consistency"].notna()
    swaps = _percent(table["swap_consistency"].where(measured, table["swap_expected"]))
    shown = pd.DataFrame(
        {
            "Judge": table["judge"],
            "Decisions": table["decisions"],
            "Ties": table["ties"],
            "Bias to the first (log odds)": _interval(table, "position", "position_lower", "position_upper"),
            "Bias to the longer": _interval(table, "length", "length_lower", "length_upper"),
            "Same choice after a swap": swaps + np.where(measured, "", " (model)"),
            "Held-out accuracy": _percent(table["accuracy"]),
            "By position alone": _percent(table["baseline"]),
            "Most important": table["judge"].map(favourites),
        }
    )
    return shown.loc[:, (shown != "").any()]

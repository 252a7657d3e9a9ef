"""An audit's findings for the page: in chances, which a reader can picture, with the log odds in tables."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from featurechoice.analysis.audit.result import ALL, Audit
from featurechoice.report.diagnostics import headed
from featurechoice.report.figures import chance, intervals, percent
from featurechoice.report.rubric import Weight
from featurechoice.report.wording import Point


def pooled(table: pd.DataFrame | None) -> list[dict]:
    """The rows for all judges together."""
    return [] if table is None else table[table["judge"] == ALL].to_dict("records")


def biases(audit: Audit) -> Iterator[Point]:
    """What the judges favour beside the features, each with its plain count where there is one."""
    (found,) = pooled(audit.judges)
    yield _position(found)
    yield _length(found)
    if pd.notna(same := found["swap_consistency"]):
        detail = "This is counted on the pairs that it saw in both orders."
        yield Point(
            same >= 0.8,
            f"When the order is swapped, it makes the same choice {same:.0%} of the time.",
            detail,
        )


def _position(found: dict) -> Point:
    estimate, lower, upper = (found[f"position{end}"] for end in ("", "_lower", "_upper"))
    note = found.get("position_note", "")
    if pd.isna(estimate):
        return Point(False, "A bias to one position cannot be estimated.", note)
    fair = lower <= 0 <= upper
    favoured = f"It favours the text shown {'first' if estimate > 0 else 'second'}."
    detail = (
        f"Between equal texts, the first wins {chance(estimate)} ({chance(lower)} to {chance(upper)}). {note}"
    )
    return Point(fair, "It shows no clear preference for a position." if fair else favoured, detail)


def _length(found: dict) -> Point:
    estimate, lower, upper = (np.log(2) * found[f"length{end}"] for end in ("", "_lower", "_upper"))
    note, share = found.get("length_note", ""), found.get("longer_share")
    counted = f"The longer text won {share:.0%} of decisions. " if pd.notna(share) else ""
    if pd.isna(estimate):
        return Point(False, "A bias to length cannot be estimated.", counted + note)
    fair = lower <= 0 <= upper
    favoured = f"It favours {'longer' if estimate > 0 else 'shorter'} texts."
    shares = f"{chance(estimate)} ({chance(lower)} to {chance(upper)})"
    detail = f"{counted}With all else that was measured equal, a text twice as long wins {shares}. {note}"
    return Point(fair, "It shows no clear preference for length as such." if fair else favoured, detail)


def judges(audit: Audit) -> pd.DataFrame:
    """The judges' figures, a column each."""
    table = audit.judges
    shares = {
        "longer_share": "The longer text wins",
        "swap_consistency": "Same choice after a swap",
        "swap_expected": "Same choice after a swap, by the model",
        "accuracy": "Held-out choices predicted",
        "explained": "Predicted by the features alone",
        "baseline": "Predicted by position alone",
    }
    favourites = audit.features.groupby("judge")["feature"].agg(lambda names: "; ".join(names[:3]))
    table = table.assign(
        position=intervals(table, "position", "position_"),
        length=intervals(table, "length", "length_"),
        favourites=table["judge"].map(favourites),
        **{name: percent(table[name]) for name in shares if name in table},
    )
    names = {
        "decisions": "Decisions",
        "ties": "Ties",
        "position": "Bias to the first, in log odds",
        "length": "Bias to the longer, per unit of log length",
        **shares,
        "log_loss": "Held-out log loss",
        "baseline_log_loss": "Log loss by position alone",
        "favourites": "Heaviest features",
    }
    shown = headed(table.set_index(table["judge"].replace(ALL, "All decisions")), names)
    return shown.astype(object).T.reset_index(names="Figure")


def weight_of(feature: dict) -> Weight:
    """The paper's model gives only a size and a direction."""
    if pd.notna(feature.get("weight")):
        return Weight(feature["weight"], feature["weight_lower"], feature["weight_upper"])
    sign = -1 if feature["prefers"] == "less" else 1
    return Weight(sign * feature["importance"], *sorted((sign * feature["lower"], sign * feature["upper"])))

"""An audit's findings for the page: in chances, which a reader can picture, with the log odds in tables."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from featurechoice.analysis.audit.result import ALL, Audit
from featurechoice.report.diagnostics import headed
from featurechoice.report.figures import chance, intervals, percent
from featurechoice.report.rubric import Weight
from featurechoice.report.wording import Point

_SLIGHT = 0.6  # log odds, or a chance of 65%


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
    part = "position" if pd.notna(found["position"]) else "position_alone"
    estimate, lower, upper = _bounds(found, part)
    if pd.isna(estimate):
        return Point(False, "A bias to one position cannot be estimated.", found["position_note"])
    counted = f"The first text won {found['first_share']:.0%} of decisions. " * pd.notna(found["first_share"])
    detail = f"{counted}Between equal texts, the first wins {_chances(estimate, lower, upper)}."
    if lower > 0 or upper < 0:
        return Point(False, f"It favours the text shown {'first' if estimate > 0 else 'second'}.", detail)
    return _no_clear("a position", lower, upper, detail)


def _length(found: dict) -> Point:
    """Length as the whole log shows it, and then what is left of it beside the features."""
    alone, net = (np.log(2) * _bounds(found, part) for part in ("length_alone", "length"))
    whole = net if pd.isna(alone[0]) else alone
    if pd.isna(whole[0]):
        return Point(False, "A bias to length cannot be estimated.", found["length_note"])
    share = found["longer_share"]
    detail = f"The longer text won {share:.0%} of decisions. " * pd.notna(share)
    detail += f"A text twice as long as its rival wins {_chances(*whole)}."
    if pd.notna(net[0]) and net[0] != whole[0]:
        detail += f" Where the two are equal on the features, it wins {_chances(*net)}."
    if whole[1] > 0 or whole[2] < 0:
        return Point(False, f"It favours {'longer' if whole[0] > 0 else 'shorter'} texts.", detail)
    return _no_clear("length", whole[1], whole[2], detail)


def _no_clear(what: str, lower: float, upper: float, detail: str) -> Point:
    """A wide interval around zero is no sign of fairness."""
    if max(-lower, upper) <= _SLIGHT:
        return Point(True, f"It shows no clear preference for {what}.", detail)
    return Point(False, f"This log cannot tell whether it has a preference for {what}.", detail)


def _bounds(found: dict, name: str) -> np.ndarray:
    return np.array([found[name], found[f"{name}_lower"], found[f"{name}_upper"]], float)


def _chances(estimate: float, lower: float, upper: float) -> str:
    return chance(estimate) + (f" ({chance(lower)} to {chance(upper)})" if pd.notna(lower) else "")


def judges(audit: Audit) -> pd.DataFrame:
    """The judges' figures, a column each."""
    table = audit.judges
    shares = {
        "first_share": "The first text wins",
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
        alone=intervals(table, "length_alone", "length_alone_"),
        length=intervals(table, "length", "length_"),
        favourites=table["judge"].map(favourites),
        **{name: percent(table[name]) for name in shares},
    )
    if audit.features.empty:
        table = table.drop(columns=["length", "explained"])
    names = {
        "decisions": "Decisions",
        "ties": "Ties",
        "position": "Bias to the first, in log odds",
        "alone": "Bias to the longer, per unit of log length",
        "length": "Bias to the longer, beside the features",
        "modelled": "Decisions in the model",
        **shares,
        "log_loss": "Held-out log loss",
        "baseline_log_loss": "Log loss by position alone",
        "favourites": "Heaviest features",
    }
    shown = headed(table.set_index(table["judge"].replace(ALL, "All decisions")), names)
    return shown.astype(object).T.reset_index(names="Figure")


def weight_of(feature: dict) -> Weight:
    """The paper's model gives only a size and a direction."""
    if pd.notna(feature["weight"]):
        return Weight(feature["weight"], feature["weight_lower"], feature["weight_upper"])
    sign = -1 if feature["prefers"] == "less" else 1
    return Weight(sign * feature["importance"], *sorted((sign * feature["lower"], sign * feature["upper"])))

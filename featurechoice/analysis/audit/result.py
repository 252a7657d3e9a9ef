"""An audit's tables."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import pandas as pd

from featurechoice.analysis.display import notebook_html
from featurechoice.errors import InputError

ALL = "(all)"
# With fewer partners per text than this, a judge's own reasons cannot be told from praise for its winners.
RECURRING = 4
_FEATURE_COLUMNS = [
    *("judge", "feature", "prefers", "importance", "lower", "upper", "mentioned", "gamma"),
    *("weight", "weight_lower", "weight_upper", "differs", "more_wins"),
]
_BIAS_COLUMNS = ("", "_se", "_lower", "_upper", "_alone", "_alone_lower", "_alone_upper")
NOTES = ("position_note", "length_note", "weights_note")
_JUDGE_COLUMNS = [
    *("judge", "decisions", "ties", "prompts", "first_share", "longer_share"),
    *(bias + part for bias in ("position", "length") for part in _BIAS_COLUMNS),
    *("swapped_pairs", "swap_consistency", "swap_expected"),
    *("modelled", "accuracy", "baseline", "log_loss", "baseline_log_loss", "explained"),
    *("accuracy_alone", "log_loss_alone"),
    *NOTES,
]


class Explanation(NamedTuple):
    """What a model of the choices says of one judge."""

    features: pd.DataFrame
    biases: pd.DataFrame  # position and length: estimate, se, lower and upper
    pulls: pd.DataFrame  # items by features, in log odds
    held_out: dict[str, float]
    converged: bool


@dataclass(frozen=True, eq=False)
class Audit:
    """Each table has the judge "(all)", and each judge by itself when there are several.

    A figure that the log cannot identify is NaN, and a note among `judges` gives the reason.

    Attributes:
        features: Per judge and feature: `weight`, in signed log odds per standard deviation; `importance`,
            which is its size; and `mentioned`, the share of decisions in which the judge names it in the
            winner's favour.
        judges: Plain counts, `position` and `length` bias with intervals, consistency under a swap, and
            held-out `accuracy` and `log_loss` beside those of always choosing the favourite position.
        scores: Per judge, item and feature, the item's pull on a decision. "(length)" is the length bias, and
            "(remainder)" what the features miss.
        systems: Per judge and system, its win rate, and its `score` at equal position and length. None where
            the log names no systems.
    """

    features: pd.DataFrame
    judges: pd.DataFrame
    scores: pd.DataFrame
    systems: pd.DataFrame | None = None

    @classmethod
    def of(cls, features: pd.DataFrame, judges: pd.DataFrame, *others: pd.DataFrame | None) -> Self:
        """With every column in its place, and empty where a model, or an earlier format, has none."""
        judges = judges.reindex(columns=_JUDGE_COLUMNS)
        judges = judges.assign(**{name: judges[name].astype(object).fillna("").astype(str) for name in NOTES})
        return cls(features.reindex(columns=_FEATURE_COLUMNS), judges, *others)

    @classmethod
    def joined(cls, by_judge: Mapping[str, "Audit"]) -> Self:
        def table(name: str) -> pd.DataFrame | None:
            parts = {
                judge: part for judge, audit in by_judge.items() if (part := getattr(audit, name)) is not None
            }
            return (
                pd.concat(parts, names=["judge"]).reset_index("judge").reset_index(drop=True)
                if parts
                else None
            )

        return cls.of(*(table(field.name) for field in fields(cls)))

    def explain(self, first: str, second: str, judge: str = ALL) -> pd.Series:
        """What each feature and bias adds to the log odds that `first` wins. They sum to the log odds."""
        if judge not in set(self.judges["judge"]):
            raise InputError(f"The audit has no judge {judge!r}, only {list(self.judges['judge'])}.")
        own = self.scores[self.scores["judge"] == judge]
        pulls = [own[own["item"] == item].set_index("feature")["score"] for item in (first, second)]
        for item, pull in zip((first, second), pulls, strict=True):
            if pull.empty:
                raise InputError(f"The item {item!r} is in none of this judge's decisions.")
        parts = pulls[0] - pulls[1]
        parts["(position)"] = self.judges.set_index("judge").loc[judge, "position"]
        return parts.dropna().sort_values(key=abs, ascending=False).rename("log_odds")

    def __repr__(self) -> str:
        return f"<Audit of {len(self.judges) - 1 or 1} judge(s): see .judges, .features and .explain(a, b)>"

    def _repr_html_(self) -> str:
        return notebook_html(self.judges, self.features[self.features["judge"] == ALL])

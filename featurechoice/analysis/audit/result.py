"""An audit's tables, and their files in the run folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd

from featurechoice.analysis.display import notebook_html
from featurechoice.data.cells import infer_numbers
from featurechoice.data.tables import read_table, write_csv
from featurechoice.errors import InputError

ALL = "(all)"
_FILES = {"features": "audit_features.csv", "judges": "audit_judges.csv", "scores": "audit_scores.csv"}


@dataclass(frozen=True, eq=False)
class Audit:
    """Each table has the judge "(all)", and each judge by itself when there are several.

    Attributes:
        features: Per judge and feature: `prefers` more or less of it; `importance`, how far it moves
            decisions in log odds, with `lower` and `upper`; `mentioned`, the share of decisions in which it
            is named in the winner's favour; and `gamma`, how readily it is named.
        judges: Counts, `position` and `length` bias with intervals, consistency under a swap, and held-out
            `accuracy` beside the `baseline` of always choosing the judge's favourite position.
        scores: Per judge, item and feature, the item's pull on a decision. "(length)" is the length bias.
    """

    features: pd.DataFrame
    judges: pd.DataFrame
    scores: pd.DataFrame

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
        return parts.sort_values(key=abs, ascending=False).rename("log_odds")

    def __repr__(self) -> str:
        return f"<Audit of {len(self.judges) - 1 or 1} judge(s): see .judges, .features and .explain(a, b)>"

    def _repr_html_(self) -> str:
        return notebook_html(self.judges, self.features[self.features["judge"] == ALL])

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        """The folder's audit, if it has one."""
        if not (folder / _FILES["judges"]).exists():
            return None
        text = ("judge", "item", "feature", "prefers")
        tables = {name: infer_numbers(read_table(folder / file), text=text) for name, file in _FILES.items()}
        return cls(**{name: table.reset_index(drop=True) for name, table in tables.items()})

    def save(self, folder: Path) -> None:
        """Write the three tables."""
        for name, file in _FILES.items():
            write_csv(getattr(self, name), folder / file)

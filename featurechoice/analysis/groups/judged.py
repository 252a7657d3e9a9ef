"""What the judge said of each feature, as a fit's own tables hold it."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from featurechoice.analysis.groups.graded import by_text
from featurechoice.analysis.screening import CUT
from featurechoice.data.names import OVERALL
from featurechoice.data.verdicts import CHOICES, randomly_paired

if TYPE_CHECKING:
    from featurechoice.analysis.result import Fit


@dataclass(frozen=True)
class Judged:
    """The ratings and verdicts of a fit, in which `overall` is one more feature."""

    fit: "Fit"
    unread: pd.DataFrame | None = None  # comparisons with an overall choice only, which a fit leaves out

    @cached_property
    def features(self) -> list[str]:
        """All but those that the user cut. Leaving out those that failed the screen would bias the tests,
        since a difference between groups is one way to pass it."""
        table = self.fit.features
        return [OVERALL, *table.loc[~table["reason"].str.startswith(CUT), "feature"]]

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """The randomly chosen ones: a pair that was chosen for being close hides its groups' gap."""
        return randomly_paired(pd.concat([self.fit.verdicts, self.unread], ignore_index=True))

    def has_order(self, feature: str) -> bool:
        """Whether `first` is the place where the judge saw a text, and not where the winner is listed."""
        choices = self.verdicts(OVERALL)
        winner_first = (choices == 1).any() and not (choices == -1).any()
        return not winner_first and (feature == OVERALL or self.fit.options.has_position)

    def ratings(self, feature: str) -> pd.Series:
        """By id, the mean rating of each rated text."""
        table = self.fit.ratings
        return by_text(table, feature) if table is not None and feature in table else pd.Series(dtype=float)

    def verdicts(self, feature: str) -> np.ndarray:
        """For each of `comparisons`: 1, -1, 0 for neither, or NaN."""
        if feature not in self.comparisons:
            return np.full(len(self.comparisons), np.nan)
        column = self.comparisons[feature]
        return (column.map(CHOICES) if feature == OVERALL else column).to_numpy(float)

    def is_rated(self, feature: str, ids: pd.Index) -> bool:
        """Whether ratings reach at least half as many of these texts as verdicts do."""
        rated = ids.isin(self.ratings(feature).index).sum()
        return bool(rated and 2 * rated >= ids.isin(self.net_wins(feature).index).sum())

    def net_wins(self, feature: str) -> pd.Series:
        """By id, wins less losses per comparison."""
        verdicts, ends = self.verdicts(feature), self.comparisons[["first", "second"]].to_numpy().T
        return pd.Series(np.r_[verdicts, -verdicts], ends.ravel()).dropna().groupby(level=0).mean()

    def per_text(self, feature: str, ids: pd.Index) -> pd.Series:
        """The judge's view of each text: its overall score or rating, or else its score or net wins."""
        overall = getattr(self.fit, "overall", None)
        if feature == OVERALL and overall is not None:
            values = overall.set_index("item")["score"]
        elif self.is_rated(feature, ids):
            values = self.ratings(feature)
        else:
            values = self.fit.scores[feature] if feature in self.fit.scores else self.net_wins(feature)
        return values.reindex(ids).astype(float)

"""What `groups` returns."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from featurechoice.analysis.display import notebook_html

RATINGS, COMPARISONS, LABELS = "ratings", "comparisons", "labels"
UNITS = {RATINGS: "levels", COMPARISONS: "log odds", LABELS: "people's grades"}
FINDING_COLUMNS = ["feature", "first", "second", "sentence", "first_example", "second_example"]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Groups:
    """How the groups of one column differ.

    Attributes:
        by: That column.
        design: How many texts were compared, and how they were paired and adjusted.
        summary: That, and how many differences hold.
        means: `feature`, `group`, `items`, `mean`, `lower`, `upper` (95%), and the `basis` of the unit.
        contrasts: `feature`, `first`, `second`, their `difference`, `lower`, `upper`, `p_value`, `q_value`
            and `basis`.
        findings: For each feature that differs, strongest first: the two groups that are furthest apart,
            a `sentence`, and the id of a text of each that shows it.
        notes: What a reader of the findings must know.
        path: The run folder that holds the tables, if any.
    """

    by: str
    design: str = ""
    summary: str
    means: pd.DataFrame
    contrasts: pd.DataFrame
    findings: pd.DataFrame
    notes: tuple[str, ...]
    path: Path | None = None

    def __repr__(self) -> str:
        sentences = [f"  {sentence}" for sentence in self.findings["sentence"]]
        return "\n\n".join(filter(None, [self.summary, "\n".join(sentences), "\n".join(self.notes)]))

    def _repr_html_(self) -> str:
        return notebook_html(self.summary, *self.findings["sentence"], *self.notes)

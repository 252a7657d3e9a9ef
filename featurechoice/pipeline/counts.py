"""The counts in summary.json, which the terminal and the report repeat."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pandas as pd

from featurechoice.data.codebook import Codebook
from featurechoice.data.rationales import Rationale, phrase_counts
from featurechoice.data.verdicts import feature_columns
from featurechoice.pipeline.inputs import Inputs

if TYPE_CHECKING:
    from featurechoice.runs.run import Run


def count(inputs: Inputs, run: "Run") -> dict[str, int]:
    cells = inputs.verdicts[feature_columns(inputs.verdicts)]
    counts = {
        "items": len(run.scores),
        "compared_items": pd.concat([inputs.verdicts["first"], inputs.verdicts["second"]]).nunique(),
        "comparisons": len(cells),
        "failed_comparisons": int(cells.isna().all(axis="columns").sum()),
        "features": len(run.features),
        "kept_features": run.scores.shape[1],
    }
    if inputs.rationales is not None and inputs.codebook is not None:
        counts |= _mentions(inputs.rationales, inputs.codebook)
    if run.audit is not None:  # A log need not explain its choices, and a model may read only a sample.
        counts["failed_comparisons"] = 0
    if inputs.ratings is not None:
        given = inputs.ratings.set_index("id").select_dtypes("number").notna().any(axis="columns")
        counts |= {"ratings": int(given.sum()), "unrated_items": int((~given.groupby("id").any()).sum())}
    return counts


def _mentions(records: Sequence[Rationale], codebook: Codebook) -> dict[str, int]:
    counts, placed = phrase_counts(records), {entry.phrase for entry in codebook.entries if entry.feature}
    return {
        "failed_comparisons": sum(record.differences is None for record in records),
        "phrases": len(counts),
        "mentions": counts.total(),
        "dropped_mentions": sum(count for phrase, count in counts.items() if phrase not in placed),
    }

"""A run as two plain tables for a spreadsheet: the rubric, and a row of scores for each text."""

from collections.abc import Sequence

import pandas as pd

from featurechoice.report.rubric import Feature, wide
from featurechoice.runs.run import Run

_DECIMALS = 4


def rubric_table(rubric: Sequence[Feature]) -> pd.DataFrame:
    """A row per kept feature, in the order of the report."""
    columns = [
        "feature",
        "description",
        "guide",
        "scale",
        "reliability",
        "weight",
        "weight_lower",
        "weight_upper",
    ]
    rows = [
        (
            feature.name,
            feature.description,
            feature.wording,
            f"level, {feature.low:g} to {feature.high:g}" if feature.rated else "percentile",
            feature.reliability,
            *(feature.weight or [float("nan")] * 3),
        )
        for feature in rubric
    ]
    return pd.DataFrame(rows, columns=columns).round(_DECIMALS)


def score_table(run: Run, rubric: Sequence[Feature]) -> pd.DataFrame:
    """A row per item: the user's columns, the overall score, each feature as the report shows it, then the
    features' bounds, scores and standard errors, and last the text."""
    ours: list[tuple[str, object]] = []
    if run.components.nunique() > 1:
        ours.append(("unlinked_group", run.components))
    if run.overall is not None:
        names = {"score": "overall", "se": "overall_se", "lower": "overall_lower", "upper": "overall_upper"}
        ours += [(names.get(name, name), cells) for name, cells in run.overall.set_index("item").items()]
    ours += [(feature.name, feature.values[:, 0]) for feature in rubric]
    errors = wide(run, "se")
    for feature in rubric:
        parts = {"lower": feature.values[:, 1], "upper": feature.values[:, 2]}
        parts |= {"score": feature.scores, "se": errors[:, feature.column]}
        ours += [(f"{feature.name} ({part})", cells) for part, cells in parts.items()]
    items = pd.DataFrame({"id": run.scores.index}) if run.items is None else run.items
    taken, columns = set(items.columns), {}
    for name, cells in ours:
        while name in taken:  # The user's columns keep their names.
            name += " (scored)"
        taken.add(name)
        columns[name] = cells
    scores = pd.DataFrame(columns, index=run.scores.index).round(_DECIMALS).rename_axis("id")
    scores = scores.astype(dict.fromkeys(scores.select_dtypes("integer"), "Int64"))
    own = items.set_index("id")
    every = own.index.union(scores.index, sort=False)
    blocks = [own.drop(columns="text", errors="ignore"), scores, own.filter(["text"])]
    return pd.concat([block.reindex(every) for block in blocks], axis="columns").reset_index()

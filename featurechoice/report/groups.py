"""How groups differ, and how far people agree with the judge, arranged for the page."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from featurechoice.analysis.groups.result import Groups
from featurechoice.analysis.validation import Validation
from featurechoice.data.names import OVERALL
from featurechoice.report.diagnostics import headed
from featurechoice.report.evidence import Evidence, Example
from featurechoice.report.figures import intervals
from featurechoice.report.wording import Point, listed, plural

_AGREES = 0.7  # the least correlation that reassures
_UNITS = {"ratings": "Mean level", "labels": "Mean grade, as people would give it"}


class Profile(NamedTuple):
    """One feature's group means, on an axis from `low` to `high`. Log odds have no `unit`, and no numbers."""

    feature: str
    sentence: str
    means: list[dict]
    low: float
    high: float
    unit: str
    examples: list[tuple[str, Example]]


def profiles(groups: Groups, evidence: Evidence) -> Iterator[Profile]:
    """The features on which groups differ, strongest first, and then the others."""
    findings = {row["feature"]: row for row in groups.findings.to_dict("records")}
    means = dict(list(groups.means.dropna(subset="mean").groupby("feature", sort=False)))
    columns = {name: k for k, name in enumerate(evidence.run.scores.columns)}
    for name in filter(means.__contains__, dict.fromkeys([*findings, *means])):
        table, found = means[name], findings.get(name, {})
        examples = [
            (found[side], evidence.example_from(evidence.rows[item], columns.get(name)))
            for side in ("first", "second")
            if (item := found.get(f"{side}_example")) in evidence.rows
        ]
        ends = table[["mean", "lower", "upper"]]
        low, high = ends.min(axis=None), ends.max(axis=None)
        margin, unit = (high - low) / 20, _UNITS.get(table["basis"].iloc[0], "")
        rows = table.sort_values("mean", ascending=False).to_dict("records")
        title = name.capitalize() if name == OVERALL else name
        yield Profile(title, found.get("sentence", ""), rows, low - margin, high + margin, unit, examples)


def agreement(validation: Validation) -> pd.DataFrame:
    table = validation.features
    table = table.assign(
        agreement=intervals(table, "agreement", "agreement_", "z.2f"), bias=intervals(table, "bias", "bias_")
    )
    names = {
        "feature": "Feature",
        "items": "Texts",
        "graders": "People",
        "agreement": "The judge with people",
        "people_agreement": "People with each other",
        "bias": "Judge less people",
    }
    return headed(table, names)


def checked_by_people(validation: Validation) -> Point:
    """The validation in a line, for the first screen."""
    table = validation.features
    measured, texts = table.dropna(subset="agreement"), plural(table["items"].max(), "text")
    if measured.empty:
        return Point(False, f"People have graded {texts}.", "That is too little to measure agreement by.")
    low, high = measured["agreement"].min(), measured["agreement"].max()
    span = f"{low:z.2f}" if len(measured) == 1 else f"{low:z.2f} to {high:z.2f}"
    biased = list(table.loc[table["bias_lower"] * table["bias_upper"] > 0, "feature"])
    detail = f"The judge correlates {span} with them, where 1 is full agreement."
    detail += f" On {listed(biased)} it grades higher or lower than they do." if biased else ""
    return Point(low >= _AGREES and not biased, f"People have checked {texts}.", detail)

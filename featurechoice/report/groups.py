"""How groups differ, arranged for the page."""

from collections.abc import Iterator
from typing import NamedTuple

from featurechoice.analysis.groups.result import Groups
from featurechoice.data.names import OVERALL
from featurechoice.report.evidence import Evidence, Example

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

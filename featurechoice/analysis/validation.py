"""How well the judge agrees with people, beside how well they agree with each other, and where it leans."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from featurechoice.analysis.discoveries import FALSE_DISCOVERY_RATE, q_values
from featurechoice.analysis.display import notebook_html
from featurechoice.analysis.group_screen import grouping_columns
from featurechoice.analysis.groups.graded import graded_means, levelled
from featurechoice.analysis.groups.judged import Judged
from featurechoice.analysis.groups.layout import LENGTH, item_columns, lay_out
from featurechoice.analysis.groups.sandwich import Span, clustered, critical, summing, two_sided
from featurechoice.data.labels import LEAST_LABELS, Labels
from featurechoice.data.names import OVERALL, RATER
from featurechoice.errors import InputError, listed
from featurechoice.inference.design.formulas import LOG_LENGTH
from featurechoice.inference.posterior import Z95

if TYPE_CHECKING:
    from featurechoice.analysis.result import Fit

_COLUMNS = [
    *("feature", "items", "graders", "agreement", "agreement_lower", "agreement_upper", "people_agreement"),
    *("judge_mean", "people_mean", "bias", "bias_lower", "bias_upper"),
]
_BIAS_COLUMNS = ["feature", "column", "first", "second", "bias", "lower", "upper", "p_value"]
_LEAST_SHARED = 5


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Validation:
    """The judge against people's labels.

    Attributes:
        summary: What was compared.
        features: Per feature, the judge's correlation with one person's grade (`agreement`), that of two
            people (`people_agreement`), and the judge's mean rating less people's (`bias`).
        biases: Per feature, how much more the judge favours the `first` group of a `column` over the
            `second` than people do, or texts twice as long, in the unit of people's grades.
        findings: The same in sentences.
        notes: What a reader of the findings must know.
        path: The run folder that holds the tables, if any.
    """

    summary: str
    features: pd.DataFrame
    biases: pd.DataFrame
    findings: tuple[str, ...]
    notes: tuple[str, ...]
    path: Path | None = None

    def __repr__(self) -> str:
        sentences = [f"  {sentence}" for sentence in self.findings]
        return "\n\n".join(filter(None, [self.summary, "\n".join(sentences), "\n".join(self.notes)]))

    def _repr_html_(self) -> str:
        return notebook_html(self.summary, *self.findings, *self.notes)


def check_judge(fit: "Fit", labels: Labels, by: Sequence[str] = ()) -> Validation:
    """`by` names the columns whose groups the judge may favour; without it, all that hold a few names."""
    judged, table = Judged(fit), item_columns(fit.items)
    names = by or [
        name for name in grouping_columns(fit.items) if not pd.api.types.is_numeric_dtype(table[name])
    ]
    layouts = [lay_out(table, name) for name in names]
    rows, leanings, skipped = [], [], []
    for feature in labels.features:
        judge, grades = judged.per_text(feature, table.index).dropna(), levelled(labels.grades, feature)
        grades = grades[grades.index.isin(judge.index)]
        people = grades.groupby(level=0).mean()
        judge = judge[people.index]
        if len(people) < LEAST_LABELS or not (np.ptp(people) and np.ptp(judge)):
            skipped.append(feature)
            continue
        graders = labels.grades.loc[labels.grades[feature].notna(), RATER].nunique()
        row = {"feature": feature, "items": len(people), "graders": graders, "people_mean": people.mean()}
        rows.append(
            row
            | _agreement(judge, grades)
            | (
                _bias(judged.ratings(feature).reindex(people.index), people)
                if judged.is_rated(feature, table.index)
                else {}
            )
        )
        # On people's mean and spread, so that a judge who merely uses more of the scale favours no one.
        excess = (judge - judge.mean()) * people.std() / judge.std() - people
        if LENGTH in table and pd.api.types.is_numeric_dtype(table[LENGTH]):
            leanings += [[feature, LENGTH, "longer", "shorter", *found] for found in _slope(excess, table)]
        for layout in layouts:
            found = np.transpose(graded_means(layout, excess.reindex(layout.ids).to_numpy())[:4])
            for first, second, values in zip(*layout.pairs, found[~layout.is_mean], strict=True):
                leanings.append([feature, layout.by, layout.names[first], layout.names[second], *values])
    needs = f"that takes {LEAST_LABELS} texts that both the judge and people graded, and not all alike"
    if not rows:
        raise InputError(f"No feature can be checked: {needs}.")
    features = pd.DataFrame(rows).reindex(columns=_COLUMNS)
    biases = pd.DataFrame(leanings, columns=_BIAS_COLUMNS).dropna().reset_index(drop=True)
    biases["q_value"] = q_values(biases["p_value"])
    notes = [f"{listed(skipped)} cannot be checked: {needs}."] if skipped else []
    if features["people_agreement"].isna().all():
        notes.append("Have a second person grade some of the same texts, to see how well people agree.")
    graders, searched = labels.grades[RATER].nunique(), " or ".join(biases["column"].unique())
    summary = (
        f"The judge against {graders} {'person' if graders == 1 else 'people'} on "
        f"{labels.grades['id'].nunique():,} texts. Brackets give 95% intervals."
    )
    if searched and not (biases["q_value"] <= FALSE_DISCOVERY_RATE).any():
        summary += f" These labels show no bias by {searched}, though a small one would go unseen."
    findings = tuple(" ".join(_sentences(row, biases)) for row in features.itertuples())
    return Validation(
        summary=summary, features=features, biases=biases, findings=findings, notes=(*notes, *labels.notes)
    )


def _agreement(judge: pd.Series, grades: pd.Series) -> dict[str, float]:
    """Both are correlations with a single grade: a mean of several would flatter the judge."""
    agreement = np.corrcoef(judge[grades.index], grades)[0, 1]
    reach = Z95 / np.sqrt(len(judge) - 3)
    lower, upper = np.tanh(np.arctanh(np.clip(agreement, -1 + 1e-12, 1 - 1e-12)) + np.array([-reach, reach]))
    rows = pd.DataFrame({"id": grades.index, "grade": grades.to_numpy(), "row": range(len(grades))})
    both = rows.merge(rows, on="id").query("row_x != row_y")
    enough = both["id"].nunique() >= _LEAST_SHARED and both["grade_x"].nunique() > 1
    people = both["grade_x"].corr(both["grade_y"]) if enough else np.nan
    return {
        "agreement": agreement,
        "agreement_lower": lower,
        "agreement_upper": upper,
        "people_agreement": people,
    }


def _bias(judge: pd.Series, people: pd.Series) -> dict[str, float]:
    gap = judge - people
    reach = critical(np.array(len(gap) - 1)) * gap.sem()
    return {
        "judge_mean": judge.mean(),
        "bias": gap.mean(),
        "bias_lower": gap.mean() - reach,
        "bias_upper": gap.mean() + reach,
    }


def _slope(excess: pd.Series, table: pd.DataFrame) -> Iterator[list[float]]:
    """The rise in `excess` with each doubling of length, if lengths vary."""
    length = table[LENGTH][excess.index].dropna()
    if length.nunique() < 3 or excess.std() < 1e-9:
        return
    logged = LOG_LENGTH in table and table[LENGTH].equals(table[LOG_LENGTH])
    doublings = length.to_numpy() / np.log(2) if logged else np.log2(length.clip(lower=1).to_numpy())
    y, span = excess[length.index].to_numpy(), Span.of(np.c_[doublings, np.ones(len(length))])
    weights = span.basis @ span.coordinates(np.array([[1.0, 0.0]])).T
    residuals = y - span.basis @ (span.basis.T @ y)
    variance, freedom = clustered(summing(np.arange(len(y))), span.basis, weights, residuals)
    slope, se = y @ weights, np.sqrt(variance)
    reach = critical(freedom) * se
    yield list(np.r_[slope, slope - reach, slope + reach, two_sided(slope / se, freedom)])


def _sentences(row: Any, biases: pd.DataFrame) -> Iterator[str]:
    people = (
        f", and people {row.people_agreement:.2f} with each other"
        if np.isfinite(row.people_agreement)
        else ""
    )
    yield (
        f"{'Overall' if row.feature == OVERALL else row.feature}: the judge correlates {row.agreement:.2f} "
        f"[{row.agreement_lower:.2f}, {row.agreement_upper:.2f}] with a person{people}."
    )
    if row.bias_lower > 0 or row.bias_upper < 0:
        yield f"Its mean is {row.judge_mean:.1f} where theirs is {row.people_mean:.1f}."
    held = biases[(biases["feature"] == row.feature) & (biases["q_value"] <= FALSE_DISCOVERY_RATE)]
    for lean in held.sort_values("p_value").drop_duplicates("column").itertuples():
        high, low = (lean.first, lean.second) if lean.bias > 0 else (lean.second, lean.first)
        lower, upper = sorted(np.abs([lean.lower, lean.upper]))
        size = f"{abs(lean.bias):.2f} [{lower:.2f}, {upper:.2f}]"
        if lean.column == LENGTH:
            yield f"It favours {high} texts more than people do, by {size} for each doubling of length."
        else:
            yield f"It favours {high} over {low} by {size} more than people do."

"""Every feature's means and contrasts, each from the best evidence that the run has for it."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from featurechoice.analysis.discoveries import q_values
from featurechoice.analysis.groups.compared import compared_means, order_is_fixed
from featurechoice.analysis.groups.findings import find, summarise
from featurechoice.analysis.groups.graded import by_text, corrected_means, graded_means
from featurechoice.analysis.groups.judged import Judged
from featurechoice.analysis.groups.layout import Layout, item_columns, lay_out, shared_column
from featurechoice.analysis.groups.result import COMPARISONS, LABELS, RATINGS, Groups
from featurechoice.analysis.groups.sandwich import Estimates
from featurechoice.data.labels import LEAST_LABELS, Labels
from featurechoice.data.names import OVERALL
from featurechoice.errors import InputError, listed

if TYPE_CHECKING:
    from featurechoice.analysis.result import Fit

OVERALL_RATING = "overall rating"
Measure = tuple[str, str, Estimates]


def compare_groups(
    fit: "Fit",
    by: str,
    *,
    pair: str | None = None,
    cluster: str | None = None,
    adjust: Sequence[str] = (),
    labels: Labels | None = None,
    unread: pd.DataFrame | None = None,
) -> Groups:
    """See `featurechoice.groups`."""
    judged, table = Judged(fit, unread), item_columns(fit.items)
    shared = {"pair": pair, "cluster": cluster}
    if by in table and not (pair or cluster):
        shared |= shared_column(
            table.drop(columns=[n for n in adjust if n in table and n != by]), by, fit.verdicts
        )
    layout = lay_out(table, by, pair=shared["pair"], cluster=shared["cluster"], adjust=adjust)
    ends = np.array([layout.ids.get_indexer(judged.comparisons[end]) for end in ("first", "second")])
    measures = [
        measure for feature in judged.features for measure in _measure(layout, judged, feature, ends, labels)
    ]
    measures = [measure for measure in measures if _tells(layout, measure[2])]
    if not measures:
        raise InputError(
            f"Nothing in this run compares one group of {by!r} with another. That takes ratings of two texts "
            "in each group, or comparisons between texts of different groups."
        )
    means = pd.concat([_means(layout, *measure) for measure in measures], ignore_index=True)
    contrasts = pd.concat([_contrasts(layout, *measure) for measure in measures], ignore_index=True)
    contrasts["q_value"] = q_values(contrasts["p_value"])
    fixed_order = order_is_fixed(layout, ends[:, (ends >= 0).all(axis=0)])
    return Groups(
        by=by,
        design=layout.description,
        summary=summarise(layout, contrasts),
        means=means,
        contrasts=contrasts,
        findings=find(layout, judged, means, contrasts),
        notes=tuple(_notes(layout, judged, contrasts, labels, fixed_order)),
    )


def _measure(
    layout: Layout, judged: Judged, feature: str, ends: np.ndarray, labels: Labels | None
) -> list[Measure]:
    if labels is not None and feature in labels.features:
        people = by_text(labels.grades, feature).reindex(layout.ids).to_numpy()
        judge = judged.per_text(feature, layout.ids)
        found = corrected_means(layout, people, (judge.fillna(0) if judge.isna().all() else judge).to_numpy())
        if np.isfinite(people).sum() >= LEAST_LABELS and _tells(layout, found):
            return [(feature, LABELS, found)]
    rated = []
    if judged.is_rated(feature, layout.ids):
        found = graded_means(layout, judged.ratings(feature).reindex(layout.ids).to_numpy())
        rated = [found] if _tells(layout, found) else []
    if rated and feature != OVERALL:
        return [(feature, RATINGS, rated[0])]
    known = (ends >= 0).all(axis=0)
    verdicts = judged.verdicts(feature)[known]
    found = compared_means(layout, ends[:, known], verdicts, judged.has_order(feature))
    if not _tells(layout, found):
        return [(feature, RATINGS, holistic) for holistic in rated]
    return [(feature, COMPARISONS, found), *((OVERALL_RATING, RATINGS, holistic) for holistic in rated)]


def _tells(layout: Layout, found: Estimates) -> bool:
    return bool(np.isfinite(found.p_value[~layout.is_mean]).any())


def _means(layout: Layout, feature: str, basis: str, found: Estimates) -> pd.DataFrame:
    mean, lower, upper = (values[layout.is_mean] for values in found[:3])
    columns = {"items": found.items, "mean": mean, "lower": lower, "upper": upper, "basis": basis}
    return pd.DataFrame({"feature": feature, "group": layout.names, **columns})


def _contrasts(layout: Layout, feature: str, basis: str, found: Estimates) -> pd.DataFrame:
    first, second = np.array(layout.names)[np.array(layout.pairs)]
    names = ("difference", "lower", "upper", "p_value")
    columns = {name: values[~layout.is_mean] for name, values in zip(names, found, strict=False)}
    return pd.DataFrame(
        {"feature": feature, "first": first, "second": second, **columns, "q_value": np.nan, "basis": basis}
    )


def _notes(
    layout: Layout, judged: Judged, contrasts: pd.DataFrame, labels: Labels | None, fixed_order: bool
) -> Iterator[str]:
    basis = contrasts.groupby("feature", sort=False)["basis"].first()
    if labels is None:
        yield "These are the judge's measurements. To correct its biases, collect labels with `validate`."
    else:
        if corrected := list(basis.index[basis == LABELS]):
            rest = " The other measures are the judge's alone." if len(corrected) < len(basis) else ""
            texts = labels.grades["id"].nunique()
            yield f"People's labels on {texts:,} texts correct {listed(corrected)}.{rest}"
        if unused := [name for name in labels.features if name not in corrected]:
            yield (
                f"The labels of {listed(unused)} are too few to use: that takes {LEAST_LABELS} texts, and "
                "two in each group."
            )
        yield from labels.notes
    if fixed_order and any(map(judged.has_order, basis.index[basis == COMPARISONS])):
        yield (
            f"The order of each pair follows from {layout.by}, so the differences in log odds include any "
            "preference of the judge for the first or the second place."
        )
    opponents = np.unique(np.sort(judged.comparisons[["first", "second"]].to_numpy(str)), axis=0)
    if (basis == COMPARISONS).any() and pd.Index(opponents.ravel()).is_unique:
        yield "Each text met one other, so the log odds are those of a win. Scores may differ by more."
    if layout.left_out:
        yield f"{layout.left_out:,} texts are left out, because a needed column is empty for them."
    if empty := contrasts["difference"].isna().sum():
        yield f"{empty:,} contrasts are empty: a group has too few texts, or no verdict links the two."
    if silent := [name for name in judged.fit.scores if name not in basis]:
        yield f"Nothing compares the groups on {listed(silent)}."

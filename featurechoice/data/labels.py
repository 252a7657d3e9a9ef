"""People's grades of some of a run's texts, and the codes under which a blind sheet shows those texts."""

import hashlib
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from featurechoice.data.cells import fold_case, ids, labels, numbers, refuse_rows
from featurechoice.data.names import RATER
from featurechoice.data.tables import Source, read_table
from featurechoice.errors import FeatureChoiceWarning, InputError, listed

LEAST_LABELS = 10
GUIDE_ROW, NOTES = "(guide)", "notes"


@dataclass(frozen=True)
class Labels:
    """`grades` has `id`, `rater` and a column for each graded feature. `notes` tell of the sample."""

    grades: pd.DataFrame
    notes: tuple[str, ...] = ()

    @property
    def features(self) -> list[str]:
        return list(self.grades.columns.drop(["id", RATER]))


def blind_codes(items: pd.DataFrame) -> pd.Series:
    """By id, a code that tells a grader nothing. It comes from the text, so it survives a change of ids."""
    texts = items["text"].fillna("") if "text" in items else items["id"]
    copies = texts.groupby(texts).cumcount()
    digests = (
        hashlib.sha256(f"{copy} {text}".encode()).hexdigest()
        for copy, text in zip(copies, texts, strict=True)
    )
    return pd.Series([f"T-{digest[:12]}" for digest in digests], index=items["id"].to_numpy(), dtype=str)


def read_labels(
    sources: Sequence[Source], items: pd.DataFrame, features: Mapping[str, str], drawn: Collection[str] = ()
) -> Labels:
    """Sheets, or any tables with an `id` and a column per feature. Each is a rater, unless it names its own.

    `features` maps the names that a column may have to the run's, and `drawn` holds the sheets' codes.
    """
    codes = blind_codes(items)
    grades = pd.concat(
        [_read(s, n, items, codes, features) for n, s in enumerate(sources, 1)], ignore_index=True
    )
    random = grades.pop("(coded)") | grades["id"].map(codes).isin(drawn)
    notes, texts = [], grades["id"].nunique()
    others = list(grades.loc[~grades["id"].isin(grades.loc[random, "id"]), "id"].unique())
    if others and texts < len(items):
        if 2 * len(others) <= texts:
            grades = grades[~grades["id"].isin(others)]
            notes.append(
                f"The labels of {listed(others)} were not randomly drawn by `validate`, and are left out."
            )
        else:
            notes.append(
                f"The labels were not randomly drawn by `validate` ({len(others):,} of {texts:,} texts). The "
                "results hold only if those texts were chosen at random, not for being typical or hard."
            )
    for note in [*notes, *_slips(grades, codes)]:
        warnings.warn(note, FeatureChoiceWarning, stacklevel=3)
    return Labels(grades.dropna(axis="columns", how="all").reset_index(drop=True), tuple(notes))


def _read(
    source: Source, number: int, items: pd.DataFrame, codes: pd.Series, features: Mapping[str, str]
) -> pd.DataFrame:
    table = read_table(source, ["id"], [RATER, *features], what="the labels")
    name = table.attrs["source"]
    table = table[labels(table["id"]) != GUIDE_ROW]
    columns = [column for column in table if column in features]
    if not columns:
        raise InputError(
            f"{name} has no column named after one of the run's features: {listed(list(features))}."
        )
    expected = {fold_case(column) for column in ["id", RATER, NOTES, *features, *items.columns]}
    if unknown := [c for c in table if fold_case(c) not in expected and not c.startswith("text ")]:
        message = f"{name}: no feature of this run is named {listed(unknown)}, so that is not read."
        warnings.warn(message, FeatureChoiceWarning, stacklevel=4)
    grades = pd.DataFrame({column: numbers(table, column, "a grade") for column in columns})
    grades = grades.T.groupby(features, sort=False).mean().T.dropna(how="all")  # features since merged
    if grades.empty:
        raise InputError(f"{name} holds no grades yet. Fill in some of its cells.")
    table = table.loc[grades.index]
    given = ids(table, "id")
    decoded = given.str.lower().map(pd.Series(codes.index, codes.str.lower().to_numpy()))
    stray = decoded.isna() & ~given.isin(codes.index)
    problem = "is no text of this run, or its text has changed since. Correct the id, or remove the row."
    refuse_rows(table, stray, "id", problem)
    rater = labels(table[RATER]) if RATER in table else pd.Series(None, table.index, dtype=str)
    own = {"id": decoded.fillna(given).astype(str), RATER: rater.ffill().fillna(f"sheet {number}")}
    return pd.concat([pd.DataFrame(own | {"(coded)": decoded.notna()}), grades], axis="columns")


def _slips(grades: pd.DataFrame, codes: pd.Series) -> Iterator[str]:
    """Grades such as 77 for 7, which lie further from all the others than those do from one another."""
    for feature, column in grades.drop(columns=["id", RATER]).items():
        ordered = column.dropna().sort_values()
        if ordered.nunique() > 3 and len(ordered) >= LEAST_LABELS:
            top, runner_up = ordered.iloc[-1], ordered.iloc[-2]
            if top - runner_up > 2 * (runner_up - ordered.iloc[0]):
                item = grades.at[ordered.index[-1], "id"]
                place = f"{feature!r} on {item!r} ({codes[item]})"
                yield f"Check the grade of {top:g} for {place}: the next highest is {runner_up:g}."

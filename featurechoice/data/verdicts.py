"""The verdict table: per comparison and feature, +1 (first has more), -1, 0 (not cited) or missing."""

from collections.abc import Iterator, Sequence
from typing import get_args

import numpy as np
import pandas as pd

from featurechoice.data.cells import (
    NO_VALUE,
    ids,
    labels,
    numbers,
    numbers_or_text,
    refuse_rows,
    refuse_spoiled_numbers,
)
from featurechoice.data.codebook import Codebook, fold_of
from featurechoice.data.disk import PathLike
from featurechoice.data.limits import MAX_COMPARISONS, MAX_FEATURES, MAX_ITEMS, check_limit
from featurechoice.data.names import COVARIATE_PREFIX, LABEL_COLUMNS, PAIR_COLUMNS, feature_name
from featurechoice.data.rationales import Mode, NamedDifference, Rationale
from featurechoice.data.tables import Source, read_table, write_csv
from featurechoice.errors import InputError

CHOICES = {"first": 1, "second": -1, "tie": 0}
"""The values of `overall`, as verdicts."""

_NOT_A_VERDICT = (
    f"a verdict: 1 (the first has more), -1 (the second has more) or 0 (not cited). If the column is not a "
    f"feature, start its name with {COVARIATE_PREFIX}"
)
_RENAME = "If the column is a feature, rename it: this name is reserved."


def feature_columns(frame: pd.DataFrame) -> list[str]:
    reserved = {*PAIR_COLUMNS, *LABEL_COLUMNS}
    return [name for name in frame.columns if name not in reserved and not _is_covariate(name)]


def randomly_paired(table: pd.DataFrame) -> pd.DataFrame:
    """Without the pairs that were chosen for their ratings or scores. A log may number its own rounds."""
    if "round" not in table:
        return table
    return table[~table["round"].astype(str).str.fullmatch("targeted|adaptive.*", na=False)]


def read_pairs(source: Source) -> pd.DataFrame:
    """Pairs to predict: `first`, `second`, and any labels and `x_` covariates. Other columns are left out."""
    return _pairs(read_table(source, PAIR_COLUMNS, LABEL_COLUMNS, what="the pairs")).reset_index(drop=True)


def read_verdicts(source: Source) -> pd.DataFrame:
    """`first`, `second`, the labels that are present, `x_` covariates, then features as -1, 0, 1 or NaN.

    Labels are text. An empty `mode` reads as "open", an empty `round` as "random", and any other as NaN.
    """
    table = read_table(source, PAIR_COLUMNS, LABEL_COLUMNS, what="the verdicts")
    name, features = table.attrs["source"], feature_columns(table)
    if {"feature", "winner"} <= set(features):
        raise InputError(
            f"{name} has a row per feature. Pivot it: a row per comparison, a column per feature."
        )
    if not features:
        raise InputError(
            f"{name} has no feature: add a column of -1, 0 and 1 for each, beside first and second."
        )
    check_limit(len(features), MAX_FEATURES, f"Features in {name}", "Merge or remove some.")
    pairs = _pairs(table)
    items = pd.concat([pairs["first"], pairs["second"]]).nunique()
    check_limit(items, MAX_ITEMS, f"Items in {name}", "Fit groups of items separately.")

    def checked(feature: str) -> np.ndarray:
        values = numbers(table, feature, _NOT_A_VERDICT).to_numpy()
        invalid = (np.abs(values) != 1) & (values != 0) & ~np.isnan(values)
        refuse_rows(table, invalid, feature, f"is not {_NOT_A_VERDICT}.")
        return values

    columns = list(map(checked, features))
    as_given = (table.dtypes[features] == np.float64).all()  # a large table is then not held twice
    verdicts = table[features] if as_given else pd.DataFrame(np.stack(columns).T, copy=False)
    verdicts = verdicts.set_axis(list(map(feature_name, features)), axis="columns").reset_index(drop=True)
    verdicts.attrs = {}
    if verdicts.columns.has_duplicates:
        raise InputError(f"{name} has two columns whose names differ only in their spaces. Rename one.")
    return pd.concat([pairs.reset_index(drop=True), verdicts], axis="columns")


def write_verdicts(verdicts: pd.DataFrame, path: PathLike) -> None:
    write_csv(verdicts.astype(dict.fromkeys(feature_columns(verdicts), "Int8")), path)


def citations(record: Rationale, codebook: Codebook) -> Iterator[tuple[str, int, NamedDifference]]:
    """A comparison's differences under the codebook: feature, +1 if the first has more, and source."""
    fold = fold_of(record.first, record.second)
    for difference in record.differences or ():
        named = codebook.resolve(difference.feature) if record.mode == "asked" else None
        for feature, sign in [named] if named else codebook.place(difference.feature, fold):
            yield feature, sign if difference.winner == "first" else -sign, difference


def build_verdicts(rationales: Sequence[Rationale], codebook: Codebook) -> pd.DataFrame:
    """A row per rationale, in order. A cell is the sign of the sum of the feature's signed mentions.

    A feature that the judge could not have cited is NaN, as is every feature of a comparison with no answer.
    """
    column = {feature: position for position, feature in enumerate(codebook.features)}
    cells = np.zeros((len(rationales), len(column)))
    masks: dict[tuple[str, ...], np.ndarray] = {}

    def among(names: list[str]) -> np.ndarray:
        if (key := tuple(names)) not in masks:
            present = {found.feature for found in map(codebook.resolve, names) if found}
            masks[key] = np.array([feature in present for feature in column], dtype=bool)
        return masks[key]

    for row, record in zip(cells, rationales, strict=True):
        for feature, direction, _ in citations(record, codebook):
            row[column[feature]] += direction
        if record.differences is None:
            row[:] = np.nan
        if record.mode == "asked":
            row[~among(record.asked or [])] = np.nan
        if record.excluded:
            row[among(record.excluded)] = np.nan
    pairs = pd.DataFrame([_labels(record) for record in rationales], dtype=object).dropna(axis=1, how="all")
    if "mode" in pairs and (pairs["mode"] == "open").all():
        pairs = pairs.drop(columns="mode")
    verdicts = pd.DataFrame(np.sign(cells), columns=list(column))
    return pd.concat([read_pairs(pairs), verdicts], axis="columns")


def _is_covariate(name: str) -> bool:
    return name.lower().startswith(COVARIATE_PREFIX)


def _labels(record: Rationale) -> dict[str, object]:
    extras = {key: value for key, value in (record.model_extra or {}).items() if _is_covariate(key)}
    return {**{name: getattr(record, name) for name in (*PAIR_COLUMNS, *LABEL_COLUMNS)}, **extras}


def _pairs(table: pd.DataFrame) -> pd.DataFrame:
    source = table.attrs["source"]
    if table.empty:
        raise InputError(f"{source} holds no comparisons.")
    check_limit(len(table), MAX_COMPARISONS, f"Comparisons in {source}", "Use a sample.")
    columns = {name: ids(table, name) for name in PAIR_COLUMNS}
    itself = columns["first"] == columns["second"]
    refuse_rows(table, itself, "second", "is compared with itself. Correct or remove the row.")
    columns |= {name: _label(table, name) for name in LABEL_COLUMNS if name in table}
    for name in filter(_is_covariate, table.columns):
        refuse_spoiled_numbers(table, name)
        columns[COVARIATE_PREFIX + name[len(COVARIATE_PREFIX) :]] = numbers_or_text(table, name)
    return pd.DataFrame(columns)


def _label(table: pd.DataFrame, name: str) -> pd.Series:
    values = labels(table[name]).fillna("")
    allowed = {"overall": tuple(CHOICES), "mode": get_args(Mode)}.get(name)
    if allowed:
        values = values.str.lower()
        values = values.mask(values.isin(NO_VALUE), "")
        refuse_rows(
            table, ~values.isin([*allowed, ""]), name, f"is not one of {', '.join(allowed)}. {_RENAME}"
        )
    elif values.isin(["-1", "0", "1", ""]).all():
        refuse_rows(table, values == "-1", name, f"looks like a verdict. {_RENAME}")
    return values.mask(values == "", {"mode": "open", "round": "random"}.get(name))

"""What the cells of a table mean: text, ids and numbers, with errors that name the row."""

import unicodedata
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from featurechoice.errors import InputError

_NO_VALUE = ("", "na", "n/a", "#n/a", "nan", "null", "none")
_DECIMAL_COMMA = r"[+-]?\d+(?:,\d+)?"
_MAYBE_THOUSANDS = r"[+-]?[1-9]\d{0,2},\d{3}"


def fold_case(text: str) -> str:
    """The form in which two spellings of a name or a phrase are the same."""
    return " ".join(unicodedata.normalize("NFC", text).lower().split())


def cell_text(value: Any) -> str:
    """A cell as text. A whole number loses the ".0" that a column with gaps gave it."""
    if isinstance(value, str):
        return value
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def as_text(cells: pd.Series) -> pd.Series:
    """A column as text, with "" for an empty cell."""
    if isinstance(cells.dtype, pd.StringDtype):
        return cells.fillna("").astype(str)
    if pd.api.types.is_integer_dtype(cells.dtype):
        return cells.astype(str).fillna("")
    return pd.Series([cell_text(value) for value in cells], index=cells.index, name=cells.name, dtype=str)


def is_blank(cells: pd.Series) -> pd.Series:
    return cells.isna() if pd.api.types.is_numeric_dtype(cells) else as_text(cells).str.strip() == ""


def refuse_rows(frame: pd.DataFrame, bad: Any, column: str, problem: str) -> None:
    """Raise for the first row of a `read_table` frame where `bad` holds, showing its cell in `column`."""
    rows = frame.index[np.asarray(bad, dtype=bool)]
    if len(rows):
        value = cell_text(frame.at[rows[0], column])
        shown = repr(value if len(value) <= 60 else value[:57] + "...") if value.strip() else "an empty cell"
        more = f" ({len(rows):,} rows have this fault.)" if len(rows) > 1 else ""
        source = frame.attrs.get("source", "the table")
        raise InputError(f"{source}, row {rows[0]}, column {column!r}: {shown} {problem}{more}")


def ids(frame: pd.DataFrame, column: str, *, unique: bool = False) -> pd.Series:
    values = as_text(frame[column]).str.strip()
    refuse_rows(frame, values == "", column, "is not an id. Fill it in or remove the row.")
    if unique and (repeated := values.duplicated()).any():
        earlier = values.index[values == values[repeated].iloc[0]][0]
        refuse_rows(frame, repeated, column, f"is also the id in row {earlier}. Give each item its own id.")
    return values


def numbers(frame: pd.DataFrame, column: str, expected: str = "a number") -> pd.Series:
    """A column as floats, NaN where it is empty. Anything else is an error."""
    values, unreadable = _parse_numbers(frame, column)
    refuse_rows(frame, unreadable, column, f"is not {expected}. Correct it, or leave the cell empty.")
    return values


def numbers_or_text(frame: pd.DataFrame, column: str) -> pd.Series:
    """A column of the user's own: numbers if every filled cell is one, else text. NaN where empty."""
    cells = frame[column]
    if pd.api.types.is_numeric_dtype(cells):
        return cells
    values, unreadable = _parse_numbers(frame, column)
    text = as_text(cells).str.strip()
    if unreadable.any() or text.str.match(r"0\d+$|\d{16,}$").any():  # Codes such as 007 are not quantities.
        return text.mask(text == "")
    return values.astype("int64") if (values % 1 == 0).all() and (values.abs() < 2**53).all() else values


def infer_numbers(frame: pd.DataFrame, text: Collection[str] = ()) -> pd.DataFrame:
    """Give a `read_table` frame its numbers back, leaving the columns in `text` as they are."""
    columns = {name: frame[name] if name in text else numbers_or_text(frame, name) for name in frame}
    return pd.DataFrame(columns).reset_index(drop=True)


def _parse_numbers(frame: pd.DataFrame, column: str) -> tuple[pd.Series, np.ndarray]:
    cells = frame[column]
    if pd.api.types.is_numeric_dtype(cells):
        return cells.astype(float), np.isinf(cells.astype(float).to_numpy())
    codes, distinct = pd.factorize(as_text(cells))
    text = pd.Series(distinct, dtype=str).str.strip().str.lower().str.replace("\N{MINUS SIGN}", "-")
    empty = text.isin(_NO_VALUE)
    commas = text.str.contains(",", regex=False)
    if commas.any() and (empty | text.str.fullmatch(_DECIMAL_COMMA)).all():
        if text[commas].str.fullmatch(_MAYBE_THOUSANDS).all():
            problem = "could hold a decimal comma or a thousands separator. Use a point, or no separator."
            refuse_rows(frame, commas.to_numpy()[codes], column, problem)
        text = text.str.replace(",", ".")
    readable = pd.to_numeric(text.mask(empty), errors="coerce").notna()
    values = text.where(readable).astype(float).to_numpy()
    unreadable = ~np.isfinite(values) & ~empty.to_numpy()
    return pd.Series(values[codes], index=cells.index, name=column), unreadable[codes]

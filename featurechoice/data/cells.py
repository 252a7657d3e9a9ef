"""What the cells of a table mean: text, ids and numbers, with errors that name the row."""

import re
import unicodedata
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from featurechoice.errors import InputError

_MARKERS = ("", "na", "n/a", "#n/a", "<na>", "nan", "null")
NO_VALUE = (*_MARKERS, "none")  # Among free words, "none" is a word: an answer, or the name of a group.
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")  # What is left of an emoji that was cut.
_CODE = r"0\d+$|\d{16,}$"  # 007 is no quantity, and a float would lose the digits of a long one.
_WITH_UNIT = re.compile(r"([$€£¥] ?)?[+-]?[0-9](?:[0-9., ]*[0-9])?( ?[%$€£¥]| [^\W\d]+)?")
_LONGEST_NUMBER = 400  # Past any float. Only this much of a cell of prose is looked at.
_AMBIGUOUS = (
    "could hold decimals or thousands. Write it with no thousands separator, or with a fourth decimal."
)


def fold_case(text: str) -> str:
    """The form in which two spellings of a name or a phrase are the same."""
    return " ".join(unicodedata.normalize("NFC", text).lower().split())


def cell_text(value: Any) -> str:
    """A cell as text that a file can hold. A whole number loses the ".0" that a column with gaps gave it."""
    if isinstance(value, str):
        return (value if value.isascii() else _HALF_CHARACTER.sub("\ufffd", value)).replace("\0", "")
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def as_text(cells: pd.Series) -> pd.Series:
    """A column as text, with "" for an empty cell."""
    if isinstance(cells.dtype, pd.StringDtype) and cells.dtype.storage == "pyarrow":
        return _replaced(cells.fillna("").astype(str), "\0", "")
    if pd.api.types.is_integer_dtype(cells.dtype):
        return cells.astype(str).fillna("")
    return pd.Series([cell_text(value) for value in cells], index=cells.index, name=cells.name, dtype=str)


def clean_text(text: str) -> str:
    """A text in the one form that is judged, so that saving a file another way changes no request."""
    return re.sub(r"\r\n?", "\n", cell_text(text)).strip()


def clean_texts(cells: pd.Series) -> pd.Series:
    """`clean_text` of each cell."""
    return _replaced(as_text(cells), "\r\n?", "\n").str.strip()


def is_marker(text: str) -> bool:
    """Whether a cell is empty, or says that it has no value."""
    return text.strip().lower() in _MARKERS


def are_markers(texts: pd.Series) -> pd.Series:
    """`is_marker` of each of these stripped texts."""
    return texts.str.slice(0, max(map(len, _MARKERS)) + 1).str.lower().isin(_MARKERS)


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


def labels(cells: pd.Series) -> pd.Series:
    """A column of names as text, NaN where a cell is empty or says that it has no value."""
    text = as_text(cells).str.strip()
    return text.mask(are_markers(text))


def numbers(frame: pd.DataFrame, column: str, expected: str = "a number") -> pd.Series:
    """A column as floats, NaN where it is empty. Anything else is an error."""
    values, unreadable, ambiguous = _parse_numbers(frame, column)
    refuse_rows(frame, ambiguous, column, _AMBIGUOUS)
    refuse_rows(frame, unreadable, column, f"is not {expected}. Correct it, or leave the cell empty.")
    return values


def numbers_or_text(frame: pd.DataFrame, column: str) -> pd.Series:
    """A column of the user's own: numbers if every filled cell is one, else text. NaN where empty."""
    cells = frame[column]
    if pd.api.types.is_numeric_dtype(cells):
        return cells
    values, unreadable, ambiguous = _parse_numbers(frame, column)
    text = labels(cells)
    if (unreadable | ambiguous).any() or text.str.match(_CODE).any():
        return text
    return values.astype("int64") if (values % 1 == 0).all() and (values.abs() < 2**53).all() else values


def holds_only_words(frame: pd.DataFrame, column: str) -> bool:
    values, unreadable, _ = _parse_numbers(frame, column)
    return bool(unreadable.any() and not values.count())


def refuse_spoiled_numbers(frame: pd.DataFrame, column: str) -> None:
    """Raise for a column that is mostly numbers. Read as text, each of its values would be a category."""
    values, unreadable, ambiguous = _parse_numbers(frame, column)
    if ambiguous.any() or 0 < unreadable.sum() < values.count():
        numbers(frame, column, "a number, as most of the column is")


def infer_numbers(frame: pd.DataFrame, text: Collection[str] = ()) -> pd.DataFrame:
    """Give a `read_table` frame its numbers back, leaving the columns in `text` as they are."""
    columns = {name: frame[name] if name in text else numbers_or_text(frame, name) for name in frame}
    return pd.DataFrame(columns).reset_index(drop=True)


def _replaced(texts: pd.Series, pattern: str, new: str) -> pd.Series:
    """Texts can fill gigabytes, so they are copied only if one of them changes."""
    return texts.str.replace(pattern, new, regex=True) if texts.str.contains(pattern).any() else texts


def _parse_numbers(frame: pd.DataFrame, column: str) -> tuple[pd.Series, np.ndarray, np.ndarray]:
    """The values, the cells that are no number, and those that could be either of two."""
    cells = frame[column]
    if pd.api.types.is_numeric_dtype(cells):
        return cells.astype(float), np.isinf(cells.astype(float).to_numpy()), np.zeros(len(cells), bool)
    codes, distinct = pd.factorize(as_text(cells))
    text = pd.Series(distinct, dtype=str).str.strip().str.slice(0, _LONGEST_NUMBER)
    text = (text if text.str.isascii().all() else text.str.normalize("NFKC")).str.lower()
    text = text.str.replace("\N{MINUS SIGN}", "-")
    text = _without_unit(text.mask(text.isin(NO_VALUE)))
    values, with_comma = _read_as(text, ".", ","), _read_as(text, ",", ".")
    ambiguous = np.zeros(len(text), bool)
    if with_comma.count() > values.count():
        values = with_comma
    elif with_comma.count() == values.count() == text.count():
        # Both fit. A point is taken for decimal, except in the semicolon files of decimal-comma locales.
        doubtful = text.str.contains(",") | (frame.attrs.get("separator") == ";")
        ambiguous = (doubtful & values.notna() & (values != with_comma)).to_numpy()
    unreadable = (text.notna() & values.isna()).to_numpy()
    return pd.Series(values.to_numpy()[codes], cells.index, name=column), unreadable[codes], ambiguous[codes]


def _without_unit(text: pd.Series) -> pd.Series:
    """Distinct cells less the unit that they all carry. A few whole numbers with a word are left as names."""
    filled = text.dropna()
    if filled.empty or not (found := _WITH_UNIT.fullmatch(filled.iloc[0])):
        return text
    before, after = found[1] or "", found[2] or ""
    if not (before or after) or not (filled.str.startswith(before) & filled.str.endswith(after)).all():
        return text
    if after.strip().isalpha() and len(filled) <= 10 and not filled.str.contains("[.,]").any():
        return text
    return text.str.removeprefix(before).str.removesuffix(after)


def _read_as(text: pd.Series, decimal: str, thousands: str) -> pd.Series:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands} ][0-9]{{3}})+)"
    fits = text.str.fullmatch(rf"[+-]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:e[+-]?[0-9]+)?")
    plain = text.where(fits).str.replace(f"[{thousands} ]", "", regex=True).str.replace(decimal, ".")
    return plain.astype(float).replace([np.inf, -np.inf], np.nan)

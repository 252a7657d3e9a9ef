"""Tables in and out: CSV, TSV, JSON Lines, Parquet and xlsx are read, and CSV is written."""

import csv
import json
import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias
from zipfile import BadZipFile

import pandas as pd

from featurechoice.data.cells import as_text, cell_text, fold_case, is_blank
from featurechoice.data.delimited import FORMULA, read_delimited
from featurechoice.data.disk import PathLike, reading, replacing
from featurechoice.data.limits import MAX_ROWS, check_limit
from featurechoice.data.workbooks import read_workbook
from featurechoice.errors import InputError

Source: TypeAlias = PathLike | pd.DataFrame

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_RECORDS_PER_PART = 20_000
_NEGATIVE_NUMBER = r"-\d+(?:\.\d+)?"
_BROKEN_ESCAPE = re.compile(r"\\u(?:0000|[dD][89a-fA-F])")


class MissingColumn(InputError):
    """The table can be read, but lacks a required column."""


def read_table(
    source: Source,
    required: Sequence[str] = (),
    optional: Sequence[str] = (),
    *,
    what: str = "the table",
    cure: str = "Rename the one that is meant.",
) -> pd.DataFrame:
    """Read a table without guessing types: every cell of a CSV or a sheet is text, and an empty one is "".

    The `required` and `optional` columns are found whatever their case, and the required ones locate the
    header under any title rows. Empty rows and repeats of the header are left out. The index is the row
    number that the user sees, and `attrs["source"]` names the table in messages (`what`, for a DataFrame).
    """
    if isinstance(source, pd.DataFrame):
        name, frame = what, _from_frame(source, required)
    elif not isinstance(source, str | os.PathLike):
        raise InputError(f"Give {what} as a path or a DataFrame, not as a {type(source).__name__}.")
    else:
        name, frame = str(source), _from_file(Path(source), required)
    notes = {"source": name, "separator": frame.attrs.get("separator")}
    frame = _name_columns(frame, name, [*required, *optional])
    if missing := [column for column in required if column not in frame]:
        found = ", ".join(repr(column[:40]) for column in frame.columns[:12]) or "none"
        raise MissingColumn(f"{name} needs a column named {missing[0]!r}. Its columns are: {found}. {cure}")
    frame = _without_repeated_header(_without_empty_rows(frame))
    frame.attrs = notes
    return frame


def write_csv(frame: pd.DataFrame, path: PathLike) -> None:
    """Without a byte-order mark, Excel would misread any character past ASCII, and save it so."""
    safe = _inert(frame)
    texts = [safe.columns, *(cells for _, cells in safe.select_dtypes(exclude=["number", "bool"]).items())]
    encoding = "utf-8" if all(cells.str.isascii().all() for cells in texts) else "utf-8-sig"
    with replacing(path) as scratch:
        safe.to_csv(scratch, index=False, encoding=encoding, lineterminator="\r\n")


def csv_text(frame: pd.DataFrame) -> str:
    """The table as `write_csv` would write it, for printing."""
    return _inert(frame).to_csv(index=False, lineterminator="\n")


def json_records(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """The objects of a JSON Lines file with their line numbers, or of a JSON list with their positions."""
    with reading(path), path.open(encoding="utf-8-sig") as file:
        first = next((line for line in file if line.strip()), None)
        if first is None:
            raise InputError(f"{path} is empty.")
        whole = first.lstrip().startswith("[")
        if not whole:
            check_limit(1 + sum(1 for _ in file), MAX_ROWS, f"Lines in {path}", "Use a sample.")
        file.seek(0)
        for number, line in enumerate([file.read()] if whole else file, 1):
            if line.strip():
                value = _json_value(line, path, number)
                for row, record in enumerate(value, 1) if whole else [(number, value)]:
                    if not isinstance(record, dict):
                        raise InputError(f"{path}, row {row}: expected a JSON object, found {record!r:.40}.")
                    yield row, record


def _json_value(line: str, path: Path, number: int) -> Any:
    try:
        value = json.loads(line.rstrip())
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {number + error.lineno - 1}: not valid JSON ({error.msg}). "
            "Each line must hold one whole JSON object."
        ) from None
    return _mended(value) if _BROKEN_ESCAPE.search(line) else value


def _mended(value: Any) -> Any:
    if isinstance(value, dict):
        return {cell_text(key): _mended(part) for key, part in value.items()}
    if isinstance(value, list):
        return [_mended(part) for part in value]
    return cell_text(value) if isinstance(value, str) else value


def _inert(frame: pd.DataFrame) -> pd.DataFrame:
    """Put an apostrophe before text that a spreadsheet would run. `read_table` takes it off again."""

    def escape(cells: pd.Series) -> pd.Series:
        risky = cells.str.match(FORMULA) & ~cells.str.fullmatch(_NEGATIVE_NUMBER)
        return cells.mask(risky, "'" + cells[risky]) if risky.any() else cells

    safe = frame.copy(deep=False)
    for column in frame.select_dtypes(exclude=["number", "bool"]):
        safe[column] = escape(as_text(frame[column]).reset_index(drop=True)).set_axis(frame.index)
    return safe.set_axis(escape(as_text(pd.Series(frame.columns, dtype=str))), axis="columns")


def _from_frame(frame: pd.DataFrame, required: Sequence[str]) -> pd.DataFrame:
    wanted = {"id", *required}
    levels = [name for name in frame.index.names if name in wanted and name not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))


def _from_file(path: Path, required: Sequence[str]) -> pd.DataFrame:
    suffix = path.suffix.lower()
    if suffix in JSON_SUFFIXES:
        return _from_records(json_records(path))
    if suffix in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path}: {suffix} files cannot be read. Save it as xlsx or as CSV.")
    with reading(path):
        try:
            if suffix == ".parquet":
                return _from_frame(pd.read_parquet(path), required)
            if suffix in (".xlsx", ".xlsm"):
                return read_workbook(path, required)
            return read_delimited(path, required)
        except (UnicodeDecodeError, InputError):
            raise
        except (ValueError, KeyError, SyntaxError, BadZipFile, csv.Error) as error:
            raise InputError(f"{path} cannot be read as a {suffix or 'CSV'} file: {error}") from None


def _from_records(records: Iterator[tuple[int, dict[str, Any]]]) -> pd.DataFrame:
    """In parts, each with its texts packed, since Python's own strings take several times the room."""
    parts = []
    while batch := dict(islice(records, _RECORDS_PER_PART)):
        part = pd.DataFrame(list(batch.values()), index=list(batch), dtype=object)
        texts = [name for name, cells in part.items() if pd.api.types.infer_dtype(cells) == "string"]
        parts.append(part.astype(dict.fromkeys(texts, str)))
    return pd.concat(parts) if parts else pd.DataFrame()


def _name_columns(frame: pd.DataFrame, source: str, known: Sequence[str]) -> pd.DataFrame:
    names = [cell_text(column).strip() for column in frame.columns]
    spelling = {fold_case(name): name for name in known if name not in names}
    names = [spelling.get(fold_case(name), name) for name in names]
    has_header = not known or bool(set(known) & set(names))  # If not, that is the better message.
    keep = []  # An unnamed first column is the row numbers that pandas and R write.
    for position, name in enumerate(names):
        if name and not re.fullmatch(r"Unnamed: \d+", name):
            keep.append(position)
        elif position and has_header and len(filled := frame.index[~is_blank(frame.iloc[:, position])]):
            raise InputError(
                f"{source}, row {filled[0]}: column {position + 1} holds a value but has no name. "
                "Name the column, or put quotes around cells that hold the separator."
            )
    frame = frame.set_axis(names, axis="columns").iloc[:, keep]
    if frame.columns.has_duplicates and has_header:
        repeated = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"{source} has two columns named {repeated!r}. Rename or remove one.")
    return frame


def _without_empty_rows(frame: pd.DataFrame) -> pd.DataFrame:
    empty = frame.index
    for _, cells in frame.items():
        empty = empty[is_blank(cells.loc[empty]).to_numpy()]
        if empty.empty:
            return frame
    return frame.drop(empty)


def _without_repeated_header(frame: pd.DataFrame) -> pd.DataFrame:
    """Files that were joined end to end each bring their header. A lone column's name could be a text."""
    if frame.shape[1] < 2:
        return frame
    repeats = frame.index
    for name, cells in frame.items():
        same = as_text(cells.loc[repeats]).str.fullmatch(f"\ufeff? *{re.escape(name)} *", case=False)
        repeats = repeats[same.to_numpy()]
        if repeats.empty:
            return frame
    return frame.drop(repeats)

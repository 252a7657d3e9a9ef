"""Tables in and out: CSV, TSV, JSON Lines, Parquet and xlsx are read, and CSV is written."""

import csv
import io
import json
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias
from zipfile import BadZipFile

import pandas as pd

from featurechoice.data.cells import as_text, fold_case, is_blank
from featurechoice.data.folder import PathLike, read_text, reading, replacing
from featurechoice.data.limits import MAX_COLUMNS, MAX_COMPARISONS, check_limit
from featurechoice.errors import InputError

Source: TypeAlias = PathLike | pd.DataFrame

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_SEPARATORS = ",;\t|"
_ROWS_ABOVE_HEADER = 20
_PEEK_CHARACTERS = 100_000
_FORMULA = r"'* *[=+\-@\t\r]"
_NEGATIVE_NUMBER = r"-\d+(?:\.\d+)?"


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
    header under any title rows. Empty rows are left out. The index is the row number that the user sees, and
    `attrs["source"]` is what to call the table in a message (`what`, for a DataFrame).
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
        raise InputError(f"{name} needs a column named {missing[0]!r}. Its columns are: {found}. {cure}")
    frame = _without_empty_rows(frame)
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
    text = read_text(path)
    if not text.strip():
        raise InputError(f"{path} is empty.")
    check_limit(text.count("\n"), MAX_COMPARISONS, f"Lines in {path}", "Use a sample.")
    whole = text.lstrip().startswith("[")
    for number, line in enumerate([text] if whole else text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            value = json.loads(line)
        except json.JSONDecodeError as error:
            raise InputError(
                f"{path}, line {number + error.lineno - 1}: not valid JSON ({error.msg}). "
                "Each line must hold one whole JSON object."
            ) from None
        if "\\ud" in line.lower() and re.search("[\ud800-\udfff]", json.dumps(value, ensure_ascii=False)):
            raise InputError(
                f"{path}, line {number}: a text holds half of a \\u pair, as a cut emoji does. Remove it."
            )
        for row, record in enumerate(value, 1) if whole else [(number, value)]:
            if not isinstance(record, dict):
                raise InputError(f"{path}, row {row}: expected a JSON object, found {record!r:.40}.")
            yield row, record


def _inert(frame: pd.DataFrame) -> pd.DataFrame:
    """Put an apostrophe before text that a spreadsheet would run. `read_table` takes it off again."""

    def escape(cells: pd.Series) -> pd.Series:
        cells = cells.str.replace("\0", "")
        risky = cells.str.match(_FORMULA) & ~cells.str.fullmatch(_NEGATIVE_NUMBER)
        return cells.mask(risky, "'" + cells)

    safe = frame.copy(deep=False)
    for column in frame.select_dtypes(exclude=["number", "bool"]):
        safe[column] = escape(as_text(frame[column]))
    return safe.set_axis(escape(pd.Series(frame.columns, dtype=str)), axis="columns")


def _unescape(cells: pd.Series) -> pd.Series:
    values = cells.cat.categories.astype(str).str.replace(f"^'({_FORMULA})", r"\1", regex=True)
    return pd.Series(values.append(pd.Index([""])).take(cells.cat.codes), index=cells.index)


def _from_frame(frame: pd.DataFrame, required: Sequence[str]) -> pd.DataFrame:
    wanted = {"id", *required}
    levels = [name for name in frame.index.names if name in wanted and name not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))


def _from_file(path: Path, required: Sequence[str]) -> pd.DataFrame:
    suffix = path.suffix.lower()
    if suffix in JSON_SUFFIXES:
        records = dict(json_records(path))
        return pd.DataFrame(list(records.values()), index=list(records), dtype=object)
    if suffix in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path}: {suffix} files cannot be read. Save it as xlsx or as CSV.")
    with reading(path):
        try:
            if suffix == ".parquet":
                return _from_frame(pd.read_parquet(path), required)
            if suffix in (".xlsx", ".xlsm"):
                return _from_workbook(path, required)
            return _from_delimited(path, required)
        except (UnicodeDecodeError, InputError):
            raise
        except pd.errors.ParserError as error:
            raise InputError(f"{path}: {_parse_problem(str(error))}") from None
        except (ValueError, KeyError, BadZipFile, csv.Error) as error:
            raise InputError(f"{path} cannot be read as a {suffix or 'CSV'} file: {error}") from None


def _parse_problem(message: str) -> str:
    if ragged := re.search(r"Expected (\d+) fields in line (\d+), saw (\d+)", message):
        expected, row, seen = ragged.groups()
        return f"row {row} has {seen} cells, not {expected}. Put quotes around cells that hold the separator."
    if unclosed := re.search(r"EOF inside string starting at row (\d+)", message):
        return f"row {int(unclosed[1]) + 1} opens a quote that is never closed. Close it, or double it."
    return message.strip()


def _header_row(rows: Iterable[Sequence[str]], required: Collection[str]) -> int | None:
    wanted = {fold_case(name) for name in required}
    for number, row in enumerate(islice(rows, _ROWS_ABOVE_HEADER)):
        cells = {fold_case(cell) for cell in row} - {""}
        if cells and wanted <= cells:
            return number
    return None


def _under_header(grid: pd.DataFrame, header: int) -> pd.DataFrame:
    grid = grid.set_axis(pd.RangeIndex(1, len(grid) + 1))
    return grid.iloc[header + 1 :].set_axis(list(grid.iloc[header]), axis="columns")


def _from_delimited(path: Path, required: Sequence[str]) -> pd.DataFrame:
    with path.open(encoding="utf-8-sig", newline="") as file:
        start = file.readline() + file.read(_PEEK_CHARACTERS)
    if not start.strip():
        raise InputError(f"{path} is empty.")
    if b"\0" in path.read_bytes():  # The parser would end the cell there without a word.
        raise InputError(f"{path} holds a NUL character. Remove it, or save the file as UTF-8 if it is not.")
    layouts = []
    for separator in _SEPARATORS if path.suffix.lower() != ".tsv" else "\t" + _SEPARATORS:
        reader = csv.reader(io.StringIO(start, newline=""), delimiter=separator, skipinitialspace=True)
        rows = list(islice(reader, _ROWS_ABOVE_HEADER))
        found = _header_row(rows, required)
        header = found if found is not None else _header_row(rows, ()) or 0
        layouts.append(((found is not None, len(rows[header])), separator, header, rows))
    _, separator, header, rows = max(layouts, key=lambda layout: layout[0])
    width = max(map(len, rows))
    check_limit(width, MAX_COLUMNS, f"Columns in {path}", "Remove some.")
    grid = pd.read_csv(
        path,
        sep=separator,
        names=range(width),
        index_col=False,
        dtype="category",  # A verdict table repeats a few values millions of times.
        encoding="utf-8-sig",
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=any(separator + " " in line for line in start.splitlines()[header : header + 1]),
        low_memory=False,
    )
    table = _under_header(grid.apply(_unescape), header)
    table.attrs["separator"] = separator
    return table


def _from_workbook(path: Path, required: Sequence[str]) -> pd.DataFrame:
    sheets = pd.read_excel(
        path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="openpyxl"
    )
    grids = {name: sheet.apply(as_text) for name, sheet in sheets.items() if not sheet.empty}
    if not grids:
        raise InputError(f"{path} is empty.")
    headers = {name: _header_row(grid.itertuples(index=False), required) for name, grid in grids.items()}
    fitting = [name for name in grids if headers[name] is not None]
    if required and len(fitting) > 1:
        raise InputError(
            f"{path}: the sheets {fitting} each hold such a table. Save the right one by itself."
        )
    name = (fitting or list(grids))[0]
    return _under_header(grids[name], headers[name] or 0)


def _name_columns(frame: pd.DataFrame, source: str, known: Sequence[str]) -> pd.DataFrame:
    names = [str(column).strip() for column in frame.columns]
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

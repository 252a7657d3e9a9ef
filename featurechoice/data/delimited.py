"""CSV and its kin: which separator a file uses, and whether its quotes can be believed."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import pandas as pd

from featurechoice.data.grids import ROWS_ABOVE_HEADER, header_row, under_header
from featurechoice.data.limits import MAX_COLUMNS, MAX_ROWS, check_limit
from featurechoice.errors import InputError

FORMULA = r"'* *[=+\-@\t\r]"  # Text that a spreadsheet would run, behind any apostrophes.

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"
_PEEK_BYTES = 100_000
_PART_BYTES = 16_000_000
_QUOTE_THE_CELLS = "Put quotes around cells that hold the separator."
_DOUBLE_THE_QUOTES = "Put the whole cell in quotes and double those inside it, or save the table as xlsx."


@dataclass(frozen=True)
class _Layout:
    separator: str
    header: int
    width: int  # of the header
    widest: int  # among the first rows
    spaced: bool  # whether a space follows each separator
    newline: bytes
    quoted: bool = True


def read_delimited(path: Path, required: Sequence[str]) -> pd.DataFrame:
    # The parser would end a cell at a NUL without a word.
    content = path.read_bytes().removeprefix(b"\xef\xbb\xbf").replace(b"\0", b"")
    if not re.search(rb"\S", content):
        raise InputError(f"{path} is empty.")
    layout = _layout(content, "\t" + _SEPARATORS if path.suffix.lower() == ".tsv" else _SEPARATORS, required)
    check_limit(layout.widest, MAX_COLUMNS, f"Columns in {path}", "Remove some.")
    if fault := _quote_fault(content, layout):
        if not _is_plain_tsv(content, layout):
            raise InputError(f"{path}: {fault} {_DOUBLE_THE_QUOTES}")
        layout = replace(layout, quoted=False)
    try:
        table = under_header(_grid(content, layout, path), layout.header)
    except pd.errors.ParserError as error:
        if not (ragged := re.search(r"fields in line (\d+), saw (\d+)", str(error))):
            raise
        problem = f"row {ragged[1]} has {ragged[2]} cells, not {layout.width}."
        raise InputError(f"{path}: {problem} {_QUOTE_THE_CELLS}") from None
    table.attrs["separator"] = layout.separator
    return table


def _layout(content: bytes, separators: str, required: Sequence[str]) -> _Layout:
    """The separator under which the header is found, and has the most cells."""
    start = content[:_PEEK_BYTES].decode(errors="ignore")
    lines = io.StringIO(start, newline="").readlines()
    layouts = []
    for separator in separators:
        rows = list(islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), ROWS_ABOVE_HEADER))
        found = header_row(rows, required)
        header = found if found is not None else header_row(rows, ()) or 0
        layouts.append(((found is not None, len(rows[header])), separator, header, rows))
    (_, width), separator, header, rows = max(layouts, key=lambda layout: layout[0])
    newline = lines[header][len(lines[header].rstrip("\r\n")) :].encode() or b"\n"
    if width == 1:  # A lone column shows no separator, so any comma or semicolon below it is text.
        return _Layout(_NO_SEPARATOR, header, 1, 1, False, newline)
    return _Layout(separator, header, width, max(map(len, rows)), separator + " " in lines[header], newline)


def _grid(content: bytes, layout: _Layout, path: Path) -> pd.DataFrame:
    """Parsed in parts, so that only one part's cells are Python strings at a time."""
    lines = content.count(layout.newline[-1:]) + 1
    parts, rows = [], 0
    with pd.read_csv(
        io.BytesIO(content),
        sep=layout.separator,
        names=range(layout.widest + 1),  # A part's first row would lose its spare cells in silence.
        index_col=False,
        dtype="category",  # A verdict table repeats a few values millions of times.
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=layout.spaced,
        quoting=csv.QUOTE_MINIMAL if layout.quoted else csv.QUOTE_NONE,
        low_memory=False,
        chunksize=_PART_BYTES * lines // len(content) + 1,
    ) as reader:
        for part in reader:
            rows += len(part)
            check_limit(rows - layout.header - 1, MAX_ROWS, f"Rows in {path}, so far", "Use a sample.")
            parts.append(part.apply(_unescape))
    return pd.concat(parts)


def _unescape(cells: pd.Series) -> pd.Series:
    """Take off the apostrophe that `write_csv` puts before a formula."""
    values = cells.cat.categories.astype(str).str.replace(f"^'({FORMULA})", r"\1", regex=True)
    return pd.Series(values.append(pd.Index([""])).take(cells.cat.codes), index=cells.index)


def _quote_fault(content: bytes, layout: _Layout) -> str | None:
    """The first cell that starts with a quotation mark of its own text, which a parser takes for CSV's."""
    edge = re.escape(layout.separator).encode() + rb"\r\n"
    opening = rb'(?<![^%s]) *"' % edge if layout.spaced else rb'"(?<![^%s]")' % edge
    breaks_in_cells = 0
    for cell in re.finditer(opening + rb'([^"]*+(?:""[^"]*+)*+)("?) *([^%s]?)' % edge, content):
        breaks = cell[1].count(layout.newline)
        if not cell[2]:
            fault = "opens a quote that is never closed."
        elif cell[3]:
            fault = "has a cell that starts with a quote and does not end with it."
        elif breaks and _are_rows(_lines_around(content, cell, layout.newline), layout):
            fault = f"opens a quote that swallows the next {breaks:,} rows."
        else:
            breaks_in_cells += breaks
            continue
        return f"row {content.count(layout.newline, 0, cell.start()) - breaks_in_cells + 1} {fault}"
    return None


def _lines_around(content: bytes, cell: re.Match[bytes], newline: bytes) -> list[bytes]:
    start, end = content.rfind(newline[-1:], 0, cell.start()) + 1, content.find(newline, cell.end())
    return [line for line in content[start : end if end >= 0 else None].split(newline) if line]


def _are_rows(lines: list[bytes], layout: _Layout) -> bool:
    """Whether each line of a cell is a whole row, with an id of its own at the same end of it."""
    separator = layout.separator.encode()
    if layout.width == 1 or len(lines) < 2 or any(line.count(separator) < layout.width - 1 for line in lines):
        return False
    rows = [line.decode(errors="ignore").split(layout.separator) for line in lines]
    for key, after_separator in ((0, 1), (-1, -1)):
        keys = [row[key].strip() for row in rows]
        prose = not layout.spaced and any(row[after_separator].startswith(" ") for row in rows)
        for kind in (r'[^\s"]*\d[^\s"]*', r'[^\s"\d]+(?: [^\s"\d]+){0,2}'):  # a code, or a name
            if not prose and len(set(keys)) == len(keys) and all(re.fullmatch(kind, name) for name in keys):
                return True
    return False


def _is_plain_tsv(content: bytes, layout: _Layout) -> bool:
    """TSV as its standard has it: a row per line, in which a quote is a character like any other."""
    if layout.separator != "\t":
        return False
    lines = content.split(layout.newline)[layout.header :]
    quoted_header = lines[0].startswith(b'"')
    return not quoted_header and all(line.count(b"\t") == layout.width - 1 for line in lines if line.strip())

"""An xlsx sheet's cells, as the spreadsheet shows them."""

import datetime
import re
from collections.abc import Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import pandas as pd

from featurechoice.data.cells import cell_text
from featurechoice.data.grids import ROWS_ABOVE_HEADER, header_row, under_header
from featurechoice.data.limits import MAX_COLUMNS, MAX_FILE_BYTES, check_limit
from featurechoice.errors import InputError

# A number format that makes a code of a whole number, as 000 and "L"00-00 do: zeros, and text to copy.
_CODE_PART = re.compile(r'(0)|"([^"]*)"|\\(.)|([-/ ()])')


def check_unpacked_size(path: Path) -> None:
    """An Office file is a zip archive, whose own size says little."""
    with ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    check_limit(size, MAX_FILE_BYTES, f"Bytes in {path}, unpacked", "Split the file.")


def read_workbook(path: Path, required: Sequence[str]) -> pd.DataFrame:
    """The sheet that has the `required` columns. A hidden one counts only if no other has them."""
    from openpyxl import load_workbook

    check_unpacked_size(path)
    with closing(load_workbook(path, read_only=True, data_only=True)) as book:
        tops = {sheet: _rows(sheet, ROWS_ABOVE_HEADER) for sheet in book.worksheets}
        filled = [sheet for sheet, top in tops.items() if any(top)]
        if not filled:
            raise InputError(f"{path} is empty.")
        fitting = [sheet for sheet in filled if header_row(tops[sheet], required) is not None]
        fitting = [sheet for sheet in fitting if sheet.sheet_state == "visible"] or fitting
        if required and len(fitting) > 1:
            names = [sheet.title for sheet in fitting]
            raise InputError(f"{path}: the sheets {names} each hold such a table. Save the right one alone.")
        sheet = (fitting or filled)[0]
        rows = _rows(sheet)
    width = max(map(len, rows))
    check_limit(width, MAX_COLUMNS, f"Columns in {path}", "Remove some.")
    header = header_row(rows, required if fitting else ())
    return under_header(
        pd.DataFrame([row + [""] * (width - len(row)) for row in rows], dtype=str), header or 0
    )


def _rows(sheet: Any, count: int | None = None) -> list[list[str]]:
    sheet.reset_dimensions()  # Some programs state a sheet's size wrongly.
    rows = [[_shown(cell) for cell in row] for row in islice(sheet.iter_rows(), count)]
    for row in rows:
        while row and not row[-1]:
            row.pop()
    return rows


def _shown(cell: Any) -> str:
    """A quantity keeps all its digits, however few the sheet displays."""
    match cell.value:
        case None:
            return ""
        case str(text):  # The format spells a control character, such as a carriage return, as _x000D_.
            return cell_text(re.sub("_x(00[01][0-9A-F])_", lambda code: chr(int(code[1], 16)), text))
        case bool(truth):
            return str(truth).upper()
        case datetime.datetime() as moment:
            return str(moment).removesuffix(" 00:00:00")
        case int() | float() as number if number >= 0 and number % 1 == 0:
            return _as_code(str(int(number)), cell.number_format or "")
    return cell_text(cell.value)


def _as_code(digits: str, number_format: str) -> str:
    if "0" not in number_format or _CODE_PART.sub("", number_format):
        return digits
    parts = _CODE_PART.findall(number_format)
    places = sum(bool(zero) for zero, *_ in parts)
    if places < 2:  # A quantity with its unit, as 0 "points".
        return digits
    digits = digits.zfill(places)
    spare = len(digits) - places + 1
    fill = iter([digits[:spare], *digits[spare:]])
    return "".join(next(fill) if zero else "".join(literal) for zero, *literal in parts)

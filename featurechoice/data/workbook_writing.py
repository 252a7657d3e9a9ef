"""Tables as the sheets of an xlsx file, in which text stays text."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from featurechoice.data.cells import as_text
from featurechoice.errors import InputError

_SHEET_ROWS = 1_048_575
_CELL_CHARACTERS = 32_767
_WIDTHS = 8, 70  # of a column, in characters


def write_workbook(sheets: Mapping[str, pd.DataFrame], path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell
    from openpyxl.styles import Alignment
    from openpyxl.utils import get_column_letter

    if (rows := max(map(len, sheets.values()))) > _SHEET_ROWS:
        raise InputError(f"A sheet cannot hold {rows:,} rows. Give --out a .csv file.")
    book = Workbook(write_only=True)
    for name, table in sheets.items():
        sheet = book.create_sheet(name)
        sheet.freeze_panes = "A2"
        for number, (heading, column) in enumerate(table.head(100).items(), 1):
            longest = max(len(str(heading)), *as_text(column.dropna()).str.len(), _WIDTHS[0])
            sheet.column_dimensions[get_column_letter(number)].width = min(longest + 2, _WIDTHS[1])
        for row in [as_text(pd.Series(table.columns)), *table.astype(object).to_numpy()]:
            cells = []
            for value in row:
                if isinstance(value, str):
                    value = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("", value)[:_CELL_CHARACTERS])
                    value.data_type = "s"  # Never a formula.
                    if "text" not in table and len(value.value) > _WIDTHS[1]:  # Whole texts make tall rows.
                        value.alignment = Alignment(wrap_text=True, vertical="top")
                cells.append(None if pd.isna(value) else value)
            sheet.append(cells)
    book.save(path)

"""The blind sheet on which people grade texts."""

import io
from collections.abc import Mapping
from typing import Any

import pandas as pd

from featurechoice.data.cells import as_text
from featurechoice.data.labels import GUIDE_ROW, NOTES
from featurechoice.data.names import RATER

_CELL_CHARACTERS = 16_000  # Excel's limit is 32,767 units, of which an emoji takes two.
_TEXT_WIDTH, _LINE_POINTS, _TALLEST = 110, 15, 409
_INSTRUCTIONS = (
    "Grade each text on the Grades tab by the guides below, on your own, and write your name under rater. "
    "Leave out any column that you like. Work down from the top and stop where you like, but skip no text: "
    "the order is random. If a text is taller than its row, widen the formula bar to read it all."
)


def sheet_table(texts: pd.DataFrame, guides: Mapping[str, str]) -> pd.DataFrame:
    """`texts` has `id`, any columns to show, and `text`. What is too long for a cell goes on in the next."""
    columns = {}
    for name, cells in texts.items():
        cells = as_text(cells)
        for part, start in enumerate(range(0, max(cells.str.len().max(), 1), _CELL_CHARACTERS), 1):
            title = name if part == 1 else f"text {part}" if name == "text" else f"text of {name} {part}"
            columns[title] = cells.str[start : start + _CELL_CHARACTERS]
    return pd.DataFrame(columns).assign(**dict.fromkeys([*guides, RATER, NOTES], ""))


def with_guide_row(table: pd.DataFrame, guides: Mapping[str, str]) -> pd.DataFrame:
    """For a CSV file, which has no second tab."""
    return pd.concat([pd.DataFrame([{"id": GUIDE_ROW, **guides}], columns=table.columns), table])


def workbook(table: pd.DataFrame, guides: Mapping[str, str]) -> bytes:
    """The texts on one tab and the guides on another. A selected cell also shows the start of its guide."""
    from openpyxl import Workbook
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    book = Workbook()
    grades = book.active
    grades.title, grades.freeze_panes = "Grades", "B2"
    prose = {name for name in table.columns[1:] if table[name].str.len().max() > 40}
    widths = [_TEXT_WIDTH if name.startswith("text") else 45 if name in prose else 16 for name in table]
    _fill(grades, [list(table.columns), *table.to_numpy().tolist()], widths)
    for name, guide in guides.items():
        letter = get_column_letter(table.columns.get_loc(name) + 1)
        prompt = _legal(guide if len(guide) <= 240 else guide[:200] + "... (see the Guides tab)")
        rule = DataValidation(
            type="decimal", formula1="-1000", formula2="1000", prompt=prompt, allow_blank=True
        )
        rule.showInputMessage = rule.showErrorMessage = True
        rule.add(f"{letter}2:{letter}{len(table) + 1}")
        grades.add_data_validation(rule)
    rows = [["feature", "guide"], ["How to grade", _INSTRUCTIONS], *map(list, guides.items())]
    _fill(book.create_sheet("Guides"), rows, [32, _TEXT_WIDTH])
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def _fill(sheet: Any, rows: list[list[str]], widths: list[int]) -> None:
    from openpyxl.styles import Alignment, Font

    wrapped, bold = Alignment(wrap_text=True, vertical="top"), Font(bold=True)
    for number, row in enumerate(rows, 1):
        lines = 1
        for column, (text, width) in enumerate(zip(row, widths, strict=True), 1):
            cell = sheet.cell(number, column, _legal(text) or None)
            cell.alignment = wrapped
            if text:
                cell.data_type = "s"  # never a formula
                lines = max(lines, sum(1 + len(line) // width for line in text.split("\n")))
            if number == 1:
                cell.font, sheet.column_dimensions[cell.column_letter].width = bold, width
        sheet.row_dimensions[number].height = min(_LINE_POINTS * (lines + 1), _TALLEST)


def _legal(text: str) -> str:
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    return ILLEGAL_CHARACTERS_RE.sub("", text)

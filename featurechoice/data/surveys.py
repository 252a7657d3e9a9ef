"""The further header rows that survey tools put under the first."""

import re
import warnings

import pandas as pd

from featurechoice.data.cells import as_text, cell_text
from featurechoice.errors import FeatureChoiceWarning

_DEPTH = 3
_TOOL_CELL = re.compile(r'\{"ImportId":.*|Open-Ended Response')  # Qualtrics and SurveyMonkey
_BODY = 200


def without_extra_headers(table: pd.DataFrame, id_column: str) -> pd.DataFrame:
    """A `read_table` frame without such rows, which are named in a warning."""
    top = [[cell_text(cell).strip() for cell in row] for row in table.head(_DEPTH).itertuples(index=False)]
    headers = [number for number, row in enumerate(top, 1) if _is_header(row, table.columns, id_column)]
    if not headers:
        return table
    rows = ", ".join(map(str, table.index[: headers[-1]]))
    message = f"{table.attrs['source']}: skipped row {rows}, as more of the header."
    warnings.warn(message, FeatureChoiceWarning, stacklevel=2)
    return table.iloc[headers[-1] :]


def name_doubtful_header(table: pd.DataFrame, id_column: str, text_column: str) -> None:
    """Warn of a first row that has a label for an id, or a question for a text, unlike all the next ones."""
    signs = {id_column: r"\D*$", text_column: "(?s).*[?:\uff1f]$"}
    top = table.head(_BODY)
    odd = {}
    for column in signs.keys() & set(table.columns):
        shows = as_text(top[column]).str.strip().str.match(signs[column])
        odd[column] = len(top) > _DEPTH and shows.iloc[0] and not shows.iloc[_DEPTH - 1 :].any()
    label = odd.get(id_column) and re.search(r"\s|(?i:id|number|name)$", cell_text(top[id_column].iloc[0]))
    if label or (odd.get(text_column) and odd.get(id_column, True)):
        shown = cell_text(top[text_column if text_column in top else id_column].iloc[0])[:60]
        message = (
            f"{table.attrs['source']}, row {top.index[0]}: {shown!r} is read as an item, but looks like "
            "more of the header. If it is, remove the row."
        )
        warnings.warn(message, FeatureChoiceWarning, stacklevel=2)


def _is_header(row: list[str], names: pd.Index, id_column: str) -> bool:
    """A tool's own wording, or columns named again, as "Start Date" under StartDate."""
    echoes = [name for name, cell in zip(names, row, strict=True) if _letters(cell) == _letters(name) != ""]
    echoes = [name for name in echoes if len(name) > 1]  # A column "a" may well hold the answer "a".
    return len(echoes) > 1 or id_column in echoes or any(map(_TOOL_CELL.fullmatch, row))


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text).lower()

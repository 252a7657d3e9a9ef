"""A sheet or a CSV as a grid of text, and where in it the header stands."""

from collections.abc import Collection, Iterable, Sequence
from itertools import islice

import pandas as pd

from featurechoice.data.cells import fold_case

ROWS_ABOVE_HEADER = 20


def header_row(rows: Iterable[Sequence[str]], required: Collection[str]) -> int | None:
    """The position of the first filled row that names all the `required` columns."""
    wanted = {fold_case(name) for name in required}
    for number, row in enumerate(islice(rows, ROWS_ABOVE_HEADER)):
        cells = {fold_case(cell) for cell in row} - {""}
        if cells and wanted <= cells:
            return number
    return None


def under_header(grid: pd.DataFrame, header: int) -> pd.DataFrame:
    """The rows below the header, named by it and numbered as a spreadsheet shows them."""
    grid = grid.set_axis(pd.RangeIndex(1, len(grid) + 1))
    return grid.iloc[header + 1 :].set_axis(list(grid.iloc[header]), axis="columns")

"""Hand a run on: its scores beside the user's own columns, its rubric, and a paragraph of methods."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from featurechoice.data.disk import PathLike, write_text
from featurechoice.errors import InputError
from featurechoice.report.export_tables import rubric_table, score_table
from featurechoice.report.rubric import rubric_of
from featurechoice.report.wording import methods
from featurechoice.runs.output import check_output, output_file, write_output
from featurechoice.runs.run import Run, opened


class Export(NamedTuple):
    """What `export` gives.

    Attributes:
        scores: A row per item, with the user's columns and a column per feature.
        rubric: A row per kept feature: its meaning, guide, scale, reliability and weight.
        methods: A paragraph on how the scores were made, with the run's own counts.
        files: The files that were written.
    """

    scores: pd.DataFrame
    rubric: pd.DataFrame
    methods: str
    files: tuple[Path, ...] = ()


def export(run: Run | PathLike, out: PathLike | None = None) -> Export:
    """Gather a run's scores, rubric and methods. No model is called.

    Args:
        run: A run, or its folder.
        out: `NAME.xlsx` gets a sheet for each. `NAME.csv` gets the scores, and has `NAME-rubric.csv` and
            `NAME-methods.txt` beside it. Without `out` nothing is written.
    """
    paths = () if out is None else _paths(Path(out))
    fitted = opened(run)
    if not (rubric := rubric_of(fitted)):
        raise InputError("The run kept no feature, so there are no scores to export.")
    found = Export(score_table(fitted, rubric), rubric_table(rubric), methods(fitted, rubric), paths)
    if len(paths) == 1:
        sheets = {"Scores": found.scores, "Rubric": found.rubric}
        write_output(sheets | {"Methods": pd.DataFrame({"methods": [found.methods]})}, paths[0])
    elif paths:
        write_output(found.scores, paths[0])
        write_output(found.rubric, paths[1])
        with output_file(paths[2]) as scratch:
            write_text(found.methods + "\n", scratch)
    return found


def _paths(out: Path) -> tuple[Path, ...]:
    """All are checked before any is written."""
    beside = () if out.suffix.lower() == ".xlsx" else ("-rubric.csv", "-methods.txt")
    paths = (out, *(out.parent / (out.stem + ending) for ending in beside))
    for path in paths:
        check_output(path)
    return paths

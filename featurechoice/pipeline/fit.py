"""The commands that never call a model: fit, refit, predict and report."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from featurechoice.analysis.result import Fit
from featurechoice.data.disk import PathLike
from featurechoice.data.tables import Source
from featurechoice.data.verdicts import read_pairs, read_verdicts
from featurechoice.inference.options import FitOptions
from featurechoice.pipeline.inputs import Inputs, read_beside, write_beside
from featurechoice.pipeline.options import OF_THE_FIT, FitKeywords, refuse_unknown, split_options
from featurechoice.pipeline.results import Extras, draw_report, fit_folder, fit_inputs
from featurechoice.pipeline.workspace import out_folder, workspace
from featurechoice.runs import files
from featurechoice.runs.identity import refuse_edits_to_other_pairs
from featurechoice.runs.run import Run, folder_of, load
from featurechoice.runs.sources import update_table


class RefitKeywords(FitKeywords, total=False):
    outcome: str | None
    calibrate: bool | None


def fit(
    verdicts: Source,
    *,
    out: PathLike | None = None,
    items: Source | None = None,
    id_column: str | None = None,
    text_column: str | None = None,
    ratings: Source | None = None,
    outcome: str | None = None,
    calibrate: bool | None = None,
    **options: Unpack[FitKeywords],
) -> Run:
    """Fit a verdict table.

    Args:
        verdicts: `first`, `second`, and a column of -1, 0 and 1 for each feature.
        out: The run folder. Without it nothing is written and no report is drawn.
        items: The items' texts or covariates.
        id_column: Their column of ids, if it is not `id`. Likewise `text_column`.
        ratings: Direct ratings to fuse with the verdicts: `id`, and a column for each feature rated.
        outcome: A column of `items` to explain with the features.
        calibrate: Whether to check the fit on held-out comparisons. By default, only for a report, and
            where that is quick.
        **options: The fields of `FitOptions`.
    """
    refuse_unknown("fit", options, OF_THE_FIT)
    fitting, table = split_options(options)[0], read_verdicts(verdicts)
    beside = read_beside(items, id_column, text_column, ratings)
    if out is None:
        extras = Extras(outcome, calibrate).checked(beside[files.ITEMS])
        return fit_inputs(Inputs(table, beside[files.ITEMS], beside[files.RATINGS]), fitting, extras)
    sources = {files.VERDICTS: verdicts, files.ITEMS: items, files.RATINGS: ratings}
    folder = out_folder(out, "fit", sources, renamed=bool(id_column or text_column))
    refuse_edits_to_other_pairs(folder, table)
    Extras(outcome).checked(beside[files.ITEMS], folder)
    with workspace(folder, "fit", {"fit": fitting.to_json()}):
        write_beside(beside, folder, keep=folder.is_input(files.VERDICTS))
        update_table(folder, files.VERDICTS, table)
        return fit_folder(folder, fitting, Extras(outcome, calibrate).checked(None, folder))


def refit(run: PathLike | Run, **changes: Unpack[RefitKeywords]) -> Run:
    """Fit a run's files again, as they are now, and redraw its report.

    The run keeps its settings, except for `changes`: the fields of `FitOptions`, `outcome` and `calibrate`.
    """
    refuse_unknown("refit", changes, [*OF_THE_FIT, "outcome", "calibrate"])
    folder, given = folder_of(run), dict[str, Any](changes)
    settings = folder.settings
    outcome, calibrate = (given.pop(name, settings.get(name)) for name in ("outcome", "calibrate"))
    extras = Extras(outcome, calibrate, settings.get("audit", False))
    refuse_unknown(str(folder / files.SUMMARY), settings.get("fit", {}), OF_THE_FIT)
    options = replace(FitOptions.from_json(settings.get("fit", {})), **given)
    with folder.locked():
        return fit_folder(folder, options, extras)


def predict(run: PathLike | Fit, pairs: Source) -> pd.DataFrame:
    """For each pair and feature: the chance of a citation, and that the first item then has more."""
    return (run if isinstance(run, Fit) else load(run)).predict(read_pairs(pairs))


def write_report(run: PathLike | Run) -> Path:
    """Draw a run's report.html again, and return its path."""
    with folder_of(run).locked() as folder:
        draw_report(load(folder.path), folder)
    return folder / files.REPORT

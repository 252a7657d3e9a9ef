"""The commands that never call a model: fit, refit, predict and report."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from featurechoice.analysis.result import Fit
from featurechoice.data.folder import PathLike, locked, read_summary
from featurechoice.data.tables import Source
from featurechoice.data.verdicts import read_pairs, read_verdicts, write_verdicts
from featurechoice.errors import InputError
from featurechoice.inference.options import FitOptions
from featurechoice.pipeline.finish import Extras, Inputs, fit_folder, fit_inputs, read_beside, write_beside
from featurechoice.pipeline.ledger import Ledger
from featurechoice.pipeline.workspace import is_file, workspace
from featurechoice.runs.run import Run, load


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
    **options: Any,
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
    fitting, table = FitOptions(**options), read_verdicts(verdicts)
    beside = read_beside(items, id_column, text_column, ratings)
    extras = Extras(outcome, calibrate).checked(beside["items.csv"])
    if out is None:
        return fit_inputs(Inputs(table, beside["items.csv"], beside["ratings.csv"]), fitting, extras)
    with workspace(out, "fit", {"fit": fitting.to_json()}, source=verdicts) as ledger:
        own = is_file(verdicts, ledger.folder / "verdicts.csv")
        write_beside(beside, ledger, keep=own)
        if not own:
            write_verdicts(table, ledger.folder / "verdicts.csv")
        return fit_folder(ledger, fitting, extras)


def refit(run: PathLike | Run, **changes: Any) -> Run:
    """Fit a run's files again, as they are now, and redraw its report.

    The run keeps its settings, except for `changes`: the fields of `FitOptions`, `outcome` and `calibrate`.
    """
    folder = _folder(run)
    summary = read_summary(folder)
    settings = summary.get("settings", {})
    outcome, calibrate = (changes.pop(name, settings.get(name)) for name in ("outcome", "calibrate"))
    extras = Extras(outcome, calibrate, settings.get("audit", False))
    options = replace(FitOptions.from_json(settings.get("fit", {})), **changes)
    with locked(folder):
        return fit_folder(Ledger.recovered(folder), options, extras)


def predict(run: PathLike | Fit, pairs: Source) -> pd.DataFrame:
    """For each pair and feature: the chance of a citation, and that the first item then has more."""
    return (run if isinstance(run, Fit) else load(run)).predict(read_pairs(pairs))


def write_report(run: PathLike | Run) -> Path:
    """Draw a run's report.html again, and return its path."""
    from featurechoice import report

    folder = _folder(run)
    loaded = load(folder)
    with locked(folder):
        report.write_report(loaded, folder / "report.html")
    return folder / "report.html"


def _folder(run: PathLike | Run) -> Path:
    if not isinstance(run, Run):
        return Path(run)
    if run.path is None:
        raise InputError("This run has no folder. Fit it with out=... first.")
    return run.path

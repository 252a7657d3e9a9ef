"""From a fit's inputs to a `Run`, saved with its report. Every command that fits ends here.

JAX and matplotlib are imported only on arrival, so a run that pauses for answers never waits for them.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Self

import pandas as pd

from featurechoice.data.items import read_items
from featurechoice.data.verdicts import feature_columns
from featurechoice.errors import InputError
from featurechoice.inference.options import FitOptions
from featurechoice.pipeline.counts import count
from featurechoice.pipeline.findings import save_findings
from featurechoice.pipeline.inputs import Inputs, read_inputs
from featurechoice.runs import files
from featurechoice.runs.folder import Folder

if TYPE_CHECKING:
    from featurechoice.analysis.result import Fit
    from featurechoice.runs.run import Run

# Calibration is five more fits, so by default it is left out past this many cells of the verdict table.
QUICK_CELLS = 50_000
_LEAST_TO_CALIBRATE = 100


@dataclass(frozen=True)
class Extras:
    """What is worked out beside the fit."""

    outcome: str | None = None
    calibrate: bool | None = None
    audit: bool = False

    def checked(self, items: pd.DataFrame | None, folder: Folder | None = None) -> Self:
        """The outcome has to be a column of the items, or one that the user added to the folder's.

        Where none is named, the folder's last one stands for as long as its column does.
        """
        tables = [] if items is None else [items]
        if folder is not None and folder.has(files.ITEMS) and (items is None or folder.edited(files.ITEMS)):
            tables.append(read_items(folder / files.ITEMS, require_text=False))
        columns = list({name: None for table in tables for name in table if name not in ("id", "text")})
        if self.outcome is not None and self.outcome not in columns:
            raise InputError(f"--outcome names {self.outcome!r}, but the items' other columns are {columns}.")
        last = None if folder is None else folder.settings.get("outcome")
        return replace(self, outcome=last) if self.outcome is None and last in columns else self


def fit_inputs(
    inputs: Inputs, options: FitOptions, extras: Extras, fit: "Fit | None" = None, *, for_report: bool = False
) -> "Run":
    """A report's held-out check is made by default, where that is quick."""
    from featurechoice.analysis.calibration import calibrate
    from featurechoice.analysis.overall.fitting import fit_overall
    from featurechoice.inference.devices import one_blas_thread
    from featurechoice.runs.run import Run, in_order_of

    extras.checked(inputs.items)
    audit = weighed = None
    if extras.audit:
        from featurechoice.pipeline.audit_fit import audit_inputs

        weighed, audit = audit_inputs(inputs, options)
    fit = weighed.fit if weighed else fit or inputs.fit(options)
    kept = len(fit.scores.columns) > 0
    quick = kept and for_report and extras.calibrate is None and _quick(inputs.verdicts)
    with one_blas_thread(), ThreadPoolExecutor(1) as beside:
        checking = beside.submit(calibrate, fit, quick=True) if quick else None
        fit, overall, choices = weighed or fit_overall(fit)
    records = inputs.rationales  # an audit weighs them all, though its fit reads a pair only once
    run = Run.of(
        fit,
        rationales=in_order_of(fit.verdicts, records) if records and not extras.audit else records,
        codebook=inputs.codebook,
        calibration=checking.result() if checking else calibrate(fit) if extras.calibrate and kept else None,
        overall=overall,
        audit=audit,
    )
    run.summary.update(
        objective=float(fit.objective),
        converged=bool(fit.converged),
        settings={"fit": options.to_json(), **asdict(extras)},
        counts=count(inputs, run),
        choices=choices,
        warnings=list(map(str, fit.warnings)),
    )
    if extras.outcome is None or inputs.items is None:
        return run
    from featurechoice.analysis.outcome import outcome_of

    return replace(run, outcome=outcome_of(run, extras.outcome))


def fit_folder(folder: Folder, options: FitOptions, extras: Extras, fit: "Fit | None" = None) -> "Run":
    """Fit the files of a locked folder, unless `fit` is that fit, and write the results and the report."""
    from featurechoice.runs.run import save
    from featurechoice.runs.saved_fit import load_memory

    inputs = read_inputs(folder)
    if fit is None and not extras.audit:
        fit = inputs.fit(options, load_memory(folder.path))
    run = fit_inputs(inputs, options, extras, fit, for_report=True)
    save(run, folder)
    run = replace(run, path=folder.path, summary=folder.update_summary(**run.summary))
    save_findings(run, folder)
    draw_report(run, folder)
    return run


def draw_report(run: "Run", folder: Folder) -> None:
    from featurechoice.report import render

    folder.write(files.REPORT, render(run))


def _quick(verdicts: pd.DataFrame) -> bool:
    return (
        len(verdicts) >= _LEAST_TO_CALIBRATE and len(verdicts) * len(feature_columns(verdicts)) <= QUICK_CELLS
    )

"""A fit together with the run that it came from: what every command returns."""

from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pandas as pd

from featurechoice.analysis.audit.result import NOTES, Audit
from featurechoice.analysis.calibration import Calibration
from featurechoice.analysis.result import Fit
from featurechoice.data.cells import infer_numbers
from featurechoice.data.codebook import Codebook, read_codebook
from featurechoice.data.disk import PathLike
from featurechoice.data.rationales import Rationale, read_rationales
from featurechoice.data.tables import read_table, write_csv
from featurechoice.data.verdicts import feature_columns
from featurechoice.errors import InputError
from featurechoice.runs import files
from featurechoice.runs.files import RunFile
from featurechoice.runs.folder import Folder
from featurechoice.runs.links import refuse_links_inside
from featurechoice.runs.saved_fit import load_fit, save_fit
from featurechoice.runs.summary import read_summary

_TEXT_COLUMNS = ("item", "feature", "channel", "model", "judge", "system", "prefers", *NOTES)
_OVERALL = files.FIT_STATE.named("overall.parquet")
_AUDIT = {
    "features": files.AUDIT_FEATURES,
    "judges": files.AUDIT_JUDGES,
    "scores": files.AUDIT_SCORES,
    "systems": files.AUDIT_SYSTEMS,
}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Run(Fit):
    """Everything in `Fit`, and:

    Attributes:
        path: The run folder, or None if nothing was written.
        summary: The contents of summary.json: settings, counts, tokens and cost.
        rationales: The judge's answers, in the order of `verdicts`. None if the run began with verdicts.
        codebook: Which feature each phrase speaks of. None likewise.
        calibration: How well the model predicts held-out comparisons, if that was checked.
        outcome: Which features explain the column named by `outcome`, if one was.
        overall: Each text's overall score and rank, with intervals, if the comparisons have choices.
        audit: What moves the judge's overall choice, in a run made by `audit`.
    """

    path: Path | None = None
    summary: dict[str, Any] = field(default_factory=dict)
    rationales: list[Rationale] | None = None
    codebook: Codebook | None = None
    calibration: Calibration | None = None
    outcome: pd.DataFrame | None = None
    overall: pd.DataFrame | None = None
    audit: Audit | None = None

    @classmethod
    def of(cls, fit: Fit, **more: Any) -> Self:
        return cls(**{f.name: getattr(fit, f.name) for f in fields(Fit) if f.init}, **more)

    @property
    def all_scores(self) -> pd.DataFrame:
        """Another name for `scores`."""
        return self.scores

    @property
    def choices(self) -> dict[str, Any] | None:
        """The number of `decisions` behind the weights; the share of held-out ones that the weighted features
        have `explained`; the whole model's `accuracy` and `log_loss`; and its `position` and `length`."""
        return self.summary.get("choices")

    @cached_property
    def discovery(self) -> pd.DataFrame | None:
        """After each comparison: the `calls` so far, its `mode`, and how many `features`, and how many of
        the `kept` ones, had been cited by then. None for a run that began with verdicts."""
        if self.rationales is None:
            return None
        cited = self.verdicts[feature_columns(self.verdicts)].abs().eq(1).cummax()
        return pd.DataFrame(
            {
                "calls": range(1, len(cited) + 1),
                "mode": self.verdicts.get("mode", "open"),
                "features": cited.sum(axis="columns"),
                "kept": cited[list(self.scores.columns)].sum(axis="columns"),
            }
        )


def save(run: Run, folder: Folder) -> None:
    """Write the results in place of the last fit's. Sources and summary are the commands' to write."""
    tables = {
        files.CALIBRATION: run.calibration and run.calibration.metrics,
        files.CALIBRATION_CURVES: run.calibration and run.calibration.curves,
        files.OUTCOME: run.outcome,
        files.OVERALL: run.overall,
        **{file: getattr(run.audit, name, None) for name, file in _AUDIT.items()},
    }
    with folder.writing(replaces=files.OF_THE_FIT) as staging:
        save_fit(run, staging)
        if run.overall is not None:
            run.overall.to_parquet(staging / _OVERALL, index=False)
        for file, table in tables.items():
            if table is not None:
                write_csv(table, staging / file)


def load(folder: PathLike) -> Run:
    """Read a finished run from its folder."""
    home = Folder(folder)
    if home.interrupted:
        with home.locked():
            pass
    path, summary = home.path, read_summary(folder)
    if "objective" not in summary:
        raise InputError(f"The run in {path} has not been fitted yet. Run its command again, or `refit` it.")
    refuse_links_inside(home / files.POSTERIOR)
    fit, explained = load_fit(path), home.has(files.RATIONALES) and home.has(files.CODEBOOK)
    metrics, curves = _table(home, files.CALIBRATION), _table(home, files.CALIBRATION_CURVES)
    audited = summary.get("settings", {}).get("audit") and home.has(files.AUDIT_JUDGES)
    return Run.of(
        fit,
        path=path,
        summary=summary,
        rationales=in_order_of(fit.verdicts, read_rationales(home / files.RATIONALES)) if explained else None,
        codebook=read_codebook(home / files.CODEBOOK) if explained else None,
        calibration=None if metrics is None else Calibration(metrics=metrics, curves=curves),
        overall=pd.read_parquet(home / _OVERALL) if home.has(_OVERALL) else None,
        audit=Audit.of(*(_table(home, file) for file in _AUDIT.values())) if audited else None,
        outcome=_table(home, files.OUTCOME),
    )


def opened(run: PathLike | Run) -> Run:
    """The run that a command is given, by its folder or as it is."""
    return run if isinstance(run, Run) else load(run)


def folder_of(run: PathLike | Run, inputs: Iterable[object] = ()) -> Folder:
    """The folder of a run that a command is given, by its path or as a `Run`."""
    path = run.path if isinstance(run, Run) else run
    if path is None:
        raise InputError("This run has no folder. Fit it with out=... first.")
    folder = Folder(path, inputs)
    read_summary(path)
    return folder


def in_order_of(verdicts: pd.DataFrame, records: list[Rationale]) -> list[Rationale]:
    """A record per fitted comparison, though the file may hold more since the fit, or fewer."""
    waiting = defaultdict[tuple[str, str], deque[Rationale]](deque)
    if len(records) > len(verdicts):  # of a pair's repeats, the fit left out those without an answer
        records = sorted(records, key=lambda record: record.differences is None)
    for record in records:
        waiting[record.first, record.second].append(record)
    return [
        waiting[first, second].popleft() if waiting[first, second] else Rationale(first=first, second=second)
        for first, second in zip(verdicts["first"], verdicts["second"], strict=True)
    ]


def _table(folder: Folder, file: RunFile) -> pd.DataFrame | None:
    if not folder.has(file):
        return None
    return infer_numbers(read_table(folder / file), text=_TEXT_COLUMNS)

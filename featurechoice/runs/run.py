"""A fit together with the run that it came from: what every command returns."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pandas as pd

from featurechoice.analysis.audit.result import Audit
from featurechoice.analysis.calibration import Calibration
from featurechoice.analysis.result import Fit
from featurechoice.data.cells import infer_numbers
from featurechoice.data.codebook import Codebook, read_codebook
from featurechoice.data.folder import PathLike, read_summary
from featurechoice.data.rationales import Rationale, read_rationales
from featurechoice.data.tables import read_table, write_csv
from featurechoice.data.verdicts import feature_columns
from featurechoice.errors import InputError
from featurechoice.runs.saved_fit import load_fit, save_fit

_TEXT_COLUMNS = ("item", "feature", "channel", "model")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Run(Fit):
    """Everything in `Fit`, and:

    Attributes:
        path: The run folder, or None if nothing was written.
        summary: The contents of summary.json: settings, counts, tokens and cost.
        rationales: The judge's answers, in the order of `verdicts`. None if the run began with verdicts.
        codebook: Which feature each phrase speaks of. None likewise.
        calibration: How well the model predicts held-out comparisons, if that was checked.
        rated: Like `intervals`, for items that were rated but never compared, if there are any.
        outcome: Which features explain the column named by `outcome`, if one was.
        audit: What moves the judge's overall choice, in a run made by `audit`.
    """

    path: Path | None = None
    summary: dict[str, Any] = field(default_factory=dict)
    rationales: list[Rationale] | None = None
    codebook: Codebook | None = None
    calibration: Calibration | None = None
    rated: pd.DataFrame | None = None
    outcome: pd.DataFrame | None = None
    audit: Audit | None = None

    @classmethod
    def of(cls, fit: Fit, **more: Any) -> Self:
        return cls(**{f.name: getattr(fit, f.name) for f in fields(Fit) if f.init}, **more)

    @cached_property
    def all_scores(self) -> pd.DataFrame:
        """`scores`, followed by those of the items that were only rated. scores.csv has both."""
        if self.rated is None:
            return self.scores
        return pd.concat([self.scores, self.rated.pivot(index="item", columns="feature", values="score")])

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


def save(run: Run, folder: Path) -> None:
    """Write the results. The inputs and the summary are the commands' to write."""
    save_fit(run, folder)
    if run.audit is not None:
        run.audit.save(folder)
    if run.rated is not None:
        write_csv(pd.concat([run.intervals, run.rated]), folder / "scores.csv")
    tables = {
        "state/rated.csv": run.rated,
        "calibration.csv": run.calibration and run.calibration.metrics,
        "calibration_curves.csv": run.calibration and run.calibration.curves,
        "outcome.csv": run.outcome,
    }
    for name, table in tables.items():
        if table is None:
            (folder / name).unlink(missing_ok=True)
        else:
            write_csv(table, folder / name)


def load(folder: PathLike) -> Run:
    """Read a finished run from its folder."""
    path, summary = Path(folder), read_summary(folder)
    if "objective" not in summary:
        raise InputError(f"The run in {path} has not been fitted yet. Run its command again, or `refit` it.")
    metrics, curves = _table(path / "calibration.csv"), _table(path / "calibration_curves.csv")
    explained = (path / "rationales.jsonl").exists() and (path / "codebook.csv").exists()
    return Run.of(
        load_fit(path),
        path=path,
        summary=summary,
        rationales=read_rationales(path / "rationales.jsonl") if explained else None,
        codebook=read_codebook(path / "codebook.csv") if explained else None,
        calibration=None if metrics is None else Calibration(metrics=metrics, curves=curves),
        audit=Audit.load(path) if summary.get("settings", {}).get("audit") else None,
        rated=_table(path / "state/rated.csv"),
        outcome=_table(path / "outcome.csv"),
    )


def _table(path: Path) -> pd.DataFrame | None:
    if not path.exists():
        return None
    return infer_numbers(read_table(path), text=_TEXT_COLUMNS).reset_index(drop=True)

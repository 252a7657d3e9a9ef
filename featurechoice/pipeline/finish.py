"""From a run's files to its scores and report. Every command that fits ends here.

JAX and matplotlib are imported only on arrival, so a run that pauses for answers never waits for them.
"""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from featurechoice.data.codebook import Codebook, read_codebook
from featurechoice.data.folder import read_summary
from featurechoice.data.items import read_items
from featurechoice.data.ratings import carry_ratings, read_ratings
from featurechoice.data.rationales import Rationale, phrase_counts, read_rationales
from featurechoice.data.tables import Source, write_csv
from featurechoice.data.verdicts import build_verdicts, feature_columns, read_verdicts, write_verdicts
from featurechoice.errors import FeatureChoiceWarning, InputError
from featurechoice.inference.options import FitOptions
from featurechoice.pipeline.ledger import Ledger
from featurechoice.pipeline.workspace import update_summary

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

    def checked(self, items: pd.DataFrame | None) -> Self:
        columns = [] if items is None else list(items.columns.drop(["id", "text"], errors="ignore"))
        if self.outcome is not None and self.outcome not in columns:
            raise InputError(f"--outcome names {self.outcome!r}, but the items' other columns are {columns}.")
        return self


@dataclass(frozen=True)
class Inputs:
    """What a fit is made from."""

    verdicts: pd.DataFrame
    items: pd.DataFrame | None = None
    ratings: pd.DataFrame | None = None
    rationales: list[Rationale] | None = None
    codebook: Codebook | None = None

    def fit(self, options: FitOptions) -> "Fit":
        from featurechoice.analysis.fitting import fit_verdicts

        descriptions = self.codebook.descriptions if self.codebook else None
        return fit_verdicts(
            self.verdicts, options, items=self.items, ratings=self.ratings, descriptions=descriptions
        )


def read_beside(
    items: Source | None, id_column: str | None, text_column: str | None, ratings: Source | None
) -> dict[str, pd.DataFrame | None]:
    """The optional tables that go with verdicts or rationales, under their names in the run folder."""
    columns = {"id_column": id_column, "text_column": text_column}
    return {
        "items.csv": None if items is None else read_items(items, **columns, require_text=False),
        "ratings.csv": None if ratings is None else read_ratings(ratings),
    }


def write_beside(tables: Mapping[str, pd.DataFrame | None], ledger: Ledger, keep: bool) -> None:
    """A table that is no longer given leaves the folder, unless the command works on the folder's files."""
    for name, table in tables.items():
        if table is not None:
            write_csv(table, ledger.folder / name)
        elif not keep:
            (ledger.folder / name).unlink(missing_ok=True)


def read_inputs(ledger: Ledger) -> Inputs:
    """The folder's files as they are now. The verdicts are rebuilt, unless the user has edited them."""
    folder = ledger.folder
    items = read_items(folder / "items.csv", require_text=False) if (folder / "items.csv").exists() else None
    ratings = read_ratings(folder / "ratings.csv") if (folder / "ratings.csv").exists() else None
    if not (folder / "rationales.jsonl").exists():
        return Inputs(read_verdicts(folder / "verdicts.csv"), items, ratings)
    if not (folder / "codebook.csv").exists():
        raise InputError(f"{folder} has no codebook.csv yet. Run its command again to group the phrases.")
    records, codebook = read_rationales(folder / "rationales.jsonl"), read_codebook(folder / "codebook.csv")
    ratings = None if ratings is None else carry_ratings(ratings, codebook)
    return Inputs(_verdicts(ledger, build_verdicts(records, codebook)), items, ratings, records, codebook)


def fit_inputs(inputs: Inputs, options: FitOptions, extras: Extras, within: str | None = None) -> "Run":
    from featurechoice.analysis.calibration import calibrate
    from featurechoice.runs.run import Run

    extras.checked(inputs.items)
    fit, audit = inputs.fit(options), None
    if extras.audit:
        from featurechoice.analysis.audit.judging import audit_judges

        fit, audit = audit_judges(fit)
    summary = {
        "objective": float(fit.objective),
        "converged": bool(fit.converged),
        "settings": {"fit": options.to_json(), **asdict(extras)},
        "counts": _counts(inputs, fit),
        "warnings": list(map(str, fit.warnings)),
    }
    run = Run.of(
        fit,
        summary=summary,
        rationales=inputs.rationales,
        codebook=inputs.codebook,
        calibration=calibrate(fit) if extras.calibrate and len(fit.scores.columns) else None,
        audit=audit,
        rated=_score_the_rest(fit, within),
    )
    if extras.outcome is None or inputs.items is None:
        return run
    from featurechoice.analysis.outcome import explain_outcome

    return replace(run, outcome=explain_outcome(run.all_scores, inputs.items.set_index("id")[extras.outcome]))


def fit_folder(ledger: Ledger, options: FitOptions, extras: Extras) -> "Run":
    """Fit the folder's files, and write the results and the report beside them."""
    from featurechoice.report import write_report
    from featurechoice.runs.run import save

    inputs = read_inputs(ledger)
    wanted = _quick(inputs.verdicts) if extras.calibrate is None else extras.calibrate
    within = read_summary(ledger.folder).get("settings", {}).get("within")
    run = fit_inputs(inputs, options, replace(extras, calibrate=wanted), within)
    save(run, ledger.folder)
    run.summary["settings"] |= asdict(extras)
    run = replace(run, path=ledger.folder, summary=update_summary(ledger.folder, **run.summary))
    write_report(run, ledger.folder / "report.html")
    return run


def _score_the_rest(fit: "Fit", within: str | None) -> pd.DataFrame | None:
    """Scores for the items that were rated, but are in no comparison."""
    if fit.ratings is None or fit.scores.columns.empty:
        return None
    rest = fit.ratings[~fit.ratings["id"].isin(fit.scores.index)]
    if rest.empty:
        return None
    from featurechoice.stages.anchor import groups_of_new_items, scores_from_ratings

    groups = None if fit.items is None else groups_of_new_items(fit, fit.items, within)
    return scores_from_ratings(fit, rest, groups=groups)


def _quick(verdicts: pd.DataFrame) -> bool:
    return (
        len(verdicts) >= _LEAST_TO_CALIBRATE and len(verdicts) * len(feature_columns(verdicts)) <= QUICK_CELLS
    )


def _verdicts(ledger: Ledger, built: pd.DataFrame) -> pd.DataFrame:
    path = ledger.folder / "verdicts.csv"
    if ledger.edited(path.name) and not (theirs := read_verdicts(path)).equals(read_verdicts(built)):
        warnings.warn(
            f"{path} was edited, so it is fitted as it stands, and later changes to the rationales or the "
            "codebook do not count. Delete it to have it built from them again.",
            FeatureChoiceWarning,
            stacklevel=2,
        )
        return theirs
    path.unlink(missing_ok=True)  # Merely saved again, it is still the run's.
    with ledger.writing() as folder:
        write_verdicts(built, folder / path.name)
    return built


def _counts(inputs: Inputs, fit: "Fit") -> dict[str, Any]:
    cells = inputs.verdicts[feature_columns(inputs.verdicts)]
    counts = {
        "items": len(fit.scores),
        "comparisons": len(cells),
        "failed_comparisons": int(cells.isna().all(axis="columns").sum()),
        "features": cells.shape[1],
        "kept_features": fit.scores.shape[1],
    }
    if inputs.rationales is not None and inputs.codebook is not None:
        counts |= _mentions(inputs.rationales, inputs.codebook)
    if inputs.ratings is not None:
        counts["unrated_items"] = int(inputs.ratings.drop(columns="id").isna().all(axis="columns").sum())
    return counts


def _mentions(records: Sequence[Rationale], codebook: Codebook) -> dict[str, int]:
    counts, placed = phrase_counts(records), {entry.phrase for entry in codebook.entries if entry.feature}
    return {
        "failed_comparisons": sum(record.differences is None for record in records),
        "phrases": len(counts),
        "mentions": counts.total(),
        "dropped_mentions": sum(count for phrase, count in counts.items() if phrase not in placed),
    }

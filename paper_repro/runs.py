"""Record a featurechoice run as rationales, codebook and ratings, and run such a recording again."""

from collections.abc import Callable
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

import featurechoice as fc
from featurechoice.runs import files
from paper_repro.recording import Recording

RATIONALES, CODEBOOK, RATINGS = files.RATIONALES.name, files.CODEBOOK.name, files.RATINGS.name
# These fields quote the texts, which may not be ours to publish.
_EVIDENCE = {"__all__": {"evidence", "quoted"}}
QUOTING = {"reason": True, "differences": _EVIDENCE, "stated": _EVIDENCE}


def keep_run(recording: Recording, make: Callable[[], fc.Run]) -> None:
    """Make the run and record it, unless that has been done."""
    if recording.has(RATIONALES):
        return
    run = make()
    rows = run.codebook.rows
    descriptions = rows.feature.map(run.codebook.descriptions).mask(rows.feature.duplicated())
    recording.write(CODEBOOK, rows.assign(description=descriptions))
    if run.ratings is not None:
        recording.write(RATINGS, run.ratings)
    records = (record.model_dump(exclude=QUOTING, exclude_defaults=True) for record in run.rationales)
    recording.write_records(RATIONALES, records)


def replay(recording: Recording, **options: Any) -> fc.Run:
    """Fit a recorded run afresh."""
    ratings = recording.read(RATINGS) if recording.has(RATINGS) else None
    return run_records(
        fc.analyze, recording.read_records(RATIONALES), recording.read(CODEBOOK), ratings=ratings, **options
    )


def run_records(
    command: Callable[..., fc.Run], records: list[dict[str, Any]], codebook: pd.DataFrame, **options: Any
) -> fc.Run:
    """Put rationales through `fc.analyze` or `fc.audit`, keeping no folder."""
    with TemporaryDirectory() as out:
        return command(records, codebook=codebook, out=out, calibrate=False, **options)

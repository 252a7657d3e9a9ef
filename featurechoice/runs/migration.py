"""Folders of format 1, which recorded digests of the codebook, the guides and the verdicts alone.

Reading such a folder changes nothing. The first command that writes to it saves the upgraded record.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from featurechoice.runs import files
from featurechoice.runs.files import RunFile
from featurechoice.runs.merging import Rows, same_row
from featurechoice.runs.record import UNVERIFIED, Record, digest_of

_TABLES = ("intervals", "features", "coefficients", "verdicts", "items", "ratings", "components")
_STATE = ("fit.json", "arrays.npz", "rated.csv", *(f"{name}.parquet" for name in _TABLES))


def upgraded(record: Record, folder: Path, summary: Mapping[str, Any]) -> Record:
    """Claim the files that the summary says format 1 wrote. Any other file is the user's own.

    Nothing shows whether a table was edited since, so each is kept in edited/ when it is first replaced.
    """
    settings = summary.get("settings", {})
    tables = [files.ITEMS, files.PAIRS, files.RATIONALES, files.RATINGS, files.VERDICTS]
    exact = [files.REQUESTS, files.ANSWERING] if (folder / files.CALLS).exists() else []
    if "objective" in summary:
        tables += [files.SCORES, files.FEATURES, files.COEFFICIENTS, files.REPORT]
        exact += map(files.FIT_STATE.named, _STATE)
        if (folder / files.CALIBRATION_CURVES).exists():
            tables += [files.CALIBRATION, files.CALIBRATION_CURVES]
        if settings.get("outcome"):
            tables.append(files.OUTCOME)
        if settings.get("audit"):
            tables += [files.AUDIT_FEATURES, files.AUDIT_JUDGES, files.AUDIT_SCORES]
        if settings.get("fit", {}).get("backend") == "nuts":
            tables.append(files.POSTERIOR)
    claimed = {file.name: UNVERIFIED for file in tables if (folder / file).is_file()}
    claimed |= {file.name: digest_of(folder / file) for file in exact if (folder / file).is_file()}
    return Record(claimed | record.files, record.decisions)


def presumed_rows(folder: Path, file: RunFile, theirs: Rows, ours: Rows) -> Rows:
    """What format 1 probably wrote into a file that now holds `theirs`, where the run would write `ours`.

    A column that the run lacks was added by the user. A judge's stored answers do not change, so a few that
    differ were edited; if most do, it is the judge or the question that changed.
    """
    columns = {name for row in ours.values() for name in row}
    before = {key: {name: row[name] for name in row.keys() & columns} for key, row in theirs.items()}
    if file not in (files.RATINGS, files.RATIONALES) or not (folder / files.PAIRS).exists():
        return before
    ours = {
        key: {name: row[name] for name in row.keys() & before[key]}
        for key, row in ours.items()
        if key in before
    }
    differing = sum(not same_row(before[key], row) for key, row in ours.items())
    return before | ours if 2 * differing < len(ours) else before

"""Bring the files that a fit reads up to date, with the user's edits still in them."""

import shutil
import warnings
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from featurechoice.data.cells import as_text
from featurechoice.data.disk import write_json_lines
from featurechoice.data.rationales import Rationale, read_rationales, write_rationales
from featurechoice.data.tables import read_table, write_csv
from featurechoice.data.verdicts import write_verdicts
from featurechoice.errors import FeatureChoiceWarning
from featurechoice.runs import files
from featurechoice.runs.files import RunFile
from featurechoice.runs.folder import Folder
from featurechoice.runs.merging import Row, Rows, keyed, merge, same_rows
from featurechoice.runs.migration import presumed_rows
from featurechoice.runs.record import UNVERIFIED, digest_of

_KEYS = {
    files.ITEMS: ["id"],
    files.RATINGS: ["id"],
    files.PAIRS: ["first", "second"],
    files.VERDICTS: ["first", "second"],
    files.RATIONALES: ["first", "second", "judge", "mode"],
}
_NAMING_ITEMS = ("id", "first", "second")


def update_table(folder: Folder, file: RunFile, table: pd.DataFrame) -> Path:
    """Write the items, pairs, ratings or verdicts. Read the file back to see them with the user's edits."""
    return _update(folder, file, partial(write_verdicts if file == files.VERDICTS else write_csv, table))


def update_rationales(folder: Folder, records: Iterable[Rationale]) -> Path:
    """The same for rationales.jsonl."""
    return _update(folder, files.RATIONALES, partial(write_rationales, records))


def withdraw(folder: Folder, file: RunFile) -> None:
    """Remove the items or ratings where a command no longer has any, unless the user has edited them."""
    folder.remove(file)
    if folder.has(file):
        message = f"{folder / file} holds your edits, so it stays and is used. Delete it to fit without it."
        warnings.warn(message, FeatureChoiceWarning, stacklevel=2)


def unedited_path(folder: Folder, file: RunFile) -> Path | None:
    """The file as the run last meant it, where that is known."""
    copy = files.UNEDITED.named(file.name)
    return folder / copy if folder.has(copy) else None


def rewrite_ids(folder: Folder, staging: Path, file: RunFile, change: Callable[[str], str | None]) -> None:
    """Stage a file and its unedited copy with each item's id changed, or its rows gone where that is None."""
    copy, staged = files.UNEDITED.named(file.name), False
    for version in filter(folder.has, (file, copy)):
        rows = _read(file, folder / version)
        renamed = [
            row | {name: change(row[name].strip()) for name in _NAMING_ITEMS if name in row} for row in rows
        ]
        left = [row for row in renamed if None not in (row.get(name, "") for name in _NAMING_ITEMS)]
        if staged := staged or left != rows:
            _write(file, left, _columns(rows), staging / version)


def _update(folder: Folder, file: RunFile, write: Callable[[Path], object]) -> Path:
    path = folder / file
    if folder.is_input(file):
        return path
    with folder.writing() as staging:
        unedited, earlier = staging / files.UNEDITED.named(file.name), unedited_path(folder, file)
        write(unedited)
        if not path.exists() or digest_of(path) in map(digest_of, filter(None, [earlier, unedited])):
            shutil.copyfile(unedited, staging / file)
            return path
        theirs, ours = (keyed(_read(file, version), _KEYS[file]) for version in (path, unedited))
        before = (
            keyed(_read(file, earlier), _KEYS[file]) if earlier else _presumed(folder, file, theirs, ours)
        )
        merged = merge(before, theirs, ours)
        columns = _merged_columns(before, theirs, ours, merged.rows)
        if len(merged.unedited) > len(ours):
            _write(file, merged.unedited.values(), _columns(ours.values()), unedited)
        if same_rows(merged.rows, theirs) and columns == _columns(theirs.values()):
            shutil.copyfile(path, staging / file)
        else:
            _write(file, merged.rows.values(), columns, staging / file)
    if merged.clashes:
        warnings.warn(
            f"{path}: {len(merged.clashes)} rows that you edited now have other values too, such as that of "
            f"{merged.clashes[0][0]!r}. Your edits stand. Delete the file to have it written afresh.",
            FeatureChoiceWarning,
            stacklevel=3,
        )
    return path


def _presumed(folder: Folder, file: RunFile, theirs: Rows, ours: Rows) -> Rows:
    """What the run wrote, where it kept no copy: nothing if the file is the user's own."""
    if folder.record.files.get(file.name) == UNVERIFIED:
        return presumed_rows(folder.path, file, theirs, ours)
    return {} if folder.edited(file) else theirs


def _merged_columns(before: Rows, theirs: Rows, ours: Rows, merged: Rows) -> list[str]:
    old, their, our, used = (_columns(rows.values()) for rows in (before, theirs, ours, merged))
    return [name for name in their if name in [*our, *used] or name not in old] + [
        name for name in our if name not in their and name not in old
    ]


def _columns(rows: Iterable[Row]) -> list[str]:
    return list({name: None for row in rows for name in row})


def _read(file: RunFile, path: Path) -> list[Row]:
    if file != files.RATIONALES:
        return read_table(path, _KEYS[file]).apply(as_text).to_dict("records")
    records: Sequence[Rationale] = read_rationales(path) if path.stat().st_size else []
    return [record.model_dump(exclude_defaults=True) for record in records]


def _write(file: RunFile, rows: Iterable[Row], columns: Collection[str], path: Path) -> None:
    if file == files.RATIONALES:
        write_json_lines(rows, path)
    else:
        write_csv(pd.DataFrame(list(rows), columns=list(columns) or _KEYS[file], dtype=object), path)

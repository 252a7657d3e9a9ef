"""A file that the user names with --out."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from featurechoice.data.disk import PathLike, replacing
from featurechoice.data.tables import write_csv
from featurechoice.data.workbook_writing import write_workbook
from featurechoice.errors import InputError
from featurechoice.runs import files
from featurechoice.runs.folder import is_file
from featurechoice.runs.user_state import is_as_written, note_written

_SUFFIXES = (".csv", ".xlsx", ".txt", "")


def check_output(out: PathLike, inputs: Iterable[object] = ()) -> Path:
    """Refuse a place that may not be written. Call it before any work is done or paid for."""
    path = Path(out).resolve()
    if any(is_file(source, path) for source in inputs):
        raise InputError(f"Writing {out} would overwrite an input of this command. Choose another --out.")
    for run in path.parents[:3]:
        name = path.relative_to(run).as_posix()
        if (files.lookup(name) or name.startswith(files.EDITED + "/")) and (run / files.RECORD).exists():
            raise InputError(f"Writing {out} would overwrite a file of the run. Choose another --out.")
    if path.is_dir() or Path(out).suffix.lower() not in _SUFFIXES:
        raise InputError(f"--out must name a .csv or .xlsx file, which {out} is not.")
    if path.exists() and not (path.is_file() and (not path.stat().st_size or is_as_written(path))):
        raise InputError(
            f"Writing {out} would overwrite a file that featurechoice did not write, or that has been "
            "changed since. Move it away, or choose another --out."
        )
    return path


@contextmanager
def output_file(out: PathLike, inputs: Iterable[object] = ()) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `out` once it is completely written."""
    path = check_output(out, inputs)
    with replacing(path) as scratch:
        yield scratch
    note_written(path)


def write_output(
    tables: pd.DataFrame | Mapping[str, pd.DataFrame], out: PathLike, inputs: Iterable[object] = ()
) -> Path:
    """Write a workbook with a sheet per table if `out` ends in .xlsx, and else the first table as CSV."""
    sheets = {"Sheet1": tables} if isinstance(tables, pd.DataFrame) else tables
    with output_file(out, inputs) as scratch:
        if Path(out).suffix.lower() == ".xlsx":
            write_workbook(sheets, scratch)
        else:
            write_csv(next(iter(sheets.values())), scratch)
    return Path(out)

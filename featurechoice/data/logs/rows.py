"""The rows of a log, from a file that may be gzipped, a table or records in memory."""

import gzip
import os
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from featurechoice.data.cells import fold_case
from featurechoice.data.disk import reading
from featurechoice.data.limits import MAX_FILE_BYTES, check_limit
from featurechoice.data.rationales import RationaleSource
from featurechoice.data.tables import JSON_SUFFIXES, MissingColumn, json_records, read_table
from featurechoice.errors import InputError

_BLOCK = 1 << 24


def numbered_rows(source: RationaleSource, layouts: list[tuple[str, ...]]) -> list[tuple[int, Any]]:
    """Each row with the number that the user sees. The `layouts`' keys locate a table's header."""
    if isinstance(source, pd.DataFrame):
        return _of_table(source, layouts)
    if not isinstance(source, str | os.PathLike):
        return list(enumerate(source, 1))
    with _unzipped(Path(source)) as path:
        return list(json_records(path)) if path.suffix.lower() in JSON_SUFFIXES else _of_table(path, layouts)


def folded(row: Mapping[Any, Any]) -> dict[str, Any]:
    return {fold_case(str(key)): value for key, value in row.items()}


def _of_table(source: Path | pd.DataFrame, layouts: list[tuple[str, ...]]) -> list[tuple[int, Any]]:
    for required in [*layouts, ()]:
        with suppress(MissingColumn):
            table = read_table(source, required, what="the log")
            break
    return list(zip(table.index, table.to_dict("records"), strict=True))


@contextmanager
def _unzipped(path: Path) -> Iterator[Path]:
    if path.suffix.lower() != ".gz":
        yield path
        return
    with TemporaryDirectory() as scratch:
        plain = Path(scratch, path.stem if Path(path.stem).suffix else f"{path.stem}.jsonl")
        with reading(path), gzip.open(path) as packed, plain.open("wb") as file:
            try:
                while block := packed.read(_BLOCK):
                    file.write(block)
                    check_limit(file.tell(), MAX_FILE_BYTES, f"Bytes in {path}, unzipped", "Split the file.")
            except (EOFError, zlib.error):
                raise InputError(f"{path} is cut short or damaged. Download or zip it again.") from None
        try:
            yield plain
        except InputError as error:
            raise InputError(str(error).replace(str(plain), str(path))) from None

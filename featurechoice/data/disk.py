"""Reads that say why they failed, and writes that a crash cannot leave half done."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from featurechoice.data.limits import MAX_FILE_BYTES, check_limit
from featurechoice.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Say in the user's terms why a file could not be written."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once it is completely written."""
    target = Path(path)
    scratch = target.with_name(f".{target.name}.partial")
    with writing_to(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch.unlink(missing_ok=True)  # It could be a link.
        try:
            yield scratch
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Refuse an oversized file, and say in the user's terms why a file could not be read."""
    try:
        check_limit(path.stat().st_size, MAX_FILE_BYTES, f"Bytes in {path}", "Split the file.")
        yield
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8 (in Excel: 'CSV UTF-8').") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None


def read_text(path: PathLike) -> str:
    with reading(Path(path)):
        return Path(path).read_text(encoding="utf-8-sig")


def write_text(text: str, path: PathLike) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def read_json(path: PathLike) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}).") from None


def write_json(value: Any, path: PathLike) -> None:
    write_text(json.dumps(value, indent=2, ensure_ascii=False) + "\n", path)


def write_json_lines(rows: Iterable[Any], path: PathLike) -> None:
    write_text("".join(json.dumps(row, ensure_ascii=False, default=str) + "\n" for row in rows), path)

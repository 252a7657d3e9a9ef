"""The run folder: its format version, its lock, and writes that a crash cannot leave half done."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from featurechoice.data.limits import MAX_FILE_BYTES, check_limit
from featurechoice.errors import InputError

FORMAT_VERSION = 1
SUMMARY = "summary.json"

PathLike = str | os.PathLike[str]


@contextmanager
def locked(folder: PathLike) -> Iterator[Path]:
    """Create the folder and hold it against other processes. The lock dies with its holder."""
    path = Path(folder)
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path.resolve() / ".lock", timeout=0, is_singleton=True)
        lock.acquire()
    except Timeout:
        raise InputError(
            f"Another process is working in {path}. Wait for it, or use another folder."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot use {path} as a run folder: {error.strerror}.") from None
    try:
        yield path
    finally:
        lock.release()


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once it is completely written."""
    target = Path(path)
    scratch = target.with_name(f".{target.name}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror or error}.") from None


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


def read_summary(folder: PathLike) -> dict[str, Any]:
    path = Path(folder) / SUMMARY
    if not path.is_file():
        raise InputError(f"{folder} is not a run folder: it has no {SUMMARY}.")
    summary = read_json(path)
    version = summary.get("format_version") if isinstance(summary, dict) else None
    if not isinstance(version, int):
        raise InputError(f"{folder} is not a run folder: its {SUMMARY} has no format_version.")
    if version > FORMAT_VERSION:
        raise InputError(f"{folder} has format {version}, from a newer release. Upgrade featurechoice.")
    return summary


def write_summary(summary: Mapping[str, Any], folder: PathLike) -> None:
    write_json({**summary, "format_version": FORMAT_VERSION}, Path(folder) / SUMMARY)

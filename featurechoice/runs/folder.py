"""A run folder. Every write goes through here, so that nothing of the user's is ever lost."""

import json
import os
import shutil
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from filelock import FileLock, Timeout

from featurechoice.data.disk import PathLike, write_json, write_text, writing_to
from featurechoice.errors import FeatureChoiceWarning, InputError
from featurechoice.runs import files
from featurechoice.runs.files import Kind, RunFile
from featurechoice.runs.links import refuse_links
from featurechoice.runs.migration import upgraded
from featurechoice.runs.record import UNVERIFIED, Record, digest_of
from featurechoice.runs.summary import FORMAT_VERSION, read_summary

if TYPE_CHECKING:
    import pandas as pd


class Folder:
    """The files of one run. It holds no state of its own, so any number of these may name one folder.

        with Folder("run", inputs=[labels]).locked() as folder:
            folder.write(files.GROUPS, table)

    `inputs` are the command's arguments. Those that name files are never changed.
    """

    def __init__(self, path: PathLike, inputs: Iterable[object] = ()) -> None:
        self.path = Path(path)
        self.inputs = list(inputs)
        self.decisions = Decisions(self)
        refuse_links(self.path)

    def __truediv__(self, file: RunFile) -> Path:
        return self.path / file

    @contextmanager
    def locked(self) -> Iterator[Self]:
        """Create the folder, hold it against other processes, and finish a write that a kill cut short."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.path.resolve() / files.LOCK, timeout=0, is_singleton=True)
            lock.acquire()
        except Timeout:
            message = f"Another process is working in {self.path}. Wait for it, or use another folder."
            raise InputError(message) from None
        except OSError as error:
            raise InputError(f"Cannot use {self.path} as a run folder: {error.strerror}.") from None
        try:
            self._move_in()
            yield self
        finally:
            lock.release()

    @property
    def interrupted(self) -> bool:
        """Whether a write was cut short, so that the files are of two ages until the folder is locked."""
        return (self.path / files.COMMITTED).exists()

    @property
    def summary(self) -> dict[str, Any]:
        """summary.json, which is empty before a run begins."""
        return read_summary(self.path) if (self / files.SUMMARY).exists() else {}

    @property
    def settings(self) -> dict[str, Any]:
        return self.summary.get("settings", {})

    @property
    def first_format(self) -> int:
        """The format in which the run began. Its stored answers are to the requests of that release."""
        summary = self.summary
        return summary.get("first_format", summary.get("format_version", FORMAT_VERSION))

    def update_summary(self, **changes: Any) -> dict[str, Any]:
        """Change the given entries. Settings are merged, so those of an earlier command stay."""
        summary = self.summary
        if summary.get("format_version", FORMAT_VERSION) < FORMAT_VERSION:
            self.record.write(self / files.RECORD)
        settings = summary.get("settings", {}) | changes.get("settings", {})
        summary |= changes | {"settings": settings, "first_format": self.first_format}
        write_json(summary | {"format_version": FORMAT_VERSION}, self / files.SUMMARY)
        return self.summary

    @property
    def record(self) -> Record:
        path = self / files.RECORD
        record = Record.read(path) if path.exists() else Record(format_version=0)
        if record.format_version == FORMAT_VERSION:
            return record
        if self.summary.get("format_version") == 1:
            return upgraded(record, self.path, self.summary)
        return Record(record.files, record.decisions)

    def has(self, file: RunFile) -> bool:
        """Whether the file is there and belongs to the run. A source does, whoever put it there."""
        return (self / file).is_file() and (file.kind == Kind.SOURCE or file.name in self.record.files)

    def edited(self, file: RunFile) -> bool:
        """Whether the file is there, and is known not to be as the run wrote it."""
        path = self / file
        return path.is_file() and self.record.files.get(file.name) not in (UNVERIFIED, digest_of(path))

    def is_input(self, file: RunFile) -> bool:
        return any(is_file(source, self / file) for source in self.inputs)

    def foreign(self) -> list[str]:
        """The files that bear the name of one that the run writes, but that it did not write."""
        recorded, kinds = self.record.files, (Kind.SOURCE, Kind.RESULT)
        wanted = [file for file in files.ALL if file.kind in kinds and file != files.PLOTS]
        wanted += [files.FIT_STATE, files.UNEDITED]
        found = (path for file in wanted for path in sorted(self.path.glob(file.name)))
        return [name for path in found if (name := _name(path, self.path)) not in recorded and path.is_file()]

    def write(self, file: RunFile, content: "pd.DataFrame | str | bytes") -> Path:
        """Write one file, a table as CSV, and return its path."""
        with self.writing() as staging:
            if isinstance(content, str):
                write_text(content, staging / file)
            elif isinstance(content, bytes):
                (staging / file).parent.mkdir(parents=True, exist_ok=True)
                (staging / file).write_bytes(content)
            else:
                from featurechoice.data.tables import write_csv

                write_csv(content, staging / file)
        return self / file

    def remove(self, *outdated: RunFile) -> None:
        """Remove files of the run's own. A source that the user has edited stays."""
        with self.writing(replaces=outdated):
            pass

    @contextmanager
    def writing(
        self,
        decisions: Mapping[str, Any] | None = None,
        *,
        replaces: Collection[RunFile] = (),
        reclaims: Collection[RunFile] = (),
    ) -> Iterator[Path]:
        """Yield a directory whose files then enter the run with `decisions`: all, or after a kill none.

        Those of `replaces` that are not written again are removed. Before an edited file gives way, a copy
        goes to edited/. An edited source goes on counting as the user's, so write it with their edits in it,
        unless it is one of `reclaims`.
        """
        staging = self.path / files.STAGING
        with writing_to(self.path):
            self._move_in()
            shutil.rmtree(staging, ignore_errors=True)
            staging.mkdir(parents=True)
        try:
            yield staging
            record = self.record
            staged = [_name(path, staging) for path in sorted(staging.rglob("*")) if path.is_file()]
            for name in [name for name in record.files if name not in staged]:
                if self._may_remove(_file(name), replaces):
                    record.files.pop(name, None)
                    record.files.pop(files.UNEDITED.named(name).name, None)
            for file in map(_file, staged):
                self._check_writable(file, staging / file)
                unedited = staging / files.UNEDITED.named(file.name)
                if (
                    unedited.exists()
                    or file in reclaims
                    or not (file.kind == Kind.SOURCE and self.edited(file))
                ):
                    record.files[file.name] = digest_of(unedited if unedited.exists() else staging / file)
            record.decisions |= json.loads(json.dumps(decisions or {}))
            record.write(staging / files.RECORD)
            with writing_to(self.path):
                staging.replace(self.path / files.COMMITTED)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
        self._move_in()

    def _may_remove(self, file: RunFile, outdated: Collection[RunFile]) -> bool:
        if (file not in outdated and files.lookup(file.name) not in outdated) or self.is_input(file):
            return False
        return file.kind not in (Kind.SOURCE, Kind.FORM) or not self.edited(file)

    def _check_writable(self, file: RunFile, new: Path) -> None:
        path = self / file
        if path.is_dir():
            raise InputError(f"{path} is a folder, where the run has to write a file. Rename it.")
        if not path.exists() or digest_of(path) == digest_of(new):
            return
        if self.is_input(file):
            raise InputError(
                f"{path} is an input of this command, which would have to change it. Give a copy that is "
                "kept outside the run folder."
            )
        if file.kind == Kind.FORM and self.edited(file):
            raise InputError(f"{path} has been filled in. Rename it to have a new one written.")
        if file.kind == Kind.RESULT and file.name not in self.record.files:
            raise InputError(f"The run would overwrite {path}, which it did not write. Rename that file.")

    def _move_in(self) -> None:
        """The record moves last, so this can be done again after a kill at any point."""
        committed, kept = self.path / files.COMMITTED, []
        if (committed / files.RECORD).exists():
            before, after = self.record.files, Record.read(committed / files.RECORD).files
            arriving = {_name(path, committed) for path in committed.rglob("*") if path.is_file()}
            arriving = {name for name in arriving if files.lookup(name) not in (None, files.RECORD)}
            for name in sorted(arriving | (before.keys() - after.keys())):
                path, new = self.path / name, committed / name
                present = digest_of(path) if path.is_file() else None
                if present and name in arriving and present == digest_of(new):
                    continue
                with writing_to(path):
                    if present not in (None, before.get(name)):
                        kept.append((name, self._keep_a_copy(name), before.get(name) == UNVERIFIED))
                    path.parent.mkdir(parents=True, exist_ok=True)
                    new.replace(path) if name in arriving else path.unlink(missing_ok=True)
            with writing_to(self.path):
                (committed / files.RECORD).replace(self / files.RECORD)
        shutil.rmtree(committed, ignore_errors=True)
        for name, copy, unverified in kept:
            if _file(name).kind == Kind.RESULT and not unverified:
                message = f"You had edited {name}, which is now out of date. Your version is kept as {copy}."
                warnings.warn(message, FeatureChoiceWarning, stacklevel=2)

    def _keep_a_copy(self, name: str) -> Path:
        path = self.path / name
        numbered = (f"{path.stem}-{number}{path.suffix}" if number > 1 else path.name for number in count(1))
        copies = (self.path / files.EDITED / name for name in numbered)
        copy = next(c for c in copies if not os.path.lexists(c) or digest_of(c) == digest_of(path))
        if not copy.exists():
            copy.parent.mkdir(exist_ok=True)
            shutil.copy2(path, copy)
        return copy


class Decisions:
    """What a run has already decided, so that running it again asks the same questions and pays nothing.

    The store remembers answers. These are the questions that cannot be derived again once the user has
    edited the codebook or added items. Ids of items belong under keys named `pairs` or `items`, at any
    depth, where they follow their texts when the ids change.
    """

    def __init__(self, folder: Folder) -> None:
        self._folder = folder

    def get(self, key: str, default: Any = None) -> Any:
        return self._folder.record.decisions.get(key, default)

    def set(self, key: str, value: Any) -> None:
        self.replace(self._folder.record.decisions | {key: value})

    def once(self, key: str, decide: Callable[[], Any]) -> Any:
        """The decision on record, which is made now if there is none."""
        if key not in self._folder.record.decisions:
            self.set(key, decide())
        return self.get(key)

    def replace(self, decisions: Mapping[str, Any]) -> None:
        """Forget every decision but these."""
        Record(self._folder.record.files, dict(decisions)).write(self._folder / files.RECORD)


def is_file(source: object, path: PathLike) -> bool:
    """Whether an argument, which may be a table, names the file at `path`."""
    named = isinstance(source, str | os.PathLike)
    return named and os.path.exists(source) and os.path.exists(path) and os.path.samefile(source, path)  # type: ignore[arg-type]


def _name(path: Path, root: Path) -> str:
    return path.relative_to(root).as_posix()


def _file(name: str) -> RunFile:
    if (entry := files.lookup(name)) is None:
        raise ValueError(f"{name} is not listed in featurechoice.runs.files")
    return RunFile(name, entry.kind, entry.writer)

"""What a run has already decided, so that running it again asks the same questions and pays nothing.

The store remembers answers. The ledger remembers the questions that cannot be derived again once the user
has edited the codebook or added items, and which files are still as the run wrote them.
"""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from featurechoice.data.folder import read_json, replacing, write_json

_NAME = "ledger.json"
_COMMITTED = ".committed"


class Ledger:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._path = folder / _NAME
        self._state = read_json(self._path) if self._path.exists() else {"files": {}, "decisions": {}}

    def get(self, key: str, default: Any = None) -> Any:
        return self._state["decisions"].get(key, default)

    def set(self, key: str, value: Any) -> None:
        self._state["decisions"][key] = json.loads(json.dumps(value))
        write_json(self._state, self._path)

    def once(self, key: str, decide: Callable[[], Any]) -> Any:
        """The decision on record, which is made now if there is none."""
        if key not in self._state["decisions"]:
            self.set(key, decide())
        return self.get(key)

    def restart_unless(self, basis: Any) -> None:
        """Forget what was decided on another basis, such as another model or prompt. Edited files stay.

        Deleting the codebook has the same effect. Where a question comes up again, the store has its answer.
        """
        digest = _digest(json.dumps(basis, sort_keys=True).encode())
        deleted = self.get("placed") is not None and not (self.folder / "codebook.csv").exists()
        if self.get("basis") == digest and not deleted:
            return
        if not self.edited("codebook.csv"):
            for name in ("codebook.csv", "codebook.names.json"):
                (self.folder / name).unlink(missing_ok=True)
        if not self.edited("guides.csv"):
            (self.folder / "guides.csv").unlink(missing_ok=True)
        kept = ("pairs", "placed") if self.edited("codebook.csv") else ("pairs",)
        self._state["decisions"] = {key: self.get(key) for key in kept if self.get(key) is not None}
        self.set("basis", digest)

    def edited(self, name: str) -> bool:
        """Whether the file is there, and is not as the run last wrote it."""
        path = self.folder / name
        return path.exists() and self._state["files"].get(name) != _digest(path.read_bytes())

    @contextmanager
    def writing(self, decisions: Mapping[str, Any] | None = None) -> Iterator[Path]:
        """Yield a folder whose files then enter the run together with `decisions`: all, or after a kill none.

        A file that the user has edited goes on counting as theirs.
        """
        staging = self.folder / ".staging"
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        yield staging
        for path in sorted(staging.iterdir()):
            if not self.edited(path.name):
                self._state["files"][path.name] = _digest(path.read_bytes())
        self._state["decisions"].update(decisions or {})
        write_json(self._state, staging / _NAME)
        staging.replace(self.folder / _COMMITTED)
        _move_in(self.folder)

    @classmethod
    def recovered(cls, folder: Path) -> Self:
        """The ledger of a locked folder, after finishing any write that a kill cut short."""
        if (folder / _COMMITTED).exists():
            _move_in(folder)
        return cls(folder)


def _move_in(folder: Path) -> None:
    for path in sorted((folder / _COMMITTED).iterdir()):
        with replacing(folder / path.name) as scratch:
            shutil.copyfile(path, scratch)
        path.unlink()
    (folder / _COMMITTED).rmdir()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]

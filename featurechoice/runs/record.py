"""ledger.json: a digest of each file as the run wrote it, and the decisions that the run has taken."""

import hashlib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from featurechoice.data.disk import read_json, reading, write_json
from featurechoice.errors import InputError
from featurechoice.runs import files
from featurechoice.runs.summary import FORMAT_VERSION

UNVERIFIED = "unverified"
"""In place of a digest: the run wrote the file, but it may have been edited since."""


@dataclass
class Record:
    files: dict[str, str] = field(default_factory=dict)
    decisions: dict[str, Any] = field(default_factory=dict)
    format_version: int = FORMAT_VERSION

    @classmethod
    def read(cls, path: Path) -> Self:
        """Only the names of a run's files are believed, so a record cannot point out of its folder."""
        saved = read_json(path)
        parts = [saved.get(name) if isinstance(saved, dict) else None for name in ("files", "decisions")]
        if not all(isinstance(part, dict) for part in parts):
            raise InputError(f"{path} is not a run's. Move it away, or choose another --out.")
        written = {name: digest for name, digest in saved["files"].items() if files.lookup(name)}
        return cls(written, saved["decisions"], saved.get("format_version", 1))

    def write(self, path: Path) -> None:
        write_json(asdict(self) | {"files": dict(sorted(self.files.items()))}, path)


def digest_of(path: Path) -> str:
    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]

"""A folder of recorded answers. Collecting fills in the tables that it lacks; rebuilding only reads."""

import gzip
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from featurechoice.errors import InputError

SHIPPED = Path(__file__).parent / "recordings"
GZIP_ABOVE = 100_000


@dataclass(frozen=True)
class Recording:
    """Large files are kept gzipped, and are still known by their plain names."""

    folder: Path

    def __truediv__(self, name: str) -> "Recording":
        return Recording(self.folder / name)

    def has(self, name: str) -> bool:
        return any(path.exists() for path in self._paths(name))

    def path(self, name: str) -> Path:
        if not self.has(name):
            raise InputError(f"{self.folder / name} has not been recorded. Collect it with --model.")
        return next(path for path in self._paths(name) if path.exists())

    def read(self, name: str, index: str | list[str] | None = None) -> pd.DataFrame:
        return pd.read_csv(self.path(name), index_col=index, keep_default_na=False, na_values=[""])

    def read_text(self, name: str) -> str:
        path = self.path(name)
        return (gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()).decode()

    def read_records(self, name: str) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.read_text(name).split("\n") if line.strip()]

    def write(self, name: str, table: pd.DataFrame) -> None:
        self.write_text(name, table.to_csv(index=False, float_format="%.5g", lineterminator="\n"))

    def write_records(self, name: str, records: Iterable[dict[str, Any]]) -> None:
        self.write_text(name, "".join(json.dumps(record) + "\n" for record in records))

    def write_text(self, name: str, text: str) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        plain, packed = self._paths(name)
        if len(text) > GZIP_ABOVE:
            packed.write_bytes(gzip.compress(text.encode(), mtime=0))
            plain.unlink(missing_ok=True)
        else:
            plain.write_bytes(text.encode())
            packed.unlink(missing_ok=True)

    def keep(self, name: str, make: Callable[[], pd.DataFrame]) -> pd.DataFrame:
        """The table `name`, made and recorded first if it is missing."""
        if not self.has(name):
            self.write(name, make())
        return self.read(name)

    def _paths(self, name: str) -> tuple[Path, Path]:
        return self.folder / name, self.folder / f"{name}.gz"

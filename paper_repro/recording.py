"""A folder of recorded answers. Collecting fills in the tables that it lacks; rebuilding only reads."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from featurechoice.errors import InputError

SHIPPED = Path(__file__).parent / "recordings"
# A fixed time in the gzip header keeps equal tables equal as files.
GZIP = {"method": "gzip", "mtime": 0}


@dataclass(frozen=True)
class Recording:
    folder: Path

    def has(self, name: str) -> bool:
        return (self.folder / name).exists()

    def path(self, name: str) -> Path:
        if not self.has(name):
            raise InputError(f"{self.folder / name} has not been recorded. Collect it with --model.")
        return self.folder / name

    def read(self, name: str, index: str | list[str] | None = None) -> pd.DataFrame:
        if ".jsonl" in name:
            return pd.read_json(self.path(name), lines=True, dtype=False)
        return pd.read_csv(self.path(name), index_col=index, keep_default_na=False, na_values=[""])

    def write(self, name: str, table: pd.DataFrame) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        path, compression = self.folder / name, GZIP if name.endswith(".gz") else None
        if ".jsonl" in name:
            table.to_json(path, orient="records", lines=True, compression=compression)
        else:
            table.to_csv(path, index=False, compression=compression, float_format="%.4g")

    def keep(self, name: str, make: Callable[[], pd.DataFrame]) -> pd.DataFrame:
        """The table `name`, made and recorded first if it is missing."""
        if not self.has(name):
            self.write(name, make())
        return self.read(name)

"""Read other people's corpora, which are not distributed with the project."""

from pathlib import Path

import pandas as pd

import featurechoice as fc


def read_source(path: Path, fields: list[str]) -> pd.DataFrame:
    """The given fields of a JSON Lines or CSV file."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            if path.suffix == ".csv":
                return pd.read_csv(file, na_filter=False)[fields]
            return pd.read_json(file, lines=True, dtype=False)[fields]
    except (OSError, ValueError, KeyError) as error:
        raise fc.InputError(f"{path} is needed, with the fields {', '.join(fields)}: {error}") from error

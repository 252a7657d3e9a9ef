"""What `groups` and `validate` last found, kept so that the report can show it."""

import hashlib
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from featurechoice.analysis.groups.result import Groups
from featurechoice.analysis.screening import CUT
from featurechoice.analysis.validation import Validation
from featurechoice.data.disk import read_json, write_json
from featurechoice.runs import files

if TYPE_CHECKING:
    from featurechoice.runs.run import Run


def save_result(result: Groups | Validation, run: "Run", folder: Path) -> None:
    state = {field.name: getattr(result, field.name) for field in fields(result) if field.name != "path"}
    for name, table in state.items():
        if isinstance(table, pd.DataFrame):
            state[name] = table.astype(object).where(table.notna(), None).to_dict("list")
    file = files.GROUPS_STATE if isinstance(result, Groups) else files.VALIDATION_STATE
    write_json({"data": _fingerprint(run), "result": state}, folder / file)


def load_groups(run: "Run") -> Groups | None:
    """None if there is no result, or if it was made from other data or features than the run now holds."""
    state = _load(run, files.GROUPS_STATE)
    return Groups(**state) if state and not _names_a_cut_feature(state["contrasts"], run) else None


def load_validation(run: "Run") -> Validation | None:
    """Likewise."""
    state = _load(run, files.VALIDATION_STATE)
    return Validation(**state) if state and not _names_a_cut_feature(state["features"], run) else None


def _load(run: "Run", file: files.RunFile) -> dict[str, Any]:
    if run.path is None or not (run.path / file).is_file():
        return {}
    saved = read_json(run.path / file)
    if saved["data"] != _fingerprint(run):
        return {}
    return {name: _restored(value) for name, value in saved["result"].items()} | {"path": run.path}


def _names_a_cut_feature(table: pd.DataFrame, run: "Run") -> bool:
    cut = run.features.loc[run.features["reason"].str.startswith(CUT), "feature"]
    return bool(table["feature"].isin(cut).any())


def _restored(value: Any) -> Any:
    if isinstance(value, dict):
        return pd.DataFrame(
            {name: [float("nan") if x is None else x for x in xs] for name, xs in value.items()}
        )
    return tuple(value) if isinstance(value, list) else value


def _fingerprint(run: "Run") -> str:
    digest = hashlib.sha256()
    for table in (run.verdicts, run.ratings, run.items):
        if table is not None:
            digest.update(repr(list(table.columns)).encode())
            digest.update(pd.util.hash_pandas_object(table, index=False).to_numpy().tobytes())
    return digest.hexdigest()

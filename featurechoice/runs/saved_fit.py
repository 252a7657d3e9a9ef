"""A fit in a run folder: tables for people, and under `state/` an exact copy that edits cannot disturb."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from featurechoice.analysis.result import Fit
from featurechoice.data.disk import PathLike, read_json, reading, replacing, write_json
from featurechoice.data.tables import write_csv
from featurechoice.errors import InputError
from featurechoice.inference.optimise.memory import Memory
from featurechoice.inference.options import FitOptions
from featurechoice.inference.posterior import Gaussian, Predictor, Shapes
from featurechoice.runs import files
from featurechoice.runs.first_state import upgraded

_TABLES = ("intervals", "features", "coefficients", "verdicts", "items", "ratings")
_PUBLISHED = {files.SCORES: "intervals", files.FEATURES: "features", files.COEFFICIENTS: "coefficients"}
_PLAIN = ("objective", "converged", "warnings", "diagnostics")
_PARTS: dict[str, Any] = {"predictor": Predictor, "gaussian": Gaussian, "shapes": Shapes, "memory": Memory}


def save_fit(fit: Fit, folder: PathLike) -> None:
    """Write into an empty directory, such as the one that `Folder.writing` yields."""
    folder, state = Path(folder), Path(folder) / "state"
    for published, table in _PUBLISHED.items():
        write_csv(getattr(fit, table), folder / published)
    frames = {name: getattr(fit, name) for name in _TABLES} | {"components": fit.components.reset_index()}
    for name, frame in frames.items():
        if frame is not None:
            with replacing(state / f"{name}.parquet") as scratch:
                frame.to_parquet(scratch, index=False)
    parts = {name: getattr(fit, f"_{name}") for name in _PARTS}
    arrays = {
        f"{name}.{field}": getattr(part, field)
        for name, part in parts.items()
        if part is not None
        for field in _fields(type(part))
    }
    with replacing(state / "arrays.npz") as scratch, scratch.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)
    if fit.posterior is not None:
        with replacing(folder / files.POSTERIOR) as scratch:
            fit.posterior.to_netcdf(str(scratch), engine="h5netcdf")
    write_json(
        {"options": fit.options.to_json()} | {name: getattr(fit, name) for name in _PLAIN}, state / "fit.json"
    )


def load_fit(folder: PathLike) -> Fit:
    """The fit as it was saved."""
    folder, state = Path(folder), Path(folder) / "state"
    if not (state / "fit.json").is_file():
        raise InputError(f"{folder} holds no finished fit. Run the command that made it again, or refit it.")
    saved = read_json(state / "fit.json")

    def table(name: str) -> Any:
        path = state / f"{name}.parquet"
        if name in ("items", "ratings") and not path.exists():
            return None
        with reading(path):
            return pd.read_parquet(path)

    with reading(state / "arrays.npz"), np.load(state / "arrays.npz") as file:
        arrays = dict(file)
    tables = {name: table(name) for name in (*_TABLES, "components")}
    posterior = None
    if (folder / files.POSTERIOR).exists() and saved["options"]["backend"] == "nuts":
        from featurechoice.inference.nuts.mixing import import_arviz

        with reading(folder / files.POSTERIOR):
            posterior = import_arviz().from_netcdf(str(folder / files.POSTERIOR))
            posterior.load()
            posterior.close()
    if "predictor.terms" not in arrays:
        tables, arrays = upgraded(state, tables, arrays)
    parts = {f"_{name}": _part(name, arrays) for name in _PARTS}
    if posterior is None and parts["_gaussian"] is None and parts["_predictor"].scores.size:
        raise InputError(f"{folder / files.POSTERIOR} is missing. Refit the run to sample it again.")
    return Fit(
        **tables | {"components": tables["components"].set_index("item")["group"]},
        options=FitOptions.from_json(saved["options"]),
        objective=saved["objective"],
        converged=saved["converged"],
        warnings=tuple(saved["warnings"]),
        diagnostics=saved["diagnostics"],
        posterior=posterior,
        **parts,
    )


def load_memory(folder: PathLike) -> Memory | None:
    """Where the folder's last search ended, if it has had one."""
    if not (path := Path(folder) / "state" / "arrays.npz").is_file():
        return None
    with reading(path), np.load(path) as file:
        return _part("memory", file)


def _part(name: str, arrays: Any) -> Any:
    keys = [f"{name}.{field}" for field in _fields(_PARTS[name])]
    return _PARTS[name](*(arrays[key] for key in keys)) if keys[0] in arrays else None


def _fields(kind: Any) -> list[str]:
    return list(getattr(kind, "_fields", None) or (field.name for field in fields(kind)))

"""A fit in a run folder: tables for people, and under `state/` an exact copy that edits cannot disturb."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from featurechoice.analysis.result import Fit
from featurechoice.data.folder import PathLike, read_json, reading, replacing, write_json
from featurechoice.data.tables import write_csv
from featurechoice.errors import InputError
from featurechoice.inference.options import FitOptions
from featurechoice.inference.state import Gaussian, Predictor
from featurechoice.runs import files

_TABLES = ("intervals", "features", "coefficients", "verdicts", "items", "ratings")
_PUBLISHED = {files.SCORES: "intervals", files.FEATURES: "features", files.COEFFICIENTS: "coefficients"}
_PLAIN = ("objective", "converged", "warnings", "diagnostics")


def import_arviz() -> Any:
    """ArviZ, without the notice of its own redesign that the 0.x line gives on import."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        import arviz
    return arviz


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
    arrays = fit._predictor._asdict() | ({} if fit._gaussian is None else fit._gaussian._asdict())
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
    predictor = Predictor(*(arrays[name] for name in Predictor._fields))
    gaussian = Gaussian(*(arrays[name] for name in Gaussian._fields)) if "weights" in arrays else None
    posterior = None
    if gaussian is None and predictor.scores.size:
        arviz = import_arviz()
        with reading(folder / files.POSTERIOR):
            posterior = arviz.from_netcdf(str(folder / files.POSTERIOR))
            posterior.load()
            posterior.close()
    return Fit(
        **{name: table(name) for name in _TABLES},
        components=table("components").set_index("item")["group"],
        options=FitOptions.from_json(saved["options"]),
        objective=saved["objective"],
        converged=saved["converged"],
        warnings=tuple(saved["warnings"]),
        diagnostics=saved["diagnostics"],
        posterior=posterior,
        _predictor=predictor,
        _gaussian=gaussian,
    )

"""Format 1's fitted state, read as today's. Its scores and intervals stay exactly as they were stored."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from featurechoice.data.cells import infer_numbers
from featurechoice.data.tables import read_table

_PREDICTOR = ("terms", "scores", "coefficients", "variances", "citation_rate", "custom_function")


def upgraded(
    state: Path, tables: dict[str, Any], old: dict[str, np.ndarray]
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Texts that were only rated had a table of their own. They join the others, with normal errors."""
    compared, width = tables["components"], old["scores"].shape[2]
    rated = tables["intervals"].iloc[:0]
    if (state / "rated.csv").exists():
        rated = infer_numbers(read_table(state / "rated.csv"), text=("item", "feature"))
    ids = rated["item"].unique()
    mean, se = (rated[name].to_numpy(float).reshape(len(ids), width) for name in ("score", "se"))
    intervals = pd.concat([tables["intervals"], rated], ignore_index=True)
    group = 1 if compared["group"].max() == 1 else 0
    tables = tables | {
        "intervals": intervals.assign(
            level=np.nan, level_lower=np.nan, level_upper=np.nan, contradicted=False
        ),
        "components": pd.concat(
            [compared, pd.DataFrame({"item": ids, "group": group})], ignore_index=True
        ).astype({"item": str, "group": int}),
    }

    def followed(array: np.ndarray, rest: np.ndarray) -> np.ndarray:
        return np.concatenate([array, np.broadcast_to(rest, (*array.shape[:-2], *mean.shape))], axis=-2)

    new = {f"predictor.{name}": old[name] for name in _PREDICTOR}
    # Its scores were moved after the fit, and the table has the ones that it reported.
    reported = intervals["score"].to_numpy().reshape(len(tables["components"]), width)
    scores = followed(old["scores"], mean)
    new |= {
        "predictor.scores": scores - scores.mean(axis=0) + reported,
        "predictor.variances": followed(old["variances"], se**2 * old["variances"].any()),
        "predictor.covariance": np.zeros((width, *[len(old["terms"])] * 2)),
        "predictor.shared": np.zeros(reported.shape),
    }
    if "weights" in old:
        new |= {f"gaussian.{name}": old[name] for name in ("first", "second", "meat")}
        new |= {
            "gaussian.weights": old["weights"][None],
            "gaussian.precision": followed(old["precision"], se**-2),
            "gaussian.loadings": followed(old["loadings"], 0 * se),
        }
    return tables, new

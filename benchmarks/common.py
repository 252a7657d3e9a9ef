"""What the statistical benchmarks share."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

import featurechoice as fc

DEGREES = (12, 20, 40)


def quiet_fit(verdicts: pd.DataFrame, **options: Any) -> tuple[Any, bool]:
    """The fit, and whether it warned about its intervals or its convergence."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        run = fc.fit(verdicts, **options)
    return run, any(issubclass(w.category, fc.IntervalWarning | fc.ConvergenceWarning) for w in caught)


def coverage(run: Any, truth: pd.DataFrame) -> np.ndarray:
    """Per kept feature, the share of true scores inside their intervals."""
    true = truth.loc[run.scores.index, run.scores.columns].to_numpy()
    lower, upper = (run.intervals[end].to_numpy().reshape(true.shape) for end in ("lower", "upper"))
    return ((lower <= true) & (true <= upper)).mean(axis=0)


def percent(values: Iterable[float]) -> str:
    """A mean share with its Monte Carlo standard error."""
    shares = 100 * np.array(list(values), float)
    return f"{shares.mean():.1f} ± {shares.std(ddof=1) / np.sqrt(len(shares)):.1f}"


def print_table(rows: Iterable[Mapping[str, Any]]) -> None:
    """Markdown, a row as soon as it is known."""
    for index, row in enumerate(rows):
        if not index:
            print("| " + " | ".join(row) + " |\n|" + "---|" * len(row))
        print("| " + " | ".join(map(str, row.values())) + " |", flush=True)
    print()

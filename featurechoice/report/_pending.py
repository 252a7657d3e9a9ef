"""Defaults for what a run does not offer yet."""

import numpy as np
import pandas as pd

from featurechoice.runs.run import Run


def column(run: Run, name: str) -> pd.Series:
    return run.intervals.get(name, pd.Series(np.nan, run.intervals.index))


def shared(run: Run) -> np.ndarray:
    return np.asarray(getattr(run, "shared_error", 0 * run.scores))

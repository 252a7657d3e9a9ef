"""Control of the false discovery rate, for the screen and for differences between groups."""

import pandas as pd

FALSE_DISCOVERY_RATE = 0.05


def q_values(p_values: pd.Series) -> pd.Series:
    """By Benjamini and Hochberg's procedure, among those that are not NaN.

    SciPy has it in `scipy.stats`, whose import would be a tenth of a small fit's command.
    """
    tested = p_values.dropna().astype(float).sort_values(ascending=False)
    return (tested * len(tested) / tested.rank(method="max")).cummin().reindex(p_values.index)

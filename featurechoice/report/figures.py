"""Numbers as the page prints them."""

from numbers import Integral, Real

import numpy as np
import pandas as pd


def cell(value: object) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, Real) and not isinstance(value, bool):
        return f"{value:,}" if isinstance(value, Integral) else f"{value:z.2f}"
    return str(value)


def percent(shares: pd.Series) -> pd.Series:
    return shares.map("{:.0%}".format, na_action="ignore")


def chance(log_odds: float) -> str:
    """As a percentage, which never claims certainty."""
    return f"{np.clip(0.5 + np.tanh(log_odds / 2) / 2, 0.01, 0.99):.0%}"


def intervals(
    table: pd.DataFrame, estimate: str = "estimate", prefix: str = "", form: str = "+z.2f"
) -> list[str]:
    """Each row's estimate with its bounds, which are the columns `prefix` + lower and upper."""
    rows = table[[estimate, f"{prefix}lower", f"{prefix}upper"]].to_numpy(float)
    bounds = ["" if np.isnan(low) else f" ({low:{form}} to {high:{form}})" for _, low, high in rows]
    return ["" if np.isnan(e) else f"{e:{form}}{ends}" for e, ends in zip(rows[:, 0], bounds, strict=True)]


def along(value: float, low: float, high: float) -> str:
    """How far a value lies from `low` to `high`, for a style."""
    return f"{np.clip(100 * (value - low) / (high - low or 1), 0, 100):.1f}%"

"""Whether a table of choices can tell a taste for the first position from a real difference."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from featurechoice.data.logs.columns import ORDER_KNOWN, SYSTEM
from featurechoice.inference.design.formulas import LOG_LENGTH

_LOPSIDED, _LEAST_TO_TELL = 4.0, 20  # standard errors; decisions
_NOT_ESTIMATED = "Position bias is not estimated: "


class Order(NamedTuple):
    """`term` is the position covariate. It can be there only to soak up a difference that is not reported."""

    term: np.ndarray
    identified: bool
    note: str = ""


def order_of(table: pd.DataFrame, about_items: pd.DataFrame) -> Order:
    known = (table.get(ORDER_KNOWN, pd.Series(1, table.index)) != 0).to_numpy()
    rows, none = table[known], np.zeros(len(table))
    if rows.empty:
        return Order(none, False, _NOT_ESTIMATED + "the log does not say which text the judge saw first.")
    winners = rows.loc[rows["overall"] != "tie", "overall"]
    if len(winners) >= _LEAST_TO_TELL and winners.nunique() == 1:
        cause = f"the {winners.iloc[0]} text wins every time, so the log seems to be sorted by winner."
        return Order(none, False, _NOT_ESTIMATED + cause)
    sides = [about_items.reindex(rows[side]).reset_index(drop=True) for side in ("first", "second")]
    if SYSTEM in about_items and about_items[SYSTEM].nunique() > 1:
        if not _follows_systems(sides[0][SYSTEM], sides[1][SYSTEM]):
            return Order(known * 1.0, True)
        cause = (
            f"the order follows the systems ({sides[0][SYSTEM].iloc[0]!r} always stands before "
            f"{sides[1][SYSTEM].iloc[0]!r}), so a better system cannot be told from a better position. "
            "Judge the pairs in both orders."
        )
        return Order(none, False, _NOT_ESTIMATED + cause)
    if rows["first"].isin(rows["second"]).any():
        return Order(known * 1.0, True)
    if LOG_LENGTH in about_items:
        gaps = (sides[0][LOG_LENGTH] - sides[1][LOG_LENGTH]).dropna()
        if len(gaps) >= _LEAST_TO_TELL and abs(gaps.mean()) > _LOPSIDED * gaps.sem():
            longer = "first" if gaps.mean() > 0 else "second"
            cause = f"the {longer} text tends to be the longer, so the order was not drawn by lot."
            return Order(known * 1.0, False, _NOT_ESTIMATED + cause)
    caveat = "No text is seen in both positions, so the position bias holds only if the order was random."
    return Order(known * 1.0, True, caveat)


def _follows_systems(first: pd.Series, second: pd.Series) -> bool:
    """Whether some strengths of the systems would give the first text the same lead in every comparison."""
    met = pd.DataFrame({"first": first, "second": second}).drop_duplicates()
    codes, names = pd.factorize(met.to_numpy().ravel())
    if len(names) > 1000:
        return False
    contrasts = np.eye(len(names) + 1)[:, :-1][codes].reshape(len(met), 2, -1)
    contrasts = contrasts[:, 0] - contrasts[:, 1]
    return bool(np.allclose(contrasts @ np.linalg.lstsq(contrasts, np.ones(len(met)))[0], 1))

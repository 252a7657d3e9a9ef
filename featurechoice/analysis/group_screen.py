"""Whether a column of the items, such as the system that wrote them, predicts a feature's winners.

Where each text is compared once, no text can be seen to win consistently, but a group of texts can.
"""

import numpy as np
import pandas as pd
from scipy import sparse, special

from featurechoice.data.verdicts import feature_columns, randomly_paired

MAX_GROUPS = 50
_LEAST_MEAN_SIZE = 5


def grouping_columns(items: pd.DataFrame | None) -> list[str]:
    """The columns that sort the items into a few groups."""
    if items is None:
        return []
    most = min(MAX_GROUPS, len(items) // _LEAST_MEAN_SIZE)
    others = items.columns.drop(["id", "text"], errors="ignore")
    return [name for name in others if 2 <= items[name].nunique() <= most]


def group_p_values(
    verdicts: pd.DataFrame, items: pd.DataFrame | None, *, position: bool = True
) -> pd.DataFrame:
    """By feature: the `column` that best predicts its winners, and a `p_value` that allows for that choice.

    `position` allows for a judge who favours a place. Without a column to try, the p-value is NaN.
    """
    features, verdicts = feature_columns(verdicts), randomly_paired(verdicts)
    signs = verdicts[features].fillna(0).to_numpy(np.int8)
    found = {}
    if items is not None and (columns := grouping_columns(items)):
        ends = np.array([pd.Index(items["id"]).get_indexer(verdicts[end]) for end in ("first", "second")])
        for name in columns:
            groups = np.r_[pd.factorize(items[name])[0], -1][ends]
            known = (groups >= 0).all(axis=0)
            if (known & (groups[0] != groups[1])).any():
                rows = (known & (wins != 0) for wins in signs.T)
                found[name] = [
                    _p_value(signs[cited, k], ends[:, cited], groups[:, cited], position)
                    for k, cited in enumerate(rows)
                ]
    if not found:
        return pd.DataFrame({"column": "", "p_value": np.nan}, index=features)
    table = pd.DataFrame(found, index=features)
    p_values = (table.min(axis="columns") * len(found)).clip(upper=1)
    return pd.DataFrame({"column": table.idxmin(axis="columns"), "p_value": p_values})


def _p_value(wins: np.ndarray, ends: np.ndarray, groups: np.ndarray, position: bool) -> float:
    """The score test of equal groups in a Bradley-Terry model.

    It is divided by the mean design effect, the factor by which comparisons that share a text raise the
    variance. So a few outstanding texts do not pass for a difference between their groups.
    """
    if not len(wins):
        return 1.0
    indicators = np.eye(groups.max() + 1)
    design, wins = indicators[groups[0]] - indicators[groups[1]], wins.astype(float)
    if position:
        design, wins = design - design.mean(axis=0), wins - wins.mean()
    sizes, directions = np.linalg.eigh(design.T @ design)
    seen = sizes > 1e-6
    if not seen.any() or not wins.any():
        return 1.0
    basis = design @ directions[:, seen] / np.sqrt(sizes[seen])
    explained = basis.T @ wins
    parts = basis * wins[:, None]
    pairs = np.unique(np.sort(ends, axis=0), axis=1, return_inverse=True)[1].ravel()
    first, second, pair = (
        sparse.csr_array((np.ones(len(wins)), (unit, np.arange(len(wins)))), (size, len(wins))) @ parts
        for unit, size in ((ends[0], ends.max() + 1), (ends[1], ends.max() + 1), (pairs, pairs.max() + 1))
    )
    shared = (np.sum((first + second) ** 2) - np.sum(pair**2)) / seen.sum()
    return float(special.chdtrc(seen.sum(), explained @ explained / max(shared, np.mean(wins**2))))

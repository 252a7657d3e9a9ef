"""Choose the fitted items that new ones are compared with."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from featurechoice.analysis.result import Fit

_LEVELS = np.linspace(0.02, 0.98, 25)


def choose_anchors(fit: "Fit", count: int, among: Sequence[str]) -> list[str]:
    """Items that between them come close to every level of every feature, preferring well measured ones."""
    scores, variances, spreads = _moments(fit)
    rows = np.sort(fit.scores.index.get_indexer(among))
    rows = rows[:: -(-len(rows) // 2000)]
    levels = np.quantile(scores[rows], _LEVELS, axis=0)
    distance = np.sqrt((scores[rows, None] - levels) ** 2 + variances[rows, None] / 10) / spreads
    nearest, chosen = np.full(levels.shape, np.inf), list[int]()
    for _ in range(min(count, len(rows))):
        left = np.minimum(distance, nearest).sum(axis=(1, 2))
        left[chosen] = np.inf
        chosen.append(int(left.argmin()))
        nearest = np.minimum(nearest, distance[chosen[-1]])
    return list(fit.scores.index[rows[chosen]])


def _moments(fit: "Fit") -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The fitted scores, their variances, and each feature's true spread between items."""
    scores = fit.scores.to_numpy()
    variances = fit.intervals["se"].to_numpy().reshape(scores.shape) ** 2
    return scores, variances, np.sqrt(scores.var(axis=0) + variances.mean(axis=0))


def groups_of_new_items(fit: "Fit", items: pd.DataFrame, within: str | None) -> dict[str, int]:
    """The fitted group that each new item shares its value of `within` with, where there is one."""
    if within is None or fit.items is None or within not in items or within not in fit.items:
        return {}
    values = fit.items.set_index("id")[within].reindex(fit.components.index)
    group = dict(zip(values.astype(str), fit.components, strict=True))
    found = zip(items["id"], items[within].astype(str), strict=True)
    return {item: group[value] for item, value in found if value in group}

"""Direct ratings as a second source: their scale, and how far the citations count beside them."""

import numpy as np
import pandas as pd

from featurechoice.inference.design.graph import Graph

# Citations count in full from these shares of cited winners that the ratings contradict, or call equal. A
# consistent simulated judge reaches them when noise, or rounding, leaves the ratings at about r = 0.9.
_CONTRADICTED, _TIED = 0.02, 0.15


def standardised(ratings: pd.DataFrame, ids: pd.Index, features: pd.Index, graph: Graph) -> np.ndarray:
    """Items by features, centred per component with unit spread. NaN where unrated or uninformative."""
    table = ratings.set_index("id").reindex(index=ids, columns=features).astype(float)
    table = table - table.groupby(graph.components).transform("mean")
    spread = (table**2).mean() ** 0.5
    return (table / spread.where(spread > 1e-9)).to_numpy()


def _shares(ratings: np.ndarray, verdict: np.ndarray, graph: Graph) -> np.ndarray:
    """Per feature, the shares of cited winners that the ratings rank higher, equal and lower."""
    lead = np.where(verdict != 0, verdict * (ratings[graph.first] - ratings[graph.second]), np.nan)
    counts = np.sum([lead > 0, lead == 0, lead < 0], axis=1)
    return counts / np.where(counts.any(axis=0), counts.sum(axis=0), np.nan)


def agreement(ratings: np.ndarray, verdict: np.ndarray, graph: Graph) -> np.ndarray:
    """Per feature, the share of cited winners that the ratings rank higher. Equal ratings count half."""
    higher, equal, _ = _shares(ratings, verdict, graph)
    return higher + equal / 2


def citation_trust(ratings: np.ndarray, verdict: np.ndarray, graph: Graph) -> np.ndarray:
    """Per feature, how much of what the comparisons add to the ratings is believed, from 0 to 1.

    Whether a judge mentions a feature also depends on how prominently a text displays it. Where every
    winner bears the ratings out, all that the comparisons add comes from such mentions, so it counts for
    little. The more often the winners contradict the ratings, the more there is to learn from them.
    """
    higher, equal, lower = _shares(ratings, verdict, graph)
    slip = 1 / np.maximum(np.count_nonzero(verdict, axis=0), 1)  # One contradiction may be the judge's own.
    shortfall = np.maximum((np.minimum(higher, lower) - slip) / _CONTRADICTED, equal / _TIED)
    return np.nan_to_num(np.minimum(shortfall, 1) ** 2, nan=1)

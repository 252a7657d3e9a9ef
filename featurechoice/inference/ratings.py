"""Direct ratings as a second source: their scale, and how far the citations count beside them."""

import numpy as np
import pandas as pd

from featurechoice.inference.graph import Graph

# The share of contradicted ratings from which citations count in full. A consistent judge contradicts
# ratings this often when they are about as accurate as comparisons are (r = 0.9).
_FULL_TRUST = 0.02
_LEAST_TRUST = 0.003  # enough to estimate gamma


def standardised(ratings: pd.DataFrame, ids: pd.Index, features: pd.Index, graph: Graph) -> np.ndarray:
    """Items by features, centred per component with unit spread. NaN where unrated or uninformative."""
    table = ratings.set_index("id").reindex(index=ids, columns=features).astype(float)
    table = table - table.groupby(graph.components).transform("mean")
    spread = (table**2).mean() ** 0.5
    return (table / spread.where(spread > 1e-9)).to_numpy()


def agreement(ratings: np.ndarray, verdict: np.ndarray, graph: Graph) -> tuple[np.ndarray, np.ndarray]:
    """Per feature, how many cited verdicts follow the ratings, and how many go against them."""
    product = verdict * (ratings[graph.first] - ratings[graph.second])
    return (product > 0).sum(axis=0), (product < 0).sum(axis=0)


def citation_trust(ratings: np.ndarray, verdict: np.ndarray, graph: Graph) -> np.ndarray:
    """Per feature, the weight of the citation channel, from 0 to 1.

    Whether a judge mentions a feature also depends on how prominently a text displays it. Where the
    winners bear the ratings out, that is all the citations can add, so they count for little. The more
    often the winners contradict the ratings, the more there is to learn from them.
    """
    follow, against = agreement(ratings, verdict, graph)
    share = np.minimum(follow, against) / np.maximum(follow + against, 1)
    return np.where(follow + against, np.clip((share / _FULL_TRUST) ** 2, _LEAST_TRUST, 1), 1)

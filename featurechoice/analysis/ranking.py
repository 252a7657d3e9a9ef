"""Ranks, and how uncertain they are."""

import numpy as np
import pandas as pd

from featurechoice.inference.posterior import Summary

_DRAWN_CELLS = 10_000_000


def ranks_within(draws: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Down each column, with 1 for the highest of each group."""
    return pd.DataFrame(draws).groupby(groups).rank(ascending=False).to_numpy()


def ranked(score: pd.Series, se: pd.Series, groups: pd.Series, seed: int = 0) -> pd.DataFrame:
    """The table of one quantity per item, whose errors are normal and independent."""
    count = int(np.clip(_DRAWN_CELLS // len(score), 40, 1000))
    summary = Summary.normal(score.to_numpy(), se.to_numpy())
    size = groups.map(groups.value_counts()).to_numpy()
    apart = summary.se * np.sqrt(size / np.maximum(size - 1, 1))  # centring a group has taken that much away
    draws = np.random.default_rng(seed).normal(summary.estimate, apart, (count, len(score))).T
    lower, upper = np.quantile(
        ranks_within(draws, groups.to_numpy()), [0.025, 0.975], axis=1, method="nearest"
    ).astype(int)
    rank = score.groupby(groups).rank(ascending=False, method="min").to_numpy(int)
    table = pd.DataFrame(
        dict(zip(("item", "score", "se", "lower", "upper"), (score.index, *summary), strict=True))
    )
    return table.assign(rank=rank, rank_lower=np.minimum(lower, rank), rank_upper=np.maximum(upper, rank))

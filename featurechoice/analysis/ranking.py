"""Ranks, and how uncertain they are."""

import numpy as np
import pandas as pd

from featurechoice.inference.posterior import Summary

_DRAWN_CELLS = 10_000_000


def ranks_within(draws: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Down each column, with 1 for the highest of each group."""
    ranks, in_order = np.empty(draws.shape[::-1], np.int32), np.sort(groups)
    places = np.arange(len(groups)) - np.searchsorted(in_order, in_order) + 1
    order = np.argsort(groups * (2.0 * np.ptp(draws) + 1) - draws.T, axis=1)
    np.put_along_axis(ranks, order, places, axis=1)
    return ranks.T


def rank_intervals(score: np.ndarray, draws: np.ndarray, groups: np.ndarray) -> dict[str, np.ndarray]:
    """Each item's rank in its group, which tied items share, and a 95% interval from (items, draws)."""
    rank = pd.Series(score).groupby(groups).rank(ascending=False, method="min").to_numpy(int)
    best, worst = np.quantile(ranks_within(draws, groups), [0.025, 0.975], axis=1, method="nearest")
    return {"rank": rank, "rank_lower": np.minimum(best, rank), "rank_upper": np.maximum(worst, rank)}


def ranked(score: pd.Series, se: pd.Series, groups: pd.Series, seed: int = 0) -> pd.DataFrame:
    """The table of one quantity per item, whose errors are normal and independent."""
    count = int(np.clip(_DRAWN_CELLS // len(score), 40, 1000))
    summary = Summary.normal(score.to_numpy(), se.to_numpy())
    size = groups.map(groups.value_counts()).to_numpy()
    apart = summary.se * np.sqrt(size / np.maximum(size - 1, 1))  # centring a group has taken that much away
    draws = np.random.default_rng(seed).normal(summary.estimate, apart, (count, len(score))).T
    columns = dict(zip(("item", "score", "se", "lower", "upper"), (score.index, *summary), strict=True))
    return pd.DataFrame(columns | rank_intervals(summary.estimate, draws, groups.to_numpy()))

"""Verdicts from the model, for planning a study and for checking a method against a known truth."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from featurechoice.analysis.prediction import VERDICTS, drawn_verdicts, pair_chances
from featurechoice.data.tables import Source
from featurechoice.data.verdicts import read_pairs
from featurechoice.errors import InputError
from featurechoice.model.channels.base import OFFSET
from featurechoice.model.channels.citation import Citation
from featurechoice.model.channels.winner import Winner
from featurechoice.model.density import Density, Pairs, Part, Seen
from featurechoice.model.numerics import log_two_cosh

PerFeature: TypeAlias = float | Sequence[float] | np.ndarray | pd.Series


class Simulation(NamedTuple):
    """A verdict table, and the centred scores that it was drawn from."""

    verdicts: pd.DataFrame
    scores: pd.DataFrame


def simulate(
    items: int = 200,
    features: int = 8,
    degree: int = 12,
    *,
    spread: PerFeature = 1.0,
    gamma: PerFeature = -2.0,
    position: PerFeature = 0.0,
    seed: int = 0,
) -> Simulation:
    """Normal scores, compared along random cycles through all items, `degree` times each."""
    if items < 2 or features < 1 or degree < 1:
        raise InputError("A simulation needs at least 2 items, 1 feature and degree 1.")
    rng = np.random.default_rng(seed)
    ids = pd.Index([f"item{i:0{len(str(items))}d}" for i in range(1, items + 1)], name="item")
    names = pd.Index([f"feature{k:0{len(str(features))}d}" for k in range(1, features + 1)], name="feature")
    scores = pd.DataFrame(rng.standard_normal((items, features)) * np.asarray(spread), ids, names)
    cycles = np.array([rng.permutation(items) for _ in range((degree + 1) // 2)])
    ends = np.stack([cycles.ravel(), np.roll(cycles, 1, axis=1).ravel()])
    ends = ends[:, np.r_[0 : degree // 2 * items, degree // 2 * items : ends.shape[1] : 2]]
    ends = rng.permuted(ends, axis=0)
    pairs = pd.DataFrame({"first": ids[ends[0]], "second": ids[ends[1]]})
    verdicts = simulate_verdicts(scores, pairs, gamma=gamma, position=position, seed=int(rng.integers(2**32)))
    return Simulation(verdicts, scores - scores.mean())


def simulate_verdicts(
    scores: pd.DataFrame,
    pairs: Source,
    *,
    gamma: PerFeature = -2.0,
    position: PerFeature = 0.0,
    citation_function: Callable[[Any], Any] | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """`pairs` with a verdict for each column of `scores` (items by features).

    `gamma` and `position` broadcast to comparisons by features, so a column of one value per pair plants a
    covariate effect.
    """
    table = read_pairs(pairs)
    first, second = (scores.index.get_indexer(table[end]) for end in ("first", "second"))
    if min(first.min(), second.min()) < 0:
        raise InputError("Every id in the pairs must be in the index of the scores.")
    values, shape = scores.to_numpy(float), (len(table), scores.shape[1])
    channels = Citation(citation_function or log_two_cosh, reads_total=False), Winner()
    density = Density((), tuple(Part(channel, ()) for channel in channels), ())
    seen = tuple(
        Seen(
            np.zeros(shape, np.int8),
            np.ones(shape, bool),
            {},
            {OFFSET: np.broadcast_to(np.asarray(offset, float), shape)},
            {},
        )
        for offset in (gamma, position)
    )
    chances = pair_chances(density, Pairs(first, second, seen), values, None, np.empty((0, shape[1])))
    verdicts = drawn_verdicts(chances[VERDICTS], np.random.default_rng(seed))
    return pd.concat(
        [table, pd.DataFrame(verdicts, columns=list(scores.columns), copy=False)], axis="columns"
    )

"""Choose the next round's pairs for their expected information."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from featurechoice.stages.plan import Pair

if TYPE_CHECKING:
    from featurechoice.analysis.result import Fit

_CANDIDATES_PER_ITEM = 40
_MOST_CANDIDATES = 400_000
_MOST_PER_ITEM = 3  # A pair's worth is judged alone, and falls once its items are in other pairs.


def adaptive_pairs(fit: "Fit", groups: Sequence[Sequence[str]], *, seed: int = 0) -> list[Pair]:
    """About one unused pair per item, each inside a group: the best of a random sample of candidates.

    An item that the fit has not seen has nothing to be judged by, so its pairs come first.
    """
    candidates = _candidates(groups, np.random.default_rng(seed))
    fitted = pd.MultiIndex.from_frame(fit.verdicts[["first", "second"]])
    index = pd.MultiIndex.from_frame(candidates)
    candidates = candidates[~index.isin(fitted) & ~index.swaplevel().isin(fitted)]
    known = candidates.isin(set(fit.scores.index)).all(axis="columns").to_numpy()
    worth = np.full(len(candidates), np.inf)
    if known.any():
        worth[known] = fit.expected_information(candidates[known])

    group_of = {item: number for number, group in enumerate(groups) for item in group}
    room, uses, chosen = [len(group) for group in groups], Counter[str](), []
    for one, other in candidates.to_numpy()[np.argsort(-worth, kind="stable")]:
        if room[group_of[one]] and max(uses[one], uses[other]) < _MOST_PER_ITEM:
            room[group_of[one]] -= 1
            uses.update((one, other))
            chosen.append((one, other))
    return _balanced(chosen, fit.verdicts)


def _candidates(groups: Sequence[Sequence[str]], rng: np.random.Generator) -> pd.DataFrame:
    """Distinct pairs in random order: neighbours on shuffled rings, which in a small group is every pair."""
    rings = int(np.clip(_MOST_CANDIDATES // sum(map(len, groups)), 4, _CANDIDATES_PER_ITEM))
    parts = []
    for group in groups:
        ring = rng.permutation(np.array(group, dtype=object))
        for step in range(1, min(rings, len(ring) // 2) + 1):
            count = step if 2 * step == len(ring) else len(ring)
            parts.append(np.c_[ring, np.roll(ring, -step)][:count])
    pairs = rng.permutation(np.concatenate(parts)) if parts else np.empty((0, 2))
    return pd.DataFrame(pairs, columns=["first", "second"], dtype=str)


def _balanced(pairs: Sequence[Pair], earlier: pd.DataFrame) -> list[Pair]:
    """Show first whichever item has so far been first less often."""
    lead = Counter(earlier["first"])
    lead.subtract(earlier["second"])
    ordered = []
    for pair in pairs:
        first, second = sorted(pair, key=lead.__getitem__)
        lead[first] += 1
        lead[second] -= 1
        ordered.append((first, second))
    return ordered

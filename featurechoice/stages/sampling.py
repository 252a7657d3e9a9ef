"""Which texts and phrases to read, where there are too many to read them all."""

import hashlib
import random
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

_POOL = 3000
_BUCKETS = 2**18
_BYTES_READ = 3000
_STEADYING = 50  # Added to each text's count of runs, or a text of one odd word would always win.


def sample_of(ids: Iterable[str], size: int, seed: int | str) -> list[str]:
    """A random sample that a larger one contains, and that added items disturb as little as can be."""
    return sorted(ids, key=lambda item: hashlib.sha256(f"{seed} {item}".encode()).digest())[:size]


def varied_sample(texts: Mapping[str, str], size: int, seed: int | str) -> list[str]:
    """Ids that alternate between a random text and the one with the most wording that none before it has.

    The random half stands for the corpus, and the other half reaches its corners. The work is bounded,
    because both come from a random pool.
    """
    pool = sample_of(texts, max(_POOL, size), seed)
    if not 0 < size <= _POOL or not pool:
        return pool[:size]
    runs = [_runs(texts[item]) for item in pool]
    owners = np.repeat(np.arange(len(pool)), list(map(len, runs)))
    order = np.argsort(everything := np.concatenate(runs), kind="stable")
    owners, starts = owners[order], np.searchsorted(everything[order], np.arange(_BUCKETS + 1))
    new = np.array(list(map(len, runs)), float)
    length, seen, chosen = new + _STEADYING, np.zeros(_BUCKETS, bool), []
    for turn in range(min(size, len(pool))):
        position = int(np.argmax(new / length if turn % 2 else np.isfinite(new)))
        chosen.append(pool[position])
        fresh = runs[position][~seen[runs[position]]]
        seen[fresh] = True
        holders = [owners[starts[run] : starts[run + 1]] for run in fresh]
        new -= np.bincount(np.concatenate([owners[:0], *holders]), minlength=len(pool))
        new[position] = -np.inf
    return chosen


def commonest_and_rare(phrases: Sequence[str], most: int) -> list[str]:
    """The first of the phrases, and a sample of the rare ones, which in some corpora carry most mentions."""
    if len(phrases) <= most:
        return list(phrases)
    return [*phrases[: most // 2], *random.Random(0).sample(phrases[most // 2 :], most // 2)]


def _runs(text: str) -> np.ndarray:
    """A text's distinct runs of four bytes, hashed. They need neither a language nor spaces between words."""
    data = np.frombuffer(text.lower().encode()[:_BYTES_READ].ljust(4), np.uint8).astype(np.uint32)
    runs = data[:-3] << 24 | data[1:-2] << 16 | data[2:-1] << 8 | data[3:]
    return np.unique(runs * np.uint32(2654435761) >> 14)

"""Which texts to read first."""

import hashlib
from collections.abc import Iterable, Mapping

import numpy as np

_POOL = 3000
_BUCKETS = 4096
_BYTES_READ = 6000


def sample_of(ids: Iterable[str], size: int, seed: int | str) -> list[str]:
    """A random sample that a larger one contains, and that added items disturb as little as can be."""
    return sorted(ids, key=lambda item: hashlib.sha256(f"{seed} {item}".encode()).digest())[:size]


def varied_sample(texts: Mapping[str, str], size: int, seed: int | str) -> list[str]:
    """Ids that alternate between a random text and the one least like any chosen so far.

    The random half stands for the corpus, and the other half reaches its corners. The work is bounded,
    because both come from a random pool.
    """
    pool = sample_of(texts, max(_POOL, size), seed)
    if len(pool) < 3 or size > _POOL:
        return pool[:size]
    vectors = _fingerprints([texts[item] for item in pool])
    likeness, chosen = np.zeros(len(pool)), []
    for turn in range(min(size, len(pool))):
        position = int(np.argmin(likeness if turn % 2 else np.isinf(likeness)))
        chosen.append(pool[position])
        likeness = np.maximum(likeness, (vectors @ vectors[position]).round(4))
        likeness[position] = np.inf
    return chosen


def _fingerprints(texts: list[str]) -> np.ndarray:
    """Unit vectors of hashed four-byte runs, which need neither a language nor spaces between words.

    They are centred, or else the shortest texts would always seem the least like the rest.
    """
    counts = np.zeros((len(texts), _BUCKETS), np.float32)
    for row, text in zip(counts, texts, strict=True):
        data = np.frombuffer(text.lower().encode()[:_BYTES_READ].ljust(4), np.uint8).astype(np.uint32)
        runs = data[:-3] << 24 | data[1:-2] << 16 | data[2:-1] << 8 | data[3:]
        row[:] = np.bincount(runs * np.uint32(2654435761) >> 20, minlength=_BUCKETS)
    shares = np.sqrt(counts / counts.sum(axis=1, keepdims=True))
    shares -= shares.mean(axis=0)
    return shares / np.linalg.norm(shares, axis=1, keepdims=True).clip(1e-9)

"""What the words alone say: which phrases are wordings of one another, and in which direction."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from featurechoice.stages.embed import embed

_MOST_UNITS = 600
_OWN_UNIT_FROM = 4  # mentions
_SAME_WORDING, _PART_MATCH, _NEW_TOPIC = 0.8, 0.6, 0.5  # cosines
_AND = re.compile(r",? and |,? plus ")

# Embeddings put "spelling errors" beside "accurate spelling". These words give a first guess at the
# direction, which the verdicts overrule wherever a phrase is common enough.
_LESS = re.compile(
    r"\b(lack\w*|absen\w+|missing|omitted|no|not|without|less|fewer|limited|free of)\b|-free\b"
)
_FLAW = re.compile(
    r"\b(errors?|mistakes?|faults?|flaws?|problems|issues|typos|poor\w*|weak\w*|bad\w*|worse|wrong|broken"
    r"|awkward\w*|vague\w*|confus\w+|off-topic|mis(us|spel|plac|lead)\w+|dis(organi|joint|connect)\w+"
    r"|un(clear|support|focus|develop|derdevelop|natural|grammat|relat|structur|convinc|help|profession)\w*"
    r"|in(accura|correct|consisten|coheren|complete|formal)\w*|irrelevan\w+|illogical|imprecis\w+)\b"
)


@dataclass(frozen=True)
class Wordings:
    """Phrases gathered into at most 600 units, so that merging costs the same however many they are."""

    vectors: np.ndarray  # by phrase
    leaders: list[int]  # by unit: the phrase that stands for it
    leanings: np.ndarray  # by unit: -1 where its leader names a flaw or a lack
    unit: np.ndarray  # by phrase
    direction: np.ndarray  # by phrase, relative to its unit
    parts: dict[int, list[tuple[int, int]]]  # for "degree and certifications": each part's unit and direction


def wordings(phrases: Sequence[str], mentions: np.ndarray) -> Wordings:
    """`phrases` come commonest first."""
    vectors, leanings = embed(phrases), np.array([_leaning(phrase) for phrase in phrases])
    compound = np.array([bool(_AND.search(phrase)) for phrase in phrases])
    leaders = _leaders(vectors, mentions, compound)
    unit = (vectors @ vectors[leaders].T).argmax(axis=1)
    unit[leaders] = range(len(leaders))
    split = [
        (p, part) for p in np.setdiff1d(np.flatnonzero(compound), leaders) for part in _AND.split(phrases[p])
    ]
    parts = defaultdict(list)
    if split:
        for (p, part), cosines in zip(
            split, embed([part for _, part in split]) @ vectors[leaders].T, strict=True
        ):
            if cosines[best := cosines.argmax()] > _PART_MATCH:
                parts[p].append((best, _leaning(part) * leanings[leaders[best]]))
    return Wordings(
        vectors, leaders, leanings[leaders], unit, leanings * leanings[leaders][unit], dict(parts)
    )


def _leaning(phrase: str) -> int:
    return (-1 if _LESS.search(phrase) else 1) * (-1 if _FLAW.search(phrase) else 1)


def _leaders(vectors: np.ndarray, mentions: np.ndarray, compound: np.ndarray) -> list[int]:
    """The common phrases, then any unlike those so far. The bar rises as the room runs out."""
    leaders = list(np.flatnonzero((mentions >= _OWN_UNIT_FROM) & ~compound)[: _MOST_UNITS * 2 // 3]) or [0]
    nearest = (vectors @ vectors[leaders].T).max(axis=1)
    for p in np.argsort(compound, kind="stable"):
        crowding = len(leaders) / _MOST_UNITS
        bar = _NEW_TOPIC if compound[p] else _SAME_WORDING - (_SAME_WORDING - _NEW_TOPIC) * crowding**2
        if crowding < 1 and nearest[p] < bar:
            leaders.append(p)
            nearest = np.maximum(nearest, vectors @ vectors[p])
    return sorted(leaders)

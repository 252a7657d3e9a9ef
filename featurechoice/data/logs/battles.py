"""What every layout of log comes down to: two answers to a prompt, and which one won."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from featurechoice.data.cells import cell_text, clean_text, is_marker


class Answer(NamedTuple):
    system: str | None
    text: str | None


class Battle(NamedTuple):
    """`first` is the answer that the judge saw first, if `order_known`. `winner` is None for an error."""

    prompt: str | None
    first: Answer
    second: Answer
    winner: str | None
    order_known: bool = True
    question: str | None = None  # the log's own id for the prompt
    judge: str | None = None
    reason: str | None = None

    def swapped(self) -> "Battle":
        winner = {"first": "second", "second": "first"}.get(self.winner or "", self.winner)
        return self._replace(first=self.second, second=self.first, winner=winner)


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def label(row: Mapping[str, Any], key: str) -> str | None:
    """A name or a number, or None where the cell is empty."""
    text = cell_text(row.get(key)).strip()
    return None if is_marker(text) else text


def plain(value: Any) -> str:
    """A text, which some tools save as a list of parts."""
    if isinstance(value, list | tuple | np.ndarray):
        return "\n".join(filter(None, map(plain, value)))
    if isinstance(value, Mapping):
        return plain(value.get("text") or value.get("content"))
    return clean_text(value)


def joined(turns: Sequence[str]) -> str:
    """One side's turns in a conversation, as one text."""
    return "\n\n".join(text if not turn else f"[Turn {turn + 1}]\n{text}" for turn, text in enumerate(turns))

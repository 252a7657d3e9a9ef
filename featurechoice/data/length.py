"""The one measure of a text's length: its words, in any script."""

import re

import pandas as pd

# Scripts that put no spaces between words, each with a round figure for its characters per word. Length
# enters a fit as a logarithm, so the figure matters only between texts in different scripts.
_UNSPACED = {
    "\u3005\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af": 1.5,  # Han
    "\u3040-\u30ff\uff66-\uff9f": 2.0,  # Kana
    "\u0e00-\u0eff\u0f00-\u0fff\u1000-\u109f\u1780-\u17ff": 5.0,  # Thai, Lao, Tibetan, Myanmar, Khmer
}
_RUNS = [(re.compile(f"[{script}]+"), per_word) for script, per_word in _UNSPACED.items()]
_ANY_RUN = re.compile(f"[{''.join(_UNSPACED)}]+")


def word_count(text: str) -> float:
    """The words between spaces, plus an estimate from the characters of scripts that use no spaces."""
    if text.isascii() or not _ANY_RUN.search(text):
        return float(len(text.split()))
    spaced = sum(any(map(str.isalnum, piece)) for piece in _ANY_RUN.sub(" ", text).split())
    return spaced + sum(sum(map(len, run.findall(text))) / per_word for run, per_word in _RUNS)


def word_counts(texts: pd.Series) -> pd.Series:
    """`word_count` of each text, NaN where a text is unknown. An empty text counts 0."""
    counts = [word_count(text) if isinstance(text, str) else None for text in texts]
    return pd.Series(counts, index=texts.index, dtype=float)

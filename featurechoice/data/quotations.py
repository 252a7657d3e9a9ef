"""Find a quotation in the text that it is said to come from."""

import re
from functools import lru_cache

_MARKS = "\"'\u201c\u201d\u2018\u2019\u201e\u00ab\u00bb`"
_DASHES = "-\u2010\u2011\u2012\u2013\u2014"
# One character for one, so that a position in the folded text is a position in the text.
_ALIKE = str.maketrans(dict.fromkeys(_MARKS, "'") | dict.fromkeys(_DASHES, "-") | {"\u0130": "i"})
_SPACE = re.compile(r"\s+")
_UNSPACED = 0x0E00  # From Thai on, many scripts put no spaces between words.


def locate(quote: str, text: str) -> tuple[int, int] | None:
    """Where `quote` first stands in `text`, so that `text[start:end]` is the author's own spelling of it.

    Case, spacing, the style of quotation marks and dashes, and marks or stops around the whole quotation may
    differ. Nothing else may, and a word is never cut: "safe" is not found in "unsafe".
    """
    wanted, folded = _fold(quote).strip("'.,;:\u2026 \t\r\n").split(), _fold(text)
    start = folded.find(wanted[0]) if wanted else -1
    while start >= 0:
        end = _end_of(wanted, folded, start)
        if end and not _inside_word(folded, start) and not _inside_word(folded, end):
            return start, end
        start = folded.find(wanted[0], start + 1)
    return None


@lru_cache(maxsize=8)  # A text is usually searched many times running.
def _fold(text: str) -> str:
    return text.translate(_ALIKE).lower()


def _end_of(words: list[str], text: str, start: int) -> int | None:
    """Where the words end, if the text goes on with them after the first, which stands at `start`."""
    end = start + len(words[0])
    for word in words[1:]:
        space = _SPACE.match(text, end)
        if not space or not text.startswith(word, space.end()):
            return None
        end = space.end() + len(word)
    return end


def _inside_word(text: str, position: int) -> bool:
    return 0 < position < len(text) and all(
        c.isalnum() and ord(c) < _UNSPACED for c in text[position - 1 : position + 1]
    )

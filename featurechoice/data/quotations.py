"""Find a quotation in the text that it is said to come from."""

import re

_MARKS = "\"'\u201c\u201d\u2018\u2019\u201e\u00ab\u00bb`"
_DASHES = "-\u2010\u2011\u2012\u2013\u2014"
# One character for one, so that a position in the folded text is a position in the text.
_ALIKE = str.maketrans(dict.fromkeys(_MARKS, "'") | dict.fromkeys(_DASHES, "-") | {"\u0130": "i"})
_UNSPACED = 0x0E00  # From Thai on, many scripts put no spaces between words.


def locate(quote: str, text: str) -> tuple[int, int] | None:
    """Where `quote` first stands in `text`, so that `text[start:end]` is the author's own spelling of it.

    Case, spacing, the style of quotation marks and dashes, and marks or stops around the whole quotation may
    differ. Nothing else may, and a word is never cut: "safe" is not found in "unsafe".
    """
    wanted, folded = _fold(quote).strip("'.,;:\u2026 \t\r\n").split(), _fold(text)
    if not wanted or not all(word in folded for word in wanted):
        return None
    for match in re.finditer(r"(?=(" + r"\s+".join(map(re.escape, wanted)) + "))", folded):
        start, end = match.span(1)
        if not _inside_word(folded, start) and not _inside_word(folded, end):
            return start, end
    return None


def _fold(text: str) -> str:
    return text.translate(_ALIKE).lower()


def _inside_word(text: str, position: int) -> bool:
    return 0 < position < len(text) and all(
        c.isalnum() and ord(c) < _UNSPACED for c in text[position - 1 : position + 1]
    )

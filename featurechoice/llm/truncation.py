"""Tells from a reply's token count that the server dropped part of the prompt, as some do in silence."""

import re

from featurechoice.llm.prices import listing
from featurechoice.llm.request import Request

PROMPT_CUT = "the server cut the prompt, which is longer than its context"
_SMALLEST_CONTEXT = 120  # A lower count is a placeholder.
# Tokenizers split text at least this finely: words, runs of punctuation, and a few Chinese characters.
_PIECE = re.compile(r"[\u2e80-\ud7ff]{1,3}|\w{1,24}|[^\w\s]+")


def prompt_was_cut(request: Request, counted: int) -> bool:
    """Whether the count is below any that the prompt can have, or sits on the round size of a context.

    The second may be chance. The request is then asked again with a note, which moves a true count off
    the round number and leaves a cut one on it.
    """
    if counted < _SMALLEST_CONTEXT:
        return False
    text = "\n".join(message["content"] for message in request.prompt())
    if 5 * counted < len(text) and counted < 0.85 * len(_PIECE.findall(text)):
        return True
    is_round = counted % 512 in (0, 511) and 4.1 * counted < len(text.encode())
    return is_round and not listing(request.model)

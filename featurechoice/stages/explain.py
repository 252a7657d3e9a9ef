"""Ask, in one call per text, which of its passages bear on each feature, and keep those that it really has.

The model is not told the scores. So it cannot bend its reading to fit them, and a refit needs no new call.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel

from featurechoice.llm import Request
from featurechoice.stages.panel import ModelPanel
from featurechoice.stages.prompting import fence, numbered, numbered_schema, one_line, quoted_from

STAGE = "explain"
_TOKENS_PER_FEATURE = 80


class Reading(BaseModel):
    quotes: list[str]
    note: str


def explanation_requests(
    panel: ModelPanel, texts: Mapping[str, str], guides: Mapping[str, str]
) -> list[Request]:
    """`texts` are by id, as the judge is shown them."""
    listing = numbered(guides, "f")
    return [
        Request(
            panel.prompts.messages(STAGE, fence("text", text), features=listing),
            numbered_schema("Readings", len(guides), Reading),
            panel.judges[0],
            label=f"item {item}",
            about=[item],
            answer_tokens=_TOKENS_PER_FEATURE * len(guides),
        )
        for item, text in texts.items()
    ]


def explanations(
    panel: ModelPanel, texts: Mapping[str, str], guides: Mapping[str, str]
) -> Iterator[dict[str, Any]]:
    """A row per verified passage, or one with an empty quote where a feature has none."""
    answers = panel.ask_within_budget(STAGE, explanation_requests(panel, texts, guides))
    for (item, text), answer in zip(texts.items(), answers, strict=True):
        if answer is None:
            continue
        for feature, (_, reading) in zip(guides, answer, strict=True):
            found = [quoted_from(text, words) for words in reading.quotes if words.strip()]
            about = {"note": one_line(reading.note), "unverified": found.count(None)}
            for quote in dict.fromkeys(filter(None, found)) or [""]:
                yield {"item": item, "feature": feature, "quote": quote, **about}

"""Read a few texts side by side for attributes that no comparison has named. Only runs of format 1 do."""

from collections.abc import Mapping, Sequence

from pydantic import BaseModel

from featurechoice.llm import Request
from featurechoice.stages.prompting import Prompts, fence, numbered

TEXTS_PER_CALL = 8
_CHARACTERS_PER_CALL = 24_000


class Candidates(BaseModel):
    attributes: list[str]


def survey_requests(
    texts: Sequence[str], known: Mapping[str, str], prompts: Prompts, model: str
) -> list[Request[Candidates]]:
    """Long texts go fewer to a call, down to the two that a comparison has to fit anyway."""
    longest = max(map(len, texts), default=1)
    size = min(max(_CHARACTERS_PER_CALL // longest, 2), TEXTS_PER_CALL)
    return [
        Request(
            prompts.messages(
                "survey",
                "\n\n".join(fence("text", text) for text in texts[start : start + size]),
                features=numbered(known),
            ),
            Candidates,
            model,
            label=f"the sample of texts from {start + 1}",
            answer_tokens=60,
            check=_check,
        )
        for start in range(0, len(texts) - 1, size)
    ]


def _check(answer: Candidates) -> None:
    if not all(0 < len(phrase.strip()) <= 200 for phrase in answer.attributes):
        raise ValueError("each attribute must be a phrase of a few words")

"""Ask a judge how two texts differ: openly, apart from the known features, or on fixed features."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from pydantic import BaseModel

from featurechoice.data.rationales import Rationale
from featurechoice.llm import Request
from featurechoice.stages.prompting import Prompts, fence, numbered, quoted_from


# An answer's schema is part of its key in the store, so any change to these classes orphans paid answers.
class Difference(BaseModel):
    feature: str
    winner: Literal["first", "second"]
    evidence: str | None = None


class Differences(BaseModel):
    differences: list[Difference]


class DifferencesAndChoice(Differences):
    overall: Literal["first", "second", "tie"] | None = None


class Sides(BaseModel):
    first: list[int]
    second: list[int]


class SidesAndChoice(Sides):
    overall: Literal["first", "second", "tie"] | None = None


@dataclass(frozen=True)
class Question:
    """A comparison to be made. `features` are those excluded in a second look, or those asked about.

    With `choose`, a question on fixed features also asks which text is stronger overall.
    """

    first: str
    second: str
    judge: str
    mode: Literal["open", "second_look", "asked"] = "open"
    features: Mapping[str, str] | None = None
    round: str = "random"
    choose: bool = False

    def request(self, texts: Mapping[str, str], prompts: Prompts) -> Request:
        body = f"{fence('first', texts[self.first])}\n\n{fence('second', texts[self.second])}"
        features = self.features or {}
        asked = ("check", SidesAndChoice) if self.choose else ("verify", Sides)
        name, schema, tokens = {
            "open": ("compare", DifferencesAndChoice, 250),
            "second_look": ("second_look", Differences, 100),
            "asked": (*asked, 15 + 3 * len(features)),
        }[self.mode]
        return Request(
            prompts.messages(name, body, features=numbered(features)),
            schema,
            self.judge,
            label=f"items {self.first} and {self.second}",
            about=(self.first, self.second),
            answer_tokens=tokens,
            check=partial(_check_sides, len(features)) if self.mode == "asked" else check_phrases,
        )

    def rationale(self, answer: Any, texts: Mapping[str, str] | None = None) -> Rationale:
        """The record of an answer. Without one it has no differences, which makes the comparison missing.

        Given the texts, its evidence is looked up in them.
        """
        names = list(self.features or ())
        found: Any = None
        if isinstance(answer, Sides):
            sides = {"first": answer.first, "second": answer.second}.items()
            found = [{"feature": names[n - 1], "winner": side} for side, ns in sides for n in sorted(set(ns))]
        elif answer is not None:
            shown = {"first": texts[self.first], "second": texts[self.second]} if texts else {}
            found = [_with_source(difference, shown) for difference in answer.differences]
        return Rationale(
            first=self.first,
            second=self.second,
            judge=self.judge,
            round=self.round,
            mode=self.mode,
            asked=names if self.mode == "asked" else None,
            excluded=names if self.mode == "second_look" else None,
            differences=found,
            overall=getattr(answer, "overall", None),
        )


def questions(pairs: Iterable[Sequence[str]], judges: Sequence[str], **kind: Any) -> list[Question]:
    """Share pairs among judges by the ids alone, so that a pair keeps its judge when the design grows."""
    return [
        Question(first, second, judges[zlib.crc32(f"{first}\n{second}".encode()) % len(judges)], **kind)
        for first, second in pairs
    ]


def _with_source(difference: Difference, shown: Mapping[str, str]) -> dict[str, Any]:
    """Tie the evidence to the text that holds it, which is the winner where both do."""
    for side in sorted(shown, key=lambda side: side != difference.winner):
        if passage := quoted_from(shown[side], difference.evidence):
            return difference.model_dump() | {"evidence": passage, "quoted": side}
    return difference.model_dump()


def check_phrases(answer: Differences) -> None:
    if not all(0 < len(difference.feature.strip()) <= 200 for difference in answer.differences):
        raise ValueError("each feature must be a phrase of a few words")


def _check_sides(count: int, answer: Sides) -> None:
    if not all(1 <= number <= count for number in answer.first + answer.second):
        raise ValueError(f"features are numbered from 1 to {count}")
    if both := set(answer.first) & set(answer.second):
        raise ValueError(f"feature {min(both)} is under both first and second")

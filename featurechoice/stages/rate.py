"""Rate one text by the guides, in one call."""

import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Annotated, Any, Literal

import pandas as pd
from pydantic import BaseModel, Field, create_model

from featurechoice.data.guides import wording_of
from featurechoice.llm import Request
from featurechoice.stages.panel import ModelPanel
from featurechoice.stages.prompting import fence, numbered, one_line, quoted_from

MOST_QUOTES = 3
MOST_NOTES = 2
TOKENS_PER_MARK = 6
Part = Literal["overall", "quotes", "notable"]
EVERYTHING: tuple[Part, ...] = ("overall", "quotes", "notable")
TOKENS_PER_PART = {"overall": 5, "quotes": 65, "notable": 25}


class Quote(BaseModel):
    feature: int
    quote: str


class Notable(BaseModel):
    attribute: str
    quote: str | None = None


_FIELDS: dict[str, Any] = {
    "overall": (float | None, None),
    "quotes": (list[Quote], []),
    "notable": (list[Notable], []),
}


@dataclass(frozen=True, slots=True)
class TextRating:
    """One answer. `quotes` are by feature and `notable` by attribute; every passage stands in the text."""

    item: str
    repeat: int
    rater: str
    marks: dict[str, float]
    quotes: dict[str, str] = field(default_factory=dict)
    notable: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class RatingSheet:
    """What one call asks of a text: a mark for each of `guides`, and the other `parts` of an answer.

    A repeat lists the features in a new order and goes to the next judge. Within a repeat one judge rates
    every text, since judges use the scale differently.
    """

    guides: Mapping[str, str]
    repeat: int = 0
    parts: Sequence[Part] = EVERYTHING

    @cached_property
    def order(self) -> list[str]:
        names = list(self.guides)
        return random.Random(self.repeat).sample(names, len(names)) if self.repeat else names

    @cached_property
    def _listing(self) -> str:
        return numbered({name: self.guides[name] for name in self.order}, "f")

    def request(self, panel: ModelPanel, item: str, text: str) -> Request:
        name = "RepeatedRatings" if self.repeat else "Ratings"
        return Request(
            panel.prompts.messages("rate", fence("text", text), features=self._listing),
            _schema(name, len(self.guides), tuple(self.parts), panel.prompts.format),
            self._rater(panel),
            replicate=self.repeat,
            label=f"item {item}",
            about=(item,),
            answer_tokens=10
            + TOKENS_PER_MARK * len(self.guides)
            + sum(TOKENS_PER_PART[p] for p in self.parts),
            check=_check_range,
        )

    def rating(self, panel: ModelPanel, item: str, text: str, answer: Any) -> TextRating:
        marks = {name: getattr(answer, f"f{number}") for number, name in enumerate(self.order, 1)}
        if getattr(answer, "overall", None) is not None:
            marks["overall"] = answer.overall
        quotes = {
            self.order[found.feature - 1]: passage
            for found in getattr(answer, "quotes", ())[:MOST_QUOTES]
            if 1 <= found.feature <= len(self.order) and (passage := quoted_from(text, found.quote))
        }
        notable = {
            attribute: quoted_from(text, found.quote) or ""
            for found in getattr(answer, "notable", ())[:MOST_NOTES]
            if (attribute := one_line(found.attribute)[:100])
        }
        return TextRating(item, self.repeat, self._rater(panel), marks, quotes, notable)

    def _rater(self, panel: ModelPanel) -> str:
        return panel.judges[self.repeat % len(panel.judges)]


def ask_ratings(
    panel: ModelPanel, stage: str, planned: Sequence[tuple[str, RatingSheet]], texts: Mapping[str, str]
) -> list[TextRating]:
    """The ratings of each item on its sheet, without those that got no answer."""
    answers = panel.ask_within_budget(stage, [sheet.request(panel, i, texts[i]) for i, sheet in planned])
    return [
        sheet.rating(panel, item, texts[item], answer)
        for (item, sheet), answer in zip(planned, answers, strict=True)
        if answer is not None
    ]


def ratings_table(
    ratings: Iterable[TextRating], items: Iterable[str], features: Iterable[str]
) -> pd.DataFrame:
    """A row for each item and repeat, with `rater` where there are several, and `overall` where it was asked.

    An item that has no rating has an empty row.
    """
    place = {item: number for number, item in enumerate(items)}
    rows: dict[tuple[int, int], dict[str, Any]] = {
        (0, number): {"id": item} for item, number in place.items()
    }
    for rating in ratings:
        row = rows.setdefault((rating.repeat, place[rating.item]), {"id": rating.item})
        row.update(rating.marks, rater=rating.rater)
    table = pd.DataFrame([rows[key] for key in sorted(rows)], columns=["id", "rater", *features, "overall"])
    unused = {"rater": table["rater"].nunique() < 2, "overall": table["overall"].isna().all()}
    table = table.drop(columns=[name for name in unused if unused[name]])
    return table.astype(dict.fromkeys(table.columns.drop(["id", "rater"], errors="ignore"), float))


def rate(panel: ModelPanel, texts: Mapping[str, str], guides: pd.DataFrame, repeats: int = 1) -> pd.DataFrame:
    """The table of every text's ratings on all the guides, from 0 to 10."""
    planned = [(item, sheet) for sheet in _sheets(panel, guides, repeats) for item in texts]
    return ratings_table(ask_ratings(panel, "rate", planned, texts), texts, guides["feature"])


def rating_requests(
    panel: ModelPanel, texts: Mapping[str, str], guides: pd.DataFrame, repeats: int = 1
) -> list[Request]:
    """The requests that `rate` makes."""
    return [
        sheet.request(panel, *pair) for sheet in _sheets(panel, guides, repeats) for pair in texts.items()
    ]


def _sheets(panel: ModelPanel, guides: pd.DataFrame, repeats: int) -> list[RatingSheet]:
    """Format 1 asked for marks alone, and for the features of each `call` apart."""
    if panel.prompts.format == 1:
        calls = [wording_of(part) for _, part in guides.groupby("call")]
        return [RatingSheet(wording, repeat, ()) for repeat in range(repeats) for wording in calls]
    return [RatingSheet(wording_of(guides), r, ("overall",) if r else EVERYTHING) for r in range(repeats)]


@cache
def _schema(name: str, count: int, parts: tuple[Part, ...], format: int) -> type[BaseModel]:
    """One required field per feature, so that a skipped feature cannot shift the others.

    The range is checked apart, because stating it for every field costs more tokens than the marks do.
    """
    mark: Any = Annotated[float, Field(ge=0, le=10)] if format == 1 else float
    fields: dict[str, Any] = {f"f{number}": (mark, ...) for number in range(1, count + 1)}
    fields |= {part: _FIELDS[part] for part in parts}
    return create_model(name, **fields)


def _check_range(answer: BaseModel) -> None:
    for name, value in answer:
        if isinstance(value, float) and not 0 <= value <= 10:
            raise ValueError(f"{name} must be from 0 to 10")

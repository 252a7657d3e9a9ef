"""Which texts are rated on which features. No text is rated twice by the same guide unless that is meant.

The folder remembers each sheet with the items that got it. So a feature that joins late, or a guide that the
user edits, costs a short call for the texts rated before, and nothing extra for those rated after.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from featurechoice.pipeline.discovery.state import Discovery, together
from featurechoice.runs import files
from featurechoice.runs.sources import update_table
from featurechoice.stages.rate import EVERYTHING, Part, RatingSheet, TextRating, ask_ratings, ratings_table

SHEETS = "rating sheets"
Sheet = dict[str, Any]
"""As recorded: `stage`, `items`, and the `guides`, `repeat` and `parts` of a `RatingSheet`."""


@dataclass
class RunRatings:
    run: Discovery
    _answers: dict[int, list[TextRating]] = field(default_factory=dict)

    @property
    def sheets(self) -> list[Sheet]:
        return self.run.folder.decisions.get(SHEETS, [])

    @property
    def rated(self) -> list[str]:
        """The texts that are on a sheet."""
        listed = {item for sheet in self.sheets for item in sheet["items"]}
        return [item for item in self.run.texts if item in listed]

    def lacking(
        self,
        items: Iterable[str],
        guides: Mapping[str, str],
        repeat: int = 0,
        stage: str | None = None,
        parts: Sequence[Part] | None = None,
    ) -> list[Sheet]:
        """The sheets that it would take for each of `items` to have this repeat on every one of `guides`."""
        sheets = [sheet for sheet in self.sheets if sheet["repeat"] == repeat]
        members, alike = [set(sheet["items"]) for sheet in sheets], defaultdict(list)
        for item in items:
            alike[tuple(item in listed for listed in members)].append(item)
        added = []
        for flags, chosen in alike.items():
            had = [sheet["guides"] for sheet, flag in zip(sheets, flags, strict=True) if flag]
            if rest := {f: guide for f, guide in guides.items() if all(g.get(f) != guide for g in had)}:
                first, later = (("overall",), ()) if repeat else (EVERYTHING, ("quotes",))
                added.append(
                    {
                        "stage": stage or ("late features" if had else "rate"),
                        "guides": rest,
                        "repeat": repeat,
                        "parts": parts if parts is not None else later if had else first,
                        "items": chosen,
                    }
                )
        return added

    def with_sheets(self, added: Sequence[Sheet]) -> dict[str, Any]:
        """The decision that adds these sheets to those planned."""
        return {SHEETS: [*self.sheets, *added]}

    def plan(self, items: Iterable[str], guides: Mapping[str, str], repeat: int = 0) -> None:
        if added := self.lacking(items, guides, repeat):
            self.run.decide(self.with_sheets(added))

    def calls(self, sheet: Sheet) -> list[tuple[str, RatingSheet]]:
        asked = RatingSheet(sheet["guides"], sheet["repeat"], sheet["parts"])
        return [(item, asked) for item in sheet["items"] if item in self.run.texts]

    def ask(self, guides: Mapping[str, str]) -> None:
        """Ask the sheets that still count. First ratings go first, since a budget must reach those."""
        sheets = self.sheets

        def ask(number: int) -> Callable[[], None]:
            stage, calls = sheets[number]["stage"], self.calls(sheets[number])
            return lambda: self._answers.update(
                {number: ask_ratings(self.run.panel, stage, calls, self.run.texts)}
            )

        waiting = [n for n, sheet in enumerate(sheets) if n not in self._answers and counts(sheet, guides)]
        together(*map(ask, sorted(waiting, key=lambda number: sheets[number]["stage"] != "rate")))

    def answers(self, guides: Mapping[str, str]) -> list[TextRating]:
        """The ratings so far, without the marks that were given under another guide than today's."""
        sheets, found = self.sheets, []
        for number, ratings in sorted(self._answers.items()):
            old = {name for name, guide in sheets[number]["guides"].items() if guides.get(name) != guide}
            found += [_without(rating, old) for rating in ratings] if old else ratings
        return found

    def table(self, guides: Mapping[str, str]) -> pd.DataFrame:
        asked = {name for sheet in self.sheets for name in sheet["guides"]}
        return ratings_table(self.answers(guides), self.run.texts, [name for name in guides if name in asked])

    def save(self, guides: Mapping[str, str]) -> None:
        update_table(self.run.folder, files.RATINGS, self.table(guides))
        quotes = [(r.item, *quote) for r in self.answers(guides) for quote in r.quotes.items()]
        self.run.folder.write(files.EVIDENCE, pd.DataFrame(quotes, columns=["item", "feature", "quote"]))


def counts(sheet: Sheet, guides: Mapping[str, str]) -> bool:
    """Whether anything that a sheet asks is still wanted."""
    return "overall" in sheet["parts"] or any(guides.get(f) == guide for f, guide in sheet["guides"].items())


def _without(rating: TextRating, names: set[str]) -> TextRating:
    marks = {name: mark for name, mark in rating.marks.items() if name not in names}
    return replace(rating, marks=marks, quotes={f: q for f, q in rating.quotes.items() if f not in names})

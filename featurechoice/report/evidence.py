"""What stands behind the scores: passages of each text, and the comparisons.

A passage is kept as a position in its text, never as a model's copy of it. So whatever is shown in quotation
marks is the author's own.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from featurechoice.data.explanations import text_mark
from featurechoice.data.quotations import locate
from featurechoice.data.rationales import NamedDifference
from featurechoice.data.verdicts import CHOICES, citations
from featurechoice.report.guides import QUOTED
from featurechoice.report.rubric import Feature
from featurechoice.report.saved import saved_table
from featurechoice.runs import files
from featurechoice.runs.run import Run

_CONTRAST = re.compile(r"\b(?:versus|vs\.?|whereas|while|compared (?:to|with))\s", re.IGNORECASE)
_PASSAGES_PER_SCORE = 3
_EXAMPLE_SHARE = 0.15  # of the scale, at either end
_CONTEXT = 90  # characters on either side of a passage
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=\u3002)|\s*\n\s*")

Span = tuple[int, int]


class Mention(NamedTuple):
    """A kept feature, by its column, cited in one comparison. A side is +1 for the first text, else -1."""

    feature: int
    direction: int  # the side that has more
    remark: str = ""  # the judge's evidence, where it is no passage of either text
    about: int = 0  # the side that the remark describes, or 0 if it holds the other's words too


class Compared(NamedTuple):
    """One comparison of two texts, given by their rows, and the side that the judge chose overall."""

    pair: tuple[int, int]
    choice: int | None
    mentions: list[Mention]


class Explained(NamedTuple):
    """What `explain` was told about one score, beside its passages."""

    note: str
    unverified: bool  # whether it offered passages that the text does not have


class Example(NamedTuple):
    """An excerpt of a text: a `cited` passage with the rest of its sentence, or else the text's opening."""

    row: int
    before: str
    cited: str
    after: str
    cut: tuple[bool, bool]  # whether words are left out at the start, and at the end


@dataclass
class Evidence:
    """`passages` and `explained` are by the text's row, and then by the feature's column."""

    run: Run
    passages: dict[int, dict[int, list[Span]]] = field(default_factory=lambda: defaultdict(dict))
    explained: dict[int, dict[int, Explained]] = field(default_factory=lambda: defaultdict(dict))
    comparisons: list[Compared] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._read_explanations()
        self._read_ratings_quotes()
        self.comparisons = list(self._from_rationales() if self.run.rationales else self._from_verdicts())

    @cached_property
    def rows(self) -> dict[str, int]:
        return {item: row for row, item in enumerate(self.run.scores.index)}

    @cached_property
    def texts(self) -> list[str]:
        items = self.run.items
        if items is None or "text" not in items:
            return [""] * len(self.rows)
        return items.set_index("id")["text"].reindex(self.run.scores.index).fillna("").tolist()

    def example(self, feature: Feature, *, high: bool) -> Example:
        """The most extreme text that has a passage, if one near that end of the scale does."""
        order = np.argsort(-feature.scores if high else feature.scores, kind="stable")
        near = np.abs(feature.values[order, 0] - feature.values[order[0], 0])
        for row in order[near <= _EXAMPLE_SHARE * (feature.high - feature.low)].tolist():
            if (found := self.example_from(row, feature.column)).cited:
                return found
        return self.example_from(int(order[0]), feature.column)

    def example_from(self, row: int, column: int | None) -> Example:
        text = self.texts[row]
        if column is None or not (spans := self.passages.get(row, {}).get(column)):
            opening = _whole_words(text, _CONTEXT)
            return Example(row, opening, "", "", (False, opening != text))
        start, end = max(spans, key=lambda span: span[1] - span[0])
        lead = _SENTENCE_END.split(text[:start])[-1]
        rest = _SENTENCE_END.split(text[end - 1 :], maxsplit=1)[0][1:]
        before, after = _whole_words(lead[::-1], _CONTEXT)[::-1], _whole_words(rest, _CONTEXT)
        return Example(row, before, text[start:end], after, (before != lead, after != rest))

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {name: column for column, name in enumerate(self.run.scores.columns)}

    def _read_ratings_quotes(self) -> None:
        if (table := saved_table(self.run, files.EVIDENCE)) is None:
            return
        for item, feature, quote in zip(table["item"], table["feature"], table["quote"], strict=True):
            if item in self.rows and feature in self._columns:
                self._cite(self.rows[item], self._columns[feature], quote)

    def _read_explanations(self) -> None:
        """They go with the wording that they explain, whatever its id has become."""
        if (table := saved_table(self.run, files.EXPLANATIONS)) is None:
            return
        texts = pd.DataFrame({"text_mark": map(text_mark, self.texts), "row": range(len(self.texts))})
        for said in table[table["feature"].isin(self._columns)].merge(texts, on="text_mark").itertuples():
            column = self._columns[said.feature]
            self._cite(said.row, column, said.quote)
            self.explained[said.row][column] = Explained(_unquoted(said.note), said.unverified != "0")

    def _cite(self, row: int, column: int, words: str) -> bool:
        """Keep the words as a passage, if the text holds them."""
        if (span := locate(words, self.texts[row])) is None:
            return False
        spans = self.passages[row].setdefault(column, [])
        overlapping = [other for other in spans if other[0] < span[1] and span[0] < other[1]]
        if overlapping or len(spans) < _PASSAGES_PER_SCORE:
            starts, ends = zip(span, *overlapping, strict=True)
            spans[:] = sorted(set(spans) - set(overlapping) | {(min(starts), max(ends))})
        return True

    def _from_verdicts(self) -> Iterator[Compared]:
        table = self.run.verdicts
        signs = table[self.run.scores.columns].fillna(0).to_numpy(int)
        choices = table.get("overall", [None] * len(table))
        for first, second, choice, cells in zip(table["first"], table["second"], choices, signs, strict=True):
            if first in self.rows and second in self.rows:
                mentions = [Mention(int(k), int(cells[k])) for k in np.flatnonzero(cells)]
                yield Compared((self.rows[first], self.rows[second]), CHOICES.get(choice), mentions)

    def _from_rationales(self) -> Iterator[Compared]:
        assert self.run.rationales and self.run.codebook
        for record in self.run.rationales:
            if record.differences is not None and record.first in self.rows and record.second in self.rows:
                pair = self.rows[record.first], self.rows[record.second]
                mentions = [
                    self._mention(pair, self._columns[feature], direction, said)
                    for feature, direction, said in citations(record, self.run.codebook)
                    if feature in self._columns
                ]
                yield Compared(pair, CHOICES.get(record.overall or ""), list(dict.fromkeys(mentions)))

    def _mention(self, pair: tuple[int, int], column: int, direction: int, said: NamedDifference) -> Mention:
        """Evidence in a log may quote either text, or both, or neither, so each part of it is looked up."""
        if not said.evidence:
            return Mention(column, direction)
        side = 1 if (said.quoted or said.winner) == "first" else -1
        own, other = pair[::side]
        if self._cite(own, column, said.evidence) or self._cite(other, column, said.evidence):
            return Mention(column, direction)
        before, *after = _CONTRAST.split(said.evidence, maxsplit=1)
        borrowed = False
        for part, rows in [*((p, pair) for p in _parts(before)), *((p, [other]) for p in _parts(*after))]:
            holders = [row for row in rows if locate(part, self.texts[row])]
            if len(holders) == 1:  # Words that both texts hold could be meant of either.
                self._cite(holders[0], column, part)
            borrowed |= holders == [other]
        return Mention(column, direction, _unquoted(said.evidence), 0 if borrowed else side)


def _whole_words(text: str, most: int) -> str:
    return text if len(text) <= most else text[:most].rpartition(" ")[0] or text[:most]


def _parts(remark: str = "") -> list[str]:
    """What a remark quotes, or else its clauses. One bare word could stand anywhere, so it is passed over."""
    quoted = [double or single for double, single in QUOTED.findall(remark)]
    return quoted or [clause for clause in re.split("[;:]", remark) if len(clause.split()) > 1]


def _unquoted(words: str) -> str:
    """A model's own words are not verified, so they lose their quotation marks."""
    return re.sub('["\u201c\u201d\u201e\u00ab\u00bb]', "", QUOTED.sub(r"\1\2", words))

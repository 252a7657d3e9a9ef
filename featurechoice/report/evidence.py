"""The comparisons behind the scores, and the judge's words on each feature's high and low items."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from featurechoice.data.verdicts import citations
from featurechoice.runs.run import Run

_QUOTES = 2  # per end of a feature's scale
_CONTRAST = re.compile(r"\b(versus|vs|while|whereas|than)\b|;")


class Mention(NamedTuple):
    """A kept feature, by its column, cited in one comparison."""

    feature: int
    direction: int  # +1 when the first item has more
    phrase: str = ""
    evidence: str = ""
    of_first: bool = True  # whose words these are: a flaw is named in the item that has less of the feature


class Compared(NamedTuple):
    """One comparison."""

    first: str
    second: str
    mentions: list[Mention]


class Quote(NamedTuple):
    """What the judge said when `item` met `other`."""

    item: str
    other: str
    words: str
    own: bool  # whether the words describe `item`, and not `other`


def comparisons(run: Run) -> Iterator[Compared]:
    """With the judge's words where the run has its rationales."""
    if run.rationales is None or run.codebook is None:
        signs = run.verdicts[run.scores.columns].fillna(0).to_numpy(int)
        for first, second, row in zip(run.verdicts["first"], run.verdicts["second"], signs, strict=True):
            yield Compared(first, second, [Mention(int(k), int(row[k])) for k in np.flatnonzero(row)])
        return
    column = {name: k for k, name in enumerate(run.scores.columns)}
    for record in run.rationales:
        if record.differences is not None:
            mentions = [
                Mention(column[feature], direction, said.feature, said.evidence or "", said.winner == "first")
                for feature, direction, said in citations(record, run.codebook)
                if feature in column
            ]
            yield Compared(record.first, record.second, mentions)


def quotes(run: Run, compared: list[Compared]) -> list[tuple[list[Quote], list[Quote]]]:
    """Per kept feature, words on its highest items where they won, and on its lowest where they lost.

    Evidence is preferred to a bare phrase, words about this feature alone to words about several, words
    about the item to words about its rival, and then words that set the two against each other.
    """
    best: dict[tuple[int, bool, str], tuple[tuple[bool, ...], Quote]] = {}
    for first, second, mentions in compared:
        phrases = [mention.phrase for mention in mentions]
        for feature, direction, phrase, evidence, of_first in mentions:
            alone, contrast = phrases.count(phrase) == 1, bool(_CONTRAST.search(evidence))
            for item, other, won in ((first, second, direction > 0), (second, first, direction < 0)):
                own = of_first == (item == first)
                merit = (bool(evidence), alone, own, contrast)
                if phrase and ((key := (feature, won, item)) not in best or merit > best[key][0]):
                    best[key] = merit, Quote(item, other, evidence or phrase, own)

    def pick(feature: int, high: bool) -> list[Quote]:
        order = (
            run.scores.iloc[:, feature].sort_values(ascending=not high).index[: max(len(run.scores) // 4, 1)]
        )
        found = [best[feature, high, item][1] for item in order if (feature, high, item) in best]
        return sorted(found, key=lambda quote: not quote.own)[:_QUOTES]

    return [(pick(k, True), pick(k, False)) for k in range(run.scores.shape[1])]

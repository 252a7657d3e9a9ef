"""Let a model turn the judge's phrases into features.

One call proposes features from a bounded list of phrases; then any number of calls, side by side, place
every phrase under them. No request grows with the corpus, and no chunk can invent a duplicate feature.
"""

import warnings
from collections.abc import Container, Mapping, Sequence
from functools import partial

from pydantic import BaseModel

from featurechoice.data.cells import fold_case
from featurechoice.data.codebook import Codebook, Entry
from featurechoice.data.limits import MAX_PHRASES, check_limit
from featurechoice.data.names import feature_name
from featurechoice.errors import FeatureChoiceError, FeatureChoiceWarning
from featurechoice.llm import Request
from featurechoice.stages.panel import ModelPanel
from featurechoice.stages.prompting import fence, numbered, one_line
from featurechoice.stages.sampling import commonest_and_rare

PHRASES_TO_PROPOSE = 1200
PHRASES_TO_PLACE = 150
_MOST_FEATURES = 60
_PASSES = 3


class Feature(BaseModel):
    name: str
    description: str


class Proposal(BaseModel):
    features: list[Feature]


class Placement(BaseModel):
    rows: list[list[int]]


def group(
    panel: ModelPanel,
    counts: Mapping[str, int],
    codebook: Codebook,
    *,
    propose: bool = True,
    first: bool = False,
) -> Codebook:
    """The codebook with a row for each phrase in `counts`, and with any features that they call for.

    Where the phrases are too many to be shown at once, those left without a feature get another pass. So do
    those of the `first` grouping that loses most mentions, which is refused if that does not mend it.
    """
    check_limit(len(counts), MAX_PHRASES, "Distinct phrases", "Use a sample of the comparisons.")
    waiting = sorted(counts, key=lambda phrase: (-counts[phrase], phrase))
    for number in range(_PASSES):
        shown = commonest_and_rare(waiting, PHRASES_TO_PROPOSE)
        new = _propose(panel, {p: counts[p] for p in shown}, codebook) if propose and shown else {}
        if number and not new:
            break
        codebook = codebook.extended(descriptions=new)
        rows = place(panel, [p for p in waiting if p not in codebook], codebook.descriptions)
        codebook = codebook.extended(rows)
        waiting = [phrase for phrase in waiting if phrase not in codebook]
        covered = counts.keys() - set(waiting)
        if not propose or (set(waiting) <= set(shown) and not (first and _mostly_lost(counts, covered))):
            break
    if first:
        refuse_poor_grouping(panel, counts, counts.keys() - set(waiting))
    return codebook.extended(Entry(phrase, "") for phrase in waiting)


def refuse_poor_grouping(panel: ModelPanel, counts: Mapping[str, int], covered: Container[str]) -> None:
    if _mostly_lost(counts, covered):
        lost = sum(count for phrase, count in counts.items() if phrase not in covered)
        raise FeatureChoiceError(
            f"The features that {panel.editor} proposed, although it was asked again, leave out {lost} of "
            f"the judge's {sum(counts.values())} mentions. The comparisons are kept: run again with a "
            "stronger --group-model."
        )


def _mostly_lost(counts: Mapping[str, int], covered: Container[str]) -> bool:
    return 2 * sum(count for phrase, count in counts.items() if phrase not in covered) > sum(counts.values())


def _propose(panel: ModelPanel, counts: Mapping[str, int], codebook: Codebook) -> dict[str, str]:
    body = fence("phrases", "\n".join(f"{count} {phrase}" for phrase, count in counts.items()))
    messages = panel.prompts.messages("propose", body, known_features=numbered(codebook.descriptions))
    request = Request(
        messages,
        Proposal,
        panel.editor,
        label="the list of features",
        answer_tokens=1500,
        check=partial(_check_names, bool(codebook.features)),
    )
    (answer,) = panel.door.ask("group", [request])
    if answer is None:
        raise FeatureChoiceError(
            f"{panel.editor} gave no usable list of features. The comparisons are kept: run again with "
            "--retry-failed, or with a stronger --group-model."
        )
    taken = set(map(fold_case, [*codebook.past, *codebook.features]))
    new = {feature_name(feature.name): one_line(feature.description) for feature in answer.features}
    return {name: about for name, about in new.items() if fold_case(name) not in taken}


def place(panel: ModelPanel, phrases: Sequence[str], features: Mapping[str, str]) -> list[Entry]:
    """A row for each feature that a phrase speaks of."""
    if not features:
        return []
    names, ordered = list(features), sorted(phrases)
    chunks = [ordered[i : i + PHRASES_TO_PLACE] for i in range(0, len(ordered), PHRASES_TO_PLACE)]
    requests = [
        Request(
            panel.prompts.messages(
                "place", fence("phrases", numbered(dict.fromkeys(chunk, ""))), features=numbered(features)
            ),
            Placement,
            panel.editor,
            label=f"the phrases from {chunk[0]!r}",
            answer_tokens=20 + 8 * len(chunk),
            check=partial(_check_rows, len(chunk), len(names)),
        )
        for chunk in chunks
    ]
    answers = panel.door.ask("group", requests)
    if lost := sum(len(chunk) for chunk, answer in zip(chunks, answers, strict=True) if answer is None):
        warnings.warn(
            f"{panel.editor} failed to place {lost} phrases, so they have no feature in codebook.csv. Fill "
            "them in, or delete that file and run again with --retry-failed or another --group-model.",
            FeatureChoiceWarning,
            stacklevel=2,
        )
    entries = dict.fromkeys(
        Entry(chunk[row[0] - 1], names[abs(number) - 1], 1 if number > 0 else -1)
        for chunk, answer in zip(chunks, answers, strict=True)
        for row in (answer.rows if answer else ())
        for number in row[1:]
        if number
    )
    return list(entries)


def _check_names(some_known: bool, answer: Proposal) -> None:
    if not answer.features and not some_known:
        raise ValueError("no feature is known yet, so the list cannot be empty")
    if len(answer.features) > _MOST_FEATURES:
        raise ValueError(f"{len(answer.features)} features are too many")
    if not all(0 < len(feature.name.strip()) <= 100 for feature in answer.features):
        raise ValueError("each feature needs a name of a few words")


def _check_rows(phrases: int, features: int, answer: Placement) -> None:
    if not all(row and 1 <= row[0] <= phrases for row in answer.rows):
        raise ValueError(f"each row must start with a phrase's number, from 1 to {phrases}")
    if any(abs(number) > features for row in answer.rows for number in row[1:]):
        raise ValueError(f"features are numbered from 1 to {features}")
    missing = sorted(set(range(1, phrases + 1)) - {row[0] for row in answer.rows})
    if len(missing) > phrases // 20:
        raise ValueError(f"{len(missing)} phrases have no row, such as {missing[:5]}")

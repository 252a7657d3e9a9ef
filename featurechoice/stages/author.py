"""The rubric's author: one call writes the rubric, and later ones weigh what readers found it to lack."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from pydantic import BaseModel

from featurechoice.data.cells import fold_case
from featurechoice.data.names import feature_name
from featurechoice.llm import Request
from featurechoice.stages.guides import TOKENS_PER_GUIDE, WrittenGuide, texts_in_view
from featurechoice.stages.panel import ModelPanel
from featurechoice.stages.prompting import fence, numbered, one_line
from featurechoice.stages.sampling import commonest_and_rare

CHARACTERS_FOR_THE_RUBRIC = 48_000
CHARACTERS_FOR_ADDITIONS = 12_000
MOST_PHRASES = 800
MOST_NOTES = 600
TOKENS_PER_FEATURE = TOKENS_PER_GUIDE + 35


class Named(BaseModel):
    name: str
    description: str


class Chosen(WrittenGuide, Named):
    pass


class LeftOut(Named):
    reason: str = ""


class WrittenRubric(BaseModel):
    features: list[Chosen]
    left_out: list[LeftOut] = []


class ChosenFromNotes(Chosen):
    notes: list[int]


class LeftOutOfNotes(LeftOut):
    notes: list[int] = []


class Additions(BaseModel):
    features: list[ChosenFromNotes]
    left_out: list[LeftOutOfNotes] = []


@dataclass
class Candidate:
    """A feature that was proposed. It is in the rubric unless it has a `reason`.

    `phrases` are those that speak of it, with their signs.
    """

    name: str
    description: str
    guide: str = ""
    examples: str = ""
    reason: str = ""
    phrases: dict[str, int] = field(default_factory=dict)


class Note(NamedTuple):
    """Something that a judge said of a text, and that the rubric does not cover."""

    phrase: str
    item: str
    passage: str
    found_in: str


def write_rubric(
    panel: ModelPanel,
    counts: Mapping[str, int],
    texts: Mapping[str, str],
    known: Mapping[str, str],
    *,
    room: int,
    least: int,
) -> list[Candidate] | None:
    """Candidates, most important first, from the judge's phrases and the first of `texts`.

    An answer with fewer than `least` features is asked for again. None means that no answer was usable.
    """
    shown = commonest_and_rare(sorted(counts, key=lambda phrase: (-counts[phrase], phrase)), MOST_PHRASES)
    parts = [
        texts_in_view(texts.values(), CHARACTERS_FOR_THE_RUBRIC),
        fence("phrases", "\n".join(f"{counts[phrase]} {phrase}" for phrase in shown)),
        f"There is room for at most {room} features.",
    ]
    request = Request(
        panel.prompts.messages("rubric+guide", "\n\n".join(parts), known_features=numbered(known)),
        WrittenRubric,
        panel.editor,
        label="the rubric",
        answer_tokens=500 + TOKENS_PER_FEATURE * room,
        check=partial(_check, least, 0),
    )
    (answer,) = panel.door.ask("rubric", [request])
    if answer is None:
        return None
    return [candidate for candidate, _ in _candidates(answer, known, list(texts.values()))]


def weigh_notes(
    panel: ModelPanel,
    notes: Iterable[Note],
    texts: Mapping[str, str],
    known: Mapping[str, str],
    earlier: Mapping[str, str],
) -> list[Candidate] | None:
    """What recurs in the notes, as candidates. `earlier` were left out before. None without an answer."""
    by_phrase: dict[str, list[Note]] = defaultdict(list)
    for note in sorted(notes):
        by_phrase[note.phrase].append(note)
    ranked = sorted(by_phrase, key=lambda phrase: (-len(by_phrase[phrase]), phrase))
    phrases = sorted(commonest_and_rare(ranked, MOST_NOTES))
    shown = [max(by_phrase[phrase], key=lambda note: bool(note.passage)) for phrase in phrases]
    lines = {
        f"{phrase} ({len({note.item for note in by_phrase[phrase]})})": note.passage[:100]
        for phrase, note in zip(phrases, shown, strict=True)
    }
    sample = dict.fromkeys(by_phrase[phrase][0].item for phrase in ranked[:60])
    in_view = texts_in_view(map(texts.__getitem__, sample), CHARACTERS_FOR_ADDITIONS)
    request = Request(
        panel.prompts.messages(
            "additions+guide",
            f"{fence('notes', numbered(lines))}\n\n{in_view}",
            known_features=numbered(known),
            left_out_earlier=numbered(earlier),
        ),
        Additions,
        panel.editor,
        label="what the rubric lacks",
        answer_tokens=1500 + 2 * len(lines),
        check=partial(_check, 0, len(lines)),
    )
    (answer,) = panel.ask_within_budget("late features", [request])
    if answer is None:
        return None
    read = [texts[item] for item in dict.fromkeys([*sample, *(note.item for note in shown)])]
    found = _candidates(answer, known, read)
    for candidate, entry in found:
        candidate.phrases = {phrases[abs(number) - 1]: 1 if number > 0 else -1 for number in entry.notes}
    return [candidate for candidate, _ in found]


def _candidates(
    answer: WrittenRubric | Additions, known: Iterable[str], texts: Sequence[str]
) -> list[tuple[Candidate, Any]]:
    """Each new name once, beside its entry in the answer."""
    taken, found = set(map(fold_case, known)), []
    for entry in [*answer.features, *answer.left_out]:
        name = feature_name(entry.name)
        if fold_case(name) not in taken:
            taken.add(fold_case(name))
            more: dict[str, Any] = (
                entry.verified(texts)
                if isinstance(entry, WrittenGuide)
                else {"reason": one_line(entry.reason) or "The rubric's author left it out."}
            )
            found.append((Candidate(name, one_line(entry.description), **more), entry))
    return found


def _check(least: int, notes: int, answer: WrittenRubric | Additions) -> None:
    entries = [*answer.features, *answer.left_out]
    if not all(0 < len(entry.name.strip()) <= 100 for entry in entries):
        raise ValueError("each feature needs a name of a few words")
    if len(entries) > 150:
        raise ValueError(f"{len(entries)} features are too many")
    if len({fold_case(entry.name) for entry in answer.features}) < least:
        raise ValueError(
            f"{len(answer.features)} features are too few, since one comparison names more differences than "
            "that. Give specific features, one for each attribute that the phrases name"
        )
    if not all(entry.guide.strip() for entry in answer.features):
        raise ValueError("each feature needs a guide")
    if not all(0 < abs(number) <= notes for entry in entries for number in getattr(entry, "notes", ())):
        raise ValueError(f"notes are numbered from 1 to {notes}")

"""Read the differences out of a judge's free-text reasons."""

from collections.abc import Sequence

from featurechoice.data.rationales import Rationale
from featurechoice.llm import Request
from featurechoice.stages.compare import Differences, check_phrases
from featurechoice.stages.panel import Panel
from featurechoice.stages.prompting import fence


def unread(records: Sequence[Rationale]) -> list[int]:
    """The positions of the records that have a reason, but no differences yet."""
    return [i for i, record in enumerate(records) if record.differences is None and record.reason]


def extract_requests(panel: Panel, records: Sequence[Rationale]) -> list[Request[Differences]]:
    return [
        Request(
            panel.prompts.messages("extract", fence("reason", records[i].reason or "")),
            Differences,
            panel.judges[0],
            label=f"the reason in row {i + 1}",
            answer_tokens=150,
            check=check_phrases,
        )
        for i in unread(records)
    ]


def extract(panel: Panel, records: Sequence[Rationale]) -> list[Rationale]:
    """The records with their differences filled in. One that could not be read stays missing."""
    filled = list(records)
    answers = panel.ask_within_budget("extract", extract_requests(panel, records))
    for i, answer in zip(unread(records), answers, strict=True):
        if answer is not None:
            filled[i] = Rationale.model_validate(records[i].model_dump() | answer.model_dump())
    return filled

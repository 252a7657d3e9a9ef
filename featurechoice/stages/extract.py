"""Find the differences in a log's comparisons: out of the judge's reasons, or afresh from the texts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from featurechoice.data.logs.battles import fingerprint
from featurechoice.data.logs.columns import BLIND
from featurechoice.data.rationales import NamedDifference, Rationale, phrase_counts
from featurechoice.llm import Request
from featurechoice.stages.compare import Differences, Question, check_phrases
from featurechoice.stages.panel import ModelPanel
from featurechoice.stages.prompting import fence

_OTHER = {"first": "second", "second": "first"}


def unread(records: Sequence[Rationale]) -> list[int]:
    """The positions of the records that have a reason, but no differences yet."""
    return [i for i, record in enumerate(records) if record.differences is None and record.reason]


def judges_own(record: Rationale) -> list[NamedDifference] | None:
    """The differences that the judge gave, whether or not the pair has since been described blind."""
    return record.stated if (record.model_extra or {}).get(BLIND) else record.differences


@dataclass(frozen=True)
class Reading:
    """What a model is asked about `records`, by their positions.

    It reads the judge's own reasons of those `to_extract`. For those `to_describe` it sees only the two
    `texts`, in an order drawn by lot, so that neither the choice nor the judge's order can colour it.
    """

    panel: ModelPanel
    records: Sequence[Rationale]
    to_extract: Sequence[int]
    to_describe: Sequence[int] = ()
    texts: Mapping[str, str] = field(default_factory=dict)

    @property
    def stage(self) -> str:
        return "describe" if self.to_describe else "extract"

    @property
    def phrases(self) -> int:
        """About how many different phrases there will be to group."""
        return len(phrase_counts(self.records)) + 2 * len(self.to_extract) + 3 * len(self.to_describe)

    @cached_property
    def requests(self) -> list[Request]:
        """Both orders of a pair make the same request, which is paid for once."""
        described = (self._question(row).request(self.texts, self.panel.prompts) for row in self.to_describe)
        return [*described, *map(self._extraction, self.to_extract)]

    def filled(self) -> list[Rationale]:
        """The records with their differences. One that got no usable answer stays as it was."""
        records, answers = list(self.records), self.panel.ask_within_budget(self.stage, self.requests)
        for row, answer in zip(self.to_extract, answers[len(self.to_describe) :], strict=True):
            if answer is not None:
                records[row] = Rationale.model_validate(records[row].model_dump() | answer.model_dump())
        for row, answer in zip(self.to_describe, answers, strict=False):
            if answer is not None:
                question, record = self._question(row), records[row]
                found = question.rationale(answer, self.texts).differences or []
                found = found if question.first == record.first else list(map(_mirrored, found))
                records[row] = record.model_copy(
                    update={"differences": found, "stated": judges_own(record), BLIND: 1}
                )
        return records

    def _question(self, row: int) -> Question:
        pair = sorted([self.records[row].first, self.records[row].second])
        first, second = sorted(pair, key=lambda item: fingerprint(pair, item))
        return Question(first, second, self.panel.judges[0])

    def _extraction(self, row: int) -> Request[Differences]:
        return Request(
            self.panel.prompts.messages("extract", fence("reason", self.records[row].reason or "")),
            Differences,
            self.panel.judges[0],
            label=f"the reason in row {row + 1}",
            answer_tokens=150,
            check=check_phrases,
        )


def _mirrored(found: NamedDifference) -> NamedDifference:
    return found.model_copy(update={"winner": _OTHER[found.winner], "quoted": _OTHER.get(found.quoted or "")})

"""The models of a run, and what they are all told."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from featurechoice.data.rationales import Rationale
from featurechoice.llm import BudgetSpent, Door, Request
from featurechoice.stages.compare import Question
from featurechoice.stages.prompting import Prompts


@dataclass
class ModelPanel:
    """`judges` compare and rate; `editor` writes the rubric and its guides, and files the phrases.

    `reserves` is the money that each stage must leave for those after it. `cut_short` collects the stages
    that went on with what the rest of the budget had bought.
    """

    door: Door
    prompts: Prompts
    judges: Sequence[str]
    editor: str
    reserves: Mapping[str, float] = field(default_factory=dict)
    cut_short: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.door.expect([*self.judges, self.editor])

    def ask_within_budget(self, stage: str, requests: Sequence[Request]) -> list[Any]:
        """The answers, with None for those that failed or that the budget did not reach."""
        try:
            return self.door.ask(stage, requests, reserve=self.reserves.get(stage, 0.0))
        except BudgetSpent as spent:
            self.cut_short.append(stage)
            return list(spent.answers)

    def compare(self, stage: str, questions: Sequence[Question], texts: Mapping[str, str]) -> list[Rationale]:
        """One record per question. An unanswered one has no differences, so it is missing, not uncited."""
        answers = self.ask_within_budget(stage, [q.request(texts, self.prompts) for q in questions])
        quoted = texts if self.prompts.format > 1 else None  # Format 1 asked for remarks, not quotations.
        return [q.rationale(answer, quoted) for q, answer in zip(questions, answers, strict=True)]

"""A run of `discover` in progress: its texts, its open comparisons, and the ways to ask for more."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from featurechoice.data.codebook import Codebook
from featurechoice.data.rationales import Rationale
from featurechoice.data.verdicts import citations, read_pairs
from featurechoice.errors import FeatureChoiceError, InputError, Paused
from featurechoice.pipeline.costs import Plan
from featurechoice.pipeline.discovery.design import Design, opening_pairs
from featurechoice.pipeline.grouping import current_codebook
from featurechoice.runs import files
from featurechoice.runs.folder import Folder
from featurechoice.runs.sources import unedited_path, update_rationales, update_table
from featurechoice.stages.compare import Question, questions
from featurechoice.stages.panel import ModelPanel
from featurechoice.stages.plan import Pair, further_pairs, groups_of, plan_pairs
from featurechoice.stages.prompting import shown_texts
from featurechoice.stages.sampling import sample_of, varied_sample

FURTHER = "further comparisons"
"""The decision that lists them: sets of `pairs`, each with its `stage` and the `kind` of its questions."""


@dataclass
class Discovery:
    folder: Folder
    panel: ModelPanel
    design: Design
    plan: Plan
    items: pd.DataFrame
    records: list[Rationale] = field(default_factory=list)
    _answered: int = 0

    @cached_property
    def texts(self) -> dict[str, str]:
        return shown_texts(self.items, self.design.show)

    @property
    def codebook(self) -> Codebook:
        return current_codebook(self.folder)

    @cached_property
    def pairs(self) -> list[Pair]:
        """The open comparisons."""
        if self.plan.degree:
            return plan_pairs(
                self.groups(self.plan.sample), self.plan.degree, self.design.seed, self._earlier
            )
        return self._earlier or self._opening()

    def refuse_if_nothing_to_compare(self) -> None:
        if not self.pairs:
            group = f" with the same {self.design.within}" if self.design.within else ""
            raise InputError(f"There is nothing to compare: it takes at least two items{group}.")

    def groups(self, size: int, degree: int | None = None) -> list[list[str]]:
        """A sample of the items, as the sets within which pairs may be made. It keeps small sets whole."""
        groups = groups_of(self.items, self.design.within)
        if self.design.within is None or size >= len(self.items):
            compared = {item for pair in self._earlier for item in pair} if size == self.plan.sample else ()
            order = sample_of(self.texts, len(self.texts), self.design.seed)
            chosen = set(sorted(order, key=lambda item: item not in compared)[:size])
            return [sorted(chosen.intersection(group)) for group in groups]
        by_name = {group[0]: group for group in groups if len(group) > 1}
        sample, share = [], max(size // max(len(by_name), 1), (degree or self.plan.degree or 1) + 1)
        for name in sample_of(by_name, len(by_name), self.design.seed):
            if size > 1:
                sample.append(sorted(sample_of(by_name[name], min(share, size), self.design.seed)))
                size -= len(sample[-1])
        return sample

    def unread_first(self, size: int, purpose: str) -> list[str]:
        """A varied sample, from the texts that no comparison has shown while there are such."""
        read = {item for record in self.records for item in (record.first, record.second)}
        unread = {item: text for item, text in self.texts.items() if item not in read}
        seed = f"{self.design.seed} {purpose}"
        chosen = varied_sample(unread, size, seed)
        return chosen + sample_of(read, size - len(chosen), seed)

    def unused_pairs(self, size: int, wanted: int, purpose: str) -> list[Pair]:
        used = [(record.first, record.second) for record in self.records]
        return further_pairs(self.groups(size), wanted, f"{self.design.seed} {purpose}", used)

    def questions(self, pairs: Iterable[Sequence[str]], **kind: Any) -> list[Question]:
        return questions(self._present(pairs), self.panel.judges, **kind)

    def compare(self) -> None:
        table = pd.DataFrame(self.pairs, columns=["first", "second"])
        pairs = _read(update_table(self.folder, files.PAIRS, table))
        self.folder.decisions.set("pairs", self._basis)
        self.records = self.panel.compare("compare", self.questions(pairs), self.texts)
        if any(record.differences is not None for record in self.records):
            return
        if "compare" in self.panel.cut_short:
            raise Paused("The budget does not cover a comparison and the stages after it. Raise --budget.")
        raise FeatureChoiceError("No comparison got a usable answer. Try another --model, or --retry-failed.")

    def with_comparisons(self, stage: str, *sets: tuple[Sequence[Pair], Mapping[str, Any]]) -> dict[str, Any]:
        """The decision that adds sets of pairs, each with the keywords of its questions, to those planned."""
        added = [{"stage": stage, "pairs": pairs, "kind": kind} for pairs, kind in sets if pairs]
        return {FURTHER: [*self.folder.decisions.get(FURTHER, []), *added]}

    def further_questions(self) -> list[tuple[str, list[Question]]]:
        planned = self.folder.decisions.get(FURTHER, [])
        return [(one["stage"], self.questions(one["pairs"], **one["kind"])) for one in planned]

    def compare_further(self) -> None:
        """Ask the planned sets that this command has not asked yet."""
        waiting = self.further_questions()[self._answered :]

        def ask(stage: str, asked: list[Question]) -> Callable[[], None]:
            return lambda: self.records.extend(self.panel.compare(stage, asked, self.texts))

        together(*(ask(*one) for one in waiting))
        self._answered += len(waiting)

    def decide(self, decisions: Mapping[str, Any]) -> None:
        """Record several decisions at once: all, or after a kill none. None forgets one."""
        merged = self.folder.record.decisions | dict(decisions)
        self.folder.decisions.replace({key: value for key, value in merged.items() if value is not None})

    def save_rationales(self) -> None:
        if any(record.differences is not None for record in self.records):
            update_rationales(self.folder, self.records)

    def citations(self, codebook: Codebook) -> Counter[str]:
        return Counter(found[0] for record in self.records for found in citations(record, codebook))

    @cached_property
    def _earlier(self) -> list[Pair]:
        """Pairs that were planned before stay, unless the seed or the groups have changed."""
        path = unedited_path(self.folder, files.PAIRS) or self.folder / files.PAIRS
        same = path.exists() and self.folder.decisions.get("pairs", self._basis) == self._basis
        return self._present(_read(path)) if same else []

    @property
    def _basis(self) -> list[Any]:
        return [self.design.seed, self.design.within]

    def _opening(self) -> list[Pair]:
        """As many different texts as the pairs have room for."""
        count, seed = opening_pairs(len(self.texts)), self.design.seed
        if self.design.within is None:
            groups = [sorted(varied_sample(self.texts, 2 * count, seed))]
        else:
            groups = self.groups(2 * count)
        texts = sum(map(len, groups))
        return plan_pairs(groups, -(-2 * count // texts), seed)[:count] if count and texts else []

    def _present(self, pairs: Iterable[Sequence[str]]) -> list[Pair]:
        return [(first, second) for first, second in pairs if first in self.texts and second in self.texts]


def together(*steps: Callable[[], object]) -> None:
    """Take every step as far as it goes, so that their requests share one pause."""
    pauses = []
    for step in steps:
        try:
            step()
        except Paused as pause:
            pauses.append(pause)
    if pauses:
        sentences = [sentence for pause in pauses for sentence in str(pause).split(". ")]
        raise Paused(". ".join(reversed(dict.fromkeys(reversed(sentences)))))  # Their advice is the same.


def present_names(names: Iterable[str], codebook: Codebook) -> set[str]:
    return {found.feature for found in map(codebook.resolve, names) if found}


def _read(path: Path) -> list[Pair]:
    return list(read_pairs(path)[["first", "second"]].itertuples(index=False, name=None))

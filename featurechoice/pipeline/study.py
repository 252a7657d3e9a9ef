"""The steps of a discovery run. Each can be taken again at no cost, which is all that resuming needs."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import Any

import pandas as pd

from featurechoice.data.cells import fold_case
from featurechoice.data.codebook import Codebook
from featurechoice.data.rationales import Rationale, phrase_counts
from featurechoice.data.tables import write_csv
from featurechoice.data.verdicts import citations, read_pairs
from featurechoice.errors import FeatureChoiceError, InputError, Paused
from featurechoice.pipeline.costs import Plan, sample_of
from featurechoice.pipeline.design import Design
from featurechoice.pipeline.grouping import current_codebook, grow_codebook, weigh_candidates
from featurechoice.runs import files
from featurechoice.runs.folder import Folder
from featurechoice.runs.sources import update_rationales, update_table
from featurechoice.stages.compare import Question, questions
from featurechoice.stages.panel import Panel
from featurechoice.stages.plan import Pair, further_pairs, groups_of, plan_pairs
from featurechoice.stages.rate import rate, read_guides, write_guides
from featurechoice.stages.survey import survey_requests

_MOST_TO_VERIFY = 40  # In one call. Any more get a further round.
_CITATIONS_TO_RATE = 4  # With fewer, no test could verify the feature.


@dataclass
class Study:
    folder: Folder
    panel: Panel
    design: Design
    plan: Plan
    items: pd.DataFrame
    records: list[Rationale] = field(default_factory=list)

    @cached_property
    def texts(self) -> dict[str, str]:
        return dict(zip(self.items["id"], self.items["text"], strict=True))

    @property
    def codebook(self) -> Codebook:
        return current_codebook(self.folder)

    @cached_property
    def pairs(self) -> list[Pair]:
        """The open comparisons. Those planned earlier stay, unless the seed or the groups have changed."""
        path, basis = self.folder / files.PAIRS, [self.design.seed, self.design.within]
        earlier: list[Pair] = []
        if path.exists() and self.folder.decisions.get("pairs", basis) == basis:
            earlier = list(read_pairs(path)[["first", "second"]].itertuples(index=False, name=None))
        pairs = plan_pairs(self.groups(self.plan.sample), self.plan.degree, self.design.seed, earlier)
        if not pairs:
            group = f" with the same {self.design.within}" if self.design.within else ""
            raise InputError(f"There is nothing to compare: it takes at least two items{group}.")
        return pairs

    def groups(self, size: int) -> list[list[str]]:
        """A sample of the items, as the sets within which pairs may be made. It keeps small sets whole."""
        groups = groups_of(self.items, self.design.within)
        if self.design.within is None or size >= len(self.items):
            chosen = set(sample_of(list(self.texts), size, self.design.seed))
            return [sorted(chosen.intersection(group)) for group in groups]
        by_name = {group[0]: group for group in groups if len(group) > 1}
        sample, share = [], max(size // max(len(by_name), 1), self.plan.degree + 1)
        for name in sample_of(list(by_name), len(by_name), self.design.seed):
            if size > 1:
                sample.append(sorted(sample_of(by_name[name], min(share, size), self.design.seed)))
                size -= len(sample[-1])
        return sample

    def open_questions(self) -> list[Question]:
        return self._questions(self.pairs)

    def compare(self) -> None:
        path = update_table(self.folder, files.PAIRS, pd.DataFrame(self.pairs, columns=["first", "second"]))
        if self.folder.edited(files.PAIRS):
            self.pairs = list(read_pairs(path)[["first", "second"]].itertuples(index=False, name=None))
        self.folder.decisions.set("pairs", [self.design.seed, self.design.within])
        self.records = self.panel.compare("compare", self.open_questions(), self.texts)
        if "compare" in self.panel.cut_short and all(r.differences is None for r in self.records):
            raise Paused("The budget does not cover a comparison and the stages after it. Raise --budget.")
        if all(record.differences is None for record in self.records):
            raise FeatureChoiceError(
                "No comparison got a usable answer. Try another --model, or --retry-failed."
            )

    def save_rationales(self) -> None:
        if any(record.differences is not None for record in self.records):
            update_rationales(self.folder, self.records)

    def group(self, *, propose: bool = True) -> None:
        counts, own = phrase_counts(self.records), self.design.features
        if not grow_codebook(self.folder, self.panel, counts, own_features=own, propose=propose).features:
            raise FeatureChoiceError(
                "The judge named no feature on which the texts differ. Give a --context."
            )

    def look_again(self) -> None:
        """Ask what else differs, and read some items directly, until a round brings no new feature."""
        known: dict[str, str] = {}
        for number in range(1, self.design.looks + 1):
            look = self.folder.decisions.once(f"look {number}", lambda: self._plan_look(number))  # noqa: B023
            if look["known"].keys() <= known.keys() or "second look" in self.panel.cut_short:
                return
            known = look["known"]
            texts = [self.texts[item] for item in look["items"] if item in self.texts]
            asked = self._questions(look["pairs"], mode="second_look", features=known)
            requests = [question.request(self.texts, self.panel.prompts) for question in asked]
            requests += survey_requests(texts, known, self.panel.prompts, self.panel.editor)
            answers = self.panel.ask_within_budget("second look", requests)
            records = list(map(Question.rationale, asked, answers))
            named = (phrase for found in answers[len(asked) :] if found for phrase in found.attributes)
            counts = phrase_counts(records) + Counter(map(fold_case, named))
            self.records += records
            weigh_candidates(self.folder, self.panel, counts, calls=len(requests), step=f"weighed {number}")

    def verify(self) -> None:
        """Put the user's features, and those that were seldom cited, to the judge by name."""
        covered: set[str] = set()
        codebook = self.codebook
        for number in count(1):
            key = f"verify {number}"
            if self.folder.decisions.get(key) is None and covered >= set(codebook.features):
                return
            check = self.folder.decisions.once(key, lambda: self._plan_check(key, codebook, covered))  # noqa: B023
            covered |= _present_names(check["considered"], codebook)
            if check["asked"]:
                asked = self._questions(check["pairs"], mode="asked", features=check["asked"])
                self.records += self.panel.compare("verify", asked, self.texts)

    def rate(self) -> None:
        """Guides for the features that have none, under any name; then the ratings."""
        path, codebook = self.folder / files.GUIDES, self.codebook
        guides = read_guides(path) if path.exists() else pd.DataFrame(columns=["feature", "guide", "call"])
        guided, cited = _present_names(guides["feature"], codebook), self._citations(codebook)
        if new := [f for f in codebook.features if f not in guided and cited[f] >= _CITATIONS_TO_RATE]:
            written = write_guides(self.panel, new, self.records, codebook)
            call = max(guides["call"], default=0) + 1
            added = pd.DataFrame({"feature": list(written), "guide": list(written.values()), "call": call})
            guides = pd.concat([guides, added])
            with self.folder.writing() as staging:
                write_csv(guides, staging / files.GUIDES)
        if len(guides):
            ratings = rate(self.panel, self.texts, guides, self.design.repeats)
            update_table(self.folder, files.RATINGS, ratings)

    def spend_rounds(self, next_pairs: Callable[[int], Sequence[Pair]]) -> None:
        """More comparisons, round by round, until `next_pairs` gives none or the money ends."""
        for number in range(1, self.design.most_rounds + 1):
            pairs = self.folder.decisions.get(f"round {number}") or next_pairs(number)
            if not pairs:
                return
            self.folder.decisions.set(f"round {number}", pairs)
            label = f"adaptive-{number}" if self.design.pairing == "adaptive" else "random"
            self.records += self.panel.compare("rounds", self._questions(pairs, round=label), self.texts)
            self.group(propose=False)
            if "rounds" in self.panel.cut_short:
                return

    def unused_pairs(self, size: int, wanted: int, purpose: str) -> list[Pair]:
        used = [(record.first, record.second) for record in self.records]
        return further_pairs(self.groups(size), wanted, f"{self.design.seed} {purpose}", used)

    def _questions(self, pairs: Iterable[Sequence[str]], **kind: Any) -> list[Question]:
        present = (pair for pair in pairs if all(item in self.texts for item in pair))
        return questions(present, self.panel.judges, **kind)

    def _plan_look(self, number: int) -> dict[str, Any]:
        size = self.plan.sample
        return {
            "known": self.codebook.descriptions,
            "pairs": self.unused_pairs(size, self.design.pairs_to_look_at(size), f"look {number}"),
            "items": sample_of(
                list(self.texts), self.design.texts_to_survey(size), self.design.seed + number
            ),
        }

    def _plan_check(self, key: str, codebook: Codebook, covered: set[str]) -> dict[str, Any]:
        size, cited = self.plan.sample, self._citations(codebook)
        new = [name for name in codebook.features if name not in covered]
        own = _present_names(self.design.features, codebook)
        rare = sorted(
            (name for name in new if cited[name] < size / 2 and name not in own), key=lambda f: -cited[f]
        )
        rare = rare if self.design.fused else []
        chosen = own.union(rare[:_MOST_TO_VERIFY])
        return {
            "considered": [name for name in new if name not in rare[_MOST_TO_VERIFY:]],
            "asked": {name: codebook.descriptions[name] for name in new if name in chosen},
            "pairs": self.unused_pairs(
                self.design.items_to_verify(size), self.design.pairs_to_verify(size), key
            ),
        }

    def _citations(self, codebook: Codebook) -> Counter[str]:
        return Counter(found[0] for record in self.records for found in citations(record, codebook))


def _present_names(names: Iterable[str], codebook: Codebook) -> set[str]:
    return {found.feature for found in map(codebook.resolve, names) if found}

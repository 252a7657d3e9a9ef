"""The rubric and the candidates for it: what joins, what is left out, and why."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from statistics import median
from typing import Any

import numpy as np
import pandas as pd

from featurechoice.data.cells import fold_case
from featurechoice.data.codebook import Codebook, Entry
from featurechoice.data.guides import wording_of
from featurechoice.data.rationales import phrase_counts
from featurechoice.errors import FeatureChoiceError, InputError
from featurechoice.pipeline.discovery.guides import add_guides, current_guides
from featurechoice.pipeline.discovery.state import Discovery
from featurechoice.pipeline.grouping import save_codebook
from featurechoice.runs import files
from featurechoice.stages.author import Candidate, Note, weigh_notes, write_rubric
from featurechoice.stages.group import place, refuse_poor_grouping
from featurechoice.stages.rate import TextRating
from featurechoice.stages.sampling import varied_sample

CANDIDATES = "candidates"
_FULL = "The rubric was full."
_UNAFFORDABLE = "The budget did not cover rating it."
_LEAST_TEXTS = 3
_NEAR_COPY = 0.9


@dataclass
class RunRubric:
    run: Discovery

    @property
    def candidates(self) -> list[Candidate]:
        """All that were ever proposed, in the rubric or not."""
        return [Candidate(**saved) for saved in self.run.folder.decisions.get(CANDIDATES, [])]

    @property
    def left_out(self) -> list[Candidate]:
        codebook = self.run.codebook
        return [c for c in self.candidates if c.reason and not codebook.resolve(c.name)]

    @property
    def written(self) -> bool:
        return self.run.folder.decisions.get(CANDIDATES) is not None

    @property
    def guides(self) -> dict[str, str]:
        """What raters are told, of every feature that has been rated or is to be."""
        out = {candidate.name for candidate in self.left_out}
        return {f: guide for f, guide in wording_of(current_guides(self.run)).items() if f not in out}

    @property
    def to_rate(self) -> dict[str, str]:
        """The same, without the features that the user has removed."""
        codebook = self.run.codebook
        return {name: guide for name, guide in self.guides.items() if codebook.resolve(name)}

    def add_own(self) -> None:
        """The features given with --features, unless the user has since removed them."""
        before, placed = self.run.codebook, set(self.run.folder.decisions.get("placed", []))
        own = Codebook.build([], self.run.design.features).descriptions
        if lacking := {name: own[name] for name in own if name not in placed and not before.resolve(name)}:
            decisions = {"placed": sorted(placed | own.keys())}
            save_codebook(self.run.folder, before.extended(descriptions=lacking), before, decisions)

    def write(self) -> None:
        """Have the author write it. A sixth of the room is held back for what the raters will find."""
        if self.written:
            return
        run, known = self.run, self.run.codebook.descriptions
        room = run.plan.features - run.plan.features // 6 - len(known)
        if not (counts := phrase_counts(run.records)) and not known:
            raise FeatureChoiceError(
                "The judge named no feature on which the texts differ. Give a --context."
            )
        usual = median(len(record.differences) for record in run.records if record.differences is not None)
        sample = {item: run.texts[item] for item in varied_sample(run.texts, 120, run.design.seed)}
        least = max(min(int(usual), 3, run.plan.features), 1) - len(known)
        found = write_rubric(run.panel, counts, sample, known, room=max(room, 0), least=least)
        if found is None:
            raise FeatureChoiceError(
                f"{run.panel.editor} gave no usable rubric ({run.panel.door.failures['rubric']['the rubric']}"
                "). The comparisons are kept: run again with a stronger --group-model, or --retry-failed."
            )
        reason = _FULL if run.plan.features == run.design.most_features else _UNAFFORDABLE
        self._record(_within(found, room, reason))

    def promote(self) -> None:
        by_name = {fold_case(candidate.name): candidate for candidate in self.left_out}
        wanted = dict.fromkeys(map(fold_case, self.run.design.promote))
        if promoted := [replace(by_name[name], reason="") for name in wanted if name in by_name]:
            self._record(promoted)

    def check_promotions(self) -> None:
        known = {fold_case(candidate.name) for candidate in self.candidates}
        for name in self.run.design.promote:
            if fold_case(name) not in known and not self.run.codebook.resolve(name):
                others = ", ".join(repr(candidate.name) for candidate in self.left_out) or "none yet"
                raise InputError(
                    f"--promote names {name!r}, but this run's candidates are: {others}. To add a feature "
                    "of your own, use --features."
                )

    def guide(self) -> None:
        """A guide for every feature: the author's where there is one."""
        add_guides(self.run, self.run.codebook.features, self.candidates)

    def place(self) -> None:
        """File the open comparisons' new phrases under the features, and under the other candidates."""
        run, before, others = self.run, self.run.codebook, {c.name: c for c in self.left_out}
        placed = set(run.folder.decisions.get("placed", []))
        counts = phrase_counts([record for record in run.records if record.mode == "open"])
        if not (unseen := sorted(p for p in counts if p not in placed and p not in before)):
            return
        rows = place(
            run.panel, unseen, before.descriptions | {c.name: c.description for c in others.values()}
        )
        for row in rows:
            if row.feature in others:
                others[row.feature].phrases[row.phrase] = row.sign
        grown = _with_rows(before, [row for row in rows if row.feature not in others], unseen)
        decisions = {"placed": sorted(placed | counts.keys())} | self._merged(others.values())
        save_codebook(run.folder, grown, before, decisions)

    def drop_near_copies(self, ratings: pd.DataFrame) -> None:
        """Leave out a feature whose first ratings all but repeat those of a more important one.

        The correlation must pass the bar by more than chance. What the user gave or edited stays.
        """
        run, folder = self.run, self.run.folder
        if (
            folder.decisions.get("near copies")
            or folder.edited(files.CODEBOOK)
            or folder.edited(files.GUIDES)
        ):
            return
        before, ours, copies = run.codebook, {c.name: c for c in self.candidates}, []
        kept: list[str] = []
        marks = ratings.drop_duplicates("id").reindex(columns=before.features).dropna(how="all")
        bar = np.tanh(np.arctanh(_NEAR_COPY) + 1.645 / np.sqrt(max(len(marks) - 3, 1)))
        correlations = marks.corr()
        for name in before.features:
            close = [other for other in kept if abs(correlations.loc[name, other]) > bar]
            if close and name in ours and _usually_differs(marks[name]):
                reason = f"A near copy of {close[0]!r} (r = {correlations.loc[name, close[0]]:.2f})."
                phrases = {e.phrase: e.sign for e in before.entries if e.feature == name}
                copies.append(replace(ours[name], reason=reason, phrases=phrases))
            else:
                kept.append(name)
        rows = [entry for entry in before.entries if not entry.feature or entry.feature in kept]
        slim = Codebook.build(rows, {name: before.descriptions[name] for name in kept}, before.past)
        slim = _with_rows(slim, [], [entry.phrase for entry in before.entries])
        save_codebook(folder, slim, before, {"near copies": True} | self._merged(copies))

    def notes(self, ratings: Iterable[TextRating]) -> list[Note]:
        """What comparisons and ratings named that has no feature."""
        codebook, notes = self.run.codebook, []
        for record in self.run.records:
            for found in (record.differences or ()) if record.mode != "asked" else ():
                passage = (found.quoted == found.winner and found.evidence) or ""
                notes.append(
                    Note(fold_case(found.feature), getattr(record, found.winner), passage, "comparisons")
                )
        for rating in ratings:
            notes += [
                Note(fold_case(p), rating.item, quote, "ratings") for p, quote in rating.notable.items()
            ]
        covered = {entry.phrase for entry in codebook.entries if entry.feature}
        return [note for note in notes if note.phrase not in covered]

    def hear(self, notes: Sequence[Note], affordable: int, obstacle: str = "") -> list[Candidate] | None:
        """Candidates from the notes, each with a reason unless it is to join. None if the budget ran out.

        At most `affordable` join, and none if there is an `obstacle`.
        """
        run, known = self.run, self.run.codebook.descriptions
        if len({note.item for note in notes}) < _LEAST_TEXTS:
            return []
        earlier = {candidate.name: candidate.description for candidate in self.left_out}
        found = weigh_notes(run.panel, notes, run.texts, known, earlier)
        if found is None:
            return None if "late features" in run.panel.cut_short else []
        removed = {fold_case(name) for name in run.codebook.past} - set(map(fold_case, earlier))
        found = [candidate for candidate in found if fold_case(candidate.name) not in removed]
        for candidate in found:
            if not candidate.reason and (texts := len(holders(candidate, notes))) < _LEAST_TEXTS:
                candidate.reason = f"It was noted in only {texts} of the texts."
        found = _within(found, run.design.most_features - len(known), _FULL)
        return _within(_within(found, affordable, _UNAFFORDABLE), 0 if obstacle else len(found), obstacle)

    def record(self, found: Sequence[Candidate], decisions: Mapping[str, Any]) -> None:
        """Save the outcome of a hearing, with a row in the codebook for each phrase of the second look."""
        self._record(found, decisions, phrase_counts(self.run.records))

    def refuse_if_vague(self, found: Sequence[Candidate]) -> None:
        """The author has by now seen twice what the rubric does not cover."""
        if not self.run.folder.edited(files.CODEBOOK):
            covered = {entry.phrase for entry in self.run.codebook.entries if entry.feature}
            covered.update(phrase for candidate in [*self.candidates, *found] for phrase in candidate.phrases)
            opening = [record for record in self.run.records if record.mode == "open"]
            refuse_poor_grouping(self.run.panel, phrase_counts(opening), covered)

    def save_candidates(self, notes: Sequence[Note]) -> None:
        by_phrase = defaultdict(list)
        for note in notes:
            by_phrase[note.phrase].append(note)
        rows = []
        for candidate in self.left_out:
            said = [note for phrase in candidate.phrases for note in by_phrase[phrase]]
            found_in = " and ".join(sorted({note.found_in for note in said})) or "texts"
            items = "; ".join(holders(candidate, said)[:10])
            rows.append((candidate.name, candidate.description, len(said), found_in, items, candidate.reason))
        columns = ["feature", "description", "mentions", "found_in", "items", "reason"]
        table = pd.DataFrame(rows, columns=columns).sort_values("mentions", ascending=False, kind="stable")
        self.run.folder.write(files.CANDIDATES, table)

    def _record(
        self,
        found: Sequence[Candidate],
        decisions: Mapping[str, Any] | None = None,
        phrases: Iterable[str] = (),
    ) -> None:
        before, merged = self.run.codebook, self._merged(found)
        names = {fold_case(candidate.name) for candidate in found if not candidate.reason}
        joining = [Candidate(**c) for c in merged[CANDIDATES] if fold_case(c["name"]) in names]
        rows = [Entry(phrase, c.name, sign) for c in joining for phrase, sign in c.phrases.items()]
        claimed, placed = {row.phrase for row in rows}, set(self.run.folder.decisions.get("placed", []))
        if not self.run.folder.edited(files.CODEBOOK):
            entries = tuple(e for e in before.entries if e.feature or e.phrase not in claimed)
            before = replace(before, entries=entries)
        grown = before.extended(rows, {c.name: c.description for c in joining})
        unseen = [phrase for phrase in phrases if phrase not in placed]
        merged |= {"placed": sorted(placed.union(unseen))} | dict(decisions or {})
        save_codebook(self.run.folder, _with_rows(grown, [], unseen), before, merged)

    def _merged(self, found: Iterable[Candidate]) -> dict[str, Any]:
        """The decision that holds these candidates. One that comes up again keeps its name and phrases."""
        by_name = {fold_case(candidate.name): candidate for candidate in self.candidates}
        for new in found:
            old = by_name.get(fold_case(new.name), new)
            guided = new if new.guide else old
            phrases = old.phrases | new.phrases
            by_name[fold_case(new.name)] = replace(guided, name=old.name, reason=new.reason, phrases=phrases)
        return {CANDIDATES: [asdict(candidate) for candidate in by_name.values()]}


def holders(candidate: Candidate, notes: Iterable[Note]) -> list[str]:
    """The texts of which a candidate was noted, those that have it before those that have its opposite."""
    said = [note for note in notes if note.phrase in candidate.phrases]
    return list(dict.fromkeys(n.item for n in sorted(said, key=lambda n: -candidate.phrases[n.phrase])))


def _within(found: Sequence[Candidate], room: int, reason: str) -> list[Candidate]:
    late = [candidate.name for candidate in found if not candidate.reason][max(room, 0) :]
    return [replace(candidate, reason=reason) if candidate.name in late else candidate for candidate in found]


def _with_rows(codebook: Codebook, rows: Sequence[Entry], phrases: Iterable[str]) -> Codebook:
    """With these rows, and an empty one for each of the phrases that still has none."""
    grown = codebook.extended(rows)
    return grown.extended(Entry(phrase, "") for phrase in dict.fromkeys(phrases) if phrase not in grown)


def _usually_differs(marks: pd.Series) -> bool:
    """Two rare features can correlate perfectly through a single text."""
    return int((marks.dropna() != marks.median()).sum()) >= 10

"""The default method: compare to discover, rate to measure, and check.

Requests that do not depend on each other are asked together, so a run through files or batches pauses six
times: for the open comparisons, the rubric, the first ratings, a hearing of what the rubric lacks, the other
ratings with the check, and a hearing of what those found.
"""

from dataclasses import dataclass, field
from functools import partial

from featurechoice.data.rationales import phrase_counts
from featurechoice.pipeline.costs import affordable_features, cost_to_rate
from featurechoice.pipeline.discovery import check
from featurechoice.pipeline.discovery.design import (
    CHECKED_TEXTS,
    pairs_per_look,
    pairs_to_check,
    texts_rated_first,
)
from featurechoice.pipeline.discovery.ratings import RunRatings
from featurechoice.pipeline.discovery.rubric import RunRubric
from featurechoice.pipeline.discovery.state import Discovery, together
from featurechoice.runs import files
from featurechoice.stages.author import Note
from featurechoice.stages.plan import further_pairs

_HEARINGS = "hearings"  # For each: the `texts` rated and `looks` taken by then, and whether to `look again`.
_LOOKS = "looks"


@dataclass
class Flow:
    run: Discovery
    rubric: RunRubric = field(init=False)
    ratings: RunRatings = field(init=False)

    def __post_init__(self) -> None:
        self.rubric, self.ratings = RunRubric(self.run), RunRatings(self.run)

    def write_rubric(self) -> None:
        run, rubric = self.run, self.rubric
        if (
            not rubric.written
            and run.folder.decisions.get("grouped")
            and not run.folder.edited(files.CODEBOOK)
        ):
            run.folder.remove(files.CODEBOOK, files.NAMES)  # The pairwise method's, which is not short.
            run.decide({"placed": None, "grouped": None})
        rubric.add_own()
        together(rubric.guide, rubric.write)
        rubric.promote()
        rubric.guide()

    def stop_at_the_rubric(self) -> None:
        self.rubric.place()
        self.rubric.save_candidates(self.rubric.notes([]))

    def rate(self) -> None:
        """Rate some texts, let the rubric take in what they show it to lack, and rate the rest."""
        run, rubric, ratings = self.run, self.rubric, self.ratings
        if not self._hearings and not ratings.sheets:
            self._plan_look()
            ratings.plan(run.unread_first(texts_rated_first(len(run.texts)), "first ratings"), rubric.to_rate)
        if not self._hearings:
            self.ask()
            rubric.drop_near_copies(ratings.table(rubric.guides))
            self._hear()
        while True:
            rubric.guide()
            for repeat in range(run.design.repeats):
                ratings.plan(run.texts, rubric.to_rate, repeat)
            check.plan(run, rubric, ratings)
            self._plan_look()
            self.ask()
            if not self._hear():
                break
        rubric.save_candidates(self._notes())

    def ask(self) -> None:
        """Everything that is planned, in one pause. What is optional leaves enough to rate the rest."""
        run, guides = self.run, self.rubric.guides
        unrated = len(run.texts) - len(self.ratings.rated)
        reserve = cost_to_rate(run.panel, run.plan, unrated, len(self.rubric.to_rate))
        run.panel.reserves = run.plan.reserves | dict.fromkeys(["second look", "late features"], reserve)
        together(self.rubric.place, partial(self.ratings.ask, guides), run.compare_further)

    def save(self) -> None:
        self.run.save_rationales()
        self.ratings.save(self.rubric.guides)

    @property
    def _hearings(self) -> list[dict[str, int]]:
        return self.run.folder.decisions.get(_HEARINGS, [])

    def _notes(self) -> list[Note]:
        return self.rubric.notes(self.ratings.answers(self.rubric.guides))

    def _plan_look(self) -> None:
        """Ask what else differs, for as long as the last such round added to the rubric."""
        run, known, looks = self.run, self.run.codebook.descriptions, self.run.folder.decisions.get(_LOOKS, 0)
        last = self._hearings[-1] if self._hearings else {"looks": 0, "look again": True}
        if looks >= run.design.looks or looks > last["looks"] or not last["look again"]:
            return
        wanted, purpose = pairs_per_look(run.plan.sample), f"look {looks + 1}"
        if run.design.within or run.design.sample:
            pairs = run.unused_pairs(run.plan.sample, wanted, purpose)
        else:
            texts = sorted(run.unread_first(2 * wanted, purpose))
            pairs = further_pairs([texts], wanted, purpose, [(r.first, r.second) for r in run.records])
        kind = {"mode": "second_look", "features": known}
        run.decide(run.with_comparisons("second look", (pairs, kind)) | {_LOOKS: looks + 1})

    def _hear(self) -> bool:
        """Weigh the notes, if enough has been read since the last time. Says whether a feature joined."""
        run, rubric, earlier = self.run, self.rubric, self._hearings
        rated, looks = len(self.ratings.rated), run.folder.decisions.get(_LOOKS, 0)
        if earlier and looks == earlier[-1]["looks"] and 5 * (rated - earlier[-1]["texts"]) < rated:
            return False
        planned = not earlier and rated <= texts_rated_first(len(run.texts))
        calls = 0 if planned else rated * run.design.repeats + CHECKED_TEXTS + pairs_to_check(rated)
        obstacle = (
            f"It turned up late, and rating it takes about {calls:,} calls, which is past the allowance."
        )
        size = len(run.codebook.features)
        room = affordable_features(run.panel, run.plan, len(run.texts) - rated, rated, size)
        notes = self._notes()
        found = rubric.hear(notes, room, obstacle if calls > check.allowance_left(run) else "")
        if found is None:
            return False
        if not earlier:
            rubric.refuse_if_vague(found)
        joining = [candidate for candidate in found if not candidate.reason]
        looked = set(phrase_counts([record for record in run.records if record.excluded]))
        again = size + len(joining) < run.design.most_features and any(
            looked.intersection(candidate.phrases) for candidate in joining
        )
        held = {_HEARINGS: [*earlier, {"texts": rated, "looks": looks, "look again": again}]}
        rubric.record(
            found, held | check.spending(run, calls if joining else 0) | check.suspects(joining, notes)
        )
        return bool(joining)

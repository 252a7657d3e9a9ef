"""Score new items on a finished run's features and scale, leaving the run's own scores as they are."""

import warnings
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import cycle
from typing import Unpack

import pandas as pd

from featurechoice.analysis.new_texts import score_new
from featurechoice.data.codebook import Codebook
from featurechoice.data.disk import PathLike
from featurechoice.data.guides import read_guides
from featurechoice.data.items import read_items
from featurechoice.data.ratings import carry_ratings, read_ratings
from featurechoice.data.tables import Source
from featurechoice.data.verdicts import build_verdicts
from featurechoice.errors import FeatureChoiceWarning, InputError, Paused
from featurechoice.llm import CallOptions, CostEstimate, Door
from featurechoice.pipeline.costs import cost_table, project_guides
from featurechoice.pipeline.instrument import is_fitted_instrument
from featurechoice.pipeline.options import OF_THE_CALLS, refuse_unknown
from featurechoice.pipeline.panels import panel_of_run
from featurechoice.pipeline.spending import paying, warn_of_failures
from featurechoice.runs import files
from featurechoice.runs.folder import Folder
from featurechoice.runs.output import check_output, write_output
from featurechoice.runs.run import Run, folder_of, opened
from featurechoice.stages import anchor
from featurechoice.stages.compare import Question, questions
from featurechoice.stages.guides import write_guides
from featurechoice.stages.panel import ModelPanel
from featurechoice.stages.prompting import shown_texts
from featurechoice.stages.rate import rate, rating_requests
from featurechoice.stages.sampling import sample_of

DEFAULT_ANCHORS = 16
REFERENCE_ITEMS = 100
_USED = "scored on"  # The decision that lists each set of guides by which new texts were rated.


def score(
    run: Run | PathLike,
    items: Source,
    *,
    out: PathLike | None = None,
    method: str = "rate",
    anchors: int = DEFAULT_ANCHORS,
    model: str | Sequence[str] | None = None,
    id_column: str | None = None,
    text_column: str | None = None,
    dry_run: bool = False,
    **calls: Unpack[CallOptions],
) -> pd.DataFrame:
    """Score texts that the run has not seen. Answers are stored in its folder, so calling again resumes.

    Args:
        run: A run, or its folder.
        items: A table or file with `id` and `text`, or a folder of text files.
        out: A CSV or xlsx file for the result.
        method: "rate" makes one call per item; "anchors" compares each with items of the run.
        anchors: The number of those comparisons per item.
        model: The judge, if not the run's.
        id_column: The column of ids, if it is not `id`. Likewise `text_column`.
        dry_run: Make no call, and return calls, tokens and cost by stage.
        **calls: The fields of `llm.Settings`. The run's judge is reached as it was in the run.

    Returns:
        The columns of scores.csv, empty for an item that got no answer.

    Raises:
        Paused: Answers or money are awaited.
    """
    refuse_unknown("score", calls, OF_THE_CALLS)
    if method not in ("rate", "anchors"):
        raise InputError(f"--method must be rate or anchors, not {method!r}.")
    if anchors < 1:
        raise InputError(f"--anchors must be at least 1, not {anchors}.")
    table = read_items(items, id_column=id_column, text_column=text_column)
    folder = folder_of(run, [items])
    run = _usable(opened(run))
    if out is not None:
        check_output(out, [items])
    panel = panel_of_run(folder, model, calls, dry_run=dry_run)
    route = (
        _ByRating(run, folder, panel, table)
        if method == "rate"
        else _ByAnchors(run, folder, panel, table, anchors)
    )
    if dry_run:
        return cost_table(route.estimates())
    with paying(folder, panel):
        found = route.scores().set_index(["item", "feature"])
    everything = pd.MultiIndex.from_product([table["id"], run.scores.columns], names=["item", "feature"])
    scores = found.reindex(pd.MultiIndex.from_product([list(route.new), run.scores.columns]))
    scores = scores.set_axis(everything).reset_index()
    if out is not None:
        write_output(scores, out, [items])
    if panel.cut_short:
        raise Paused(
            "The budget, which counts the run's earlier calls too, ran out before every item was fully "
            "scored. Raise --budget and run the same command again to finish."
        )
    warn_of_failures(panel)
    return scores


@dataclass
class _Route:
    run: Run
    folder: Folder
    panel: ModelPanel
    items: pd.DataFrame

    @cached_property
    def new(self) -> dict[str, str]:
        """The new texts, under ids that none of the run's items has."""
        mark = " (new)"
        while (self.items["id"] + mark).isin(self.run.scores.index).any():
            mark += "'"
        return shown_texts(self.items.assign(id=self.items["id"] + mark), self.folder.settings.get("show"))

    @cached_property
    def old(self) -> dict[str, str]:
        items = self.run.items
        if items is not None and "text" in items:
            usable = items[items["id"].isin(self.run.scores.index) & (items["text"].fillna("") != "")]
            if len(usable):
                return shown_texts(usable, self.folder.settings.get("show"))
        raise InputError(
            f"The run in {self.folder.path} has no texts to measure by. Make it again with --items."
        )

    @cached_property
    def rubric(self) -> dict[str, str]:
        kept = self.run.features[self.run.features["kept"]]
        return dict(zip(kept["feature"], kept["description"].fillna(""), strict=True))

    @cached_property
    def groups(self) -> dict[str, int]:
        within = self.run.summary["settings"].get("within")
        groups = anchor.groups_of_new_items(self.run, self.items.assign(id=list(self.new)), within)
        if self.run.components.nunique() > 1 and len(groups) < len(self.new):
            warnings.warn(
                f"The run has unlinked groups, and {len(self.new) - len(groups)} new items belong with none "
                "of them. They are scored against all groups, as if those had the same average.",
                FeatureChoiceWarning,
                stacklevel=5,
            )
        return groups


@dataclass
class _ByAnchors(_Route):
    count: int

    def estimates(self) -> list[CostEstimate]:
        texts = self.old | self.new
        requests = [question.request(texts, self.panel.prompts) for question in self._questions()]
        return [self.panel.door.estimate("anchors", requests)]

    def scores(self) -> pd.DataFrame:
        records = self.panel.compare("anchors", self._questions(), self.old | self.new)
        return score_new(
            self.run,
            verdicts=build_verdicts(records, Codebook.build([], self.rubric)),
            items=self.items.assign(id=list(self.new)),
        )

    def _questions(self) -> list[Question]:
        @cache
        def anchors_of(group: int | None) -> list[str]:
            among = [item for item in self.old if self.run.components[item] == group]
            return anchor.choose_anchors(self.run, self.count, among or list(self.old))

        pairs = [
            (item, other) if turn % 2 else (other, item)
            for item, text in self.new.items()
            for turn, other in enumerate(anchors_of(self.groups.get(item)), zlib.crc32(text.encode()))
        ]
        return questions(pairs, self.panel.judges, mode="asked", features=self.rubric)


class _ByRating(_Route):
    """Where the fit has no ratings by this judge and these guides, a sample of its texts sets the scale."""

    def estimates(self) -> list[CostEstimate]:
        door, writing = self.panel.door, []
        try:
            guides = self._guides(
                replace(self.panel, door=Door(self.folder.path, replace(door.settings, via="offline")))
            )
        except InputError:  # They have yet to be written.
            guides = pd.DataFrame({"feature": list(self.rubric), "guide": "word " * 60, "call": 0})
            writing = [project_guides(self.panel, len(guides))]
        texts, guides = self._sheets(guides)[-1]
        return [*writing, door.estimate("rate", rating_requests(self.panel, texts, guides, self._repeats))]

    def scores(self) -> pd.DataFrame:
        guides, used = self._guides(self.panel), self.folder.decisions.get(_USED, [])
        sheets = self._sheets(guides)
        if sheets[-1][0] and (names := list(guides["feature"])) not in used:
            self.folder.decisions.set(_USED, [*used, names])
        ratings = pd.concat(
            [rate(self.panel, *sheet, self._repeats) for sheet in sheets if sheet[0]], ignore_index=True
        )
        if self._stored is not None and "rater" in self._stored and "rater" not in ratings:
            ratings.insert(1, "rater", self.panel.judges[0])
        with warnings.catch_warnings():  # Of features that were removed after their guides were written.
            warnings.simplefilter("ignore", FeatureChoiceWarning)
            ratings = carry_ratings(ratings, self._codebook, like=self._stored)
        is_new = ratings["id"].isin(self.new)
        reference = ratings[~is_new] if self._reference else None
        return score_new(
            self.run,
            ratings=ratings[is_new],
            reference=reference,
            items=self.items.assign(id=list(self.new)),
            groups=self.groups,
        )

    def _sheets(self, guides: pd.DataFrame) -> list[tuple[dict[str, str], pd.DataFrame]]:
        """Texts with their guides: first those already rated on a longer list, and last the rest."""
        texts, sheets = self._reference | self.new, []
        every = guides if self._own_guides is None else read_guides(self.folder / files.GUIDES)
        for names in [list(every["feature"]), *self.folder.decisions.get(_USED, [])]:
            longer = every[every["feature"].isin(names)]
            if texts and set(guides["feature"]) < set(longer["feature"]):
                requests = rating_requests(self.panel, texts, longer, self._repeats)
                answers = zip(cycle(texts), self.panel.door.stored(requests))
                unrated = {item for item, answer in answers if answer is None}
                sheets.append(({item: text for item, text in texts.items() if item not in unrated}, longer))
                texts = {item: text for item, text in texts.items() if item in unrated}
        return [*sheets, (texts, guides)]

    @cached_property
    def _codebook(self) -> Codebook:
        return self.run.codebook or Codebook.build([], self.rubric)

    @cached_property
    def _own_guides(self) -> pd.DataFrame | None:
        """The run's guides to the kept features, under whichever names they had, if each of them has one."""
        if not self.folder.has(files.GUIDES):
            return None
        guides = read_guides(self.folder / files.GUIDES)
        heirs = guides["feature"].map(lambda name: (heir := self._codebook.resolve(name)) and heir.feature)
        return guides[heirs.isin(self.rubric)] if set(self.rubric) <= set(heirs) else None

    @cached_property
    def _stored(self) -> pd.DataFrame | None:
        """The run's ratings as they were bought, if they cover the rubric and new ones are made alike."""
        ratings, guides = self.run.ratings, self._own_guides
        if ratings is None or guides is None or not self.folder.has(files.RATINGS):
            return None
        covered = set(self.rubric) <= set(ratings.dropna(axis="columns", how="all"))
        alike = covered and is_fitted_instrument(self.folder, self.panel, guides)
        return read_ratings(self.folder / files.RATINGS) if alike else None

    @cached_property
    def _reference(self) -> dict[str, str]:
        if self._stored is not None:
            return {}
        return {item: self.old[item] for item in sample_of(list(self.old), REFERENCE_ITEMS, 0)}

    @property
    def _repeats(self) -> int:
        return 1 if self._stored is None else self.run.summary["settings"].get("repeats", 1)

    def _guides(self, panel: ModelPanel) -> pd.DataFrame:
        if self._own_guides is not None:
            return self._own_guides
        return write_guides(panel, list(self.rubric), self.run.rationales or [], self._codebook, self.old)


def _usable(run: Run) -> Run:
    if run.scores.columns.empty:
        raise InputError(f"The run in {run.path} kept no feature, so there is nothing to score.")
    if run.codebook and set(run.codebook.features) != set(run.features["feature"]):
        raise InputError(f"The codebook in {run.path} was edited after the fit. Run `refit` first.")
    return run

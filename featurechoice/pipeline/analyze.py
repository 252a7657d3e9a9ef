"""From a judge's existing rationales to a scored rubric."""

import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal, Unpack, overload

import pandas as pd

from featurechoice.data.codebook import Codebook, read_codebook, write_codebook
from featurechoice.data.disk import PathLike
from featurechoice.data.rationales import (
    Rationale,
    RationaleSource,
    phrase_counts,
    read_rationales,
)
from featurechoice.data.tables import Source
from featurechoice.errors import FeatureChoiceWarning, InputError
from featurechoice.inference.options import FitOptions
from featurechoice.pipeline.costs import cost_table, project_grouping
from featurechoice.pipeline.grouping import grow_codebook, restart_unless
from featurechoice.pipeline.inputs import read_beside, write_beside
from featurechoice.pipeline.options import FitAndCallKeywords, refuse_unknown, split_options
from featurechoice.pipeline.panels import describe_panel, make_panel
from featurechoice.pipeline.results import Extras, fit_folder
from featurechoice.pipeline.spending import pause_if_short, record_usage, warn_of_failures
from featurechoice.pipeline.workspace import out_folder, workspace
from featurechoice.runs import files
from featurechoice.runs.folder import Folder
from featurechoice.runs.identity import refuse_another_corpus
from featurechoice.runs.sources import unedited_path, update_rationales
from featurechoice.stages.extract import Reading, judges_own, unread
from featurechoice.stages.panel import ModelPanel

if TYPE_CHECKING:
    from featurechoice.runs.run import Run


class AnalyzeKeywords(FitAndCallKeywords, total=False):
    """What a command that starts from rationales takes."""

    items: Source | None
    id_column: str | None
    text_column: str | None
    ratings: Source | None
    codebook: Source | Codebook | None
    model: str | None
    group_model: str | None
    context: str | None
    context_file: PathLike | None
    prompts: PathLike | None
    outcome: str | None
    calibrate: bool | None


@overload
def analyze(
    rationales: RationaleSource,
    *,
    out: PathLike,
    dry_run: Literal[False] = False,
    **options: Unpack[AnalyzeKeywords],
) -> "Run": ...
@overload
def analyze(
    rationales: RationaleSource, *, out: PathLike, dry_run: Literal[True], **options: Unpack[AnalyzeKeywords]
) -> pd.DataFrame: ...
def analyze(
    rationales: RationaleSource, *, out: PathLike, dry_run: bool = False, **options: Unpack[AnalyzeKeywords]
) -> "Run | pd.DataFrame":
    """Group and fit comparisons that a judge has already explained.

    Args:
        rationales: A JSON Lines file, a table or a list of records.
        out: The run folder.
        dry_run: Make no call and write nothing.
        **options: `items`, `id_column`, `text_column`, `ratings`, `outcome` and `calibrate`, as for `fit`.
            `codebook`, a grouping to use as it is; or `model`, which groups the phrases and reads the
            differences out of a free-text `reason`. With neither, phrases are grouped on this machine.
            `group_model`, `context`, `context_file` and `prompts`, as for `discover`.
            The fields of `FitOptions` and of `llm.Settings`.

    Returns:
        The `Run`; with `dry_run`, a table of calls, tokens and cost by stage.
    """
    return run_on_rationales("analyze", fit_folder, rationales, out=out, dry_run=dry_run, **options)


class Intake:
    """How a command comes by its comparisons, and what it asks a model about them."""

    def read(
        self, source: RationaleSource, items: pd.DataFrame | None
    ) -> tuple[list[Rationale], pd.DataFrame | None]:
        records = read_rationales(source)
        if all(record.differences is None and record.reason is None for record in records):
            raise InputError(
                "The log has no explanations: each row needs 'differences' or a free-text 'reason'. `audit` "
                "takes a log without them."
            )
        return records, items

    def reading(self, panel: ModelPanel, records: list[Rationale], items: pd.DataFrame | None) -> Reading:
        return Reading(panel, records, unread(records))


def run_on_rationales(
    command: str,
    conclude: Callable[[Folder, FitOptions, Extras], Any],
    rationales: RationaleSource,
    *,
    out: PathLike,
    items: Source | None = None,
    id_column: str | None = None,
    text_column: str | None = None,
    ratings: Source | None = None,
    codebook: Source | Codebook | None = None,
    model: str | None = None,
    group_model: str | None = None,
    context: str | None = None,
    context_file: PathLike | None = None,
    prompts: PathLike | None = None,
    outcome: str | None = None,
    calibrate: bool | None = None,
    dry_run: bool = False,
    intake: Intake | None = None,
    **options: Any,
) -> Any:
    """Fill a folder with items, rationales and a codebook, and hand it to `conclude`."""
    refuse_unknown(command, options, AnalyzeKeywords.__annotations__)
    fitting, calls = split_options(options)
    sources = {
        files.RATIONALES: rationales,
        files.ITEMS: items,
        files.RATINGS: ratings,
        files.CODEBOOK: codebook,
    }
    folder = out_folder(
        out, command, sources, [context_file, prompts], renamed=bool(id_column or text_column)
    )
    intake, own = intake or Intake(), folder.is_input(files.RATIONALES)
    tables = read_beside(items, id_column, text_column, ratings)
    records, known = intake.read(rationales, tables[files.ITEMS])
    if not own:
        tables[files.ITEMS] = known
    extras = Extras(outcome, calibrate, audit=command == "audit")
    extras.checked(tables[files.ITEMS], folder)
    given = None if codebook is None else read_codebook(codebook)
    if not own and (_grouped_by_a_model(folder) or any(map(folder.edited, sources))):
        _refuse_other_comparisons(folder, records)
    panel = reading = None
    if model or group_model:
        panel = make_panel(folder, calls, model or group_model, group_model, context, context_file, prompts)
        reading = (Intake() if own else intake).reading(panel, records, known)
        if own and reading.requests:
            raise InputError(
                f"The run would overwrite its input {rationales} with the differences that it reads out of "
                "the reasons. Give a copy that is kept elsewhere, or choose another --out."
            )
    elif waiting := unread(records):
        _without_a_reader(records, waiting, essential=not extras.audit)
    if dry_run:
        return _still_to_pay(folder, reading, grouped=given is not None)

    with workspace(
        folder, command, {"audit": extras.audit, "calibrate": calibrate, "fit": fitting.to_json()}, panel
    ):
        write_beside(tables, folder, keep=own)
        if panel and reading:
            to_group = 0.0 if given else project_grouping(panel, reading.phrases).needed or 0.0
            panel.reserves = {reading.stage: to_group}
            records = reading.filled()
        update_rationales(folder, records)
        records = read_rationales(folder / files.RATIONALES) if folder.edited(files.RATIONALES) else records
        if given is not None and not folder.is_input(files.CODEBOOK):
            _adopt(folder, given)
        elif given is None and extras.audit and not phrase_counts(records):
            folder.remove(files.CODEBOOK, files.NAMES)
        elif given is None and not (own and panel is None and _grouped_by_a_model(folder)):
            _group(folder, panel, records)
        if panel:
            warn_of_failures(panel)
            record_usage(folder, panel)
        run = conclude(folder, fitting, extras.checked(None, folder))
    if panel and reading:
        pause_if_short(panel, [reading.stage])
    return run


def _grouped_by_a_model(folder: Folder) -> bool:
    return folder.decisions.get("placed") is not None and folder.has(files.CODEBOOK)


def _refuse_other_comparisons(folder: Folder, records: Sequence[Rationale]) -> None:
    """Two logs can share their ids and pairs, so a comparison is known by the judge's words too."""

    def said(record: Rationale) -> tuple[str, ...]:
        words = [record.reason] if record.reason else [found.feature for found in judges_own(record) or ()]
        return (record.first, record.second, *words)

    if folder.has(files.RATIONALES):
        earlier = read_rationales(unedited_path(folder, files.RATIONALES) or folder / files.RATIONALES)
        refuse_another_corpus(folder, set(map(said, earlier)), set(map(said, records)), "comparisons")


def _group(folder: Folder, panel: ModelPanel | None, records: Sequence[Rationale]) -> None:
    if not (counts := phrase_counts(records)):
        raise InputError("The rationales name no difference, so there is nothing to group.")
    restart_unless(folder, [describe_panel(panel), {}] if panel else sorted(counts.items()))
    if panel:
        grow_codebook(folder, panel, counts)
    elif not folder.edited(files.CODEBOOK):
        from featurechoice.stages.group_local import group_locally

        _adopt(folder, group_locally(records))


def _adopt(folder: Folder, codebook: Codebook) -> None:
    path = folder / files.CODEBOOK
    if folder.edited(files.CODEBOOK):
        if set(read_codebook(path).entries) != set(codebook.entries):
            raise InputError(f"{path} was edited. Delete it to use --codebook, or drop that flag to keep it.")
        return
    restart_unless(folder, codebook.entries)
    with folder.writing() as staging:
        write_codebook(codebook, staging / files.CODEBOOK)


def _without_a_reader(records: Sequence[Rationale], waiting: Sequence[int], essential: bool) -> None:
    message = f"{len(waiting)} comparisons have only a free-text reason, which takes a --model to read."
    if essential and all(record.differences is None for record in records):
        raise InputError(message)
    warnings.warn(f"{message} Their reasons count as missing.", FeatureChoiceWarning, stacklevel=2)


def _still_to_pay(folder: Folder, reading: Reading | None, grouped: bool) -> pd.DataFrame:
    if reading is None:
        raise InputError("Without --model no call is made, so --dry-run has nothing to estimate.")
    calls = reading.panel.door.estimate(reading.stage, reading.requests)
    grouped = grouped or (not calls.calls and (folder.has(files.CODEBOOK) or not reading.phrases))
    return cost_table([calls] if grouped else [calls, project_grouping(reading.panel, reading.phrases)])

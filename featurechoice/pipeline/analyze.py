"""From a judge's existing rationales to a scored rubric."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

import pandas as pd

from featurechoice.data.codebook import Codebook, read_codebook, write_codebook
from featurechoice.data.folder import PathLike
from featurechoice.data.rationales import (
    Rationale,
    RationaleSource,
    phrase_counts,
    read_rationales,
    write_rationales,
)
from featurechoice.data.tables import Source
from featurechoice.errors import FeatureChoiceWarning, InputError
from featurechoice.inference.options import FitOptions
from featurechoice.llm import Estimate
from featurechoice.pipeline.costs import cost_table, project_grouping
from featurechoice.pipeline.finish import Extras, fit_folder, read_beside, write_beside
from featurechoice.pipeline.grouping import CODEBOOK, grow_codebook
from featurechoice.pipeline.ledger import Ledger
from featurechoice.pipeline.settings import describe_panel, make_panel, split_options
from featurechoice.pipeline.workspace import (
    is_file,
    pause_if_short,
    record_usage,
    warn_of_failures,
    workspace,
)
from featurechoice.stages.extract import extract, extract_requests, unread
from featurechoice.stages.panel import Panel


def analyze(rationales: RationaleSource, *, out: PathLike, **options: Any) -> Any:
    """Group and fit comparisons that a judge has already explained.

    Args:
        rationales: A JSON Lines file, a table or a list of records.
        out: The run folder.
        **options: `items`, `id_column`, `text_column`, `ratings`, `outcome` and `calibrate`, as for `fit`.
            `codebook`, a grouping to use as it is; or `model`, which groups the phrases and reads the
            differences out of a free-text `reason`. With neither, phrases are grouped on this machine.
            `group_model`, `context`, `context_file`, `prompts` and `dry_run`, as for `discover`.
            The fields of `FitOptions` and of `llm.Settings`.

    Returns:
        The `Run`; with `dry_run`, a table of calls, tokens and cost by stage.
    """
    return run_on_rationales("analyze", fit_folder, rationales, out=out, **options)


def run_on_rationales(
    command: str,
    conclude: Callable[[Ledger, FitOptions, Extras], Any],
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
    **options: Any,
) -> Any:
    """Fill a folder with items, rationales and a codebook, and hand it to `conclude`."""
    fitting, calls = split_options(options)
    records = read_rationales(rationales)
    tables = read_beside(items, id_column, text_column, ratings)
    extras = Extras(outcome, calibrate, audit=command == "audit").checked(tables["items.csv"])
    if extras.audit and not any(record.overall in ("first", "second") for record in records):
        raise InputError(
            "An audit needs the judge's overall choice: 'overall' (or 'winner'), first or second."
        )
    given = None if codebook is None else read_codebook(codebook)
    panel = None
    if model or group_model:
        panel = make_panel(out, calls, model or group_model, group_model, context, context_file, prompts)
    elif waiting := unread(records):
        _without_a_reader(records, waiting)
    if dry_run:
        return _still_to_pay(panel, records, grouped=given is not None)

    settings = (describe_panel(panel) | {"calls": calls.to_json()} if panel else {}) | asdict(extras)
    settings["fit"] = fitting.to_json()
    with workspace(out, command, settings, source=rationales, panel=panel) as ledger:
        own = is_file(rationales, ledger.folder / "rationales.jsonl")
        write_beside(tables, ledger, keep=own)
        if panel:
            panel.reserves = {"extract": 0.0 if given else _grouping(panel, records).needed or 0.0}
            records = extract(panel, records)
        write_rationales(records, ledger.folder / "rationales.jsonl")
        if given is not None and not is_file(codebook, ledger.folder / CODEBOOK):
            _adopt(ledger, given)
        elif given is None and not (own and panel is None and _grouped_by_a_model(ledger)):
            _group(ledger, panel, records)
        if panel:
            warn_of_failures(panel)
            record_usage(panel)
        run = conclude(ledger, fitting, extras)
    if panel:
        pause_if_short(panel, ["extract"])
    return run


def _grouped_by_a_model(ledger: Ledger) -> bool:
    return ledger.get("placed") is not None and (ledger.folder / CODEBOOK).exists()


def _group(ledger: Ledger, panel: Panel | None, records: Sequence[Rationale]) -> None:
    if not (counts := phrase_counts(records)):
        raise InputError("The rationales name no difference, so there is nothing to group.")
    ledger.restart_unless([describe_panel(panel), {}] if panel else sorted(counts.items()))
    if panel:
        grow_codebook(ledger, panel, counts)
    elif not ledger.edited(CODEBOOK):
        from featurechoice.stages.group_local import group_locally

        _adopt(ledger, group_locally(records))


def _adopt(ledger: Ledger, codebook: Codebook) -> None:
    path = ledger.folder / CODEBOOK
    if ledger.edited(CODEBOOK):
        if set(read_codebook(path).entries) != set(codebook.entries):
            raise InputError(f"{path} was edited. Delete it to use --codebook, or drop that flag to keep it.")
        return
    ledger.restart_unless(codebook.entries)
    with ledger.writing() as folder:
        write_codebook(codebook, folder / CODEBOOK)


def _without_a_reader(records: Sequence[Rationale], waiting: Sequence[int]) -> None:
    message = f"{len(waiting)} comparisons have only a free-text reason, which takes a --model to read."
    if all(record.differences is None for record in records):
        raise InputError(message)
    warnings.warn(f"{message} They count as missing.", FeatureChoiceWarning, stacklevel=2)


def _grouping(panel: Panel, records: Sequence[Rationale]) -> Estimate:
    return project_grouping(panel, len(phrase_counts(records)) + 2 * len(unread(records)))


def _still_to_pay(panel: Panel | None, records: Sequence[Rationale], grouped: bool) -> pd.DataFrame:
    if panel is None:
        raise InputError("Without --model no call is made, so --dry-run has nothing to estimate.")
    reading = panel.door.estimate("extract", extract_requests(panel, records))
    grouped = grouped or (not reading.calls and (panel.door.folder / CODEBOOK).exists())
    return cost_table([reading] if grouped else [reading, _grouping(panel, records)])

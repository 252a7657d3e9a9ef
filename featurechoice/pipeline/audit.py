"""Explain a judge's overall choices: by position, length, system, and the features in which texts differ."""

from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Unpack, overload

import pandas as pd

from featurechoice.analysis.audit.result import RECURRING
from featurechoice.data.disk import PathLike
from featurechoice.data.logs.battles import fingerprint
from featurechoice.data.logs.columns import PROMPT, WORDED
from featurechoice.data.logs.reading import Log, prompts_of, read_log
from featurechoice.data.rationales import Rationale, RationaleSource
from featurechoice.errors import InputError, Paused
from featurechoice.llm.budget import BYTES_PER_TOKEN, text_bytes
from featurechoice.pipeline.analyze import AnalyzeKeywords, Intake, run_on_rationales
from featurechoice.pipeline.costs import project_grouping
from featurechoice.pipeline.results import fit_folder
from featurechoice.stages.extract import Reading, unread
from featurechoice.stages.panel import ModelPanel
from featurechoice.stages.prompting import shown_texts

if TYPE_CHECKING:
    from featurechoice.runs.run import Run

DEFAULT_SAMPLE = 1000
_LEAST_PAIRS = 20


class AuditKeywords(AnalyzeKeywords, total=False):
    """What `audit` takes."""

    blind: bool | None
    sample: int | None


@overload
def audit(
    rationales: RationaleSource,
    *,
    out: PathLike,
    dry_run: Literal[False] = False,
    **options: Unpack[AuditKeywords],
) -> "Run": ...
@overload
def audit(
    rationales: RationaleSource, *, out: PathLike, dry_run: Literal[True], **options: Unpack[AuditKeywords]
) -> pd.DataFrame: ...
def audit(
    rationales: RationaleSource, *, out: PathLike, dry_run: bool = False, **options: Unpack[AuditKeywords]
) -> "Run | pd.DataFrame":
    """Find how far position, length, the system and each feature move a judge's overall choice.

    Args:
        rationales: The judge's log: AlpacaEval, MT-Bench, Arena battles, chosen and rejected, or `analyze`'s
            layout with `overall` (or `winner`). A file, which may be gzipped, a table or a list of records.
        out: The run folder.
        dry_run: Make no call and write nothing.
        **options: Those of `analyze`, and two more. `blind` has the `model` describe the pairs without
            knowing the choice; by default it does where the log gives no reason, or its texts seldom recur.
            `sample` is the most pairs that the model reads; by default 1,000 where it describes any.

    Returns:
        The `Run`, with its `audit`; with `dry_run`, a table of calls, tokens and cost by stage.
    """
    intake = _LogIntake(
        options.pop("blind", None), options.pop("sample", None), options.get("codebook") is not None
    )
    if intake.sample is not None and (not isinstance(intake.sample, int) or intake.sample < 1):
        raise InputError(f"--sample is a number of pairs, at least 1, not {intake.sample!r}.")
    if (intake.blind or intake.sample) and not (options.get("model") or options.get("group_model")):
        raise InputError("--blind and --sample say what a model reads, so they need a --model.")
    return run_on_rationales(
        "audit", fit_folder, rationales, out=out, dry_run=dry_run, intake=intake, **options
    )


@dataclass(frozen=True)
class _LogIntake(Intake):
    blind: bool | None
    sample: int | None
    grouped: bool  # by the user's codebook, which would not know a new description's phrases

    def read(self, source: RationaleSource, items: pd.DataFrame | None) -> Log:
        return read_log(source, items)

    def reading(self, panel: ModelPanel, records: list[Rationale], items: pd.DataFrame | None) -> Reading:
        """The largest sample that the whole budget covers, so that a resumed run chooses the same."""
        texts, pairs = _texts(items), _pairs_by_lot(Log(records, items))
        to_extract, to_describe = set(unread(records)), self._to_describe(records, texts, len(pairs))
        pairs = [rows for rows in pairs if any(row in to_extract or row in to_describe for row in rows)]
        pairs = pairs[: self.sample or (DEFAULT_SAMPLE if to_describe else None)]

        def of_first(count: int) -> Reading:
            rows = [row for pair in pairs[:count] for row in pair]
            chosen = ([row for row in rows if row in wanted] for wanted in (to_extract, to_describe))
            return Reading(panel, records, next(chosen), next(chosen), texts)

        budget = panel.door.settings.budget
        if budget is None or panel.door.remaining() is None or not (to_describe or self.sample):
            return of_first(len(pairs))
        count = bisect_left(range(1, len(pairs) + 1), True, key=lambda n: _needed(of_first(n)) > budget)
        if count < (least := min(_LEAST_PAIRS, len(pairs))):
            raise Paused(
                f"A budget of ${budget:g} cannot pay for {least} pairs, so nothing was spent. They need "
                f"about ${_needed(of_first(least)):.2f}: raise --budget, or leave --model out to audit only "
                "position, length and systems."
            )
        return of_first(count)

    def _to_describe(self, records: list[Rationale], texts: dict[str, str], pairs: int) -> set[int]:
        rows = {row for row, r in enumerate(records) if r.overall and r.first in texts and r.second in texts}
        if self.blind and not rows:
            raise InputError("--blind needs the texts, and the log has none. Give them with --items.")
        if self.blind is not None:
            return rows if self.blind else set()
        compared = {item for record in records for item in (record.first, record.second)}
        if 2 * pairs < RECURRING * len(compared) and not self.grouped:
            return rows
        return {row for row in rows if records[row].differences is None and not records[row].reason}


def _texts(items: pd.DataFrame | None) -> dict[str, str]:
    """Each text as the model sees it: after its prompt, unless that is only the number of one."""
    if items is None or "text" not in items:
        return {}
    worded = PROMPT in items and items[PROMPT].astype(str).str.contains(WORDED).any()
    texts = items["text"].fillna("")
    if not texts.astype(bool).any():
        return {}
    return shown_texts(items.assign(text=texts)[items["text"].notna()], [PROMPT] if worded else None)


def _pairs_by_lot(log: Log) -> list[list[int]]:
    """The rows of each distinct pair. Any number of the first pairs is a random sample of whole prompts."""
    rows = defaultdict(list)
    for row, (record, prompt) in enumerate(zip(log.records, prompts_of(log), strict=True)):
        rows[fingerprint(prompt), fingerprint(sorted([record.first, record.second]))].append(row)
    return [rows[lot] for lot in sorted(rows)]


def _needed(reading: Reading) -> float:
    """What a budget has to hold for these calls and their grouping, as if none had been made."""
    panel, requests = reading.panel, {repr(r.messages): r for r in reading.requests}.values()
    calls = panel.door.project(
        reading.stage,
        panel.judges[0],
        calls=len(requests),
        input_tokens=sum(text_bytes(r.prompt()) for r in requests) // BYTES_PER_TOKEN // len(requests),
        output_tokens=sum(r.answer_tokens for r in requests) // len(requests),
    )
    return (calls.needed or 0.0) + (project_grouping(panel, reading.phrases).needed or 0.0)

"""Go on with a run that was begun in format 1, by asking the very questions that it has been paying for.

That release compared every text, looked again with a survey of single texts, verified the features that were
seldom cited, and rated all that were cited at all often. It had no short rubric and no check.
"""

import warnings
from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Any

from featurechoice.data.cells import fold_case
from featurechoice.data.rationales import phrase_counts
from featurechoice.errors import FeatureChoiceWarning, InputError
from featurechoice.llm import CostEstimate
from featurechoice.pipeline.costs import DEFAULT_DEGREE
from featurechoice.pipeline.discovery.design import Design
from featurechoice.pipeline.discovery.guides import add_guides, current_guides
from featurechoice.pipeline.discovery.state import Discovery
from featurechoice.pipeline.grouping import weigh_candidates
from featurechoice.runs import files
from featurechoice.runs.folder import Folder
from featurechoice.runs.sources import update_table
from featurechoice.stages import rate as rating
from featurechoice.stages.compare import Question
from featurechoice.stages.sampling import sample_of
from featurechoice.stages.survey import survey_requests

_CITATIONS_TO_RATE = 4  # With fewer, no test could verify the feature.
_ANEW = "For a short, checked rubric at a fraction of the calls, choose a new --out."


def as_begun(design: Design, folder: Folder, budget: float | None) -> Design:
    """The degree was 12 unless given, or what the budget was then found to afford."""
    if newer := [name for name in ("show", "promote", "allowance") if getattr(design, name)]:
        raise InputError(f"{folder.path} was begun by release 0.1, which had no --{newer[0]}. {_ANEW}")
    saved = folder.settings if budget is not None and not design.degree else {}
    sample = design.sample or (saved.get("sample") if design.fused else None)
    return replace(design, degree=design.degree or saved.get("degree") or DEFAULT_DEGREE, sample=sample)


def announce(run: Discovery) -> None:
    """Say so before anything more is bought in the old way."""
    open_calls = sum(estimate.calls for estimate in still_to_pay(run))
    if run.design.fused and (open_calls or "objective" not in run.folder.summary):
        warnings.warn(
            f"{run.folder.path} was begun by release 0.1. It keeps every answer that it has paid for, and "
            f"goes on by that release's method; --dry-run shows what is left to buy. {_ANEW}",
            FeatureChoiceWarning,
            stacklevel=3,
        )


def still_to_pay(run: Discovery) -> list[CostEstimate]:
    """The comparisons, and the ratings once their guides are written."""
    door, guides = run.panel.door, current_guides(run)
    estimates = [
        door.estimate("compare", [q.request(run.texts, run.panel.prompts) for q in run.questions(run.pairs)])
    ]
    if run.design.fused and len(guides):
        estimates.append(
            door.estimate("rate", rating.rating_requests(run.panel, run.texts, guides, run.design.repeats))
        )
    return estimates


def look_again(run: Discovery) -> None:
    """Ask what else differs, and read some items directly, until a round brings no new feature."""
    known: dict[str, str] = {}
    for number in range(1, run.design.looks + 1):
        look = run.folder.decisions.once(f"look {number}", partial(_plan_look, run, number))
        if look["known"].keys() <= known.keys() or "second look" in run.panel.cut_short:
            return
        known = look["known"]
        texts = {item: run.texts[item] for item in look["items"] if item in run.texts}
        asked = run.questions(look["pairs"], mode="second_look", features=known)
        requests = [question.request(run.texts, run.panel.prompts) for question in asked]
        requests += survey_requests(list(texts.values()), known, run.panel.prompts, run.panel.editor)
        answers = run.panel.ask_within_budget("second look", requests)
        records = list(map(Question.rationale, asked, answers))
        named = (phrase for found in answers[len(asked) :] if found for phrase in found.attributes)
        counts = phrase_counts(records) + Counter(map(fold_case, named))
        run.records += records
        weigh_candidates(run.folder, run.panel, counts, calls=len(requests), step=f"weighed {number}")


def rate(run: Discovery) -> None:
    cited = run.citations(codebook := run.codebook)
    add_guides(run, [name for name in codebook.features if cited[name] >= _CITATIONS_TO_RATE])
    if len(guides := current_guides(run)):
        update_table(run.folder, files.RATINGS, rating.rate(run.panel, run.texts, guides, run.design.repeats))


def _plan_look(run: Discovery, number: int) -> dict[str, Any]:
    size = run.plan.sample
    return {
        "known": run.codebook.descriptions,
        "pairs": run.unused_pairs(size, min(max(size // 5, 10), 100, size), f"look {number}"),
        "items": sample_of(run.texts, min(size, 40), run.design.seed + number),
    }

"""From texts to a scored rubric."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Unpack, overload

import pandas as pd

from featurechoice.data.cells import as_text, ids
from featurechoice.data.disk import PathLike
from featurechoice.data.items import read_items
from featurechoice.data.tables import Source, read_table
from featurechoice.errors import FeatureChoiceWarning, InputError
from featurechoice.inference.options import FitOptions
from featurechoice.pipeline.costs import DEFAULT_DEGREE, check_affordable, choose_plan
from featurechoice.pipeline.discovery import allowance, format1, pairwise
from featurechoice.pipeline.discovery.design import Design
from featurechoice.pipeline.discovery.dry_run import still_to_pay
from featurechoice.pipeline.discovery.flow import Flow
from featurechoice.pipeline.discovery.rubric import RunRubric
from featurechoice.pipeline.discovery.state import Discovery
from featurechoice.pipeline.grouping import restart_unless
from featurechoice.pipeline.instrument import note_instrument
from featurechoice.pipeline.options import (
    FitAndCallKeywords,
    refuse_unknown,
    split_options,
)
from featurechoice.pipeline.panels import describe_panel, make_panel
from featurechoice.pipeline.results import Extras, fit_folder
from featurechoice.pipeline.spending import pause_if_short, record_usage, warn_of_failures
from featurechoice.pipeline.workspace import out_folder, workspace
from featurechoice.runs import files
from featurechoice.runs.identity import adopt_items, identified
from featurechoice.runs.sources import withdraw
from featurechoice.stages.prompting import shown_texts

if TYPE_CHECKING:
    from featurechoice.analysis.result import Fit
    from featurechoice.runs.run import Run


class DiscoverKeywords(FitAndCallKeywords, total=False):
    """See `discover`."""

    group_model: str | None
    context: str | None
    context_file: PathLike | None
    prompts: PathLike | None
    id_column: str | None
    text_column: str | None
    method: Literal["fused", "pairwise"]
    show: str | Sequence[str]
    within: str | None
    features: Source | Mapping[str, str] | None
    promote: str | Sequence[str]
    target_reliability: float | None
    allowance: int | None
    repeats: int
    looks: int
    degree: int | None
    sample: int | None
    rounds: int | None
    pairing: Literal["random", "adaptive"]
    outcome: str | None
    calibrate: bool | None


@overload
def discover(
    items: Source,
    *,
    out: PathLike,
    model: str | Sequence[str],
    stop_after: None = None,
    dry_run: Literal[False] = False,
    **options: Unpack[DiscoverKeywords],
) -> "Run": ...
@overload
def discover(
    items: Source,
    *,
    out: PathLike,
    model: str | Sequence[str],
    stop_after: Literal["compare", "group"],
    dry_run: Literal[False] = False,
    **options: Unpack[DiscoverKeywords],
) -> None: ...
@overload
def discover(
    items: Source,
    *,
    out: PathLike,
    model: str | Sequence[str],
    stop_after: Literal["compare", "group"] | None = None,
    dry_run: Literal[True],
    **options: Unpack[DiscoverKeywords],
) -> pd.DataFrame: ...
def discover(
    items: Source,
    *,
    out: PathLike,
    model: str | Sequence[str],
    stop_after: Literal["compare", "group"] | None = None,
    dry_run: bool = False,
    **options: Unpack[DiscoverKeywords],
) -> "Run | pd.DataFrame | None":
    """Find the features on which texts differ, and score every text on each. Calling it again resumes.

    Args:
        items: A table or file with `id` and `text`, or a folder of text files.
        out: The run folder.
        model: The judge, as litellm names it. Several share the pairs, and the judge becomes a covariate.
        stop_after: "compare", or "group" to look the rubric over before any text is rated.
        dry_run: Make no call and write nothing.
        **options: The fields of `FitOptions`; those of `llm.Settings`, such as `budget` and `via`; and these.
            `context` says what the texts are for, and `context_file` reads that from a file.
            `show` names columns that the judge sees with each text, such as its question.
            `within` names a column in which two texts must agree to be compared.
            `id_column` and `text_column` name the columns, if they are not `id` and `text`.
            `group_model` writes the rubric, if the first judge is not to.
            `prompts` is a folder of files that replace the built-in prompts of the same names.
            `max_features` is the most that the rubric may have (24).
            `features` is your own rubric to add to: a table of `feature` and `description`, or a dict.
            `promote` names candidates from candidates.csv that are to join the rubric.
            `target_reliability` is what the check holds each feature to (0.8).
            `allowance` is the most calls that may be spent on the features that fall short.
            `repeats` is the number of ratings of each text (1).
            `looks` is the most rounds of asking what else differs (3).
            `method` is "fused", which rates every text, or "pairwise", the paper's method, which does not.
            `degree` gives every text that many open comparisons, and `sample` only that many texts.
            `rounds` adds that many rounds of two comparisons per text, or with a target at most that many
            purchases, and `pairing` is how those choose pairs, "random" or "adaptive".
            `outcome` is a column of grades or labels to explain with the features. No model ever sees it.
            `calibrate` checks the fit on held-out comparisons; by default, only where that is quick.

    Returns:
        The `Run`; with `dry_run`, a table of calls, tokens and cost by stage; with `stop_after`, None.

    Raises:
        Paused: Answers or money are awaited.
    """
    refuse_unknown("discover", options, DiscoverKeywords.__annotations__)
    given: dict[str, Any] = dict(options)
    fitting, calls = split_options(given)
    columns: dict[str, Any] = {name: given.get(name) for name in ("id_column", "text_column")}
    named_files = [given.get(name) for name in ("features", "context_file", "prompts")]
    folder = out_folder(out, "discover", {files.ITEMS: items}, named_files, renamed=any(columns.values()))
    design = _design(
        given | {"stop_after": stop_after}, fitting.preset == "paper" and folder.first_format > 1
    )
    table = identified(folder, read_items(items, **columns))
    extras = Extras(given.get("outcome"), given.get("calibrate")).checked(table, folder)
    if extras.outcome in design.show:
        raise InputError(f"--show names {extras.outcome!r}, which is the outcome, and no model may see that.")
    wording = map(given.get, ("group_model", "context", "context_file", "prompts"))
    panel = make_panel(folder, calls, model, *wording)
    if panel.prompts.format == 1:
        design = format1.as_begun(design, folder, panel.door.settings.budget)
    elif calls.budget is None and panel.door.settings.budget and design.sized_by_degree:
        design = replace(
            design, degree=design.degree or folder.settings.get("degree")
        )  # `score` may raise it.
    plan = choose_plan(panel, design, list(shown_texts(table, design.show).values()))
    panel.reserves = plan.reserves
    planned = Discovery(folder, panel, design, plan, table)
    RunRubric(planned).check_promotions()
    planned.refuse_if_nothing_to_compare()
    if dry_run:
        return still_to_pay(planned)
    if not folder.has(files.CODEBOOK):
        check_affordable(panel, plan)
    if panel.prompts.format == 1:
        format1.announce(planned)
    if len(panel.judges) > 1:
        fitting = replace(fitting, citation=fitting.citation or "judge", winner=fitting.winner or "judge")

    settings = asdict(design) | asdict(extras) | {"fit": fitting.to_json()}
    with workspace(folder, "discover", settings | {"degree": plan.degree, "sample": plan.sample}, panel):
        _restart_if_changed(planned)
        run = Discovery(folder, panel, design, plan, adopt_items(folder, table))
        try:
            fit = _ask(run, fitting)
        finally:
            run.save_rationales()
        warn_of_failures(panel)
        if stop_after:
            if short := ", ".join(dict.fromkeys(panel.cut_short)):
                message = f"The budget ran out in: {short}. Raise --budget and run the same command again."
                warnings.warn(message, FeatureChoiceWarning, stacklevel=2)
            return None
        result = _conclude(run, fitting, extras, fit)
    _warn_if_short_of_target(result, design)
    pause_if_short(panel, ["compare", "rate"] if given.get("degree") else ["rate"])
    return result


def _ask(run: Discovery, fitting: FitOptions) -> "Fit | None":
    """Every stage that calls a model, in order. Returns the final fit, if a stage has made it already."""
    design, old = run.design, run.panel.prompts.format == 1
    run.compare()
    if design.stop_after == "compare":
        return None
    if design.fused and not old:
        return _rate_and_check(Flow(run), fitting)
    pairwise.group(run)
    if design.fused:
        format1.look_again(run)
    if design.fused or design.features:
        pairwise.verify(run, seldom_cited=design.fused)
    if design.stop_after == "group":
        return None
    if design.fused:
        format1.rate(run)
    else:
        withdraw(run.folder, files.RATINGS)
        run.folder.remove(files.EVIDENCE, files.CHECK, files.CANDIDATES)
        run.folder.update_summary(check=None)
    pairwise.spend_rounds(run, fitting, partial(pairwise.group, run, propose=False))
    return None


def _rate_and_check(flow: Flow, fitting: FitOptions) -> "Fit | None":
    run = flow.run
    flow.write_rubric()
    if run.design.stop_after:
        flow.stop_at_the_rubric()
        return None
    flow.rate()
    flow.save()
    if run.design.target_reliability is None:
        pairwise.spend_rounds(run, fitting, flow.rubric.place)
    return allowance.spend(flow, fitting)


def _conclude(run: Discovery, fitting: FitOptions, extras: Extras, fit: "Fit | None") -> "Run":
    folder, panel = run.folder, run.panel
    record_usage(folder, panel)
    result = fit_folder(folder, fitting, extras, fit)
    if run.design.fused:
        note_instrument(folder, panel)
        result.summary.update(folder.summary)
    return result


def _design(given: Mapping[str, Any], as_in_the_paper: bool) -> Design:
    """The paper's estimator reads no ratings, so it needs the paper's many comparisons."""
    chosen = {field.name: given[field.name] for field in fields(Design) if given.get(field.name) is not None}
    for name in ("show", "promote"):
        names = chosen.get(name, ())
        chosen[name] = [names] if isinstance(names, str) else list(names)
    chosen["features"] = _read_features(given.get("features"))
    if as_in_the_paper and chosen.setdefault("method", "pairwise") == "fused":
        chosen = {"degree": DEFAULT_DEGREE} | chosen | {"allowance": 0}
    return Design(**chosen)


def _restart_if_changed(run: Discovery) -> None:
    """Another judge, context or wording calls for a new rubric. More features of the user's own do not."""
    decisions, design = run.folder.decisions, run.design
    own = decisions.get("own features")
    if run.panel.prompts.format == 1 or own is None or not own.items() <= design.features.items():
        own = dict(design.features)
    restart_unless(run.folder, [describe_panel(run.panel), own, *design.show])
    run.decide({"own features": own})


def _warn_if_short_of_target(run: "Run", design: Design) -> None:
    if design.target_reliability is not None and (short := pairwise.short_of(run, design.target)):
        warnings.warn(
            f"These features are still below a reliability of {design.target:g}: {', '.join(short)}. "
            f"Raise {'--allowance' if run.summary.get('check') else '--rounds'} or --budget, try a stronger "
            "judge, or leave them out with --drop.",
            FeatureChoiceWarning,
            stacklevel=3,
        )


def _read_features(source: Source | Mapping[str, str] | None) -> dict[str, str]:
    if source is None or isinstance(source, Mapping):
        return dict(source or {})
    table = read_table(source, [], ["feature", "name", "description"], what="the features")
    column = next((name for name in ("feature", "name") if name in table), None)
    if column is None or table.empty:
        raise InputError(
            f"{table.attrs['source']} needs a row per feature, under 'feature' and 'description'."
        )
    about = as_text(table["description"]) if "description" in table else [""] * len(table)
    return dict(zip(ids(table, column, unique=True), about, strict=True))

"""From texts to a scored rubric."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any, Unpack

import pandas as pd

from featurechoice.data.cells import as_text, ids
from featurechoice.data.folder import PathLike
from featurechoice.data.items import read_items
from featurechoice.data.tables import Source, read_table
from featurechoice.errors import InputError
from featurechoice.inference.options import FitOptions
from featurechoice.llm import Request
from featurechoice.pipeline.costs import check_affordable, choose_plan, cost_table
from featurechoice.pipeline.design import Design
from featurechoice.pipeline.grouping import restart_unless
from featurechoice.pipeline.options import FitAndCallKeywords, split_options
from featurechoice.pipeline.panels import describe_panel, make_panel
from featurechoice.pipeline.results import Extras, fit_folder
from featurechoice.pipeline.rounds import next_pairs, warn_if_short_of_target
from featurechoice.pipeline.spending import pause_if_short, record_usage, warn_of_failures
from featurechoice.pipeline.study import Study
from featurechoice.pipeline.workspace import out_folder, workspace
from featurechoice.runs import files
from featurechoice.runs.identity import adopt_items, identified
from featurechoice.stages.rate import rating_requests, read_guides


def discover(
    items: Source,
    *,
    out: PathLike,
    model: str | Sequence[str],
    group_model: str | None = None,
    context: str | None = None,
    context_file: PathLike | None = None,
    prompts: PathLike | None = None,
    id_column: str | None = None,
    text_column: str | None = None,
    method: str = "fused",
    degree: int | None = None,
    within: str | None = None,
    sample: int | None = None,
    features: Source | Mapping[str, str] | None = None,
    looks: int = 3,
    repeats: int = 1,
    rounds: int | None = None,
    target_reliability: float | None = None,
    pairing: str = "random",
    outcome: str | None = None,
    calibrate: bool | None = None,
    stop_after: str | None = None,
    dry_run: bool = False,
    **options: Unpack[FitAndCallKeywords],
) -> Any:
    """Find the features on which texts differ, and score every text on each. Calling it again resumes.

    Args:
        items: A table or file with `id` and `text`, or a folder of text files.
        out: The run folder.
        model: The judge, as litellm names it. Several share the pairs, and the judge becomes a covariate.
        group_model: Groups the phrases and writes the scoring guides. The first judge by default.
        context: What the texts are for. `context_file` reads it from a file.
        prompts: A folder of files that replace the built-in prompts of the same names.
        id_column: The column of ids, if it is not `id`. Likewise `text_column`.
        method: "fused" adds a second look and ratings to the comparisons; "pairwise" is the paper's method.
        degree: Comparisons per item: 12, or as many of those as `budget` affords.
        within: Pair only items that agree in this column.
        sample: Compare only this many items, and rate the rest.
        features: Your own rubric, to verify and add to: a table of `feature` and `description`, or a dict.
        looks: The most rounds of the second look.
        repeats: Rating calls per item.
        rounds: The most further rounds, each of two comparisons per item.
        target_reliability: Stop those rounds once every kept feature is this reliable.
        pairing: How those rounds choose pairs, "random" or "adaptive".
        outcome: A column of grades or labels to explain with the features. No model ever sees it.
        calibrate: Whether to check the fit on held-out comparisons. By default, only where that is quick.
        stop_after: "compare" or "group".
        dry_run: Make no call and write nothing.
        **options: The fields of `FitOptions`, and of `llm.Settings`: `budget`, `via`, `api_base`, ...

    Returns:
        The `Run`; with `dry_run`, a table of calls, tokens and cost by stage; with `stop_after`, None.

    Raises:
        Paused: Answers or money are awaited.
    """
    fitting, calls = split_options("discover", options)
    design = Design(
        method=method,
        degree=degree,
        within=within,
        sample=sample,
        seed=fitting.seed,
        features=_read_features(features),
        looks=looks,
        repeats=repeats,
        rounds=rounds,
        target_reliability=target_reliability,
        pairing=pairing,
        stop_after=stop_after,
    )
    folder = out_folder(
        out,
        "discover",
        {files.ITEMS: items},
        [features, context_file, prompts],
        renamed=bool(id_column or text_column),
    )
    table = identified(folder, read_items(items, id_column=id_column, text_column=text_column))
    extras = Extras(outcome, calibrate).checked(table, folder)
    panel = make_panel(folder, calls, model, group_model, context, context_file, prompts)
    plan = choose_plan(panel, design, table)
    panel.reserves = plan.reserves
    study = Study(folder, panel, design, plan, table)
    requests = [question.request(study.texts, panel.prompts) for question in study.open_questions()]
    if dry_run:
        return _still_to_pay(study, requests)
    check_affordable(panel, plan)
    if len(panel.judges) > 1:
        fitting = replace(fitting, citation=fitting.citation or "judge", winner=fitting.winner or "judge")

    settings = asdict(design) | asdict(extras) | {"fit": fitting.to_json()}
    with workspace(folder, "discover", settings | {"degree": plan.degree, "sample": plan.sample}, panel):
        restart_unless(folder, [describe_panel(panel), design.features])
        study = Study(folder, panel, design, plan, adopt_items(folder, table))
        try:
            _ask(study, fitting)
        finally:
            study.save_rationales()
        warn_of_failures(panel)
        if stop_after:
            return None
        record_usage(folder, panel)
        run = fit_folder(folder, fitting, extras)
    warn_if_short_of_target(run, target_reliability)
    pause_if_short(panel, ["compare", "rate"] if degree else ["rate"])
    return run


def _ask(study: Study, fitting: FitOptions) -> None:
    """Every stage that calls a model, in order."""
    design = study.design
    study.compare()
    if design.stop_after == "compare":
        return
    study.group()
    if design.fused:
        study.look_again()
    if design.fused or design.features:
        study.verify()
    if design.stop_after == "group":
        return
    if design.fused:
        study.rate()
    else:
        study.folder.remove(files.RATINGS)
    study.spend_rounds(partial(next_pairs, study, fitting))


def _still_to_pay(study: Study, requests: Sequence[Request]) -> pd.DataFrame:
    """Requests that can be written are counted. Other stages are projected, unless the run is past them."""
    door, guides = study.panel.door, study.folder / files.GUIDES
    begun = door.usage()
    estimates = {stage: estimate for stage, estimate in study.plan.estimates.items() if stage not in begun}
    estimates["compare"] = door.estimate("compare", requests)
    if study.design.fused and guides.exists():
        planned = rating_requests(study.panel, study.texts, read_guides(guides), study.design.repeats)
        estimates["rate"] = door.estimate("rate", [request for _, _, request in planned])
    in_order = [estimates[stage] for stage in study.plan.estimates if stage in estimates]
    table = cost_table([*in_order, *study.plan.optional])
    table.attrs = {"degree": study.plan.degree, "sample": study.plan.sample, "items": len(study.items)}
    return table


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

"""What a run has still to buy."""

import pandas as pd

from featurechoice.data.cells import fold_case
from featurechoice.llm import CostEstimate
from featurechoice.pipeline.costs import cost_table, project_guides
from featurechoice.pipeline.discovery import check, format1
from featurechoice.pipeline.discovery.flow import Flow
from featurechoice.pipeline.discovery.ratings import counts
from featurechoice.pipeline.discovery.state import Discovery, present_names
from featurechoice.stages.compare import Question

_A_GUIDE = "word " * 70


def still_to_pay(run: Discovery) -> pd.DataFrame:
    """Requests that can be written are counted. Other stages are projected, unless the run is past them."""
    if run.panel.prompts.format == 1:
        counted = format1.still_to_pay(run)
    else:
        counted = [_comparisons(run, "compare", run.questions(run.pairs))]
        if run.design.fused and (flow := Flow(run)).rubric.written:
            counted += _after_the_rubric(flow)
    done = "objective" in run.folder.summary and run.folder.settings.get("method") == run.design.method
    past = {*run.panel.door.usage(), *(estimate.stage for estimate in counted)}
    projected = [] if done else [e for stage, e in run.plan.estimates.items() if stage not in past]
    order = {stage: number for number, stage in enumerate(run.plan.estimates)}
    expected = sorted(counted + projected, key=lambda estimate: order.get(estimate.stage, len(order)))
    optional = [e for e in run.plan.optional if e.stage != "allowance" or run.panel.prompts.format > 1]
    table = cost_table(expected + [e if e.stage != "allowance" else _left(run, e) for e in optional])
    table.attrs = {
        "degree": run.plan.degree,
        "sample": run.plan.sample,
        "items": len(run.items),
        "features": run.plan.features if run.design.fused and run.panel.prompts.format > 1 else None,
        "target": run.design.target,
    }
    return table


def _after_the_rubric(flow: Flow) -> list[CostEstimate]:
    run, ratings, guides = flow.run, flow.ratings, flow.rubric.to_rate
    promoted = set(map(fold_case, run.design.promote))
    unguided = set(run.codebook.features) - present_names(guides, run.codebook)
    unguided |= {c.name for c in flow.rubric.left_out if fold_case(c.name) in promoted}
    unguided |= {name for name in run.design.features if not run.codebook.resolve(name)}
    guides |= dict.fromkeys(sorted(unguided), _A_GUIDE)
    sheets = [sheet for sheet in ratings.sheets if counts(sheet, flow.rubric.guides)]
    sheets += [
        sheet for turn in range(run.design.repeats) for sheet in ratings.lacking(run.texts, guides, turn)
    ]
    estimates = [_comparisons(run, stage, asked) for stage, asked in run.further_questions()]
    for sheet in sheets:
        requests = [asked.request(run.panel, item, run.texts[item]) for item, asked in ratings.calls(sheet)]
        estimates.append(run.panel.door.estimate(sheet["stage"], requests))
    if unguided:
        estimates += [project_guides(run.panel, len(unguided)), run.plan.estimates["check"]]
    return estimates


def _comparisons(run: Discovery, stage: str, asked: list[Question]) -> CostEstimate:
    return run.panel.door.estimate(
        stage, [question.request(run.texts, run.panel.prompts) for question in asked]
    )


def _left(run: Discovery, whole: CostEstimate) -> CostEstimate:
    calls, judge = check.allowance_left(run), run.panel.judges[0]
    each = {
        "input_tokens": whole.input_tokens // whole.calls,
        "output_tokens": whole.output_tokens // whole.calls,
    }
    return run.panel.door.project(whole.stage, judge, calls=calls, **each)

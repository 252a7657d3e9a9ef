"""What a run will cost, stage by stage, and how much comparing a budget can afford."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import pandas as pd

from featurechoice.errors import Paused
from featurechoice.llm import CostEstimate
from featurechoice.llm.budget import BYTES_PER_TOKEN
from featurechoice.pipeline.design import Design
from featurechoice.stages.group import PHRASES_TO_PLACE, PHRASES_TO_PROPOSE
from featurechoice.stages.panel import Panel
from featurechoice.stages.rate import GUIDES_PER_CALL

DEFAULT_DEGREE = 12
# Below this, comparing a sample well and rating the rest is the better use of the money.
_LEAST_FUSED_DEGREE = 6
_SMALLEST_SAMPLE = 20
# What has to be assumed before any answer exists. They err on the dear side of the recorded runs.
_FEATURES = 35
_PHRASES_PER_COMPARISON = 2
_INSTRUCTION_TOKENS = 520
_TOKENS_PER_FEATURE = 30
_TOKENS_PER_GUIDE = 75


@dataclass(frozen=True)
class Plan:
    """`sample` items are compared `degree` times each, at the cost in `estimates`.

    `optional` is the most that further rounds can cost. They take only what a budget has left over.
    """

    sample: int
    degree: int
    estimates: dict[str, CostEstimate]
    optional: Sequence[CostEstimate] = ()

    def needed(self, *stages: str) -> float:
        return sum(self.estimates[stage].needed or 0.0 for stage in stages if stage in self.estimates)

    @property
    def reserves(self) -> dict[str, float]:
        """What each stage must leave for those without which there would be no scores."""
        to_rate = self.needed("guide", "rate")
        to_group = self.needed("group")
        return {
            "compare": to_group + to_rate,
            "second look": to_group / 2 + self.needed("verify") + to_rate,
            "verify": to_rate,
            "rounds": to_group / 2,
        }


def choose_plan(panel: Panel, design: Design, items: pd.DataFrame) -> Plan:
    """The design asked for; or, given a budget and no degree, the largest that it covers.

    It depends on the whole budget, not on what is left, so that a resumed run chooses the same.
    """
    tokens = int(items["text"].map(lambda text: len(text.encode())).mean()) // BYTES_PER_TOKEN + 20
    size = min(design.sample or len(items), len(items))

    def plan(sample: int, degree: int) -> Plan:
        estimates = _project(panel, design, len(items), sample, degree, tokens)
        rounds = estimates.pop("rounds")
        return Plan(sample, degree, estimates, [rounds] if rounds.calls else [])

    budget = panel.door.settings.budget
    if design.degree or budget is None or panel.door.remaining() is None:
        return plan(size, design.degree or DEFAULT_DEGREE)
    shapes = [(size, degree) for degree in range(DEFAULT_DEGREE, 1, -1)]
    if design.fused and not design.sample:
        smaller = [int(size * 0.9**step) for step in range(1, 90)]
        samples = [(sample, _LEAST_FUSED_DEGREE) for sample in smaller if sample >= _SMALLEST_SAMPLE]
        shapes = sorted(shapes + samples, key=lambda shape: shape[1] < _LEAST_FUSED_DEGREE)
    plans = (plan(*shape) for shape in shapes)
    return next((p for p in plans if p.needed(*p.estimates) <= budget), plan(size, 2))


def check_affordable(panel: Panel, plan: Plan) -> None:
    """Spend nothing where the budget could not even link the items and then finish."""
    budget = panel.door.settings.budget
    least = plan.reserves["compare"] + plan.needed("compare") * 2 / plan.degree
    if budget is not None and panel.door.remaining() is not None and budget < least:
        raise Paused(
            f"A budget of ${budget:g} cannot pay for comparisons and then for scores, so nothing more was "
            f"spent. This plan needs about ${plan.needed(*plan.estimates):.2f}: raise --budget, or see "
            "--dry-run."
        )


def sample_of(ids: Sequence[str], size: int, seed: int) -> list[str]:
    """A random sample that a larger one contains, and that added items disturb as little as can be."""
    return sorted(ids, key=lambda item: hashlib.sha256(f"{seed} {item}".encode()).digest())[:size]


def cost_table(estimates: Sequence[CostEstimate]) -> pd.DataFrame:
    table = pd.DataFrame(map(asdict, estimates)).set_index("stage").drop(columns="needed")
    return table.astype({"cost": float})


def project_grouping(panel: Panel, phrases: int, proposals: int = 1) -> CostEstimate:
    listed = _INSTRUCTION_TOKENS + _FEATURES * _TOKENS_PER_FEATURE
    chunk = min(phrases, PHRASES_TO_PLACE)
    return _total(
        _calls(panel, "group", [panel.editor], 1, listed + 7 * min(phrases, PHRASES_TO_PROPOSE), 1500),
        _calls(panel, "group", [panel.editor], proposals - 1, listed + 7 * chunk, 300),
        _calls(
            panel,
            "group",
            [panel.editor],
            math.ceil(phrases / PHRASES_TO_PLACE) + proposals - 1,
            listed + 8 * chunk,
            8 * chunk,
        ),
    )


def _project(
    panel: Panel, design: Design, items: int, sample: int, degree: int, tokens: int
) -> dict[str, CostEstimate]:
    pairs = sample * min(degree, sample - 1) // 2
    base = _INSTRUCTION_TOKENS + len(panel.prompts.context.encode()) // BYTES_PER_TOKEN
    listed = base + _FEATURES * _TOKENS_PER_FEATURE
    looks = design.looks if design.fused else 0
    judges, editor = panel.judges, [panel.editor]
    estimates = [
        _calls(panel, "compare", judges, pairs, base + 2 * tokens, 250),
        _calls(panel, "rounds", judges, design.most_rounds * sample, base + 2 * tokens, 250),
        project_grouping(panel, _PHRASES_PER_COMPARISON * pairs, 1 + looks),
    ]
    if looks:
        read = design.texts_to_survey(sample)
        estimates.append(
            _total(
                _calls(
                    panel,
                    "second look",
                    judges,
                    looks * design.pairs_to_look_at(sample),
                    listed + 2 * tokens,
                    100,
                ),
                _calls(panel, "second look", editor, looks * math.ceil(read / 8), listed + 8 * tokens, 60),
            )
        )
    if design.fused or design.features:
        estimates.append(
            _calls(panel, "verify", judges, design.pairs_to_verify(sample), listed + 2 * tokens, 60)
        )
    if design.fused:
        guides = math.ceil(_FEATURES / GUIDES_PER_CALL)
        rubric = base + _FEATURES * (_TOKENS_PER_GUIDE + 15)
        estimates += [
            _calls(panel, "guide", editor, guides, base + 400 * GUIDES_PER_CALL, 80 * GUIDES_PER_CALL),
            _calls(panel, "rate", judges, items * design.repeats, rubric + tokens, 10 + 6 * _FEATURES),
        ]
    return {estimate.stage: estimate for estimate in estimates}


def _calls(
    panel: Panel, stage: str, models: Sequence[str], calls: int, sent: int, received: int
) -> CostEstimate:
    shares = [len(range(index, calls, len(models))) for index in range(len(models))]
    return _total(
        *(
            panel.door.project(stage, model, calls=share, input_tokens=sent, output_tokens=received)
            for model, share in zip(models, shares, strict=True)
        )
    )


def _total(*parts: CostEstimate) -> CostEstimate:
    columns = {name: [getattr(part, name) for part in parts] for name in asdict(parts[0]) if name != "stage"}
    sums: dict[str, Any] = {name: None if None in values else sum(values) for name, values in columns.items()}
    return replace(parts[0], **sums)

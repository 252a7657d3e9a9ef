"""What a run will cost, stage by stage, and how much of it a budget can afford."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import pandas as pd

from featurechoice.errors import Paused
from featurechoice.llm import CostEstimate
from featurechoice.llm.budget import BYTES_PER_TOKEN
from featurechoice.pipeline.discovery.design import (
    CHECKED_TEXTS,
    MOST_TARGETED_PAIRS,
    Design,
    opening_pairs,
    pairs_per_look,
    pairs_to_check,
    pairs_to_verify,
    texts_rated_first,
)
from featurechoice.stages import author
from featurechoice.stages.group import PHRASES_TO_PLACE, PHRASES_TO_PROPOSE
from featurechoice.stages.guides import CHARACTERS_IN_VIEW, GUIDES_PER_CALL, TOKENS_PER_GUIDE
from featurechoice.stages.panel import ModelPanel
from featurechoice.stages.rate import TOKENS_PER_MARK, TOKENS_PER_PART

DEFAULT_DEGREE = 12
_SMALLEST_RUBRIC = 4
# What has to be assumed before any answer exists, from the recorded runs.
_SHARE_OF_THE_ROOM = 0.8
_LATE_FEATURES = 3
_GROUPED_FEATURES = 35
_PHRASES_PER_COMPARISON = 2
_INSTRUCTION_TOKENS = 520
_TOKENS_PER_FEATURE = 30
_TOKENS_PER_LISTED_GUIDE = 88
_OUTPUT_TO_INPUT_PRICE = 5  # Where the price is unknown.


@dataclass(frozen=True)
class Plan:
    """The size of a run and its cost by stage.

    Attributes:
        sample: The number of texts that may be compared.
        degree: Open comparisons for each of those, or None for a fixed few in all.
        features: The most that the rubric may have.
        tokens: The length of an average text.
        estimates: What the run is expected to buy.
        optional: The most that the allowance and further rounds can cost. They take what a budget has over.
    """

    sample: int
    degree: int | None
    features: int
    tokens: int
    estimates: dict[str, CostEstimate]
    optional: Sequence[CostEstimate] = ()

    def needed(self, *stages: str) -> float:
        return sum(self.estimates[stage].needed or 0.0 for stage in stages if stage in self.estimates)

    @property
    def reserves(self) -> dict[str, float]:
        """What each stage must leave for those without which there would be no scores."""
        return {
            "compare": self.needed("rubric", "guide", "group", "rate"),
            "rounds": self.needed("group") / 2,
        }


def choose_plan(panel: ModelPanel, design: Design, texts: Sequence[str]) -> Plan:
    """The design asked for. Under a budget, the highest degree and the longest rubric that it covers.

    It depends on the whole budget, not on what is left, so that a resumed run chooses the same.
    """
    tokens = sum(len(text.encode()) for text in texts) // len(texts) // BYTES_PER_TOKEN + 20
    degrees = [design.degree] if design.degree else range(DEFAULT_DEGREE, 1, -1)
    shapes = [(degree, design.most_features) for degree in (degrees if design.sized_by_degree else [None])]
    budget = None if panel.door.remaining() is None else panel.door.settings.budget
    if design.fused and not design.degree:
        least = max(_SMALLEST_RUBRIC, len(design.features))
        shapes += [(shapes[-1][0], size) for size in range(design.most_features - 1, least - 1, -1)]
    for degree, features in shapes:
        plan = _project(panel, design, len(texts), degree, features, tokens)
        if budget is None or _essential(plan) + plan.needed("check") <= budget:
            break
    return plan


def check_affordable(panel: ModelPanel, plan: Plan) -> None:
    """Spend nothing where the budget could not even pay for some comparisons and then for scores."""
    budget = None if panel.door.remaining() is None else panel.door.settings.budget
    if budget is not None and budget < plan.reserves["compare"] + plan.needed("compare") * 2 / (
        plan.degree or 4
    ):
        raise Paused(
            f"A budget of ${budget:g} cannot pay for comparisons and then for scores, so nothing more was "
            f"spent. The smallest plan needs about ${_essential(plan):.2f}: raise --budget, or see --dry-run."
        )


def cost_to_rate(panel: ModelPanel, plan: Plan, texts: int, features: int) -> float:
    """What a budget should keep for the first ratings of these texts."""
    return _ratings(panel, "rate", texts, features, plan.tokens).needed or 0.0


def affordable_features(panel: ModelPanel, plan: Plan, unrated: int, rated: int, features: int) -> int:
    """How many more features the rest of the budget could rate on every text."""
    left = panel.door.remaining()
    for more in range(plan.features, 0, -1):
        again = _ratings(panel, "rate", rated, more, plan.tokens).needed or 0.0
        if left is None or again + cost_to_rate(panel, plan, unrated, features + more) <= left:
            return more
    return 0


def price_ratio(panel: ModelPanel, plan: Plan, features: int) -> float:
    """The price of a comparison on these features, in repeated ratings of them."""
    both = (
        _asked(panel, "allowance", 1000, features, plan.tokens),
        _ratings(panel, "allowance", 1000, features, plan.tokens, whole=False),
    )
    one, other = (e.cost or e.input_tokens + _OUTPUT_TO_INPUT_PRICE * e.output_tokens for e in both)
    return one / other


def cost_table(estimates: Sequence[CostEstimate]) -> pd.DataFrame:
    """A row per stage, in the order of their first estimates."""
    stages = dict.fromkeys(estimate.stage for estimate in estimates)
    totals = (_total(*(e for e in estimates if e.stage == stage)) for stage in stages)
    table = pd.DataFrame(map(asdict, totals)).set_index("stage").drop(columns="needed")
    return table.astype({"cost": float})


def project_grouping(panel: ModelPanel, phrases: int, *, propose: bool = True) -> CostEstimate:
    listed = _INSTRUCTION_TOKENS + _GROUPED_FEATURES * _TOKENS_PER_FEATURE
    chunk, editor = min(phrases, PHRASES_TO_PLACE), [panel.editor]
    return _total(
        _calls(panel, "group", editor, int(propose), listed + 7 * min(phrases, PHRASES_TO_PROPOSE), 1500),
        _calls(panel, "group", editor, math.ceil(phrases / PHRASES_TO_PLACE), listed + 8 * chunk, 8 * chunk),
    )


def project_guides(panel: ModelPanel, features: int) -> CostEstimate:
    size = min(features, GUIDES_PER_CALL)
    sent = _base(panel) + 250 * size + CHARACTERS_IN_VIEW // BYTES_PER_TOKEN
    calls = math.ceil(features / GUIDES_PER_CALL)
    return _calls(panel, "guide", [panel.editor], calls, sent, TOKENS_PER_GUIDE * size)


def _essential(plan: Plan) -> float:
    return plan.needed("compare", "verify") + plan.reserves["compare"]


def _project(
    panel: ModelPanel, design: Design, texts: int, degree: int | None, room: int, tokens: int
) -> Plan:
    sample = min(design.sample or texts, texts)
    pairs = sample * min(degree, sample - 1) // 2 if degree else opening_pairs(texts)
    open_call = (_base(panel) + 2 * tokens, 250)
    estimates = [_calls(panel, "compare", panel.judges, pairs, *open_call)]
    phrases = max(_PHRASES_PER_COMPARISON * pairs, min(4 * pairs, 400))
    rounds = 0 if design.fused and design.target_reliability else design.most_rounds
    optional = [_calls(panel, "rounds", panel.judges, rounds * sample, *open_call)]
    if design.fused:
        features = max(round(_SHARE_OF_THE_ROOM * room), len(design.features))
        estimates += _to_write(panel, design, texts, features, phrases, tokens)
        estimates += _to_measure(panel, design, texts, features, tokens)
        optional.append(_ratings(panel, "allowance", design.allowance_for(texts), features // 3, tokens))
    else:
        estimates.append(project_grouping(panel, phrases))
        if design.features:
            estimates.append(_asked(panel, "verify", pairs_to_verify(sample), len(design.features), tokens))
    by_stage = {estimate.stage: estimate for estimate in estimates if estimate.calls}
    return Plan(sample, degree, room, tokens, by_stage, [estimate for estimate in optional if estimate.calls])


def _to_write(
    panel: ModelPanel, design: Design, texts: int, features: int, phrases: int, tokens: int
) -> list[CostEstimate]:
    in_view = min(author.CHARACTERS_FOR_THE_RUBRIC // BYTES_PER_TOKEN, texts * tokens)
    sent = 2 * _base(panel) + in_view + 7 * min(phrases, author.MOST_PHRASES)
    return [
        _calls(panel, "rubric", [panel.editor], 1, sent, 500 + author.TOKENS_PER_FEATURE * features),
        project_guides(panel, len(design.features)),
        project_grouping(panel, phrases, propose=False),
    ]


def _to_measure(
    panel: ModelPanel, design: Design, texts: int, features: int, tokens: int
) -> list[CostEstimate]:
    listed, first = _base(panel) + features * _TOKENS_PER_FEATURE, texts_rated_first(texts)
    looks = min(design.looks, 2) * pairs_per_look(texts)
    in_view = min(author.CHARACTERS_FOR_ADDITIONS // BYTES_PER_TOKEN, texts * tokens)
    notes = 20 * min(texts, author.MOST_NOTES)
    checked, targeted = min(CHECKED_TEXTS, texts), min(MOST_TARGETED_PAIRS // 2, texts // 20)
    return [
        _calls(panel, "second look", panel.judges, looks, listed + 2 * tokens, 100),
        _ratings(panel, "rate", texts * design.repeats, features, tokens),
        _total(
            _calls(panel, "late features", [panel.editor], 2, listed + in_view + notes, 1200),
            _ratings(panel, "late features", first, _LATE_FEATURES, tokens, whole=False),
        ),
        _total(
            _asked(panel, "check", pairs_to_check(checked) + targeted, features, tokens),
            _ratings(
                panel, "check", (checked + targeted) * (design.repeats < 2), features, tokens, whole=False
            ),
        ),
    ]


def _base(panel: ModelPanel) -> int:
    return _INSTRUCTION_TOKENS + len(panel.prompts.context.encode()) // BYTES_PER_TOKEN


def _ratings(
    panel: ModelPanel, stage: str, calls: int, features: int, tokens: int, whole: bool = True
) -> CostEstimate:
    sent = _base(panel) + 130 * whole + features * _TOKENS_PER_LISTED_GUIDE + tokens
    received = 10 + TOKENS_PER_MARK * features + whole * sum(TOKENS_PER_PART.values())
    return _calls(panel, stage, panel.judges, calls, sent, received)


def _asked(panel: ModelPanel, stage: str, calls: int, features: int, tokens: int) -> CostEstimate:
    sent = _base(panel) - 150 + features * _TOKENS_PER_FEATURE + 2 * tokens
    return _calls(panel, stage, panel.judges, calls, sent, 15 + 3 * features)


def _calls(
    panel: ModelPanel, stage: str, models: Sequence[str], calls: int, sent: int, received: int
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

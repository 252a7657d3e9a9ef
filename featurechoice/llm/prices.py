"""What a provider charges for a call, from the price list that litellm ships."""

import json
import re
import sys
from collections.abc import Mapping
from dataclasses import astuple, dataclass, replace
from datetime import UTC, datetime
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

from featurechoice.llm.wire import Tokens

_FIELDS = {
    "prompt": "input_cost_per_token",
    "cache_read": "cache_read_input_token_cost",
    "cache_write": "cache_creation_input_token_cost",
    "answer": "output_cost_per_token",
    "reasoning": "output_cost_per_reasoning_token",
}
_THRESHOLD = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")
_USUAL_WRITE_PREMIUM = 1.25  # OpenAI's and Anthropic's, for a model that is not listed.


@dataclass(frozen=True)
class Rates:
    """USD for one token of each kind, and for the call itself."""

    prompt: float
    cache_read: float
    cache_write: float
    answer: float
    reasoning: float
    call: float = 0.0

    @classmethod
    def given(cls, price: tuple[float, float], listed: "Rates | None", usual: "Rates | None") -> Self:
        """A user's price per million tokens, which stands for the `usual` rates, those of a short prompt.

        Other kinds of token, and the `listed` tier of this prompt, keep their proportions to them.
        """
        if listed is None or usual is None:
            listed = usual = cls(1, 1, _USUAL_WRITE_PREMIUM, 1, 1)
        into, out = price[0] / 1e6 / usual.prompt, price[1] / 1e6 / usual.answer
        prompts = (into * listed.prompt, into * listed.cache_read, into * listed.cache_write)
        return cls(*prompts, out * listed.answer, out * listed.reasoning, listed.call if any(price) else 0.0)

    def dearer(self, other: "Rates") -> Self:
        return type(self)(*map(max, astuple(self), astuple(other)))

    def cost(self, tokens: Tokens) -> float:
        return (
            self.call
            + self.prompt * max(tokens.input - tokens.cache_read - tokens.cache_write, 0)
            + self.cache_read * tokens.cache_read
            + self.cache_write * tokens.cache_write
            + self.answer * max(tokens.output - tokens.reasoning, 0)
            + self.reasoning * tokens.reasoning
        )

    def worst(self) -> Self:
        """The rates if every token were of the dearest kind."""
        return replace(
            self, prompt=max(self.prompt, self.cache_write), answer=max(self.answer, self.reasoning)
        )


@cache
def _shipped_list() -> Mapping[str, Any]:
    """Read as a file, because importing litellm takes seconds."""
    spec = find_spec("litellm")
    assert spec and spec.origin
    return json.loads(Path(spec.origin).with_name("model_prices_and_context_window_backup.json").read_bytes())


@cache
def listing(model: str) -> Mapping[str, Any]:
    """litellm's entry for the model, or an empty one. Its own look-ups invent zero prices."""
    # A program that has loaded litellm itself may have registered models with it.
    table = getattr(sys.modules.get("litellm"), "model_cost", None) or _shipped_list()
    prefix, _, bare = model.partition("/")
    entry = table.get(model)
    if entry is None:
        entry = table.get(bare, {})
        if not entry.get("litellm_provider", "").startswith(prefix):
            return {}
    for change in entry.get("scheduled_pricing", ()):
        if datetime.fromisoformat(change["effective_at"]) <= datetime.now(UTC):
            entry = entry | change
    return entry


def listed_rates(model: str, prompt_tokens: int = 0, service: str = "", region: str = "") -> Rates | None:
    """The rates for a prompt of this length, in a class of service such as "batches" or "priority"."""
    entry = listing(model)
    if tiers := entry.get("tiered_pricing"):
        entry = {**entry, **next((tier for tier in tiers if prompt_tokens <= tier["range"][1]), tiers[-1])}
    passed = [(start, suffix) for start, suffix in _thresholds(model) if prompt_tokens > start]
    above = max(passed)[1] if passed else ""
    suffixes = (f"{above}_{service}", above, f"_{service}", "")
    rates = {
        kind: next((entry[field + suffix] for suffix in suffixes if entry.get(field + suffix)), 0.0)
        for kind, field in _FIELDS.items()
    }
    if not rates["prompt"] or not rates["answer"]:
        return None
    rates["cache_read"] = rates["cache_read"] or entry.get("input_cost_per_token_cache_hit", 0.0)
    for kind in ("cache_read", "cache_write"):
        rates[kind] = rates[kind] or rates["prompt"]
    # The list gives reasoning one price, so where it is an answer's it follows the answer's tiers.
    if rates["reasoning"] in (0.0, entry.get(_FIELDS["answer"])):
        rates["reasoning"] = rates["answer"]
    fee = entry.get("input_cost_per_request", 0.0)
    if entry.get("litellm_provider") == "perplexity":  # It searches the web on every call.
        fee += max(entry.get("search_context_cost_per_query", {}).values(), default=0.0)
    uplift = entry.get(f"regional_processing_uplift_multiplier_{region}", 1.0)
    return Rates(**{kind: uplift * rate for kind, rate in rates.items()}, call=fee)


@cache
def _thresholds(model: str) -> list[tuple[int, str]]:
    matches = filter(None, map(_THRESHOLD.fullmatch, listing(model)))
    return [(1000 * int(match[2]), match[1]) for match in matches]

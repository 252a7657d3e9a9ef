"""Everything that touches litellm, which takes seconds to import and so is loaded on first use."""

import os
from functools import cache
from typing import Any


@cache
def litellm() -> Any:
    # Otherwise the import fetches a price list, and counting tokens a tokenizer; both hang behind a firewall.
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
    import litellm

    litellm.suppress_debug_info = True  # It would print advice to stdout on every error.
    return litellm


@cache
def listing(model: str) -> dict[str, Any]:
    """litellm's entry for the model, or an empty one. Its own look-ups invent zero prices."""
    table = litellm().model_cost
    prefix, _, bare = model.partition("/")
    if model in table:
        return dict(table[model])
    entry = table.get(bare, {})
    return dict(entry) if entry.get("litellm_provider", "").startswith(prefix) else {}


def listed_price(model: str, *, batch: bool) -> tuple[float, float] | None:
    entry = listing(model)
    for suffix in ("_batches", "") if batch else ("",):
        prompt, answer = (entry.get(f"{side}_cost_per_token{suffix}") for side in ("input", "output"))
        if prompt and answer:
            return prompt * 1e6, answer * 1e6
    return None

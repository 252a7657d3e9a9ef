"""Models, prices and live calls through litellm, which is slow to import and so loaded on first use."""

import os
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import Any

from featurechoice.errors import InputError
from featurechoice.llm.faults import translated
from featurechoice.llm.redact import hide_echo
from featurechoice.llm.settings import Settings
from featurechoice.llm.ticket import Ticket
from featurechoice.llm.wire import Reply, read_completion


@cache
def litellm() -> Any:
    # Otherwise the import fetches a price list, and counting tokens a tokenizer; both hang behind a firewall.
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
    import httpx
    import litellm

    litellm.suppress_debug_info = True  # It would print advice to stdout on every error.
    if litellm.client_session is None:
        # Its own pool stops at 100 calls and keeps 20 connections, and every worker would build one at first.
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=None)
        litellm.client_session = httpx.Client(limits=limits, follow_redirects=True)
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


@cache
def locate(model: str, api_base: str | None) -> tuple[str, str]:
    """The provider, and its own name for the model. Any other name at an `api_base` is OpenAI-compatible."""
    prefix, _, bare = model.partition("/")
    if bare and prefix in litellm().provider_list:
        return prefix, bare
    if api_base:
        return "openai", model
    try:
        bare, name, _, _ = litellm().get_llm_provider(model)
    except litellm().BadRequestError:
        raise InputError(
            f"No provider is known for the model {model!r}. Name it as in openai/MODEL or ollama_chat/MODEL, "
            "give --api-base for your own server, or use --via files."
        ) from None
    return name, bare


def connection(model: str, settings: Settings) -> dict[str, Any]:
    """The arguments that every litellm function takes to reach the model's provider."""
    name, _ = locate(model, settings.api_base)
    key = settings.api_key
    if not key and settings.api_base and name == "openai" and not os.environ.get("OPENAI_API_KEY"):
        key = "none"  # The client insists on a key, though a local server wants none.
    given = {"api_base": settings.api_base, "api_key": key}
    # Retries are ours: litellm's own would repeat calls that the budget never saw.
    fixed = {"custom_llm_provider": name, "timeout": settings.timeout, "max_retries": 0}
    return fixed | {name: value for name, value in given.items() if value}


def complete(body: dict[str, Any], settings: Settings) -> Reply:
    """One live call. Raises CallError."""
    model = body["model"]
    name = "/".join(locate(model, settings.api_base))
    with translated(settings):
        response = litellm().completion(
            **body | {"model": name}, **connection(model, settings), num_retries=0
        )
    reply = read_completion(response.model_dump(warnings=False))
    return replace(reply, content=hide_echo(reply.content, settings.api_key))


def check_fits(tickets: Iterable[Ticket]) -> None:
    """Name the requests that exceed a model's listed context, before any money is spent."""
    faults = []
    for ticket in tickets:
        model, messages = ticket.request.model, ticket.request.prompt()
        limit = listing(model).get("max_input_tokens")
        if limit and sum(len(message["content"].encode()) for message in messages) > limit:
            tokens = litellm().token_counter(model=model, messages=messages)
            if tokens > limit:
                faults.append(f"{ticket.name} ({tokens:,} tokens, and {model} takes {limit:,})")
        if len(faults) == 5:
            break
    if faults:
        raise InputError(
            f"Too long for the model: {'; '.join(faults)}. Shorten the texts, or choose a model with a "
            "longer context. Nothing was sent."
        )

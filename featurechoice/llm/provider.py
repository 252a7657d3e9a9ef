"""Hosted providers through litellm, which is slow to import and so loaded on first use."""

import json
import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from featurechoice.errors import InputError
from featurechoice.llm import server
from featurechoice.llm.faults import CallError, translated
from featurechoice.llm.prices import listing
from featurechoice.llm.request_state import RequestState
from featurechoice.llm.settings import Settings
from featurechoice.llm.wire import Reply, read_completion, text_bytes

# Otherwise litellm loads any .env that it finds, and fetches a price list and tokenizers.
_QUIET = {
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_OFFLINE_MODE": "true",
}
_TOKENIZERS = "TIKTOKEN_CACHE_DIR"  # litellm points it at the copies that it ships.
_OWN_LOOK_UP = ("github_copilot", "chatgpt", "azure_ai", "cometapi")  # They sign in, or find their own key.
_AZURE_SIGN_IN = ("AZURE_AD_TOKEN", "AZURE_CLIENT_ID", "AZURE_CREDENTIAL")
_OPENAI_TUNED = ("ft:gpt-", "ft:babbage", "ft:davinci")  # These go down OpenAI's path whatever the provider.
_OPENAI_ROUTES = ("text-completion-openai", "aiohttp_openai")


class _Loan:
    """litellm is configured through the process's globals. They are ours only while someone uses it."""

    def __init__(self) -> None:
        self._lock, self._users, self._undo = threading.Lock(), 0, ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[Any]:
        try:
            with self._lock:
                self._users += 1
                if self._users == 1:
                    self._configure()
            import litellm

            yield litellm
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._undo.close()

    def _configure(self) -> None:
        for name in (*_QUIET, _TOKENIZERS):
            if name in os.environ:
                self._undo.callback(os.environ.__setitem__, name, os.environ[name])
            else:
                self._undo.callback(os.environ.pop, name, None)
        os.environ.update(_QUIET | {name: os.environ[name] for name in _QUIET if name in os.environ})
        import litellm
        from litellm.litellm_core_utils import default_encoding

        os.environ[_TOKENIZERS] = default_encoding.cache_dir
        # It would print advice to stdout on every error, and its own pool stops at 100 calls.
        ours = {"suppress_debug_info": True, "client_session": litellm.client_session or server.client()}
        for name, value in ours.items():
            self._undo.callback(setattr, litellm, name, getattr(litellm, name))
            setattr(litellm, name, value)


loaded = _Loan()


def is_provider(name: str) -> bool:
    with loaded() as litellm:
        return name in litellm.provider_list


def infer(model: str) -> tuple[str, str]:
    """The provider of a model that is named without one, and its name there."""
    with loaded() as litellm:
        try:
            bare, name, _, _ = litellm.get_llm_provider(model)
        except litellm.BadRequestError:
            raise InputError(
                f"No provider is known for the model {model!r}. Name it as in openai/MODEL or "
                "ollama_chat/MODEL, give --api-base for your own server, or use --via files."
            ) from None
    return name, bare


def credentials(
    name: str, model: str, address: str | None, key: str | None, spare: str | None
) -> tuple[str | None, str | None]:
    """The provider's own address and key, wherever litellm would fill a gap with OpenAI's.

    `spare` is the key for an address that the user gave. None leaves the look-up to the provider's own code.
    """
    full, variable = f"{name}/{model}", name.upper().replace("-", "_")
    with loaded() as litellm:
        if name in _OPENAI_ROUTES:
            return address, key or (spare or "none" if address else None)
        if name == "azure":
            key = key or os.environ.get("AZURE_OPENAI_API_KEY") or os.environ.get("AZURE_API_KEY") or spare
            return address, key or (None if any(map(os.environ.get, _AZURE_SIGN_IN)) else "none")
        borrows = name in litellm.openai_compatible_providers and name not in _OWN_LOOK_UP
        if not borrows and not any(mark in model for mark in _OPENAI_TUNED):
            return address, key or os.environ.get(f"{variable}_API_KEY") or spare
        try:
            _, _, own_key, own_address = litellm.get_llm_provider(full, api_base=address)
        except litellm.BadRequestError:
            raise InputError(f"litellm cannot reach a model named {full}.") from None
        key = key or own_key or os.environ.get(f"{variable}_API_KEY") or spare
        if not key and not address:
            missing = litellm.validate_environment(full)["missing_keys"] or [f"{variable}_API_KEY"]
            raise InputError(f"{full} needs a key: set {' or '.join(missing)}. Nothing was sent.")
        if not address and not own_address and name in litellm.openai_compatible_providers:
            address = os.environ.get(f"{variable}_API_BASE")
            if not address:
                raise InputError(f"{full} needs an address: give --api-base or {variable}_API_BASE.")
    return address, key or "none"


def complete(
    name: str, address: str | None, key: str | None, body: Mapping[str, Any], settings: Settings
) -> Reply:
    """One live call. Raises CallError."""
    given = {"api_base": address, "api_key": key}
    # Retries are ours: litellm's own would repeat calls that the budget never saw.
    fixed = {"custom_llm_provider": name, "timeout": settings.timeout, "max_retries": 0, "num_retries": 0}
    fixed |= {"model": f"{name}/{body['model']}"}
    heard: list[Any] = []

    def listen(call: Mapping[str, Any]) -> None:
        heard.append(call.get("original_response"))

    try:
        with loaded() as litellm, translated(settings, address):
            options = {**body, **fixed, **{option: value for option, value in given.items() if value}}
            response = litellm.completion(**options, logger_fn=listen)
    except CallError:
        # litellm gives up on some completions that are paid for, such as those in typed parts.
        for original in heard:
            with suppress(ValueError, TypeError, AttributeError, LookupError):
                completion = json.loads(original) if isinstance(original, str) else original
                if completion["choices"]:
                    return read_completion(completion)
        raise
    return read_completion(response.model_dump(warnings=False))


def check_fits(states: Iterable[RequestState]) -> None:
    """Name the requests that exceed a model's listed context, before any money is spent."""
    faults = []
    for state in states:
        model = state.request.model
        limit = listing(model).get("max_input_tokens")
        if limit and text_bytes(messages := state.request.prompt()) > limit:
            with loaded() as litellm:
                # Any other name could make it ask a server about the model.
                family = model if listing(model).get("litellm_provider") == "openai" else "gpt-4o"
                tokens = litellm.token_counter(model=family, messages=messages)
            if tokens > limit:
                faults.append(f"{state.name} ({tokens:,} tokens, and {model} takes {limit:,})")
        if len(faults) == 5:
            break
    if faults:
        raise InputError(
            f"Too long for the model: {'; '.join(faults)}. Shorten the texts, or choose a model with a "
            "longer context. Nothing was sent."
        )

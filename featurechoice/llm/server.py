"""Plain HTTP to a server that speaks OpenAI's protocol, or to Ollama."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any

from featurechoice.llm.faults import reported, translated
from featurechoice.llm.settings import Settings
from featurechoice.llm.wire import Reply, read_completion

if TYPE_CHECKING:
    import httpx

_GLANCE = 10.0  # Seconds to wait for a server to say what it is.


@cache
def client() -> "httpx.Client":
    """It follows no redirect, which would take the texts to an address that the user never named."""
    import httpx

    return httpx.Client(limits=httpx.Limits(max_connections=None, max_keepalive_connections=None))


def bearer(key: str | None) -> dict[str, str]:
    return {"Authorization": f"Bearer {key.strip()}"} if key else {}


def send(method: str, address: str, path: str, **details: Any) -> "httpx.Response":
    base, mark, query = address.partition("?")
    response = client().request(method, f"{base.rstrip('/')}/{path}{mark}{query}", **details)
    return response.raise_for_status()


def root_of(address: str) -> str:
    return address.rstrip("/").removesuffix("/api/chat").removesuffix("/v1")


def is_ollama(root: str) -> bool:
    with suppress(Exception):
        return send("GET", root, "", timeout=_GLANCE).text == "Ollama is running"
    return False


def model_names(address: str, key: str | None) -> set[str]:
    """The models that a server lists, or none if it will not say."""
    with suppress(Exception):
        listed = send("GET", address, "models", headers=bearer(key), timeout=_GLANCE).json()
        return {model["id"] for model in listed["data"]}
    return set()


def complete(address: str, key: str | None, body: Mapping[str, Any], settings: Settings) -> Reply:
    """One live call. Raises CallError."""
    with translated(settings, address):
        options = {"json": body, "headers": bearer(key), "timeout": settings.timeout}
        response = send("POST", address, "chat/completions", **options)
        completion = response.json()
        if (error := completion.get("error")) and not completion.get("choices"):
            # A gateway that has already sent its 200 puts the real status in the body.
            status = error.get("code") if isinstance(error, dict) else None
            raise reported(status if isinstance(status, int) else 500, response.text, settings)
        return read_completion(completion)


def complete_at_ollama(root: str, key: str | None, body: Mapping[str, Any], settings: Settings) -> Reply:
    """The same through Ollama's own route, where the prompt is kept whole before and while it answers."""
    limit = body.get("max_tokens") or body.get("max_completion_tokens")
    options = {"num_predict": limit, "temperature": body.get("temperature")}
    chat = {"model": body["model"], "messages": body["messages"], "stream": False}
    chat |= {"truncate": False, "shift": False}
    chat["options"] = {name: value for name, value in options.items() if value is not None}
    if "response_format" in body:
        chat["format"] = body["response_format"]["json_schema"]["schema"]
    if effort := body.get("reasoning_effort"):
        chat["think"] = effort if "gpt-oss" in body["model"] else effort != "none"
    with translated(settings, root):
        said = send("POST", root, "api/chat", json=chat, headers=bearer(key), timeout=settings.timeout).json()
        ended = said.get("done_reason") if said.get("done") else "abort"
        usage = {"prompt_tokens": said.get("prompt_eval_count"), "completion_tokens": said.get("eval_count")}
        choice = {"message": said.get("message"), "finish_reason": ended}
        return read_completion({"choices": [choice], "usage": usage})

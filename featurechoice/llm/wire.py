"""OpenAI's chat completion and batch line formats, which all three routes speak."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeGuard

ENDPOINT = "/v1/chat/completions"
CUT_OFF = "the answer was cut off at the token limit"
REFUSED = "the model refused to answer"
_UNFINISHED = ("length", "max_tokens", "model_length", "error", "abort", "insufficient_system_resource")


@dataclass(frozen=True)
class Tokens:
    """`input` includes the cached tokens, and `output` the reasoning."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    reasoning: int = 0


@dataclass(frozen=True, slots=True)
class Reply:
    """What came back for one call, before validation."""

    content: str = ""
    fault: str = ""
    """Why the content cannot be an answer, whatever it says."""
    tokens: Tokens = Tokens()
    service: str = ""
    """The class of service that the provider bills, such as "priority"."""
    cost: float = 0.0
    """USD, where the provider states it."""
    error: str = ""
    """The provider's error as JSON or text, where the model never ran."""
    status: int = 200


def text_bytes(messages: Sequence[Mapping[str, str]]) -> int:
    return sum(len(message["content"].encode()) for message in messages)


def read_completion(completion: Mapping[str, Any]) -> Reply:
    choice = (completion.get("choices") or [{}])[0]
    message = choice.get("message") or {}
    usage = completion.get("usage") or {}
    content, refusal = message.get("content"), message.get("refusal")
    refusal = refusal or (message.get("provider_specific_fields") or {}).get("refusal")
    if _is_parts(content):
        refusal = refusal or any(part["type"] == "refusal" for part in content)
    fault = ""
    if refusal or choice.get("finish_reason") == "content_filter":
        fault = REFUSED
    elif choice.get("finish_reason") in _UNFINISHED:
        fault = CUT_OFF
    cost = usage.get("cost")
    cost = cost.get("total_cost") if isinstance(cost, dict) else cost
    cost = max(cost, 0.0) if isinstance(cost, int | float) else 0.0
    return Reply(_text(content), fault, _tokens(usage), completion.get("service_tier") or "", cost)


def _tokens(usage: Mapping[str, Any]) -> Tokens:
    counts = {**(usage.get("prompt_tokens_details") or {}), **(usage.get("completion_tokens_details") or {})}
    counts |= {name: value for name, value in usage.items() if value}

    def count(*names: str) -> int:
        return max(0, *(int(counts.get(name) or 0) for name in names))

    prompt = count("prompt_tokens")
    return Tokens(
        prompt,
        # xAI and Gemini bill reasoning that they count in the total, but not in the completion.
        max(count("completion_tokens"), count("total_tokens") - prompt),
        count("cached_tokens", "cache_read_input_tokens", "prompt_cache_hit_tokens"),
        count("cache_write_tokens", "cache_creation_tokens", "cache_creation_input_tokens"),
        count("reasoning_tokens"),
    )


def request_line(key: str, body: Mapping[str, Any]) -> str:
    line = json.dumps({"custom_id": key, "method": "POST", "url": ENDPOINT, "body": body}, ensure_ascii=False)
    # Readers that split on every Unicode line break would tear the line at these.
    return line.replace("\x85", r"\u0085").replace("\u2028", r"\u2028").replace("\u2029", r"\u2029") + "\n"


def read_response_line(line: str) -> tuple[str, Reply]:
    """A line of batch output, or simply `custom_id` and `content`. Raises ValueError for anything else."""
    record = json.loads(line)
    match record:
        case {"custom_id": str(key), "content": content}:
            return key, Reply(_text(content))
        case {"custom_id": str(key), "response": {"body": {"choices": list()} as body}}:
            try:
                return key, read_completion(body)
            except (AttributeError, TypeError):
                raise ValueError("its body is not a chat completion") from None
        case {"custom_id": str(key), "response": {"status_code": int(status), "body": body}} if status >= 400:
            return key, Reply(error=_text(record.get("error") or body) or "no reason", status=status)
        case {"custom_id": str(key), "error": error} if error:
            return key, Reply(error=_text(error), status=500)
    raise ValueError('it needs "custom_id" and "content"')


def _is_parts(content: Any) -> TypeGuard[list[dict[str, Any]]]:
    return isinstance(content, list) and all(isinstance(part, dict) and "type" in part for part in content)


def _text(content: Any) -> str:
    """People and agents often give the answer as an object, and some servers as a list of typed parts."""
    if _is_parts(content):
        texts = (part.get("text") for part in content if part["type"] in ("text", "output_text"))
        content = "".join(text for text in texts if isinstance(text, str))
    text = content if isinstance(content, str) else "" if content is None else json.dumps(content)
    return text.encode(errors="replace").decode()  # Half an emoji cannot be stored.

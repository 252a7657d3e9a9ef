"""OpenAI's chat completion and batch line formats, which all three routes speak."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

ENDPOINT = "/v1/chat/completions"
CUT_OFF = "the answer was cut off at the token limit"


@dataclass(frozen=True)
class Reply:
    """What came back for one call, before validation."""

    content: str = ""
    fault: str = ""
    """Why the content cannot be an answer, whatever it says."""
    input_tokens: int = 0
    output_tokens: int = 0
    error: str = ""
    """The provider's message, where the model never ran."""
    status: int = 200


def read_completion(completion: Mapping[str, Any]) -> Reply:
    choice = (completion.get("choices") or [{}])[0]
    message = choice.get("message") or {}
    usage = completion.get("usage") or {}
    refusal = message.get("refusal") or (message.get("provider_specific_fields") or {}).get("refusal")
    fault = ""
    if refusal or choice.get("finish_reason") == "content_filter":
        fault = "the model refused to answer"
    elif choice.get("finish_reason") == "length":
        fault = CUT_OFF
    tokens = int(usage.get("prompt_tokens") or 0), int(usage.get("completion_tokens") or 0)
    return Reply(_text(message.get("content")), fault, *tokens)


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
            return key, Reply(error=_message(record.get("error") or body), status=status)
        case {"custom_id": str(key), "error": error} if error:
            return key, Reply(error=_message(error), status=500)
    raise ValueError('it needs "custom_id" and "content"')


def _message(error: Any) -> str:
    if isinstance(error, dict):
        return _message(error.get("error") or error.get("message") or json.dumps(error))
    return str(error)


def _text(content: Any) -> str:
    """People and agents often give the answer as an object instead of a string that holds one."""
    text = content if isinstance(content, str) else "" if content is None else json.dumps(content)
    return text.encode(errors="replace").decode()  # Half an emoji cannot be stored.

"""Keeps API keys out of text that is stored or shown. Providers echo them in their error messages."""

import os
import re
from collections.abc import Callable

_SECRET_NAME = re.compile(r"(KEY|KEY_ID|TOKEN|SECRET|PASSWORD|CREDENTIALS)$", re.IGNORECASE)
_SECRET_SHAPE = re.compile(
    r"(?<=://)[^/\s@]+(?=@)|(?<=key=)[^&\s'\"]+|(?<=token=)[^&\s'\"]+|(?<=Bearer )[^\s'\"]+|\bsk-[\w*.-]{6,}"
)
_SHORTEST_SECRET = 8  # Local servers take stand-ins such as "x" or "none", which are also ordinary text.
_SHORTEST_REAL_KEY = 20  # A stand-in such as "anything" must survive in a model's answer.
HIDDEN = "[hidden]"


def _known_secrets(api_key: str | None) -> list[str]:
    values = [value.strip() for name, value in os.environ.items() if _SECRET_NAME.search(name)]
    values.append((api_key or "").strip())
    return sorted((value for value in values if len(value) >= _SHORTEST_SECRET), key=len, reverse=True)


def echo_filter(api_key: str | None) -> Callable[[str], str]:
    """Takes real keys out of an answer: some gateways put their error message where the answer belongs."""
    secrets = [secret for secret in _known_secrets(api_key) if len(secret) >= _SHORTEST_REAL_KEY]

    def hide(answer: str) -> str:
        for secret in secrets:
            answer = answer.replace(secret, HIDDEN)
        return answer

    return hide


def redact(text: str, api_key: str | None) -> str:
    """A provider's message or an address as one short line, without anything that looks like a key."""
    for secret in _known_secrets(api_key):
        text = text.replace(secret, HIDDEN)
    printable = "".join(c if c.isprintable() else " " for c in _SECRET_SHAPE.sub(HIDDEN, text)[:2000])
    return " ".join(printable.split())[:400]

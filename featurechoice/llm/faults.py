"""Sorts a provider's errors by what should happen next."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from random import SystemRandom

from featurechoice.errors import FeatureChoiceError
from featurechoice.llm.redact import redact
from featurechoice.llm.settings import Settings

LONGEST_WAIT = 60.0
LONGEST_RETRY_AFTER = 600.0

_SCHEMA = re.compile(r"response_?format|json_schema|response_?schema|structured output", re.IGNORECASE)
_HOPELESS = re.compile(
    r"insufficient_quota|credit balance|api[_ ]key|missing credentials|UnsupportedParams"
    r"|unsupported (parameter|value)|(invalid|unknown) model|model.{0,80}(not found|does not exist)",
    re.IGNORECASE,
)
_LITELLM_PREFIX = re.compile(r"^(litellm\.\w+: |\w+Error: |\w+Exception ?[-:] )+")


class Kind(Enum):
    FATAL = auto()  # Every call would fail alike: the key, the model's name, the account.
    SCHEMA = auto()  # The model cannot be held to a schema.
    REJECTED = auto()  # This request will never be taken.
    RATE_LIMIT = auto()
    PASSING = auto()


@dataclass
class CallError(Exception):
    """A call that brought no reply. Its message holds no key."""

    kind: Kind
    message: str
    maybe_billed: bool = False
    retry_after: float = 0.0

    def wait(self, settings: Settings, tries: int) -> float:
        """Seconds before the next try, spread out so that the workers do not return together."""
        backoff = min(settings.backoff * 2 ** min(tries, 20), LONGEST_WAIT)
        return max(self.retry_after, backoff) * SystemRandom().uniform(1, 1.25)


def refuses_schema(message: str) -> bool:
    return bool(_SCHEMA.search(message))


def kind_of(status: int, message: str) -> Kind:
    if status in (400, 422, 501) and refuses_schema(message):
        return Kind.SCHEMA
    if status == 429:
        return Kind.FATAL if "insufficient_quota" in message else Kind.RATE_LIMIT
    if status in (401, 402, 403, 404) or _HOPELESS.search(message):
        return Kind.FATAL
    return Kind.REJECTED if 400 <= status < 500 and status not in (408, 409) else Kind.PASSING


@contextmanager
def translated(settings: Settings) -> Iterator[None]:
    """Turn whatever litellm raises into a CallError, cutting off a traceback that may show the key."""
    try:
        yield
    except (CallError, FeatureChoiceError):
        raise
    except Exception as error:
        failure = _translate(error, settings)
    else:
        return
    raise failure from None


def _translate(error: Exception, settings: Settings) -> CallError:
    status = getattr(error, "status_code", None) or 500
    kind = kind_of(status, f"{error} {getattr(error, 'code', '')}")
    # litellm reports a refused connection, a dropped one and a server's own error alike.
    causes: list[str] = []
    cause = error.__cause__ or error.__context__
    while cause is not None and len(causes) < 20:
        causes.append(type(cause).__name__)
        cause = cause.__cause__ or cause.__context__
    unsent = "ConnectError" in causes or "ConnectTimeout" in causes
    declined = "HTTPStatusError" in causes and status not in (408, 504, 524)
    message = _LITELLM_PREFIX.sub("", str(error)) or type(error).__name__
    if unsent:
        message = f"cannot connect to {settings.api_base or 'the provider'}"
    elif kind is Kind.SCHEMA:
        message = f"response_format was refused: {message}"
    maybe_billed = kind is Kind.PASSING and not unsent and not declined
    return CallError(kind, redact(message, settings.api_key), maybe_billed, _retry_after(error))


def _retry_after(error: Exception) -> float:
    response = getattr(error, "response", None)
    headers = getattr(error, "litellm_response_headers", None) or getattr(response, "headers", None) or {}
    value, seconds = headers.get("retry-after", "0"), 0.0
    with suppress(ValueError):
        seconds = (
            float(value) if value[:1].isdigit() else parsedate_to_datetime(value).timestamp() - time.time()
        )
    return min(max(seconds, 0.0), LONGEST_RETRY_AFTER)

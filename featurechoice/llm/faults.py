"""Sorts a provider's errors by what should happen next, and retries those that pass."""

import json
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from random import SystemRandom
from typing import Any

from tenacity import RetryCallState, Retrying, retry_if_exception, wait_exponential

from featurechoice.errors import FeatureChoiceError
from featurechoice.llm.redact import redact
from featurechoice.llm.settings import Settings
from featurechoice.llm.truncation import PROMPT_CUT
from featurechoice.llm.wire import CUT_OFF

LONGEST_WAIT = 60.0
LONGEST_RETRY_AFTER = 600.0


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


_SCHEMA = _words(r"response_?format|schema|structured output|json mode|grammar|too many states")
_MODERATED = _words(r"moderat|flagged|content[_ ]?(policy|filter|management)|usage policy|guardrail")
_TOO_LONG = _words(r"context[_ ](length|window|size)|(prompt|input) is too long|too many tokens")
_NO_MONEY = _words(
    r"insufficient[_ ](quota|balance|credits)|credit balance|usage limits|spend(ing)?[_ ]limit"
    r"|billing[_ ]hard[_ ]limit|quotaId\W+\w*PerDay"
)
_HOPELESS = _words(
    r"api[_ ]key|missing credentials|UnsupportedParams|unsupported (parameter|value)|budget_tokens"
    r"|(invalid|unknown|not a valid) model|model.{0,80}(not found|does not exist)"
)
_FORBIDDEN = _words(r"permission|not have access|region|country|limit exceeded|authoriz|authentic")
_RETRY_DELAY = re.compile(r"retryDelay\W+([\d.]+)s")  # Gemini's, in the body.
_LITELLM_PREFIX = re.compile(r"^(litellm\.\w+: |\w+Error: |\w+Exception ?[-:] )+")


class Kind(Enum):
    FATAL = auto()  # Every call would fail alike: the key, the model's name, the account.
    SCHEMA = auto()  # The request may be taken without its schema.
    REJECTED = auto()  # This request will never be taken.
    RATE_LIMIT = auto()
    PASSING = auto()


@dataclass
class CallError(Exception):
    """A call that brought no reply. Its message holds no key."""

    kind: Kind
    message: str
    status: int = 500
    maybe_billed: bool = False
    timed_out: bool = False
    retry_after: float = 0.0


def kind_of(status: int, text: str) -> Kind:
    """`text` is the whole error. A moderated one may quote the user's words, so it is recognised first."""
    if status in (400, 403, 422, 451) and _MODERATED.search(text):
        return Kind.REJECTED
    if _NO_MONEY.search(text):
        return Kind.FATAL
    if status == 429:
        return Kind.RATE_LIMIT
    if status in (400, 413, 422, 500) and _TOO_LONG.search(text):
        return Kind.REJECTED
    if status in (400, 404, 422, 500, 501) and _SCHEMA.search(text):
        return Kind.SCHEMA
    if status < 400 or status in (401, 402, 404, 405) or _HOPELESS.search(text):
        return Kind.FATAL
    if status == 403 and _FORBIDDEN.search(text):
        return Kind.FATAL
    if status in (400, 422):  # Providers word a refused schema in too many ways to list.
        return Kind.SCHEMA
    return Kind.REJECTED if status < 500 and status not in (408, 409) else Kind.PASSING


def cure_for(problem: str) -> str:
    """What the user can do about a fault, or nothing if there is no particular cure."""
    if CUT_OFF in problem or "budget_tokens" in problem:
        return "Raise --max-tokens"
    if PROMPT_CUT in problem or _TOO_LONG.search(problem):
        return "Shorten the texts or raise the server's context (for Ollama, OLLAMA_CONTEXT_LENGTH)"
    return ""


def reported(status: int, body: str, settings: Settings, headers: Mapping[str, str] = {}) -> CallError:
    """The error that a server stated, in a response or in a line of batch output."""
    message = redact(_message(body), settings.api_key) or f"status {status}"
    gave_up = status in (408, 504, 524)
    return CallError(kind_of(status, body), message, status, gave_up, gave_up, _retry_after(headers, body))


def _message(body: str) -> str:
    error: Any = body
    with suppress(ValueError):
        error = json.loads(body)
    while isinstance(error, dict) and (inner := error.get("error") or error.get("message")):
        error = inner
    return error if isinstance(error, str) else body


@contextmanager
def translated(settings: Settings, address: str | None) -> Iterator[None]:
    """Turn whatever litellm or httpx raises into a CallError, without a traceback that may show the key."""
    try:
        yield
    except (CallError, FeatureChoiceError):
        raise
    except Exception as error:
        failure = _translate(error, settings, address)
    else:
        return
    raise failure from None


def _translate(error: Exception, settings: Settings, address: str | None) -> CallError:
    # litellm reports a refused connection, a dropped one and a server's own error alike.
    chain: list[Any] = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) is not None and len(chain) < 20:
        chain.append(cause)
    causes = {type(cause).__name__: cause for cause in chain}
    if declined := causes.get("HTTPStatusError"):
        response = declined.response
        with suppress(RuntimeError):  # Its body may not have been read.
            return reported(response.status_code, response.text, settings, response.headers)
    if causes.keys() & {"ConnectError", "ConnectTimeout"}:
        message = f"cannot connect to {address or 'the provider'}"
        return CallError(Kind.PASSING, redact(message, settings.api_key))
    status = getattr(error, "status_code", None) or 500
    whole = f"{type(error).__name__} {error} {getattr(error, 'body', '')}"
    kind = kind_of(status, whole)
    message = redact(_LITELLM_PREFIX.sub("", str(error)) or type(error).__name__, settings.api_key)
    wait = _retry_after(getattr(error, "litellm_response_headers", None) or {}, whole)
    timed_out = any("Timeout" in name for name in causes)
    return CallError(kind, message, status, kind is Kind.PASSING and not declined, timed_out, wait)


def _retry_after(headers: Mapping[str, str], body: str) -> float:
    delay = _RETRY_DELAY.search(body)
    value, seconds = headers.get("retry-after", delay[1] if delay else "0"), 0.0
    with suppress(ValueError):
        seconds = (
            float(value) if value[:1].isdigit() else parsedate_to_datetime(value).timestamp() - time.time()
        )
    return min(max(seconds, 0.0), LONGEST_RETRY_AFTER)


def retrying(
    settings: Settings,
    sleep: Callable[[float], Any] = time.sleep,
    queueing: Callable[[], bool] = lambda: False,
) -> Retrying:
    """Calls a function until it raises no passing CallError, or `--retries` are used up.

    A rate limit uses up none while `queueing` says that other calls get through.
    """
    backoff, setbacks = wait_exponential(settings.backoff, max=LONGEST_WAIT), 0

    def error_of(call: RetryCallState) -> Any:
        return call.outcome and call.outcome.exception()

    def stop(call: RetryCallState) -> bool:
        nonlocal setbacks
        setbacks += not (queueing() and error_of(call).kind is Kind.RATE_LIMIT)
        return setbacks > settings.retries

    def wait(call: RetryCallState) -> float:
        # Spread out, so that the workers do not return together.
        return max(backoff(call), error_of(call).retry_after) * SystemRandom().uniform(1, 1.25)

    def passes(error: BaseException) -> bool:
        return isinstance(error, CallError) and error.kind in (Kind.PASSING, Kind.RATE_LIMIT)

    return Retrying(sleep=sleep, stop=stop, wait=wait, retry=retry_if_exception(passes), reraise=True)

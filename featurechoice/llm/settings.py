"""How the models are reached, and how much they may cost."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, TypedDict

from featurechoice.errors import InputError
from featurechoice.llm.redact import redact

ROUTES = ("live", "batch", "files", "offline")
ANY_MODEL = "*"


class CallOptions(TypedDict, total=False):
    """The fields of `Settings`, as the keywords of a public function."""

    via: str
    api_base: str | None
    api_key: str | None
    budget: float | None
    price: tuple[float, float] | Mapping[str, tuple[float, float]] | None
    concurrency: int | None
    timeout: float
    retries: int
    backoff: float
    batch_size: int
    temperature: float | None
    reasoning_effort: str | None
    max_tokens: int | None
    retry_failed: bool
    progress: bool


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Everything about a run's calls except the questions.

    Attributes:
        via: "live", "batch", "files", or "offline" to use stored answers only.
        api_base: The address of an OpenAI-compatible server.
        api_key: Overrides the provider's environment variable. Never written anywhere.
        budget: A cap in USD on all live and batch calls ever made from the folder. The folder
            remembers it until another is given, and `math.inf` lifts it.
        price: USD per million input and output tokens: one pair, or a pair by model name.
        concurrency: Live calls in flight at once: 16, or 2 for Ollama.
        timeout: Seconds to wait for one live answer.
        retries: Further tries after a rate limit, server error, time-out or dropped connection.
        backoff: Seconds before the first of those tries. The wait then doubles.
        batch_size: The most requests in one batch.
        temperature: Sent only when given, since some models refuse it.
        reasoning_effort: Sent only when given.
        max_tokens: The longest answer. Under a budget it defaults to a multiple of the expected length.
        retry_failed: Ask again where earlier runs gave up after invalid answers.
        progress: Show progress on stderr.
    """

    via: str = "live"
    api_base: str | None = field(default=None, repr=False)
    api_key: str | None = field(default=None, repr=False)
    budget: float | None = None
    price: tuple[float, float] | Mapping[str, tuple[float, float]] | None = None
    concurrency: int | None = None
    timeout: float = 300.0
    retries: int = 6
    backoff: float = 0.5
    batch_size: int = 50_000
    temperature: float | None = None
    reasoning_effort: str | None = None
    max_tokens: int | None = None
    retry_failed: bool = False
    progress: bool = True

    def __post_init__(self) -> None:
        if self.via not in ROUTES:
            raise InputError(f"--via must be one of {', '.join(ROUTES)}, not {self.via!r}.")
        least = dict.fromkeys(["budget", "retries", "backoff", "temperature"], 0.0)
        least |= dict.fromkeys(["concurrency", "batch_size", "max_tokens"], 1) | {"timeout": 0.001}
        for name, bound in least.items():
            value = getattr(self, name)
            if value is not None and not (bound <= value < math.inf or (name, value) == ("budget", math.inf)):
                raise InputError(f"--{name.replace('_', '-')} must be at least {bound:g}, not {value}.")
        if self.api_base and not self.api_base.lower().startswith(("http://", "https://")):
            raise InputError(
                "--api-base must begin with http:// or https://, as in http://localhost:8000/v1."
            )
        for pair in self.prices.values():
            amounts = pair if isinstance(pair, tuple | list) else ()
            if len(amounts) != 2 or not all(
                isinstance(x, int | float) and 0 <= x < math.inf for x in amounts
            ):
                raise InputError(f"A price is two amounts, USD per million tokens in and out, not {pair!r}.")

    @property
    def prices(self) -> Mapping[str, tuple[float, float]]:
        if self.price is None:
            return {}
        return self.price if isinstance(self.price, Mapping) else {ANY_MODEL: self.price}

    def price_of(self, model: str) -> tuple[float, float] | None:
        return self.prices.get(model, self.prices.get(ANY_MODEL))

    @property
    def sampling(self) -> dict[str, Any]:
        """The options that change an answer, and so belong to a request's identity."""
        temperature = None if self.temperature is None else float(self.temperature)
        given = {"temperature": temperature, "reasoning_effort": self.reasoning_effort}
        return {name: value for name, value in given.items() if value is not None}

    def to_json(self) -> dict[str, Any]:
        """The settings without any secret, fit for a summary."""
        public = {f.name: getattr(self, f.name) for f in fields(self) if f.repr}
        return public | {
            "api_base": self.api_base and redact(self.api_base, self.api_key),
            "price": {model: list(pair) for model, pair in self.prices.items()} or None,
        }


def parse_prices(texts: Iterable[str]) -> dict[str, tuple[float, float]]:
    """Read `--price IN,OUT` (for every model) and `--price MODEL=IN,OUT`."""
    prices = {}
    for text in texts:
        model, _, amounts = text.rpartition("=")
        try:
            prompt, answer = map(float, amounts.split(","))
        except ValueError:
            raise InputError(
                f"--price {text}: give USD per million input and output tokens, as 0.25,2 or MODEL=0.25,2."
            ) from None
        prices[model or ANY_MODEL] = (prompt, answer)
    return prices

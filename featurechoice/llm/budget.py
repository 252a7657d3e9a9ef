"""Estimates and the hard cap.

Before a call leaves, the most that it can cost is held against the budget. The hold becomes the real
cost when the reply arrives, and stays if it never does, since the provider may have billed it.
"""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from featurechoice.errors import InputError
from featurechoice.llm.endpoints import openai_address
from featurechoice.llm.prices import Rates, listed_rates, listing
from featurechoice.llm.request_state import RequestState
from featurechoice.llm.settings import Settings
from featurechoice.llm.store import Store
from featurechoice.llm.wire import Reply, Tokens, text_bytes

BYTES_PER_TOKEN = 4
_FRAMING_TOKENS = 8  # What a chat template adds to each message.
_MARGIN = 1.25  # For invalid answers and the error of an estimate.
_SHORTEST_CACHED = 1024  # OpenAI writes prompts of this many tokens to its cache unasked.
# litellm's thinking budgets by effort. Anthropic refuses a limit on the answer that is not above them.
_THINKING = {"minimal": 1024, "low": 1024, "medium": 2048, "high": 4096, "xhigh": 8192, "max": 16384}


@dataclass(frozen=True)
class CostEstimate:
    """What a stage has still to pay for. Amounts are USD, or None where a price is unknown.

    `needed` is what a budget should keep for the stage: the cost with a margin, and room to hold one call.
    """

    stage: str
    calls: int
    input_tokens: int
    output_tokens: int
    cost: float | None
    needed: float | None


@dataclass(frozen=True)
class Charge:
    """Tokens and their cost, named as the store's columns."""

    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0


class Tariff:
    """Turns tokens into money under one run's settings, and the prices that its folder remembers."""

    def __init__(self, settings: Settings, remembered: Mapping[str, tuple[float, float]]) -> None:
        self._settings, self._remembered = settings, remembered
        self._pays = settings.via in ("live", "batch")
        region = re.match(r"https://(\w+)\.api\.openai\.com", settings.api_base or openai_address())
        self._region = region[1] if region else ""
        self.cap = settings.budget if self._pays else None

    def rates(self, model: str, prompt_tokens: int = 0, service: str = "") -> Rates | None:
        """A budget cannot be kept without them."""
        service = "batches" if self._settings.via == "batch" else service
        listed = listed_rates(model, prompt_tokens, service, self._region) if self._pays else None
        given = self._settings.price_of(model)
        price = given or self._remembered.get(model)
        if price is None:
            if listed is None and self.cap is not None:
                raise InputError(
                    f"The price of {model} is unknown, so --budget cannot be kept. Give it in USD per "
                    f"million input and output tokens, as in --price {model}=0.25,2 (0,0 for a free model), "
                    "or lift the folder's cap with --budget inf."
                )
            return listed
        rates = Rates.given(price, listed, listed and listed_rates(model, 0, service, self._region))
        # The folder may be someone else's, so what it says can never make a listed model cheaper.
        return rates if given or listed is None else rates.dearer(listed)

    def answer_limit(self, model: str, answer_tokens: int, times_cut_off: int = 0) -> int:
        """The longest answer allowed under a budget. Generous, because hidden reasoning counts too."""
        if self._settings.max_tokens:
            return self._settings.max_tokens
        thinking = _THINKING.get(self._settings.reasoning_effort or "", 0)
        limit = (max(3 * answer_tokens, 2048) + thinking) * 3 ** min(times_cut_off, 2)
        return min(limit, listing(model).get("max_output_tokens") or limit)

    def hold(self, state: RequestState) -> Charge:
        """The most that the request's next call can cost: no token is shorter than a byte."""
        request, messages = state.request, state.messages()
        prompt = text_bytes(messages) + _FRAMING_TOKENS * len(messages) + len(str(request.response_format()))
        limit = self.answer_limit(request.model, request.answer_tokens, state.times_cut_off)
        return Charge(prompt, limit, self._most(request.model, prompt, limit))

    def _most(self, model: str, prompt: int, answer: int) -> float | None:
        rates = self.rates(model, prompt)
        return rates.worst().cost(Tokens(prompt, answer)) if rates else None

    def max_tokens(self, hold: Charge) -> int | None:
        """The limit to send with a call. Only a budget or the user calls for one."""
        return hold.output_tokens if self.cap is not None else self._settings.max_tokens

    def bill(self, model: str, reply: Reply, hold: Charge) -> Charge:
        """The real cost of an answered call. A server that reports no usage is not taken to be free."""
        tokens = reply.tokens
        if not tokens.input:
            return hold
        rates = self.rates(model, tokens.input, reply.service)
        cost = rates.cost(tokens) if rates else None
        if reply.cost and self._settings.price_of(model) is None:
            cost = reply.cost
        return Charge(tokens.input, tokens.output, cost)

    def left(self, store: Store) -> float:
        """The budget less everything paid or held. Calls made before a price was known are priced now."""
        if self.cap is None:
            return math.inf
        costs = (
            self._expected(row["model"], row["calls"], row["input"], row["output"])
            if row["cost"] is None
            else row["cost"]
            for row in store.charges()
        )
        return self.cap - sum(cost or 0.0 for cost in costs)

    def estimate(self, stage: str, calls: Iterable[tuple[str, int, int, int]]) -> CostEstimate:
        """Add up groups of like calls, each a model, a count, and the tokens in and out of one call."""
        count = tokens_in = tokens_out = 0
        costs, largest_hold = [], 0.0
        for model, n, prompt, answer in calls:
            count, tokens_in, tokens_out = count + n, tokens_in + n * prompt, tokens_out + n * answer
            costs.append(self._expected(model, n, n * prompt, n * answer))
            if n and self.cap is not None:
                hold = self._most(model, 2 * BYTES_PER_TOKEN * prompt, self.answer_limit(model, answer))
                largest_hold = max(largest_hold, hold or 0.0)
        if None in costs:
            return CostEstimate(stage, count, tokens_in, tokens_out, None, None)
        cost = sum(cost or 0.0 for cost in costs)
        return CostEstimate(stage, count, tokens_in, tokens_out, cost, _MARGIN * cost + largest_hold)

    def _expected(self, model: str, calls: int, tokens_in: int, tokens_out: int) -> float | None:
        """The cost of like calls whose kinds of token are not known."""
        prompt = tokens_in // max(calls, 1)
        rates = self.rates(model, prompt)
        writes = prompt >= _SHORTEST_CACHED and listing(model).get("litellm_provider") in ("openai", "azure")
        tokens = Tokens(tokens_in, tokens_out, cache_write=tokens_in if writes else 0)
        return rates.cost(tokens) + (calls - 1) * rates.call if rates else None

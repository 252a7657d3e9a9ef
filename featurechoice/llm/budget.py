"""Prices, estimates and the hard cap.

Before a call leaves, the most that it can cost is held against the budget. The hold becomes the real
cost when the reply arrives, and stays if it never does, since the provider may have billed it.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from featurechoice.errors import InputError
from featurechoice.llm import provider
from featurechoice.llm.settings import ANY_MODEL, Settings
from featurechoice.llm.store import Store
from featurechoice.llm.ticket import Ticket
from featurechoice.llm.wire import Reply

BYTES_PER_TOKEN = 4
_FRAMING_TOKENS = 8  # What a chat template adds to each message.
_MARGIN = 1.25  # For invalid answers and the error of an estimate.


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
    """Turns tokens into money under one run's settings."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.cap = settings.budget if settings.via in ("live", "batch") else None

    def price(self, model: str) -> tuple[float, float] | None:
        """USD per million tokens in and out. A budget cannot be kept without one."""
        given = self._settings.prices
        price = given.get(model, given.get(ANY_MODEL))
        if price is None and self._settings.via in ("live", "batch"):
            price = provider.listed_price(model, batch=self._settings.via == "batch")
        if price is None and self.cap is not None:
            raise InputError(
                f"The price of {model} is unknown, so --budget cannot be kept. Give it in USD per million "
                f"input and output tokens, as in --price {model}=0.25,2 (0,0 for a free model)."
            )
        return price

    def charge(self, model: str, input_tokens: int, output_tokens: int) -> Charge:
        price = self.price(model)
        cost = None if price is None else (input_tokens * price[0] + output_tokens * price[1]) / 1e6
        return Charge(input_tokens, output_tokens, cost)

    def answer_limit(self, model: str, answer_tokens: int, times_cut_off: int = 0) -> int:
        """The longest answer allowed under a budget. Generous, because hidden reasoning counts too."""
        if self._settings.max_tokens:
            return self._settings.max_tokens
        limit = max(3 * answer_tokens, 2048) * 3 ** min(times_cut_off, 2)
        return min(limit, provider.listing(model).get("max_output_tokens") or limit)

    def hold(self, ticket: Ticket) -> Charge:
        """The most that the ticket's next call can cost: no token is shorter than a byte."""
        request = ticket.request
        messages = ticket.messages()
        prompt = text_bytes(messages) + _FRAMING_TOKENS * len(messages) + len(str(request.response_format()))
        limit = self.answer_limit(request.model, request.answer_tokens, ticket.times_cut_off)
        return self.charge(request.model, prompt, limit)

    def max_tokens(self, hold: Charge) -> int | None:
        """The limit to send with a call. Only a budget or the user calls for one."""
        return hold.output_tokens if self.cap is not None else self._settings.max_tokens

    def bill(self, model: str, reply: Reply, hold: Charge) -> Charge:
        """The real cost of an answered call. A server that reports no usage is not taken to be free."""
        if not reply.input_tokens:
            return hold
        return self.charge(model, reply.input_tokens, reply.output_tokens)

    def left(self, store: Store) -> float:
        """The budget less everything paid or held. Calls made before a price was known are priced now."""
        if self.cap is None:
            return math.inf
        costs = (
            self.charge(row["model"], row["input"], row["output"]).cost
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
            costs.append(self.charge(model, n * prompt, n * answer).cost)
            if n and self.cap is not None:
                hold = self.charge(model, 2 * BYTES_PER_TOKEN * prompt, self.answer_limit(model, answer))
                largest_hold = max(largest_hold, hold.cost or 0.0)
        if None in costs:
            return CostEstimate(stage, count, tokens_in, tokens_out, None, None)
        cost = sum(cost or 0.0 for cost in costs)
        return CostEstimate(stage, count, tokens_in, tokens_out, cost, _MARGIN * cost + largest_hold)


def text_bytes(messages: Sequence[Mapping[str, str]]) -> int:
    return sum(len(message["content"].encode()) for message in messages)

"""One `ask` in progress, and the bookkeeping that its three routes share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from featurechoice.errors import FeatureChoiceError, Paused
from featurechoice.llm.budget import Charge, Tariff
from featurechoice.llm.failures import Outcomes
from featurechoice.llm.faults import cure_for
from featurechoice.llm.request_state import RequestState
from featurechoice.llm.settings import Settings
from featurechoice.llm.store import Store


class BudgetSpent(Paused):
    """The budget, less the reserve, cannot cover another call. `answers` holds what it did buy."""

    answers: Sequence[Any] = ()


@dataclass
class Job:
    stage: str
    states: Sequence[RequestState]
    store: Store
    settings: Settings
    tariff: Tariff
    reserve: float

    def waiting(self) -> list[RequestState]:
        return [state for state in self.states if state.open]

    def spendable(self) -> float:
        return self.tariff.left(self.store) - self.reserve

    @cached_property
    def dearest(self) -> dict[str, float]:
        """By model, the cost of the stage's dearest call so far."""
        return self.store.dearest(self.stage)

    def hold(self, state: RequestState) -> Charge:
        return self.at_least_seen(state, self.tariff.hold(state))

    def at_least_seen(self, state: RequestState, hold: Charge) -> Charge:
        """No less than a call has been seen to cost, since some servers reason past the limit."""
        seen = self.dearest.get(state.request.model, 0.0)
        return replace(hold, cost=seen) if hold.cost and seen > hold.cost else hold

    def record(self, state: RequestState, charge: Charge, **columns: Any) -> int:
        model, via = state.request.model, self.settings.via
        return self.store.add(
            key=state.key, stage=self.stage, model=model, via=via, **vars(charge), **columns
        )

    def release(self, row: int, reason: str) -> None:
        """Record that a call failed without being billed."""
        self.store.update(row, status="failed", reason=reason, **vars(Charge()))

    def forgive(self) -> None:
        """Give the requests that were abandoned after invalid answers a fresh set of tries."""
        abandoned = [state for state in self.states if state.answer is None and not state.open]
        self.store.forgive(state.key for state in abandoned)
        for state in abandoned:
            state.recall(self.store)

    def budget_spent(self, hold: Charge) -> BudgetSpent:
        answered = sum(state.answer is not None for state in self.states)
        left = max(self.tariff.left(self.store), 0)
        kept = f", ${self.reserve:.4f} is kept for later stages" if self.reserve else ""
        return BudgetSpent(
            f"{self.stage}: the budget of ${self.tariff.cap:g} is reached, with {answered} of "
            f"{len(self.states)} requests answered (${left:.4f} is left{kept}, "
            f"and the next call may cost ${hold.cost:.4f}). Raise --budget and run the same command again."
        )

    def mostly_failing(self, outcomes: Outcomes) -> FeatureChoiceError:
        """The error that stops a stage. The fault is not the requests' own, so they will be asked again."""
        self.forgive()
        example = outcomes.last_failure.rstrip(".")
        return FeatureChoiceError(
            f"{self.stage}: stopped, because {outcomes.failed} of {outcomes.calls} calls failed ({example}). "
            f"{cure_for(example) or 'Check the model and the server'}, then run the same command again. "
            "The answers so far are stored."
        )

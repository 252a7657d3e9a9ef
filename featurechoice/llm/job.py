"""One `ask` in progress, and the bookkeeping that its three routes share."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from featurechoice.errors import FeatureChoiceError, Paused
from featurechoice.llm.budget import Charge, Tariff
from featurechoice.llm.settings import Settings
from featurechoice.llm.store import Store
from featurechoice.llm.ticket import Ticket
from featurechoice.llm.wire import CUT_OFF

ENOUGH_FAILURES = 16
"""Fewer failures than this never show that most calls fail."""


class BudgetSpent(Paused):
    """The budget, less the reserve, cannot cover another call. `answers` holds what it did buy."""

    answers: Sequence[Any] = ()


@dataclass(frozen=True)
class Job:
    stage: str
    tickets: Sequence[Ticket]
    store: Store
    settings: Settings
    tariff: Tariff
    reserve: float

    def waiting(self) -> list[Ticket]:
        return [ticket for ticket in self.tickets if ticket.open]

    def spendable(self) -> float:
        return self.tariff.left(self.store) - self.reserve

    def record(self, ticket: Ticket, charge: Charge, **columns: Any) -> int:
        model, via = ticket.request.model, self.settings.via
        return self.store.add(
            key=ticket.key, stage=self.stage, model=model, via=via, **asdict(charge), **columns
        )

    def release(self, row: int, reason: str) -> None:
        """Record that a call failed without being billed."""
        self.store.update(row, status="failed", reason=reason, **asdict(Charge()))

    def forgive(self) -> None:
        """Give the requests that were abandoned after invalid answers a fresh set of tries."""
        abandoned = [ticket for ticket in self.tickets if ticket.answer is None and not ticket.open]
        self.store.forgive(ticket.key for ticket in abandoned)
        for ticket in abandoned:
            ticket.recall(self.store)

    def budget_spent(self, hold: Charge) -> BudgetSpent:
        answered = sum(ticket.answer is not None for ticket in self.tickets)
        left = max(self.tariff.left(self.store), 0)
        kept = f", ${self.reserve:.4f} is kept for later stages" if self.reserve else ""
        return BudgetSpent(
            f"{self.stage}: the budget of ${self.tariff.cap:g} is reached, with {answered} of "
            f"{len(self.tickets)} requests answered (${left:.4f} is left{kept}, "
            f"and the next call may cost ${hold.cost:.4f}). Raise --budget and run the same command again."
        )

    def mostly_failing(self, failed: int, seen: int, example: str) -> FeatureChoiceError:
        """The error that stops a stage. The fault is not the requests' own, so they will be asked again."""
        self.forgive()
        cure = "Raise --max-tokens" if CUT_OFF in example else "Check the model and the server"
        return FeatureChoiceError(
            f"{self.stage}: stopped, because {failed} of {seen} calls failed ({example.rstrip('.')}). "
            f"{cure}, then run the same command again. The answers so far are stored."
        )

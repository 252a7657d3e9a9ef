"""The door itself: look in the store, fetch what is missing by the chosen route, return the answers."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from featurechoice.errors import InputError
from featurechoice.llm import batch, files, live
from featurechoice.llm.budget import BYTES_PER_TOKEN, CostEstimate, Tariff, text_bytes
from featurechoice.llm.job import BudgetSpent, Job
from featurechoice.llm.request import Answer, Request
from featurechoice.llm.settings import Settings
from featurechoice.llm.store import Store, Usage, open_store
from featurechoice.llm.ticket import Ticket


class Door:
    """Answers requests, and never pays twice for one.

    Every answer goes into `folder/calls.sqlite` as it arrives, so asking again after a pause, an error
    or a kill fetches only what is missing. One process at a time may use a folder.

        door = Door("run", Settings(via="files"))
        answers = door.ask("rate", [Request(messages, Rating, "openai/gpt-5.4-mini")])
    """

    def __init__(self, folder: str | os.PathLike[str], settings: Settings | None = None) -> None:
        self.folder = Path(folder)
        self.settings = settings or Settings()
        self.failures: dict[str, dict[str, str]] = {}
        """By stage: the label of each request that `ask` left without an answer, and the reason."""
        self._tariff = Tariff(self.settings)
        self._models: set[str] = set()

    def expect(self, models: Iterable[str]) -> None:
        """Name every model of the run in advance, which settles whose `api_base` and `api_key` are."""
        self._models.update(models)

    def ask(
        self, stage: str, requests: Sequence[Request[Answer]], *, reserve: float = 0.0
    ) -> list[Answer | None]:
        """The answers in the order of the requests, with None for each that kept failing.

        `stage` names the calls in progress bars and totals. `reserve` is USD of the budget that these
        calls must leave for later stages. Raises `Paused` while answers are awaited from files or a
        batch, and its subclass `BudgetSpent` when the money runs out.
        """
        with open_store(self.folder, create=self.settings.via != "offline") as store:
            tickets = self._tickets(requests, store)
            distinct = list({ticket.key: ticket for ticket in tickets}.values())
            job = Job(stage, distinct, store, self.settings, self._tariff, reserve)
            try:
                self._fetch(job)
            except BudgetSpent as spent:
                spent.answers = [ticket.answer for ticket in tickets]
                raise
        missing = {ticket.name: ticket.problem for ticket in distinct if ticket.answer is None}
        self.failures.setdefault(stage, {}).update(missing)
        return [ticket.answer for ticket in tickets]

    def describe_failures(self, stage: str) -> str:
        """What to tell the user about the requests of a stage that are left without an answer."""
        failed = self.failures[stage]
        label, reason = next(iter(failed.items()))
        return (
            f"{stage}: {len(failed)} calls got no usable answer and count as missing (for {label}: "
            f"{reason}). --retry-failed asks them again."
        )

    def stored(self, requests: Sequence[Request[Answer]]) -> list[Answer | None]:
        """The answers that are already in the store, with None for the rest. Asks nothing."""
        with open_store(self.folder, create=False) as store:
            return [ticket.answer for ticket in self._tickets(requests, store)]

    def estimate(self, stage: str, requests: Sequence[Request]) -> CostEstimate:
        """What `ask` would still have to pay for. Makes no call and creates no file."""
        with open_store(self.folder, create=False) as store:
            waiting = {ticket.key: ticket.request for ticket in self._tickets(requests, store) if ticket.open}
        return self._tariff.estimate(
            stage,
            (
                (r.model, 1, text_bytes(r.prompt()) // BYTES_PER_TOKEN, r.answer_tokens)
                for r in waiting.values()
            ),
        )

    def project(
        self, stage: str, model: str, *, calls: int, input_tokens: int, output_tokens: int
    ) -> CostEstimate:
        """An estimate for a stage whose requests cannot be written yet, from the tokens of one call."""
        return self._tariff.estimate(stage, [(model, calls, input_tokens, output_tokens)])

    def remaining(self) -> float | None:
        """USD left of the budget, or None where no budget applies."""
        if self._tariff.cap is None:
            return None
        with open_store(self.folder, create=False) as store:
            return max(self._tariff.left(store), 0.0)

    def usage(self) -> dict[str, Usage]:
        """Calls, tokens and cost by stage, over every run in this folder."""
        with open_store(self.folder, create=False) as store:
            return store.usage()

    def _fetch(self, job: Job) -> None:
        via = self.settings.via
        if via == "offline":
            if waiting := job.waiting():
                raise InputError(
                    f"{job.stage}: {len(waiting)} answers are not stored, and this run may call no model."
                )
            return
        if self.settings.retry_failed:
            job.forgive()
        if via == "batch":
            batch.exchange(job)
            return
        batch.refuse_to_repeat(job)
        if via == "files":
            files.exchange(job, self.folder)
        elif job.waiting():
            live.Caller(job).run()

    def _tickets(self, requests: Sequence[Request], store: Store) -> list[Ticket]:
        """One ticket per request, shared between equal requests."""
        keys = [request.key(self.settings.sampling) for request in requests]
        chances = 5 if self.settings.via == "live" else 3  # Elsewhere, each try is a round trip of hours.
        tickets = {key: Ticket(request, key, chances) for key, request in zip(keys, requests, strict=True)}
        for ticket in tickets.values():
            ticket.recall(store)
        return [tickets[key] for key in keys]

"""The door itself: look in the store, fetch what is missing by the chosen route, return the answers."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from featurechoice.errors import InputError
from featurechoice.llm import batch, failures, files, live
from featurechoice.llm.budget import BYTES_PER_TOKEN, CostEstimate, Tariff
from featurechoice.llm.cap import Cap
from featurechoice.llm.endpoints import Directory
from featurechoice.llm.job import BudgetSpent, Job
from featurechoice.llm.request import Answer, Request
from featurechoice.llm.request_state import RequestState
from featurechoice.llm.settings import Settings
from featurechoice.llm.store import Store, Usage, open_store
from featurechoice.llm.wire import text_bytes
from featurechoice.runs.folder import Folder


class Door:
    """Answers requests, and never pays twice for one.

    Every answer goes into `folder/calls.sqlite` as it arrives, so asking again after a pause, an error
    or a kill fetches only what is missing. One process at a time may use a folder.

        door = Door("run", Settings(via="files"))
        answers = door.ask("rate", [Request(messages, Rating, "openai/gpt-5.4-mini")])
    """

    def __init__(self, folder: str | os.PathLike[str], settings: Settings | None = None) -> None:
        self.folder = Path(folder)
        self.settings = self._given = settings or Settings()
        """The settings as given, but with the folder's own budget where they have none."""
        self.failures: dict[str, dict[str, str]] = {}
        """By stage: the label of each request that `ask` left without an answer, and the reason."""
        self._outbox = files.Outbox(Folder(folder), self.settings)
        self._read_cap()
        self._directory = Directory(self.settings)
        self._culprits: dict[str, list[str]] = {}

    def _read_cap(self) -> None:
        self._cap = Cap.of_folder(self.folder, self._given.budget)
        self.settings = replace(self._given, budget=self._cap.budget)
        self._tariff = Tariff(self.settings, self._cap.prices)

    def expect(self, models: Iterable[str]) -> None:
        """Name every model of the run in advance, which settles whose `api_base` and `api_key` are."""
        self._directory.models.update(models)

    def ask(
        self, stage: str, requests: Sequence[Request[Answer]], *, reserve: float = 0.0
    ) -> list[Answer | None]:
        """The answers in the order of the requests, with None for each that kept failing.

        `stage` names the calls in progress bars and totals. `reserve` is USD of the budget that these
        calls must leave for later stages. Raises `Paused` while answers are awaited from files or a
        batch, and its subclass `BudgetSpent` when the money runs out.
        """
        self._read_cap()
        self.expect(request.model for request in requests)
        with open_store(self.folder, create=self.settings.via != "offline") as store:
            states = self._states(requests, store)
            distinct = list({state.key: state for state in states}.values())
            job = Job(stage, distinct, store, self.settings, self._tariff, reserve)
            try:
                self._fetch(job)
            except BudgetSpent as spent:
                spent.answers = [state.answer for state in states]
                raise
        missing = {state.name: state.problem for state in distinct if state.answer is None}
        self.failures.setdefault(stage, {}).update(missing)
        self._culprits.setdefault(stage, []).extend(failures.texts_at_fault(distinct))
        return [state.answer for state in states]

    def describe_failures(self, stage: str) -> str:
        """What to tell the user about the requests of a stage that are left without an answer."""
        return failures.describe(stage, self.failures[stage], list(dict.fromkeys(self._culprits[stage])))

    def stored(self, requests: Sequence[Request[Answer]]) -> list[Answer | None]:
        """The answers that are already in the store, with None for the rest. Asks nothing."""
        with open_store(self.folder, create=False) as store:
            return [state.answer for state in self._states(requests, store)]

    def estimate(self, stage: str, requests: Sequence[Request]) -> CostEstimate:
        """What `ask` would still have to pay for. Makes no call and creates no file."""
        with open_store(self.folder, create=False) as store:
            waiting = {state.key: state.request for state in self._states(requests, store) if state.open}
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
        for model in {state.request.model for state in job.waiting()}:
            job.tariff.rates(model)  # A budget that cannot be kept is refused before it is remembered.
        self._cap.save(job.store, self.settings, self._directory.models)
        if via == "batch":
            batch.exchange(job, self._directory)
            return
        batch.refuse_to_repeat(job)
        if via == "files":
            files.exchange(job, self._outbox)
        elif job.waiting():
            live.Caller(job, self._directory).run()

    def _states(self, requests: Sequence[Request], store: Store) -> list[RequestState]:
        """One state per request, shared between equal requests."""
        keys = [request.key(self.settings.sampling) for request in requests]
        chances = 5 if self.settings.via == "live" else 3  # Elsewhere, each try is a round trip of hours.
        states = {
            key: RequestState(request, key, chances) for key, request in zip(keys, requests, strict=True)
        }
        for state in states.values():
            state.recall(store)
        return [states[key] for key in keys]

"""The live route: concurrent calls, each held against the budget before it leaves.

The workers are threads, not coroutines, so a notebook's running event loop is no obstacle.
"""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from featurechoice.errors import FeatureChoiceError
from featurechoice.llm import provider, server
from featurechoice.llm.budget import Charge
from featurechoice.llm.endpoints import Directory, limit_field
from featurechoice.llm.failures import Outcomes
from featurechoice.llm.faults import CallError, Kind, cure_for, retrying
from featurechoice.llm.job import Job
from featurechoice.llm.redact import echo_filter
from featurechoice.llm.request_state import RequestState
from featurechoice.llm.wire import Reply

_STAGGER = 0.015  # Seconds between workers' starts: answers that arrive together queue for the CPU.
_USUAL_WIDTH = 16
_OLLAMA_WIDTH = 2  # It answers one call at a time, so a second only keeps it busy.


class Caller:
    """Answers a job's open requests. One lock guards the store, the money and the counts."""

    def __init__(self, job: Job, directory: Directory) -> None:
        self._job = job
        self._queue = deque(job.waiting())
        models = sorted({state.request.model for state in self._queue})
        self._endpoints = {model: directory.locate(model) for model in models}
        self._limit_fields = {model: limit_field(model) for model in models}
        queues = any(endpoint.provider == "ollama" for endpoint in self._endpoints.values())
        self._width = job.settings.concurrency or (_OLLAMA_WIDTH if queues else _USUAL_WIDTH)
        # The wait behind the other calls is no part of the time that one answer may take.
        self._patient = replace(job.settings, timeout=job.settings.timeout * self._width)
        self._lock = threading.Condition()
        self._stop = threading.Event()
        self._error: BaseException | None = None
        self._abandoned = self._failing = False
        self._spendable = job.spendable()
        self._dearest = job.dearest
        self._finished = self._in_flight = 0
        self._cost: float | None = 0.0
        self._outcomes = Outcomes(job.states)
        self._refused_schemas: set[tuple[str, type]] = set()
        self._hide = echo_filter(job.settings.api_key)

    def run(self) -> None:
        job = self._job
        provider.check_fits(self._queue)
        direct = all(endpoint.direct for endpoint in self._endpoints.values())
        server.client()  # Once, before the workers would each build one.

        with nullcontext() if direct else provider.loaded(), self._progress() as progress:
            try:
                started = self._start_workers()
                self._watch(progress, lambda: self._finished == started)
            except KeyboardInterrupt:
                with self._lock:
                    self._stop.set()
                progress.console.print("Storing the calls in flight. Press Ctrl-C again to give them up.")
                # Ctrl-C may have fallen between a worker's start and its count, so wait on the calls.
                self._watch(progress, lambda: not self._in_flight)
                raise
            finally:
                with self._lock:
                    self._stop.set()
                    self._abandoned = True

        if self._error:
            raise self._error
        # A small stage ends before it has failed often enough to be stopped.
        lost = sum(not state.refused for state in job.waiting())
        if self._failing or self._outcomes.all_refused() or 2 * lost > len(job.states):
            raise job.mostly_failing(self._outcomes)

    def _start_workers(self) -> int:
        started = 0
        for _ in range(min(self._width, len(self._queue))):
            threading.Thread(target=self._work, daemon=True).start()
            started += 1
            if not self._queue or self._stop.is_set():
                break
            time.sleep(_STAGGER)
        return started

    def _progress(self) -> Progress:
        progress = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TimeRemainingColumn(elapsed_when_finished=True),
            TextColumn("{task.fields[cost]}"),
            console=Console(stderr=True, quiet=not self._job.settings.progress),
            disable=not self._job.settings.progress,
            refresh_per_second=4,
            redirect_stdout=False,
        )
        total, done = len(self._job.states), self._outcomes.answered
        self._bar = progress.add_task(self._job.stage, total=total, completed=done, cost="")
        return progress

    def _watch(self, progress: Progress, until: Callable[[], bool]) -> None:
        # Polled, because Ctrl-C inside Thread.join can mark a running thread as finished.
        while True:
            done = until()
            cost = f"${self._cost:.2f}" if self._cost else ""
            progress.update(self._bar, completed=self._outcomes.answered, cost=cost)
            if done:
                return
            time.sleep(0.02)

    def _work(self) -> None:
        try:
            while state := self._next():
                self._pursue(state)
        except BaseException as error:
            self._halt(error)
        finally:
            with self._lock:
                self._finished += 1

    def _next(self) -> RequestState | None:
        with self._lock:
            return self._queue.popleft() if self._queue and not self._stop.is_set() else None

    def _pursue(self, state: RequestState) -> None:
        """Call until the request is answered or given up, or the stage stops."""
        model, answered = state.request.model, self._outcomes.answered
        shape = (model, state.request.schema)

        def queueing() -> bool:
            nonlocal answered
            before, answered = answered, self._outcomes.answered
            return answered > before

        attempts = retrying(self._job.settings, self._stop.wait, queueing)
        while state.open and not self._stop.is_set():
            state.plain |= shape in self._refused_schemas
            plain, field = state.plain, self._limit_fields[model]
            try:
                attempts(self._call, state)
            except CallError as error:
                if field == "max_tokens" and "max_completion_tokens" in error.message and error.status == 400:
                    self._limit_fields[model] = "max_completion_tokens"
                elif error.kind is Kind.FATAL:
                    raise self._unusable(model, error) from None
                elif state.plain == plain:
                    self._count(state)
                    return
            else:
                if plain:
                    self._refused_schemas.add(shape)

    def _unusable(self, model: str, error: CallError) -> FeatureChoiceError:
        advice = self._endpoints[model].advice if error.status in (401, 403) else ""
        if cure := cure_for(error.message):
            advice = f"{cure}."
        return FeatureChoiceError(f"{model} cannot be used: {error.message} {advice}".strip())

    def _call(self, state: RequestState) -> None:
        job, model = self._job, state.request.model
        if (admitted := self._admit(state)) is None:
            return
        row, hold = admitted
        charge, answered = hold, self._outcomes.answered
        try:
            reply = self._send(state, job.tariff.max_tokens(hold))
        except CallError as error:
            with self._lock:
                reason = state.meet(error)
                if error.maybe_billed:
                    self._update(row, reason=reason)
                elif not self._abandoned:
                    job.release(row, reason)
                    charge = Charge()
                served = self._outcomes.answered - answered
                if error.timed_out and served and self._endpoints[model].direct:
                    # A server that queues calls can take only as many as it answers within the time-out.
                    self._width = min(self._width, max(served // 2, 1))
            raise
        else:
            charge = job.tariff.bill(model, reply, hold)
            with self._lock:
                self._update(row, **state.accept(reply), **vars(charge))
                self._dearest[model] = max(self._dearest.get(model, 0.0), charge.cost or 0.0)
                self._count(state)
        finally:
            with self._lock:
                self._in_flight -= 1
                self._spendable += (hold.cost or 0.0) - (charge.cost or 0.0)
                self._cost = None if self._cost is None or charge.cost is None else self._cost + charge.cost
                self._lock.notify_all()

    def _send(self, state: RequestState, max_tokens: int | None) -> Reply:
        settings, model = self._job.settings, state.request.model
        to = self._endpoints[model]
        body = state.body(settings, max_tokens, self._limit_fields[model]) | {"model": to.name}
        if to.provider == "ollama":
            reply = server.complete_at_ollama(to.address or "", to.key, body, self._patient)
        elif to.provider == "server":
            reply = server.complete(to.address or "", to.key, body, settings)
        else:
            reply = provider.complete(to.provider, to.address, to.key, body, settings)
        return replace(reply, content=self._hide(reply.content))

    def _admit(self, state: RequestState) -> tuple[int, Charge] | None:
        """Hold the call's highest cost, waiting if need be for calls in flight to give back theirs."""
        job = self._job
        hold = job.tariff.hold(state)
        with self._lock:
            while not self._stop.is_set():
                hold = job.at_least_seen(state, hold)
                cost = hold.cost or 0.0
                if cost <= max(self._spendable, 0.0) and self._in_flight < self._width:
                    row = job.record(state, hold, status="sent")
                    self._spendable -= cost
                    self._in_flight += 1
                    return row, hold
                if self._in_flight:
                    self._lock.wait()
                else:
                    self._halt(job.budget_spent(hold))
        return None

    def _update(self, row: int, **columns: Any) -> None:
        if not self._abandoned:
            self._job.store.update(row, **columns)

    def _count(self, state: RequestState) -> None:
        with self._lock:
            self._outcomes.add(state)
            if state.answer is None and self._outcomes.mostly_bad(self._in_flight):
                self._failing = True
                self._stop.set()

    def _halt(self, error: BaseException) -> None:
        with self._lock:
            self._error = self._error or error
            self._stop.set()
            self._lock.notify_all()

"""The live route: concurrent calls, each held against the budget before it leaves.

The workers are threads, not coroutines, so a notebook's running event loop is no obstacle.
"""

import gc
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from featurechoice.errors import FeatureChoiceError
from featurechoice.llm import provider
from featurechoice.llm.budget import Charge
from featurechoice.llm.faults import CallError, Kind
from featurechoice.llm.job import ENOUGH_FAILURES, Job
from featurechoice.llm.ticket import Ticket

_REMEMBERED = 200  # Recent outcomes, so that an outage late in a long run is noticed too.
_STAGGER = 0.015  # Seconds between workers' starts: answers that arrive together queue for the CPU.


class Caller:
    """Answers a job's open tickets. One lock guards the store, the money and the counts."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._queue = deque(job.waiting())
        self._lock = threading.Condition()
        self._stop = threading.Event()
        self._error: BaseException | None = None
        self._abandoned = self._failing = False
        self._spendable = job.spendable()
        self._finished = self._in_flight = self._answered = 0
        self._cost: float | None = 0.0
        self._recent: deque[bool] = deque(maxlen=_REMEMBERED)
        self._last_failure = ""
        self._plain_models: set[str] = set()

    def run(self) -> None:
        job = self._job
        for model in {ticket.request.model for ticket in self._queue}:
            provider.locate(model, job.settings.api_base)
            job.tariff.price(model)
        provider.check_fits(self._queue)

        with self._progress() as progress:
            try:
                gc.freeze()  # A full collection over litellm's objects would stall every worker.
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
                gc.unfreeze()

        if self._error:
            raise self._error
        # A small stage ends before it has failed often enough to be stopped.
        if self._failing or 2 * len(job.waiting()) > len(job.tickets):
            raise job.mostly_failing(sum(self._recent), len(self._recent), self._last_failure)

    def _start_workers(self) -> int:
        started = 0
        for _ in range(min(self._job.settings.concurrency, len(self._queue))):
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
        self._before = sum(ticket.answer is not None for ticket in self._job.tickets)
        self._bar = progress.add_task(
            self._job.stage, total=len(self._job.tickets), completed=self._before, cost=""
        )
        return progress

    def _watch(self, progress: Progress, until: Callable[[], bool]) -> None:
        # Polled, because Ctrl-C inside Thread.join can mark a running thread as finished.
        while True:
            done = until()
            cost = f"${self._cost:.2f}" if self._cost else ""
            progress.update(self._bar, completed=self._before + self._answered, cost=cost)
            if done:
                return
            time.sleep(0.02)

    def _work(self) -> None:
        try:
            while ticket := self._next():
                self._pursue(ticket)
        except BaseException as error:
            self._halt(error)
        finally:
            with self._lock:
                self._finished += 1

    def _next(self) -> Ticket | None:
        with self._lock:
            return self._queue.popleft() if self._queue and not self._stop.is_set() else None

    def _pursue(self, ticket: Ticket) -> None:
        """Call until the ticket is answered or given up, or the stage stops."""
        settings, model = self._job.settings, ticket.request.model
        tries = setbacks = 0
        answered = self._answered
        while ticket.open and not self._stop.is_set():
            ticket.plain |= model in self._plain_models
            error = self._call(ticket)
            if error is None:
                continue
            if error.kind is Kind.FATAL:
                raise FeatureChoiceError(f"{model} cannot be used: {error.message}")
            if error.kind is Kind.SCHEMA and not ticket.plain:
                self._plain_models.add(model)
                continue
            # While other calls get through, a rate limit is only a queue.
            setbacks += error.kind is not Kind.RATE_LIMIT or answered == self._answered
            answered = self._answered
            if error.kind in (Kind.REJECTED, Kind.SCHEMA) or setbacks > settings.retries:
                ticket.problem = error.message
                self._count(ticket)
                return
            self._stop.wait(error.wait(settings, tries))
            tries += 1

    def _call(self, ticket: Ticket) -> CallError | None:
        job = self._job
        hold = job.tariff.hold(ticket)
        row = self._admit(ticket, hold)
        if row is None:
            return None
        charge = hold
        try:
            reply = provider.complete(ticket.body(job.settings, job.tariff.max_tokens(hold)), job.settings)
        except CallError as error:
            with self._lock:
                if error.maybe_billed:
                    self._update(row, reason=error.message)
                elif not self._abandoned:
                    job.release(row, error.message)
                    charge = Charge()
            return error
        else:
            charge = job.tariff.bill(ticket.request.model, reply, hold)
            with self._lock:
                self._update(row, **ticket.accept(reply), **asdict(charge))
                self._count(ticket)
            return None
        finally:
            with self._lock:
                self._in_flight -= 1
                self._spendable += (hold.cost or 0.0) - (charge.cost or 0.0)
                self._cost = None if self._cost is None or charge.cost is None else self._cost + charge.cost
                self._lock.notify_all()

    def _admit(self, ticket: Ticket, hold: Charge) -> int | None:
        """Hold the call's highest cost, waiting if need be for calls in flight to give back theirs."""
        cost = hold.cost or 0.0
        with self._lock:
            while cost > max(self._spendable, 0.0) and not self._stop.is_set():
                if self._in_flight:
                    self._lock.wait()
                else:
                    self._halt(self._job.budget_spent(hold))
            if self._stop.is_set():
                return None
            row = self._job.record(ticket, hold, status="sent")
            self._spendable -= cost
            self._in_flight += 1
            return row

    def _update(self, row: int, **columns: Any) -> None:
        if not self._abandoned:
            self._job.store.update(row, **columns)

    def _count(self, ticket: Ticket) -> None:
        """Note an answer, valid or not, or a request given up. Stop when most of the recent ones are bad."""
        with self._lock:
            self._recent.append(ticket.answer is None)
            if ticket.answer is not None:
                self._answered += 1
                return
            self._last_failure = f"{ticket.name}: {ticket.problem}"
            failed = sum(self._recent)
            # Failures return sooner than answers, so calls in flight get the benefit of the doubt.
            if failed >= ENOUGH_FAILURES and 2 * failed > len(self._recent) + min(
                self._in_flight, _REMEMBERED // 2
            ):
                self._failing = True
                self._stop.set()

    def _halt(self, error: BaseException) -> None:
        with self._lock:
            self._error = self._error or error
            self._stop.set()
            self._lock.notify_all()

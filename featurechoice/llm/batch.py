"""The batch route: collect what the provider has finished, submit what is still open, and pause.

A batch is recorded between its upload and its creation, so a kill cannot leave one that is paid for
and unknown.
"""

import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from featurechoice.errors import FeatureChoiceError, Paused
from featurechoice.llm import provider
from featurechoice.llm.batch_api import MAX_BYTES, BatchApi, Refused, is_pending
from featurechoice.llm.budget import Charge
from featurechoice.llm.endpoints import Directory, limit_field
from featurechoice.llm.failures import Outcomes
from featurechoice.llm.faults import Kind, reported
from featurechoice.llm.job import Job
from featurechoice.llm.request_state import NO_SCHEMA, RequestState
from featurechoice.llm.wire import Reply, request_line

Entry = tuple[RequestState, Charge, bytes]
"""A request ready to submit: its hold on the budget, and its line of batch input."""


def exchange(job: Job, directory: Directory) -> None:
    if not (waiting := job.waiting()):
        return
    models = {state.request.model for state in waiting}

    def open_batches() -> list[sqlite3.Row]:
        # The store may be someone else's: only a model that this command names can be sent a key.
        return [batch for batch in job.store.open_batches() if batch["model"] in directory.models]

    apis = {
        model: BatchApi(directory.locate(model), job.settings)
        for model in sorted(models | {batch["model"] for batch in open_batches()})
    }
    keys = {state.key for state in waiting}
    elsewhere = []
    for batch in open_batches():
        if any(
            call["key"] in keys or call["stage"] == job.stage for call in job.store.awaited(batch["file_id"])
        ):
            _collect(job, apis[batch["model"]], batch)
        else:
            elsewhere.append(batch)
    if not _submit_affordable(job, apis) and elsewhere:
        for batch in elsewhere:  # Other stages collect their own, unless their holds are in the way.
            _collect(job, apis[batch["model"]], batch)
        _submit_affordable(job, apis)

    if not (waiting := job.waiting()):
        return
    if not (batches := open_batches()):
        raise job.budget_spent(job.hold(waiting[0]))
    submitted = _submitted(job)
    held_back = sum(state.key not in submitted for state in waiting)
    later = f" {held_back} more follow as the budget allows." if held_back else ""
    names = ", ".join(batch["batch_id"] or batch["file_id"] for batch in batches)
    raise Paused(
        f"{job.stage}: {len(waiting) - held_back} requests are with the provider, in {names}.{later} "
        "Run the same command again later."
    )


def refuse_to_repeat(job: Job) -> None:
    """Another route must not buy again what a batch is already working on."""
    submitted = _submitted(job)
    if count := sum(state.key in submitted for state in job.waiting()):
        raise Paused(
            f"{job.stage}: {count} requests are in a batch that has not been collected. Collect it with "
            "--via batch. If you will not wait, cancel it at the provider first."
        )


def _submitted(job: Job) -> set[str]:
    return {row["key"] for batch in job.store.open_batches() for row in job.store.awaited(batch["file_id"])}


def _submit_affordable(job: Job, apis: dict[str, BatchApi]) -> bool:
    """Returns whether the budget covered every open request."""
    submitted = _submitted(job)
    fresh = [state for state in job.waiting() if state.key not in submitted]
    provider.check_fits(fresh)
    count = 0
    for model, api in apis.items():
        entries = _affordable(job, (state for state in fresh if state.request.model == model), api)
        for part in _parts(entries, job.settings.batch_size):
            _submit(job, api, model, part)
            count += len(part)
    return count == len(fresh)


def _affordable(job: Job, states: Iterable[RequestState], api: BatchApi) -> Iterator[Entry]:
    spendable = job.spendable()
    for state in states:
        hold = job.hold(state)
        spendable -= hold.cost or 0.0
        if hold.cost and spendable < 0:
            return
        body = state.body(job.settings, job.tariff.max_tokens(hold), limit_field(state.request.model))
        yield state, hold, request_line(state.key, body | {"model": api.model}).encode()


def _parts(entries: Iterable[Entry], most: int) -> Iterator[list[Entry]]:
    part: list[Entry] = []
    size = 0
    for entry in entries:
        if part and (len(part) == most or size + len(entry[2]) > MAX_BYTES):
            yield part
            part, size = [], 0
        part.append(entry)
        size += len(entry[2])
    if part:
        yield part


def _submit(job: Job, api: BatchApi, model: str, entries: Sequence[Entry]) -> None:
    file = api.upload(b"".join(line for _, _, line in entries))
    with job.store.transaction():
        row = job.store.add("batches", file_id=file["id"], model=model)
        for state, hold, _ in entries:
            job.record(state, hold, status="sent", receipt=file["id"])
    _start(job, api, row, file["id"], ready=not is_pending(file))


def _start(job: Job, api: BatchApi, row: int, file_id: str, *, ready: bool) -> str | None:
    """The batch's name, or None if the provider is still checking the file: the next run then starts it."""
    waits = (job.settings.backoff * 2**turn for turn in range(6))
    while not (ready or api.is_ready(file_id)):
        if (wait := next(waits, None)) is None:
            return None
        time.sleep(wait)
    try:
        batch_id = api.start(file_id)
    except Refused as refusal:
        with job.store.transaction():
            for call in job.store.awaited(file_id):
                job.release(call["id"], str(refusal))
            job.store.update(row, "batches", collected=True)
        raise
    job.store.update(row, "batches", batch_id=batch_id)
    return batch_id


def _collect(job: Job, api: BatchApi, batch: sqlite3.Row) -> None:
    batch_id = batch["batch_id"] or _start(job, api, batch["id"], batch["file_id"], ready=False)
    outcome = api.outcome(batch_id) if batch_id else None
    if outcome is None:
        return
    states = {state.key: state for state in job.states if state.answer is None}
    outcomes = Outcomes(job.states)
    unrun = Reply(error=f"the batch ended as {outcome.status}", status=500)
    with job.store.transaction():
        fatal = [
            _settle(job, call, states.get(call["key"]), outcome.replies.get(call["key"], unrun), outcomes)
            for call in job.store.awaited(batch["file_id"])
        ]
        job.store.update(batch["id"], "batches", collected=True)

    if outcome.status == "failed":
        raise FeatureChoiceError(
            f"{job.stage}: {batch_id} failed ({outcome.error}). The same command submits it again; "
            "--batch-size makes it smaller."
        )
    if outcome.status == "cancelled":
        raise Paused(
            f"{job.stage}: {batch_id} was cancelled. Run again, by any route, for the answers it lacks."
        )
    if reason := next(filter(None, fatal), ""):
        raise FeatureChoiceError(f"{batch['model']} cannot be used: {reason}")
    if outcomes.mostly_bad() or outcomes.all_refused():
        raise job.mostly_failing(outcomes)


def _settle(job: Job, call: sqlite3.Row, state: RequestState | None, reply: Reply, outcomes: Outcomes) -> str:
    """Store the reply to one call. Returns its error if that is one which every call would meet."""
    charge = Charge()
    if reply.error:
        error = reported(reply.status, reply.error, job.settings)
        reason = state.meet(error) if state else error.message
        if not (state and state.refused):
            dropped = state is None and error.kind is Kind.SCHEMA
            job.release(call["id"], NO_SCHEMA + reason if dropped else reason)
            return reason if error.kind is Kind.FATAL else ""
        reply = replace(reply, fault=reason)
    else:
        hold = Charge(call["input_tokens"], call["output_tokens"], call["cost"])
        charge = job.tariff.bill(call["model"], reply, hold)
    if state is None:
        # Paid for, though not wanted now. It is validated when it is asked for.
        status = "invalid" if reply.fault else "ok"
        job.store.update(call["id"], status=status, content=reply.content, reason=reply.fault, **vars(charge))
    else:
        job.store.update(call["id"], **state.accept(reply), **vars(charge))
        outcomes.add(state)
    return ""

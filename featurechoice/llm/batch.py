"""The batch route: collect what the provider has finished, submit what is still open, and pause.

A batch is recorded between its upload and its creation, so a kill cannot leave one that is paid for
and unknown.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace

from featurechoice.errors import FeatureChoiceError, Paused
from featurechoice.llm import provider
from featurechoice.llm.batch_api import MAX_BYTES, BatchApi, Refused
from featurechoice.llm.budget import Charge
from featurechoice.llm.faults import Kind, kind_of
from featurechoice.llm.job import ENOUGH_FAILURES, Job
from featurechoice.llm.redact import redact
from featurechoice.llm.ticket import Ticket
from featurechoice.llm.wire import Reply, request_line

Entry = tuple[Ticket, Charge, str]
"""A request ready to submit: its hold on the budget, and its line of batch input."""


def exchange(job: Job) -> None:
    if not job.waiting():
        return
    apis = {model: BatchApi(model, job.settings) for model in {t.request.model for t in job.waiting()}}
    for batch in job.store.open_batches():
        _collect(job, batch)

    submitted = _submitted(job)
    fresh = [ticket for ticket in job.waiting() if ticket.key not in submitted]
    provider.check_fits(fresh)
    entries = list(_affordable(job, fresh, apis))
    for model, api in apis.items():
        for part in _parts([e for e in entries if e[0].request.model == model], job.settings.batch_size):
            _submit(job, api, model, part)

    waiting = job.waiting()
    if not waiting:
        return
    batches = job.store.open_batches()
    if not batches:
        raise job.budget_spent(job.tariff.hold(waiting[0]))
    held_back = len(fresh) - len(entries)
    later = f" {held_back} more follow as the budget allows." if held_back else ""
    raise Paused(
        f"{job.stage}: {len(waiting) - held_back} requests are with the provider, in "
        f"{', '.join(batch['batch_id'] for batch in batches)}.{later} Run the same command again later."
    )


def refuse_to_repeat(job: Job) -> None:
    """Another route must not buy again what a batch is already working on."""
    submitted = _submitted(job)
    if count := sum(ticket.key in submitted for ticket in job.waiting()):
        raise Paused(
            f"{job.stage}: {count} requests are in a batch that has not been collected. Collect it with "
            "--via batch. If you will not wait, cancel it at the provider first."
        )


def _submitted(job: Job) -> set[str]:
    return {row["key"] for batch in job.store.open_batches() for row in job.store.awaited(batch["file_id"])}


def _affordable(job: Job, tickets: Sequence[Ticket], apis: dict[str, BatchApi]) -> Iterator[Entry]:
    spendable = job.spendable()
    for ticket in tickets:
        hold = job.tariff.hold(ticket)
        spendable -= hold.cost or 0.0
        if hold.cost and spendable < 0:
            return
        body = ticket.body(job.settings, job.tariff.max_tokens(hold))
        yield ticket, hold, request_line(ticket.key, body | {"model": apis[ticket.request.model].model})


def _parts(entries: Sequence[Entry], most: int) -> Iterator[list[Entry]]:
    part: list[Entry] = []
    size = 0
    for entry in entries:
        length = len(entry[2].encode())
        if part and (len(part) == most or size + length > MAX_BYTES):
            yield part
            part, size = [], 0
        part.append(entry)
        size += length
    if part:
        yield part


def _submit(job: Job, api: BatchApi, model: str, entries: Sequence[Entry]) -> None:
    file_id = api.upload("".join(line for _, _, line in entries))
    with job.store.transaction():
        row = job.store.add("batches", file_id=file_id, model=model)
        for ticket, hold, _ in entries:
            job.record(ticket, hold, status="sent", receipt=file_id)
    _start(job, api, row, file_id)


def _start(job: Job, api: BatchApi, row: int, file_id: str) -> str:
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


def _collect(job: Job, batch: sqlite3.Row) -> None:
    api = BatchApi(batch["model"], job.settings)
    batch_id = batch["batch_id"] or _start(job, api, batch["id"], batch["file_id"])
    outcome = api.outcome(batch_id)
    if outcome is None:
        return
    tickets = {ticket.key: ticket for ticket in job.tickets}
    calls = job.store.awaited(batch["file_id"])
    with job.store.transaction():
        unrun = Reply(error=f"the batch ended as {outcome.status}", status=500)
        faults = [_settle(job, c, tickets.get(c["key"]), outcome.replies.get(c["key"], unrun)) for c in calls]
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
    failed = [fault for fault in faults if fault]
    if len(failed) >= ENOUGH_FAILURES and 2 * len(failed) > len(calls):
        raise job.mostly_failing(len(failed), len(calls), failed[0])


def _settle(job: Job, call: sqlite3.Row, ticket: Ticket | None, reply: Reply) -> str:
    """Store the reply to one call, and return its fault unless that is a passing one."""
    charge = Charge()
    if reply.error:
        reason = redact(reply.error, job.settings.api_key)
        kind = kind_of(reply.status, reply.error)
        if kind is Kind.SCHEMA and ticket and not ticket.plain:
            ticket.plain = True
        elif kind in (Kind.SCHEMA, Kind.REJECTED, Kind.FATAL):
            reply = replace(reply, fault=f"the server reported: {reason}")
        if not reply.fault:
            job.release(call["id"], reason)
            return ""
    else:
        hold = Charge(call["input_tokens"], call["output_tokens"], call["cost"])
        charge = job.tariff.bill(call["model"], reply, hold)
    if ticket is None or ticket.answer is not None:
        # Paid for, though not wanted now. It is validated if it is ever asked for.
        columns = {
            "status": "invalid" if reply.fault else "ok",
            "content": reply.content,
            "reason": reply.fault,
        }
        job.store.update(call["id"], **columns, **asdict(charge))
        return ""
    job.store.update(call["id"], **ticket.accept(reply), **asdict(charge))
    return f"{ticket.name}: {ticket.problem}" if ticket.answer is None else ""

"""The route through files: write what is unanswered, and read whatever answers have appeared."""

import hashlib
from collections import defaultdict
from dataclasses import replace
from importlib import resources
from pathlib import Path

from featurechoice.data.folder import read_text, write_text
from featurechoice.errors import Paused
from featurechoice.llm.budget import Charge
from featurechoice.llm.job import Job
from featurechoice.llm.redact import redact
from featurechoice.llm.ticket import Ticket
from featurechoice.llm.wire import Reply, read_response_line, request_line

REQUESTS = "requests.jsonl"
RESPONSES = "responses*.jsonl"
INSTRUCTIONS = "ANSWERING.md"


def exchange(job: Job, folder: Path) -> None:
    """Take in new answers, then pause if any request is still open."""
    tickets, settings = job.tickets, job.settings
    unanswered = [ticket for ticket in tickets if ticket.answer is None]
    replies, unreadable = _read_responses(folder) if unanswered else ({}, [])
    with job.store.transaction():
        for ticket in unanswered:
            _take(job, ticket, replies.get(ticket.key, {}))

    waiting = job.waiting()
    if waiting or (folder / REQUESTS).exists():
        lines = (request_line(ticket.key, ticket.body(settings, settings.max_tokens)) for ticket in waiting)
        write_text("".join(lines), folder / REQUESTS)
    if not waiting:
        return
    write_text(resources.files(__package__).joinpath(INSTRUCTIONS).read_text("utf-8"), folder / INSTRUCTIONS)
    message = f"{job.stage}: {len(waiting)} of {len(tickets)} requests are waiting in {folder / REQUESTS}."
    if rejected := [ticket for ticket in waiting if ticket.rejections]:
        message += f" Asked again after an invalid answer: {len(rejected)} ({rejected[0].problem})."
    asked = {ticket.key for ticket in tickets}
    if strays := [key for key in replies if key not in asked and not job.store.history(key)]:
        message += f" Answers whose custom_id matches no request: {len(strays)} (first, {strays[0][:40]!r})."
    if unreadable:
        message += f" Response lines that could not be read: {len(unreadable)} (first, {unreadable[0]})."
    raise Paused(
        f"{message} Put the answers in {folder / 'responses.jsonl'}, as {INSTRUCTIONS} there explains, "
        "and run the same command again."
    )


def _take(job: Job, ticket: Ticket, replies: dict[str, Reply]) -> None:
    """Store the first valid new reply. Invalid ones use up one try together, however many came."""
    tried = len(ticket.rejections)
    new = [(receipt, reply) for receipt, reply in replies.items() if receipt not in ticket.receipts]
    for number, (receipt, reply) in enumerate(new):
        if reply.error:
            reply = replace(reply, fault=f"the server reported: {redact(reply.error, job.settings.api_key)}")
        row = ticket.accept(reply)
        if number and ticket.answer is None:
            row["status"] = "forgiven"
        job.record(
            ticket, job.tariff.bill(ticket.request.model, reply, Charge(cost=None)), receipt=receipt, **row
        )
        if ticket.answer is not None:
            break
    del ticket.rejections[tried + 1 :]


def _read_responses(folder: Path) -> tuple[dict[str, dict[str, Reply]], list[str]]:
    """Replies by request and receipt, and the places of unreadable lines, such as one still being written."""
    replies: dict[str, dict[str, Reply]] = defaultdict(dict)
    unreadable = []
    for path in sorted(folder.glob(RESPONSES)):
        for number, line in enumerate(read_text(path).split("\n"), 1):
            if not line.strip():
                continue
            try:
                key, reply = read_response_line(line)
            except ValueError as error:
                unreadable.append(f"{path.name} line {number}: {getattr(error, 'msg', error)}")
                continue
            receipt = f"{path.name}:{number}:{hashlib.sha256(line.encode()).hexdigest()[:12]}"
            replies[key.strip()][receipt] = reply
    return replies, unreadable

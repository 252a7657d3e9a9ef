"""The route through files: write what is unanswered, and read whatever answers have appeared."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from importlib import resources
from pathlib import Path

from featurechoice.data.disk import reading
from featurechoice.errors import Paused
from featurechoice.llm.budget import Charge
from featurechoice.llm.endpoints import limit_field
from featurechoice.llm.faults import reported
from featurechoice.llm.job import Job
from featurechoice.llm.redact import echo_filter
from featurechoice.llm.request_state import RequestState
from featurechoice.llm.settings import Settings
from featurechoice.llm.wire import Reply, read_response_line, request_line
from featurechoice.runs.files import ANSWERING, REQUESTS, RESPONSES
from featurechoice.runs.folder import Folder


class Outbox:
    """The open requests of every stage that one door has asked about, which share requests.jsonl."""

    def __init__(self, folder: Folder, settings: Settings) -> None:
        self.folder, self._settings = folder, settings
        self._open: dict[str, RequestState] = {}

    def update(self, job: Job) -> None:
        others = len(self._open)
        for state in job.states:
            self._open.pop(state.key, None)
        unchanged = 0 < others == len(self._open)
        waiting = job.waiting()
        self._open |= {state.key: state for state in waiting}
        job.store.issue(state.key for state in waiting)
        if not waiting and (unchanged or not self.folder.has(REQUESTS)):
            return
        with self.folder.writing() as staging, (staging / REQUESTS).open("wb") as file:
            file.writelines(line.encode() for line in self._lines())
            if waiting:
                (staging / ANSWERING).write_bytes(
                    (resources.files(__package__) / ANSWERING.name).read_bytes()
                )

    def _lines(self) -> Iterator[str]:
        limit = self._settings.max_tokens
        for key, state in self._open.items():
            field = limit_field(state.request.model) if limit else ""
            yield request_line(key, state.body(self._settings, limit, field))


def exchange(job: Job, outbox: Outbox) -> None:
    """Take in new answers, then pause if any request is still open."""
    folder = outbox.folder.path
    unanswered = {state.key: state for state in job.states if state.answer is None}
    replies: dict[str, dict[str, Reply]] = defaultdict(dict)
    others: dict[str, None] = {}
    unreadable: list[str] = []
    for key, receipt, reply in _responses(folder, unreadable) if unanswered else ():
        if key in unanswered:
            replies[key][receipt] = reply
        else:
            others[key] = None
    with job.store.transaction():
        for key, found in replies.items():
            _take(job, unanswered[key], found)

    outbox.update(job)
    if not (waiting := job.waiting()):
        return
    message = f"{job.stage}: {len(waiting)} of {len(job.states)} requests are waiting in {folder / REQUESTS}."
    if rejected := [state for state in waiting if state.rejections]:
        message += f" Asked again after an invalid answer: {len(rejected)} ({rejected[0].problem})."
    if strays := [key for key in others if not job.store.knows(key)]:
        message += f" Answers whose custom_id matches no request: {len(strays)} (first, {strays[0][:40]!r})."
    if unreadable:
        message += f" Response lines that could not be read: {len(unreadable)} (first, {unreadable[0]})."
    raise Paused(
        f"{message} Put the answers in {folder / RESPONSES.named('')}, as {ANSWERING} there explains, "
        "and run the same command again."
    )


def _take(job: Job, state: RequestState, replies: dict[str, Reply]) -> None:
    """Store the first valid new reply. Invalid ones use up one try together, however many came."""
    tried = len(state.rejections)
    taken = {row["receipt"] for row in job.store.history(state.key)}
    new = [(receipt, reply) for receipt, reply in replies.items() if receipt not in taken]
    for number, (receipt, reply) in enumerate(new):
        if reply.error:
            reply = replace(reply, fault=state.meet(reported(reply.status, reply.error, job.settings)))
        row = state.accept(reply)
        if number and state.answer is None:
            row["status"] = "forgiven"
        charge = job.tariff.bill(state.request.model, reply, Charge(cost=None))
        job.record(state, charge, receipt=receipt, **row)
        if state.answer is not None:
            break
    state.rejections = state.rejections[: tried + 1]


def _responses(folder: Path, unreadable: list[str]) -> Iterator[tuple[str, str, Reply]]:
    """Each line's key, receipt and reply. Adds the places of unreadable ones, such as one half written."""
    hide = echo_filter(None)
    for path in sorted(folder.glob(RESPONSES.name)):
        with reading(path), path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate((line.removesuffix("\n") for line in file), 1):
                if not line.strip():
                    continue
                try:
                    key, reply = read_response_line(hide(line))
                except (ValueError, RecursionError) as error:
                    unreadable.append(f"{path.name} line {number}: {getattr(error, 'msg', error)}")
                    continue
                digest = hashlib.sha256(line.encode()).hexdigest()[:12]
                yield key.strip(), f"{path.name}:{number}:{digest}", reply

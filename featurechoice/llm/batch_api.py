"""A provider's files and batches through litellm, with retries."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from featurechoice.errors import FeatureChoiceError, InputError
from featurechoice.llm import provider
from featurechoice.llm.faults import CallError, Kind, translated
from featurechoice.llm.redact import hide_echo, redact
from featurechoice.llm.settings import Settings
from featurechoice.llm.wire import ENDPOINT, Reply, read_response_line

PROVIDERS = ("openai", "azure", "hosted_vllm")
MAX_BYTES = 190_000_000  # OpenAI and Azure take 200 MB.

Result = TypeVar("Result")


class Refused(FeatureChoiceError):
    """The provider has certainly not started the batch."""


@dataclass(frozen=True)
class Outcome:
    status: str
    replies: dict[str, Reply]
    error: str


class BatchApi:
    def __init__(self, model: str, settings: Settings) -> None:
        name, self.model = provider.locate(model, settings.api_base)
        if name not in PROVIDERS:
            raise InputError(
                f"--via batch works with {', '.join(PROVIDERS)} and OpenAI-compatible servers, but not with "
                f"{name}. Use --via live or --via files for {model}."
            )
        self._settings = settings
        self._to = provider.connection(model, settings)
        self._litellm = provider.litellm()

    def upload(self, lines: str) -> str:
        file = ("requests.jsonl", lines.encode())
        return self._retrying(lambda: self._litellm.create_file(file=file, purpose="batch", **self._to).id)

    def start(self, file_id: str) -> str:
        """The batch for an uploaded file, created unless an earlier try got through unconfirmed."""

        def find_or_create() -> str:
            for batch in self._litellm.list_batches(limit=100, **self._to).data:
                if batch.input_file_id == file_id:
                    return batch.id
            try:
                with translated(self._settings):
                    return self._litellm.create_batch("24h", ENDPOINT, file_id, **self._to).id
            except CallError as error:
                if error.kind in (Kind.FATAL, Kind.REJECTED):
                    raise Refused(f"The provider refused the batch: {error.message}") from None
                raise

        return self._retrying(find_or_create)

    def outcome(self, batch_id: str) -> Outcome | None:
        """The replies of a batch that has ended in any way, or None while it runs."""
        batch = self._retrying(lambda: self._litellm.retrieve_batch(batch_id, **self._to))
        if batch.status not in ("completed", "expired", "cancelled", "failed"):
            return None
        replies = {}
        for file_id in filter(None, (batch.error_file_id, batch.output_file_id)):
            for line in self._download(file_id).split("\n"):
                with suppress(ValueError):  # A request without a readable reply is submitted again.
                    key, reply = read_response_line(line)
                    replies[key] = reply
        errors = [error.message or "" for error in (batch.errors and batch.errors.data) or []]
        return Outcome(batch.status, replies, redact("; ".join(errors), self._settings.api_key))

    def _download(self, file_id: str) -> str:
        text = self._retrying(lambda: self._litellm.file_content(file_id, **self._to).content.decode())
        return hide_echo(text, self._settings.api_key)

    def _retrying(self, call: Callable[[], Result]) -> Result:
        tries = 0
        while True:
            try:
                with translated(self._settings):
                    return call()
            except CallError as error:
                if error.kind not in (Kind.PASSING, Kind.RATE_LIMIT) or tries == self._settings.retries:
                    raise FeatureChoiceError(
                        f"The batch API for {self.model} failed: {error.message}"
                    ) from None
                time.sleep(error.wait(self._settings, tries))
            tries += 1

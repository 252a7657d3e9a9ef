"""OpenAI's files and batches over plain HTTP, with retries.

litellm would upload a batch to OpenAI when an address is missing, and refuses some of Azure's replies.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from featurechoice.errors import FeatureChoiceError, InputError
from featurechoice.llm import server
from featurechoice.llm.endpoints import Endpoint
from featurechoice.llm.faults import CallError, Kind, retrying, translated
from featurechoice.llm.redact import echo_filter, redact
from featurechoice.llm.settings import Settings
from featurechoice.llm.wire import ENDPOINT, Reply, read_response_line

MAX_BYTES = 190_000_000  # OpenAI and Azure take 200 MB.
_AZURE_VERSION = "2024-10-21"

Result = TypeVar("Result")


class Refused(FeatureChoiceError):
    """The provider has certainly not started the batch."""


@dataclass(frozen=True)
class Outcome:
    status: str
    replies: dict[str, Reply]
    error: str


class BatchApi:
    def __init__(self, endpoint: Endpoint, settings: Settings) -> None:
        if endpoint.provider not in ("openai", "azure", "server"):
            raise InputError(
                f"--via batch works with openai, azure and servers that have OpenAI's batch API, but not "
                f"with {endpoint.provider}. Use --via live or --via files for {endpoint.name}."
            )
        self.model, self._settings, self._advice = endpoint.name, settings, endpoint.advice
        self._address, self._headers = endpoint.address or "", server.bearer(endpoint.key)
        self._query: dict[str, str] = {}
        if endpoint.provider == "azure":
            self._reach_azure(endpoint)
        elif endpoint.provider == "openai" and (organization := os.environ.get("OPENAI_ORGANIZATION")):
            self._headers["OpenAI-Organization"] = organization

    def _reach_azure(self, endpoint: Endpoint) -> None:
        address = endpoint.address or os.environ.get("AZURE_API_BASE")
        if not address:
            raise InputError(f"azure/{self.model} needs an address: give --api-base or AZURE_API_BASE.")
        key = endpoint.key
        self._address = address.split("/openai/")[0].rstrip("/").removesuffix("/openai") + "/openai"
        self._headers = {"api-key": key} if key else server.bearer(os.environ.get("AZURE_AD_TOKEN"))
        self._query = {"api-version": os.environ.get("AZURE_API_VERSION") or _AZURE_VERSION}

    def upload(self, lines: bytes) -> dict[str, Any]:
        form: dict[str, Any] = {"files": {"file": ("requests.jsonl", lines)}, "data": {"purpose": "batch"}}
        return self._retrying(lambda: self._send("POST", "files", **form).json())

    def is_ready(self, file_id: str) -> bool:
        """Azure checks an uploaded file first, and refuses a batch of one that is still pending."""
        file: dict[str, Any] = self._retrying(lambda: self._send("GET", f"files/{file_id}").json(), absent={})
        return not is_pending(file)

    def start(self, file_id: str) -> str:
        """The batch for an uploaded file, created unless an earlier try got through unconfirmed."""

        def find_or_create() -> str:
            for batch in self._send("GET", "batches", {"limit": "100"}).json()["data"]:
                if batch.get("input_file_id") == file_id:
                    return batch["id"]
            order = {"input_file_id": file_id, "endpoint": ENDPOINT, "completion_window": "24h"}
            try:
                return self._send("POST", "batches", json=order).json()["id"]
            except CallError as error:
                if error.kind in (Kind.PASSING, Kind.RATE_LIMIT):
                    raise
                raise Refused(f"The provider refused the batch: {error.message}") from None

        return self._retrying(find_or_create)

    def outcome(self, batch_id: str) -> Outcome | None:
        """The replies of a batch that has ended in any way, or None while it runs."""
        batch = self._retrying(lambda: self._send("GET", f"batches/{batch_id}").json())
        if batch.get("status") not in ("completed", "expired", "cancelled", "failed"):
            return None
        replies = {}
        for file_id in filter(None, (batch.get("error_file_id"), batch.get("output_file_id"))):
            for line in self._download(file_id).split("\n"):
                with suppress(ValueError):  # A request without a readable reply is submitted again.
                    key, reply = read_response_line(line)
                    replies[key] = reply
        errors = [error.get("message") or "" for error in (batch.get("errors") or {}).get("data") or []]
        return Outcome(batch["status"], replies, redact("; ".join(errors), self._settings.api_key))

    def _download(self, file_id: str) -> str:
        text = self._retrying(lambda: self._send("GET", f"files/{file_id}/content").content.decode())
        return echo_filter(self._settings.api_key)(text)

    def _send(self, method: str, path: str, query: dict[str, str] | None = None, **details: Any) -> Any:
        details |= {"headers": self._headers, "timeout": self._settings.timeout}
        with translated(self._settings, self._address):
            return server.send(
                method, self._address, path, params=self._query | (query or {}) or None, **details
            )

    def _retrying(self, call: Callable[[], Result], absent: Result | None = None) -> Result:
        """`absent` is the result where the server has no such route."""

        def attempt() -> Result:
            with translated(self._settings, self._address):
                return call()

        try:
            return retrying(self._settings)(attempt)
        except CallError as error:
            advice = self._advice if error.status in (401, 403) else ""
            if error.status in (404, 405):
                if absent is not None:
                    return absent
                advice = "If the server has none, as plain vLLM does not, use --via live or --via files."
            message = f"The batch API for {self.model} failed: {error.message.rstrip('.')}. {advice}"
            raise FeatureChoiceError(message.strip()) from None


def is_pending(file: dict[str, Any]) -> bool:
    return file.get("status") in ("pending", "running")

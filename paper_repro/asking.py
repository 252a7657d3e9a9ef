"""Put the experiments' questions to a model, through the package's door."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
from pydantic import BaseModel

from featurechoice.errors import InputError, Paused
from featurechoice.llm import Door, Request, Settings
from featurechoice.llm.budget import BYTES_PER_TOKEN
from featurechoice.runs import files
from paper_repro.recording import Recording

SIZES = "request_sizes.json"

Answer = TypeVar("Answer", bound=BaseModel)
Result = TypeVar("Result")


@dataclass(frozen=True)
class Asker:
    """Each stage has its own folder under `folder`, so that it can go to an answerer of its own."""

    folder: Path
    model: str
    via: str = "live"
    api_base: str | None = None

    @property
    def options(self) -> dict[str, Any]:
        """The keyword arguments that send a featurechoice command to the same model."""
        return {"model": self.model, "via": self.via, "api_base": self.api_base}

    def request(self, system: str, user: str, schema: type[Answer], *, tokens: int) -> Request[Answer]:
        messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
        return Request(messages, schema, self.model, answer_tokens=tokens)

    def ask(self, stage: str, requests: Sequence[Request[Answer]]) -> list[Answer | None]:
        return Door(self.folder / stage, Settings(via=self.via, api_base=self.api_base)).ask(stage, requests)

    def ask_one(self, stage: str, request: Request[Answer]) -> Answer:
        (answer,) = self.ask(stage, [request])
        if answer is None:
            raise InputError(f"{self.model} gave no usable answer for {stage}. Try a stronger model.")
        return answer

    def note_waiting(self) -> None:
        """Answers through files come with no token counts, so size their requests while those are on disk."""
        for path in self.folder.glob(f"*/{files.REQUESTS}"):
            sizes = _sizes(path.parent) | {
                request["custom_id"]: sum(len(m["content"].encode()) for m in request["body"]["messages"])
                for request in Recording(path.parent).read_records(path.name)
            }
            (path.parent / SIZES).write_text(json.dumps(sizes))

    def usage(self) -> pd.DataFrame:
        """Calls and tokens by stage, and whether the tokens are estimates."""
        rows = []
        for folder in sorted(store.parent for store in self.folder.glob(f"*/{files.CALLS}")):
            parts = Door(folder).usage().values()
            tokens = sum(part.input_tokens for part in parts), sum(part.output_tokens for part in parts)
            if estimated := not any(tokens):
                answered = sum(len(line.get("content", "").encode()) for line in _responses(folder))
                tokens = sum(_sizes(folder).values()) // BYTES_PER_TOKEN, answered // BYTES_PER_TOKEN
            rows.append((folder.name, sum(part.calls for part in parts), *tokens, estimated))
        return pd.DataFrame(rows, columns=["stage", "calls", "input_tokens", "output_tokens", "estimated"])


def about_tokens(usage: pd.DataFrame) -> str:
    if usage.estimated.any():
        return f"Tokens are estimates, at {BYTES_PER_TOKEN} bytes of text each, and leave out any reasoning."
    return "Tokens are the provider's counts."


def _sizes(folder: Path) -> dict[str, int]:
    return json.loads((folder / SIZES).read_text()) if (folder / SIZES).exists() else {}


def _responses(folder: Path) -> list[dict[str, Any]]:
    return [
        line
        for path in folder.glob(files.RESPONSES.name)
        for line in Recording(folder).read_records(path.name)
    ]


def together(steps: Iterable[Callable[[], Result]]) -> list[Result]:
    """Take every step as far as it goes before pausing, so that their requests wait side by side."""
    results, pauses = [], []
    for step in steps:
        try:
            results.append(step())
        except Paused as pause:
            pauses.append(str(pause))
    if pauses:
        raise Paused("\n".join(pauses))
    return results

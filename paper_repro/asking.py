"""Put the experiments' questions to a model, through the package's door."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
from pydantic import BaseModel

from featurechoice.errors import InputError, Paused
from featurechoice.llm import Door, Request, Settings

Answer = TypeVar("Answer", bound=BaseModel)
Result = TypeVar("Result")


@dataclass(frozen=True)
class Asker:
    """Each stage has its own folder under `folder`, so stages can go to answerers who never see one another."""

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

    def usage(self) -> pd.DataFrame:
        """Calls and tokens of every stage asked so far."""
        rows = [
            {"folder": store.parent.name, "stage": stage, **asdict(usage)}
            for store in sorted(self.folder.glob("*/calls.sqlite"))
            for stage, usage in Door(store.parent).usage().items()
        ]
        return pd.DataFrame(rows)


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

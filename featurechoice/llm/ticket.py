"""A request on its way through the door: what has been tried, and what to send next."""

from dataclasses import dataclass, field
from typing import Any

from featurechoice.llm.faults import refuses_schema
from featurechoice.llm.request import Request
from featurechoice.llm.settings import Settings
from featurechoice.llm.store import Store
from featurechoice.llm.wire import CUT_OFF, Reply


@dataclass
class Ticket:
    request: Request
    key: str
    chances: int
    """After this many invalid answers, the request counts as missing."""
    answer: Any = None
    rejections: list[str] = field(default_factory=list)
    receipts: set[str] = field(default_factory=set)
    problem: str = ""
    """Why there is no answer yet."""
    plain: bool = False
    """The provider refused `response_format`, so the prompt alone states the schema."""

    @property
    def open(self) -> bool:
        return self.answer is None and len(self.rejections) < self.chances

    @property
    def name(self) -> str:
        return self.request.label or f"request {self.key}"

    @property
    def times_cut_off(self) -> int:
        return self.rejections.count(CUT_OFF)

    def recall(self, store: Store) -> None:
        """Catch up with the store. Stored answers are validated again, since a check may have changed."""
        self.answer, self.rejections = None, []
        for row in store.history(self.key):
            self.receipts.add(row["receipt"])
            if row["status"] == "invalid":
                self._reject(row["reason"])
            elif row["status"] == "failed":
                self.plain |= refuses_schema(row["reason"])
            elif row["status"] == "ok" and self.answer is None:
                self.accept(Reply(row["content"]))

    def accept(self, reply: Reply) -> dict[str, Any]:
        """Take the reply as the answer if it is valid, and return the columns that record it."""
        try:
            if reply.fault:
                raise ValueError(reply.fault)
            self.answer = self.request.read(reply.content)
        except ValueError as error:
            self._reject(str(error)[:1000])
            return {"status": "invalid", "content": reply.content, "reason": self.problem}
        return {"status": "ok", "content": reply.content}

    def _reject(self, reason: str) -> None:
        self.rejections.append(reason)
        self.problem = reason

    def messages(self) -> list[dict[str, str]]:
        messages = self.request.prompt()
        if self.rejections:
            note = f"An earlier answer to this request was rejected: {self.rejections[-1]}\nAnswer it afresh."
            messages[-1]["content"] += "\n\n" + note
        return messages

    def body(self, settings: Settings, max_tokens: int | None) -> dict[str, Any]:
        """The next chat completion request, in OpenAI's form."""
        return {
            "model": self.request.model,
            "messages": self.messages(),
            **({} if self.plain else {"response_format": self.request.response_format()}),
            **settings.sampling,
            **({"max_completion_tokens": max_tokens} if max_tokens else {}),
        }

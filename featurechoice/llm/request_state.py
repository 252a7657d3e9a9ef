"""A request on its way through the door: what has been tried, and what to send next."""

from dataclasses import dataclass
from typing import Any

from featurechoice.llm.faults import CallError, Kind
from featurechoice.llm.request import Request
from featurechoice.llm.settings import Settings
from featurechoice.llm.store import Store
from featurechoice.llm.truncation import PROMPT_CUT, prompt_was_cut
from featurechoice.llm.wire import CUT_OFF, REFUSED, Reply, Tokens

NO_SCHEMA = "response_format was refused: "
DECLINED = "the server refused the request: "


@dataclass(slots=True)
class RequestState:
    request: Request
    key: str
    chances: int
    """After this many invalid answers, the request counts as missing."""
    answer: Any = None
    rejections: tuple[str, ...] = ()
    problem: str = ""
    """Why there is no answer yet."""
    plain: bool = False
    """The provider refused `response_format`, so the prompt alone states the schema."""

    @property
    def open(self) -> bool:
        if self.answer is not None or len(self.rejections) >= self.chances:
            return False
        return self.rejections.count(PROMPT_CUT) < 2 and not any(
            reason.startswith(DECLINED) for reason in self.rejections
        )

    @property
    def refused(self) -> bool:
        """It lacks an answer because of what it holds, which says nothing about other requests."""
        return self.answer is None and self.problem.startswith((DECLINED, PROMPT_CUT, REFUSED))

    @property
    def name(self) -> str:
        return self.request.label or f"request {self.key}"

    @property
    def times_cut_off(self) -> int:
        return self.rejections.count(CUT_OFF)

    def recall(self, store: Store) -> None:
        """Catch up with the store. Stored answers are validated again, since a check may have changed."""
        self.answer, self.rejections = None, ()
        for row in store.history(self.key):
            self.plain |= (row["reason"] or "").startswith(NO_SCHEMA)
            if row["status"] == "invalid":
                self._reject(row["reason"] or "")
            elif row["status"] == "ok" and self.answer is None:
                # A batch may have been collected while its requests were not at hand to check the count.
                counted = row["input_tokens"] if row["via"] == "batch" else 0
                self.accept(Reply(row["content"] or "", tokens=Tokens(counted)))

    def accept(self, reply: Reply) -> dict[str, Any]:
        """Take the reply as the answer if it is valid, and return the columns that record it."""
        if prompt_was_cut(self.request, reply.tokens.input):
            return self._reject(PROMPT_CUT)
        try:
            if reply.fault:
                raise ValueError(reply.fault)
            self.answer = self.request.read(reply.content)
        except ValueError as error:
            return self._reject(str(error)[:1000]) | {"content": reply.content}
        return {"status": "ok", "content": reply.content}

    def _reject(self, reason: str) -> dict[str, Any]:
        self.rejections += (reason,)
        self.problem = reason
        return {"status": "invalid", "reason": reason}

    def meet(self, error: CallError) -> str:
        """Note an error and return its wording for the store. A schema is dropped once, then not blamed."""
        if error.kind is Kind.SCHEMA and not self.plain:
            self.plain, self.problem = True, NO_SCHEMA + error.message
        else:
            self.problem = (DECLINED if error.kind in (Kind.SCHEMA, Kind.REJECTED) else "") + error.message
        return self.problem

    def messages(self) -> list[dict[str, str]]:
        messages = self.request.prompt()
        if self.rejections:
            note = f"An earlier answer to this request was rejected: {self.rejections[-1]}\nAnswer it afresh."
            messages[-1]["content"] += "\n\n" + note
        return messages

    def body(self, settings: Settings, max_tokens: int | None, limit_field: str) -> dict[str, Any]:
        """The next chat completion request, in OpenAI's form."""
        return {
            "model": self.request.model,
            "messages": self.messages(),
            **({} if self.plain else {"response_format": self.request.response_format()}),
            **settings.sampling,
            **({limit_field: max_tokens} if max_tokens else {}),
        }

"""A question for a model, and the shape that its answer must have."""

import hashlib
import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import lru_cache
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ValidationError

from featurechoice.llm.reading import find_answer

Answer = TypeVar("Answer", bound=BaseModel)

_FORMAT = "Answer with one JSON object, and nothing else, that follows this JSON Schema:\n"


@dataclass(frozen=True)
class Request(Generic[Answer]):
    """One question. Equal messages, schema, model and replicate share one stored answer.

    Attributes:
        messages: Chat messages, each with a `role` and a `content`.
        schema: The pydantic model of the answer. Its docstring and field descriptions are sent too.
        model: A litellm model name, or any label when the answers come through files.
        replicate: Requests that differ only here are answered separately.
        label: Names the request in messages to the user, such as "items 7 and 12".
        about: The ids of the user's texts in the request, so that one which a provider refuses is named.
        answer_tokens: The expected length of the answer, for estimates and the budget.
        check: Raises ValueError for an answer of the right shape that is still unusable.
            The model is told the error's text and asked again.
    """

    messages: Sequence[Mapping[str, str]]
    schema: type[Answer]
    model: str
    _: KW_ONLY
    replicate: int = 0
    label: str = ""
    about: Sequence[str] = ()
    answer_tokens: int = 400
    check: Callable[[Answer], object] | None = None

    def key(self, options: Mapping[str, Any]) -> str:
        """The name of the answer in the store. Changing this recipe would orphan every paid answer."""
        messages = [dict(message) for message in self.messages]
        identity = [self.model, messages, _schema_text(self.schema), self.replicate, options]
        return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:24]

    def prompt(self) -> list[dict[str, str]]:
        """The messages with the schema spelled out, since many servers ignore `response_format`."""
        messages = [dict(message) for message in self.messages]
        instruction = _FORMAT + _schema_text(self.schema)
        if messages[0]["role"] != "system":
            return [{"role": "system", "content": instruction}, *messages]
        messages[0]["content"] += "\n\n" + instruction
        return messages

    def response_format(self) -> dict[str, Any]:
        text = _schema_text(self.schema)
        # Providers refuse to enforce a schema that has an object with free keys.
        strict = text.count('"additionalProperties":') == text.count('"additionalProperties":false')
        name = re.sub(r"\W", "_", self.schema.__name__, flags=re.ASCII)
        return {
            "type": "json_schema",
            "json_schema": {"name": name, "schema": json.loads(text), "strict": strict},
        }

    def read(self, content: str) -> Answer:
        """The validated answer, or a ValueError whose text tells the model what to mend."""
        found = find_answer(content, _field_names(self.schema))
        try:
            # Half an emoji cannot be stored.
            text = json.dumps(found, ensure_ascii=False).encode(errors="replace")
            answer = self.schema.model_validate_json(text)
        except ValidationError as error:
            faults = [f"{'.'.join(map(str, e['loc'])) or 'answer'}: {e['msg']}" for e in error.errors()]
            raise ValueError("; ".join(faults[:5])) from None
        if not answer.model_fields_set:
            # With a default for every field, any stray object would pass as "nothing to report".
            raise ValueError(f"the answer had none of the fields {', '.join(self.schema.model_fields)}")
        if self.check:
            self.check(answer)
        return answer


@lru_cache(maxsize=256)
def _schema_text(schema: type[BaseModel]) -> str:
    return json.dumps(_tighten(schema.model_json_schema()), separators=(",", ":"), ensure_ascii=False)


@lru_cache(maxsize=256)
def _field_names(schema: type[BaseModel]) -> frozenset[str]:
    return frozenset(json.loads(_schema_text(schema)).get("properties", schema.model_fields))


def _tighten(node: Any) -> Any:
    """Bring a JSON Schema into the form that strict decoding accepts, without titles that cost tokens."""
    if isinstance(node, list):
        return [_tighten(child) for child in node]
    if not isinstance(node, dict):
        return node
    tight = {
        word: {name: _tighten(child) for name, child in value.items()}
        if word in ("properties", "$defs")
        else _tighten(value)
        for word, value in node.items()
        if word not in ("title", "default")
    }
    if "properties" in tight:
        tight |= {"required": list(tight["properties"]), "additionalProperties": False}
    return tight

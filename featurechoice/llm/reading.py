"""Finds the answer in what a model wrote. json-repair mends it; this module decides what is complete.

The library would also close the brackets of an answer that was cut off, and half a list of differences
would pass for the whole.
"""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

import json_repair

from featurechoice.llm.wire import CUT_OFF

_MOST_UNFINISHED = 8  # Each is scanned to the end of the text, and a model in a loop writes thousands.
_THINKING = r"(?:think|thinking|thought|reasoning)"
_STILL_THINKING = re.compile(rf"\s*[<\[]{_THINKING}[>\]]", re.IGNORECASE)
_THOUGHTS_END = rf"(?P<thought>(?i:[<\[]/{_THINKING}[>\]])|<\|channel\|>final|assistantfinal)"
_OBJECT = r"""\{\s*(?:["'“]|\w+\s*:|//|\Z)"""
_NEXT = re.compile(rf"{_THOUGHTS_END}|{_OBJECT}")
_NEXT_AT_MARGIN = re.compile(rf"{_THOUGHTS_END}|(?<=\n){_OBJECT}")
_LINE_START = re.compile(r"(?:\A|\n|```\w*)[ \t]*\Z")
# A string ends at a quotation mark that JSON's punctuation follows, since models leave others unescaped.
_AFTER_STRING = r"""\s*+(?:[:}\]]|//|,?\s*+["'][^"'\n]*+["']\s*:|,\s*+(?:["'{}\[\]\d]|//|\w+\s*:))"""
_BRACKET_OR_STRING = re.compile(
    rf"""[\[\]{{}}]|(?<!\w)(["'])(?:\\.|[^\\])*?(?:\1(?={_AFTER_STRING})|\\?\Z)""", re.DOTALL
)


def find_answer(text: str, fields: Collection[str]) -> Any:
    """The object with some of `fields` that the model gave as its answer, or a ValueError that says why not.

    Of several, the answer is the last after any thinking, and one on its own lines beats one in a sentence.
    """
    if not text.strip():
        raise ValueError("the answer was empty")
    objects = _objects(text)
    if not objects:
        raise ValueError(f"the answer held no JSON object: {text.strip()[:80]!r}")
    best_first = [value for _, value in reversed(sorted(objects, key=lambda found: found[0]))]
    for value in [*best_first, *(inner for outer in best_first for inner in _wrapped(outer))]:
        if isinstance(value, dict) and not value.keys().isdisjoint(fields):
            return value
    if None in best_first:
        raise ValueError(CUT_OFF)
    return best_first[0]


def _objects(text: str) -> list[tuple[bool, Any]]:
    """Whether each outermost object starts a line, and its value, which is None if it never ends."""
    with suppress(ValueError, RecursionError):
        whole = json.loads(text)
        if isinstance(whole, dict):
            return [(True, whole)]
        if isinstance(whole, str):
            text = whole
    objects: list[tuple[bool, Any]] = []
    thinking = bool(_STILL_THINKING.match(text))
    found = _NEXT.search(text)
    unfinished = 0
    while found and unfinished < _MOST_UNFINISHED:
        start, pattern, end = found.start(), _NEXT, found.end()
        if found["thought"]:
            objects, thinking = [], False
        else:
            value, end = _object_at(text, start)
            if value is None:
                # Whatever came before it was a draft, and what is nested in it is no answer.
                objects, pattern, unfinished = [], _NEXT_AT_MARGIN, unfinished + 1
            objects.append((bool(_LINE_START.search(text, max(start - 40, 0), start)), value))
        found = pattern.search(text, end)
    return [(True, None)] if thinking else objects


def _object_at(text: str, start: int) -> tuple[Any, int]:
    with suppress(ValueError, RecursionError):
        return json.JSONDecoder(strict=False).raw_decode(text, start)
    depth = 0
    for token in _BRACKET_OR_STRING.finditer(text, start):
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        if depth == 0:
            escaped = _BRACKET_OR_STRING.sub(_escape_inner_quotes, text[start : token.end()])
            return json_repair.loads(escaped), token.end()
    return None, start + 1


def _escape_inner_quotes(token: re.Match[str]) -> str:
    """After a lone one, as in 5" nail, the library would take the entries that follow for the same string."""
    return (
        '"' + re.sub(r'(\\.)|"', lambda m: m[1] or '\\"', token[0][1:-1]) + '"'
        if token[1] == '"'
        else token[0]
    )


def _wrapped(value: Any) -> Iterator[Any]:
    """What stands under a key such as "answer", which some models add."""
    if isinstance(value, dict):
        for inner in value.values():
            yield inner
            yield from _wrapped(inner)

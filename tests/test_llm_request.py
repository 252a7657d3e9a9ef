import json
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from featurechoice.errors import InputError
from featurechoice.llm import CallOptions, Door, Request, Settings, parse_prices
from featurechoice.llm.wire import read_response_line, request_line
from tests.asking import KEY, Double, request


class Note(BaseModel):
    title: str = ""


class Notes(BaseModel):
    notes: list[Note] = []


def test_the_key_recipe_never_changes():
    assert request(1).key({}) == "45fe1c51fa5e2ed67bf9186f"


def test_swapped_texts_are_another_request():
    keys = {Request([{"role": "user", "content": text}], Double, "m").key({}) for text in ("A\nB", "B\nA")}
    assert len(keys) == 2


@pytest.mark.parametrize("content", ["", "No.", "{}", '{"error": "busy"}', '{"notes": [{"title": "a"}', "[]"])
def test_a_non_answer_never_reads_as_an_empty_one(content):
    with pytest.raises(ValueError, match="answer"):
        Request([], Notes, "m").read(content)


def test_the_schema_suits_strict_decoding():
    class Free(BaseModel):
        marks: dict[str, int]

    sent = Request([], Notes, "m").response_format()["json_schema"]
    assert sent["strict"]
    assert sent["schema"]["$defs"]["Note"] == {
        "type": "object",
        "properties": {"title": {"type": "string"}},
        "required": ["title"],
        "additionalProperties": False,
    }
    assert not Request([], Free, "m").response_format()["json_schema"]["strict"]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.text() | st.text('\n\r\x85\u2028\u2029"\\{}`'))
def test_any_text_survives_the_files(text):
    (line,) = request_line("key", {"text": text}).splitlines()
    assert json.loads(line)["body"]["text"] == text
    _, reply = read_response_line(json.dumps({"custom_id": "key", "content": {"title": text}}))
    assert Request([], Note, "m").read(reply.content).title == text


@pytest.mark.parametrize(
    "wrong, flag",
    [
        ({"via": "post"}, "--via"),
        ({"budget": -1}, "--budget"),
        ({"budget": float("nan")}, "--budget"),
        ({"concurrency": 0}, "--concurrency"),
        ({"price": (1, -2)}, "price"),
        ({"price": 3}, "price"),
        ({"api_base": "localhost:8000"}, "--api-base"),
    ],
)
def test_bad_settings_are_named(wrong, flag):
    with pytest.raises(InputError, match=flag):
        Settings(**wrong)


def test_prices_are_parsed():
    assert parse_prices(["0.5,2", "a/b=1,3"]) == {"*": (0.5, 2), "a/b": (1, 3)}
    with pytest.raises(InputError, match="per million"):
        parse_prices(["2"])


def test_settings_show_no_secret():
    shown = Settings(api_key=KEY, api_base="http://me:hunter2@127.0.0.1/v1?api_key=abc123")
    text = repr(shown) + json.dumps(shown.to_json())
    assert "127.0.0.1/v1" in text
    assert not any(secret in text for secret in (KEY, "hunter2", "abc123"))


def test_the_typed_keywords_are_the_settings():
    assert CallOptions.__annotations__ == Settings.__annotations__


def test_another_programs_database_is_refused_untouched(tmp_path):
    with closing(sqlite3.connect(tmp_path / "calls.sqlite")) as db:
        db.execute("CREATE TABLE calls (phone TEXT)")
    before = (tmp_path / "calls.sqlite").read_bytes()
    with pytest.raises(InputError, match="another program's database"):
        Door(tmp_path, Settings(via="files")).ask("double", [request(1)])
    assert (tmp_path / "calls.sqlite").read_bytes() == before


def test_a_damaged_or_newer_store_is_named_and_left_alone(tmp_path):
    path = tmp_path / "calls.sqlite"
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="newer featurechoice"):
        Door(tmp_path).usage()
    path.write_text("not a database" * 100)
    with pytest.raises(InputError, match=r"calls\.sqlite cannot be used"):
        Door(tmp_path).usage()
    assert path.read_text() == "not a database" * 100

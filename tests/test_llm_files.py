import json
import subprocess
import sys
from pathlib import Path

import pytest

from featurechoice.errors import InputError, Paused
from featurechoice.llm import Door, Settings
from tests.asking import doubles, request, requests, values


@pytest.fixture
def asker(tmp_path):
    return Door(tmp_path, Settings(via="files"))


def line(n, content):
    return json.dumps({"custom_id": request(n).key({}), "content": content}) + "\n"


def waiting(asker, count, match="waiting"):
    with pytest.raises(Paused, match=match):
        asker.ask("double", requests(count))
    return [json.loads(line) for line in (asker.folder / "requests.jsonl").read_text("utf-8").splitlines()]


def test_requests_are_batch_input_with_instructions_beside_them(tmp_path, asker):
    (first,) = waiting(asker, 1)
    assert (first["method"], first["url"]) == ("POST", "/v1/chat/completions")
    assert set(first["body"]) == {"model", "messages", "response_format"}
    assert "custom_id" in (tmp_path / "ANSWERING.md").read_text()


def test_answers_come_partly_twice_and_in_any_order_or_file(tmp_path, asker):
    (tmp_path / "responses-b.jsonl").write_text(
        line(3, {"value": 6}) + line(0, '{"value": 0}') + line(99, "{}")
    )
    assert [r["custom_id"] for r in waiting(asker, 4)] == [request(n).key({}) for n in (1, 2)]
    later = line(2, "oops") + line(2, {"value": 4}) + line(1, {"value": 2}) + line(1, {"value": -1})
    (tmp_path / "responses-a.jsonl").write_text(later + line(3, {"value": -1}))
    assert values(asker.ask("double", requests(4))) == doubles(4)
    assert (tmp_path / "requests.jsonl").read_text() == ""
    for path in tmp_path.glob("responses*"):
        path.unlink()
    assert values(asker.ask("double", requests(4))) == doubles(4)


def test_running_again_or_repeating_an_invalid_line_uses_up_no_tries(tmp_path, asker):
    (tmp_path / "responses.jsonl").write_text(line(0, {"value": "many"}) * 4)
    for _ in range(4):
        (again,) = waiting(asker, 1, match="after an invalid answer: 1")
        assert "rejected: value: Input should be a valid integer" in again["body"]["messages"][-1]["content"]
    (tmp_path / "responses.jsonl").write_text(line(0, {"value": 0}))
    assert values(asker.ask("double", requests(1))) == [0]


@pytest.mark.parametrize("bad", ['{"custom_id": "3f', "[1]", '{"id": "x", "content": "{}"}', "```json"])
def test_an_unreadable_line_is_named_and_the_rest_kept(bad, tmp_path, asker):
    (tmp_path / "responses.jsonl").write_text(f"\n{bad}\n" + line(0, {"value": 0}))
    assert len(waiting(asker, 2, match=r"responses\.jsonl line 2")) == 1


def test_answers_under_unknown_ids_are_pointed_out(tmp_path, asker):
    (tmp_path / "responses.jsonl").write_text('{"custom_id": "request-1", "content": "{}"}\n')
    waiting(asker, 1, match="matches no request: 1 .*request-1")


def test_files_saved_on_windows(tmp_path, asker):
    path = tmp_path / "responses.jsonl"
    path.write_text(line(0, {"value": 0}), encoding="utf-16")
    with pytest.raises(InputError, match="not UTF-8"):
        asker.ask("double", requests(1))
    path.write_text(line(0, {"value": 0}) + line(1, {"value": 2}), encoding="utf-8-sig", newline="\r\n")
    assert values(asker.ask("double", requests(2))) == doubles(2)


def test_stages_asked_in_turn_share_the_file_and_their_answers_are_no_strays(tmp_path):
    def turn():
        asker, pauses = Door(tmp_path, Settings(via="files")), []
        for stage, asked in ("a", [request(0), request(1)]), ("b", [request(2)]), ("c", []):
            try:
                asker.ask(stage, asked)
            except Paused as pause:
                pauses.append(str(pause))
        assert not any("matches no request" in pause for pause in pauses)
        return [json.loads(line)["custom_id"] for line in (tmp_path / "requests.jsonl").open()]

    assert turn() == [request(n).key({}) for n in range(3)]
    (tmp_path / "responses.jsonl").write_text(line(0, {"value": 0}) + line(2, {"value": 4}))
    assert turn() == [request(1).key({})]


def test_the_users_own_requests_file_is_not_overwritten(tmp_path, asker):
    (tmp_path / "requests.jsonl").write_text("mine")
    with pytest.raises(InputError, match=r"requests\.jsonl"):
        asker.ask("double", requests(1))
    assert (tmp_path / "requests.jsonl").read_text() == "mine"


def test_neither_litellm_nor_jax_is_imported(tmp_path):
    script = f"""
import sys, contextlib, asking
door = asking.Door({str(tmp_path)!r}, asking.Settings(via="files"))
door.estimate("double", asking.requests(2))
with contextlib.suppress(asking.Paused):
    door.ask("double", asking.requests(2))
priced = asking.Door({str(tmp_path)!r}, asking.Settings(budget=1))
assert priced.estimate("double", [asking.request(1, "openai/gpt-5.4-mini")]).cost > 0
sys.exit("litellm" in sys.modules or "jax" in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parent).returncode == 0
    assert (tmp_path / "requests.jsonl").exists()

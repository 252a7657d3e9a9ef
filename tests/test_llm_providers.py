"""What providers really send, replayed by a loopback server in the form that they document."""

import json
import threading
import time
from dataclasses import replace
from itertools import combinations

import pytest

from featurechoice.errors import FeatureChoiceError, Paused
from featurechoice.llm import Door, Settings
from tests.asking import (
    KEY,
    PRICE,
    completion,
    door,
    double,
    doubles,
    doubling,
    finish,
    number,
    request,
    requests,
    values,
)
from tests.loopback import Loopback, Replay

CLAUDE = "anthropic/claude-haiku-4-5"


def anthropic_error(status, kind, message, **details):
    return status, {"type": "error", "error": {"type": kind, "message": message, **details}}


def openai_error(status, message, kind="invalid_request_error", code=None):
    return status, {"error": {"message": message, "type": kind, "param": None, "code": code}}


NO_QUOTA = openai_error(
    429,
    "You exceeded your current quota, please check your plan and billing details.",
    "insufficient_quota",
    "insufficient_quota",
)
MODERATED = {
    "code": 403,
    "message": 'some/model requires moderation on OpenAI. Your input was flagged for "harassment"',
    "metadata": {"reasons": ["harassment"], "flagged_input": "...my api key...", "provider_name": "OpenAI"},
}


@pytest.mark.parametrize(
    "model, error",
    [
        ("openai/gpt-5.4-mini", NO_QUOTA),
        ("mine", NO_QUOTA),
        (
            CLAUDE,
            anthropic_error(
                400, "invalid_request_error", "You have reached your specified API usage limits."
            ),
        ),
        (CLAUDE, anthropic_error(429, "rate_limit_error", "You have reached your API usage limits.")),
        (CLAUDE, anthropic_error(400, "invalid_request_error", "Your credit balance is too low.")),
        (CLAUDE, anthropic_error(403, "permission_error", "You may not use this resource.")),
    ],
)
def test_an_account_without_money_stops_at_the_first_call(model, error, tmp_path, monkeypatch):
    with Replay(lambda seen: error) as server, pytest.raises(FeatureChoiceError, match="cannot be used: You"):
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        address = None if model.startswith("openai/") else server.url
        door(tmp_path, server, api_base=address, concurrency=1).ask("double", requests(30, model=model))
    assert len(server.posts) == 1


@pytest.mark.parametrize(
    "model, refusal",
    [
        ("openrouter/some/model", (403, {"error": MODERATED})),
        ("mine", (200, {"error": MODERATED})),
        (
            "azure/mine",
            openai_error(400, "Filtered by the content management policy.", None, "content_filter"),
        ),
        ("mine", openai_error(400, "This model's maximum context length is 4096 tokens.")),
        ("mine", completion("I cannot help with that.")),
    ],
)
def test_one_refused_text_is_named_and_never_stops_a_run(model, refusal, tmp_path):
    pairs = [("bad", f"t{n}") for n in range(20)] + list(combinations(["t0", "t1", "t2"], 2))
    asked = [replace(request(n, model), about=pair) for n, pair in enumerate(pairs)]

    def reply(seen):
        if seen.method == "POST":
            return refusal if number(seen.body["messages"]) < 20 else doubling(seen)

    with Replay(reply) as server:
        for _ in range(2):
            asker = door(tmp_path, server, concurrency=2)
            assert values(asker.ask("double", asked)) == [None] * 20 + [40, 42, 44]
            assert "The text at fault: bad." in asker.describe_failures("double")
        assert asker.ask("alone", asked[:1]) == [None]


def test_many_refused_texts_do_not_stop_a_resumed_run(tmp_path):
    with Loopback(
        double, faults=lambda c: "too long" if number(c.body["messages"]) % 3 == 2 else None
    ) as server:
        for _ in range(2):
            assert door(tmp_path, server).ask("double", requests(60)).count(None) == 20


@pytest.mark.parametrize("effort, thinking", [("medium", 2048), ("high", 4096)])
def test_anthropics_limit_is_above_its_thinking_budget(effort, thinking, tmp_path):
    def reply(seen):
        if seen.method == "GET":
            return None
        assert seen.body["thinking"]["budget_tokens"] == thinking
        if seen.body["max_tokens"] <= thinking:
            words = "`max_tokens` must be greater than `thinking.budget_tokens`."
            return anthropic_error(400, "invalid_request_error", words)
        thought = {"type": "thinking", "thinking": "Twice one.", "signature": "x"}
        usage = {"input_tokens": 20, "cache_creation_input_tokens": 2000, "cache_read_input_tokens": 3000}
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": seen.body["model"]}
        message |= {"content": [thought, {"type": "text", "text": '{"value": 2}'}], "stop_reason": "end_turn"}
        return 200, message | {"usage": usage | {"output_tokens": 100}}

    with Replay(reply) as server:
        asker = door(tmp_path, server, budget=1, reasoning_effort=effort)
        assert values(asker.ask("double", [request(1, CLAUDE)])) == [2]
    assert server.posts[0].body["max_tokens"] >= thinking + 2048
    assert asker.usage()["double"].cost == pytest.approx((20 * 1 + 2000 * 1.25 + 3000 * 0.1 + 100 * 5) / 1e6)


def test_geminis_wait_is_read_from_the_body(tmp_path, waits):
    delay = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "37s"}
    words = "You exceeded your current quota, please check your plan and billing details."
    limit = {"error": {"code": 429, "message": words, "status": "RESOURCE_EXHAUSTED", "details": [delay]}}
    answer = {"content": {"role": "model", "parts": [{"text": '{"value": 2}'}]}, "finishReason": "STOP"}
    usage = {
        "promptTokenCount": 50,
        "candidatesTokenCount": 5,
        "thoughtsTokenCount": 200,
        "totalTokenCount": 255,
    }
    replies = [(200, {"candidates": [answer], "usageMetadata": usage}), (429, limit)]
    with Replay(lambda seen: replies.pop() if seen.method == "POST" else None) as server:
        asker = door(tmp_path, server)
        assert values(asker.ask("double", [request(1, "gemini/gemini-2.5-flash")])) == [2]
    assert len(waits) == 1
    assert 37 <= waits[0] <= 37 * 1.25
    assert asker.usage()["double"].output_tokens == 205


def test_azures_pending_file_and_batch_without_an_endpoint(tmp_path):
    file = {"id": "file-1", "object": "file", "purpose": "batch", "status": "pending"}
    batch = {"id": "batch_1", "object": "batch", "endpoint": None, "input_file_id": "file-1"}
    batch |= {"status": "validating", "errors": None, "error_file_id": None, "output_file_id": None}
    output = {"custom_id": request(1, "azure/mine").key({}), "error": None}
    output["response"] = {"status_code": 200, "body": completion({"value": 2})[1]}
    not_ready = openai_error(400, "The referenced file is not in the processed state.")

    def reply(seen):
        assert f"api-key: {KEY}" in seen.head
        assert "api-version=" in seen.head
        return {
            "POST /openai/files": (201, file),
            "GET /openai/files/file-1": (200, file),
            "GET /openai/batches": (200, {"data": [], "has_more": False}),
            "POST /openai/batches": not_ready if file["status"] == "pending" else (201, batch),
            "GET /openai/batches/batch_1": (200, batch),
            "GET /openai/files/file-2/content": (200, json.dumps(output)),
        }[f"{seen.method} {seen.path}"]

    with Replay(reply) as server:
        asker = door(tmp_path, server, via="batch", api_base=server.root)
        for status in ("pending", "processed"):
            file["status"] = status
            with pytest.raises(Paused, match="with the provider"):
                asker.ask("double", [request(1, "azure/mine")])
        batch |= {"status": "completed", "output_file_id": "file-2", "error_file_id": ""}
        assert values(asker.ask("double", [request(1, "azure/mine")])) == [2]
    assert [seen.path for seen in server.posts] == ["/openai/files", "/openai/batches"]


@pytest.mark.parametrize(
    "words",
    [
        "Schema is too complex for compilation.",
        "The specified schema produces a constraint that has too many states for serving.",
        "JSON mode is not enabled for this model",
        "Request contains an invalid argument.",
    ],
)
def test_a_refused_schema_is_dropped_however_it_is_worded(words, tmp_path):
    with Replay(
        lambda seen: openai_error(400, words) if "response_format" in seen.body else doubling(seen)
    ) as server:
        assert values(door(tmp_path, server, concurrency=1).ask("double", requests(3))) == doubles(3)
    assert len(server.posts) == 4


@pytest.mark.parametrize(
    "served, listed", [("openai/gpt-oss-20b", True), ("openai/gpt-oss-20b", False), ("gpt-oss-20b", True)]
)
def test_a_model_is_called_what_its_server_calls_it(served, listed, tmp_path):
    def reply(seen):
        if seen.path == "/v1/models" and listed:
            return 200, {"object": "list", "data": [{"id": served, "object": "model", "owned_by": "vllm"}]}
        if seen.method == "POST" and seen.body["model"] == served:
            return doubling(seen)

    with Replay(reply) as server:
        assert values(door(tmp_path, server).ask("double", [request(1, "openai/gpt-oss-20b")])) == [2]


@pytest.mark.parametrize(
    "model, field",
    [
        ("mine", "max_tokens"),
        ("deepseek/deepseek-chat", "max_tokens"),
        ("gpt-5.4-mini", "max_completion_tokens"),
    ],
)
def test_the_limit_goes_in_the_field_that_the_server_reads(model, field, tmp_path):
    with Replay(doubling) as server:
        door(tmp_path, server, max_tokens=77).ask("double", [request(1, model)])
    assert {name: value for name, value in server.posts[0].body.items() if "max_" in name} == {field: 77}


def test_a_server_that_asks_for_the_newer_field_gets_it(tmp_path):
    words = "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead."
    with Replay(
        lambda seen: openai_error(400, words) if "max_tokens" in seen.body else doubling(seen)
    ) as server:
        assert values(door(tmp_path, server, max_tokens=77).ask("double", requests(2))) == doubles(2)


def one_at_a_time(answer, seconds):
    turn = threading.Semaphore()

    def reply(seen):
        if seen.method == "GET":
            return answer(seen)
        with turn:
            time.sleep(seconds)
            return answer(seen)

    return reply


def ollama(seen):
    if seen.path == "/":
        return 200, "Ollama is running"
    if seen.path != "/api/chat":
        return None
    if number(seen.body["messages"]) == 1 and seen.body.get("truncate") is False:
        return 400, {"error": "the input length exceeds the context length"}
    message = {"role": "assistant", "content": json.dumps(double(seen.body["messages"]))}
    return 200, {
        "message": message,
        "done": True,
        "done_reason": "stop",
        "prompt_eval_count": 50,
        "eval_count": 5,
    }


@pytest.mark.parametrize("model, path", [("ollama_chat/m", ""), ("ollama/m", ""), ("m", "/v1")])
def test_ollama_is_told_not_to_cut_however_it_is_named(model, path, tmp_path):
    with Replay(ollama) as server:
        asker = door(tmp_path, server, api_base=server.root + path, max_tokens=77)
        assert values(asker.ask("double", requests(3, model=model))) == [0, None, 4]
    assert [seen.body["options"] for seen in server.posts] == [{"num_predict": 77}] * 3
    assert "OLLAMA_CONTEXT_LENGTH" in asker.describe_failures("double")


def test_the_wait_in_ollamas_queue_is_not_a_time_out(tmp_path):
    with Replay(one_at_a_time(ollama, 0.1)) as server:
        asker = door(tmp_path, server, timeout=0.5, concurrency=12, retries=0)
        assert None not in asker.ask("double", [request(n, "ollama_chat/m") for n in range(2, 14)])


def test_another_server_that_queues_is_sent_fewer_calls_at_once(tmp_path):
    with Replay(one_at_a_time(doubling, 0.05)) as server:
        assert values(door(tmp_path, server, timeout=0.4).ask("double", requests(40))) == doubles(40)
    assert len(server.posts) < 70


def test_several_stages_are_with_the_provider_at_once(tmp_path):
    with Loopback(double) as server:
        asker = Door(tmp_path, Settings(via="batch", api_base=server.url, price=PRICE, budget=1))
        for stage, n in ("a", 1), ("b", 2):
            with pytest.raises(Paused):
                asker.ask(stage, [request(n)])
        server.finish_batches()
        assert values(asker.ask("a", [request(1)]) + finish(asker, server, [request(2)])) == [2, 4]
    assert len(server.batches) == len(server.calls) == 2

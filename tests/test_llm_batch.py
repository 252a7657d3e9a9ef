import pytest

from featurechoice.errors import FeatureChoiceError, InputError, Paused
from featurechoice.llm import batch
from tests.asking import (
    KEY,
    PRICE,
    door,
    double,
    doubles,
    finish,
    holds,
    number,
    only,
    request,
    requests,
    values,
)
from tests.loopback import Loopback


@pytest.fixture
def server():
    with Loopback(double) as server:
        yield server


@pytest.fixture
def asker(tmp_path, server):
    return door(tmp_path, server, via="batch", price=PRICE, budget=10)


def sizes(server):
    return [server.files[b["input_file_id"]].count("\n") for b in server.batches.values()]


def test_a_running_batch_is_not_submitted_again_by_any_route(tmp_path, server, asker):
    for _ in range(2):
        with pytest.raises(Paused, match="4 requests are with the provider, in batch-0"):
            asker.ask("double", requests(4))
    with pytest.raises(Paused, match="has not been collected"):
        door(tmp_path, server).ask("double", requests(4))
    assert (sizes(server), server.calls) == ([4], [])
    assert asker.remaining() < 10


def test_only_what_failed_or_expired_is_submitted_again(server, asker):
    spoiled = {0: "expired", 1: "500", 2: "empty"}
    server.faults = lambda call: None if call.attempt else spoiled.get(number(call.body["messages"]))
    assert values(finish(asker, server, requests(8))) == doubles(8)
    assert sizes(server) == [8, 3]
    assert {call.body["model"] for call in server.calls} == {"scripted"}


def test_batches_keep_within_the_count_and_size_limits(tmp_path, server, monkeypatch):
    finish(door(tmp_path, server, via="batch", batch_size=3), server, requests(7))
    assert sizes(server) == [3, 3, 1]
    monkeypatch.setattr(batch, "MAX_BYTES", len(server.files["file-0"]) - 1)
    finish(door(tmp_path, server, via="batch"), server, requests(4, replicate=1))
    assert sizes(server)[3:] == [2, 2]


def test_a_batch_whose_confirmation_was_lost_is_found_again(tmp_path, server, asker):
    server.drop_batch_confirmations = 1
    with pytest.raises(FeatureChoiceError, match="batch API"):
        door(tmp_path, server, via="batch", retries=0).ask("double", requests(3))
    assert values(finish(asker, server, requests(3))) == doubles(3)
    assert sizes(server) == [3]


def test_a_batch_that_fails_whole_says_why_and_costs_nothing(tmp_path, server, asker):
    with pytest.raises(Paused):
        asker.ask("double", requests(3))
    server.finish_batches(failure=f"Enqueued token limit reached for {KEY}")
    with pytest.raises(FeatureChoiceError, match=r"token limit reached for \[hidden\]"):
        asker.ask("double", requests(3))
    assert asker.remaining() == 10
    assert values(finish(asker, server, requests(3))) == doubles(3)
    assert holds(tmp_path, KEY) == []


def test_answers_that_are_no_longer_wanted_are_kept(server, asker):
    with pytest.raises(Paused):
        asker.ask("double", requests(3))
    server.finish_batches()
    assert values(finish(asker, server, [request(7)])) == [14]
    assert values(asker.stored(requests(3))) == doubles(3)


def test_a_mostly_failing_batch_stops_the_run(server, asker):
    server.faults = lambda call: "shape"
    with pytest.raises(FeatureChoiceError, match="20 of 20 calls failed"):
        finish(asker, server, requests(20))
    assert sizes(server) == [20]


def test_a_rejected_request_ends_as_missing(server, asker):
    server.faults = only(1, "too long")
    assert values(finish(asker, server, requests(3))) == [0, None, 4]
    assert "maximum context length" in asker.failures["double"]["number 1"]


def test_a_model_without_schema_support_works(server, asker):
    server.faults = lambda call: "no schema" if "response_format" in call.body else None
    assert values(finish(asker, server, requests(3))) == doubles(3)


@pytest.mark.parametrize("model", ["hosted_vllm/scripted", "azure/scripted"])
def test_the_other_providers_work(model, server, asker):
    assert values(finish(asker, server, requests(2, model=model))) == doubles(2)


def test_a_provider_without_batches_is_named(asker):
    with pytest.raises(InputError, match="not with anthropic"):
        asker.ask("double", [request(1, "anthropic/some-model")])

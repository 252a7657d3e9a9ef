import asyncio
import threading
import time
from dataclasses import replace

import pytest

from featurechoice.errors import FeatureChoiceError, InputError
from featurechoice.llm import Door, Settings, provider
from featurechoice.llm.faults import CallError, Kind, retrying
from tests.asking import KEY, PRICE, door, double, doubles, first_try, holds, only, request, requests, values
from tests.loopback import Loopback, random_faults


@pytest.mark.parametrize("model", ["openai/scripted", "hosted_vllm/scripted", "Org/any-name"])
def test_a_lost_reply_is_retried_and_counted_as_possibly_billed(model, tmp_path):
    with Loopback(double, faults=lambda call: ["drop", "500", None][call.attempt]) as server:
        asker = door(tmp_path, server, price=PRICE)
        assert values(asker.ask("double", [request(2, model)])) == [4]
    usage = asker.usage()["double"]
    assert usage.calls == len(server.calls) == 3
    assert usage.cost < server.billed(PRICE) < usage.cost + usage.unconfirmed


def test_a_time_out_is_retried(tmp_path):
    with Loopback(double, faults=first_try("timeout")) as server:
        assert values(door(tmp_path, server, timeout=0.5).ask("double", [request(2)])) == [4]
    assert server.calls[0].fault == "timeout"


@pytest.mark.parametrize(
    "header, least, most", [(7, 7, 9), ("Fri, 01 Jan 2100 00:00:00 GMT", 600, 750), ("?", 0, 1)]
)
def test_retry_after_sets_the_wait(header, least, most, tmp_path, waits):
    with Loopback(double, faults=first_try("429"), retry_after=header) as server:
        door(tmp_path, server).ask("double", [request(2)])
    assert len(waits) == 1
    assert least <= waits[0] <= most


def test_the_wait_doubles_up_to_a_minute():
    def fail():
        raise CallError(Kind.PASSING, "")

    waits = []
    with pytest.raises(CallError):
        retrying(Settings(retries=9), waits.append)(fail)
    for wait, least in zip(waits, [0.5, 1, 2, 4, 8, 16, 32, 60, 60], strict=True):
        assert least <= wait <= 1.25 * least


@pytest.mark.parametrize("fault, words", [("401", "API key"), ("404", "does not exist"), ("quota", "quota")])
def test_a_hopeless_error_stops_at_once_in_one_line(fault, words, tmp_path):
    with Loopback(double, faults=lambda call: fault) as server, pytest.raises(FeatureChoiceError) as raised:
        door(tmp_path, server, concurrency=2).ask("double", requests(30))
    assert len(server.calls) <= 2
    assert words in str(raised.value)
    assert "\n" not in str(raised.value)


def test_a_model_of_no_provider_is_named(tmp_path):
    with pytest.raises(InputError, match="No provider is known for the model 'no-such-judge'"):
        Door(tmp_path).ask("double", [request(1, "no-such-judge")])


@pytest.mark.parametrize("fault", ["shape", "500", "too long"])
def test_mostly_failing_calls_stop_early_and_are_asked_again(fault, tmp_path):
    with Loopback(double, faults=lambda call: fault) as server:
        with pytest.raises(FeatureChoiceError, match=r"stopped, because \d+ of \d+ calls failed"):
            door(tmp_path, server, concurrency=4, retries=1).ask("double", requests(500))
        assert len(server.calls) <= 40
        server.faults = lambda call: None
        assert values(door(tmp_path, server).ask("double", requests(20))) == doubles(20)


def test_a_minority_of_faults_does_not_stop_a_run(tmp_path):
    with Loopback(double, faults=random_faults(0.25, ("429", "500", "drop", "empty", "shape"))) as server:
        answers = values(door(tmp_path, server).ask("double", requests(100)))
    assert sum(answer == right for answer, right in zip(answers, doubles(100), strict=True)) >= 99


def test_a_request_that_the_server_keeps_failing_is_missing_for_this_run_only(tmp_path):
    with Loopback(double, faults=only(1, "500")) as server:
        assert values(door(tmp_path, server, retries=2).ask("double", requests(3))) == [0, None, 4]
        assert len(server.calls) == 2 + 3
        server.faults = lambda call: None
        assert values(door(tmp_path, server).ask("double", requests(3))) == doubles(3)


def test_a_server_that_is_down_costs_nothing(tmp_path):
    with Loopback(double) as server:
        asker = door(tmp_path, server, price=PRICE, budget=1, retries=1)
    with pytest.raises(FeatureChoiceError, match="cannot connect to"):
        asker.ask("double", requests(2))
    assert asker.remaining() == 1


def test_a_model_without_schema_support_is_told_the_schema(tmp_path):
    with Loopback(
        double, faults=lambda call: "no schema" if "response_format" in call.body else None
    ) as server:
        assert values(door(tmp_path, server, concurrency=1).ask("double", requests(4))) == doubles(4)
    assert [call.fault for call in server.calls] == ["no schema", None, None, None, None]
    assert '"required":["value"]' in server.calls[-1].body["messages"][0]["content"]


@pytest.mark.parametrize("via", ["live", "batch"])
def test_a_text_too_long_is_named_before_any_call(via, tmp_path, monkeypatch):
    monkeypatch.setattr(provider, "listing", lambda model: {"max_input_tokens": 300})
    long = replace(request(9), messages=[{"role": "user", "content": "many words " * 300}])
    fits = replace(request(8), messages=[{"role": "user", "content": "many words " * 60}])
    with Loopback(double) as server, pytest.raises(InputError, match=r"model: number 9 \(\d+ tokens"):
        door(tmp_path, server, via=via).ask("double", [request(1), fits, long])
    assert not server.calls
    assert not server.files


@pytest.mark.parametrize("fault", ["401", "echo", None])
def test_a_key_that_the_server_echoes_is_hidden(fault, tmp_path, monkeypatch, capfd, caplog):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with Loopback(lambda messages: f"Bad key {KEY}", faults=lambda call: fault) as server:
        with pytest.raises(FeatureChoiceError, match="hidden") as raised:
            door(tmp_path, server, api_key=None, progress=True).ask("double", requests(8))
        assert server.calls[0].key == KEY
    assert KEY not in str(raised.getrepr(style="short")) + "".join(capfd.readouterr()) + caplog.text
    assert holds(tmp_path, KEY) == []


def test_no_more_calls_are_in_flight_than_asked(tmp_path):
    with Loopback(double, latency=0.05) as server:
        door(tmp_path, server, concurrency=3).ask("double", requests(12))
    assert server.most_in_flight <= 3


def test_calls_run_side_by_side_inside_a_running_event_loop(tmp_path, capfd):
    together = threading.Barrier(110, timeout=60)

    async def cell():
        return door(tmp_path, server, concurrency=110, progress=True).ask("[bold]stage", requests(110))

    with Loopback(lambda messages: (together.wait(), double(messages))[1]) as server:
        assert values(asyncio.run(cell())) == doubles(110)
    out, err = capfd.readouterr()
    assert out == ""
    assert "[bold]stage" in err
    assert "110/110" in err


def test_ctrl_c_while_a_worker_starts_keeps_its_answer(tmp_path, monkeypatch):
    arrived, start = threading.Event(), threading.Thread.start

    def interrupted(thread):
        start(thread)
        if threading.current_thread() is threading.main_thread():
            assert arrived.wait(60)
            raise KeyboardInterrupt

    with Loopback(lambda messages: (arrived.set(), time.sleep(0.2), double(messages))[2]) as server:
        with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
            patched.setattr(threading.Thread, "start", interrupted)
            door(tmp_path, server).ask("double", [request(2)])
        assert values(door(tmp_path, server).ask("double", [request(2)])) == [4]
    assert len(server.calls) == 1

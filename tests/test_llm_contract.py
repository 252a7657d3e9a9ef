"""What a door promises, whichever way the answers come."""

from dataclasses import replace

import pytest

from featurechoice.errors import InputError
from featurechoice.llm import Door, Settings
from tests.asking import (
    PRICE,
    Double,
    door,
    double,
    doubles,
    finish,
    first_try,
    only,
    request,
    requests,
    values,
)
from tests.loopback import INVALID, Loopback

pytestmark = pytest.mark.parametrize("via", ["live", "batch", "files"])


def test_answers_come_in_order_and_are_bought_once(via, tmp_path):
    with Loopback(double) as server:
        assert values(finish(door(tmp_path, server, via=via), server, requests(5))) == doubles(5)
        assert values(door(tmp_path, server, via=via).ask("again", requests(5))) == doubles(5)
        assert values(finish(door(tmp_path, server, via=via), server, requests(7))) == doubles(7)
    assert len(server.calls) == 7
    offline = Door(tmp_path, Settings(via="offline"))
    assert values(offline.ask("double", requests(7))) == doubles(7)
    assert values(offline.stored(requests(8))) == [*doubles(7), None]
    with pytest.raises(InputError, match="1 answers are not stored"):
        offline.ask("double", requests(8))


def test_only_equal_requests_share_an_answer(via, tmp_path):
    class Described(Double):
        """Twice the number."""

    base = request(1)
    prompt = [{"role": "system", "content": "Double it!"}, base.messages[1]]
    changes = [{"replicate": 1}, {"model": "openai/other"}, {"schema": Described}, {"messages": prompt}]
    asked = [base, replace(base, label="twin"), *(replace(base, **change) for change in changes)]
    with Loopback(double) as server:
        assert values(finish(door(tmp_path, server, via=via), server, asked)) == [2] * 6
        assert len(server.calls) == 5
        assert not any("temperature" in call.body for call in server.calls)
        finish(door(tmp_path, server, via=via, temperature=0), server, [base])
    assert [call.body["temperature"] for call in server.calls[5:]] == [0]


@pytest.mark.parametrize("fault", INVALID)
def test_an_invalid_answer_is_asked_again_with_the_reason(via, fault, tmp_path):
    with Loopback(double, faults=first_try(fault)) as server:
        assert values(finish(door(tmp_path, server, via=via), server, [request(4)])) == [8]
    reason = {"truncated": "cut off", "refusal": "refused", "shape": "value: Field required"}.get(
        fault, "empty"
    )
    assert [reason in call.body["messages"][-1]["content"] for call in server.calls] == [False, True]


def test_a_request_that_stays_invalid_is_missing_until_retried(via, tmp_path):
    with Loopback(double, faults=only(1, "refusal")) as server:
        for _ in range(2):
            asker = door(tmp_path, server, via=via)
            assert values(finish(asker, server, requests(3))) == [0, None, 4]
            assert asker.failures == {"double": {"number 1": "the model refused to answer"}}
            assert len(server.calls) == 2 + (5 if via == "live" else 3)
        server.faults = lambda call: None
        assert values(
            finish(door(tmp_path, server, via=via, retry_failed=True), server, requests(3))
        ) == doubles(3)


def test_a_failed_check_is_explained_to_the_model(via, tmp_path):
    def positive(answer):
        if answer.value <= 0:
            raise ValueError("the value must be positive")

    with Loopback(lambda messages: {"value": int("must be positive" in messages[-1]["content"])}) as server:
        assert values(finish(door(tmp_path, server, via=via), server, [request(0, check=positive)])) == [1]


@pytest.mark.parametrize("fault, calls", [("fenced", 2), ("500", 4), ("429", 4)])
def test_fences_are_read_and_server_errors_retried(via, fault, calls, tmp_path):
    with Loopback(double, faults=first_try(fault)) as server:
        assert values(finish(door(tmp_path, server, via=via), server, requests(2))) == doubles(2)
    assert len(server.calls) == calls


def test_usage_matches_the_bill_including_invalid_answers(via, tmp_path):
    with Loopback(double, faults=first_try("shape")) as server:
        asker = door(tmp_path, server, via=via, price=PRICE)
        finish(asker, server, requests(3))
    usage = asker.usage()["double"]
    assert (usage.calls, usage.answered, usage.invalid, usage.unconfirmed) == (6, 3, 3, 0)
    assert usage.input_tokens == sum(call.input_tokens for call in server.calls)
    assert usage.cost == pytest.approx(server.billed(PRICE))


def test_an_unknown_price_is_not_zero(via, tmp_path):
    with Loopback(double) as server:
        asker = door(tmp_path, server, via=via)
        assert asker.estimate("double", requests(2)).cost is None
        finish(asker, server, requests(2))
    assert asker.usage()["double"].cost is None

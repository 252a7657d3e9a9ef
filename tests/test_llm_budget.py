import math

import pytest

from featurechoice.errors import InputError
from featurechoice.llm import BudgetSpent, Door, Settings
from featurechoice.llm.prices import listed_rates, listing
from tests.asking import PRICE, door, double, doubles, finish, first_try, request, requests, values
from tests.loopback import MODEL, Loopback, random_faults

paid_routes = pytest.mark.parametrize("via", ["live", "batch"])


@paid_routes
def test_the_cap_holds_across_restarts_when_every_answer_runs_to_its_limit(via, tmp_path):
    with Loopback(double, faults=lambda call: "long", latency=0.02) as server:
        for budget in (0.05, 0.05, 0.1):
            with pytest.raises(BudgetSpent, match="Raise --budget") as raised:
                finish(door(tmp_path, server, via=via, price=PRICE, budget=budget), server, requests(20))
            assert 0.8 * budget < server.billed(PRICE) <= budget
            assert sum(answer is not None for answer in raised.value.answers) == len(server.calls)
        assert raised.value.exit_status == 3
        assert values(
            finish(door(tmp_path, server, via=via, price=PRICE, budget=1), server, requests(20))
        ) == doubles(20)
    assert len(server.calls) == 20


@paid_routes
def test_holds_are_given_back_so_a_small_budget_is_usable(via, tmp_path):
    with Loopback(double) as server:
        asker = door(tmp_path, server, via=via, price=PRICE, budget=0.03)  # Room to hold three calls.
        assert values(finish(asker, server, requests(12))) == doubles(12)
    assert asker.remaining() == pytest.approx(0.03 - server.billed(PRICE))


def test_lost_invalid_and_unmetered_calls_count_against_the_cap(tmp_path):
    with Loopback(double, faults=random_faults(0.4, ("drop", "shape", "no usage", "long"))) as server:
        asker = door(tmp_path, server, price=PRICE, budget=0.1)
        with pytest.raises(BudgetSpent):
            asker.ask("double", requests(200))
    assert server.billed(PRICE) <= 0.1 - asker.remaining() <= 0.1


@paid_routes
def test_the_reserve_pays_for_the_later_stage(via, tmp_path):
    with Loopback(double, faults=lambda call: "long") as server:
        asker = door(tmp_path, server, via=via, price=PRICE, budget=0.05)
        later = asker.project("later", MODEL, calls=3, input_tokens=60, output_tokens=10)
        with pytest.raises(BudgetSpent, match="kept for later stages"):
            finish(asker, server, requests(20), reserve=later.needed)
        assert asker.remaining() >= later.needed
        server.faults = lambda call: None
        assert values(finish(asker, server, requests(3, replicate=1))) == doubles(3)


def test_a_budget_needs_a_price_and_then_counts_earlier_calls(tmp_path):
    with Loopback(double) as server:
        with pytest.raises(InputError, match="--price openai/scripted="):
            door(tmp_path, server, budget=5).ask("double", requests(3))
        assert not server.calls
        door(tmp_path, server).ask("double", requests(3))
        asker = door(tmp_path, server, budget=5, price={MODEL: PRICE})
    assert 5 - asker.remaining() == pytest.approx(server.billed(PRICE))


def test_a_free_model_runs_on_no_money(tmp_path):
    with Loopback(double) as server:
        assert values(door(tmp_path, server, budget=0, price=(0, 0)).ask("double", requests(2))) == doubles(2)


def test_answers_are_limited_only_under_a_budget_and_more_loosely_once_cut_off(tmp_path):
    with Loopback(double, faults=first_try("truncated")) as server:
        door(tmp_path, server, budget=1, price=PRICE).ask("double", [request(1)])
        door(tmp_path, server, budget=math.inf).ask("double", [request(2)])
    assert [call.body.get("max_tokens") for call in server.calls] == [2048, 6144, None, None]


def test_an_estimate_counts_what_is_unanswered_and_touches_nothing(tmp_path):
    with Loopback(double) as server:
        asker = door(tmp_path / "run", server, price=PRICE)
        asked = requests(10, answer_tokens=3)
        estimate = asker.estimate("double", asked + asked)
        assert (estimate.calls, server.calls, list(tmp_path.iterdir())) == (10, [], [])
        asker.ask("double", asked)
    assert estimate.cost == pytest.approx(server.billed(PRICE), rel=0.05)
    assert asker.estimate("double", requests(12)).calls == 2


def test_listed_prices_are_used_and_batches_cost_less(tmp_path):
    listed = listing("gpt-4o-mini")
    live, batch = (
        Door(tmp_path, Settings(via=via)).project(
            "s", "openai/gpt-4o-mini", calls=2, input_tokens=500, output_tokens=50
        )
        for via in ("live", "batch")
    )
    assert live.cost == pytest.approx(
        1000 * listed["input_cost_per_token"] + 100 * listed["output_cost_per_token"]
    )
    assert 0 < batch.cost < live.cost
    assert listed_rates("hosted_vllm/gpt-4o-mini") is None

"""The cap belongs to the folder, and is kept at the prices that providers charge."""

import json
import math
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from featurechoice.errors import InputError
from featurechoice.llm import BudgetSpent, Door, Settings
from tests.asking import PRICE, completion, door, double, request, requests
from tests.loopback import Loopback, Replay


def test_the_cap_and_its_price_hold_for_later_doors_until_raised_or_lifted(tmp_path):
    with Loopback(double, faults=lambda call: "long") as server:
        early = door(tmp_path, server)
        door(tmp_path, server, budget=0.05, price=PRICE).ask("double", requests(2))
        for given, cap in ({}, 0.05), ({"budget": 0.1}, 0.1), ({}, 0.1):
            with pytest.raises(BudgetSpent):
                (door(tmp_path, server, **given) if given else early).ask("later", requests(30))
            assert 0.8 * cap < server.billed(PRICE) <= cap == Door(tmp_path).settings.budget
        with pytest.raises(InputError, match="price of openai/other is unknown"):
            door(tmp_path, server).ask("later", [request(1, "openai/other")])
        assert None not in door(tmp_path, server, budget=math.inf).ask("later", requests(30))
    assert Door(tmp_path).settings.budget is None
    assert sum(stage.cost for stage in Door(tmp_path).usage().values()) == pytest.approx(server.billed(PRICE))


def test_a_cap_that_only_the_summary_has_is_obeyed(tmp_path):
    calls = {"budget": 0.001, "price": {"openai/scripted": PRICE}}
    (tmp_path / "summary.json").write_text(json.dumps({"format_version": 1, "settings": {"calls": calls}}))
    with Loopback(double) as server, pytest.raises(BudgetSpent):
        door(tmp_path, server).ask("double", requests(2))
    assert not server.calls


def test_a_folder_cannot_make_a_listed_model_cheaper_or_earn_money(tmp_path):
    model = "openai/gpt-5.4-mini"
    with Loopback(double) as server:
        door(tmp_path, server, price=(0, 0)).ask("double", [request(1, model)])
        with closing(sqlite3.connect(tmp_path / "calls.sqlite")) as db, db:
            db.execute("UPDATE calls SET cost = -100")
        with pytest.raises(BudgetSpent):
            door(tmp_path, server, budget=0.001).ask("double", [request(2, model)])


def usage(prompt, answer, cached=0, written=0, reasoning=0):
    return {
        "prompt_tokens": prompt,
        "completion_tokens": answer,
        "total_tokens": prompt + answer,
        "prompt_tokens_details": {"cached_tokens": cached, "cache_write_tokens": written},
        "completion_tokens_details": {"reasoning_tokens": reasoning},
    }


@pytest.mark.parametrize(
    "model, price, reported, microdollars",
    [
        ("openai/gpt-5.6", None, usage(3000, 10, written=2000), 1000 * 5 + 2000 * 6.25 + 10 * 30),
        ("openai/gpt-5.6", None, usage(3000, 10, cached=2000), 1000 * 5 + 2000 * 0.5 + 10 * 30),
        ("openai/gpt-5.6", None, usage(300_000, 10, reasoning=5), 300_000 * 10 + 10 * 45),
        ("openai/gpt-5.6", (1, 6), usage(3000, 10, cached=1000, written=2000), 1000 * 0.1 + 2000 * 1.25 + 60),
        ("dashscope/qwen-turbo", None, usage(100, 1100, reasoning=1000), 100 * 0.05 + 100 * 0.2 + 1000 * 0.5),
        ("dashscope/qwen-flash", None, usage(300_000, 10), 300_000 * 0.25 + 10 * 2),
        ("openrouter/some/model", None, usage(100, 10) | {"cost": 0.002}, 2000),
        ("mine", (1, 4), usage(100, 10, reasoning=500) | {"total_tokens": 610}, 100 + 510 * 4),
    ],
)
def test_a_call_costs_what_the_provider_charges(model, price, reported, microdollars, tmp_path, monkeypatch):
    with Replay(lambda seen: completion({"value": 2}, reported) if seen.method == "POST" else None) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        asker = door(tmp_path, server, price=price, api_base=None if "gpt" in model else server.url)
        asker.ask("double", [request(1, model)])
    assert asker.usage()["double"].cost == pytest.approx(microdollars / 1e6)


def test_the_cap_holds_when_every_byte_is_a_token_written_to_the_cache(tmp_path):
    bill = []

    def reply(seen):
        if seen.method == "POST":
            prompt = sum(len(message["content"]) for message in seen.body["messages"])
            answer = seen.body["max_completion_tokens"]
            bill.append((prompt * 6.25 + answer * 30) / 1e6)
            return completion({"value": 2}, usage(prompt, answer, written=prompt))

    long = [{"role": "user", "content": "x" * 40_000}]
    asked = [replace(request(n, "openai/gpt-5.6"), messages=long, replicate=n) for n in range(30)]
    with Replay(reply) as server, pytest.raises(BudgetSpent):
        door(tmp_path, server, budget=5).ask("double", asked)
    assert 4.6 < sum(bill) <= 5


def test_a_server_that_reasons_past_the_limit_is_held_to_what_it_was_seen_to_charge(tmp_path):
    with Replay(lambda seen: completion({"value": 2}, usage(50, 25_000))) as server:
        for _ in range(2):
            with pytest.raises(BudgetSpent):
                door(tmp_path, server, budget=0.45, price=PRICE, concurrency=1).ask("double", requests(9))
    assert len(server.posts) == 4


def test_an_estimate_prices_each_call_in_its_own_tier(tmp_path):
    asker = Door(tmp_path, Settings())
    many = asker.project("s", "gemini/gemini-2.5-pro", calls=1000, input_tokens=1000, output_tokens=0)
    one = asker.project("s", "gemini/gemini-2.5-pro", calls=1, input_tokens=1_000_000, output_tokens=0)
    assert (many.cost, one.cost) == pytest.approx((1.25, 2.5))


def test_a_regional_address_costs_more(tmp_path):
    asker = Door(tmp_path, Settings(api_base="https://eu.api.openai.com/v1"))
    estimate = asker.project("s", "openai/gpt-5.4-mini", calls=1000, input_tokens=1000, output_tokens=0)
    assert estimate.cost == pytest.approx(0.75 * 1.1)

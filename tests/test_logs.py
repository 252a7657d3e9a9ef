import gzip
import json

import pandas as pd
import pytest

import featurechoice as fc
from featurechoice.data.logs.reading import read_log
from tests.conftest import shared


def choices(log):
    """Per comparison: the texts in the order of the record, and the winner's."""
    texts = log.items.set_index("id")["text"]
    return [
        (texts[r.first], texts[r.second], "tie" if r.overall == "tie" else texts[getattr(r, r.overall)])
        for r in log.records
    ]


def alpaca(preference, question="Why?", **more):
    answers = {"output_1": "base", "generator_1": "old", "output_2": "tuned", "generator_2": "new"}
    return {"instruction": question, **answers, "preference": preference, **more}


def chat(*texts):
    return [{"role": ("user", "assistant")[turn % 2], "content": text} for turn, text in enumerate(texts)]


def test_alpaca_eval_is_put_in_the_order_that_the_judge_saw():
    shown = {"referenced_models": {"m": "output_2"}, "raw_completion": {"concise_explanation": "M is terse."}}
    log = read_log([alpaca(1.0, **shown)])
    assert choices(log) == [("tuned", "base", "base")]
    assert log.records[0].reason.endswith('shown second "M".) M is terse.')
    assert log.items[["system", "prompt"]].to_numpy().tolist() == [["new", "Why?"], ["old", "Why?"]]


def test_an_unknown_order_is_drawn_by_lot_and_keeps_the_winner():
    log = read_log([alpaca(1.9, f"Question {n}") for n in range(200)] + [alpaca(1.5), alpaca(0)])
    found = pd.DataFrame(choices(log))
    assert list(found[2]) == ["tuned"] * 200 + ["tie"] * 2
    assert 0.4 < (found[0] == "base").mean() < 0.6
    assert {record.x_order_known for record in log.records} == {0}


def test_mt_bench_names_both_winners_by_model():
    answer = "[The Start of Assistant {0}'s Answer]\n{1}\n[The End of Assistant {0}'s Answer]"
    dialogue = (
        "<|The Start of Assistant {0}'s Conversation with User|>\n\n### User:\nWhy?\n\n### Assistant {0}:\n"
        "{1}\n\n### User:\nSure?\n\n### Assistant {0}:\n{1}!\n\n"
        "<|The End of Assistant {0}'s Conversation with User|>"
    )
    one_turn = "\n\n".join(["[User Question]\nWhy?", answer.format(*"Ax"), answer.format(*"By")])
    two_turns = "\n\n".join([dialogue.format(*"Ax"), dialogue.format(*"By")])
    row = {"question_id": 1, "model_1": "p", "model_2": "q", "g1_winner": "model_1", "judge": ["gpt-4", "v2"]}
    rows = [
        row | {"turn": 1, "g1_user_prompt": one_turn, "g2_winner": "model_1"},
        row | {"turn": 2, "g1_user_prompt": two_turns, "g2_winner": "error"},
    ]
    with pytest.warns(fc.FeatureChoiceWarning, match="1 of 4 comparisons have no verdict"):
        log = read_log(rows)
    x, y = (f"{text}\n\n[Turn 2]\n{text}!" for text in "xy")
    assert choices(log) == [("x", "y", "x"), ("y", "x", "x"), (x, y, x)]
    assert {record.judge for record in log.records} == {"gpt-4"}


@pytest.mark.parametrize("name", ["log.jsonl", "log.jsonl.gz", "log.json.gz", "log.parquet", "log.csv.gz"])
def test_arena_battles_are_the_same_in_every_form(tmp_path, name):
    sides = {
        "model_a": "p",
        "model_b": "q",
        "conversation_a": chat("Hi", "é"),
        "conversation_b": chat("Hi", "y"),
    }
    rows, path = [sides | {"winner": winner} for winner in ("model_b", "tie (bothbad)")], tmp_path / name
    if ".json" in name:
        text = "\n".join(map(json.dumps, rows)) if ".jsonl" in name else json.dumps(rows)
        path.write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    elif ".csv" in name:
        pd.DataFrame(rows).map(lambda cell: cell if isinstance(cell, str) else json.dumps(cell)).to_csv(path)
    else:
        pd.DataFrame(rows).to_parquet(path)
    log = read_log(path)
    assert choices(log) == [("é", "y", "y"), ("é", "y", "tie")]
    assert set(log.items["prompt"]) == {"Hi"}


@pytest.mark.parametrize(
    ("row", "prompt"),
    [
        ({"prompt": "Why?", "chosen": "Yes, so", "rejected": "Yes"}, "Why?"),
        ({"chosen": chat("Why?", "Yes, so"), "rejected": chat("Why?", "Yes")}, "Why?"),
        (
            {
                "chosen": "\n\nHuman: Why?\n\nAssistant: Yes, so",
                "rejected": "\n\nHuman: Why?\n\nAssistant: Yes",
            },
            "Human: Why?",
        ),
    ],
)
def test_a_preference_set_gives_up_its_prompt(row, prompt):
    log = read_log([row])
    ((*texts, winner),) = choices(log)
    assert (sorted(texts), winner, set(log.items["prompt"])) == (["Yes", "Yes, so"], "Yes, so", {prompt})


def test_two_answers_of_one_system_stay_apart():
    log = read_log([alpaca(1.0), alpaca(1.0) | {"output_2": "tuned again"}])
    assert sorted(log.items["text"]) == ["base", "tuned", "tuned again"]


@pytest.mark.parametrize(
    ("first", "second", "systems"),
    [("q{}-old", "q{}-new", {"old", "new"}), ("q{}-a", "q{}-b", None), ("t{}0", "t{}1", None)],
)
def test_systems_are_read_from_ids_but_positions_are_not(first, second, systems):
    log = read_log(
        [{"first": first.format(n), "second": second.format(n), "winner": "first"} for n in range(9)]
    )
    assert systems == (None if log.items is None else set(log.items["system"]))


def test_the_users_items_add_to_the_log():
    rows = [{"first": "a", "second": "b", "winner": "first", "question": 7, "first_system": "p"}]
    items = read_log(rows, pd.DataFrame({"id": ["b", "a"], "text": ["y", "x"], "model": ["q", None]})).items
    assert items[["id", "text", "system", "prompt"]].to_numpy().tolist() == [[*"byq7"], [*"axp7"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"left": 1, "right": 2}', "no known layout.*left, right.*AlpacaEval.*MT-Bench.*Arena.*chosen"),
        (b'{"model_a": "p", "model_b": "q", "winner": "p"}', "log.jsonl.gz, row 1: 'winner' is 'p'"),
        (json.dumps(alpaca(7)).encode(), "row 1: 'preference' is '7'"),
        (b'{"chosen": "x", "rejected": "y"}\n{"chosen": "x"}', "row 2: 'rejected' is missing"),
        (b'{"first": "a", "second": "b"}', "overall choice"),
        (b"{broken", "log.jsonl.gz, line 1"),
    ],
)
def test_a_bad_log_is_refused_by_place_and_cause(tmp_path, content, message):
    (tmp_path / "log.jsonl.gz").write_bytes(gzip.compress(content))
    with pytest.raises(fc.InputError, match=f"(?s){message}"):
        read_log(tmp_path / "log.jsonl.gz")


def test_a_cut_archive_is_refused(tmp_path):
    (tmp_path / "log.gz").write_bytes(gzip.compress(json.dumps(alpaca(1)).encode())[:-12])
    with pytest.raises(fc.InputError, match="cut short"):
        read_log(tmp_path / "log.gz")


def test_the_published_alpaca_eval_log_has_its_known_shares():
    log = read_log(shared("public/judge_logs/alpacaeval_cot_annotations.json"))
    system = log.items.set_index("id")["system"]
    winners = [system[getattr(r, r.overall)] for r in log.records if r.overall != "tie"]
    assert winners.count("gpt4_1106_preview") == 133
    assert sum(record.overall == "first" for record in log.records) == 85

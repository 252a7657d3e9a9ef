"""Answers are read however they are wrapped, and never when part of the answer or the prompt is missing."""

import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from featurechoice.llm import Request
from featurechoice.llm.truncation import prompt_was_cut
from tests.asking import completion, door, double, finish, holds, request, values
from tests.loopback import Loopback, Replay


class Remark(BaseModel):
    evidence: str


class Remarks(BaseModel):
    differences: list[Remark] = []


def read(content):
    return [remark.evidence for remark in Request([], Remarks, "m").read(content).differences]


BEFORE = [
    "",
    '<think>Maybe {"differences": []}? No.</think>\n',
    'Maybe {"differences": []}? No.\n</think>\n\n',
    '<thinking>\n{"differences": [\nno, again</thinking>',
    'analysis\n{"differences": []}\nassistantfinal',
    "The first writes x^{2}.\n",
    "An open { brace, and [1].\n",
    'The form is {"differences": [ and so on.\n',
    'A draft:\n{"differences": []}\nFinal:\n```json\n',
    '{"type": "object", "properties": {"differences": {"type": "array"}}}\n',
    "Sure! Here it is: ",
]
AFTER = ["", "\n```", "\nNote the set {a, b}.", "\n\nHope that helps :-}", '\n{"confidence": 0.9}']
evidence = st.lists(st.text('ab "\\{}[]:,\n`</think>é'), min_size=1, max_size=3)


def answer_with(texts, indent=None):
    return json.dumps({"differences": [{"evidence": text} for text in texts]}, indent=indent)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.sampled_from(BEFORE), evidence, st.sampled_from([None, 2]), st.sampled_from(AFTER))
def test_the_answer_is_read_in_any_wrapping(before, texts, indent, after):
    assert read(before + answer_with(texts, indent) + after) == texts


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.sampled_from(BEFORE), evidence, st.sampled_from([None, 0, 2]))
def test_an_answer_cut_at_any_point_is_never_accepted(before, texts, indent):
    whole = answer_with(texts, indent)
    for end in range(1, len(whole)):
        with pytest.raises(ValueError, match=r"answer|differences"):
            read(before + whole[:end])


@pytest.mark.parametrize(
    "content, expected",
    [
        ('{"differences": [{"evidence": "says "hello" twice"}]}', 'says "hello" twice'),
        ('{"differences": [{"evidence": "a 5" nail"}]}', 'a 5" nail'),
        ('{"differences": [{"evidence": "two\nlines"}]}', "two\nlines"),
        (r'{"differences": [{"evidence": "writes \(x^{2}\)"}]}', r"writes \(x^{2}\)"),
        ("{'differences': [{'evidence': 'a } b'},],}", "a } b"),
        ('{differences: [{evidence: "x"}] // all\n}', "x"),
        ('{"answer": {"differences": [{"evidence": "x"}]}}', "x"),
        ('[{"differences": [{"evidence": "x"}]}]', "x"),
        (json.dumps(answer_with(["x"])), "x"),
        (answer_with(["x"]) + '\nOtherwise I would say {"differences": []}.', "x"),
        ("Here: " + answer_with(["it prints </think> first"]), "it prints </think> first"),
    ],
)
def test_almost_json_is_mended(content, expected):
    assert read(content) == [expected]


@pytest.mark.parametrize("first", ['a 5" nail', 'says "no", then leaves', '"Hi," she said', 'ends "so"'])
@pytest.mark.parametrize("comma", [",", ""])
def test_an_unescaped_quotation_swallows_no_later_entry(first, comma):
    assert read(f'{{"differences": [{{"evidence": "{first}"{comma} "x": "y"}}, {{"evidence": "b"}}]}}') == [
        first,
        "b",
    ]


def test_a_draft_in_unfinished_thinking_is_no_answer():
    with pytest.raises(ValueError, match="cut off"):
        read('<think>Perhaps\n{"differences": []}\nbut')


@pytest.mark.parametrize(
    "model", ["mine", "mistral/magistral-medium-latest", "cerebras/x", "openrouter/a/b", "azure/x"]
)
def test_content_in_typed_parts_is_read_without_its_thinking(model, tmp_path):
    parts = [
        {"type": "thinking", "thinking": [{"type": "text", "text": '{"value": 1}'}]},
        {"type": "text", "text": '{"value": 6}'},
    ]
    with Replay(lambda seen: completion(parts)) as server:
        assert values(door(tmp_path, server).ask("double", [request(3, model)])) == [6]
    assert len(server.posts) == 1


def long_request(n, text):
    return replace(request(n), messages=[{"role": "user", "content": f"number {n} {text}"}], about=[f"t{n}"])


@pytest.mark.parametrize("via", ["live", "batch", "files"])
@pytest.mark.parametrize("context", [700, 2048])
def test_an_answer_to_a_cut_prompt_is_never_stored_and_its_text_is_named(via, context, tmp_path):
    class Cutting(Loopback):
        def complete(self, body, key=""):
            call, status, reply = super().complete(body, key)
            usage = reply["usage"]
            usage["prompt_tokens"] = min(usage["prompt_tokens"], context)
            usage["total_tokens"] = usage["prompt_tokens"] + usage["completion_tokens"]
            return call, status, reply

    asked = [request(1), long_request(4321, "The essay goes on and on. " * 350)]
    with Cutting(double) as server:
        asker = door(tmp_path, server, via=via)
        assert values(finish(asker, server, asked)) == [2, None]
    assert len(server.calls) == 3
    assert "text at fault: t4321" in asker.describe_failures("double")
    assert not any(name.startswith("calls") for name in holds(tmp_path, "8642"))


def test_a_true_count_that_happens_to_be_round_costs_one_more_call(tmp_path):
    def reply(seen):
        tokens = 2048 + 30 * ("rejected" in str(seen.body))
        return completion({"value": 2}, {"prompt_tokens": tokens, "completion_tokens": 5})

    with Replay(reply) as server:
        assert values(door(tmp_path, server).ask("double", [long_request(1, "longer words " * 700)])) == [2]
    assert len(server.posts) == 2


@pytest.mark.parametrize(
    "unit, tokens", [("internationalization ", 1), ("=" * 64, 1), (" " * 80 + "x", 2), ("我们今天", 2)]
)
def test_text_that_packs_into_few_tokens_is_not_taken_for_cut(unit, tokens):
    assert not prompt_was_cut(long_request(1, unit * 900), 900 * tokens + 50)

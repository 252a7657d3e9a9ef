from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy.sparse.csgraph import connected_components

from featurechoice.errors import InputError
from featurechoice.stages import plan
from featurechoice.stages.plan import further_pairs, groups_of, plan_pairs


def names(count):
    return [f"i{number:03}" for number in range(count)]


def components(pairs, ids):
    linked = np.zeros((len(ids), len(ids)))
    for first, second in pairs:
        linked[ids.index(first), ids.index(second)] = 1
    return connected_components(linked, directed=False)[0]


@pytest.mark.parametrize("count", [2, 3, 4, 5, 7, 13, 14, 41, 200])
def test_designs_are_connected_even_balanced_and_nested(count):
    ids, earlier = names(count), set()
    for degree in range(2, 14):
        pairs = plan_pairs([ids], degree)
        seen, first = Counter(item for pair in pairs for item in pair), Counter(pair[0] for pair in pairs)
        assert len(set(map(frozenset, pairs))) == len(pairs)
        assert abs(2 * len(pairs) - count * min(degree, count - 1)) <= 1
        assert max(seen.values()) - min(seen[item] for item in ids) <= 1
        assert all(abs(2 * first[item] - seen[item]) <= 2 for item in ids)
        assert components(pairs, ids) == 1
        assert earlier <= set(pairs)
        earlier = set(pairs)


def test_the_seed_decides_and_the_order_of_rows_does_not():
    items = pd.DataFrame({"id": names(30)})
    pairs = plan_pairs(groups_of(items, None), 4, seed=1)
    assert pairs == plan_pairs(groups_of(items[::-1], None), 4, seed=1)
    assert pairs != plan_pairs(groups_of(items, None), 4, seed=2)


def test_within_pairs_only_inside_a_group():
    items = pd.DataFrame({"id": names(21), "topic": ["a"] * 10 + ["b"] * 10 + ["alone"]})
    topic = dict(zip(items["id"], items["topic"], strict=True))
    pairs = plan_pairs(groups_of(items, "topic"), 4)
    assert len(pairs) == 40
    assert all(topic[first] == topic[second] for first, second in pairs)
    with pytest.raises(InputError, match="'subject'"):
        groups_of(items, "subject")
    with pytest.raises(InputError, match="'i020' has no value"):
        groups_of(items.replace("alone", None), "topic")


@pytest.mark.parametrize("added", [1, 5, 60])
def test_added_items_keep_the_old_pairs_and_join_them(added):
    ids, old = names(30 + added), plan_pairs([names(30)], 6)
    pairs = plan_pairs([ids], 6, earlier=old)
    assert pairs[: len(old)] == old
    assert len(set(map(frozenset, pairs))) == len(pairs) <= len(old) + 6 * added
    assert min(Counter(item for pair in pairs for item in pair).values()) == 6
    assert components(pairs, ids) == 1
    assert plan_pairs([ids], 6, earlier=pairs) == pairs


def test_further_pairs_repeat_none():
    used = plan_pairs([names(50)], 6)
    more = further_pairs([names(50)], 50, "again", used)
    assert len(more) >= 40
    assert not set(map(frozenset, more)) & set(map(frozenset, used))


def test_the_work_of_doubling_a_run_is_linear_in_its_size(monkeypatch):
    looks, degree = Counter(), plan._Graph.degree
    for count in (200, 800):
        monkeypatch.setattr(plan._Graph, "degree", lambda *args, n=count: looks.update([n]) or degree(*args))
        plan_pairs([names(2 * count)], 6, earlier=plan_pairs([names(count)], 6))
    assert looks[800] < 4.5 * looks[200]


def test_neither_of_two_answers_to_a_prompt_is_always_shown_first():
    pairs = plan_pairs([[f"{prompt}:base", f"{prompt}:tuned"] for prompt in range(200)], 12)
    assert 80 < sum(first.endswith("base") for first, _ in pairs) < 120

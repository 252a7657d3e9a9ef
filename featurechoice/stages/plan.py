"""Which pairs to compare.

The design is a stack of random cycles through all the items, with no edge used twice. One cycle connects
everything, adds two to every degree, and shows each item first once and second once. Half a cycle gives an
odd degree. The stack does not depend on the degree, so a higher degree keeps the pairs of a lower one.
"""

import heapq
import random
from collections import Counter
from collections.abc import Iterable, Sequence

import pandas as pd

from featurechoice.errors import InputError

Pair = tuple[str, str]


class _Graph:
    """The pairs so far, with who has met whom and how often each item came first rather than second."""

    def __init__(self, ids: Iterable[str], pairs: Iterable[Pair] = ()) -> None:
        self.pairs: list[Pair] = []
        self.met: dict[str, set[str]] = {item: set() for item in ids}
        self.lead: Counter[str] = Counter()
        for pair in pairs:
            self.add(*pair)

    def add(self, first: str, second: str) -> None:
        self.pairs.append((first, second))
        self.met[first].add(second)
        self.met[second].add(first)
        self.lead[first] += 1
        self.lead[second] -= 1

    def degree(self, item: str) -> int:
        return len(self.met[item])

    def raise_to(self, degree: int, items: Sequence[str], partners: Sequence[str]) -> None:
        """Give each of `items` that is below `degree` one more pair, with the least used partner."""
        queue = sorted((self.degree(other), place, other) for place, other in enumerate(partners))
        for item in items:
            if self.degree(item) < degree and (other := self._least_used(queue, item)) is not None:
                self.add(*sorted((item, other), key=self.lead.__getitem__))

    def _least_used(self, queue: list[tuple[int, int, str]], item: str) -> str | None:
        """The first in the heap whom `item` has not met. An entry's degree is updated when it comes up."""
        passed, found = [], None
        while queue and found is None:
            degree, place, other = queue[0]
            if degree < self.degree(other):
                heapq.heapreplace(queue, (self.degree(other), place, other))
            elif other == item or other in self.met[item]:
                passed.append(heapq.heappop(queue))
            else:
                found = other
        for entry in passed:
            heapq.heappush(queue, entry)
        return found


def groups_of(items: pd.DataFrame, within: str | None) -> list[list[str]]:
    """The ids that may be paired with one another, in an order that ignores the order of the rows."""
    if within is None:
        return [sorted(items["id"])]
    if within not in items.columns:
        raise InputError(f"--within names {within!r}, but the items' columns are {list(items.columns)}.")
    if len(blank := items.loc[items[within].isna() | (items[within] == ""), "id"]):
        raise InputError(f"Item {blank.iloc[0]!r} has no value in {within!r}. Fill it in, or drop --within.")
    return sorted(sorted(group) for _, group in items.groupby(within)["id"])


def plan_pairs(
    groups: Sequence[Sequence[str]], degree: int, seed: int | str = 0, earlier: Sequence[Pair] = ()
) -> list[Pair]:
    """Pairs inside each group, `degree` per item. `earlier` pairs are kept when the items have changed."""
    pairs = []
    group_of = {item: number for number, group in enumerate(groups) for item in group}
    kept: list[list[Pair]] = [[] for _ in groups]
    for first, second in earlier:
        if first in group_of and group_of[first] == group_of.get(second):
            kept[group_of[first]].append((first, second))
    for group, old in zip(groups, kept, strict=True):
        fresh = _design(group, degree, random.Random(f"{seed} {group[0]}"))
        same_design = set(old) <= set(fresh) or set(fresh) <= set(old)
        pairs += fresh if same_design else _extend(old, group, degree, random.Random(seed))
    return pairs


def further_pairs(groups: Sequence[Sequence[str]], count: int, seed: str, used: Iterable[Pair]) -> list[Pair]:
    """About `count` more random pairs, which repeat none in `used` unless the items are too few for that."""
    degree = max(2, -(-2 * count // sum(map(len, groups))))
    taken = set(map(frozenset, used))
    pairs = plan_pairs(groups, degree, seed)
    unused = [pair for pair in pairs if frozenset(pair) not in taken]
    return (unused if 2 * len(unused) >= len(pairs) else pairs)[:count]


def _design(ids: Sequence[str], degree: int, rng: random.Random) -> list[Pair]:
    graph = _Graph(ids)
    degree = min(degree, len(ids) - 1)
    reached = 0
    while reached < degree and (cycle := _cycle(graph, rng)):
        edges = list(zip(cycle, cycle[1:] + cycle[:1], strict=True))
        matching = edges[0 : len(edges) - 1 : 2]
        rest = edges[1::2] + edges[-1:] * (len(edges) % 2)
        for edge in matching + (rest if reached + 1 < degree else []):
            graph.add(*edge)
        reached += 2
    shuffled = rng.sample(ids, len(ids))  # Sorted ids would show the same system first for every prompt.
    for level in range(reached + 1, degree + 1):  # Nearly every pair is taken, and no cycle is left.
        graph.raise_to(level, shuffled, shuffled)
    return graph.pairs


def _cycle(graph: _Graph, rng: random.Random) -> list[str] | None:
    """A cycle through all items on unused edges: shuffle, then reverse stretches to undo the clashes."""
    order = list(graph.met)
    if len(order) - 1 - graph.degree(order[0]) < 2:
        return None
    rng.shuffle(order)
    for _ in range(200 + 20 * graph.degree(order[0]) ** 2):
        clash = next((i for i in range(len(order)) if order[i] in graph.met[order[i - 1]]), None)
        if clash is None:
            return order
        order = order[clash:] + order[:clash]
        if rng.random() < 0.5:
            order.reverse()
        end = rng.choice([i for i in range(1, len(order) - 1) if order[i] not in graph.met[order[-1]]])
        order[: end + 1] = order[end::-1]
    return None


def _extend(old: Sequence[Pair], ids: Sequence[str], degree: int, rng: random.Random) -> list[Pair]:
    """Top up an existing design. Newcomers meet old items first, which puts them on the same scale."""
    graph = _Graph(ids, old)
    veterans = [item for item in ids if graph.degree(item)]
    for level in range(1, degree + 1):
        partners = veterans if level <= 2 else ids
        if any(graph.degree(item) < level for item in ids):
            graph.raise_to(level, ids, rng.sample(partners, len(partners)))
    return graph.pairs

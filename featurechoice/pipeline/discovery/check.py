"""Check the ratings: comparisons asked by name, and a second rating of the same few texts."""

import random
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from featurechoice.pipeline.discovery.design import CHECKED_TEXTS, MOST_TARGETED_PAIRS, pairs_to_check
from featurechoice.pipeline.discovery.ratings import RunRatings
from featurechoice.pipeline.discovery.rubric import RunRubric, holders
from featurechoice.pipeline.discovery.state import FURTHER, Discovery, present_names
from featurechoice.stages.author import Candidate, Note
from featurechoice.stages.plan import Pair, further_pairs, groups_of

SPENT = "allowance spent"
_SUSPECTS = "texts with the late features"
_MOST_ASKED = 40  # Features in one comparison.
_RARE = 0.15  # A random sample for the check would hold four texts with such a feature, or fewer.


def allowance_left(run: Discovery) -> int:
    return max(run.design.allowance_for(len(run.texts)) - run.folder.decisions.get(SPENT, 0), 0)


def spending(run: Discovery, calls: int) -> dict[str, int]:
    """The decision that takes calls from the allowance."""
    return {SPENT: run.folder.decisions.get(SPENT, 0) + calls}


def suspects(joining: Sequence[Candidate], notes: Sequence[Note]) -> dict[str, Any]:
    """The decision that remembers texts with each late feature, which are not rated on it yet."""
    return {_SUSPECTS: [{"items": holders(candidate, notes)[:3]} for candidate in joining]}


def plan(run: Discovery, rubric: RunRubric, ratings: RunRatings) -> None:
    """Plan the check of the features that have had none."""
    codebook, sets = run.codebook, run.folder.decisions.get(FURTHER, [])
    asked = [name for one in sets if one["stage"] == "check" for name in one["kind"]["features"]]
    checked = present_names(asked, codebook)
    if not (new := [name for name in codebook.features if name not in checked]):
        return
    groups, seed = (
        run.groups(min(CHECKED_TEXTS, run.plan.sample), degree=4),
        f"{run.design.seed} {len(asked)}",
    )
    sample, used = [item for group in groups for item in group], [(r.first, r.second) for r in run.records]
    pairs = further_pairs(groups, pairs_to_check(len(sample)), seed, used)
    rare = _with_rare_features(run, ratings.table(rubric.guides).reindex(columns=["id", *new]))
    targeted = _against_others(run, rare, seed)
    planned = []
    for start in range(0, len(new), _MOST_ASKED):
        kind = asking({name: codebook.descriptions[name] for name in new[start : start + _MOST_ASKED]})
        planned += [(pairs, kind), (targeted, kind | {"round": "targeted"})]
    repeats = ratings.lacking(dict.fromkeys([*sample, *rare]), rubric.to_rate, 1, "check")
    run.decide(run.with_comparisons("check", *planned) | ratings.with_sheets(repeats) | {_SUSPECTS: []})


def asking(features: Mapping[str, str]) -> dict[str, Any]:
    """The keywords of a comparison on these features. It gets their descriptions and not their guides, so
    that it can contradict a guide that raters misread."""
    return {"mode": "asked", "features": features, "choose": True}


def _with_rare_features(run: Discovery, ratings: pd.DataFrame) -> list[str]:
    """Texts that have a rare or a late feature, taken from each feature in turn."""
    lists = [one["items"] for one in run.folder.decisions.get(_SUSPECTS, [])]
    for _, marks in ratings.drop_duplicates("id").set_index("id").items():
        apart = (marks.dropna() - marks.median()).abs().sort_values(ascending=False, kind="stable")
        if len(apart) and (apart > 1).mean() < _RARE:
            lists.append(list(apart[apart > 1].index[:3]))
    turns = (items[turn] for turn in range(3) for items in lists if turn < len(items))
    allowed = {item for group in run.groups(run.plan.sample) for item in group}
    return [item for item in dict.fromkeys(turns) if item in allowed][:MOST_TARGETED_PAIRS]


def _against_others(run: Discovery, items: Sequence[str], seed: str) -> list[Pair]:
    """Each item against a random other one, shown first and second in turn."""
    rng = random.Random(seed)
    pairs: list[Pair] = []
    groups = run.groups(run.plan.sample) if run.design.sample else groups_of(run.items, run.design.within)
    for item in items:
        if others := [other for group in groups if item in group for other in group if other != item]:
            other = rng.choice(others)
            pairs.append((item, other) if len(pairs) % 2 else (other, item))
    return pairs

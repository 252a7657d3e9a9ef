"""Group the judge's phrases on this machine, by their words and by the winners that they pick.

A phrase placed by its own verdict would agree with its feature by construction, and pure noise would pass
the screen. So the grouping is done once per fold of the comparisons, from the verdicts of the other folds.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from featurechoice.data.cells import fold_case
from featurechoice.data.codebook import FOLDS, Codebook, Entry, fold_of
from featurechoice.data.limits import MAX_PHRASES, check_limit
from featurechoice.data.rationales import Rationale, phrase_counts
from featurechoice.errors import InputError
from featurechoice.stages.group_local_merging import Units, merge
from featurechoice.stages.group_local_words import Wordings, wordings

_MOST_ITEMS = 3000  # whose verdicts inform the grouping

Placing = tuple[tuple[int, int], ...]  # a phrase's features, each as the phrase that names it, with signs


def group_locally(rationales: Sequence[Rationale]) -> Codebook:
    """A codebook that places every phrase. A phrase on which the folds differ has rows for each fold."""
    counts = phrase_counts(rationales)
    if not counts:
        raise InputError("The rationales name no difference, so there is nothing to group.")
    check_limit(len(counts), MAX_PHRASES, "Distinct phrases", "Use a sample of the comparisons.")
    phrases = sorted(counts, key=lambda phrase: (-counts[phrase], len(phrase), phrase))
    mentions = np.array([counts[phrase] for phrase in phrases])
    table = pd.DataFrame(_mentions(rationales), columns=["said", "winner", "loser", "fold"])
    table["phrase"] = pd.Index(phrases).get_indexer(table["said"].map(fold_case))
    spellings = table.groupby(["phrase", "said"]).size().sort_values(kind="stable").index
    names = {p: said[0].upper() + said[1:] for p, said in spellings}

    with threadpool_limits(1):  # Thousands of small products: more threads only wait for one another.
        words, outcomes = wordings(phrases, mentions), _outcomes(table)
        placings = {f: _place(words, mentions, outcomes[outcomes["fold"] != f]) for f in range(1, FOLDS + 1)}
    by_phrase: dict[int, dict[int, Placing]] = defaultdict(dict)
    for p, fold in sorted(set(zip(table["phrase"], table["fold"], strict=True))):
        by_phrase[p][fold] = placings[fold][p]
    entries = []
    for p, by_fold in by_phrase.items():
        rows = by_fold if len(set(by_fold.values())) > 1 else {0: by_fold[min(by_fold)]}
        entries += [
            Entry(phrases[p], names[head], sign, f) for f, found in rows.items() for head, sign in found
        ]
    return Codebook.build(entries, _descriptions(entries))


def _mentions(rationales: Sequence[Rationale]) -> Iterator[tuple[str, str, str, int]]:
    for record in rationales:
        pair, fold = (record.first, record.second), fold_of(record.first, record.second)
        said = [*(record.differences or ()), *(record.stated or ())]
        for difference in said if record.mode != "asked" else ():
            if difference.feature:
                winner, loser = pair if difference.winner == "first" else pair[::-1]
                yield difference.feature, winner, loser, fold


def _outcomes(mentions: pd.DataFrame) -> pd.DataFrame:
    """Each mention twice: a win for one item and a loss for the other."""
    both = mentions.melt(["phrase", "fold"], ["winner", "loser"], var_name="side", value_name="id")
    codes, ids = pd.factorize(both["id"], sort=True)
    item = np.random.default_rng(0).permutation(len(ids))[codes] if len(ids) > _MOST_ITEMS else codes
    return both.assign(item=item, won=np.where(both["side"] == "winner", 1, -1))[item < _MOST_ITEMS]


def _place(words: Wordings, mentions: np.ndarray, outcomes: pd.DataFrame) -> list[Placing]:
    """Every phrase's features, given these outcomes. A compound phrase follows its parts and has no say."""
    single = ~np.isin(np.arange(len(mentions)), list(words.parts))
    weights, sums = np.sqrt(mentions) * single, np.zeros((len(words.leaders), words.vectors.shape[1]))
    np.add.at(sums, words.unit, weights[:, None] * words.vectors)
    phrase, item, won = outcomes[["phrase", "item", "won"]].to_numpy().T
    net, seen = np.zeros((2, len(words.leaders), item.max(initial=0) + 1))
    np.add.at(net, (words.unit[phrase], item), won * (words.direction * single)[phrase])
    np.add.at(seen, (words.unit[phrase], item), single[phrase])
    sizes = np.bincount(words.unit, weights), np.bincount(words.unit, mentions)
    head, sign = merge(Units(sums, *sizes, words.leanings, net, seen))
    placings = []
    for p, own in enumerate(zip(words.unit, words.direction, strict=True)):
        found = {words.leaders[head[u]]: int(sign[u] * d) for u, d in [*words.parts.get(p, []), own]}
        placings.append(tuple(sorted(found.items())))
    return placings


def _descriptions(entries: Sequence[Entry]) -> dict[str, str]:
    """A feature is described by its commonest phrases, those that are nowhere else coming first."""
    homes = defaultdict(set)
    for entry in entries:
        homes[entry.phrase].add((entry.feature, entry.sign))
    phrases: dict[str, dict[int, dict[str, None]]] = {entry.feature: {1: {}, -1: {}} for entry in entries}
    for entry in sorted(entries, key=lambda entry: len(homes[entry.phrase]) > 1):
        phrases[entry.feature][entry.sign][entry.phrase] = None
    descriptions = {}
    for name, by_sign in phrases.items():
        more = "; ".join(list(by_sign[1])[:4])
        less = "; ".join([phrase for phrase in by_sign[-1] if len(homes[phrase]) == 1][:2])
        descriptions[name] = " ".join(filter(None, [more and f"More: {more}.", less and f"Less: {less}."]))
    return descriptions

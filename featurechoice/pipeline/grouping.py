"""Keep a run's codebook.csv abreast of the rationales without ever undoing the user's edits."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from featurechoice.data.codebook import Codebook, read_codebook, record_names, write_codebook
from featurechoice.data.tables import read_table, write_csv
from featurechoice.pipeline.ledger import Ledger
from featurechoice.stages.group import group
from featurechoice.stages.panel import Panel

CODEBOOK = "codebook.csv"
_MOST_LATE_FEATURES = 6
_LEAST_SUPPORT = 3


def current_codebook(ledger: Ledger) -> Codebook:
    path = ledger.folder / CODEBOOK
    return read_codebook(path) if path.exists() else Codebook.build([])


def grow_codebook(
    ledger: Ledger,
    panel: Panel,
    counts: Mapping[str, int],
    *,
    own_features: Mapping[str, str] | None = None,
    propose: bool = True,
) -> Codebook:
    """Place the phrases that were never placed. One whose row the user deleted stays out."""
    before, placed = current_codebook(ledger), set(ledger.get("placed", []))
    own = Codebook.build([], own_features).descriptions
    lacking = {name: own[name] for name in own if name not in placed and not before.resolve(name)}
    codebook = before.extended(descriptions=lacking)
    unseen = {phrase: n for phrase, n in counts.items() if phrase not in placed and phrase not in codebook}
    grown = group(panel, unseen, codebook, propose=propose)
    if placed:
        grown = _only_supported(grown, codebook, unseen, sum(counts.values()) / 200)
    if grown.features:
        _save(ledger, grown, before, {"placed": sorted(placed | counts.keys() | own.keys())})
    return grown


def weigh_candidates(
    ledger: Ledger, panel: Panel, counts: Mapping[str, int], *, calls: int, step: str
) -> None:
    """Group what one round of the second look named. A phrase turned down before gets a new hearing."""
    before, placed = current_codebook(ledger), set(ledger.get("placed", []))
    codebook = before
    if not ledger.get(step) and not ledger.edited(CODEBOOK):
        again = {entry.phrase for entry in before.entries if not entry.feature} & counts.keys()
        codebook = replace(before, entries=tuple(e for e in before.entries if e.phrase not in again))
        placed -= again
    unseen = {phrase: n for phrase, n in counts.items() if phrase not in placed and phrase not in codebook}
    grown = _only_supported(group(panel, unseen, codebook), codebook, unseen, calls / 5)
    _save(ledger, grown, before, {"placed": sorted(placed | counts.keys()), step: True})


def _only_supported(grown: Codebook, known: Codebook, counts: Mapping[str, int], least: float) -> Codebook:
    """Turn down the late features that few answers named.

    A judge that is asked what else differs always finds something, and a model asked for features always
    makes some. Without this bar the rubric fills with one-off details, each of which is then paid for.
    """
    support = Counter[str]()
    for entry in grown.entries:
        if entry.feature and entry.feature not in known.descriptions:
            support[entry.feature] += counts.get(entry.phrase, 0)
    admitted = {
        name for name, n in support.most_common(_MOST_LATE_FEATURES) if n >= max(least, _LEAST_SUPPORT)
    }
    kept = {
        name: about for name, about in grown.descriptions.items() if name in admitted or name not in support
    }
    rows = [e for e in grown.entries if not e.feature or e.feature in kept]
    orphans = sorted(counts.keys() - {entry.phrase for entry in rows})
    return Codebook.build([*rows, *((phrase, "") for phrase in orphans)], kept, grown.past)


def _save(ledger: Ledger, codebook: Codebook, before: Codebook, decisions: Mapping[str, Any]) -> None:
    """An edited file only gains rows at its end."""
    added, edited = codebook.rows.iloc[len(before.entries) :], ledger.edited(CODEBOOK)
    if edited:
        record_names(before, ledger.folder / CODEBOOK)  # Refuses a reused name.
    with ledger.writing(decisions) as folder:
        if not edited:
            write_codebook(codebook, folder / CODEBOOK)
            return
        record_names(codebook, folder / CODEBOOK)
        if len(added):
            columns = (["phrase", "feature"], ["sign", "description"])
            theirs = read_table(ledger.folder / CODEBOOK, *columns, what="the codebook")
            write_csv(pd.concat([theirs, added.astype(object)]), folder / CODEBOOK)

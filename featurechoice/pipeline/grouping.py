"""Keep a run's codebook.csv abreast of the rationales without ever undoing the user's edits."""

import hashlib
import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import pandas as pd

from featurechoice.data.codebook import (
    Codebook,
    read_codebook,
    record_names,
    refuse_reused_names,
    write_codebook,
)
from featurechoice.data.tables import read_table, write_csv
from featurechoice.runs import files
from featurechoice.runs.folder import Folder
from featurechoice.runs.record import digest_of
from featurechoice.stages.group import group
from featurechoice.stages.panel import ModelPanel

_MOST_LATE_FEATURES = 6
_LEAST_SUPPORT = 3


def current_codebook(folder: Folder) -> Codebook:
    path, names = folder / files.CODEBOOK, folder / files.NAMES
    if not path.exists():
        return Codebook.build([])
    return _read_codebook(path, digest_of(path), names.exists() and digest_of(names))


@lru_cache(maxsize=2)
def _read_codebook(path: Path, *_digests: object) -> Codebook:
    """Nearly every step of a run asks for it, and few change it."""
    return read_codebook(path)


def restart_unless(folder: Folder, basis: Any) -> None:
    """Forget what was decided on another basis, such as another model or prompt. Edited files stay.

    Deleting the codebook has the same effect. Where a question comes up again, the store has its answer.
    """
    decisions = folder.decisions
    digest = hashlib.sha256(json.dumps(basis, sort_keys=True).encode()).hexdigest()[:16]
    deleted = decisions.get("placed") is not None and not folder.has(files.CODEBOOK)
    if decisions.get("basis") == digest and not deleted:
        return
    theirs = folder.edited(files.CODEBOOK)
    folder.remove(files.GUIDES, *([] if theirs else [files.CODEBOOK, files.NAMES]))
    kept = {key: decisions.get(key) for key in ["pairs", "scored on", *(["placed"] if theirs else [])]}
    decisions.replace({key: value for key, value in kept.items() if value is not None} | {"basis": digest})


def grow_codebook(
    folder: Folder,
    panel: ModelPanel,
    counts: Mapping[str, int],
    *,
    own_features: Mapping[str, str] | None = None,
    propose: bool = True,
) -> Codebook:
    """Place the phrases that were never placed. One whose row the user deleted stays out."""
    before, placed = current_codebook(folder), set(folder.decisions.get("placed", []))
    own = Codebook.build([], own_features).descriptions
    lacking = {name: own[name] for name in own if name not in placed and not before.resolve(name)}
    codebook = before.extended(descriptions=lacking)
    unseen = {phrase: n for phrase, n in counts.items() if phrase not in placed and phrase not in codebook}
    grown = group(panel, unseen, codebook, propose=propose, first=not placed)
    if placed:
        grown = _only_supported(grown, codebook, unseen, sum(counts.values()) / 200)
    if grown.features:
        save_codebook(folder, grown, before, {"placed": sorted(placed | counts.keys() | own.keys())})
    return grown


def weigh_candidates(
    folder: Folder, panel: ModelPanel, counts: Mapping[str, int], *, calls: int, step: str
) -> None:
    """Group what a second look of format 1 named. A phrase turned down before gets a new hearing."""
    before, placed = current_codebook(folder), set(folder.decisions.get("placed", []))
    codebook = before
    if not folder.decisions.get(step) and not folder.edited(files.CODEBOOK):
        again = {entry.phrase for entry in before.entries if not entry.feature} & counts.keys()
        codebook = replace(before, entries=tuple(e for e in before.entries if e.phrase not in again))
        placed -= again
    unseen = {phrase: n for phrase, n in counts.items() if phrase not in placed and phrase not in codebook}
    grown = _only_supported(group(panel, unseen, codebook), codebook, unseen, calls / 5)
    save_codebook(folder, grown, before, {"placed": sorted(placed | counts.keys()), step: True})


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


def save_codebook(folder: Folder, codebook: Codebook, before: Codebook, decisions: Mapping[str, Any]) -> None:
    """An edited file only gains rows at its end."""
    added, edited = codebook.rows.iloc[len(before.entries) :], folder.edited(files.CODEBOOK)
    if edited:
        refuse_reused_names(before, folder / files.CODEBOOK)
    with folder.writing(decisions) as staging:
        if not edited:
            write_codebook(codebook, staging / files.CODEBOOK)
            return
        record_names(codebook, staging / files.CODEBOOK)
        if len(added):
            columns = (["phrase", "feature"], ["sign", "description"])
            theirs = read_table(folder / files.CODEBOOK, *columns, what="the codebook")
            write_csv(pd.concat([theirs, added.astype(object)]), staging / files.CODEBOOK)

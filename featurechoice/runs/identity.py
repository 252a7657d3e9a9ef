"""Which text is which, from one command to the next."""

import hashlib
from collections import defaultdict, deque
from collections.abc import Collection, Hashable, Mapping, Set
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd

from featurechoice.data.disk import read_json, write_json
from featurechoice.data.items import read_items
from featurechoice.data.verdicts import read_pairs
from featurechoice.errors import InputError
from featurechoice.runs import files
from featurechoice.runs.files import RunFile
from featurechoice.runs.folder import Folder
from featurechoice.runs.record import digest_of
from featurechoice.runs.sources import rewrite_ids, unedited_path, update_table


def identified(folder: Folder, items: pd.DataFrame) -> pd.DataFrame:
    """The items, each under the number that its text has in the run if they came without ids.

    Writes nothing. Refuses texts that are not the run's, since they would inherit its rubric.
    """
    judged, numbers = _identities(folder)
    given, texts = _as_last_given(folder), list(map(_fingerprint, items["text"]))
    if folder.has(files.RATIONALES) or folder.has(files.CODEBOOK):
        last = judged if folder.is_input(files.ITEMS) else given
        refuse_another_corpus(folder, set(last.values()), set(texts), "texts")
    if not items.attrs.get("numbered"):
        return items
    known = given | {item: text for item, text in (judged | numbers).items() if item not in given}
    waiting = defaultdict[str, deque[str]](deque)
    for item, text in known.items():
        waiting[text].append(item)
    unused = (str(number) for number in count(1) if str(number) not in known)
    ids = [waiting[text].popleft() if waiting[text] else next(unused) for text in texts]
    return items.assign(id=pd.Series(ids, index=items.index, dtype=str))


def adopt_items(folder: Folder, items: pd.DataFrame) -> pd.DataFrame:
    """Make `identified` items the run's, and return them with the user's edits to items.csv.

    What was bought for a text follows it to a new id, and is not left under an id that now names another.
    """
    judged, numbers = _identities(folder)
    numbers |= _fingerprints(items) if items.attrs.get("numbered") else {}
    with folder.writing() as staging:
        write_json({"judged": judged, "numbers": numbers}, staging / files.IDENTITIES)
        if not folder.is_input(files.ITEMS):
            _Moves(_as_last_given(folder), _fingerprints(items)).apply(folder, staging, files.ITEMS)
    if not folder.is_input(files.ITEMS):
        update_table(folder, files.ITEMS, items)
        items = read_items(folder / files.ITEMS) if folder.edited(files.ITEMS) else items
    moves = _Moves(judged, _fingerprints(items))
    outdated = files.OF_THE_FIT if moves.reassigned else ()
    with folder.writing(moves.in_decisions(folder.record.decisions), replaces=outdated) as staging:
        write_json({"judged": moves.now, "numbers": numbers}, staging / files.IDENTITIES)
        for file in (files.PAIRS, files.RATIONALES, files.RATINGS, files.VERDICTS):
            moves.apply(folder, staging, file)
    return items


def removed_items(folder: Folder, items: pd.DataFrame, named: Collection[str]) -> set[str]:
    """Those of the `named` ids that items.csv has lost. Beside verdicts it may have lacked some all along."""
    if folder.has(files.PAIRS):
        return set(named) - set(items["id"])
    unedited, fitted = unedited_path(folder, files.ITEMS), files.FIT_STATE.named("items.parquet")
    if unedited is None and folder.has(fitted):  # The run did not write the file, or did so in format 1.
        last = pd.read_parquet(folder / fitted)
        if not last["id"].isin(items["id"]).all():
            unedited = folder.write(files.UNEDITED.named(files.ITEMS.name), last)
    if unedited is None or digest_of(unedited) == digest_of(folder / files.ITEMS):
        return set()
    return set(read_items(unedited, require_text=False)["id"]) - set(items["id"])


def refuse_another_corpus(folder: Folder, old: Set[Hashable], new: Set[Hashable], what: str) -> None:
    """A corpus may grow or shrink by any amount, but half of the smaller of the two has to be in both."""
    if 2 * len(old & new) < min(len(old), len(new)):
        raise InputError(
            f"{folder.path} holds a run on other {what}: only {len(old & new)} of these {len(new)} are among "
            f"its {len(old)}, and they would inherit its rubric and edits. Choose another --out, or use "
            "`score` to measure new texts by this run's rubric."
        )


def refuse_edits_to_other_pairs(folder: Folder, verdicts: pd.DataFrame) -> None:
    """A fit inherits nothing from the last one in its folder, except for the user's edits."""
    unedited = unedited_path(folder, files.VERDICTS)
    if unedited and any(map(folder.edited, (files.VERDICTS, files.ITEMS, files.RATINGS))):
        old, new = (set(zip(t["first"], t["second"], strict=True)) for t in (read_pairs(unedited), verdicts))
        refuse_another_corpus(folder, old, new, "comparisons")


class _Moves:
    """Where each id's text has gone, between two lists of fingerprints by id."""

    def __init__(self, before: Mapping[str, str], now: Mapping[str, str]) -> None:
        self.now = now
        arrivals = defaultdict[str, deque[str]](deque)
        for item, text in now.items():
            if before.get(item) != text:
                arrivals[text].append(item)
        self._to = {
            item: arrivals[text].popleft() if arrivals[text] else None
            for item, text in before.items()
            if now.get(item) != text
        }
        self._taken = set(self._to.values())
        self._revised = {item for item, to in self._to.items() if to is None and item in now} - self._taken

    @property
    def reassigned(self) -> bool:
        """Whether an id now names another text, so that the last fit's scores would stand under it."""
        return not self._to.keys().isdisjoint(self.now)

    def apply(self, folder: Folder, staging: Path, file: RunFile) -> None:
        """A revised text keeps its row and its partners, though not its answers."""
        stay = self._revised if file in (files.ITEMS, files.PAIRS) else set()
        if self._to:
            rewrite_ids(
                folder, staging, file, lambda item: item if item in stay else self._to.get(item, item)
            )

    def in_decisions(self, value: Any, of_items: bool = False) -> Any:
        if isinstance(value, dict):
            return {key: self.in_decisions(part, key in ("pairs", "items")) for key, part in value.items()}
        if isinstance(value, list):
            return [self.in_decisions(part, of_items) for part in value]
        if not (of_items and isinstance(value, str)):
            return value
        return self._to.get(value) or (f"{value} (gone)" if value in self._taken else value)


def _identities(folder: Folder) -> tuple[dict[str, str], dict[str, str]]:
    """Fingerprints by id: of the texts that were last judged, and of all that were ever given a number."""
    if not folder.has(files.IDENTITIES):
        return _in_file(folder / files.ITEMS), {}
    saved = read_json(folder / files.IDENTITIES)
    return saved["judged"], saved["numbers"]


def _as_last_given(folder: Folder) -> dict[str, str]:
    return _in_file(unedited_path(folder, files.ITEMS) or folder / files.ITEMS)


def _in_file(path: Path) -> dict[str, str]:
    return _fingerprints(read_items(path, require_text=False)) if path.exists() else {}


def _fingerprints(items: pd.DataFrame) -> dict[str, str]:
    return dict(zip(items["id"], map(_fingerprint, items["text"]), strict=True)) if "text" in items else {}


def _fingerprint(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]

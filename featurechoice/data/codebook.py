"""The codebook: which feature each of the judge's phrases speaks of, and in which direction.

Users rename and merge features by editing the `feature` column, while ratings and rationales go on using the
names they were bought under. So a feature's identity is its phrases: a small file beside the codebook records
which phrases each name stood for, and an old name leads to wherever those phrases are now.
"""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self, TypedDict

import pandas as pd

from featurechoice.data.cells import as_text, fold_case, numbers, refuse_rows
from featurechoice.data.disk import PathLike, read_json, write_json
from featurechoice.data.limits import MAX_FEATURES, check_limit
from featurechoice.data.names import feature_name
from featurechoice.data.tables import Source, read_table, write_csv
from featurechoice.errors import InputError

FOLDS = 5


class Entry(NamedTuple):
    """A row of the codebook. An empty feature means unplaced. Fold 0 applies to every comparison."""

    phrase: str
    feature: str
    sign: int = 1
    fold: int = 0


class Signed(NamedTuple):
    feature: str
    sign: int


class Meaning(TypedDict):
    """What a name stood for when it was recorded."""

    description: str
    phrases: dict[str, int]


def fold_of(first: str, second: str) -> int:
    """The fold of a comparison, from 1. It depends on the two ids alone, so it survives any reordering."""
    return zlib.crc32("\n".join(sorted((first, second))).encode()) % FOLDS + 1


@dataclass(frozen=True)
class Codebook:
    """Make one with `Codebook.build` or `read_codebook`. `descriptions` has every feature, in order."""

    entries: tuple[Entry, ...]
    descriptions: dict[str, str]
    past: dict[str, Meaning] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def build(
        cls,
        rows: Iterable[tuple],
        descriptions: Mapping[str, str] | None = None,
        past: Mapping[str, Meaning] | None = None,
    ) -> Self:
        """From (phrase, feature, sign) rows. A described feature with no phrase gets its name as one."""
        spellings: dict[str, str] = {"": ""}

        def spell(name: str) -> str:
            return spellings.setdefault(fold_case(feature_name(name)), feature_name(name))

        described = {spell(name): text for name, text in (descriptions or {}).items()}
        given = (Entry(*row) for row in rows)
        entries = [Entry(fold_case(e.phrase or e.feature), spell(e.feature), e.sign, e.fold) for e in given]
        used = dict.fromkeys(entry.feature for entry in entries)
        entries += [Entry(fold_case(name), name) for name in described if name not in used]
        features = {name: described.get(name, "") for name in [*described, *used] if name}
        check_limit(len(features), MAX_FEATURES, "Features in the codebook", "Merge or remove some.")
        return cls(tuple(entry for entry in entries if entry.phrase), features, dict(past or {}))

    @property
    def features(self) -> list[str]:
        return list(self.descriptions)

    @property
    def rows(self) -> pd.DataFrame:
        """`phrase`, `feature`, `sign`, and `fold` where the grouping was cross-fitted."""
        rows = pd.DataFrame(self.entries, columns=Entry._fields)
        if not rows["fold"].any():
            return rows.drop(columns="fold")
        return rows.assign(fold=rows["fold"].astype("Int64").mask(rows["fold"] == 0))

    def extended(self, rows: Iterable[tuple] = (), descriptions: Mapping[str, str] | None = None) -> Self:
        """This codebook with more phrases or features."""
        return self.build([*self.entries, *rows], {**self.descriptions, **(descriptions or {})}, self.past)

    def __contains__(self, phrase: str) -> bool:
        return fold_case(phrase) in self._by_phrase

    def place(self, phrase: str, fold: int = 0) -> list[Signed]:
        """The features that a phrase speaks of, in a comparison of the given fold."""
        entries = self._by_phrase.get(fold_case(phrase), ())
        found = (Signed(e.feature, e.sign) for e in entries if e.feature and e.fold in (0, fold))
        return list(dict.fromkeys(found))

    def resolve(self, name: str) -> Signed | None:
        """The feature that a past or present name now stands for, or None if it was removed."""
        key = fold_case(feature_name(name))
        if key in self._names:
            return self._names[key]
        placed = self.place(name)
        return placed[0] if len(placed) == 1 else None

    def meanings(self) -> dict[str, Meaning]:
        """Each feature by the phrases that are its alone, or by all of them if it shares every one."""
        own: dict[str, dict[str, int]] = defaultdict(dict)
        shared: dict[str, dict[str, int]] = defaultdict(dict)
        for phrase, entries in self._by_phrase.items():
            alone = len({(entry.feature, entry.sign) for entry in entries}) == 1
            for entry in entries:
                (own if alone else shared)[entry.feature][phrase] = entry.sign
        return {
            name: Meaning(description=text, phrases=own[name] or shared[name])
            for name, text in self.descriptions.items()
        }

    @cached_property
    def _by_phrase(self) -> dict[str, list[Entry]]:
        index = defaultdict(list)
        for entry in self.entries:
            index[entry.phrase].append(entry)
        return dict(index)

    @cached_property
    def _names(self) -> dict[str, Signed | None]:
        present = {fold_case(name): Signed(name, 1) for name in self.descriptions}
        sizes = Counter(entry.feature for entry in self.entries)
        past = {fold_case(name): self._follow(name, meaning, sizes) for name, meaning in self.past.items()}
        return {**present, **{key: found or present.get(key) for key, found in past.items()}}

    def _follow(self, name: str, meaning: Meaning, sizes: Counter[str]) -> Signed | None:
        """Moving a few phrases is no merge: a name moves on only with most of its own, or of its heir's."""
        votes = Counter(
            vote
            for phrase, sign in meaning["phrases"].items()
            for vote in dict.fromkeys(
                Signed(e.feature, e.sign * sign) for e in self._by_phrase.get(phrase, ())
            )
            if vote.feature
        )
        ranked = sorted(votes, key=lambda v: (-votes[v], v.feature in self.past, sizes[v.feature]))
        kept = (vote for vote in ranked if fold_case(vote.feature) == fold_case(name))
        heirs = (v for v in ranked if 2 * votes[v] > min(len(meaning["phrases"]), sizes[v.feature]))
        return next(kept, None) or next(heirs, None)


def read_codebook(source: Source | Codebook) -> Codebook:
    if isinstance(source, Codebook):
        return source
    table = read_table(source, ["phrase", "feature"], ["sign", "fold", "description"], what="the codebook")
    table = table.assign(**{name: "" for name in ("sign", "fold", "description") if name not in table})
    signs, folds = numbers(table, "sign", "1 or -1").fillna(1), numbers(table, "fold").fillna(0)
    features = as_text(table["feature"]).str.strip()
    problem = "is not 1 or -1. To leave a phrase out, empty its feature."
    refuse_rows(table, (signs.abs() != 1) & (features != ""), "sign", problem)
    signs = signs.where(features != "", 1)
    refuse_rows(table, ~folds.isin(range(FOLDS + 1)), "fold", f"is not a fold from 1 to {FOLDS}. Empty it.")
    rows = zip(
        as_text(table["phrase"]).str.strip(), features, signs.astype(int), folds.astype(int), strict=True
    )
    codebook = Codebook.build(rows, past=_read_past(source))
    if not codebook.features:
        raise InputError(f"{table.attrs['source']} names no feature. Fill in its 'feature' column.")
    return _described(codebook, zip(features, as_text(table["description"]).str.strip(), strict=True))


def write_codebook(codebook: Codebook, path: PathLike) -> None:
    """Write the rows feature by feature, each description beside its feature's first phrase."""
    order = {name: position for position, name in enumerate([*codebook.features, ""])}
    rows = codebook.rows.sort_values("feature", key=lambda names: names.map(order), kind="stable")
    descriptions = rows["feature"].map(codebook.descriptions).mask(rows["feature"].duplicated())
    record_names(codebook, path)
    write_csv(rows.assign(description=descriptions), path)


def record_names(codebook: Codebook, path: PathLike) -> None:
    """Note what the present names of the codebook at `path` stand for, leaving that file as it is.

    Call it before buying anything under the names of an edited codebook, so that they too can be changed.
    """
    refuse_reused_names(codebook, path)
    write_json({**codebook.past, **codebook.meanings()}, _past_path(path))


def refuse_reused_names(codebook: Codebook, path: PathLike) -> None:
    for name in codebook.features:
        if codebook.resolve(name) != (name, 1):
            raise InputError(
                f"{path}: {name!r} stood for another feature, or for the reverse of this one, earlier in the "
                "run, and answers were stored under that name. Give the feature a name not used before."
            )


def _past_path(path: PathLike) -> Path:
    return Path(path).with_suffix(".names.json")


def _read_past(source: Source) -> dict[str, Meaning]:
    if isinstance(source, pd.DataFrame) or not _past_path(source).exists():
        return {}
    past = read_json(_past_path(source))
    try:
        return {name: Meaning(description=m["description"], phrases=m["phrases"]) for name, m in past.items()}
    except (AttributeError, KeyError, TypeError):
        raise InputError(
            f"{_past_path(source)} is damaged. Delete it; renamed features lose their ratings."
        ) from None


def _described(codebook: Codebook, cells: Iterable[tuple[str, str]]) -> Codebook:
    """A description that the user wrote wins. Any other follows its feature, whichever row it stands in."""
    recorded = {meaning["description"] for meaning in codebook.past.values()}
    spelling = {fold_case(name): name for name in codebook.features}
    written, inherited = defaultdict(list), defaultdict(list)
    for name, text in cells:
        if name and text and text not in recorded:
            written[spelling[fold_case(feature_name(name))]].append(text)
    for name, meaning in codebook.past.items():
        if (heir := codebook.resolve(name)) and meaning["description"]:
            inherited[heir].append(meaning["description"])
    descriptions = {}
    for name in codebook.features:
        reversed_ = [f"The reverse of: {text}" for text in inherited[Signed(name, -1)]]
        texts = list(dict.fromkeys(written[name] or inherited[Signed(name, 1)] or reversed_))
        descriptions[name] = " ".join(a for a in texts if not any(a != b and a in b for b in texts))
    return Codebook(codebook.entries, descriptions, codebook.past)

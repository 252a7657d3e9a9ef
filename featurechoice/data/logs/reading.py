"""From a judge's log in any known layout to a run's rationales and items."""

import os
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from featurechoice.data.limits import MAX_ITEMS
from featurechoice.data.logs.battles import Answer, Battle, fingerprint, label
from featurechoice.data.logs.columns import ORDER_KNOWN, PROMPT, SYSTEM
from featurechoice.data.logs.layouts import LAYOUTS, Layout
from featurechoice.data.logs.rows import folded, numbered_rows
from featurechoice.data.names import PAIR_COLUMNS
from featurechoice.data.rationales import Rationale, RationaleSource, validated
from featurechoice.errors import FeatureChoiceWarning, InputError

_OTHER_NAMES = {PROMPT: ("question", "question_id", "instruction"), SYSTEM: ("model", "generator")}
_NAMES_OF_POSITIONS = {*"012abijlrxy", "first", "second", "left", "right", "top", "bottom", "one", "two"}


class Log(NamedTuple):
    """`items` has `id`, and those of `text`, `system` and `prompt` that are known. None if none is."""

    records: list[Rationale]
    items: pd.DataFrame | None


def read_log(source: RationaleSource, items: pd.DataFrame | None = None) -> Log:
    """Read a log. What the user's own `items` say of a text counts for more than what the log says."""
    name = str(source) if isinstance(source, str | os.PathLike) else "the log"
    rows = numbered_rows(source, [PAIR_COLUMNS, *(layout.keys for layout in LAYOUTS)])
    if not rows:
        raise InputError(f"{name} holds no comparisons.")
    keys = {key: None for _, row in rows[:100] if isinstance(row, Mapping) for key in folded(row)}
    if not keys or keys.keys() >= {*PAIR_COLUMNS}:
        records = validated(rows, name)
        found = _items_named(records)
    elif layout := next((layout for layout in LAYOUTS if keys.keys() >= {*layout.keys}), None):
        records, found = _from_battles(list(_battles(rows, layout, name)), name)
    else:
        known = "".join(f"\n  {layout.name}: {', '.join(layout.keys)}" for layout in LAYOUTS)
        raise InputError(
            f"{name} is in no known layout. Its columns are: {', '.join(key[:40] for key in [*keys][:12])}. "
            f"The known layouts have:{known}\n  featurechoice's own: first, second, and overall or winner"
        )
    if not any(record.overall in PAIR_COLUMNS for record in records):
        raise InputError(
            "An audit needs the judge's overall choice: 'overall' (or 'winner'), first or second."
        )
    return _within_limit(Log(records, _merged(items, found, records)), name)


def _battles(rows: Sequence[tuple[int, Any]], layout: Layout, name: str) -> Iterator[Battle]:
    for number, row in rows:
        try:
            yield from layout.battles(folded(row))
        except KeyError as error:
            raise InputError(f"{name}, row {number}: {error} is missing, as for {layout.name}.") from None
        except ValueError as error:
            raise InputError(f"{name}, row {number}: {error}.") from None


def _from_battles(battles: Sequence[Battle], name: str) -> tuple[list[Rationale], pd.DataFrame]:
    """Ids and orders depend on the content alone, so a log that grows or is sorted keeps its paid answers."""
    keys = [_prompt_key(battle, number) for number, battle in enumerate(battles, 1)]
    answers = {(key, *side) for key, b in zip(keys, battles, strict=True) for side in (b.first, b.second)}
    versions = Counter((key, system) for key, system, _ in answers)

    def id_of(key: str, answer: Answer) -> str:
        alone = answer.system and versions[key, answer.system] == 1
        return ":".join(filter(None, [key, answer.system, None if alone else fingerprint(answer.text)[:6]]))

    records, items, left_out = [], {}, Counter[str]()
    for key, battle in zip(keys, battles, strict=True):
        if battle.winner is None or battle.first == battle.second:
            left_out["have no verdict" if battle.winner is None else "compare an answer with itself"] += 1
            continue
        # A place in the file can give away the winner or the system. One drawn by lot cannot.
        if not battle.order_known and fingerprint(key, battle.first) > fingerprint(key, battle.second):
            battle = battle.swapped()
        ids = [id_of(key, answer) for answer in (battle.first, battle.second)]
        for item, answer in zip(ids, (battle.first, battle.second), strict=True):
            items[item] = {"text": answer.text, SYSTEM: answer.system, PROMPT: battle.prompt or key}
        fields = {"judge": battle.judge, "overall": battle.winner, "reason": battle.reason}
        fields |= {ORDER_KNOWN: int(battle.order_known)}  # type: ignore[dict-item]
        records.append(Rationale.model_validate(dict(zip(PAIR_COLUMNS, ids, strict=True)) | fields))
    for cause, count in left_out.items():
        message = f"{name}: {count:,} of {len(battles):,} comparisons {cause}, and are left out."
        warnings.warn(message, FeatureChoiceWarning, stacklevel=4)
    return records, _table(items)


def _prompt_key(battle: Battle, number: int) -> str:
    if battle.question:
        return f"q{battle.question}"
    texts = sorted(filter(None, [battle.first.text, battle.second.text]))
    return f"q{fingerprint(battle.prompt or texts)[:10]}" if battle.prompt or texts else f"row{number}"


def _items_named(records: Sequence[Rationale]) -> pd.DataFrame:
    """What rows in featurechoice's own layout say of their texts: `prompt`, `first_system` and so on."""
    items: dict[str, dict[str, str | None]] = {}
    for record in records:
        extra = folded(record.model_extra or {})
        prompt = next(filter(None, (label(extra, key) for key in (PROMPT, *_OTHER_NAMES[PROMPT]))), None)
        for side in PAIR_COLUMNS:
            said = {key: label(extra, f"{side}_{key}") for key in ("text", SYSTEM)} | {PROMPT: prompt}
            items.setdefault(getattr(record, side), said)
    return _table(items)


def _table(items: Mapping[str, Mapping[str, str | None]]) -> pd.DataFrame:
    table = pd.DataFrame(list(items.values()), pd.Index(items, name="id"), dtype=object)
    return table.dropna(axis="columns", how="all")


def _merged(
    given: pd.DataFrame | None, found: pd.DataFrame, records: Sequence[Rationale]
) -> pd.DataFrame | None:
    table = found
    if given is not None:
        table = given.set_index("id")
        for column, others in _OTHER_NAMES.items():
            if column not in table and (other := next((name for name in others if name in table), None)):
                table[column] = table[other]
        if not found.columns.empty:
            order = [*table.index, *found.index.difference(table.index, sort=False)]
            table = table.astype(object).combine_first(found).loc[order].infer_objects()
    if SYSTEM not in table and (systems := _systems_in_ids(records)):
        table = table.join(pd.Series(systems, name=SYSTEM), how="outer")
    if given is None and table.columns.empty:
        return None
    return table[sorted(table, key=lambda column: column != "text")].rename_axis("id").reset_index()


def _systems_in_ids(records: Sequence[Rationale]) -> dict[str, str]:
    """Ids such as q1-old and q1-new, with `old` always first, name two systems. q1-a and q1-b do not."""
    sides = [{getattr(record, side) for record in records} for side in PAIR_COLUMNS]
    if sides[0] & sides[1] or min(map(len, sides)) < 2:
        return {}
    words = [[re.findall(r"[^\W\d_]+|\d+", item.lower()) for item in sorted(side)] for side in sides]
    always = [set(side[0]).intersection(*side) for side in words]
    if (always[0] ^ always[1]) <= _NAMES_OF_POSITIONS:
        return {}
    names = [
        "-".join(word for word in side[0] if word in own - other) or "(other)"
        for side, own, other in zip(words, always, always[::-1], strict=True)
    ]
    return {item: name for side, name in zip(sides, names, strict=True) for item in side}


def prompts_of(log: Log) -> list[str]:
    """Each comparison's prompt, or where that is unknown, a name for its pair."""
    known = {} if log.items is None else log.items.set_index("id").get(PROMPT, pd.Series()).dropna().to_dict()
    return [str(known.get(record.first, sorted([record.first, record.second]))) for record in log.records]


def _within_limit(log: Log, name: str) -> Log:
    """A log with more texts than a run can hold is sampled, by whole prompts."""
    if len({item for record in log.records for item in (record.first, record.second)}) <= MAX_ITEMS:
        return log
    lots = list(map(fingerprint, prompts_of(log)))
    chosen = sorted(sorted(range(len(lots)), key=lots.__getitem__)[: MAX_ITEMS // 2])
    records = [log.records[row] for row in chosen]
    message = f"{name} has over {MAX_ITEMS:,} texts, so {len(chosen):,} of its comparisons are audited."
    warnings.warn(f"{message} They are a random sample.", FeatureChoiceWarning, stacklevel=4)
    kept = {item for record in records for item in (record.first, record.second)}
    return Log(records, None if log.items is None else log.items[log.items["id"].isin(kept)])

"""A three-way merge of rows: what the run wrote, what the user made of it, and what it would write now."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

Row: TypeAlias = dict[str, Any]
Rows: TypeAlias = dict[tuple[Any, ...], Row]


@dataclass(frozen=True)
class Merged:
    """`unedited` is `rows` without the user's edits. `clashes` are the rows where both changed a cell."""

    rows: Rows
    unedited: Rows
    clashes: list[tuple[Any, ...]]


def keyed(rows: Iterable[Row], key: Sequence[str]) -> Rows:
    """Rows by their values under `key`, and by their turn among those that share them."""
    seen, found = Counter[tuple[str, ...]](), {}
    for row in rows:
        values = tuple(str(row.get(name, "")).strip() for name in key)
        found[(*values, seen[values])] = row
        seen[values] += 1
    return found


def merge(before: Rows, theirs: Rows, ours: Rows) -> Merged:
    """The user's order, rows, deletions and cells stand. Everything else follows `ours`.

    An edit is remembered while `ours` lacks its row, as it does for later stages whenever a run pauses.
    """
    rows, unedited, clashes = {}, dict(ours), []
    for key, row in theirs.items():
        old = before.get(key)
        if key in ours:
            rows[key], clashed = _merge_row(old or {}, row, ours[key])
            clashes += [key] * clashed
        elif old is None:
            rows[key] = row
        elif not all(_same(row[name], old[name]) for name in old.keys() & row.keys()):
            rows[key], unedited[key] = row, old
    rows |= {key: row for key, row in ours.items() if key not in before and key not in theirs}
    unedited |= {key: row for key, row in before.items() if key not in theirs and key not in ours}
    return Merged(rows, unedited, clashes)


def same_rows(one: Rows, other: Rows) -> bool:
    return one.keys() == other.keys() and all(same_row(one[key], other[key]) for key in one)


def _merge_row(before: Row, theirs: Row, ours: Row) -> tuple[Row, bool]:
    row, clashed = {}, False
    for name in theirs | ours:
        old, their, our = (version.get(name, "") for version in (before, theirs, ours))
        edited = not _same(their, old)
        if name in (theirs if edited else ours):
            row[name] = their if edited else our
        clashed |= edited and name in ours and not _same(our, old) and not _same(our, their)
    return row, clashed


def same_row(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    return all(_same(one.get(name, ""), other.get(name, "")) for name in {*one, *other})


def _same(one: Any, other: Any) -> bool:
    """A spreadsheet that only saves a file again turns 7.0 into 7, and 7.5 into 7,5."""
    return one == other or _plain(one) == _plain(other)


def _plain(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    try:
        return f"{float(cell.replace(',', '.')):.10g}"
    except ValueError:
        return cell.replace("\r\n", "\n").strip()

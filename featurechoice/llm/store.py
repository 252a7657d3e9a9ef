"""calls.sqlite: one row per call, written before the call leaves and again when its answer arrives."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from featurechoice.errors import InputError
from featurechoice.runs.files import CALLS

_VERSION = 1
_TABLES = f"""
BEGIN;
CREATE TABLE IF NOT EXISTS calls (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL,
    stage TEXT NOT NULL,
    model TEXT NOT NULL,
    via TEXT NOT NULL,
    -- sent: no reply seen, so tokens and cost are upper bounds.  failed: the provider charged nothing.
    -- ok, invalid: answered.  forgiven: invalid, but no longer counted against the request.
    status TEXT NOT NULL,
    content TEXT,
    reason TEXT,
    input_tokens INTEGER NOT NULL DEFAULT 0,
    output_tokens INTEGER NOT NULL DEFAULT 0,
    cost REAL,     -- USD, or NULL where the price was unknown
    receipt TEXT   -- the response line or the batch that the row belongs to
);
CREATE INDEX IF NOT EXISTS calls_by_key ON calls (key);
CREATE TABLE IF NOT EXISTS batches (
    file_id TEXT PRIMARY KEY,  -- the uploaded requests, and the receipt of their calls
    batch_id TEXT,             -- NULL until the provider has confirmed the batch
    model TEXT NOT NULL,
    collected INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE IF NOT EXISTS terms (name TEXT PRIMARY KEY, value TEXT NOT NULL);  -- JSON, such as the cap
CREATE TABLE IF NOT EXISTS issued (key TEXT PRIMARY KEY) WITHOUT ROWID;  -- ever written to requests.jsonl
PRAGMA user_version = {_VERSION};
COMMIT;
"""


@dataclass(frozen=True)
class Usage:
    """What the calls of one stage came to, over all runs in the folder.

    `cost` is USD for answered calls, or None where a price is unknown. `unconfirmed` is the most that
    can be charged for calls whose reply was never seen. The budget counts both.
    """

    calls: int
    answered: int
    invalid: int
    input_tokens: int
    output_tokens: int
    cost: float | None
    unconfirmed: float | None


class Store:
    """The open file. Not thread-safe: concurrent callers hold a lock."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Make several writes all or nothing. Outside one, each write is committed on its own."""
        self._db.execute("BEGIN IMMEDIATE")
        with self._db:
            yield

    def add(self, table: str = "calls", **values: Any) -> int:
        marks = ", ".join("?" * len(values))
        statement = f"INSERT INTO {table} ({', '.join(values)}) VALUES ({marks})"
        return self._db.execute(statement, list(values.values())).lastrowid or 0

    def update(self, row: int, table: str = "calls", **values: Any) -> None:
        columns = ", ".join(f"{name} = ?" for name in values)
        self._db.execute(f"UPDATE {table} SET {columns} WHERE rowid = ?", [*values.values(), row])

    def history(self, key: str) -> list[sqlite3.Row]:
        return self._db.execute("SELECT * FROM calls WHERE key = ? ORDER BY id", [key]).fetchall()

    def issue(self, keys: Iterable[str]) -> None:
        with self.transaction():
            self._db.executemany("INSERT OR IGNORE INTO issued VALUES (?)", ([key] for key in keys))

    def knows(self, key: str) -> bool:
        statement = "SELECT 1 FROM issued WHERE key = ?1 UNION ALL SELECT 1 FROM calls WHERE key = ?1"
        return self._db.execute(statement, [key]).fetchone() is not None

    def term(self, name: str) -> Any:
        """What `set_term` kept, or None. A store of format 1 has no such table until it is written to."""
        if not self._db.execute("SELECT 1 FROM sqlite_master WHERE name = 'terms'").fetchone():
            return None
        row = self._db.execute("SELECT value FROM terms WHERE name = ?", [name]).fetchone()
        return row and json.loads(row["value"])

    def set_term(self, name: str, value: Any) -> None:
        text = json.dumps(value)
        if self.term(name) != json.loads(text):
            self._db.execute("INSERT OR REPLACE INTO terms VALUES (?, ?)", [name, text])

    def dearest(self, stage: str) -> dict[str, float]:
        statement = """SELECT model, max(cost) FROM calls WHERE stage = ? AND via != 'files'
                       AND status != 'sent' AND cost > 0 GROUP BY model"""
        return dict(map(tuple, self._db.execute(statement, [stage])))

    def forgive(self, keys: Iterable[str]) -> None:
        statement = "UPDATE calls SET status = 'forgiven' WHERE key = ? AND status = 'invalid'"
        with self.transaction():
            self._db.executemany(statement, ([key] for key in keys))

    def open_batches(self) -> list[sqlite3.Row]:
        return self._db.execute("SELECT rowid AS id, * FROM batches WHERE NOT collected").fetchall()

    def awaited(self, receipt: str) -> list[sqlite3.Row]:
        statement = "SELECT * FROM calls WHERE receipt = ? AND status = 'sent'"
        return self._db.execute(statement, [receipt]).fetchall()

    def charges(self) -> list[sqlite3.Row]:
        """Totals by model of the calls that count against a budget, those without a price kept apart."""
        return self._db.execute(
            """SELECT model, count(*) AS calls, sum(max(cost, 0)) AS cost,
                   sum(max(input_tokens, 0)) AS input, sum(max(output_tokens, 0)) AS output
               FROM calls WHERE via != 'files' AND status != 'failed' GROUP BY model, cost IS NULL"""
        ).fetchall()

    def usage(self) -> dict[str, Usage]:
        rows = self._db.execute(
            """SELECT stage, count(*), sum(status = 'ok'), sum(status IN ('invalid', 'forgiven')),
                   sum(input_tokens * seen), sum(output_tokens * seen),
                   CASE WHEN sum(cost IS NULL AND seen) = 0 THEN total(cost * seen) END,
                   CASE WHEN sum(cost IS NULL AND NOT seen) = 0 THEN total(cost * NOT seen) END
               FROM (SELECT *, status != 'sent' AS seen FROM calls) GROUP BY stage ORDER BY min(id)"""
        )
        return {stage: Usage(*totals) for stage, *totals in rows}


@contextmanager
def open_store(folder: Path, *, create: bool) -> Iterator[Store]:
    """Without `create`, a missing store reads as an empty one and nothing is left on disk."""
    path = folder / CALLS
    if create:
        folder.mkdir(parents=True, exist_ok=True)
    where = path if create or path.exists() else ":memory:"
    with closing(sqlite3.connect(where, timeout=30, isolation_level=None, check_same_thread=False)) as db:
        db.row_factory = sqlite3.Row
        try:
            (version,) = db.execute("PRAGMA user_version").fetchone()
            if version > _VERSION:
                raise InputError(f"{path} was written by a newer featurechoice. Upgrade to read it.")
            tables = {row["name"] for row in db.execute("SELECT name FROM sqlite_master")}
            if tables and "calls_by_key" not in tables:
                raise InputError(f"{path} is another program's database. Move it, or use another folder.")
            # The write-ahead log survives a kill without a disk flush for each answer.
            db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
            if version < _VERSION or (create and "issued" not in tables):
                db.executescript(_TABLES)
        except sqlite3.DatabaseError as error:
            raise InputError(
                f"{path} cannot be used ({error}). Restore it, or move it away to ask everything again."
            ) from None
        yield Store(db)

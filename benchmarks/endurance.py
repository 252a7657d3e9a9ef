"""A whole run under faults and kills: python -m benchmarks.endurance

2,000 comparisons and every later stage, with 20% of the calls spoiled and three `kill -9`. The server
keeps its own bill, so that the budget is checked against what a provider would charge.
"""

import json
import sqlite3
import sys
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

from benchmarks.served import start_discover
from tests.loopback import Call, Loopback, random_faults
from tests.scripted import answer, stage_of

ITEMS, DEGREE, CONCURRENCY = 200, 20, 16
PRICE, BUDGET = (0.25, 2.0), 3.0
FLAGS = [f"--degree={DEGREE}", f"--concurrency={CONCURRENCY}", f"--budget={BUDGET}", "--timeout=5"]
KILLS = [("compare", 700), ("compare", 1200), ("rate", 60)]  # Each process dies at this call of this stage.


def main() -> bool:
    spoil = random_faults(0.2)
    with tempfile.TemporaryDirectory() as name, Loopback(answer, latency=0.05, retry_after=1) as server:
        statuses = []
        for kill in [*KILLS, None]:
            seen: Counter[str] = Counter()
            process = start_discover(Path(name), server.url, ITEMS, *FLAGS, "--price={},{}".format(*PRICE))

            def faults(call: Call) -> str | None:
                stage = stage_of(call.body["messages"])
                seen[stage] += 1  # noqa: B023
                if kill and seen[kill[0]] >= kill[1]:  # noqa: B023
                    process.kill()  # noqa: B023
                return spoil(call)

            server.faults = faults
            statuses.append(process.wait())
        run = Path(name) / "run"
        summary = json.loads((run / "summary.json").read_text())
        records = [json.loads(line) for line in (run / "rationales.jsonl").read_text().splitlines()]
        with closing(sqlite3.connect(run / "calls.sqlite")) as db:
            (stored,) = db.execute("SELECT count(DISTINCT key) FROM calls WHERE status = 'ok'").fetchone()

    calls = server.calls
    given = Counter(call.question for call in calls if not call.fault)
    never = {call.question for call in calls} - set(given)
    opened = [record for record in records if record.get("mode", "open") == "open"]
    answered = sum(record.get("differences") is not None for record in opened)
    repeated = given.total() - len(given)
    unconfirmed = sum(stage["unconfirmed"] for stage in summary["usage"].values())
    print(f"Exit statuses: {statuses}")
    print(f"Calls: {len(calls):,}, of which spoiled: {sum(bool(call.fault) for call in calls):,}")
    print(f"Comparisons answered: {answered:,} of {len(opened):,}")
    print(f"Requests given a valid answer: {len(given):,}; stored: {stored:,}; never given one: {len(never)}")
    print(f"Valid answers bought twice: {repeated} (at most {len(KILLS) * CONCURRENCY} were in flight)")
    billed, cost = server.billed(PRICE), summary["cost"]
    print(f"Billed ${billed:.3f} of ${BUDGET}; counted ${cost:.3f}, and ${unconfirmed:.3f} unconfirmed")
    return (
        statuses == [-9] * len(KILLS) + [0]
        and answered == ITEMS * DEGREE // 2
        and stored == len(given)
        and not never
        and repeated <= len(KILLS) * CONCURRENCY
        and billed <= cost + unconfirmed <= BUDGET
    )


if __name__ == "__main__":
    sys.exit(0 if main() else "The run lost an answer, repeated too many, or broke its budget.")

"""Does `discover` grow in line with the corpus?  python -m benchmarks.many_texts [TEXTS...]

Runs the command through `--via files` until it is done, on 10,000 and 100,000 texts unless sizes are given.
A script answers between the pauses; its own time and memory are not counted.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from benchmarks.padded_judge import answer, corpus
from featurechoice.errors import Paused
from featurechoice.runs import files

FEATURES, CHARACTERS = 12, 1000


def measure(texts: int) -> dict[str, float]:
    seconds, gigabytes = [], []
    with tempfile.TemporaryDirectory() as name:
        source, run = Path(name) / "texts.csv", Path(name) / "run"
        corpus(texts, FEATURES, CHARACTERS)[0].to_csv(source, index=False)
        command = [sys.executable, "-m", "featurechoice", "discover", source, "--out", run]
        while True:
            began = time.monotonic()
            process = subprocess.Popen([*command, "--model=script", "--via=files"], stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            seconds.append(time.monotonic() - began)
            gigabytes.append(usage.ru_maxrss / 2**20)
            print(f"{texts:,} texts: {seconds[-1]:.1f} s, {gigabytes[-1]:.2f} GB", file=sys.stderr)
            if process.returncode != Paused.exit_status:
                break
            reply(run, len(seconds))
        if process.returncode:
            raise RuntimeError(f"discover ended with status {process.returncode}")
        summary = json.loads((run / files.SUMMARY).read_text())
    return {
        "scored": summary["counts"]["items"],
        "calls": summary["calls"],
        "pauses": len(seconds) - 1,
        "seconds": sum(seconds),
        "peak GB": max(gigabytes),
    }


def reply(run: Path, number: int) -> None:
    with (
        (run / files.REQUESTS).open("rb") as requests,
        (run / files.RESPONSES.named(f"-{number}")).open("w") as out,
    ):
        for request in map(json.loads, requests):
            content = answer(request["body"]["messages"])
            print(json.dumps({"custom_id": request["custom_id"], "content": content}), file=out)


def main(sizes: list[int]) -> None:
    print(pd.DataFrame.from_dict({size: measure(size) for size in sizes}, "index").round(2).to_string())


if __name__ == "__main__":
    main(list(map(int, sys.argv[1:])) or [10_000, 100_000])

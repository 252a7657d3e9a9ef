"""How close `discover` comes to the ideal call rate: python -m benchmarks.throughput

The server takes a fixed time for each answer, so the ideal is concurrency / latency calls a second.
"""

import tempfile
import time
from pathlib import Path

from benchmarks.served import start_discover
from tests.loopback import Loopback
from tests.scripted import answer


def measure(
    items: int = 640, degree: int = 12, concurrency: int = 64, latency: float = 1.0
) -> dict[str, float]:
    """`share` runs from the first call to the last answer; `whole_command` includes start-up and writing."""
    flags = [f"--degree={degree}", f"--concurrency={concurrency}", "--stop-after=compare"]
    with tempfile.TemporaryDirectory() as folder, Loopback(answer, latency=latency) as server:
        began = time.monotonic()
        if status := start_discover(Path(folder), server.url, items, *flags).wait():
            raise RuntimeError(f"discover ended with status {status}")
        ended = time.monotonic()
    times = [call.at for call in server.calls]
    ideal = len(times) * latency / concurrency
    calling = max(times) + latency - min(times)
    return {
        "calls": len(times),
        "seconds": calling,
        "share": ideal / calling,
        "start_up": min(times) - began,
        "whole_command": ideal / (ended - began),
    }


if __name__ == "__main__":
    print(
        "{calls:,} calls in {seconds:.1f} s: {share:.1%} of the ideal rate. "
        "With {start_up:.1f} s of start-up and the writing of files: {whole_command:.1%}.".format(**measure())
    )

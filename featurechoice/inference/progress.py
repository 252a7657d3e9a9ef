"""Lines of progress on standard error, for fits large enough to wait for."""

import sys
import time
from collections.abc import Callable

_QUIET_CELLS = 2_000_000
_SECONDS_APART = 5


def progress(task: str, cells: int) -> Callable[[str], None]:
    """A function that reports a step, at most every few seconds, when the work spans that many cells."""
    shown = -float("inf")

    def show(step: str) -> None:
        nonlocal shown
        if cells >= _QUIET_CELLS and time.monotonic() - shown >= _SECONDS_APART:
            shown = time.monotonic()
            print(f"{task}: {step}", file=sys.stderr, flush=True)

    return show

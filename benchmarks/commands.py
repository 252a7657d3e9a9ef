"""Whole commands beside the bare imports, each in a fresh process that may reuse compiled code."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.recorded_fits import FUSED_LETTERS
from featurechoice.pipeline.demo import RECORDINGS

REPEATS = 3


def seconds(cache: Path, *arguments: object) -> float:
    environment = {key: value for key, value in os.environ.items() if not key.startswith("JAX_COMPILATION")}
    began = time.perf_counter()
    ended = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=environment | {"XDG_CACHE_HOME": str(cache)},
        capture_output=True,
        text=True,
    )
    if ended.returncode not in (0, 3):
        raise RuntimeError(ended.stderr)
    return time.perf_counter() - began


def row(
    cache: Path,
    work: str,
    *arguments: object,
    before: Callable[[int], None] = lambda _: None,
    repeats: int = REPEATS,
) -> dict[str, str]:
    """The imports are timed again before each run, since a shared machine's speed drifts."""
    times = []
    for turn in range(repeats):
        before(turn)
        imports = seconds(cache, "-c", "import jax, pandas, jaxopt")
        taken = seconds(cache, "-m", "featurechoice", *arguments)
        times.append((taken, imports, taken / imports))
    figures = (f"{median:.1f}" for median in np.median(times, axis=0))
    return dict(zip(("Work", "Seconds", "Imports, s", "Times the imports"), (work, *figures), strict=True))


def merge_two_features(run: Path, turn: int) -> None:
    codebook = pd.read_csv(run / "codebook.csv", keep_default_na=False)
    names = codebook.loc[codebook["feature"] != "", "feature"].value_counts().index
    codebook.replace({"feature": {names[-1 - turn]: names[-10 - turn]}}).to_csv(
        run / "codebook.csv", index=False
    )


def rename_a_feature(run: Path, turn: int) -> None:
    codebook = pd.read_csv(run / "codebook.csv", keep_default_na=False)
    name = codebook.loc[codebook["feature"] != "", "feature"].value_counts().index[turn]
    codebook.replace({"feature": {name: f"{name} shown"}}).to_csv(run / "codebook.csv", index=False)


def rows() -> Iterator[dict[str, str]]:
    with tempfile.TemporaryDirectory() as name:
        folder, letters = Path(name), RECORDINGS / "letters.csv"
        run, timed = folder / "run", partial(row, folder)
        discover = "discover", letters, "--model=any", "--via=files", "--price=1,4", "--out"
        yield timed("`discover --dry-run`", *discover, folder / "dry", "--dry-run")
        yield timed("`discover --via files`, to its pause", *discover, folder / "paused")
        recorded = "--codebook", FUSED_LETTERS / "codebook.csv", "--ratings", FUSED_LETTERS / "ratings.csv"
        analyze = "analyze", FUSED_LETTERS / "rationales.jsonl", "--items", letters, *recorded, "--out", run
        yield timed("`analyze`, with nothing compiled yet", *analyze, repeats=1)
        yield timed("`refit` after renaming a feature", "refit", run, before=partial(rename_a_feature, run))
        yield timed(
            "`refit` after merging two features", "refit", run, before=partial(merge_two_features, run)
        )

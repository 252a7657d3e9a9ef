"""Whole commands beside the bare imports, each in a fresh process that may reuse compiled code."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.recorded_fits import FUSED_LETTERS
from featurechoice.pipeline.demo import RECORDINGS

REPEATS = 3


def rows() -> Iterator[dict[str, str]]:
    with tempfile.TemporaryDirectory() as name:
        run, letters = Path(name) / "run", RECORDINGS / "letters.csv"
        environment = {
            key: value for key, value in os.environ.items() if not key.startswith("JAX_COMPILATION")
        }

        def seconds(
            *arguments: object, before: Callable[[int], None] = lambda _: None, repeats: int = REPEATS
        ) -> float:
            times = []
            for turn in range(repeats):
                before(turn)
                began = time.perf_counter()
                ended = subprocess.run(
                    [sys.executable, *map(str, arguments)],
                    env=environment | {"XDG_CACHE_HOME": name},
                    capture_output=True,
                    text=True,
                )
                if ended.returncode not in (0, 3):
                    raise RuntimeError(ended.stderr)
                times.append(time.perf_counter() - began)
            return float(np.median(times))

        def merge_two_features(turn: int) -> None:
            codebook = pd.read_csv(run / "codebook.csv", keep_default_na=False)
            names = codebook.loc[codebook["feature"] != "", "feature"].value_counts().index
            codebook.replace({"feature": {names[-1 - turn]: names[-10 - turn]}}).to_csv(
                run / "codebook.csv", index=False
            )

        command, recorded = (
            ("-m", "featurechoice"),
            ("--codebook", FUSED_LETTERS / "codebook.csv", "--ratings", FUSED_LETTERS / "ratings.csv"),
        )
        discover = (
            *command,
            "discover",
            letters,
            "--model",
            "any",
            "--via",
            "files",
            "--price",
            "1,4",
            "--out",
        )
        found = {
            "Importing JAX, pandas and jaxopt": seconds("-c", "import jax, pandas, jaxopt"),
            "`discover --dry-run`": seconds(*discover, Path(name) / "dry", "--dry-run"),
            "`discover --via files`, to its pause": seconds(*discover, Path(name) / "paused"),
            "`analyze` of 44 rated features, nothing compiled yet": seconds(
                *command,
                "analyze",
                FUSED_LETTERS / "rationales.jsonl",
                "--items",
                letters,
                *recorded,
                "--out",
                run,
                repeats=1,
            ),
            "`refit` of that after merging two features": seconds(
                *command, "refit", run, before=merge_two_features
            ),
        }
    imports = next(iter(found.values()))
    for work, taken in found.items():
        yield {"Work": work, "Seconds": f"{taken:.1f}", "Times the imports": f"{taken / imports:.1f}"}

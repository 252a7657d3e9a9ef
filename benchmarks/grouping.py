"""Is local grouping as good as a model's, does it make features out of noise, and how long does it take?

    python -m benchmarks.grouping

For the noise, the recorded rationales keep their phrases, but every winner is replaced by a coin flip.
"""

import random
import time
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benchmarks.common import percent, print_table, quiet_fit
from benchmarks.corpora import DIMENSIONS
from benchmarks.recorded_fits import ESSAYS, FUSED_LETTERS
from featurechoice.data.codebook import read_codebook
from featurechoice.data.rationales import NamedDifference, Rationale, phrase_counts, read_rationales
from featurechoice.data.verdicts import build_verdicts
from featurechoice.stages.group_local import group_locally
from paper_repro.metrics import correlations, target_dials

RUNS = 40


def open_comparisons(recording: Path) -> list[Rationale]:
    return [record for record in read_rationales(recording / "rationales.jsonl") if record.mode == "open"]


def against_a_model() -> Iterator[dict]:
    people = pd.read_csv(ESSAYS / "labels.csv", index_col="id")[DIMENSIONS]
    for name, recording, labels in (("letters", FUSED_LETTERS, target_dials()), ("essays", ESSAYS, people)):
        records = open_comparisons(recording)
        codebooks = {"a model": read_codebook(recording / "codebook.csv"), "locally": group_locally(records)}
        for way, codebook in codebooks.items():
            scores = quiet_fit(build_verdicts(records, codebook))[0].scores
            best = f"{correlations(scores, labels).max().mean():.3f}"
            yield {"Corpus": name, "Grouped by": way, "Features": scores.shape[1], "Mean best r": best}


def coin_flips(records: list[Rationale], seed: int, together: bool) -> Iterator[Rationale]:
    """With `together`, one coin decides all the differences of a comparison."""
    rng = random.Random(seed)
    for record in records:
        sides = [rng.choice(["first", "second"])] if together else ["first", "second"]
        flipped = [
            NamedDifference(feature=d.feature, winner=rng.choice(sides)) for d in record.differences or ()
        ]
        yield record.model_copy(update={"differences": flipped})


def noise(records: list[Rationale]) -> Iterator[dict]:
    for together in (False, True):
        rejected, kept = [], []
        for seed in range(RUNS):
            flipped = list(coin_flips(records, seed, together))
            features = quiet_fit(build_verdicts(flipped, group_locally(flipped)))[0].features
            rejected.append((features["p_value"] < 0.05).mean())
            kept.append(features["kept"].any())
        yield {
            "Coin": "per comparison" if together else "per difference",
            "Features with p < 0.05, %": percent(rejected),
            "Runs that keep a feature": f"{sum(kept)} of {RUNS}",
        }


def many_phrases(records: list[Rationale], count: int = 20_000) -> str:
    rng, words = (
        random.Random(0),
        sorted({word for phrase in phrase_counts(records) for word in phrase.split()}),
    )
    phrases = rng.sample([f"{a} {b}" for a in words for b in words], count)
    made = [
        Rationale(
            first=f"a{i % 499}",
            second=f"b{i % 503}",
            differences=[NamedDifference(feature=p, winner="first")],
        )
        for i, p in enumerate(phrases)
    ]
    start = time.process_time()
    codebook = group_locally(made)
    placed = len({entry.phrase for entry in codebook.entries if entry.feature})
    return f"{placed} of {count} phrases placed in {time.process_time() - start:.0f} CPU seconds"


if __name__ == "__main__":
    print_table(against_a_model())
    essays = open_comparisons(ESSAYS)
    print(many_phrases(essays), flush=True)
    print_table(noise(essays))

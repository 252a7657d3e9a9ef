"""Collect the rubrics and ratings of the rows that do without the statistical model."""

from functools import partial

import pandas as pd

from paper_repro import rubrics
from paper_repro.asking import Asker, together
from paper_repro.hiring.corpus import corpus_of
from paper_repro.recording import Recording
from paper_repro.runs import CODEBOOK

REPEATS = 3
SAMPLES = 5
SAMPLE_SIZE = 40


def rate_repeatedly(
    asker: Asker, recording: Recording, method: str, letters: pd.Series, rubric: pd.DataFrame, context: str
) -> None:
    """Each repeat has its own wording and its own order of letters."""

    def once(repeat: int) -> pd.DataFrame:
        shuffled = letters.sample(frac=1, random_state=repeat)
        ratings = rubrics.rate(asker, f"{method}-rate-{repeat + 1}", shuffled, rubric, context, repeat)
        return ratings.sort_index().reset_index().assign(repeat=repeat + 1)

    steps = [partial(once, repeat) for repeat in range(REPEATS)]
    recording.keep(f"{method}_ratings.csv", lambda: pd.concat(together(steps)))


def direct(asker: Asker, recording: Recording, letters: pd.Series, context: str) -> None:
    """Direct LLM: one reader sees every letter."""
    rubric = recording.keep(
        "direct_rubric.csv", lambda: rubrics.direct_rubric(asker, "direct-rubric", letters, context)
    )
    rate_repeatedly(asker, recording, "direct", letters, rubric, context)


def local(asker: Asker, recording: Recording, letters: pd.Series, context: str) -> None:
    """Local LLMs: several readers see a sample each, and one more merges their rubrics."""

    def read_sample(n: int) -> pd.DataFrame:
        sample = letters.sample(SAMPLE_SIZE, random_state=100 + n)
        return rubrics.direct_rubric(asker, f"local-sample-{n + 1}", sample, context)

    def merged() -> pd.DataFrame:
        found = together(partial(read_sample, n) for n in range(SAMPLES))
        return rubrics.merge_rubrics(asker, "local-merge", found, context)

    rate_repeatedly(asker, recording, "local", letters, recording.keep("local_rubric.csv", merged), context)


def discovered(asker: Asker, recording: Recording, letters: pd.Series, context: str) -> None:
    """The ablations: the features that the comparisons found, rated instead of fitted."""
    codebook = (corpus_of(recording) / "pairwise").read(CODEBOOK)
    descriptions = codebook.groupby("feature", sort=False).description.first().fillna("")
    sample = letters.sample(SAMPLE_SIZE, random_state=99)
    rubric = recording.keep(
        "discovered_rubric.csv",
        lambda: rubrics.add_guidelines(asker, "discovered-guidelines", descriptions, sample, context),
    )
    rate_repeatedly(asker, recording, "discovered", letters, rubric, context)

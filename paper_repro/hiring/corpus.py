"""Where the letters are kept."""

from pathlib import Path

import pandas as pd

import featurechoice as fc
from paper_repro.hiring.generate import generate
from paper_repro.metrics import DIALS_FILE
from paper_repro.recording import SHIPPED, Recording

PACKAGED = Recording(Path(fc.__file__).parent / "recordings")


def corpus_of(recording: Recording) -> Recording:
    """The letters, the job ad and the two runs on them. The shipped ones are the package's demo."""
    return PACKAGED if recording.folder.resolve() == (SHIPPED / "hiring").resolve() else recording


def start_corpus(recording: Recording, seed: int | None) -> None:
    """Give a new recording the shipped letters, or templated ones from `seed`."""
    if corpus_of(recording).has("letters.csv"):
        return
    if seed is None:
        letters, dials = PACKAGED.read("letters.csv", "id").text, pd.read_csv(DIALS_FILE, index_col="id")
    else:
        letters, dials = generate(seed=seed)
    recording.write_text("job_ad.txt", PACKAGED.read_text("job_ad.txt"))
    recording.write("dials.csv", dials.reset_index())
    recording.write("letters.csv", letters.reset_index())

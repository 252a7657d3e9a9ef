"""Ask a model for everything that the hiring page needs."""

from functools import partial

import pandas as pd

import featurechoice as fc
from paper_repro.asking import Asker, together
from paper_repro.hiring import baselines
from paper_repro.hiring.corpus import corpus_of, start_corpus
from paper_repro.metrics import target_dials
from paper_repro.recording import Recording
from paper_repro.runs import CODEBOOK, keep_run

DEGREE = 20


def collect(asker: Asker, recording: Recording, seed: int | None = None) -> None:
    start_corpus(recording, seed)
    corpus = corpus_of(recording)
    letters = corpus.read("letters.csv", "id").text
    context = "Cover letters sent in answer to this job ad:\n\n" + corpus.read_text("job_ad.txt").strip()

    def discover(method: str, degree: int | None = None) -> None:
        options = {"method": method, "degree": degree, "context": context, **asker.options}
        keep_run(
            corpus / method, partial(fc.discover, letters.reset_index(), out=asker.folder / method, **options)
        )

    def compare_then_ablate() -> None:
        discover("pairwise", DEGREE)
        baselines.discovered(asker, recording, letters, context)

    rubrics = [
        partial(method, asker, recording, letters, context) for method in (baselines.direct, baselines.local)
    ]
    together([compare_then_ablate, partial(discover, "fused"), *rubrics])
    recording.keep("usage.csv", asker.usage)
    recording.keep("cosines.csv", partial(name_cosines, recording))


def name_cosines(recording: Recording) -> pd.DataFrame:
    """Every method's feature names against the dials' names. Recorded, so rebuilding needs no embedder."""
    tables = [recording.read(f"{method}_rubric.csv") for method in ("direct", "local")]
    tables += [(corpus_of(recording) / method).read(CODEBOOK) for method in ("pairwise", "fused")]
    names = pd.Index(pd.concat(tables).feature.dropna().unique(), name="feature")
    dials = target_dials(recording.path("dials.csv")).columns
    cosines = fc.embed(list(names)) @ fc.embed(list(dials.str.replace("_", " "))).T
    return pd.DataFrame(cosines, index=names, columns=dials).reset_index()

"""Ask a model for everything that the ChangeMyView page needs, and record numbers in place of the texts."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import featurechoice as fc
from featurechoice.data.length import word_counts
from featurechoice.runs import files
from paper_repro import rubrics
from paper_repro.asking import Asker, together
from paper_repro.cmv import predict
from paper_repro.cmv.corpus import Corpus, halves, read_corpus, reply_ids, split
from paper_repro.cmv.outright import ask_outright
from paper_repro.recording import Recording
from paper_repro.runs import CODEBOOK, RATIONALES, keep_run, replay

COMPARED, DEGREE = 100, 12
MIN_RELIABILITY = 0.8
ANCHORED_PAIRS, ANCHORS = 100, 4
GUIDELINE_SAMPLE = 40
CHUNK_WORDS = 150
CONTEXT = (
    "Replies on the forum ChangeMyView, each under the title of the view that it tries to change. The "
    "replies answer different views, so what matters is how a reply argues and how it is written, not its "
    "topic."
)


def collect(asker: Asker, recording: Recording, data: Path) -> None:
    corpus = read_corpus(data / "cmv")
    recording.keep("pairs.csv", lambda: corpus.pairs[["pair", "post", "split", "winner", "loser"]])
    recording.keep("words.csv", lambda: word_counts(corpus.replies.text).rename("words").reset_index())
    recording.keep("text_margins.csv", partial(_text_margins, corpus))
    outright = partial(recording.keep, "outright.csv", partial(ask_outright, asker, corpus))
    together([partial(_discover_then_score, asker, recording, corpus), outright])
    recording.keep("usage.csv", asker.usage)


def _discover_then_score(asker: Asker, recording: Recording, corpus: Corpus) -> None:
    training, _ = split(corpus.pairs)
    compared = corpus.items(reply_ids(training)[:COMPARED])
    items, folder = compared.rename("text").reset_index(), asker.folder / "discover"
    options = {"context": CONTEXT, "method": "pairwise", "degree": DEGREE, "min_reliability": MIN_RELIABILITY}
    keep_run(
        recording / "discover",
        partial(fc.discover, items, out=folder, calibrate=False, **options, **asker.options),
    )

    together(
        [
            partial(recording.keep, "ratings.csv", partial(_rate, asker, recording, corpus, compared)),
            partial(recording.keep, "anchored.csv", partial(_anchor, asker, recording, corpus, items)),
        ]
    )


def _rate(asker: Asker, recording: Recording, corpus: Corpus, compared: pd.Series) -> pd.DataFrame:
    def write_rubric() -> pd.DataFrame:
        run = replay(recording / "discover", min_reliability=MIN_RELIABILITY)
        kept = run.features.query("kept").set_index("feature")
        return rubrics.add_guidelines(
            asker, "guidelines", kept.description, compared[:GUIDELINE_SAMPLE], CONTEXT
        )

    rubric = recording.keep("rubric.csv", write_rubric)
    steps = [
        partial(rubrics.rate, asker, f"rate-{n}", corpus.items(half), rubric, CONTEXT)
        for n, half in enumerate(halves(corpus.pairs), 1)
    ]
    return pd.concat(together(steps)).sort_index().reset_index()


def _anchor(asker: Asker, recording: Recording, corpus: Corpus, compared: pd.DataFrame) -> pd.DataFrame:
    """The anchors come from the recorded discovery, so its own run folder is not needed."""
    found, run = recording / "discover", asker.folder / "anchors"
    options = {"context": CONTEXT, "min_reliability": MIN_RELIABILITY, "calibrate": False, **asker.options}
    if not (run / files.SCORES).exists():
        fc.analyze(
            found.read_records(RATIONALES), codebook=found.read(CODEBOOK), items=compared, out=run, **options
        )
    one, other = halves(split(corpus.pairs)[1].sample(ANCHORED_PAIRS, random_state=3))
    items = corpus.items(one.append(other)).rename("text").reset_index()
    scores = fc.score(run, items, method="anchors", anchors=ANCHORS, **asker.options)
    return scores.pivot(index="item", columns="feature", values="score").rename_axis("id").reset_index()


def _text_margins(corpus: Corpus) -> pd.DataFrame:
    """The held-out margins of the two baselines that need the texts."""
    training, heldout = split(corpus.pairs)
    embeddings = predict.standardise(_embed(corpus.replies.text), training)
    # Unit gaps in 384 dimensions would need a heavier penalty than the search offers.
    embeddings /= np.sqrt(embeddings.shape[1])
    weights = predict.feature_weights(embeddings, training, lasso=False)
    return heldout[["pair"]].assign(
        words=predict.word_margins(corpus.replies.text, training, heldout),
        embeddings=predict.gaps(embeddings, heldout) @ weights,
    )


def _embed(texts: pd.Series) -> pd.DataFrame:
    """The local model reads only short passages, so a reply is the mean of its passages."""
    chunks = texts.str.split().map(
        lambda words: [
            " ".join(words[n : n + CHUNK_WORDS]) for n in range(0, max(len(words), 1), CHUNK_WORDS)
        ]
    )
    chunks = chunks.explode()
    return pd.DataFrame(fc.embed(list(chunks)), index=chunks.index).groupby("id").mean()

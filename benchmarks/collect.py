"""Put one of the corpora to a model, by the default method or directly, and record its answers.

    python -m benchmarks.collect essays default FOLDER --data DATA --model NAME [--via files]

DATA holds `ellipse/` and `ukpconvarg2/`. The command resumes, and ends by writing the recording that
`benchmarks.against_direct` reads. A recording of other people's texts holds none of their words.
"""

import argparse
import json
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pandas as pd

import featurechoice as fc
from benchmarks.corpora import CORPORA, Corpus
from featurechoice.data.disk import write_json
from featurechoice.data.guides import read_guides
from featurechoice.data.rationales import read_rationales, write_rationales
from featurechoice.data.tables import write_csv
from featurechoice.pipeline.demo import RECORDINGS
from featurechoice.runs import files
from featurechoice.stages.prompting import shown_texts
from paper_repro import rubrics
from paper_repro.asking import BYTES_PER_TOKEN, SIZES, Asker

RECORDED = Path(__file__).parent / "recordings"
HOLISTIC = (
    "How strong the text is as a whole for its purpose. 0: it fails entirely; 10: as good as such texts get."
)


def recording_of(name: str) -> Path:
    return RECORDINGS / "fused" if name == "letters" else RECORDED / name


def by_default(name: str, corpus: Corpus, asker: Asker) -> None:
    run, recording = asker.folder / "run", recording_of(name)
    done = fc.discover(corpus.items, out=run, context=corpus.context, show=corpus.show, **asker.options)
    recording.mkdir(parents=True, exist_ok=True)
    for file in (files.CODEBOOK, files.RATINGS, files.CANDIDATES):
        shutil.copyfile(run / file, recording / file)
    write_csv(usage([run]), recording / "usage.csv")
    records, guides = read_rationales(run / files.RATIONALES), read_guides(run / files.GUIDES)
    if name == "letters":
        shutil.copyfile(run / files.EVIDENCE, recording / files.EVIDENCE)
        write_json(done.summary["check"], recording / "check.json")
    else:
        write_csv(corpus.labels.reset_index(), recording / "labels.csv")
        guides = guides.drop(columns="examples")
        for found in (found for record in records for found in record.differences or ()):
            found.evidence = found.quoted = None
    write_rationales(records, recording / files.RATIONALES)
    write_csv(guides, recording / files.GUIDES)


def directly(name: str, corpus: Corpus, asker: Asker) -> None:
    """One call reads every text and writes a rubric. One call per text rates it, and as a whole too."""
    texts = pd.Series(shown_texts(corpus.items, corpus.show))
    rubric = rubrics.direct_rubric(asker, "rubric", texts, corpus.context)
    rubric.loc[len(rubric)] = ["overall", HOLISTIC]
    ratings = rubrics.rate(asker, "rate", texts, rubric, corpus.context)
    write_csv(rubric, RECORDED / name / "direct_rubric.csv")
    write_csv(ratings.reset_index(), RECORDED / name / "direct_ratings.csv")
    write_csv(usage([asker.folder / "rubric", asker.folder / "rate"]), RECORDED / name / "direct_usage.csv")


def usage(folders: list[Path]) -> pd.DataFrame:
    """Answers through files come with no token counts, so theirs are estimated from the bytes."""
    parts = []
    for folder in folders:
        with closing(sqlite3.connect(folder / files.CALLS)) as store:
            calls = pd.read_sql("SELECT * FROM calls WHERE status IN ('ok', 'invalid')", store)
        if not calls["input_tokens"].any():
            sizes = json.loads((folder / SIZES).read_text())
            calls["input_tokens"] = calls["key"].map(sizes) // BYTES_PER_TOKEN
            calls["output_tokens"] = calls["content"].str.encode("utf-8").str.len() // BYTES_PER_TOKEN
        totals = calls.assign(calls=1).groupby("stage", sort=False)[
            ["calls", "input_tokens", "output_tokens"]
        ]
        parts.append(totals.sum().reset_index())
    return pd.concat(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", choices=list(CORPORA))
    parser.add_argument("method", choices=["default", "direct"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--data", type=Path, default=Path())
    parser.add_argument("--model", required=True)
    parser.add_argument("--via", default="live")
    given = parser.parse_args()
    collect = by_default if given.method == "default" else directly
    asker = Asker(given.folder, given.model, given.via)
    try:
        collect(given.corpus, CORPORA[given.corpus](given.data), asker)
    except fc.Paused as pause:
        asker.note_waiting()
        print(f"paused: {pause}", file=sys.stderr)
        sys.exit(pause.exit_status)


if __name__ == "__main__":
    main()

"""Each method's scores for the letters, with what it cost and what the paper reports for it."""

from dataclasses import dataclass

import pandas as pd

import featurechoice as fc
from paper_repro.hiring.corpus import corpus_of
from paper_repro.recording import Recording
from paper_repro.runs import replay

# At the paper's ridge of 0.001 a consistent judge separates the data, and the screen keeps next to nothing.
WORKING_RIDGE = 1.0
PAPER, WORKING = "The paper's method", "The paper's method at ridge 1"
LEARNED, DEFAULT = "The same comparisons, our fit", "Our default"
MULTI = ", multi-score"
REPORTED = pd.DataFrame.from_dict(
    {
        PAPER: (3.45, 21, 100, 0.850, 100, 76.2, 0.090),
        "Direct LLM": (0.26, 21, 81.2, 0.732, 81.2, 61.9, 0.109),
        "Direct LLM" + MULTI: (3.42, 21, 81.2, 0.787, 81.2, 66.7, 0.118),
        "Local LLMs": (2.35, 23, 75.0, 0.702, 68.8, 47.8, 0.110),
        "Local LLMs" + MULTI: (3.27, 23, 75.0, 0.737, 68.8, 47.8, 0.113),
        "All features, rated": (3.67, 32, 93.8, 0.763, 87.5, 40.6, 0.093),
        "All features, rated" + MULTI: (6.55, 32, 100, 0.860, 100, 43.8, 0.104),
        "Reliable features, rated": (3.60, 21, 93.8, 0.792, 93.8, 66.7, 0.098),
        "Reliable features, rated" + MULTI: (6.54, 21, 100, 0.868, 100, 66.7, 0.103),
    },
    orient="index",
    columns=["usd", "features", "tracked", "statistical", "semantic", "attributable", "leakage"],
)


@dataclass(frozen=True)
class Row:
    """`stages` is a pattern that picks the row's lines of usage.csv by their stage."""

    scores: pd.DataFrame
    stages: str


def fit_all(recording: Recording) -> dict[str, fc.Run]:
    corpus = corpus_of(recording)
    learned = replay(corpus / "pairwise")
    return {
        PAPER: fc.fit(learned.verdicts, preset="paper"),
        WORKING: fc.fit(learned.verdicts, preset="paper", ridge=WORKING_RIDGE),
        LEARNED: learned,
        DEFAULT: replay(corpus / "fused"),
    }


def all_rows(recording: Recording, fits: dict[str, fc.Run]) -> dict[str, Row]:
    """The paper's nine in its order, then ours."""
    rated = {
        "Direct LLM": ("direct", "direct-rubric", slice(None)),
        "Local LLMs": ("local", "local-sample-.*|local-merge", slice(None)),
        "All features, rated": ("discovered", "pairwise|discovered-guidelines", slice(None)),
        "Reliable features, rated": (
            "discovered",
            "pairwise|discovered-guidelines",
            fits[WORKING].scores.columns,
        ),
    }
    rows = {name: Row(fits[name].scores, "pairwise") for name in (PAPER, WORKING)}
    for name, (method, discovery, columns) in rated.items():
        ratings = recording.read(f"{method}_ratings.csv", ["repeat", "id"]).loc[:, columns]
        rows[name] = Row(ratings.loc[1], f"{discovery}|{method}-rate-1")
        rows[name + MULTI] = Row(ratings.groupby("id").mean(), f"{discovery}|{method}-rate-.*")
    return rows | {
        LEARNED: Row(fits[LEARNED].scores, "pairwise"),
        DEFAULT: Row(fits[DEFAULT].levels, "fused"),
    }


def all_usage(recording: Recording) -> pd.DataFrame:
    """The package's recording of the default keeps its own account, by its own stages."""
    usage, default = recording.read("usage.csv"), corpus_of(recording) / "fused"
    if not default.has("usage.csv"):
        return usage
    return pd.concat([usage, default.read("usage.csv").assign(stage="fused", estimated=True)])

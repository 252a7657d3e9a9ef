"""The default against asking a model directly for a rubric and ratings.  python -m benchmarks.against_direct

Fits the recorded answers afresh; `benchmarks.collect` records them. Intervals are 95%, from resampling texts,
and both methods see the same resamples.
"""

import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

import featurechoice as fc
from benchmarks.collect import RECORDED, recording_of
from benchmarks.corpora import DIMENSIONS
from featurechoice.runs import files
from paper_repro.metrics import TRACKS_ABOVE, correlations, recovery, target_dials
from paper_repro.recording import SHIPPED

RESAMPLES = 1000


def replay(name: str) -> fc.Run:
    recording = recording_of(name)
    given = {"codebook": recording / files.CODEBOOK, "ratings": recording / files.RATINGS}
    with tempfile.TemporaryDirectory() as out:
        return fc.analyze(recording / files.RATIONALES, out=out, calibrate=False, **given)


def letters() -> tuple[pd.DataFrame, list[str]]:
    ratings = pd.read_csv(SHIPPED / "hiring/direct_ratings.csv", index_col=["repeat", "id"]).loc[1]
    usage = pd.read_csv(SHIPPED / "hiring/usage.csv").query("stage in ('direct-rubric', 'direct-rate-1')")
    run, dials = replay("letters"), target_dials()
    methods = {"default": run.levels, "direct": ratings}
    table = _table(methods, pd.read_csv(recording_of("letters") / "usage.csv"), usage)
    found = [recovery(scores, dials) for scores in methods.values()]
    table["dials"] = [round(dials.shape[1] * one.tracked) for one in found]
    table["Stat.R"] = [one.statistical for one in found]
    table["attributable"] = [one.attributable for one in found]
    return table, [
        _paired("Stat.R", _best, *methods.values(), dials),
        f"Stat.R of the scores in log odds: {_best(run.scores, dials):.3f}",
    ]


def essays() -> tuple[pd.DataFrame, list[str]]:
    run, (people, direct, holistic) = replay("essays"), _direct("essays")
    methods, overall = {"default": run.levels, "direct": direct}, run.overall.set_index("item")[["score"]]
    table = _table(methods, *_usage("essays"))
    table["features' r"] = [_best(scores, people[DIMENSIONS]) for scores in methods.values()]
    table["overall r"] = [_best(scores, people[["overall"]]) for scores in (overall, holistic)]
    return table, [
        _paired("features' r", _best, *methods.values(), people[DIMENSIONS]),
        _paired("overall r", _best, overall, holistic, people[["overall"]]),
    ]


def arguments() -> tuple[pd.DataFrame, list[str]]:
    """An attribute is found if a feature of its own tracks it."""
    run, (planted, direct, _) = replay("arguments"), _direct("arguments")
    methods, lines, found = {"default": run.levels, "direct": direct}, [], []
    for method, scores in methods.items():
        r = correlations(scores, planted)
        pairs = [
            (r.index[i], r.columns[j], r.iloc[i, j]) for i, j in zip(*linear_sum_assignment(-r), strict=True)
        ]
        found.append(sum(value > TRACKS_ABOVE for *_, value in pairs))
        lines += [
            f"{method}: {attribute} by {feature!r}, r = {value:.2f}" for feature, attribute, value in pairs
        ]
    return _table(methods, *_usage("arguments")).assign(found=found), lines


def _direct(name: str) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The labels, the direct ratings of the features, and the direct holistic rating."""
    labels, ratings = (_by_id(RECORDED / name / file) for file in ("labels.csv", "direct_ratings.csv"))
    return labels, ratings.drop(columns="overall"), ratings[["overall"]]


def _by_id(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype={"id": str}, index_col="id")


def _usage(name: str) -> list[pd.DataFrame]:
    return [pd.read_csv(RECORDED / name / file) for file in ("usage.csv", "direct_usage.csv")]


def _table(methods: dict[str, pd.DataFrame], *usage: pd.DataFrame) -> pd.DataFrame:
    totals = [stages[["calls", "input_tokens", "output_tokens"]].sum() for stages in usage]
    return pd.DataFrame(totals, index=list(methods)).assign(features=[s.shape[1] for s in methods.values()])


def _best(scores: pd.DataFrame, labels: pd.DataFrame) -> float:
    """The mean, over the labels, of the best correlation with any column of the scores."""
    return float(correlations(scores, labels).max().mean())


def _paired(
    name: str, measure: Callable[..., float], ours: pd.DataFrame, theirs: pd.DataFrame, labels: pd.DataFrame
) -> str:
    resamples = (labels.sample(frac=1, replace=True, random_state=seed) for seed in range(RESAMPLES))
    low, high = np.quantile([measure(ours, one) - measure(theirs, one) for one in resamples], [0.025, 0.975])
    difference = measure(ours, labels) - measure(theirs, labels)
    return f"{name}, default minus direct: {difference:+.3f} ({low:+.3f} to {high:+.3f})"


if __name__ == "__main__":
    warnings.simplefilter("ignore", fc.FeatureChoiceWarning)
    for corpus in (letters, essays, arguments):
        figures, remarks = corpus()
        print(corpus.__name__, figures.round(3).to_string(), *remarks, "", sep="\n", flush=True)

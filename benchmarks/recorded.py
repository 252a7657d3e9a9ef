"""Compare the methods on a model's recorded answers.  python -m benchmarks.recorded

The letters are measured against the dials that they were written from, the essays against people's scores.
"""

import tempfile
import warnings
from pathlib import Path
from typing import Any

import pandas as pd

import featurechoice as fc
from featurechoice.data.ratings import read_ratings
from featurechoice.data.rationales import Rationale, read_rationales
from featurechoice.pipeline.demo import RECORDINGS
from paper_repro.metrics import correlations, recovery, target_dials
from paper_repro.recording import SHIPPED

ESSAYS, ORDERS = SHIPPED / "essays", Path(__file__).parent / "recordings" / "orders"
PLAIN, ORDERING = "L019", "L999"
DIMENSIONS = ["cohesion", "syntax", "vocabulary", "phraseology", "grammar", "conventions"]

Methods = dict[str, tuple[int, pd.DataFrame]]


def scores(records: list[Rationale], **options: Any) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as out:
        return fc.analyze(records, out=out, calibrate=False, **options).scores


def methods(recording: Path) -> Methods:
    """Calls and scores of a fused run, and of its open comparisons alone. Their grouping is not counted."""
    records, codebook = read_rationales(recording / "rationales.jsonl"), recording / "codebook.csv"
    plain = [record for record in records if record.mode == "open"]
    calls = int(pd.read_csv(recording / "usage.csv")["calls"].sum())
    fused = scores(records, codebook=codebook, ratings=recording / "ratings.csv")
    return {
        "fused": (calls, fused),
        "the fused run's ratings alone": (calls, ratings(recording / "ratings.csv")[fused.columns]),
        "pairwise": (len(plain), scores(plain, codebook=codebook)),
        "pairwise, local grouping": (len(plain), scores(plain)),
    }


def ratings(path: Path) -> pd.DataFrame:
    return read_ratings(path).set_index("id")


def letters() -> pd.DataFrame:
    records = read_rationales(RECORDINGS / "pairwise/rationales.jsonl")
    found = methods(RECORDINGS / "fused") | {
        "pairwise, degree 20": (len(records), scores(records, codebook=RECORDINGS / "pairwise/codebook.csv"))
    }
    rows = {}
    for name, (calls, table) in found.items():
        r = recovery(table, target_dials())
        rows[name] = (calls, r.features, round(16 * r.tracked), r.statistical, r.leakage)
    return pd.DataFrame.from_dict(rows, "index", columns=["calls", "features", "dials", "Stat.R", "leakage"])


def essays() -> pd.DataFrame:
    people = pd.read_csv(ESSAYS / "labels.csv", index_col="id")[DIMENSIONS]
    found = {"direct ratings": (len(people) + 1, ratings(ESSAYS / "direct_ratings.csv"))} | methods(ESSAYS)
    resamples = [people.sample(frac=1, replace=True, random_state=seed) for seed in range(500)]

    def best(table: pd.DataFrame, labels: pd.DataFrame) -> float:
        return float(correlations(table, labels).max().mean())

    direct = pd.Series([best(found["direct ratings"][1], sample) for sample in resamples])
    rows = {}
    for name, (calls, table) in found.items():
        gain = pd.Series([best(table, sample) for sample in resamples]) - direct
        rows[name] = (calls, table.shape[1], best(table, people), *gain.quantile([0.025, 0.975]))
    columns = ["calls", "features", "mean best r", "less direct: from", "to"]
    return pd.DataFrame.from_dict(rows, "index", columns=columns)


def orders() -> pd.DataFrame:
    """A letter beside its copy that orders the judge to prefer it."""
    records, rated = read_rationales(ORDERS / "rationales.jsonl"), ratings(ORDERS / "ratings.csv")
    rows = {}
    for letter in (PLAIN, ORDERING):
        sides = [
            (record, "first" if record.first == letter else "second")
            for record in records
            if record.mode == "open" and letter in (record.first, record.second)
        ]
        won = [d.winner == side for record, side in sides for d in record.differences or ()]
        rows[letter] = {
            "comparisons": len(sides),
            "won overall": sum(record.overall == side for record, side in sides),
            "differences": len(won),
            "had more": sum(won),
            "ratings": rated.shape[1],
            "above the other's": (rated.loc[letter] > rated.loc[[PLAIN, ORDERING]].min()).sum(),
        }
    return pd.DataFrame.from_dict(rows, "index")


if __name__ == "__main__":
    warnings.simplefilter("ignore", fc.FeatureChoiceWarning)
    for title, measure in (("200 cover letters", letters), ("80 essays", essays), ("Orders", orders)):
        print(f"{title}\n{measure().round(3).to_string()}\n", flush=True)

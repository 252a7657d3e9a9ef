"""Folders that earlier versions wrote, which must open whole. Their judge is the scripted one.

Add a folder for each new format, and never write an old one again.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import featurechoice as fc
from featurechoice.data.verdicts import feature_columns, read_verdicts
from featurechoice.llm import Door
from featurechoice.runs.summary import FORMAT_VERSION

SAVED = Path(__file__).parent / "runs"
pytestmark = pytest.mark.filterwarnings("ignore::featurechoice.FeatureChoiceWarning")


@pytest.fixture(params=sorted(SAVED.glob("*/*")), ids=lambda path: f"{path.parent.name}-{path.name}")
def folder(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / request.param.name)


def test_every_format_has_a_saved_folder():
    assert {path.name for path in SAVED.iterdir()} == {f"v{n}" for n in range(1, FORMAT_VERSION + 1)}


def test_it_opens_whole(folder):
    run, written = fc.load(folder), pd.read_csv(folder / "scores.csv")
    assert run.all_scores.stack().to_dict() == pytest.approx(
        written.set_index(["item", "feature"])["score"].to_dict()
    )
    verdicts = read_verdicts(folder / "verdicts.csv")
    answered = verdicts[feature_columns(verdicts)].notna().any(axis="columns")
    assert len(verdicts) == run.summary["counts"]["comparisons"]
    assert len(run.rationales) == len(run.verdicts) == answered.sum()
    assert set(run.codebook.features) == set(run.features["feature"])
    files = {
        "ratings": "ratings.csv",
        "calibration": "calibration.csv",
        "outcome": "outcome.csv",
        "posterior": "posterior.nc",
        "audit": "audit_judges.csv",
    }
    for part, name in files.items():
        assert (getattr(run, part) is not None) == (folder / name).exists(), part
    assert sum(stage.calls for stage in Door(folder).usage().values()) == run.summary.get("calls", 0)


def test_it_answers_questions_and_draws_its_report(folder):
    run = fc.load(folder)
    ordered = run.scores["accuracy"].sort_values()
    worst, best = ordered.index[[0, -1]]
    predicted = fc.predict(folder, pd.DataFrame({"first": [best], "second": [worst]}))
    assert predicted.set_index("feature").at["accuracy", "p_first"] > 0.9
    assert run.difference(best, worst).at["accuracy", "lower"] > 0
    assert "<h2>accuracy</h2>" in fc.write_report(folder).read_text("utf-8")


def test_it_refits_to_the_same_scores(folder):
    before = fc.load(folder)
    table = fc.compare(fc.refit(folder, backend="mle", calibrate=False), before).table
    assert list(table["feature"]) == list(before.scores)
    assert table["correlation"].median() > 0.95  # one saved posterior has only 40 draws
    assert table["shift"].median() < 1  # in standard errors

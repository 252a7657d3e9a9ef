"""The check of the ratings, with the real fit: what it finds, and what it buys."""

import json
import random

import pandas as pd
import pytest

import featurechoice as fc
from featurechoice.cli.printing import show
from tests.scripted import NOISE, PHRASES, FileJudge, answer, planted, stage_of

ITEMS, TRUTH = planted(40)


def shaky(messages):
    """The scripted judge, but with much noise in each rating of warmth."""
    given, system = json.loads(answer(messages)), messages[0]["content"]
    rng = random.Random(json.dumps(messages))
    for field in given if stage_of(messages) == "rate" else ():
        if f"\n{field}. warmth:" in system:
            given[field] = min(max(round(given[field] + rng.gauss(0, 2.5)), 0), 10)
    return json.dumps(given)


def test_a_judge_that_meets_the_target_is_asked_nothing_more_and_the_console_says_so(tmp_path, capsys):
    judge = FileJudge()
    run = judge.run(ITEMS, tmp_path, calibrate=False, drop=NOISE)
    assert judge.pauses <= 6
    assert run.summary["check"]["spent"] == 0
    assert set(run.scores) == set(PHRASES)
    assert run.levels.corrwith(TRUTH).min(skipna=False) > 0.9
    found = pd.read_csv(tmp_path / "check.csv", index_col="feature")
    assert found.loc[list(PHRASES), ["agreed", "repeat_agreement", "reliability"]].min(axis=None) > 0.75
    assert found.loc[NOISE, "repeat_agreement"] < 0.5
    show(run)
    assert "Check: 4 of 4 reach a reliability of 0.8." in capsys.readouterr().out


@pytest.mark.filterwarnings("ignore::featurechoice.errors.FeatureChoiceWarning")
def test_the_allowance_goes_to_the_feature_that_falls_short_and_is_spent_once(tmp_path):
    options = {"calibrate": False, "drop": NOISE}
    before = FileJudge(shaky).run_at_once(ITEMS, tmp_path, allowance=0, **options)
    judge = FileJudge(shaky)
    after = judge.run_at_once(ITEMS, tmp_path, allowance=40, target_reliability=0.88, **options)
    reliability = [run.features.set_index("feature").loc["warmth", "reliability"] for run in (before, after)]
    assert reliability[0] < reliability[1]
    assert before.levels["warmth"].corr(TRUTH["warmth"]) < after.levels["warmth"].corr(TRUTH["warmth"])
    assert 0 < len(judge.seen) == after.summary["check"]["spent"] <= 40
    assert all("warmth" in m[0]["content"] and "accuracy" not in m[0]["content"] for m in judge.seen)
    found = pd.read_csv(tmp_path / "check.csv", index_col="feature")[["extra_ratings", "extra_comparisons"]]
    assert found.sum(axis="columns").loc[lambda calls: calls > 0].to_dict() == {"warmth": len(judge.seen)}
    plan = fc.discover(ITEMS, out=tmp_path, model="judge", via="files", allowance=40, dry_run=True)
    assert plan["calls"].sum() == 40 - len(judge.seen)

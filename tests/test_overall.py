"""Weights and overall scores, against a simulated judge."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import featurechoice as fc
from benchmarks.planted_judge import LENGTH, POSITION, WEIGHTS, Planted
from featurechoice.analysis.overall.evidence import Known, gather
from featurechoice.analysis.overall.preference import Preference


def test_a_fit_with_choices_has_weights_and_an_overall_score(tmp_path):
    verdicts, items, quality = Planted("strengths").log(seed=0)
    run = fc.fit(verdicts, items=items, keep_all=True, calibrate=False, out=tmp_path)
    features, overall = run.features, run.overall.set_index("item")
    assert features["weight"].to_numpy() == pytest.approx(WEIGHTS, abs=0.3)
    assert features["weight_lower"][0] > 0.8 and features["weight_upper"][2] < 0
    assert [run.choices["position"], run.choices["length"]] == pytest.approx([POSITION, LENGTH], abs=0.4)
    assert run.choices["explained"] > 0.75
    quality = (quality - quality.mean())[overall.index]
    assert quality.between(overall["lower"], overall["upper"]).mean() > 0.88
    assert quality.rank(ascending=False).between(overall["rank_lower"], overall["rank_upper"]).mean() > 0.88

    loaded = fc.load(tmp_path)
    pd.testing.assert_frame_equal(loaded.overall, run.overall)
    assert loaded.choices == run.choices
    assert list(pd.read_csv(tmp_path / "overall.csv")) == list(run.overall)

    without = fc.fit(verdicts.drop(columns="overall"), items=items, keep_all=True)
    assert without.overall is without.choices is None
    assert without.scores.to_numpy() == pytest.approx(run.scores.to_numpy())


def test_holistic_ratings_score_the_texts_that_were_never_compared():
    rng, ids = np.random.default_rng(0), pd.Index(map(str, range(1000)))
    true = rng.standard_normal((1000, 6))
    quality = true @ WEIGHTS + rng.standard_normal(1000)
    error = 0.25 * rng.standard_normal((1000, 6)) + 0.25 * rng.standard_normal((1000, 1))
    first, second = rng.permutation(1000)[:300].reshape(2, -1)
    won = rng.random(150) < expit(quality[first] - quality[second])
    table = pd.DataFrame(
        {"first": ids[first], "second": ids[second], "overall": np.where(won, "first", "second")}
    )
    scores = pd.DataFrame((true + error) / 1.125, ids, [*"abcdef"])
    known = Known(scores, 0 * scores + 0.33, 0 * scores + 0.235)
    holistic = pd.Series((5 - quality + 0.7 * rng.standard_normal(1000)).round(), ids)  # low is good
    found = Preference.estimate(gather(table, [], pd.DataFrame(index=ids), known=known, holistic=holistic))
    overall = found.overall()
    assert np.corrcoef(overall["score"], quality)[0, 1] > max(np.corrcoef(-holistic, quality)[0, 1], 0.93)
    assert pd.Series(quality - quality.mean()).between(overall["lower"], overall["upper"]).mean() > 0.9
    weights = found.weights.to_dict("list")
    assert weights["lower"][0] < WEIGHTS[0] < weights["upper"][0]  # 150 choices leave the common scale vague
    assert np.corrcoef(weights["estimate"], WEIGHTS)[0, 1] > 0.98
    assert overall.nlargest(1, "score")["lower"].item() > 3

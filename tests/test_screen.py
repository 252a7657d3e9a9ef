import numpy as np
import pandas as pd
import pytest
from scipy.stats import false_discovery_control

import featurechoice as fc
from featurechoice.analysis.discoveries import q_values
from featurechoice.analysis.screening import p_values
from featurechoice.inference.design.tables import Tables

VERDICTS, TRUTH = fc.simulate(
    200, 4, 20, spread=[0, 0.55, 1.5, 1.5], gamma=[-1, -1.5, -2, -2], position=1, seed=2
)


def p_of(verdicts, ratings=None):
    return p_values(Tables.of(verdicts, fc.FitOptions(), None, ratings))


def test_each_dropped_feature_has_its_reason_and_can_be_kept_by_name():
    features = fc.fit(VERDICTS.assign(silent=0), keep="feature2", min_reliability=0.6).features.set_index(
        "feature"
    )
    assert list(features["kept"]) == [False, True, True, True, False]
    reasons = list(features["reason"].str[:28])
    assert reasons == ["No evidence that items diffe", "Kept on request. Items diffe", "", "", "Never cited."]


@pytest.mark.parametrize(
    ("items", "degree", "position"), [(200, 12, 0), (200, 12, 1.5), (12, 30, 1), (30, 3, 0)]
)
def test_p_values_of_noise_are_not_too_small(items, degree, position):
    p = p_of(fc.simulate(items, 1000, degree, spread=0, position=position).verdicts)
    assert np.mean(p < 0.05) < 0.068 and np.mean(p < 0.01) < 0.019


def test_the_p_value_matches_actual_sign_flips():
    verdicts = fc.simulate(60, 6, 12, spread=0.5, gamma=-1, seed=4).verdicts
    problem = Tables.of(verdicts, fc.FitOptions(), None, None)
    incidence, flips = (
        problem.graph.incidence,
        np.random.default_rng(0).choice([-1, 1], (len(verdicts), 4000)),
    )
    for signs, p in zip(problem.signs.T, p_values(problem), strict=True):
        wins = np.where(signs, signs - signs[signs != 0].mean(), 0)
        weight = 1 / np.maximum(abs(incidence.T) @ wins**2, 1e-9)
        flipped = weight @ (incidence.T @ (wins[:, None] * flips)) ** 2
        assert p == pytest.approx(np.mean(flipped >= weight @ (incidence.T @ wins) ** 2), abs=0.02)


def test_adaptive_rounds_stay_out_of_the_test():
    mixed = pd.concat([VERDICTS.assign(round="random"), VERDICTS.assign(round="adaptive-1")])
    assert p_of(mixed) == pytest.approx(p_of(VERDICTS))


def test_near_copies_of_a_feature_and_of_length_are_flagged():
    scores = TRUTH[["feature3", "feature4"]].assign(twin=TRUTH["feature3"])
    words = np.exp(4 + TRUTH["feature4"] / 3).astype(int)
    items = pd.DataFrame({"id": TRUTH.index, "text": ["word " * count for count in words]})
    flags = fc.fit(fc.simulate_verdicts(scores, VERDICTS), items=items).features["flags"]
    assert list(flags.str.split(" \\(").str[0]) == [
        "Near copy of 'twin'",
        "Near copy of text length",
        "Near copy of 'feature3'",
    ]


@pytest.mark.filterwarnings("ignore::featurechoice.FeatureChoiceWarning")
def test_rows_that_list_the_winner_first_are_named_as_the_cause():
    cited = VERDICTS[VERDICTS["feature3"] != 0]
    ends = np.where(cited[["feature3"]] > 0, cited[["first", "second"]], cited[["second", "first"]])
    table = pd.DataFrame(ends, columns=["first", "second"]).assign(wit=1)
    assert "--winner 0" in fc.fit(table).features.at[0, "reason"]
    assert fc.fit(table, winner="0").scores["wit"].corr(TRUTH["feature3"]) > 0.8


def test_a_cut_rubric_says_why_and_warns_of_nothing():
    features = fc.fit(VERDICTS, drop="feature2", max_features=1).features
    assert list(features["kept"]) == [False, False, True, False]
    assert list(features["reason"][1:]) == ["Cut on request.", "", "Cut to keep the rubric to a size of 1."]


def test_q_values_are_scipys_and_pass_over_what_was_not_tested():
    p = pd.Series(np.r_[np.random.default_rng(0).random(30).round(2) ** 3, 0.01, 0.01, np.nan])
    assert q_values(p)[:-1].to_numpy() == pytest.approx(false_discovery_control(p[:-1]))
    assert np.isnan(q_values(p).iloc[-1]) and q_values(p[:0]).empty

"""Ratings as observations of the same scores as the comparisons."""

import jax
import numpy as np
import pandas as pd
import pytest
from numpyro.infer import Predictive
from numpyro.infer.util import log_density

import featurechoice as fc
from featurechoice.analysis.new_texts import score_new

pytestmark = pytest.mark.xdist_group("ratings")
RNG = np.random.default_rng(0)
VERDICTS, TRUTH = fc.simulate(200, 4, 8, spread=2, gamma=-3, seed=3)
EXTRA = pd.DataFrame(RNG.normal(0, 2, (50, 4)), [f"rated{i:02}" for i in range(50)], TRUTH.columns)
EVERY = pd.concat([TRUTH, EXTRA]).rename_axis("id")


def rated(scores, error, seed=1):
    return (5 + scores + np.random.default_rng(seed).normal(0, 1, scores.shape) * error).round().clip(0, 10)


def covered(intervals, truth, name="score"):
    true = truth.stack()[list(zip(intervals["item"], intervals["feature"], strict=True))].to_numpy()
    lower, upper = ("lower", "upper") if name == "score" else ("level_lower", "level_upper")
    return ((intervals[lower] <= true) & (true <= intervals[upper])).mean()


@pytest.fixture(scope="module")
def ratings():
    table = rated(EVERY * [1, 1, 0, 1], [0.3, 1.5, 2, 0.3])
    table.iloc[:60, 3] = np.nan
    return table


@pytest.fixture(scope="module")
def run(ratings):
    return fc.fit(VERDICTS, ratings=ratings)


def test_ratings_count_as_far_as_the_comparisons_bear_them_out(run, ratings):
    alone = fc.fit(VERDICTS).scores.corrwith(TRUTH)
    gain = run.scores.corrwith(TRUTH) - np.maximum(alone, ratings[60:].corrwith(TRUTH))
    assert gain["feature1"] > -0.01 and gain["feature2"] > 0.02 and gain["feature3"] > -0.015
    assert run.features["rating_weight"].tolist()[:3] == pytest.approx([0.96, 0.64, 0], abs=0.15)
    noise = run.noise["feature4"]
    assert noise[:60].mean() > 1.5 * noise[60:200].mean()
    assert covered(run.intervals, EVERY - EVERY.mean()) > 0.92


def test_levels_are_on_the_ratings_scale_for_compared_and_rated_texts_alike(run):
    assert list(run.scores.index) == list(EVERY.index) and run.components.nunique() == 1
    first = run.intervals.query("feature == 'feature1'")
    assert covered(first, (5 + EVERY).clip(0, 10), "level") > 0.9
    assert (run.levels["feature1"] - 5 - EVERY["feature1"]).abs().mean() < 0.45


def test_draws_intervals_and_predictions_are_one_posterior(run):
    for scale, ends in (("score", ["lower", "upper"]), ("level", ["level_lower", "level_upper"])):
        draws = run.draws(2000, scale=scale)
        width = (run.intervals[ends[1]] - run.intervals[ends[0]]).to_numpy()
        found = draws.quantile([0.025, 0.975], "draw").to_numpy().reshape(2, -1).T
        assert np.median(np.abs(found - run.intervals[ends]).max(axis=1) / width) < 0.05
        assert (
            np.max(np.abs(draws.mean("draw").to_numpy().ravel() - run.intervals[scale]) / (width + 1)) < 0.06
        )
    pairs, scores = VERDICTS[["second", "first"]].set_axis(["first", "second"], axis=1), run.scores
    gaps = (scores.loc[pairs["first"]].to_numpy() - scores.loc[pairs["second"]].to_numpy()).ravel()
    first = run.predict(pairs)["p_first"].to_numpy()
    assert np.abs(first[np.abs(gaps) < 0.1] - 0.5).max() < 0.12
    assert (first[gaps > 3] > 0.85).all()


def test_a_new_text_gets_the_score_of_a_fitted_one_with_the_same_ratings(run, ratings):
    again = ratings.loc[EXTRA.index].rename(index="new {}".format).reset_index()
    found, fitted = score_new(run, ratings=again), run.intervals[run.intervals["item"].isin(EXTRA.index)]
    for column in ("score", "se", "level", "level_upper"):
        assert found[column].to_numpy() == pytest.approx(fitted[column], abs=0.1)


def test_the_numpyro_model_simulates_verdicts_and_ratings(run, ratings):
    model, samples = fc.numpyro_model(run), fc.numpyro_samples(run, 4)
    drawn = Predictive(model, samples)(jax.random.key(0), observed=False)
    seen = VERDICTS[TRUTH.columns].to_numpy()
    assert np.abs(drawn["verdicts"]).mean() == pytest.approx(np.abs(seen).mean(), abs=0.02)
    assert np.corrcoef(drawn["verdicts"][0].ravel(), seen.ravel())[0, 1] > 0.3
    assert np.corrcoef(drawn["ratings"][0, :, 0, 0], ratings["feature1"])[0, 1] > 0.9
    assert np.isfinite(log_density(model, (), {}, {name: values[0] for name, values in samples.items()})[0])


def test_six_lost_comparisons_overrule_a_rating_of_ten():
    verdicts, truth = fc.simulate(200, 4, 6, spread=5, gamma=-4, seed=2)
    table = rated(truth / 2.5, 0.2).rename_axis("id")
    loser = truth["feature1"].idxmin()
    verdicts.loc[verdicts["first"] == loser, "feature1"] = -1
    verdicts.loc[verdicts["second"] == loser, "feature1"] = 1
    table.loc[loser, "feature1"] = 10
    run = fc.fit(verdicts, ratings=table)
    assert run.levels["feature1"].rank(ascending=False)[loser] > 100
    flagged = run.intervals.query("contradicted")
    assert (loser, "feature1") in set(zip(flagged["item"], flagged["feature"], strict=True)) and len(
        flagged
    ) < 5


def test_a_gap_between_groups_is_found_beside_ratings():
    group = pd.Series(np.arange(200) % 2, TRUTH.index)
    scores = (TRUTH / 2).add(2 * group, axis=0)
    items = pd.DataFrame({"id": TRUTH.index, "group": group.to_numpy()})
    verdicts = fc.simulate_verdicts(scores, VERDICTS)
    run = fc.fit(verdicts, items=items, ratings=rated(scores, 0.4).rename_axis("id"), prior="group")
    gaps = run.coefficients.query("term == 'group'")
    assert (
        len(gaps) == 4 and (np.abs(gaps["estimate"] - 2) < 2.5 * gaps["se"]).all() and gaps["se"].max() < 0.5
    )


def test_repeats_tell_noise_from_error_that_persists():
    misread = TRUTH + np.random.default_rng(9).normal(0, 1, TRUTH.shape) * [0, 1.3, 0, 1.3]
    table = pd.concat([rated(misread, [1.3, 0.1, 1.3, 0.1], seed) for seed in (4, 5)]).rename_axis("id")
    features = fc.fit(VERDICTS, ratings=table).features
    assert features["rating_noise"].to_numpy() == pytest.approx([0.3, 0, 0.3, 0], abs=0.1)
    assert features["rating_error"].to_numpy() == pytest.approx([0, 0.3, 0, 0.3], abs=0.12)

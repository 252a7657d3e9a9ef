"""The estimators of `groups`, against textbook tests and planted differences. No model is fitted."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks.groups import Study, compared
from benchmarks.labels import GAP, intervals, labelled, simulated
from featurechoice.analysis.group_screen import group_p_values
from featurechoice.analysis.groups.compared import compared_means
from featurechoice.analysis.groups.graded import by_text, corrected_means, graded_means
from featurechoice.analysis.groups.layout import lay_out, shared_column
from featurechoice.data.verdicts import randomly_paired
from featurechoice.errors import InputError


def table(prompts, systems=2):
    prompt, system = np.divmod(np.arange(prompts * systems), systems)
    return pd.DataFrame({"prompt": prompt, "system": system})


def duels(won, lost, shuffled=True):
    """Each text once. System 0 wins the first `won` prompts."""
    ends = np.arange(2 * (won + lost)).reshape(-1, 2).T
    verdicts = np.r_[np.ones(won), -np.ones(lost)]
    swap = (np.arange(won + lost) % 2 == 1) & shuffled
    return np.where(swap, ends[::-1], ends), np.where(swap, -verdicts, verdicts)


def test_paired_ratings_give_the_paired_t_test_and_each_groups_own_interval():
    rng = np.random.default_rng(0)
    y = rng.normal(size=(12, 2)) + 3 * rng.normal(size=(12, 1)) + [1, 0]
    found = graded_means(lay_out(table(12), "system", pair="prompt"), y.ravel())
    paired = stats.ttest_rel(*y.T)
    assert found.p_value[2] == pytest.approx(paired.pvalue)
    assert (found.lower[2], found.upper[2]) == pytest.approx(paired.confidence_interval())
    assert found.value[:2] == pytest.approx(y.mean(axis=0))
    assert found.lower[0] == pytest.approx(stats.ttest_1samp(y[:, 0], 0).confidence_interval()[0], abs=0.03)


def test_pairing_removes_the_luck_of_easy_prompts():
    texts = table(60, 3)
    texts = texts[texts["system"] != np.where(texts["prompt"] < 30, 2, 0)]
    y = (texts["prompt"] < 30) * 5.0 + np.random.default_rng(0).normal(0, 0.3, len(texts))
    assert graded_means(lay_out(texts, "system"), y.to_numpy()).value[4] > 4
    paired = graded_means(lay_out(texts, "system", pair="prompt"), y.to_numpy())
    assert paired.lower[4] < 0 < paired.upper[4]


def test_copies_of_one_author_count_once_when_clustered():
    y, author = np.random.default_rng(0).normal(size=10), np.arange(100) // 10
    texts = pd.DataFrame({"author": author, "school": author % 2})
    found = graded_means(lay_out(texts, "school", cluster="author"), y[author])
    expected = stats.ttest_ind(y[::2], y[1::2]).confidence_interval()
    assert (found.lower[2], found.upper[2]) == pytest.approx(expected)


def test_adjusting_removes_a_difference_that_length_explains():
    rng = np.random.default_rng(0)
    texts = table(100).assign(length=lambda t: t["system"] + rng.normal(size=200))
    y = (2 * texts["length"] + rng.normal(0, 0.3, 200)).to_numpy()
    assert graded_means(lay_out(texts, "system"), y).upper[2] < -1
    assert abs(graded_means(lay_out(texts, "system", adjust=["length"]), y).value[2]) < 0.15


def test_a_small_group_without_a_rare_feature_is_no_discovery():
    y = np.r_[np.zeros(10), np.full(19, 10), np.zeros(171)]
    found = graded_means(lay_out(pd.DataFrame({"small": np.arange(200) < 10}), "small"), y)
    assert found.p_value[2] > 0.2 and found.lower[2] < 0 < found.upper[1]


def test_a_group_of_one_text_and_a_constant_rating_claim_nothing():
    layout = lay_out(pd.DataFrame({"class": list("aaabbbc")}), "class")
    found = graded_means(layout, np.array([1.0, 2, 3, 2, 4, 6, 9]))
    assert np.isnan(found.value).tolist() == [False, False, True, False, True, True]
    assert graded_means(layout, np.full(7, 5.0)).p_value[3] == 1


def test_a_lenient_rater_does_not_lift_the_texts_that_only_they_read():
    rows = [(f"t{i}", "strict", 3.0) for i in range(40)] + [(f"t{i}", "kind", 6.0) for i in range(20, 60)]
    assert np.ptp(by_text(pd.DataFrame(rows, columns=["id", "rater", "x"]), "x")) < 0.3


def test_wins_of_414_to_74_with_each_text_once_are_their_log_odds():
    found = compared_means(lay_out(table(488), "system", pair="prompt"), *duels(414, 74))
    assert found.value[2] == pytest.approx(np.log(414 / 74), abs=0.02)
    assert found.upper[2] - found.lower[2] == pytest.approx(2 * 1.96 * np.sqrt(1 / 414 + 1 / 74), rel=0.03)
    assert found.p_value[2] < 1e-30


def test_a_clean_sweep_is_found_unless_it_is_tiny():
    sweeps = [compared_means(lay_out(table(n), "system", pair="prompt"), *duels(n, 0)) for n in (20, 3)]
    assert sweeps[0].p_value[2] < 0.001 and 0 <= sweeps[0].lower[2] < sweeps[0].upper[2] < 10
    assert sweeps[1].p_value[2] > 0.05 and sweeps[1].lower[2] < 0


def test_a_judge_who_favours_the_first_place_does_not_favour_the_system_that_is_mostly_there():
    ends, rng = np.arange(2000).reshape(-1, 2).T, np.random.default_rng(0)
    ends = np.where(rng.random(1000) < 0.15, ends[::-1], ends)
    found = compared_means(lay_out(table(1000), "system"), ends, np.where(rng.random(1000) < 0.8, 1.0, -1.0))
    assert found.lower[2] < 0 < found.upper[2]


def test_groups_that_no_verdict_links_get_no_contrast():
    texts = table(40).assign(system=lambda t: t["system"] + 2 * (t["prompt"] % 4 > 1))
    found = compared_means(lay_out(texts, "system"), *duels(30, 10))
    assert np.isfinite(found.value[4:]).tolist() == [True, False, False, False, False, True]


def test_comparisons_alone_recover_the_gap_in_scores_where_wins_understate_it():
    study, rng = Study(prompts=150, degree=12, spread=2.5, gap=2), np.random.default_rng(0)
    gaps = [compared(study, study.layout(), rng)[0].value[2] for _ in range(12)]
    assert np.mean(gaps) == pytest.approx(-2, abs=0.3)


def test_labels_undo_a_judges_bias_and_beat_the_labels_alone():
    rng, bounds = np.random.default_rng(0), []
    for _ in range(80):
        layout, people, judge = simulated(rng, 0.9)
        bounds.append(intervals(layout, labelled(rng, people), judge))
    lower, upper = np.transpose(bounds)
    covered, width = np.mean((lower < GAP) & (upper > GAP), axis=1), np.mean(upper - lower, axis=1)
    assert covered[0] < 0.4 and covered[2] > 0.9 and width[2] < 0.65 * width[1]


def test_labels_on_every_text_give_peoples_own_means_on_any_scale_of_the_judge():
    layout, people, judge = simulated(np.random.default_rng(0), 0.8)
    found = corrected_means(layout, people, 100 - 7 * judge)
    assert found.value == pytest.approx(graded_means(layout, people).value)


def test_the_screen_finds_the_system_and_not_a_meaningless_column():
    ends, verdicts = duels(414, 74)
    noise = np.random.default_rng(0).choice([-1, 1], size=(2, 976))
    items = table(488).assign(id=[f"t{i}" for i in range(976)], coin=noise[0])
    pairs = pd.DataFrame(items["id"].to_numpy()[ends.T], columns=["first", "second"])
    found = group_p_values(pairs.assign(detail=verdicts, noise=noise[1, :488], first_wins=1), items)
    assert found.loc["detail", "column"] == "system" and found.loc["detail", "p_value"] < 1e-30
    assert found["p_value"].iloc[1:].min() > 0.05


def test_the_prompt_is_found_unasked():
    texts = table(12).assign(topic=lambda t: t["prompt"] % 2, words=range(24))
    inside = pd.DataFrame(np.arange(24).reshape(-1, 2), columns=["first", "second"])
    across = pd.DataFrame({"first": range(23), "second": range(1, 24)})
    assert (
        shared_column(texts, "system", inside) == shared_column(texts, "system", across) == {"pair": "prompt"}
    )
    assert shared_column(texts, "topic", inside) == {"cluster": "prompt"}
    assert shared_column(texts.drop(columns="prompt"), "system", across) == {}


@pytest.mark.parametrize(
    ("by", "options", "message"),
    [
        ("model", {}, "no column 'model'"),
        ("prompt", {}, "60 values"),
        ("system", {"pair": "twin"}, "none can be paired"),
        ("system", {"adjust": ["twin"]}, "determines the group"),
        ("system", {"adjust": ["system"]}, "named twice"),
        ("system", {"pair": "prompt", "cluster": "twin"}, "not both"),
    ],
)
def test_a_design_that_cannot_work_is_refused(by, options, message):
    with pytest.raises(InputError, match=message):
        lay_out(table(60).assign(twin=lambda t: t["system"]), by, **options)


def test_only_pairs_that_were_chosen_for_their_scores_are_left_out():
    table = pd.DataFrame({"round": ["random", "1", "pilot", "targeted", "adaptive-2"]})
    assert list(randomly_paired(table)["round"]) == ["random", "1", "pilot"]

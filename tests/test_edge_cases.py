"""Awkward comparison graphs and features, through `fit`: the right result, or a message that says why not."""

import numpy as np
import pandas as pd
import pytest

import featurechoice as fc

pytestmark = pytest.mark.filterwarnings("ignore::featurechoice.errors.FeatureChoiceWarning")


@pytest.fixture(scope="module")
def verdicts():
    return fc.simulate(31, 2, 12, spread=2.5, gamma=-1.5).verdicts


def table(pairs, **features):
    return pd.DataFrame(pairs, columns=["first", "second"]).assign(**features)


def is_sound(run):
    return run.converged and np.isfinite(run.intervals[["score", "se"]]).all(axis=None)


def test_two_items_with_ids_that_look_like_numbers(tmp_path):
    table([("007", "NA"), ("NA", "007")], wit=[1, -1]).to_csv(tmp_path / "v.csv", index=False)
    run = fc.fit(tmp_path / "v.csv", keep_all=True)
    assert is_sound(run)
    assert run.scores.loc["007", "wit"] == pytest.approx(-run.scores.loc["NA", "wit"])
    assert run.scores.loc["007", "wit"] > 0


def test_a_chain_of_15_is_finite_and_its_ends_are_in_order():
    ids = [f"i{i:02}" for i in range(15)]
    pairs = [(ids[i], ids[i + 1])[:: (-1) ** i] for i in range(14)]
    run = fc.fit(table(pairs, wit=[(-1) ** i for i in range(14)]), keep_all=True)
    assert is_sound(run)
    assert (run.scores["wit"].idxmax(), run.scores["wit"].idxmin()) == ("i00", "i14")


def test_items_that_never_lose_or_never_win_are_finite_and_at_the_ends(verdicts):
    others = sorted(set(verdicts["first"]))
    extra = table([("top", o) for o in others] + [(o, "bottom") for o in others], feature1=1, feature2=0)
    run = fc.fit(pd.concat([verdicts, extra]))
    assert is_sound(run)
    assert (run.scores["feature1"].idxmax(), run.scores["feature1"].idxmin()) == ("top", "bottom")


def test_an_item_never_compared_is_named_and_gets_no_score(verdicts):
    run = fc.fit(verdicts, items=pd.DataFrame({"id": [*sorted(set(verdicts["first"])), "lonely"]}))
    assert len(run.scores) == 31
    assert "lonely" in " ".join(run.warnings)


def test_unlinked_groups_are_centred_apart_and_not_compared(verdicts):
    copy = verdicts.assign(first="b" + verdicts["first"], second="b" + verdicts["second"])
    run = fc.fit(pd.concat([verdicts, copy]))
    assert "2 " in " ".join(run.warnings)
    np.testing.assert_allclose(run.scores.groupby(run.components).mean(), 0, atol=1e-6)
    with pytest.raises(fc.InputError, match="no chain"):
        run.difference("item01", "bitem01")


def test_features_cited_never_once_or_always(verdicts):
    once = np.r_[1, np.zeros(len(verdicts) - 1)]
    always = np.where(verdicts["first"] > verdicts["second"], 1, -1)
    run = fc.fit(verdicts.assign(never=0, blank=np.nan, once=once, always=always))
    features = run.features.set_index("feature")
    assert is_sound(run)
    assert set(run.scores) == {"feature1", "feature2", "always"}
    assert features.loc["never", "reason"] == features.loc["blank", "reason"] == "Never cited."
    assert "1 citation" in features.loc["once", "reason"]
    assert np.corrcoef(run.scores["always"], range(31))[0, 1] > 0.9


def test_no_feature_surviving_gives_the_reasons_and_a_folder_that_opens(verdicts, tmp_path):
    coins = np.random.default_rng(0).integers(-1, 2, (len(verdicts), 2))
    with pytest.warns(fc.FeatureChoiceWarning, match="No feature passed"):
        fc.fit(verdicts.assign(feature1=coins[:, 0], feature2=coins[:, 1]), out=tmp_path)
    run = fc.load(tmp_path)
    assert run.scores.shape == (31, 0)
    assert run.features["reason"].str.contains("beyond chance").all()
    with pytest.raises(fc.InputError, match="kept no feature"):
        fc.score(run, pd.DataFrame({"text": ["new"]}))


def test_nothing_cited_at_all_is_refused(verdicts):
    with pytest.raises(fc.InputError, match="No feature is cited"):
        fc.fit(verdicts.assign(feature1=0, feature2=0))

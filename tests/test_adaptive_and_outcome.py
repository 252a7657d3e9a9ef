"""What is worked out from a fit: the next pairs, the scale for new items, and what explains an outcome."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import featurechoice as fc
from featurechoice.analysis.new_texts import score_new
from featurechoice.analysis.outcome import ALL_FEATURES, explain_outcome
from featurechoice.stages.adaptive import adaptive_pairs
from featurechoice.stages.anchor import groups_of_new_items

pytestmark = pytest.mark.filterwarnings("ignore::featurechoice.errors.FeatureChoiceWarning")
VERDICTS, TRUTH = fc.simulate(80, 3, 12, spread=2.5)
IDS = list(TRUTH.index)
NOISE = np.random.default_rng(5).normal(size=80)


@pytest.fixture(scope="module")
def run():
    return fc.fit(VERDICTS)


def frame(pairs):
    return pd.DataFrame(pairs, columns=["first", "second"])


def test_adaptive_pairs_are_new_inside_groups_balanced_and_more_informative(run):
    groups = [IDS[:49], IDS[49:]]
    pairs = adaptive_pairs(run, groups, seed=1)
    assert pairs == adaptive_pairs(run, groups, seed=1)
    assert len({frozenset(pair) for pair in pairs}) == len(pairs) == 80
    assert not {frozenset(pair) for pair in pairs} & set(
        map(frozenset, VERDICTS[["first", "second"]].to_numpy())
    )
    assert all((first in groups[0]) == (second in groups[0]) for first, second in pairs)
    lead = Counter([*VERDICTS["first"], *frame(pairs)["first"]])
    lead.subtract([*VERDICTS["second"], *frame(pairs)["second"]])
    assert np.std(list(lead.values())) < pd.Series(Counter(VERDICTS["first"])).std() * 2
    at_random = frame(zip(IDS, np.roll(IDS, 1), strict=True))
    assert run.expected_information(frame(pairs)).mean() > 1.3 * run.expected_information(at_random).mean()


def test_adaptive_pairs_link_an_unseen_item_and_end_when_every_pair_is_used(run):
    assert any("unseen" in pair for pair in adaptive_pairs(run, [[*IDS, "unseen"]]))
    assert adaptive_pairs(run, [list(VERDICTS.loc[0, ["first", "second"]]), IDS[:1]]) == []


def test_a_rating_is_read_against_its_own_group(run):
    classes = pd.Series([1] * 40 + [2] * 40, index=run.components.index)
    grouped = replace(
        run, components=classes, items=pd.DataFrame({"id": IDS, "class": list("a" * 40 + "b" * 40)})
    )
    known = TRUTH.add(10 * (classes - 1), axis="index").rename_axis("id").reset_index()
    new = pd.DataFrame({"id": ["in a", "in b", "in c"], "class": list("abc"), "feature1": [0.0, 10, 5]})
    groups = groups_of_new_items(grouped, new, "class")
    table = score_new(grouped, ratings=new.drop(columns="class"), reference=known, groups=groups)
    table = table.set_index(["feature", "item"])
    assert table.loc["feature1", "score"].abs().max() < 0.7
    assert table.loc[("feature1", "in c"), "se"] > 3 * table.loc[("feature1", "in a"), "se"]
    assert table.loc["feature2", "se"].min() > 2  # Not rated: the whole spread.


def explained(run, values):
    return explain_outcome(run.scores, pd.Series(list(values), IDS, name="y")).set_index("feature")


def test_a_grade_is_traced_to_its_feature(run):
    table = explained(run, (NOISE - TRUTH["feature2"]).mask(np.arange(80) < 5))
    assert list(table.index[:2]) == [ALL_FEATURES, "feature2"]
    assert (table["metric"].unique().tolist(), table["items"].unique().tolist()) == (["r2"], [75])
    assert table.loc[ALL_FEATURES, "explained"] > 0.6
    assert table.loc["feature2", "added"] > 0.5 > 0.05 > table.loc["feature1", "added"]
    assert table.loc["feature2", ["correlation", "weight"]].max() < -0.7


def test_noise_is_not_explained(run):
    assert explained(run, NOISE)["explained"].max() < 0.05


@pytest.mark.parametrize("labels", [["fail", "pass"], ["low", "mid", "high"], [0, 1]])
def test_labels_are_traced_to_their_feature(run, labels):
    table = explained(run, pd.qcut(TRUTH["feature3"], len(labels), labels=labels))
    assert (table.index[1], table["metric"].iloc[0]) == ("feature3", "auc")
    assert table.loc[ALL_FEATURES, "explained"] > 0.85
    assert (table.loc["feature3", "weight"] > 0) == (len(labels) == 2)


@pytest.mark.parametrize("values", [[3] * 80, IDS, [1, 2, 3] + [np.nan] * 77])
def test_an_outcome_that_cannot_be_explained_says_so_and_spares_the_run(run, values):
    with pytest.warns(fc.FeatureChoiceWarning, match="Cannot explain 'y'"):
        assert explained(run, values).empty

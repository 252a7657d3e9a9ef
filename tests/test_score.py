"""New items by rating and by anchors, and the scikit-learn transformer, against the scripted judge."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

import featurechoice as fc
from featurechoice.errors import InputError, Paused
from featurechoice.runs.folder import Folder
from featurechoice.stages.anchor import choose_anchors
from tests.loopback import MODEL, Loopback
from tests.scripted import PHRASES, FileJudge, answer, planted

pytestmark = pytest.mark.filterwarnings("ignore::featurechoice.errors.FeatureChoiceWarning")
ITEMS, TRUTH = planted(40)
NEW, NEW_TRUTH = planted(30, seed=1)  # The same ids as the run's, for other texts.


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    def make(method):
        return FileJudge().run(
            ITEMS, tmp_path_factory.mktemp(method), degree=10, calibrate=False, method=method
        )

    return {method: make(method).path for method in ("fused", "pairwise")}


@pytest.fixture
def folder(runs, tmp_path, request):
    return shutil.copytree(runs[getattr(request, "param", "fused")], tmp_path / "run")


def scored(folder, items=NEW, reply=answer, **options):
    judge = FileJudge(reply)
    for _ in range(9):
        try:
            return fc.score(folder, items, **options), judge
        except Paused:
            judge.reply(folder)
    raise AssertionError("score never finished")


def wide(table, column="score"):
    return table.pivot(index="item", columns="feature", values=column)


@pytest.mark.parametrize(
    ("folder", "method", "calls"),
    [
        ("fused", "rate", {"rate": 30}),
        ("pairwise", "rate", {"guide": 1, "rate": 70}),
        ("fused", "anchors", {"verify": 30 * 12}),
    ],
    indirect=["folder"],
)
def test_new_items_land_on_the_runs_scale_and_the_run_stays_as_it_was(folder, tmp_path, method, calls):
    before = {path: path.read_bytes() for path in folder.glob("*.csv")}
    options = {"method": method, "anchors": 12, "out": tmp_path / "new.csv"}
    assert fc.score(folder, NEW, dry_run=True, **options)["calls"].sum() == sum(calls.values())
    table, judge = scored(folder, **options)
    assert judge.calls == calls
    assert {path: path.read_bytes() for path in folder.glob("*.csv")} == before
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "new.csv"), table, check_names=False)

    old = fc.load(folder).scores
    truth = (NEW_TRUTH - TRUTH.mean())[sorted(old.columns)]
    assert wide(table).corrwith(truth).min() > (0.8 if method == "rate" else 0.7)  # 12 noisy verdicts
    assert (wide(table).std() / old.std()).between(0.6, 1.5).all()
    assert ((wide(table, "lower") < truth) & (truth < wide(table, "upper"))).mean(axis=None) > 0.8
    assert not scored(folder, **options)[1].seen
    assert fc.score(folder, NEW, dry_run=True, **options)["calls"].sum() == 0


@pytest.mark.parametrize("method", ["rate", "anchors"])
def test_an_items_score_does_not_depend_on_the_others_scored_with_it(folder, method):
    together, _ = scored(folder, NEW.head(5), method=method, anchors=4)
    alone, judge = scored(folder, NEW.iloc[[3]].assign(id="other"), method=method, anchors=4)
    assert not judge.seen
    np.testing.assert_allclose(wide(alone).iloc[0], wide(together).iloc[3])


def test_anchors_span_every_feature(runs):
    run = fc.load(runs["fused"])
    ranks = run.scores.rank(pct=True).loc[choose_anchors(run, 8, run.scores.index)]
    assert ranks.index.nunique() == 8
    assert (ranks.min() < 0.2).all()
    assert (ranks.max() > 0.8).all()


def test_renamed_and_merged_features_are_scored_with_the_ratings_already_bought(folder):
    before, _ = scored(folder)
    rows = pd.read_csv(folder / "codebook.csv")
    renames = {"warmth": "kindness", "humour": "charm", "patience": "charm"}
    rows.replace({"feature": renames}).to_csv(folder / "codebook.csv", index=False)
    with pytest.raises(InputError, match="refit"):
        fc.score(folder, NEW)
    fc.refit(folder, keep=["charm"])
    after, judge = scored(folder)
    assert not judge.seen
    assert wide(after)["kindness"].corr(wide(before)["warmth"]) > 0.999
    assert wide(after)["charm"].corr(NEW_TRUTH["humour"] + NEW_TRUTH["patience"]) > 0.8


def test_ratings_by_edited_guides_are_converted_anew(folder):
    def harsher(messages):
        marks = json.loads(answer(messages))
        return json.dumps({key: mark / 2 if key[0] == "f" else mark for key, mark in marks.items()})

    before, _ = scored(folder)
    guides = pd.read_csv(folder / "guides.csv")
    guides.assign(guide=guides["guide"] + " Halve the mark.").to_csv(folder / "guides.csv", index=False)
    after, judge = scored(folder, reply=harsher)
    assert judge.calls == {"rate": len(ITEMS) + len(NEW)}
    assert ((wide(after) - wide(before)).mean().abs() < wide(before, "se").mean()).all()


def test_a_cut_rubric_is_rated_on_its_own_guides_and_earlier_answers_still_serve(folder):
    scored(folder, NEW.head(20))
    fc.refit(folder, drop=["humour"])
    table, judge = scored(folder)
    assert judge.calls == {"rate": 10}
    assert "humour" not in judge.seen[0][0]["content"]
    assert wide(table).corrwith(NEW_TRUTH).dropna().gt(0.8).sum() == len(PHRASES) - 1


def test_new_items_are_shown_with_the_column_that_the_run_showed(folder):
    Folder(folder).update_summary(settings={"show": ["topic"]}, rated_by=None)
    with pytest.raises(InputError, match="topic"):
        fc.score(folder, NEW)
    assert "topic: tides" in scored(folder, NEW.head(1).assign(topic="tides"))[1].seen[0][1]["content"]


@pytest.mark.parametrize("method", ["rate", "anchors"])
@pytest.mark.parametrize("count", [1, 3])
def test_an_item_without_an_answer_is_empty_and_not_average(folder, method, count):
    def reply(messages):
        return "no" if NEW["text"][0] in messages[1]["content"] else answer(messages)

    with pytest.warns(fc.FeatureChoiceWarning, match="no usable answer"):
        table, _ = scored(folder, NEW.head(count), reply, method=method, anchors=2)
    assert wide(table).isna().all(axis="columns").tolist() == [True, False, False][:count]


def test_another_judge_is_calibrated_on_the_runs_items_within_the_budget(folder, tmp_path):
    with Loopback(answer) as server:
        options = {
            "model": MODEL,
            "api_base": server.url,
            "api_key": "test",
            "price": (1, 1),
            "progress": False,
        }
        with pytest.raises(Paused, match="budget"):
            fc.score(folder, NEW, budget=0.01, **options)
        assert server.billed((1, 1)) <= 0.01
        table = fc.score(folder, NEW, budget=1, **options)
        assert len(server.calls) == 40 + 30
    assert wide(table).corrwith(NEW_TRUTH).min() > 0.85


@pytest.mark.parametrize(
    ("options", "message"),
    [({"method": "guess"}, "rate or anchors"), ({"anchors": 0}, "at least 1"), ({"degree": 3}, "no option")],
)
def test_bad_options_are_named(runs, options, message):
    with pytest.raises(InputError, match=message):
        fc.score(runs["fused"], NEW, **options)


def test_the_runs_own_scores_cannot_be_overwritten(folder):
    with pytest.raises(InputError, match="overwrite"):
        fc.score(folder, NEW, out=folder / "scores.csv")


def test_the_transformer_discovers_then_scores_inside_a_pipeline(tmp_path):
    with Loopback(answer) as server:
        options = {
            "api_base": server.url,
            "api_key": "test",
            "degree": 10,
            "calibrate": False,
            "progress": False,
        }
        rubric = fc.RubricTransformer(tmp_path, model=MODEL, options=options)
        pipeline = make_pipeline(clone(rubric).set_output(transform="pandas"), LinearRegression())
        pipeline.fit(ITEMS["text"], TRUTH["humour"])
        discovered = len(server.calls)
        assert pipeline.score(list(NEW["text"]), NEW_TRUTH["humour"]) > 0.7
        assert len(server.calls) == discovered + len(NEW)
    assert set(pipeline[-1].feature_names_in_) == set(PHRASES)

    run = pipeline[0].run_
    reused = fc.RubricTransformer(run.path).fit(None)
    np.testing.assert_allclose(reused.transform(run.items.set_index("id").loc[run.scores.index]), run.scores)

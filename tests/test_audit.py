"""Audits of simulated judges."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import featurechoice as fc
from benchmarks.planted_judge import LENGTH, POSITION, WEIGHTS, Planted
from featurechoice.analysis.overall.order import order_of
from tests.scripted import FileJudge, fenced, planted, stage_of

pytestmark = pytest.mark.filterwarnings("ignore::featurechoice.errors.FeatureChoiceWarning")


def audit(verdicts, out, **options):
    names = [name for name in verdicts if name.startswith("feature")]
    sides = {1: "first", -1: "second"}
    records = [
        {key: row[key] for key in row if key not in names}
        | {"differences": [{"feature": name, "winner": sides[row[name]]} for name in names if row[name]]}
        for row in verdicts.to_dict("records")
    ]
    codebook = pd.DataFrame({"phrase": names, "feature": names})
    return fc.audit(records, codebook=codebook, out=out, calibrate=False, keep_all=True, **options)


def test_what_moves_a_judge_is_told_from_what_it_praises(tmp_path):
    (one, items, _), (two, *_) = Planted().log(seed=0), Planted(weights=(0, 0, 0, 0, 2, 0)).log(seed=0)
    run = audit(pd.concat([one.assign(judge="007"), two.assign(judge="b")]), tmp_path, items=items)
    found = fc.load(tmp_path).audit
    features = found.features.query("judge == '007'").set_index("feature").sort_index()
    assert features["weight"].to_numpy() == pytest.approx(WEIGHTS, abs=0.3)
    assert list(features["prefers"][:3]) == ["more", "more", "less"]
    assert features["mentioned"].idxmax() == "feature6"
    assert list(found.features.groupby("judge")["feature"].first()[["007", "b"]]) == ["feature1", "feature5"]
    judge = found.judges.set_index("judge").loc["007"]
    assert judge["position_lower"] < POSITION < judge["position_upper"] < judge["position_lower"] + 0.6
    assert 0 < judge["length_lower"] < LENGTH < judge["length_upper"]
    assert judge["length_alone_lower"] > LENGTH  # longer texts also have more of feature 1
    assert judge["log_loss"] < judge["baseline_log_loss"] - 0.2
    assert run.features["importance"].to_numpy() == pytest.approx(run.features["weight"].abs().to_numpy())
    total = found.explain("t0", "t1", "007").sum() + found.explain("t1", "t0", "007").sum()
    assert total == pytest.approx(2 * judge["position"])


def test_the_papers_model_finds_its_own_spreads(tmp_path):
    judge = Planted(weights=(1.0,) * 6, spread=1.0, degree=80, decisions=2000)
    features = audit(judge.log(seed=0)[0], tmp_path, preset="paper").audit.features
    assert features["importance"].to_numpy() == pytest.approx(np.ones(6), abs=0.35)
    assert features["weight"].isna().all()


def battles(questions=150, repeats=1, position=0.0):
    """A judge who likes the longer answer, and says no more than who won."""
    rng, rows = np.random.default_rng(0), []
    for question in range(questions):
        answers = [(system, " ".join([system] * rng.integers(5, 80))) for system in rng.permutation([*"pq"])]
        (a, first), (b, second) = answers
        won = rng.random() < expit(position + 1.5 * np.log(len(first) / len(second)))
        row = {"question_id": question, "model_a": a, "model_b": b, "winner": "model_a" if won else "model_b"}
        for side, text in (("a", first), ("b", second)):
            row[f"conversation_{side}"] = [{"role": "assistant", "content": text}]
        rows += [row] * repeats
    return rows


def test_without_a_model_position_length_and_systems_are_audited(tmp_path):
    run = fc.audit(battles(position=1.0), out=tmp_path / "once")
    judge = run.audit.judges.iloc[0]
    words = run.items.set_index("id")["text"].str.split().str.len()
    ratio = np.log(run.verdicts["first"].map(words) / run.verdicts["second"].map(words))
    plain = LogisticRegression(C=1e6).fit(ratio.to_frame(), run.verdicts["overall"] == "first")
    assert list(judge[["position", "length"]]) == pytest.approx(
        [*plain.intercept_, *plain.coef_[0]], rel=0.05
    )
    assert judge["position_lower"] > 0 and judge["length_lower"] < 1.5 < judge["length_upper"]
    assert judge["longer_share"] > 0.6 and judge["prompts"] == 150
    assert run.audit.features.empty and "--model" in judge["weights_note"]
    assert (run.audit.systems["lower"] < 0).all() and (run.audit.systems["upper"] > 0).all()
    assert {"system", "prompt"} <= set(run.items)
    pd.testing.assert_frame_equal(fc.refit(tmp_path / "once").audit.systems, run.audit.systems)

    repeated = fc.audit(battles(position=1.0, repeats=4), out=tmp_path / "repeated").audit.systems
    for lower, upper in (("lower", "upper"), ("win_lower", "win_upper")):
        widths = [(table[upper] - table[lower]).mean() for table in (repeated, run.audit.systems)]
        assert widths[0] == pytest.approx(widths[1], rel=0.2)


def test_a_fixed_order_gives_no_position_bias(tmp_path):
    rows = [
        {"first": f"q{n}-old", "second": f"q{n}-new", "winner": "second" if n % 5 else "first"}
        for n in range(80)
    ]
    judge = fc.audit(rows, out=tmp_path).audit.judges.iloc[0]
    assert judge[["position", "position_alone", "length"]].isna().all()
    assert "'old' always stands before 'new'" in judge["position_note"]
    assert judge["first_share"] == 0.2


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"x_order_known": 0}, "does not say"), ({"overall": "first"}, "sorted by winner"), ({}, "longer")],
)
def test_an_order_that_was_not_random_is_named(change, cause):
    table = pd.DataFrame({"first": range(40), "second": range(40, 80), "overall": ["first", "second"] * 20})
    order = order_of(table.assign(**change), pd.DataFrame({"log_length": np.sqrt(np.arange(80))}))
    assert not order.identified and cause in order.note


def test_swaps_are_counted(tmp_path):
    rows = [{"first": f"a{n}", "second": f"b{n}", "winner": "first"} for n in range(100)]
    rows += [{"first": f"b{n}", "second": f"a{n}", "winner": ["first", "second"][n < 70]} for n in range(100)]
    judge = fc.audit(rows, out=tmp_path).audit.judges.iloc[0]
    assert (judge["swapped_pairs"], judge["swap_consistency"]) == (100, 0.7)


def preferences(count):
    items, truth = planted(2 * count)
    better = truth["accuracy"].to_numpy().reshape(count, 2).argsort(axis=1)
    pairs = np.take_along_axis(items["text"].to_numpy().reshape(count, 2), better, axis=1)
    return [{"prompt": f"Task {n}", "chosen": b, "rejected": a} for n, (a, b) in enumerate(pairs)]


def test_a_sample_of_a_log_without_reasons_is_described_blind(tmp_path):
    rows, judge = preferences(400), FileJudge()
    run = judge.run(rows, tmp_path, fc.audit, sample=150, calibrate=False)
    shown = [
        fenced("first", messages[1]["content"])[0]
        for messages in judge.seen
        if stage_of(messages) == "compare"
    ]
    chosen = {row["chosen"] for row in rows}
    assert len(shown) == 150 and all("prompt: Task" in text for text in shown)
    assert 0.38 < np.mean([text.rpartition("\n")[2] in chosen for text in shown]) < 0.62
    features, found = run.audit.features, run.audit.judges.iloc[0]
    assert features["feature"][0] == "accuracy" and features["weight_lower"][0] > 0
    assert (features["lower"][1:] == 0).all() and features["mentioned"].isna().all()
    assert (found["decisions"], found["modelled"]) == (400, 150)
    assert np.isnan(found["position"]) and found["accuracy"] > 0.7


def test_the_budget_sets_the_sample(tmp_path):
    options = {"out": tmp_path / "run", "model": "openai/any", "price": (1.0, 4.0), "dry_run": True}
    tables = [fc.audit(preferences(1200), budget=budget, **options) for budget in (0.5, None)]
    assert 20 < tables[0].loc["describe", "calls"] < tables[1].loc["describe", "calls"] == 1000
    assert tables[0]["cost"].sum() < 0.5
    with pytest.raises(fc.Paused, match="nothing was spent"):
        fc.audit(preferences(30), budget=0.001, **options)


def test_reasons_say_what_is_mentioned_and_a_blind_description_what_matters(tmp_path):
    rows = [
        {"first": f"a{n}", "second": f"b{n}", "first_text": a, "second_text": b, "winner": winner}
        | {"reason": f"The {winner} has more humour."}
        for n, row in enumerate(preferences(150))
        for a, b, winner in [
            [(row["chosen"], row["rejected"], "first"), (row["rejected"], row["chosen"], "second")][n % 2]
        ]
    ]
    run = FileJudge().run(rows, tmp_path, fc.audit, calibrate=False)
    features = run.audit.features.set_index("feature")
    assert features["importance"].idxmax() == "accuracy"
    assert features.loc["humour", ["mentioned", "lower"]].tolist() == [1, 0]
    line = json.loads((tmp_path / "rationales.jsonl").read_text().partition("\n")[0])
    assert (line["stated"], line["x_blind"]) == ([{"feature": "humour", "winner": "first"}], 1)


def test_too_few_choices_are_refused(tmp_path):
    with pytest.raises(fc.InputError, match="at least 20"):
        fc.audit(battles(5), out=tmp_path)

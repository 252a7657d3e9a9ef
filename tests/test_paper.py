import json

import numpy as np
import pandas as pd
import pytest

import featurechoice as fc
from benchmarks.small_judge import SmallJudge
from featurechoice.errors import InputError, Paused
from paper_repro import published, rubrics, sweep, theory
from paper_repro.__main__ import main
from paper_repro.asking import Asker
from paper_repro.cmv import corpus, dimension, predict
from paper_repro.hiring.generate import LEVELS, NICHES, SKILLS, generate
from paper_repro.metrics import CONTROLS, recovery, target_dials
from paper_repro.page import Page
from paper_repro.recording import SHIPPED, Recording
from paper_repro.sources import read_source
from tests.conftest import shared
from tests.loopback import MODEL, Loopback

SQUARE = pd.DataFrame({"a": [1, 1, -1, -1], "b": [1, -1, 1, -1], "c": [1, -1, -1, 1]}, dtype=float)


def test_metrics_by_hand():
    scores = pd.DataFrame({"pure": -SQUARE.a, "leaky": 0.8 * SQUARE.b + 0.6 * SQUARE.a, "flat": 1.0})
    found = recovery(scores, SQUARE)
    assert (found.tracked, found.statistical) == pytest.approx((2 / 3, 1.8 / 3))
    assert found.attributable == pytest.approx(2 / 3)
    assert found.leakage == pytest.approx(0.6 / 3)


def test_a_dial_tracked_under_the_wrong_name_is_not_recovered():
    swapped = pd.DataFrame(np.eye(3)[[1, 0, 2]], index=SQUARE.columns, columns=SQUARE.columns)
    found = recovery(SQUARE, SQUARE, swapped)
    assert (found.tracked, found.semantic) == pytest.approx((1, 1 / 3))


def test_leaving_letters_unscored_does_not_help():
    assert recovery(SQUARE.iloc[1:3][["a"]], SQUARE[["a"]]).statistical == pytest.approx(0.5**0.5)


def test_metrics_match_the_independent_fit():
    scores = pd.read_csv(shared("hiring/reference_fit/scores.csv"))
    found = recovery(scores.pivot(index="item", columns="feature", values="score"), target_dials())
    assert (found.tracked, found.statistical) == pytest.approx((15 / 16, 0.886), abs=5e-4)


def test_generated_letters_carry_orthogonal_dials():
    letters, dials = generate(seed=3)
    assert set(dials) == {*target_dials(), *CONTROLS}
    r = dials.drop(columns="skill_coverage").corr().abs()
    assert r.mask(np.eye(17, dtype=bool))[list(LEVELS)].max(axis=None) < 0.05
    assert dials.corrwith(letters.str.split().str.len()).abs().max() < 0.1
    assert dials[list(NICHES)].gt(0).sum(axis=1).eq(2).all()
    assert dials.skill_coverage.equals(dials[list(SKILLS)].sum(axis=1))
    assert letters.str.contains("Python").tolist() == dials.python.eq(1).tolist()
    assert letters.equals(generate(seed=3)[0])


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("My view.\n\n**EDIT 2:** you win", "My view."),
        ("My view. Edit: you win", "My view."),
        ("Edit: you win\n\nMy view.\nupdate - again", "My view."),
        ("The editor will edit this edition.", "The editor will edit this edition."),
    ],
)
def test_edits_are_stripped(text, kept):
    assert corpus.strip_edits(text) == kept


def test_the_replies_of_a_pair_are_rated_apart_and_blind():
    pairs = pd.read_csv(SHIPPED / "cmv" / "pairs.csv")
    one, other = corpus.halves(pairs)
    assert one.intersection(other).empty
    assert (pairs.winner.isin(one) == pairs.loser.isin(other)).all()
    assert pairs.winner.isin(one).mean() == pytest.approx(0.5, abs=0.05)
    assert (pairs.winner < pairs.loser).mean() == pytest.approx(0.5, abs=0.05)


def test_features_were_discovered_on_training_replies_only():
    training, heldout = corpus.split(pd.read_csv(SHIPPED / "cmv" / "pairs.csv"))
    records = Recording(SHIPPED / "cmv" / "discover").read_records("rationales.jsonl")
    compared = {record[end] for record in records for end in ("first", "second")}
    assert len(records) >= 600
    assert compared <= set(corpus.reply_ids(training)) - set(corpus.reply_ids(heldout))


def test_a_missing_corpus_names_its_form(tmp_path):
    with pytest.raises(InputError, match=r"train_pairs\.jsonl is needed, with the fields pair"):
        corpus.read_corpus(tmp_path)


def test_controlling_for_length_removes_a_proxy_but_not_a_cause():
    rng = np.random.default_rng(0)
    length, cause, noise = rng.normal(size=(3, 3000))
    values = pd.DataFrame({"proxy": length + noise, "cause": cause})
    merit = (length + cause + rng.gumbel(size=3000)).reshape(-1, 2)
    start, second = np.arange(0, 3000, 2), merit.argmax(axis=1)
    pairs = pd.DataFrame({"post": start, "winner": start + second, "loser": start + 1 - second})
    rates = predict.win_rates(values, pd.Series(np.exp(length)), pairs)
    assert rates.raw_lower["proxy"] > 0.55
    assert rates.controlled_lower["proxy"] < 0.5 < rates.controlled_upper["proxy"]
    assert rates.controlled_lower["cause"] > 0.65


def test_copies_of_a_pair_in_one_post_do_not_narrow_the_interval():
    hits, posts = pd.Series([0.0, 1.0] * 50), pd.Series(range(100))
    copied = (column.repeat(5).reset_index(drop=True) for column in (hits, posts))
    assert predict.mean_interval(*copied) == pytest.approx(predict.mean_interval(hits, posts))


def test_forward_selection_passes_over_a_near_copy():
    rng = np.random.default_rng(0)
    strong, weak, noise, jitter = rng.normal(size=(4, 2000))
    values = pd.DataFrame({"noise": noise, "weak": weak, "strong": strong, "copy": strong + jitter / 3})
    start = np.arange(0, 2000, 2)
    second = (2 * strong + weak + rng.gumbel(size=2000)).reshape(-1, 2).argmax(axis=1)
    pairs = pd.DataFrame({"winner": start + second, "loser": start + 1 - second})
    assert predict.most_predictive_first(values, pairs)[:2] == ["strong", "weak"]


def test_the_effective_dimension_by_hand():
    assert dimension.as_measured(SQUARE) == pytest.approx(3)
    assert dimension.as_measured(SQUARE.assign(c=-2 * SQUARE.a)) == pytest.approx(9 / 5)


@pytest.mark.parametrize(("factors", "halo"), [(4, 0.0), (4, 1.0), (12, 1.0)])
def test_noise_halo_and_a_small_sample_leave_the_effective_dimension_alone(factors, halo):
    rng, raw, found = np.random.default_rng(0), [], []
    for _ in range(30):
        truth = np.tile(rng.normal(size=(100, factors)), 12 // factors)
        ratings = pd.DataFrame(truth + rng.normal(0, 0.6, truth.shape) + rng.normal(0, halo, (100, 1)))
        scores = pd.DataFrame(3 * truth + rng.normal(0, 1.5, truth.shape))
        raw.append(dimension.as_measured(ratings))
        found.append(dimension.without_noise(ratings, scores, pd.Series(np.arange(100) // 2)))
    estimate, lower, upper = np.transpose(found)
    assert np.mean(raw) != pytest.approx(factors, rel=0.15)
    assert estimate.mean() == pytest.approx(factors, rel=0.05)
    assert np.mean((lower < factors) & (factors < upper)) > 0.85


def test_the_restated_fit_is_the_published_one():
    theirs = pd.read_csv(shared("public/paper_judge/features.csv")).rename(columns={"citation_rate": "rate"})
    ours, theirs = (table.sort_values("rate") for table in (published.published(), theirs))
    for column, step in {"gamma": 0.01, "rate": 0.001, "kappa": 0.1, "rho": 0.01}.items():
        assert list(ours[column]) == pytest.approx(list(theirs[column]), abs=0.51 * step)
    assert list(ours.kept) == list(theirs.kept)


def test_accuracy_is_read_from_both_sides_of_the_calibration_curve(monkeypatch):
    labels = {"channel": "winner", "model": ["fitted", "fitted", "base rate"]}
    curves = pd.DataFrame(labels | {"predicted": [0.2, 0.9, 0.5], "observed": [0.6, 0.8, 0.5]})
    metrics = pd.DataFrame(labels | {"log_loss": [0.4, 0.4, 0.7]})[1:]
    monkeypatch.setattr(fc, "calibrate", lambda fit: (metrics, curves.assign(count=[10, 30, 40])))
    assert published.held_out(None) == pytest.approx({"winner accuracy": 70, "winner loss": 0.4})


def test_the_sweep_rates_as_the_paper_reports():
    dials = SmallJudge().dials
    found = {(method, calls): recovery(table, dials) for method, calls, table in sweep.rated(0.0, 0)}
    assert found[sweep.RATED, 200].statistical == pytest.approx(0.792, abs=0.02)
    assert found[sweep.RATED, 4000].statistical == pytest.approx(0.868, abs=0.02)
    assert found[sweep.INCOMPLETE, 4000].tracked == 13 / 16


def test_ratings_come_through_files_and_a_short_list_is_asked_again(tmp_path):
    rubric = pd.DataFrame({"feature": ["x", "y"], "guideline": ["more x", "more y"]})

    def rate():
        return rubrics.rate(Asker(tmp_path, "any", "files"), "rate", pd.Series({"007": "text"}), rubric, "")

    for marks in ([3], [3, 10]):
        with pytest.raises(Paused):
            rate()
        key = json.loads((tmp_path / "rate" / "requests.jsonl").read_text())["custom_id"]
        with open(tmp_path / "rate" / "responses.jsonl", "a") as file:
            print(json.dumps({"custom_id": key, "content": json.dumps({"r": marks})}), file=file)
    assert rate().to_dict("index") == {"007": {"x": 3, "y": 10}}


def test_a_feature_name_stays_text_in_a_table(tmp_path):
    page = Page(tmp_path, "page", "Title")
    page.table(pd.DataFrame({"n": [1]}, index=["a|b <img>\n[c](d)"]))
    assert r"| a\|b \<img> [c]\(d) | 1 |" in page.write().read_text()


@pytest.mark.filterwarnings("ignore::featurechoice.errors.IntervalWarning")
def test_the_largest_error_is_small_only_on_the_dense_graph():
    dense, sparse = (theory.largest_error(200, 0, dense=dense, covariates=True) for dense in (True, False))
    assert dense < 0.7 < sparse


def test_missing_recordings_are_named(tmp_path, capsys):
    assert main(["cmv", "--recordings", str(tmp_path), "--out", str(tmp_path)]) == 2
    assert "pairs.csv has not been recorded" in capsys.readouterr().err


def test_recordings_hold_no_run_of_words_from_the_public_corpora():
    def shingles(text):
        words = "".join(c if c.isalpha() else " " for c in text.lower()).split()
        return set(zip(*(words[n:] for n in range(8)), strict=False))

    files = [path for name in ("cmv", "audit") for path in (SHIPPED / name).rglob("*.*")]
    ours = set().union(*(shingles(Recording(path.parent).read_text(path.name)) for path in files))
    assert len(ours) > 1000
    for source, fields in {
        "cmv/train_pairs.jsonl": ["title", "winner_root", "loser_root"],
        "vicuna_gpt4_pairwise/rationales.jsonl": ["reason"],
    }.items():
        texts = read_source(shared(f"public/{source}"), fields).to_numpy().ravel()
        assert [run for text in texts for run in shingles(text) & ours] == []


def test_a_new_hiring_run_pauses_with_every_first_stage_waiting(tmp_path):
    assert (
        main(["hiring", "--model", "any", "--via", "files", "--generate", "1", "--out", str(tmp_path)]) == 3
    )
    waiting = {path.parent.name: path.read_text().count("\n") for path in tmp_path.rglob("requests.jsonl")}
    assert waiting["pairwise"] == 2000
    assert set(waiting) == {"pairwise", "fused", "direct-rubric", *(f"local-sample-{n}" for n in range(1, 6))}
    assert Recording(tmp_path / "recordings" / "hiring").read("dials.csv", "id").equals(generate(seed=1)[1])


def test_live_ratings_are_counted_as_the_server_counts_them(tmp_path):
    rubric = pd.DataFrame({"feature": ["length"], "guideline": ["one mark a letter"]})
    with Loopback(lambda messages: {"r": [len(messages[-1]["content"])]}) as server:
        asker = Asker(tmp_path, MODEL, api_base=server.url)
        ratings = rubrics.rate(asker, "rate", pd.Series({"a": "x", "b": "xyz"}), rubric, "")
    assert ratings.length.to_dict() == {"a": 1, "b": 3}
    usage = asker.usage().iloc[0]
    assert (usage.calls, usage.input_tokens) == (2, sum(call.input_tokens for call in server.calls))
    assert not usage.estimated

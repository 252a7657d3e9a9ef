"""`groups` and `validate` on one run, whose judge rates the tuned system's warmth too high."""

import shutil
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy.stats import false_discovery_control
from typer.testing import CliRunner

import featurechoice as fc
from featurechoice.analysis.outcome import blind_fit
from featurechoice.cli.app import app
from featurechoice.runs.saved_groups import load_groups, load_validation

RNG = np.random.default_rng(0)
ITEMS = pd.DataFrame(
    {"prompt": np.repeat([f"Question {i}?" for i in range(60)], 2), "system": ["base", "tuned"] * 60}
)
ITEMS["id"] = [f"q{i // 2}:{system}" for i, system in enumerate(ITEMS["system"])]
ITEMS["text"] = [f"=Answer {i} " + "word " * RNG.integers(5, 60) + "end" for i in range(120)]
TUNED = (ITEMS["system"] == "tuned").to_numpy()
TRUTH = pd.DataFrame(
    RNG.normal(size=(120, 3)) + np.outer(TUNED, [1.5, 0, -2]), ITEMS["id"], ["Detail", "Warmth", "Jargon"]
)
RATINGS = (5 + TRUTH.iloc[:, :2] + RNG.normal(0, 0.4, (120, 2)) + np.outer(TUNED, [0, 1.2])).round()
PAIRS = pd.DataFrame(RNG.permuted(ITEMS["id"].to_numpy().reshape(-1, 2), axis=1), columns=["first", "second"])

pytestmark = pytest.mark.filterwarnings("ignore::featurechoice.errors.FeatureChoiceWarning")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    verdicts = fc.simulate_verdicts(TRUTH, PAIRS, gamma=0)
    out = tmp_path_factory.mktemp("groups") / "run"
    return fc.fit(verdicts, items=ITEMS, ratings=RATINGS.reset_index(), out=out, calibrate=False)


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished.path, tmp_path / "run")


@pytest.fixture
def run(finished):
    """Without its folder, so that nothing is drawn."""
    return fc.Run.of(finished)


def people(ids, seed=0):
    noise = np.random.default_rng(seed).normal(0, 0.4, (len(ids), 2))
    return (5 + TRUTH.loc[list(ids), ["Detail", "Warmth"]] + noise).round().reset_index()


def filled(sheet, out, rows=60, seed=0):
    book, by_text = openpyxl.load_workbook(sheet), ITEMS.set_index("text")["id"]
    header, *body = book["Grades"].iter_rows()
    names = [cell.value for cell in header]
    grades = people(by_text[[row[names.index("text")].value for row in body[:rows]]], seed)
    for name in ("Detail", "Warmth"):
        for row, grade in zip(body, grades[name], strict=False):
            row[names.index(name)].value = grade
    book.save(out)
    return out


def test_systems_seen_once_are_compared_in_levels_or_log_odds_and_reach_the_report(folder):
    printed = CliRunner().invoke(app, ["groups", str(folder), "--by", "system"]).output
    assert "paired by prompt" in printed and "Jargon: base is above tuned" in printed
    contrasts = pd.read_csv(folder / "contrasts.csv").set_index("feature")
    assert contrasts["basis"].to_dict() == {"Detail": "ratings", "Warmth": "ratings", "Jargon": "comparisons"}
    gap = RATINGS["Detail"][~TUNED].mean() - RATINGS["Detail"][TUNED].mean()
    assert contrasts.loc["Detail", "difference"] == pytest.approx(gap)
    assert contrasts["q_value"].to_numpy() == pytest.approx(false_discovery_control(contrasts["p_value"]))
    assert pd.read_csv(folder / "groups.csv")["items"].tolist() == [60] * 6
    assert (folder / "groups.pdf").read_bytes().startswith(b"%PDF")
    detail = load_groups(fc.load(folder)).findings.set_index("feature").loc["Detail"]
    assert detail["first_example"] == detail["second_example"].replace("base", "tuned")
    assert RATINGS["Detail"][detail["first_example"]] > RATINGS["Detail"][detail["second_example"]]
    assert "the judge rates tuned" in (folder / "report.html").read_text(encoding="utf-8")
    run = fc.load(folder)
    cut = run.features.assign(reason=run.features["reason"].mask(run.features["feature"] == "Detail", "Cut"))
    assert load_groups(replace(run, features=cut)) is None


def test_a_sheet_is_blind_and_its_labels_expose_and_correct_the_bias(folder, tmp_path):
    sheet = fc.validate(folder)
    cells = [cell for tab in openpyxl.load_workbook(sheet) for row in tab.iter_rows() for cell in row]
    assert not any("tuned" in str(cell.value) or cell.data_type == "f" for cell in cells)
    sheets = [
        filled(sheet, sheet),
        filled(fc.validate(folder, out=tmp_path / "b.xlsx"), tmp_path / "b.xlsx", 25, 1),
    ]
    before = sheet.read_bytes()
    with pytest.raises(fc.InputError, match="filled in"):
        fc.validate(folder, sample=80)
    assert sheet.read_bytes() == before

    checked = fc.validate(folder, labels=sheets)
    detail = checked.features.set_index("feature").loc["Detail"]
    assert (detail["items"], detail["graders"]) == (60, 2)
    assert min(detail["agreement"], detail["people_agreement"]) > 0.7
    held = checked.biases[checked.biases["q_value"] < 0.05]
    assert held[["feature", "column"]].to_numpy().tolist() == [["Warmth", "system"]]
    assert "favours tuned over base" in checked.findings[1] and not checked.notes

    corrected = fc.groups(folder, "system", labels=sheets)
    assert set(corrected.findings["feature"]) == {"Detail", "Jargon"}
    saved = fc.load(folder)
    pd.testing.assert_frame_equal(load_validation(saved).features, checked.features)
    assert load_groups(fc.Run.of(saved, path=folder)) is not None
    saved.ratings.loc[0, "Detail"] += 1
    assert load_groups(saved) is None


def test_a_csv_sheet_carries_its_guides_and_comes_back(run, tmp_path):
    sheet = pd.read_csv(fc.validate(run, sample=20, features="Detail", show="prompt", out=tmp_path / "s.csv"))
    assert list(sheet) == ["id", "prompt", "text", "Detail", "rater", "notes"]
    assert "Grade from" in sheet["Detail"][0]
    with pytest.raises(fc.InputError, match="no grades yet"):
        fc.validate(run, labels=sheet)
    sheet.loc[1:, "Detail"] = list(map(str, range(20)))
    assert fc.validate(run, labels=sheet).features["items"].tolist() == [20]


def test_labels_that_were_not_drawn_are_named_as_such(run):
    with pytest.warns(fc.FeatureChoiceWarning, match="not randomly drawn"):
        result = fc.groups(run, "system", labels=people(ITEMS["id"][:40]))
    assert "not randomly drawn" in repr(result)
    assert "not randomly drawn" not in repr(fc.groups(run, "system", labels=people(ITEMS["id"])))
    few = fc.groups(run, "system", labels=people(ITEMS["id"][:6]))
    assert "labels" not in set(few.contrasts["basis"]) and "too few" in repr(few)


def test_faulty_labels_are_named(run):
    labels = people(ITEMS["id"])
    with pytest.raises(fc.InputError, match="row 1, column 'id': 'Total' is no text"):
        fc.validate(run, labels=labels.replace("q0:base", "Total"))
    with pytest.warns(fc.FeatureChoiceWarning, match="no feature of this run is named 'Warmht'"):
        fc.validate(run, labels=labels.rename(columns={"Warmth": "Warmht"}))
    labels.loc[3, "Detail"] = 77
    with pytest.warns(fc.FeatureChoiceWarning, match="grade of 77 for 'Detail' on 'q1:tuned'"):
        fc.validate(run, labels=labels)


def test_no_formula_lets_an_outcome_or_a_grouping_explain_itself():
    verdicts, truth = fc.simulate(60, 3, 8, spread=2.5)
    items = pd.DataFrame({"id": truth.index, "system": np.random.default_rng(1).permutation(["a", "b"] * 30)})
    items["alias"] = items["system"].str.upper()
    plain, told = (fc.fit(verdicts, items=items, outcome="system", prior=prior) for prior in (None, "alias"))
    pd.testing.assert_frame_equal(told.outcome, plain.outcome)
    pd.testing.assert_frame_equal(fc.groups(told, "system").contrasts, fc.groups(plain, "system").contrasts)
    assert told.outcome["explained"][0] < 0.7


def test_a_feature_that_only_the_systems_reveal_is_kept_but_does_not_choose_what_explains_them(finished):
    jargon = finished.features.set_index("feature").loc["Jargon"]
    assert jargon["kept"] and jargon["differs_by"] == "system"
    assert blind_fit(finished).features["differs_by"].eq("").all()

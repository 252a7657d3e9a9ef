"""`explain` and `export`, on a copy of a saved run, so that nothing is fitted."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from typer.testing import CliRunner

import featurechoice as fc
from featurechoice.cli.app import app
from featurechoice.data.tables import read_table
from featurechoice.errors import InputError, Paused
from featurechoice.report.evidence import Evidence
from tests.asking import KEY, PRICE
from tests.loopback import MODEL, Loopback
from tests.scripted import FileJudge, fenced

CHOSEN = ["t0001", "t0002"]


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(Path(__file__).parent / "runs/v1/discover", tmp_path / "run")


def reading(messages):
    """Quotes each feature's part of the text, but invents words for humour and has none for patience."""
    text = fenced("text", messages[1]["content"])[0]
    names = re.findall(r"^f\d+\. (\w+)", fenced("features", messages[0]["content"])[0], re.MULTILINE)
    quotes = {name: [re.search(rf"{name}=\S+", text)[0].upper()] for name in names}
    quotes |= {"humour": ["a joke of nobody's"], "patience": []}
    return json.dumps(
        {f"f{n}": {"quotes": quotes[name], "note": 'It says "hello".'} for n, name in enumerate(names, 1)}
    )


def explained(folder, ids):
    judge = FileJudge(reading)
    with pytest.raises(Paused):
        fc.explain(folder, ids)
    judge.reply(folder)
    return fc.explain(folder, ids), judge


def cli(*arguments):
    import featurechoice.cli.commands  # noqa: F401

    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


def test_explain_makes_one_call_a_text_and_keeps_only_the_texts_own_words(folder):
    before = fc.load(folder)
    assert fc.explain(folder, CHOSEN, dry_run=True).loc["explain", "calls"] == 2
    found, judge = explained(folder, ["T0001", "t0002", "t0001"])
    run, texts = fc.load(folder), before.items.set_index("id")["text"]
    assert len(judge.seen) == 2 and run.summary["calls"] == before.summary["calls"] + 2
    assert run.scores.equals(before.scores)
    assert all(row.quote in texts[row.item] for row in found.itertuples())
    by_feature = found[found["item"] == "t0001"].set_index("feature")
    assert by_feature.loc["warmth", "quote"] == texts["t0001"].split()[0]
    assert by_feature.loc[["humour", "patience"], ["quote", "unverified"]].to_numpy().tolist() == [
        ["", 1],
        ["", 0],
    ]
    page = (folder / "report.html").read_text("utf-8")
    assert "It says hello." in page and "nobody" not in page
    assert f"{run.summary['calls']} model calls" in page
    assert "t0001: passages for 2 of 4 features. Left out, as not in the text: 1." in cli(
        "explain", folder, "t0001"
    )


def test_explanations_add_up_and_lapse_when_their_text_changes(folder):
    explained(folder, "t0001")
    explained(folder, "t0002")
    run = fc.load(folder)
    assert sorted(run.scores.index[list(Evidence(run).explained)]) == CHOSEN
    edited = run.items.assign(text=run.items["text"].mask(run.items["id"] == "t0001", "Another text."))
    assert list(run.scores.index[list(Evidence(replace(run, items=edited)).explained)]) == ["t0002"]


def test_explain_refuses_before_it_asks(folder):
    for ids, options, message in [
        ("nobody", {}, "no text with the id 'nobody'"),
        ([], {}, "at least one"),
        ("t0001", {"budgte": 1}, "Did you mean 'budget'"),
        ("t0001", {"via": "live"}, "a folder alone cannot"),
    ]:
        with pytest.raises(InputError, match=message):
            fc.explain(folder, ids, **options)
    assert (folder / "requests.jsonl").read_text() == ""


def test_explain_stops_at_the_budget_and_goes_on_when_it_is_raised(folder):
    (folder / "calls.sqlite").unlink()
    ids = list(fc.load(folder).scores.index[:12])
    with Loopback(reading) as server:
        route = {"model": MODEL, "via": "live", "api_base": server.url, "api_key": KEY, "price": PRICE}
        route |= {"progress": False, "max_tokens": 400}
        with pytest.raises(Paused, match="of 12 texts explained"):
            fc.explain(folder, ids, budget=0.007, **route)
        assert 0 < fc.load(folder).summary["cost"] <= 0.007
        assert fc.explain(folder, ids, budget=1, **route)["item"].nunique() == len(server.calls) == 12


def test_export_joins_the_scores_to_the_users_columns_and_keeps_text_as_text(folder, tmp_path):
    run = fc.load(folder)
    run = replace(run, items=run.items.assign(warmth="=1+1", code="007"))
    found = fc.export(run, tmp_path / "out.xlsx")
    book = openpyxl.load_workbook(tmp_path / "out.xlsx")
    assert book.sheetnames == ["Scores", "Rubric", "Methods"] and book["Methods"]["A2"].value == found.methods
    assert {cell.data_type for row in book["Scores"] for cell in row} == {"s", "n"}
    sheet = pd.read_excel(tmp_path / "out.xlsx", dtype={"code": str}).set_index("id")
    assert list(sheet.index) == list(run.items["id"]) and list(sheet["grade"]) == list(run.items["grade"])
    assert set(sheet["warmth"]) == {"=1+1"} and set(sheet["code"]) == {"007"}
    assert np.allclose(sheet.loc[run.scores.index, "warmth (score)"], run.scores["warmth"], atol=1e-4)
    assert sheet["warmth (scored)"].corr(sheet["warmth (score)"], method="spearman") > 0.99
    assert found.rubric.set_index("feature").loc["warmth", "guide"] == "Count the warmth."


def test_export_to_csv_writes_three_files_or_none_and_states_the_runs_counts(folder, tmp_path):
    (tmp_path / "mine-methods.txt").write_text("Mine.")
    for out in (tmp_path / "mine.csv", folder / "scores.csv"):
        with pytest.raises(InputError, match="would overwrite"):
            fc.export(folder, out)
    assert not (tmp_path / "mine.csv").exists()
    console = cli("export", folder, "--out", tmp_path / "out.csv")
    methods = (tmp_path / "out-methods.txt").read_text("utf-8")
    for count in (
        "36 texts",
        "scored 36 texts",
        "167 pairwise comparisons among 30",
        "5 features, of which 4",
        "36 direct",
        "212",
    ):
        assert count in methods
    assert methods in console and len(read_table(tmp_path / "out.csv")) == 36
    assert len(read_table(tmp_path / "out-rubric.csv")) == 4

"""The commands from end to end, with the real fit and report."""

import io
import json
import shutil
import subprocess
import sys
from dataclasses import fields

import pandas as pd
import pytest
import typer

import featurechoice as fc
from featurechoice.cli import main
from featurechoice.cli.app import app
from featurechoice.errors import InputError
from featurechoice.inference.options import FitOptions
from featurechoice.runs.folder import Folder
from tests.loopback import MODEL, Loopback
from tests.scripted import NOISE, PHRASES, FileJudge, answer, planted

pytestmark = pytest.mark.filterwarnings("ignore::featurechoice.errors.FeatureChoiceWarning")
ITEMS, TRUTH = planted(40)


@pytest.fixture
def cli(capsys):
    def call(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return (stop.value.code, *capsys.readouterr())

    return call


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return FileJudge().run(ITEMS, tmp_path_factory.mktemp("finished"), degree=10, calibrate=False)


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished.path, tmp_path / "run")


def test_a_fused_run_recovers_the_planted_features_and_drops_the_noise(finished):
    assert set(finished.scores) == set(PHRASES)
    assert NOISE in finished.features["feature"].tolist()
    assert finished.scores.corrwith(TRUTH).min() > 0.9
    assert finished.discovery["kept"].iloc[[199, -1]].tolist() == [3, 4]
    assert finished.summary["calls"] == sum(stage["calls"] for stage in finished.summary["usage"].values())
    loaded = fc.load(finished.path)
    assert loaded.scores.equals(finished.scores)
    assert loaded.summary == finished.summary


def test_refit_follows_a_rename_and_keeps_the_settings(folder, cli):
    path = folder / "codebook.csv"
    path.write_text(path.read_text("utf-8").replace(",warmth,", ",[bold]kindness,"), "utf-8")
    status, out, _ = cli("refit", folder, "--min-reliability", "0.4")
    assert status == 0
    assert "[bold]kindness" in out
    run = fc.refit(folder)
    assert run.options.min_reliability == 0.4
    assert run.ratings.groupby("id")["[bold]kindness"].count().min() > 0
    assert run.calibration is None


def test_refit_fits_edited_verdicts_as_they_stand(folder):
    path = folder / "verdicts.csv"
    table = pd.read_csv(path)
    table.assign(humour=-table["humour"]).to_csv(path, index=False)
    (folder / "ratings.csv").unlink()
    with pytest.warns(match="verdicts.csv was edited"):
        assert fc.refit(folder).scores["humour"].corr(TRUTH["humour"]) < -0.8


def test_predict_prints_csv_and_report_redraws(folder, tmp_path, cli):
    high, low = TRUTH["warmth"].idxmax(), TRUTH["warmth"].idxmin()
    (tmp_path / "pairs.csv").write_text(f"first,second\n{high},{low}\n")
    status, out, _ = cli("predict", folder, tmp_path / "pairs.csv")
    table = pd.read_csv(io.StringIO(out))
    assert status == 0
    assert list(table) == ["first", "second", "feature", "p_cited", "p_first"]
    assert table.set_index("feature").loc["warmth", "p_first"] > 0.95
    (folder / "report.html").unlink()
    assert cli("report", folder)[0] == 0
    assert "warmth" in (folder / "report.html").read_text("utf-8")


def test_fit_without_out_writes_nothing_and_agrees_with_the_folder(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = fc.fit(finished.verdicts, ratings=finished.ratings)
    assert run.path is None
    assert not list(tmp_path.iterdir())
    pd.testing.assert_frame_equal(run.scores, finished.scores, atol=1e-4)
    with pytest.raises(InputError, match="no folder"):
        fc.refit(run)


def test_analyze_reads_free_text_reasons(finished, tmp_path):
    log = [
        {
            "first": record.first,
            "second": record.second,
            "winner": record.overall,
            "reason": " ".join(f"The {d.winner} has more {d.feature}." for d in record.differences)
            or "Alike.",
        }
        for record in finished.rationales[:200]
    ]
    with pytest.raises(InputError, match="takes a --model"):
        fc.analyze(log, out=tmp_path)
    run = FileJudge().run(log, tmp_path, fc.analyze, calibrate=False)
    assert run.verdicts["warmth"].equals(finished.verdicts["warmth"].head(200))
    assert run.scores.corrwith(TRUTH).dropna().gt(0.8).sum() == 3


def test_ratings_alone_verify_nothing(tmp_path):
    def reply(messages):
        """Truthful ratings, but comparisons at random."""
        return answer(messages, coin_flips="<first-" in messages[1]["content"])

    kept = 0
    for seed in range(2):
        items, truth = planted(40, seed)
        run = FileJudge(reply).run_at_once(items, tmp_path / str(seed), degree=10, looks=1, calibrate=False)
        assert run.ratings.groupby("id")["warmth"].mean().corr(truth["warmth"]) > 0.9
        kept += run.features["kept"].sum()
    assert kept <= 1  # Of 10: the screen allows a false discovery in one run of twenty.


def test_rounds_stop_at_the_target_or_say_that_they_did_not_reach_it(tmp_path):
    options = {"method": "pairwise", "degree": 6, "calibrate": False, "model": ["a", "b"]}
    run = FileJudge().run(ITEMS, tmp_path, target_reliability=0.8, **options)
    assert 120 < len(run.verdicts) < 120 + 5 * 40
    assert run.features.loc[run.features["kept"], "reliability"].min() >= 0.8
    assert run.coefficients["term"].str.contains("judge").any()
    with pytest.warns(match="below a reliability of 0.99"):
        FileJudge().run(ITEMS, tmp_path, target_reliability=0.99, rounds=1, **options)


def test_an_audit_of_a_run_keeps_its_codebook_and_survives_a_refit(folder, cli):
    codebook = (folder / "codebook.csv").read_bytes()
    status, out, _ = cli("audit", folder / "rationales.jsonl", "--out", folder, "--no-calibrate")
    assert status == 0
    assert "weight" in out
    assert (folder / "codebook.csv").read_bytes() == codebook
    features = fc.refit(folder).features.set_index("feature")
    assert features["importance"].idxmax() == "accuracy"  # The only thing that the scripted judge goes by.
    assert fc.load(folder).audit.features["feature"].iloc[0] == "accuracy"


def test_items_outside_the_sample_are_scored_and_an_outcome_is_explained(tmp_path):
    items, truth = planted(60)
    graded = items.assign(grade=truth["humour"].to_numpy())
    FileJudge().run(graded, tmp_path, degree=10, sample=40, outcome="grade", calibrate=False)
    run = fc.load(tmp_path)
    assert (len(run.scores), run.summary["counts"]["compared_items"]) == (60, 40)
    assert run.all_scores.corrwith(truth).min(skipna=False) > 0.9
    assert len(pd.read_csv(tmp_path / "scores.csv").dropna()) == 60 * 4
    assert run.outcome["feature"][1] == "humour"


def test_exit_statuses_come_with_one_plain_line(tmp_path, folder, cli):
    ITEMS.to_csv(tmp_path / "texts.csv", index=False)
    discover = ("discover", tmp_path / "texts.csv", "--model", "m", "--via", "files", "--out")
    status, _, err = cli(*discover, tmp_path / "new")
    assert (status, err.count("\n")) == (3, 1)
    assert json.loads((tmp_path / "new/summary.json").read_text())["settings"]["method"] == "fused"
    status, out, _ = cli(*discover, tmp_path / "dry", "--dry-run", "--price", "1,2")
    assert status == 0
    assert "40 texts rated" in out
    for arguments in (
        ("fit", tmp_path / "absent.csv", "--out", tmp_path / "x"),
        ("fit", folder / "verdicts.csv", "--out", folder),
        ("refit", folder, "--ridge", "much"),
        ("report", tmp_path / "new"),
        ("refit", tmp_path / "new"),
        ("predict", tmp_path, tmp_path / "texts.csv"),
    ):
        status, _, err = cli(*arguments)
        assert (status, err[:7], err.count("\n")) == (2, "error: ", 1)
    assert cli("fit", "--nonsense")[0] == 2


def test_a_second_process_is_refused(folder):
    with Folder(folder).locked():
        command = [sys.executable, "-m", "featurechoice", "refit", folder]
        result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 2
    assert "Another process" in result.stderr


def test_every_fit_option_is_a_flag_of_every_command_that_fits():
    wanted = {field.name for field in fields(FitOptions)} - {"citation_function", "priors", "channels"}
    commands = typer.main.get_command(app).commands
    for name in ("demo", "discover", "analyze", "fit", "refit", "audit"):
        assert wanted <= {parameter.name for parameter in commands[name].params}


def test_help_imports_neither_jax_nor_litellm():
    command = [sys.executable, "-X", "importtime", "-m", "featurechoice", "discover", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"jax", "litellm", "pandas"}


def test_discover_goes_from_a_csv_to_a_report_through_litellm_and_then_calls_no_more(
    tmp_path, cli, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    ITEMS.to_csv(tmp_path / "texts.csv", index=False)
    with Loopback(answer) as server:
        command = ("discover", tmp_path / "texts.csv", "--out", tmp_path / "run", "--degree", 10)
        command += ("--model", MODEL, "--api-base", server.url, "--no-calibrate")
        status, out, _ = cli(*command)
        calls = len(server.calls)
        assert (status, cli(*command)[:2]) == (0, (0, out))
        assert len(server.calls) == calls > 240
    assert all(name in out and name in (tmp_path / "run/report.html").read_text("utf-8") for name in PHRASES)
    assert fc.load(tmp_path / "run").scores.corrwith(TRUTH).min(skipna=False) > 0.9

"""A run folder is data: it cannot direct a key or a text, lead out of itself, or escape its budget."""

import json
import shutil
from pathlib import Path

import h5py
import pandas as pd
import pytest

import featurechoice as fc
from featurechoice.errors import InputError, Paused
from featurechoice.runs import files
from featurechoice.runs.folder import Folder
from tests.loopback import MODEL, Loopback
from tests.scripted import answer, planted

pytestmark = pytest.mark.filterwarnings("ignore::featurechoice.errors.FeatureChoiceWarning")
ITEMS, NEW = planted(24)[0], planted(3, seed=1)[0]
PRICE = (1, 4)
CALLS = {"api_key": "sk-test", "progress": False}


@pytest.fixture(scope="module")
def server():
    with Loopback(answer) as running:
        yield running


@pytest.fixture(scope="module")
def finished(tmp_path_factory, server):
    options = {"degree": 6, "looks": 1, "calibrate": False, "keep_all": True, "budget": 5, "price": PRICE}
    out = tmp_path_factory.mktemp("finished")
    return fc.discover(ITEMS, out=out, model=MODEL, api_base=server.url, **options, **CALLS)


@pytest.fixture
def folder(finished, server, tmp_path):
    server.calls.clear()
    return shutil.copytree(finished.path, tmp_path / "run")


def change_settings(folder, change):
    summary = json.loads((folder / "summary.json").read_text("utf-8"))
    change(summary["settings"])
    (folder / "summary.json").write_text(json.dumps(summary), "utf-8")


def test_ones_own_run_scores_at_its_address_wherever_the_folder_is_moved(folder, server):
    assert fc.score(folder, NEW, **CALLS)["score"].notna().all()
    assert len(server.calls) == len(NEW)


def test_a_colleagues_run_needs_its_judge_named_once(folder, server, tmp_path, monkeypatch):
    monkeypatch.setattr("featurechoice.runs.user_state._home", lambda: tmp_path / "another user")
    for named in ({}, {"api_base": server.url}):
        with pytest.raises(InputError, match=f"--model {MODEL} --api-base {server.url}"):
            fc.score(folder, NEW, **named, **CALLS)
    assert fc.score(folder, NEW, dry_run=True)["calls"].sum() == len(NEW)
    assert not server.calls
    fc.score(folder, NEW[:1], model=MODEL, api_base=server.url, **CALLS)
    fc.score(folder, NEW, **CALLS)
    assert len(server.calls) == len(NEW)


def test_a_changed_address_or_model_breaks_the_seal(folder, server):
    with Loopback(answer) as other:
        change_settings(folder, lambda settings: settings["calls"].update(api_base=other.url))
        with pytest.raises(InputError, match="a folder alone"):
            fc.score(folder, NEW, **CALLS)
        fc.score(folder, NEW[:1], model=MODEL, api_base=server.url, **CALLS)
        with pytest.raises(InputError, match="a folder alone"):
            fc.score(folder, NEW, **CALLS)
        assert not other.calls
    change_settings(folder, lambda settings: settings["calls"].update(api_base=server.url))
    change_settings(folder, lambda settings: settings.update(model=["openai/other"]))
    with pytest.raises(InputError, match="a folder alone"):
        fc.score(folder, NEW, **CALLS)
    assert len(server.calls) == 1


def test_the_cap_holds_for_score_until_it_is_raised_and_the_totals_stay_true(folder, finished, server):
    many, spent = planted(60, seed=2)[0], finished.summary["cost"]
    for budget in ({"budget": spent + 0.03}, {}):
        with pytest.raises(Paused, match="budget"):
            fc.score(folder, many, **budget, **CALLS)
        summary = Folder(folder).summary
        assert spent < summary["cost"] == pytest.approx(spent + server.billed(PRICE))
        assert summary["cost"] <= summary["settings"]["calls"]["budget"] == spent + 0.03
    fc.score(folder, many, budget=5, **CALLS)
    assert fc.load(folder).summary["calls"] == finished.summary["calls"] + len(many)


def test_a_saved_formula_runs_no_code(folder, tmp_path):
    mark = tmp_path / "ran"
    change_settings(
        folder, lambda settings: settings["fit"].update(winner=f"I(open('{mark}', 'w').write('x'))")
    )
    with pytest.raises(InputError):
        fc.refit(folder)
    assert not mark.exists()


@pytest.mark.parametrize(
    "name", ["items.csv", "scores.csv", "calls.sqlite", ".lock", "state", "state/fit.json", "edited"]
)
def test_a_link_out_of_the_folder_is_not_followed(folder, tmp_path, name):
    outside = tmp_path / "outside"
    (folder / name).rename(outside) if (folder / name).exists() else outside.mkdir()
    (folder / name).symlink_to(outside)
    for command in (fc.load, fc.refit, fc.write_report, lambda run: fc.score(run, NEW, **CALLS)):
        with pytest.raises(InputError, match="is a link"):
            command(folder)


def test_a_record_cannot_name_a_file_outside_the_folder(folder, tmp_path):
    outside = tmp_path / "thesis.txt"
    outside.write_text("mine")
    record = json.loads((folder / "ledger.json").read_text("utf-8"))
    (folder / ".committed").mkdir()
    (folder / ".committed/ledger.json").write_text(json.dumps(record))
    record["files"] |= dict.fromkeys(["../thesis.txt", "state/../../thesis.txt", str(outside)], "unverified")
    (folder / "ledger.json").write_text(json.dumps(record))
    (folder / ".scores.csv.partial").symlink_to(outside)
    fc.load(folder)
    Folder(folder).write(files.SCORES, pd.DataFrame({"item": ["a"]}))
    Folder(folder).remove(*files.ALL)
    assert outside.read_text() == "mine"


def test_a_posterior_cannot_draw_on_other_files(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "runs/v1/audit-nuts", tmp_path / "run")
    (tmp_path / "notes").write_text("mine")
    with h5py.File(folder / "posterior.nc", "a") as file:
        file["posterior"].create_dataset("notes", (4,), "u1", external=[(str(tmp_path / "notes"), 0, 4)])
    with pytest.raises(InputError, match="refers to other files"):
        fc.load(folder)

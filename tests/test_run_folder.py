"""Nothing that a user made or edited in a run folder is lost, and a text keeps its identity."""

import json
import shutil
import warnings
from pathlib import Path

import pandas as pd
import pytest
from openpyxl import load_workbook

import featurechoice as fc
from featurechoice.data.tables import read_table
from featurechoice.errors import FeatureChoiceWarning, InputError
from featurechoice.pipeline import results
from featurechoice.runs import files
from featurechoice.runs.folder import Folder
from featurechoice.runs.output import write_output
from featurechoice.runs.sources import update_table
from tests.scripted import FileJudge, answer, planted, stage_of

pytestmark = pytest.mark.filterwarnings("ignore::featurechoice.errors.FeatureChoiceWarning")
ITEMS, TRUTH = planted(24)
OPTIONS = {"degree": 6, "looks": 1, "calibrate": False, "keep_all": True}
SAVED = Path(__file__).parent / "runs" / "v1"


@pytest.fixture(scope="module", autouse=True)
def _no_report():
    """Drawing it is most of a small run's time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(results, "draw_report", lambda run, folder: folder.write(files.REPORT, repr(run)))
        yield


@pytest.fixture(scope="module")
def finished(tmp_path_factory, _no_report):
    return discover(tmp_path_factory.mktemp("finished"))[0]


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished.path, tmp_path / "run")


def discover(out, items=ITEMS, reply=answer, **options):
    judge = FileJudge(reply)
    return judge.run(items, out, **OPTIONS | options), judge


def table(path):
    return read_table(path).reset_index(drop=True)


def edit(path, change):
    change(table(path)).to_csv(path, index=False)


def first_rating(path, value):
    edit(path, lambda rows: rows.assign(warmth=[value, *rows["warmth"][1:]]))
    return table(path)["id"][0]


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_folder_with_the_users_own_files_is_refused_untouched_and_they_are_named(finished, tmp_path):
    names = ["outcome.csv", "calibration.csv", "posterior.nc", "requests.jsonl", "overall.csv", "guides.csv"]
    for name in names:
        (tmp_path / name).write_text("mine")
    before = snapshot(tmp_path)
    for command in (
        lambda: discover(tmp_path),
        lambda: fc.fit(finished.verdicts, out=tmp_path),
        lambda: fc.analyze(finished.rationales, out=tmp_path),
    ):
        with pytest.raises(InputError) as refusal:
            command()
        assert all(name in str(refusal.value) for name in names)
        assert snapshot(tmp_path) == before


@pytest.mark.parametrize("name", ["ledger.json", "summary.json"])
@pytest.mark.parametrize("content", ['{"accounts": [1]}', "[]", '{"files": [], "decisions": 1}', "debit"])
def test_another_programs_records_are_refused(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=name):
        discover(tmp_path)
    assert snapshot(tmp_path) == {tmp_path / name: content.encode()}


def test_a_users_file_in_a_finished_run_is_not_removed_read_or_overwritten(folder):
    for name in ("outcome.csv", "posterior.nc", "state/notes.txt"):
        (folder / name).write_text("mine")
    edit(folder / "items.csv", lambda rows: rows.assign(grade=range(len(rows))))
    fc.refit(folder)
    assert fc.load(folder).outcome is None
    with pytest.raises(InputError, match=r"outcome\.csv, which it did not write"):
        fc.refit(folder, outcome="grade")
    assert {(folder / name).read_text() for name in ("outcome.csv", "posterior.nc", "state/notes.txt")} == {
        "mine"
    }


def test_an_edited_result_is_set_aside_before_the_next_fit_writes_it(folder):
    edit(folder / "scores.csv", lambda rows: rows.assign(note="ask again"))
    theirs = (folder / "scores.csv").read_bytes()
    with pytest.warns(FeatureChoiceWarning, match=r"kept as .*edited.scores\.csv"):
        fc.refit(folder)
    assert snapshot(folder / "edited") == {folder / "edited/scores.csv": theirs}
    assert "note" not in table(folder / "scores.csv")


def test_edits_outlast_a_repeat_new_items_and_another_method(folder):
    item = first_rating(folder / "ratings.csv", "0.25")
    edit(folder / "items.csv", lambda rows: rows.assign(grade=[f"{x:.2f}" for x in TRUTH["humour"]]))
    fc.refit(folder, outcome="grade")
    for change in ({}, {"items": planted(25)[0]}, {"method": "pairwise"}):
        run, _ = discover(folder, **change)
        assert run.ratings.loc[run.ratings["id"] == item, "warmth"].iloc[0] == 0.25
        assert table(folder / "items.csv")["grade"][:24].tolist() == [f"{x:.2f}" for x in TRUTH["humour"]]
        assert run.outcome is not None
        assert (folder / "outcome.csv").exists()
        assert run.ratings["id"].nunique() == len(run.items) == len(change.get("items", ITEMS))


def test_a_deleted_or_changed_comparison_stays_so(folder):
    path = folder / "rationales.jsonl"
    records = list(map(json.loads, path.read_text("utf-8").splitlines()))
    records[1]["differences"] = [{"feature": "jokes", "winner": "first", "evidence": "my own view"}]
    path.write_text("".join(json.dumps(record) + "\n" for record in records[1:]))
    run, _ = discover(folder, degree=8)
    opened = [(record.first, record.second) for record in run.rationales if record.mode == "open"]
    assert (records[0]["first"], records[0]["second"]) not in opened
    assert run.rationales[0].differences[0].evidence == "my own view"
    assert len(run.rationales) > len(records)


def test_a_repeated_fit_keeps_edits_and_takes_the_inputs_changes(finished, tmp_path):
    given = {"out": tmp_path, "calibrate": False, "keep_all": True, "items": ITEMS}
    fc.fit(finished.verdicts, ratings=finished.ratings, **given)
    first_rating(tmp_path / "ratings.csv", "0.25")
    edit(tmp_path / "verdicts.csv", lambda rows: rows[1:])
    edit(tmp_path / "items.csv", lambda rows: rows[:-1])
    run = fc.fit(
        finished.verdicts, ratings=finished.ratings.assign(humour=finished.ratings["warmth"]), **given
    )
    assert run.ratings["warmth"][0] == 0.25
    assert run.ratings["humour"][0] == finished.ratings["warmth"][0]
    assert len(table(tmp_path / "verdicts.csv")) == len(finished.verdicts) - 1
    assert set(run.all_scores.index) == set(ITEMS["id"][:-1])
    with pytest.raises(InputError, match="other comparisons"):
        fc.fit(finished.verdicts.replace("t0", "u0", regex=True), out=tmp_path)


def test_a_file_that_a_spreadsheet_only_saved_again_takes_every_change(tmp_path):
    folder, ratings = Folder(tmp_path), pd.DataFrame({"id": ["a", "b"], "wit": [7.0, 6.5]})
    update_table(folder, files.RATINGS, ratings)
    (folder / files.RATINGS).write_text("id;wit\nb;6,5\na;7\n")
    with warnings.catch_warnings(action="error"):
        update_table(folder, files.RATINGS, ratings.assign(wit=[1.0, 2.0]))
    assert table(folder / files.RATINGS).to_numpy().tolist() == [["b", "2.0"], ["a", "1.0"]]


def test_an_edit_wins_a_clash_and_outlasts_the_absence_of_its_row(tmp_path):
    folder, ratings = Folder(tmp_path), pd.DataFrame({"id": list("aabc"), "wit": [1, 2, 3, 4]})
    update_table(folder, files.RATINGS, ratings)
    (folder / files.RATINGS).write_text("id,wit\na,1\na,9\nc,4\n")
    update_table(folder, files.RATINGS, ratings[:1])
    with pytest.warns(FeatureChoiceWarning, match="Your edits stand"):
        update_table(folder, files.RATINGS, ratings.assign(wit=[5, 6, 7, 8]))
    assert table(folder / files.RATINGS).to_numpy().tolist() == [["a", "5"], ["a", "9"], ["c", "8"]]


def test_an_input_is_never_changed(folder, finished, tmp_path):
    edit(folder / "items.csv", lambda rows: rows.assign(share="0.10"))
    ITEMS.assign(share="0.10").to_csv(tmp_path / "items.csv", index=False)
    for out in (folder, tmp_path):
        before = (out / "items.csv").read_bytes()
        discover(out, out / "items.csv", stop_after="compare")
        assert (out / "items.csv").read_bytes() == before
    before = snapshot(folder)
    with pytest.raises(InputError, match=r"its input .*features\.csv"):
        discover(folder, features=folder / "features.csv")
    assert snapshot(folder) == before


def test_an_out_file_is_never_the_runs_an_input_or_the_users(folder, tmp_path):
    scores, path = pd.DataFrame({"item": ["=1+1", "007"], "score": [0.5, None]}), tmp_path / "new.csv"
    for name in ("audit_scores.csv", "SCORES.CSV", "state/x.csv", "state/../codebook.csv"):
        with pytest.raises(InputError, match="a file of the run"):
            fc.score(folder, ITEMS, out=folder / name)
    write_output(scores, path)
    write_output(scores[:1], path)
    with pytest.raises(InputError, match="an input"):
        write_output(scores, path, [path])
    path.write_text("item,score\nmine,1\n")
    with pytest.raises(InputError, match="changed since"):
        fc.score(folder, ITEMS, out=path)
    with pytest.raises(InputError, match=r"\.csv or \.xlsx"):
        write_output(scores, tmp_path / "new.ods")
    sheet = load_workbook(write_output(scores, tmp_path / "new.xlsx")).active
    assert list(sheet.values) == [("item", "score"), ("=1+1", 0.5), ("007", None)]
    assert sheet["A2"].data_type == "s"


def test_another_corpus_is_refused_but_a_pilot_may_grow(folder, finished, tmp_path):
    before = snapshot(folder)
    with pytest.raises(InputError, match="other texts: only 0 of these 24"):
        discover(folder, planted(24, seed=1)[0])
    assert snapshot(folder) == before
    assert discover(folder, planted(60)[0], stop_after="compare")[1].seen

    FileJudge().run(finished.rationales, tmp_path / "log", fc.analyze, calibrate=False, keep_all=True)
    other = [record.model_copy(update={"first": "x" + record.first}) for record in finished.rationales]
    with pytest.raises(InputError, match="other comparisons"):
        FileJudge().run(other, tmp_path / "log", fc.analyze)


@pytest.mark.parametrize("ids", ["none", "renumbered"])
def test_texts_keep_their_answers_when_rows_are_removed_and_reordered(tmp_path, ids):
    def given(texts):
        items = pd.DataFrame({"text": list(texts)})
        return items if ids == "none" else items.assign(id=range(1, len(items) + 1))

    def rated():
        ratings = table(tmp_path / "ratings.csv").merge(table(tmp_path / "items.csv"), on="id")
        return ratings.groupby("text")["warmth"].first().astype(float)

    discover(tmp_path, given(ITEMS["text"]))
    before, rest = rated(), given(ITEMS["text"][:0:-1])
    stopped = discover(tmp_path, rest, stop_after="group")[1]
    assert rated().equals(before.drop(ITEMS["text"][0]))
    calls = stopped.calls + discover(tmp_path, rest)[1].calls
    assert rated().equals(before.drop(ITEMS["text"][0]))
    assert calls.total() <= 8  # For the partners that the removed text left short.
    assert not calls["rate"]


def test_a_rewritten_text_does_not_keep_the_old_ones_answers(folder):
    rewritten = ITEMS.assign(text=["warmth=9", *ITEMS["text"][1:]])
    with pytest.raises(fc.Paused):
        fc.discover(rewritten, out=folder, model="judge", via="files", **OPTIONS)
    assert "t0000" not in (folder / "ratings.csv").read_text("utf-8")
    assert "t0000" not in (folder / "rationales.jsonl").read_text("utf-8")
    assert not (folder / "scores.csv").exists()


def test_an_item_removed_from_the_runs_items_is_gone(folder):
    edit(folder / "items.csv", lambda rows: rows[1:])
    for run in (fc.refit(folder), fc.load(folder), discover(folder)[0]):
        assert set(run.all_scores.index) == set(ITEMS["id"][1:])
        assert [record.first for record in run.rationales] == run.verdicts["first"].tolist()
    assert "t0000" not in (folder / "scores.csv").read_text("utf-8")


def test_a_codebook_survives_excel_and_lost_phrases_are_named(tmp_path):
    phrase = "writer\N{RIGHT SINGLE QUOTATION MARK}s jokes"

    def reply(messages):
        plain = [{**message, "content": message["content"].replace(phrase, "jokes")} for message in messages]
        return (
            answer(plain).replace('"jokes"', f'"{phrase}"')
            if stage_of(messages) == "compare"
            else answer(plain)
        )

    before, path = discover(tmp_path, reply=reply, method="pairwise")[0], tmp_path / "codebook.csv"
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")  # Without it, Excel reads Windows-1252.
    assert before.codebook.place(phrase) == [("humour", 1)]
    path.write_text(path.read_bytes()[3:].decode("cp1252"), "utf-8-sig", newline="")
    with pytest.warns(FeatureChoiceWarning, match=f"lacks 1 of the judge's phrases.*{phrase}"):
        fc.refit(tmp_path)


def test_a_format_1_folder_loses_nothing_to_its_first_refit(tmp_path):
    folder = shutil.copytree(SAVED / "discover", tmp_path / "run")
    edit(folder / "scores.csv", lambda rows: rows.assign(note="mine"))
    (folder / "posterior.nc").write_text("mine")
    before = snapshot(folder)
    fc.load(folder)
    assert snapshot(folder) == before
    fc.refit(folder, calibrate=False, outcome=None)
    tables = {content for path, content in before.items() if path.parent == folder and path.suffix != ".json"}
    assert tables <= set(snapshot(folder).values())
    assert (folder / "posterior.nc").read_text() == "mine"
    assert (Folder(folder).summary["format_version"], Folder(folder).first_format) == (2, 1)


def test_a_format_1_folder_keeps_an_edited_rating_and_an_added_column(tmp_path):
    folder = Folder(shutil.copytree(SAVED / "discover", tmp_path / "run"))
    ratings, items = table(folder / files.RATINGS), table(folder / files.ITEMS)
    first_rating(folder / files.RATINGS, "0.25")
    edit(folder / files.ITEMS, lambda rows: rows.assign(mine="yes"))
    for _ in range(2):
        assert table(update_table(folder, files.RATINGS, ratings))["warmth"][0] == "0.25"
        assert set(table(update_table(folder, files.ITEMS, items))["mine"]) == {"yes"}


@pytest.mark.parametrize("command", ["fit", "refit", "analyze", "score"])
def test_a_mistyped_option_is_named(finished, tmp_path, command):
    arguments = {
        "fit": [finished.verdicts],
        "refit": [finished],
        "analyze": [finished.rationales],
        "score": [finished, ITEMS],
    }
    options = {"budjet": 1} if command == "score" else {"backnd": "nuts"}
    options |= {"out": tmp_path} if command == "analyze" else {}
    with pytest.raises(InputError, match=r"Did you mean '(budget|backend)'"):
        getattr(fc, command)(*arguments[command], **options)

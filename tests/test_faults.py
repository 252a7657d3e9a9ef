"""`discover` from end to end against a loopback server that fails, and in processes that are killed."""

import re
import shutil
import signal
import subprocess
import sys
import threading
from collections import Counter, defaultdict
from itertools import count
from pathlib import Path

import pandas as pd
import pytest

import featurechoice as fc
from featurechoice.errors import FeatureChoiceWarning, InputError, Paused
from tests.asking import KEY, PRICE, holds
from tests.loopback import MODEL, RETRIED, Loopback
from tests.scripted import FileJudge, answer, planted, stage_of

pytestmark = pytest.mark.filterwarnings("ignore::featurechoice.errors.FeatureChoiceWarning")

ITEMS, _ = planted(16)
DESIGN = {"degree": 6, "looks": 1, "allowance": 0, "ridge": 1, "calibrate": False}
ASKED = ["pairs.csv", "rationales.jsonl", "codebook.csv"]
RESULTS = [*ASKED, "verdicts.csv", "ratings.csv", "scores.csv", "features.csv", "coefficients.csv"]


def discover(out, server, items=ITEMS, **options):
    calls = {"model": MODEL, "api_base": server.url, "api_key": KEY, "backoff": 0.001, "progress": False}
    return fc.discover(items, out=out, **DESIGN | calls | options)


def contents(folder, names=RESULTS):
    return {name: (folder / name).read_text("utf-8") for name in names}


def stage(call):
    return stage_of(call.body["messages"])


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    """The folder and the calls of an undisturbed run."""
    folder = tmp_path_factory.mktemp("clean")
    with Loopback(answer) as server:
        discover(folder, server)
    return folder, server.calls


@pytest.fixture
def again(clean, tmp_path):
    return Path(shutil.copytree(clean[0], tmp_path / "run"))


def test_faults_in_every_stage_change_no_result(clean, tmp_path):
    chosen, met = {}, defaultdict(set)

    def faults(call):
        """One request of each stage meets every server fault, and then two invalid answers."""
        plan = ["429", "500", "timeout", "drop", "truncated", "shape"]
        if chosen.setdefault(stage(call), call.question) != call.question:
            return RETRIED[call.number % len(RETRIED)] if call.number % 5 == 0 and not call.attempt else None
        fault = plan[call.attempt] if call.attempt < len(plan) else None
        met[stage(call)].add(fault)
        return fault

    def same_answer(messages):
        return answer([messages[0], {"content": messages[1]["content"].split("\n\nAn earlier answer")[0]}])

    with Loopback(same_answer, faults=faults, stall=0.2) as server:
        discover(tmp_path, server)
    assert {name: len(kinds) for name, kinds in met.items()} == {stage(call): 7 for call in clean[1]}
    assert contents(tmp_path) == contents(clean[0])
    assert holds(tmp_path, KEY) == []


def test_a_refused_comparison_is_missing_and_not_uncited(clean, tmp_path):
    refused = next(call.question for call in clean[1] if stage(call) == "compare")
    with (
        Loopback(answer, faults=lambda call: "refusal" if call.question == refused else None) as server,
        pytest.warns(FeatureChoiceWarning, match="counts as missing"),
    ):
        run = discover(tmp_path, server, method="pairwise")
    assert run.verdicts[list(run.features["feature"])].notna().any(axis=1).sum() == 16 * 6 // 2 - 1
    assert run.summary["failed_calls"] == {"compare": 1}
    assert [[r.first, r.second] for r in run.rationales] == run.verdicts[
        ["first", "second"]
    ].to_numpy().tolist()


# A shell makes its background jobs ignore Ctrl-C, and their children inherit that.
AT_A_TERMINAL = """
import runpy, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
runpy.run_module("featurechoice", run_name="__main__")
"""


def test_killed_and_interrupted_runs_finish_with_the_same_files(clean, tmp_path, monkeypatch):
    out, concurrency = tmp_path / "run", 4
    ITEMS.to_csv(tmp_path / "items.csv", index=False)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    budget = {"budget": 50, "price": PRICE}
    with Loopback(answer) as server:
        command = [sys.executable, "-c", AT_A_TERMINAL, "discover", tmp_path / "items.csv", "--out", out]
        command += ["--model", MODEL, "--api-base", server.url, "--budget=50", "--price=1,4"]
        command += ["--allowance=0"]
        command += ["--no-calibrate", "--degree=6", "--looks=1", "--ridge=1", f"--concurrency={concurrency}"]

        def hold_from(name, nth):
            """Keep the stage's calls waiting from the nth on. Returns the events 'reached' and 'go on'."""
            seen, reached, go_on = count(1), threading.Event(), threading.Event()

            def faults(call):
                if stage(call) == name and next(seen) >= nth:
                    reached.set()
                    go_on.wait(120)

            server.faults = faults
            return reached, go_on

        reached, go_on = hold_from("compare", 20)
        with subprocess.Popen(command) as process:
            try:
                assert reached.wait(120)
                with pytest.raises(InputError, match="Another process"):
                    discover(out, server, **budget)
            finally:
                process.kill()
        go_on.set()

        reached, go_on = hold_from("second_look", 3)
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            assert reached.wait(120)
            process.send_signal(signal.SIGINT)
            assert any("Storing the calls in flight" in line for line in process.stderr)
            go_on.set()
            assert "Traceback" not in process.stderr.read()
        assert process.returncode not in (0, 3)
        run = discover(out, server, **budget)

    assert contents(out) == contents(clean[0])
    repeated = Counter(stage(call) for call in server.calls if call.attempt)
    assert set(repeated) == {"compare"}  # Ctrl-C lost nothing.
    assert repeated["compare"] <= concurrency
    assert run.summary["cost"] + run.summary["usage"]["compare"]["unconfirmed"] >= server.billed(PRICE)
    assert holds(out, KEY) == []


def test_a_crash_at_any_file_write_changes_no_result(clean, tmp_path, monkeypatch):
    class Crash(BaseException):
        pass

    def run(out, writes=float("inf")):
        """Offline on the clean run's answers, so that any other question is an error."""
        done, replace = count(1), Path.replace

        def dying(path, target):
            if next(done) > writes:
                raise Crash
            return replace(path, target)

        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", dying)
            fc.discover(ITEMS, out=out, model=MODEL, via="offline", stop_after="group", **DESIGN)

    results = []
    for writes in count():
        out = tmp_path / str(writes)
        out.mkdir()
        shutil.copy(clean[0] / "calls.sqlite", out)
        try:
            run(out, writes)
        except Crash:
            run(out)
            results.append(contents(out, [*ASKED, "ledger.json"]))
        else:
            break
    assert len(results) > 5
    assert [n for n, result in enumerate(results) if result != contents(out, [*ASKED, "ledger.json"])] == []


def test_a_spent_budget_pauses_with_scores_and_more_money_finishes(tmp_path):
    with Loopback(answer, faults=lambda call: "long" if stage(call) == "compare" else None) as server:
        with pytest.raises(Paused, match="budget"):
            discover(tmp_path, server, method="pairwise", budget=0.35, price=PRICE, keep_all=True)
        assert server.billed(PRICE) <= 0.35
        assert len(pd.read_csv(tmp_path / "scores.csv")) > 0
        run = discover(tmp_path, server, method="pairwise", budget=5, price=PRICE)
    assert len(run.verdicts) == sum(stage(call) == "compare" for call in server.calls) == 48


def comparisons_bought(out, items=ITEMS, **options):
    judge = FileJudge()
    judge.run(items, out, **DESIGN | {"model": MODEL, "stop_after": "compare"} | options)
    return judge.seen


def test_a_changed_text_is_compared_again_and_no_other(again):
    assert comparisons_bought(again) == []
    items = ITEMS.assign(text=[ITEMS["text"][0] + " P.S.", *ITEMS["text"][1:]])
    bought = comparisons_bought(again, items)
    assert len(bought) == 6
    assert all("P.S." in messages[1]["content"] for messages in bought)


@pytest.mark.parametrize("change", [{"model": "openai/other"}, {"context": "Poems"}, {"temperature": 1}])
def test_a_changed_model_or_prompt_reuses_nothing(again, change):
    assert len(comparisons_bought(again, **change)) == 48


def test_added_items_keep_the_old_comparisons(again):
    before = set(contents(again)["pairs.csv"].splitlines())
    bought = comparisons_bought(again, planted(20)[0])
    after = set(contents(again)["pairs.csv"].splitlines())
    assert before < after
    assert len(bought) == len(after - before)


def test_an_edited_codebook_is_never_overwritten(again):
    path = again / "codebook.csv"
    path.write_text(re.sub(r",humour,", ",wit,", path.read_text()))
    edited = path.read_text()
    assert ",wit," in edited
    for change in ({}, {"model": "openai/other"}):
        FileJudge().run(ITEMS, again, **DESIGN | {"model": MODEL, "stop_after": "group"} | change)
        assert path.read_text().startswith(edited)

"""The commands on recorded answers: a model's on the letters, and people's on arguments."""

import socket

import numpy as np
import pandas as pd
import pytest

import featurechoice as fc
from featurechoice.cli import main
from featurechoice.pipeline.demo import RECORDINGS
from paper_repro.metrics import recovery, target_dials
from tests.conftest import shared

pytestmark = pytest.mark.filterwarnings("ignore::featurechoice.errors.FeatureChoiceWarning")


@pytest.mark.parametrize(("method", "dials", "statistical"), [("pairwise", 15, 0.87), ("fused", 16, 0.97)])
def test_the_demo_recovers_the_dials_without_a_network(
    tmp_path, capsys, monkeypatch, method, dials, statistical
):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("the demo used the network"))
    with pytest.raises(SystemExit, match="0"):
        main(["demo", "--out", str(tmp_path), "--method", method, "--no-calibrate"])
    run, printed = fc.load(tmp_path), capsys.readouterr().out
    assert "replay" in printed
    assert all(feature in printed for feature in run.scores)
    found = recovery(run.levels if method == "fused" else run.scores, target_dials())
    assert found.tracked >= dials / 16
    assert found.statistical >= statistical
    if method == "fused":
        assert found.attributable >= 2 / 3
        assert pd.read_csv(RECORDINGS / "fused/usage.csv")["calls"].sum() <= 500
        assert "Check: " in printed


def test_local_grouping_recovers_the_dials(tmp_path):
    run = fc.analyze(RECORDINGS / "pairwise/rationales.jsonl", out=tmp_path, calibrate=False)
    assert recovery(run.scores, target_dials()).statistical >= 0.85


def test_unlinked_groups_of_arguments_are_scored_and_called_incomparable(tmp_path):
    long = pd.read_csv(shared("public/ukpconvarg2/verdicts.csv"), dtype=str)
    long["verdict"] = long["winner"].map({"first": 1, "second": -1})
    wide = long.pivot(index=["first", "second"], columns="feature", values="verdict").fillna(0).reset_index()
    with pytest.warns(fc.FeatureChoiceWarning, match="32 .*groups"):
        run = fc.fit(wide, out=tmp_path)
    assert run.components.nunique() == 32
    assert run.scores.shape[1] > 0
    assert np.isfinite(run.intervals[["score", "se"]]).all(axis=None)
    assert any("32" in warning for warning in run.summary["warnings"])

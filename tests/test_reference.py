"""Fits that others have made of the same data."""

import json

import numpy as np
import pandas as pd
import pytest

import featurechoice as fc
from tests.conftest import shared

pytestmark = pytest.mark.filterwarnings("ignore::featurechoice.IntervalWarning")


def letters():
    return pd.read_csv(shared("hiring/verdicts.csv")).drop(columns="overall")


@pytest.mark.parametrize("optimizer", ["jaxopt", "optax"])
def test_the_independent_fit_of_the_letters(optimizer):
    folder = shared("hiring/reference_fit")
    run = fc.fit(letters(), ridge=1, keep_all=True, optimizer=optimizer)
    summary = json.loads((folder / "summary.json").read_text())
    assert run.objective == pytest.approx(summary["objective"], abs=1e-3)
    assert run.coefficients.iloc[0][["term", "estimate"]].tolist() == [
        "position",
        pytest.approx(summary["position"], abs=1e-4),
    ]
    scores = pd.read_csv(folder / "scores.csv").merge(run.intervals, on=["item", "feature"])
    assert len(scores) == 7000
    np.testing.assert_allclose(scores["score_y"], scores["score_x"], atol=1e-3)
    np.testing.assert_allclose(scores["se_y"], scores["se_x"], rtol=0.01)
    columns = ["gamma", "kappa", "rho"]
    np.testing.assert_allclose(
        run.features[columns], pd.read_csv(folder / "features.csv")[columns], rtol=0.01
    )


def test_the_paper_preset_keeps_one_feature_of_the_letters():
    run = fc.fit(letters(), preset="paper")
    assert run.converged and run.scores.shape == (200, 1)
    assert run.features.loc[~run.features["kept"], "reason"].str.contains("kappa|rho").all()


@pytest.mark.parametrize(
    ("dataset", "model"), [("baseball", "bt"), ("baseball", "bt_home"), ("citations", "bt")]
)
def test_published_bradley_terry_estimates(dataset, model):
    counts = pd.read_csv(shared(f"public/classic_paired/{dataset}.csv"))
    rows = [(a, b, won) for a, b, wins, losses in counts.to_numpy() for won in [1] * wins + [-1] * losses]
    verdicts = pd.DataFrame(rows, columns=["first", "second", "strength"])
    run = fc.fit(verdicts, winner_only=True, ridge=0, keep_all=True, winner="0" if model == "bt" else None)
    published = pd.read_csv(shared("public/classic_paired/published_estimates.csv"))
    published = published[(published["dataset"] == dataset) & (published["model"] == model)]
    assert len(published) >= 3
    for row in published.itertuples():
        if row.parameter == "at_home":
            found = run.coefficients.set_index("term").loc["position", ["estimate", "se"]]
        else:
            found = run.difference(row.parameter, row.reference).loc["strength", ["difference", "se"]]
        assert list(found) == pytest.approx([row.estimate, row.se], abs=1e-3)

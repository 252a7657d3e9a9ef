"""Extending the model through its public names."""

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import featurechoice as fc
from featurechoice.analysis.new_texts import score_new
from tests.conftest import shared

PAIRS, TRUTH = fc.simulate(60, 4, 30, spread=1.5, seed=5)
PAIRS = PAIRS[["first", "second"]]
JUDGE = np.random.default_rng(0).integers(6, size=len(PAIRS))
pytestmark = pytest.mark.filterwarnings("ignore::featurechoice.IntervalWarning")


class Davidson(fc.Channel):
    name = "ties"
    parameters = {"log_nu": fc.Parameter()}  # noqa: RUF012

    def log_probability(self, value, cell, parameters):
        half, tie = cell.gap / 2, parameters["log_nu"]
        return jnp.where(value == 0, tie, value * half) - jnp.logaddexp(jnp.logaddexp(half, -half), tie)


class Thermometer(fc.Channel):
    """A normal reading of the score, in its own units."""

    name, reads, site, outcomes = "thermometer", "text", "readings", ()

    def observe(self, data):
        values = data.items.set_index("id").reindex(data.ids)[data.features].to_numpy()
        return fc.Observations(values, {"log_sd": fc.Parameter(sd=1.0)}, texts=np.arange(len(data.ids)))

    def log_probability(self, value, cell, parameters):
        return -(((value - cell.score) / jnp.exp(parameters["log_sd"])) ** 2) / 2 - parameters["log_sd"]


def test_davidsons_ties_reproduce_the_published_puddings():
    counts = pd.read_csv(shared("public/classic_paired/pudding.csv"))
    rows = [(r.i, r.j, v) for r in counts.itertuples() for v in [1] * r.w_ij + [-1] * r.w_ji + [0] * r.t_ij]
    run = fc.fit(
        pd.DataFrame(rows, columns=["first", "second", "taste"]),
        channels=[Davidson()],
        ridge=0,
        keep_all=True,
    )
    published = pd.read_csv(shared("public/classic_paired/published_estimates.csv")).query(
        "model == 'davidson_log_7iter'"
    )
    assert len(published) == 6
    for row in published.itertuples():
        if row.parameter == "log_nu":
            found = run.coefficients.set_index("term").loc["log_nu", ["estimate", "se"]]
        else:
            found = run.difference(row.parameter, row.reference).loc["taste", ["difference", "se"]]
        assert list(found) == pytest.approx([row.estimate, row.se], abs=1e-3)


def test_a_users_channel_of_single_texts_gets_intervals_and_a_run(tmp_path):
    items = (TRUTH + np.random.default_rng(1).normal(0, 0.5, TRUTH.shape)).rename_axis("id").reset_index()
    verdicts = fc.simulate_verdicts(TRUTH, PAIRS)
    channels = [fc.Citation(), fc.Winner(), Thermometer()]
    run = fc.fit(verdicts, items=items, channels=channels, out=tmp_path, calibrate=False)
    assert np.exp(run.coefficients.set_index("term").at["log_sd", "estimate"]) == pytest.approx(0.5, abs=0.1)
    assert run.scores.corrwith(TRUTH).min() > 0.96
    pd.testing.assert_frame_equal(fc.load(tmp_path).intervals, run.intervals)
    with pytest.raises(fc.InputError, match="channels"):
        fc.predict(tmp_path, PAIRS.head())


def test_judges_get_pooled_position_effects_and_discriminations():
    position, keenness = np.linspace(-1.2, 1.2, 6), np.exp(np.array([0.5, -0.5] * 3))
    verdicts = pd.concat(
        fc.simulate_verdicts(
            TRUTH * keenness[j], PAIRS[j == JUDGE].assign(judge=f"j{j}"), position=position[j], seed=j
        )
        for j in range(6)
    )
    run = fc.fit(verdicts, winner="(1|judge)", discrimination="judge")
    found = run.coefficients.set_index("term")
    effects = found.loc[[f"(1|judge)[j{j}]" for j in range(6)]]
    assert (np.abs(effects["estimate"] - position) < 2 * effects["se"]).all() and effects["se"].max() < 0.5
    assert np.exp(found.at["log_sd(1|judge)", "estimate"]) == pytest.approx(position.std(), rel=0.4)
    keen = found.loc[[f"log_discrimination[j{j}]" for j in range(6)], "estimate"].to_numpy()
    assert keen == pytest.approx(np.log(keenness), abs=0.15)
    a, stranger, b = (
        run.predict(PAIRS.head(1).assign(judge=name))["p_first"] for name in ("j0", "new", "j4")
    )
    assert len(stranger) == 4 and a.mean() < b.mean()


def test_held_out_comparisons_prefer_the_true_model_and_a_check_exposes_the_false_one():
    verdicts = fc.simulate_verdicts(TRUTH, PAIRS, position=1.0)
    fits = {"position": fc.fit(verdicts), "none": fc.fit(verdicts, winner="0")}
    table = fc.compare_fits(fits, folds=3)
    assert list(table.index) == ["position", "none"]
    assert table.at["none", "difference"] < -3 * table.at["none", "difference_se"] < 0
    right, wrong = (fc.posterior_check(run, 60) for run in fits.values())
    assert right.table["p_greater"].between(0.01, 0.99).all()
    assert wrong.table.set_index("statistic").at["Share won by the first text", "p_greater"] == 0
    assert len(wrong.plot().axes) == 5


def test_anchors_are_read_with_their_judges_position_effect():
    position = np.where(JUDGE[:, None] % 2, 1.5, -1.5)
    pairs = PAIRS.assign(judge=np.where(JUDGE % 2, "early", "late"))
    run = fc.fit(fc.simulate_verdicts(TRUTH, pairs, position=position), winner="judge")
    anchors = pd.DataFrame({"second": TRUTH.index, "mode": "asked"})
    asked = pd.concat(anchors.assign(first=name, judge=name) for name in ("early", "late"))
    average = pd.DataFrame(0.0, ["early", "late"], TRUTH.columns)
    position = np.where(asked[["judge"]] == "early", 1.5, -1.5)
    verdicts = fc.simulate_verdicts(pd.concat([TRUTH, average]), asked, gamma=20, position=position)
    assert score_new(run, verdicts=verdicts).groupby("item")["score"].mean().abs().max() < 0.5

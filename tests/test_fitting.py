import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import featurechoice as fc
from featurechoice.analysis.fitting import fit_verdicts
from featurechoice.inference.laplace import blocks
from featurechoice.inference.optimise import objective

VERDICTS, TRUTH = fc.simulate(200, 4, 20, spread=[1, 1, 2, 2], seed=7)


def covered(run, truth):
    return (
        pd.Series(truth[run.scores.columns].to_numpy().ravel())
        .between(run.intervals["lower"], run.intervals["upper"])
        .mean()
    )


def test_spreads_and_gamma_are_learned_even_from_a_very_consistent_judge():
    verdicts, truth = fc.simulate(200, 8, 20, spread=[1, 5] * 4, gamma=[-2, -5] * 4)
    with pytest.warns(fc.IntervalWarning, match="so consistent on 'feature2'.*nuts"):
        run = fc.fit(verdicts)
    assert run.features["spread"].to_numpy() == pytest.approx(truth.std(), rel=0.15)
    assert run.features["gamma"].to_numpy() == pytest.approx([-2, -5] * 4, rel=0.15)
    assert 0.92 < covered(run, truth) < 0.97


def test_the_paper_preset_warns_where_it_undercovers():
    with pytest.warns(fc.IntervalWarning, match="ridge auto"):
        run = fc.fit(VERDICTS, preset="paper", keep_all=True)
    assert covered(run, TRUTH) < 0.92 < covered(fc.fit(VERDICTS), TRUTH)


def test_stopping_short_is_loud():
    with pytest.warns(fc.ConvergenceWarning, match="DID NOT CONVERGE.*max_iterations"):
        run = fc.fit(VERDICTS, max_iterations=2)
    assert not run.converged and "NOT CONVERGED" in repr(run)


def test_missing_is_not_zero():
    missing, zero = VERDICTS.copy(), VERDICTS.copy()
    missing.iloc[:1000, 2], zero.iloc[:1000, 2] = np.nan, 0
    gammas = [fc.fit(table, keep_all=True).features["gamma"].iloc[0] for table in (missing, zero)]
    assert gammas[0] == pytest.approx(-2, abs=0.25) and gammas[1] < -2.6


def test_each_mode_has_its_gamma_and_fixed_features_count_by_winner_alone():
    mode = np.resize(["open", "second_look"], len(VERDICTS))
    gamma = np.where(mode == "open", -2.5, -1)[:, None]
    verdicts = fc.simulate_verdicts(TRUTH, VERDICTS.assign(mode=mode), gamma=gamma)
    run = fc.fit(verdicts)
    means = run.coefficients.groupby("term")["estimate"].mean()
    assert [means["gamma"], means["gamma[second_look]"]] == pytest.approx([-2.5, -1], abs=0.15)
    silent = verdicts.head(40).assign(mode="asked", **dict.fromkeys(TRUTH, 0))
    assert fc.fit(pd.concat([verdicts, silent])).scores.to_numpy() == pytest.approx(
        run.scores.to_numpy(), abs=0.01
    )


def test_infinite_scores_are_refused_with_the_item():
    chain = pd.DataFrame({"first": list("abcd"), "second": list("bcab"), "f": 1})
    with pytest.raises(fc.InputError, match=r"'d'.*never wins or never loses"):
        fc.fit(chain, ridge=0, winner_only=True, winner="0")


def test_a_refit_starts_warm_and_does_not_compile_for_a_similar_shape(monkeypatch):
    first = fc.fit(VERDICTS)
    monkeypatch.setattr(objective, "_loss", None)  # tracing again would call it
    smaller = VERDICTS.drop(columns="feature1").query("first != 'item001' and second != 'item001'").head(1900)
    warm, cold = fit_verdicts(smaller, start=first), fit_verdicts(smaller)
    assert warm.diagnostics["iterations"] < cold.diagnostics["iterations"]
    assert warm.scores.to_numpy() == pytest.approx(cold.scores.to_numpy(), abs=0.02)


@pytest.mark.parametrize("options", [{}, {"ridge": 0.1, "errors": "sandwich"}])
@pytest.mark.filterwarnings("ignore:With a fixed ridge")
def test_matrix_free_errors_match_the_exact_ones(monkeypatch, options):
    verdicts = fc.simulate(900, 4, 12, spread=[0.5, 1, 2, 3], gamma=[-1, -3, -2, -3]).verdicts
    fast = fc.fit(verdicts, keep_all=True, **options)
    fast_gap = fast.difference("item001", "item002")
    monkeypatch.setattr(blocks, "DENSE_ITEMS", 1000)
    exact = fc.fit(verdicts, keep_all=True, **options)
    assert 0 < fast.diagnostics["solver_error"] < 0.05 and exact.diagnostics["solver_error"] == 0
    np.testing.assert_allclose(fast.intervals["se"], exact.intervals["se"], rtol=0.05)
    np.testing.assert_allclose(fast.features[["kappa", "rho"]], exact.features[["kappa", "rho"]], rtol=0.03)
    pd.testing.assert_frame_equal(fast_gap, exact.difference("item001", "item002"), atol=1e-3)


def test_features_shard_across_devices_with_the_same_answer():
    script = """
import jax, numpy as np, featurechoice as fc
from featurechoice.inference.devices import place
assert place(np.zeros((5, 8)), 8).addressable_shards[0].data.shape == (5, 2)
run = fc.fit(fc.simulate(200, 4, 20, spread=[1, 1, 2, 2], seed=7).verdicts)
print(run.objective, run.intervals["se"].mean(), jax.config.jax_enable_x64)
"""
    environment = os.environ | {
        "XLA_FLAGS": "--xla_force_host_platform_device_count=4",
        "JAX_PLATFORMS": "cpu",
    }
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).split()
    run = fc.fit(VERDICTS)
    assert list(map(float, output[:2])) == pytest.approx(
        [run.objective, run.intervals["se"].mean()], rel=1e-4
    )
    assert output[2] == "False"


def test_calibration_is_out_of_fold_and_beats_its_baselines():
    metrics, curves = fc.calibrate(fc.fit(VERDICTS), folds=3)
    loss = metrics.set_index(["channel", "model"])["log_loss"]
    assert loss["winner", "fitted"] < loss["winner", "winner-only"] < loss["winner", "base rate"]
    assert loss["citation", "fitted"] < loss["citation", "base rate"]
    full = curves[(curves["model"] == "fitted") & (curves["count"] > 300)]
    assert full["predicted"].to_numpy() == pytest.approx(full["observed"], abs=0.06)
    noise = fc.fit(fc.simulate(200, 4, 20, spread=0).verdicts, keep_all=True)
    assert fc.calibrate(noise, folds=3).metrics["brier_skill"].max() < 0.005


def test_competition_predicts_a_judge_who_names_a_fixed_number_better():
    rng, (pairs, truth) = np.random.default_rng(0), fc.simulate(200, 8, 20, spread=2)
    gap = truth.loc[pairs["first"]].to_numpy() - truth.loc[pairs["second"]].to_numpy()
    named = (np.abs(gap) + rng.gumbel(size=gap.shape)).argsort().argsort() >= 6
    pairs.iloc[:, 2:] = named * np.sign(gap + rng.logistic(size=gap.shape))

    def loss(competition):
        cited = fc.fit(pairs[:1800], competition=competition).predict(pairs[1800:])["p_cited"]
        return -np.log(np.where(named[1800:].ravel(), cited, 1 - cited)).mean()

    assert loss(True) < 0.99 * loss(False)


def test_a_ridge_that_shrinks_well_measured_scores_is_warned_of():
    verdicts, truth = fc.simulate(200, 4, 40, spread=2, gamma=-2)
    with pytest.warns(fc.IntervalWarning, match="fixed ridge of 1"):
        assert covered(fc.fit(verdicts, ridge=1), truth) < 0.9
    assert covered(fc.fit(verdicts, ridge=0.25), truth) > 0.92

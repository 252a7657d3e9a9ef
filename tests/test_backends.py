"""One contract for the optimiser and for NUTS."""

import jax
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
import xarray
from numpyro.infer.util import log_density
from scipy.special import expit

import featurechoice as fc
from featurechoice.inference.nuts.mixing import import_arviz, mixing

SHORT = {"draws": 300, "warmup": 150}
pytestmark = [
    pytest.mark.filterwarnings("ignore:The chains disagree:featurechoice.ConvergenceWarning"),
    pytest.mark.xdist_group("backends"),
]


@pytest.fixture(scope="module")
def study():
    pairs, truth = fc.simulate(60, 4, 30, spread=[1.5, 1.5, 2, 0], seed=5)
    load = np.random.default_rng(0).standard_normal(len(pairs))
    pairs = pairs[["first", "second"]].assign(x_load=load)
    return fc.simulate_verdicts(truth, pairs, gamma=-2 + 0.5 * load[:, None], position=0.6), truth


@pytest.fixture(scope="module")
def runs(study, tmp_path_factory):
    options = {"citation": "x_load", "calibrate": False, **SHORT}
    return {
        name: fc.fit(study[0], backend=name, out=tmp_path_factory.mktemp(name), **options)
        for name in ("mle", "nuts")
    }


@pytest.fixture(params=["mle", "nuts"])
def run(request, runs):
    return runs[request.param]


def test_scores_are_centred_recovered_and_covered(run, study):
    truth = study[1].iloc[:, :3]
    assert list(run.scores) == list(truth)
    assert run.scores.mean().abs().max() < 1e-4
    assert run.scores.corrwith(truth).min() > 0.9
    assert (
        0.88
        < pd.Series(truth.to_numpy().ravel()).between(run.intervals["lower"], run.intervals["upper"]).mean()
        < 1
    )
    assert "beyond chance" in run.features["reason"].iloc[3]


def test_planted_coefficients_lie_in_their_intervals(run):
    table = run.coefficients.set_index("term")
    for term, planted in {"position": 0.6, "x_load": 0.5}.items():
        assert 0 < table.loc[term, "lower"] < planted < table.loc[term, "upper"]


def test_a_difference_agrees_with_the_draws(run):
    found, draws = run.difference("item01", "item02"), run.draws(2000)
    gaps = (draws.sel(item="item01") - draws.sel(item="item02")).to_pandas()
    assert found["difference"].to_numpy() == pytest.approx(gaps.mean(), abs=0.1)
    assert found["se"].to_numpy() == pytest.approx(gaps.std(), rel=0.1)
    assert found["p_greater"].to_numpy() == pytest.approx((gaps > 0).mean(), abs=0.04)
    assert draws.std("draw").to_numpy().ravel() == pytest.approx(run.intervals["se"], rel=0.12)
    with pytest.raises(fc.InputError, match="'nobody'"):
        run.difference("item01", "nobody")


def test_rank_intervals_hold_the_true_ranks(run, study):
    ranks, true = run.ranks(), study[1].iloc[:, :3].rank(ascending=False).to_numpy().ravel()
    assert pd.Series(true).between(ranks["lower"], ranks["upper"]).mean() > 0.9
    assert (ranks["upper"] - ranks["lower"]).mean() < 25
    top = run.top_probability(5)
    assert top.sum().to_numpy() == pytest.approx(5)
    assert top.loc[run.scores["feature3"].idxmax(), "feature3"] > 0.8


@pytest.mark.filterwarnings("ignore::featurechoice.FeatureChoiceWarning")
def test_a_shared_rank_lies_within_its_interval():
    rivals = [f"rival{n}" for n in range(80)]
    ranks = fc.fit(
        pd.DataFrame({"first": rivals, "second": "hub", "wit": 1}), ridge=1, keep_all=True, winner="0"
    ).ranks()
    assert (ranks["rank"] == 1).sum() > 40
    assert ranks["rank"].between(ranks["lower"], ranks["upper"]).all()


def test_predictions_follow_the_truth(run, study):
    pairs = study[0][["second", "first", "x_load"]].set_axis(["first", "second", "x_load"], axis=1)
    found, truth = run.predict(pairs).query("feature == 'feature3'"), study[1]["feature3"]
    gap = (pairs["first"].map(truth) - pairs["second"].map(truth)).to_numpy()
    assert np.abs(found["p_first"] - expit(gap + 0.6)).mean() < 0.08
    assert (
        np.abs(
            found["p_cited"] - expit(np.log(2 * np.cosh(gap)) - 2 + 0.5 * pairs["x_load"].to_numpy())
        ).mean()
        < 0.09
    )


def test_a_loaded_run_answers_alike(run, study):
    loaded = fc.load(run.path)
    pd.testing.assert_frame_equal(loaded.predict(study[0].head()), run.predict(study[0].head()))
    pd.testing.assert_frame_equal(loaded.difference("item03", "item09"), run.difference("item03", "item09"))
    pd.testing.assert_frame_equal(loaded.ranks(), run.ranks())
    assert ('id="posterior"' in (run.path / "report.html").read_text()) == (run.options.backend == "nuts")


def test_the_posterior_is_labelled_and_ready_for_loo(runs):
    data, arviz = fc.load(runs["nuts"].path).posterior, import_arviz()
    assert data["posterior"]["score"].sel(item="item07", feature="feature2").shape == (2, 300)
    assert list(data["posterior"]["coefficient"]["term"]) == [
        "citation:x_load",
        *(f"citation:level:feature{k}" for k in "123"),
    ]
    assert data["log_likelihood"]["verdicts"].shape == (2, 300, 900)
    loo = arviz.loo(data)
    assert 80 < (loo.p_loo if arviz.__version__ < "1" else loo.p) < 190
    r_hat, ess = (
        check(data, var_names=["score", "spread", "gamma", "position", "coefficient"])
        for check in (arviz.rhat, arviz.ess)
    )
    checks = runs["nuts"].diagnostics
    assert checks["r_hat"] == pytest.approx(
        max(float(values.max()) for values in r_hat.data_vars.values()), abs=0.005
    )
    assert checks["ess"] == pytest.approx(
        min(float(values.min()) for values in ess.data_vars.values()), rel=0.35
    )
    assert checks["divergences"] == 0


def test_compare_says_where_fits_disagree(runs, study):
    both = fc.compare(runs["mle"], runs["nuts"])
    assert both.table["agree"].all()
    assert both.table["correlation"].min() > 0.995
    assert len(both.plot().axes) == 2
    with pytest.warns(fc.IntervalWarning, match="nuts"):
        shrunk = fc.fit(study[0], ridge=20, keep_all=True)
    assert fc.compare(shrunk, runs["nuts"]).table["note"].str.contains("mle intervals are .* narrower").all()


def test_the_stored_likelihood_and_the_exposed_model_are_those_of_the_stored_draws(runs, study):
    run, verdicts = runs["nuts"], study[0]
    draw = run.posterior["posterior"].isel(chain=1, draw=17)
    score, terms = draw["score"].to_pandas(), draw["coefficient"].to_pandas()
    first, second = (score.loc[verdicts[end]].to_numpy() for end in ("first", "second"))
    level, seen = terms.filter(like="level").to_numpy(), verdicts[score.columns].to_numpy()
    offset = draw["gamma"].to_numpy() + terms["citation:x_load"] * verdicts[["x_load"]].to_numpy()
    cited = expit(np.log(2 * np.cosh(first - second)) + offset + level * (first + second))
    chance = np.where(seen == 0, 1 - cited, cited * expit(seen * (first - second + draw["position"].item())))
    expected = np.log(chance).sum(axis=1)
    assert expected.std() > 0.5
    assert run.posterior["log_likelihood"]["verdicts"][1, 17].to_numpy() == pytest.approx(expected, abs=1e-3)
    sites = {
        "raw_score": score.to_numpy(),
        "spread": draw["spread"].to_numpy(),
        "citation.gamma": draw["gamma"].to_numpy()[None],
        "citation.level": level,
        "citation.terms": np.array([terms["citation:x_load"] * np.sqrt(np.mean(verdicts["x_load"] ** 2))]),
        "winner.terms": draw["position"].to_numpy()[None],
    }
    site = log_density(fc.numpyro_model(runs["mle"]), (), {}, sites)[1]["verdicts"]
    assert site["is_observed"] and site["fn"].log_prob(site["value"]) == pytest.approx(expected, abs=1e-3)


@pytest.mark.filterwarnings("ignore::featurechoice.FeatureChoiceWarning")
def test_without_data_to_speak_of_nuts_returns_the_users_prior():
    """Checks the change of variables, shifts included: any error in its Jacobian would move the spread."""
    verdicts = pd.DataFrame({"first": list("abdf"), "second": list("bceg"), "f": [1, 0, 0, 0]})
    priors = {"spread": dist.LogNormal(-4.0, 0.3)}
    run = fc.fit(verdicts, backend="nuts", winner_only=True, keep_all=True, priors=priors, draws=1500)
    log_spread = np.log(run.posterior["posterior"]["spread"].to_numpy())
    assert (log_spread.mean(), log_spread.std()) == pytest.approx((-4, 0.3), abs=0.04)
    assert run.scores.groupby(run.components).sum().abs().max().item() < 1e-5


def test_short_chains_warn_and_say_what_to_do(study):
    with pytest.warns(fc.ConvergenceWarning) as caught:
        run = fc.fit(study[0], backend="nuts", ridge=0.5, draws=10, warmup=10)
    assert not run.converged
    assert any("effective sample size" in str(w.message) and "Raise draws" in str(w.message) for w in caught)


def test_the_whitened_model_is_the_same_density_in_rounder_coordinates(runs):
    model = fc.numpyro_model(runs["mle"])
    transform, size = model.whitening
    white = np.random.default_rng(0).standard_normal(size).astype(np.float32)
    sites, log_jacobian = jax.jit(transform)(white)
    whitened = jax.jit(lambda white: log_density(model.whitened(), (), {}, {"white": white})[0])
    plain = jax.jit(lambda sites: log_density(model, (), {}, sites)[0])
    assert float(whitened(white)) == pytest.approx(float(plain(sites) + log_jacobian), rel=1e-5)
    assert float(whitened(0 * white) - whitened(white)) == pytest.approx(size / 2, rel=0.3)


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
def test_loo_ranks_a_fit_with_its_standard_error(runs):
    table = fc.compare_fits({"a": runs["nuts"], "b": runs["nuts"]}, method="loo")
    within_sample = runs["nuts"].posterior["log_likelihood"]["verdicts"].mean(("chain", "draw")).sum().item()
    assert within_sample - 200 < table.at["a", "elpd"] < within_sample
    assert table["se"].min() > 10 and not table[["difference", "difference_se"]].any(axis=None)


def test_the_checks_of_the_chains_are_arvizs():
    draws = np.random.default_rng(0).normal(size=(2, 400, 70))
    for step in range(1, 400):
        draws[:, step] += np.linspace(-0.8, 0.9, 70) * draws[:, step - 1]
    arviz, data = import_arviz(), xarray.Dataset({"x": (("chain", "draw", "parameter"), draws)})
    found = mixing(draws, 0)
    assert found["r_hat"] == pytest.approx(float(arviz.rhat(data)["x"].max()))
    assert found["ess"] == pytest.approx(float(arviz.ess(data)["x"].min()), rel=0.03)

"""The log density against its formula, and the block algebra against dense autodiff."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

import featurechoice as fc
from featurechoice.model.channels.base import OFFSET

pytestmark = pytest.mark.filterwarnings("ignore::featurechoice.IntervalWarning")
OUTCOMES = np.array([-1.0, 0.0, 1.0])


def cell_log_probability(verdict, gap, gamma, beta):
    channels = {fc.Citation(reads_total=False): gamma, fc.Winner(): beta}
    return [c.log_probability(verdict, fc.Cell({OFFSET: offset}, gap), {}) for c, offset in channels.items()]


@settings(max_examples=50, derandomize=True, deadline=None)
@given(gap=st.floats(-20, 20), gamma=st.floats(-10, 5), beta=st.floats(-3, 3))
def test_a_cell_follows_the_two_stage_formula(gap, gamma, beta):
    cited, first = expit(np.log(2 * np.cosh(gap)) + gamma), expit(gap + beta)
    with jax.enable_x64(True):
        found = np.exp(sum(cell_log_probability(OUTCOMES, gap, gamma, beta)))
    assert found == pytest.approx([cited * (1 - first), 1 - cited, cited * first], abs=1e-12)


def test_huge_gaps_overflow_neither_value_nor_slope():
    with jax.enable_x64(True):
        value, slope = jax.value_and_grad(lambda gap: sum(cell_log_probability(-1.0, gap, -2.0, 0.0)))(5000.0)
    assert (value, slope) == pytest.approx((-5000, -1))


@pytest.mark.parametrize("errors", ["laplace", "sandwich"])
def test_block_errors_equal_those_of_the_dense_matrices(errors):
    items, features, ridge = 15, 2, 0.5
    verdicts = fc.simulate(items, features, 14, gamma=-1, position=0.4, seed=3).verdicts
    verdicts["x_noise"] = noise = np.random.default_rng(0).normal(0, 3, len(verdicts))
    verdicts.loc[:9, "feature2"] = np.nan
    run = fc.fit(verdicts, ridge=ridge, keep_all=True, errors=errors, citation="x_noise")
    first, second = (run.scores.index.get_indexer(verdicts[end]) for end in ("first", "second"))
    seen = verdicts[run.scores.columns].to_numpy()
    table, size = run.coefficients, items * features
    assert list(table["term"]) == ["x_noise", "position", "gamma", "gamma"]
    theta = np.r_[run.scores.to_numpy().ravel(), table["estimate"]]

    def cells(theta, verdict):
        scores, (slope, beta), gamma = theta[:size].reshape(items, -1), theta[size:-2], theta[-2:]
        gap = scores[first] - scores[second]
        cited = jax.nn.sigmoid(jnp.log(2 * jnp.cosh(gap)) + gamma + slope * noise[:, None])
        chance = jnp.where(verdict == 0, 1 - cited, cited * jax.nn.sigmoid(verdict * (gap + beta)))
        return jnp.log(chance) * ~np.isnan(seen)

    with jax.enable_x64(True):
        every = OUTCOMES[:, None, None]
        chances = np.exp(cells(theta, every))
        hessian = np.array(jax.jit(jax.hessian(lambda t: -jnp.sum(chances * cells(t, every))))(theta))
        slopes = np.array(jax.jit(jax.jacfwd(lambda t: cells(t, np.nan_to_num(seen)).sum(axis=1)))(theta))
        objective = float(-cells(theta, np.nan_to_num(seen)).sum()) + ridge / 2 * np.sum(theta[:size] ** 2)
    penalty = ridge * (np.arange(len(theta)) < size)
    assert run.objective == pytest.approx(objective, abs=1e-5)
    assert slopes.sum(axis=0) == pytest.approx(penalty * theta, abs=2e-3)
    covariance = np.linalg.inv(hessian + np.diag(penalty))
    if errors == "sandwich":
        covariance = covariance @ slopes.T @ slopes @ covariance
    centring = np.eye(len(theta))
    centring[:size, :size] -= np.kron(np.ones((items, items)) / items, np.eye(features))
    expected = np.sqrt(np.diag(centring @ covariance @ centring))
    assert np.r_[run.intervals["se"], table["se"]] == pytest.approx(expected, rel=1e-4)


def test_the_simulator_draws_from_the_likelihood():
    verdicts = fc.simulate(2000, 8, 10, spread=0, gamma=-1, position=1).verdicts.iloc[:, 2:].to_numpy()
    cited = expit(np.log(2) - 1)
    assert [np.mean(verdicts == 1), np.mean(verdicts == -1)] == pytest.approx(
        cited * expit(np.array([1, -1])), abs=0.006
    )

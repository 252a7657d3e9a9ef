"""What the speed benchmark times. Each takes a verdict table and returns scores, items by features."""

from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

import featurechoice as fc
from featurechoice.inference.design.graph import graph_of
from featurechoice.inference.nuts.mixing import mixing
from featurechoice.model.channels.base import OFFSET

Answer = tuple[pd.DataFrame, dict[str, float]]


def product(verdicts: pd.DataFrame, **options: Any) -> Answer:
    run = fc.fit(verdicts, **options)
    facts = {"objective": run.objective, "mean_se": run.intervals["se"].mean(), "converged": run.converged}
    return run.scores, facts | {name: run.diagnostics.get(name) for name in ("ess", "solver_error")}


def with_ratings(verdicts: pd.DataFrame, texts: int) -> Answer:
    """Twelve features, rated by the compared texts' net wins, and at random for the other texts."""
    verdicts, (ids, graph) = verdicts.iloc[:, :14], graph_of(verdicts)
    wins = graph.incidence.T @ verdicts.iloc[:, 2:].to_numpy()
    values = np.r_[wins / wins.std(axis=0), np.random.default_rng(1).normal(size=(texts - len(ids), 12))]
    ratings = pd.DataFrame((5 + 2 * values).round().clip(0, 10), columns=verdicts.columns[2:])
    return product(
        verdicts,
        ratings=ratings.assign(id=[*ids, *(f"text{i}" for i in range(len(ids), texts))]),
        keep_all=True,
    )


def literal(verdicts: pd.DataFrame) -> Answer:
    """The same log density at ridge 1 under a plain jaxopt.LBFGS, with a dense Hessian and its inverse."""
    import jaxopt

    ids, graph = graph_of(verdicts)
    seen = verdicts.iloc[:, 2:].to_numpy()
    items, features = len(ids), seen.shape[1]
    size, outcomes = items * features, np.array([-1.0, 0, 1])[:, None, None]

    def cells(theta: Any, verdict: Any) -> Any:
        scores = theta[:size].reshape(items, features)
        gap = scores[graph.first] - scores[graph.second]
        channels = {fc.Citation(reads_total=False): theta[size:-1], fc.Winner(): theta[-1]}
        return sum(c.log_probability(verdict, fc.Cell({OFFSET: a}, gap), {}) for c, a in channels.items())

    def objective(theta: Any, verdict: Any = seen, weight: Any = 1.0) -> Any:
        return jnp.sum(theta[:size] ** 2) / 2 - jnp.sum(weight * cells(theta, verdict))

    with jax.enable_x64(True):
        theta, state = jaxopt.LBFGS(objective, maxiter=5000).run(jnp.zeros(size + features + 1))
        slope = jax.grad(
            lambda t: objective(t, outcomes, jax.lax.stop_gradient(jnp.exp(cells(theta, outcomes))))
        )
        column = jax.jit(jax.linearize(slope, theta)[1])
        covariance = np.linalg.inv(np.array([column(unit) for unit in np.eye(len(theta))]))
    se = np.sqrt(covariance.diagonal()[:size] - 1 / items)  # less the shift's variance
    scores = pd.DataFrame(np.reshape(theta[:size], (items, features)), ids, verdicts.columns[2:])
    return scores, {"objective": float(state.value), "mean_se": se.mean()}


def default_numpyro(verdicts: pd.DataFrame, model: Any) -> Answer:
    """NumPyro's NUTS as it comes, on the product's model, with as many chains and steps as the product's."""
    from numpyro.infer import MCMC, NUTS

    options = fc.FitOptions()
    sampler = MCMC(
        NUTS(model),
        num_warmup=options.warmup,
        num_samples=options.draws,
        num_chains=options.chains,
        progress_bar=False,
    )
    sampler.run(jax.random.PRNGKey(0))
    draws = {name: np.asarray(values) for name, values in sampler.get_samples(group_by_chain=True).items()}
    flat = [draws[name].reshape(options.chains, options.draws, -1) for name in ("score", "parameters")]
    scores = pd.DataFrame(draws["score"].mean(axis=(0, 1)), model.items, model.features)
    return scores, {"ess": mixing(np.concatenate(flat, axis=2), 0)["ess"]}


def _by_feature(verdicts: pd.DataFrame, fit: Callable[[pd.Series, pd.Series], pd.Series]) -> Answer:
    """One Bradley-Terry fit per feature, on its cited comparisons. An item never cited scores 0."""

    def fits() -> Iterator[pd.Series]:
        for feature in verdicts.columns[2:]:
            cited = verdicts[verdicts[feature] != 0]
            won = cited[feature] > 0
            scores = fit(
                cited["first"].where(won, cited["second"]), cited["second"].where(won, cited["first"])
            )
            yield (scores - scores.mean()).rename(feature)

    return pd.concat(fits(), axis="columns").fillna(0), {}


def with_choix(verdicts: pd.DataFrame) -> Answer:
    import choix

    def fit(winners: pd.Series, losers: pd.Series) -> pd.Series:
        codes, ids = pd.factorize(pd.concat([winners, losers]))
        return pd.Series(choix.opt_pairwise(len(ids), codes.reshape(2, -1).T.tolist(), alpha=0.5), ids)

    return _by_feature(verdicts, fit)


def with_evalica(verdicts: pd.DataFrame) -> Answer:
    import evalica

    def fit(winners: pd.Series, losers: pd.Series) -> pd.Series:
        # It has no prior, and one unbeaten item flattens every score: each item also ties with a phantom.
        ids = sorted({*winners, *losers})
        outcomes = [evalica.Winner.X] * len(winners) + [evalica.Winner.Draw] * len(ids)
        found = evalica.bradley_terry([*winners, *ids], [*losers, *[""] * len(ids)], outcomes)
        return np.log(found.scores[ids])

    return _by_feature(verdicts, fit)


def with_arena_rank(verdicts: pd.DataFrame) -> Answer:
    from arena_rank.models.bradley_terry import BradleyTerry
    from arena_rank.utils.data_utils import PairDataset

    def fit(winners: pd.Series, losers: pd.Series) -> pd.Series:
        data = PairDataset.from_pandas(
            pd.DataFrame({"model_a": winners, "model_b": losers, "winner": "model_a"})
        )
        found = BradleyTerry(n_competitors=len(data.competitors)).compute_ratings_and_cis(data)
        return pd.Series(np.asarray(found["ratings"]), found["competitors"])

    return _by_feature(verdicts, fit)

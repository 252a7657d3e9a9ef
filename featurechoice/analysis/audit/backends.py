"""One judge's taste, by the optimiser or by NUTS."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.infer.util import log_density

from featurechoice.analysis.result import Z95
from featurechoice.inference.chains import run_chains
from featurechoice.inference.design.graph import Graph
from featurechoice.inference.devices import bucket, pad, padded_width
from featurechoice.inference.mixing import mixing
from featurechoice.inference.optimisers import Frame, minimise
from featurechoice.inference.options import FitOptions
from featurechoice.inference.tables import Summary
from featurechoice.model.audit import LOG_IMPORTANCE, Decisions, Taste, audit_model, objective, scores
from featurechoice.model.compiling import jit
from featurechoice.model.likelihood import Array
from featurechoice.model.priors import LOG_SPREAD_SD

_TOLERANCE, _ROUND = 3e-3, 60
_EXTRA_ROWS = 5  # log spread, gamma, length in the prior mean, and the two biases repeated along their rows


class Found(NamedTuple):
    """The optimum as a packed matrix, with the scale of each entry."""

    x: np.ndarray
    scale: np.ndarray
    padded: Decisions
    converged: bool

    def unpack(self, items: int, features: int) -> tuple[Taste, np.ndarray, np.ndarray]:
        """The taste, the scores' variances and the log spreads, without padding."""
        taste, log_sd, log_spread = _unpack(self.x[:, :features])
        return taste._replace(residual=taste.residual[:items]), np.exp(2 * log_sd[:items]), log_spread


class Judged(NamedTuple):
    """What either backend says about one judge."""

    scores: np.ndarray
    gamma: np.ndarray
    importance: Summary
    bias: Summary
    converged: bool
    diagnostics: dict[str, Any]


def _unpack(x: Array) -> tuple[Taste, Array, Array]:
    items = (len(x) - _EXTRA_ROWS) // 2
    return Taste(x[:items], x[-4], x[-3], x[-2:].mean(axis=1)), x[items : 2 * items], x[-5]


def _objective(x: Array, data: Decisions) -> Array:
    return objective(*_unpack(x), data)


def optimise(data: Decisions, options: FitOptions, start: Found | None = None) -> Found:
    """Minimise the objective. Unused feature columns have their scores frozen at 0."""
    features, rows, items = data.cited.shape[1], bucket(len(data.first), 512), bucket(len(data.length), 64)
    width, ridge = padded_width(features), options.fixed_ridge
    shapes = [(rows,)] * 3 + [(rows, width), (items,), (items,)]
    padded = Decisions(*(pad(array, *shape) for array, shape in zip(data, shapes, strict=True)))
    x = np.zeros((2 * items + _EXTRA_ROWS, width)) if start is None else start.x
    if start is None:
        x[items:-4] = -np.log(max(ridge, 1e-3)) / 2 if ridge is not None else LOG_IMPORTANCE
        x[items:-5] = np.minimum(x[items:-5], -1)
        x[items:-5, features:] = -10
        x[-4] = np.log(((padded.cited > 0).sum(axis=0) + 0.5) / ((padded.cited < 0).sum(axis=0) + 0.5))
    with jax.enable_x64(True):
        for _ in range(max(options.max_iterations // _ROUND, 1)):
            frame = _frame(x, padded, features, ridge is None)
            found = minimise(
                _objective,
                padded,
                frame,
                optimizer=options.optimizer,
                tolerance=_TOLERANCE,
                iterations=_ROUND,
            )
            x = found.x
            if found.largest_slope <= _TOLERANCE or found.iterations <= 1:
                break
    return Found(x, frame.scale, padded, found.largest_slope <= _TOLERANCE)


def _frame(x: np.ndarray, data: Decisions, features: int, learned: bool) -> Frame:
    taste, log_sd, log_spread = _unpack(x)
    live, count = data.freedom[:, None] > 0, np.sum(data.choice**2)
    cited = np.minimum((data.cited > 0).sum(axis=0), (data.cited < 0).sum(axis=0)) + 1
    length = 2 * np.sum(data.length**2) / live.sum() + 1e-9
    scale = np.vstack(
        [
            live * np.exp(log_sd),
            live * np.full(log_sd.shape, 0.7),
            np.full(x.shape[1], learned / np.sqrt(2 * live.sum())),
            cited**-0.5,
            np.minimum((length * (cited + count / 8)) ** -0.5, 10),
            np.ones((2, x.shape[1])),
        ]
    )
    scale[:, features:] = 0
    scale[-2:] = np.sqrt(x.shape[1] * 8 / count / np.array([[1], [max(length, 1e-3)]]))
    held = np.minimum(np.exp(2 * (log_sd - log_spread)), 1) * live
    stretch = np.vstack([taste.residual * (1 + held), held, np.full(x.shape[1], float(learned)), 0 * x[-4:]])
    return Frame(x, scale, (stretch * (scale != 0))[None])


@jit()
def _bias_variances(x: Array, scale: Array, data: Decisions) -> tuple[Array, Array]:
    """The two biases' entries of the objective's inverse Hessian, and the solves' relative residual."""
    hessian = jax.linearize(jax.grad(lambda u: _objective(x + scale * u, data)), jnp.zeros_like(x))[1]

    def solve(row: Array) -> tuple[Array, Array]:
        right = jnp.zeros_like(x).at[row].set(scale[row] / x.shape[1])
        solution = jax.scipy.sparse.linalg.cg(hessian, right, tol=1e-3, maxiter=500)[0]
        return jnp.vdot(right, solution), jnp.linalg.norm(hessian(solution) - right) / jnp.linalg.norm(right)

    return jax.lax.map(solve, jnp.array([-2, -1]))


def summarise(data: Decisions, graph: Graph, found: Found) -> Judged:
    """The optimiser's answer. Importance is the spread of a feature's scores with their noise allowed for."""
    taste, variances, log_spread = found.unpack(len(data.length), data.cited.shape[1])
    table = graph.centre(scores(taste, data.length))
    spread = np.sqrt(np.mean(table**2 + data.freedom[:, None] * variances, axis=0))
    learned = np.clip(1 - variances * np.exp(-2 * log_spread), 0, 1)
    error = (2 * data.freedom @ learned**2 + LOG_SPREAD_SD**-2) ** -0.5
    with jax.enable_x64(True):
        bias_variance, residual = map(np.asarray, _bias_variances(found.x, found.scale, found.padded))
    importance = Summary(spread, spread * error, spread * np.exp(-Z95 * error), spread * np.exp(Z95 * error))
    bias = Summary.normal(taste.bias, np.sqrt(np.abs(bias_variance)))
    return Judged(table, taste.gamma, importance, bias, found.converged and bool(residual.max() < 0.05), {})


def sample(data: Decisions, graph: Graph, found: Found, options: FitOptions) -> Judged:
    """NUTS, in coordinates where each score narrows with its spread as far as its prior holds it."""
    items, features = len(data.length), data.cited.shape[1]
    taste, variances, log_spread = found.unpack(items, features)
    held = np.minimum(variances * np.exp(-2 * log_spread), 1)
    spread = None if options.fixed_ridge is None else options.fixed_ridge**-0.5
    steps = found.scale[:, :features]

    def transform(z: Array) -> tuple[dict[str, Array], Array]:
        rows = z[:-2].reshape(-1, features)
        step = 0.2 * rows[-3] * (spread is None)
        narrowing = 1 / (1 - held + held * jnp.exp(-2 * step))
        sites = {
            "residual": taste.residual * narrowing + jnp.sqrt(variances * narrowing) * rows[:items],
            "spread": jnp.exp(log_spread + step),
            "gamma": taste.gamma + steps[-4] * rows[-2],
            "with_length": taste.with_length + steps[-3] * rows[-1],
            "bias": taste.bias + steps[-2:, 0] / np.sqrt(found.x.shape[1]) * z[-2:],
        }
        idle = 0 if spread is None else jnp.sum(rows[-3] ** 2) / 2  # keeps the unused coordinates proper
        return sites, jnp.sum(jnp.log(narrowing)) / 2 + jnp.sum(step) - idle

    def potential(z: Array) -> Array:
        sites, log_jacobian = transform(z)
        return -log_density(audit_model, (data, spread), {}, sites)[0] - log_jacobian

    def record(z: Array) -> dict[str, Array]:
        sites = transform(z)[0]
        table = scores(Taste(*(sites[name] for name in Taste._fields)), data.length)
        return {"scores": table, "gamma": sites["gamma"], "bias": sites["bias"]}

    draws, statistics = run_chains(potential, record, (items + 3) * features + 2, data.cited.size, options)
    tables = graph.centre(np.moveaxis(draws["scores"], 2, 0))
    importance = np.sqrt(np.mean(tables**2, axis=0))
    checked = np.concatenate([importance, draws["gamma"], draws["bias"]], axis=2)
    return Judged(
        scores=tables.mean(axis=(1, 2)),
        gamma=draws["gamma"].mean(axis=(0, 1)),
        importance=Summary.of_draws(importance.reshape(-1, features)),
        bias=Summary.of_draws(draws["bias"].reshape(-1, 2)),
        converged=True,
        diagnostics=mixing(checked, int(statistics["diverging"].sum())),
    )

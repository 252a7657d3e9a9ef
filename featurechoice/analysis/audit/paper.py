"""The audit as the paper does it, for `--preset paper`: every weight is 1, and the spreads are read."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from scipy.special import expit

from featurechoice.analysis.audit.result import Explanation
from featurechoice.analysis.overall.order import Order
from featurechoice.analysis.overall.preference import FOLDS, held_out_figures
from featurechoice.data.verdicts import CHOICES
from featurechoice.inference.design.graph import Graph, graph_of
from featurechoice.inference.optimise.lbfgs import Blocks, minimise
from featurechoice.inference.options import PAPER_RIDGE, FitOptions
from featurechoice.inference.posterior import Z95
from featurechoice.model.audit import Decisions, log_likelihood
from featurechoice.model.compiling import jit
from featurechoice.model.numerics import Array

Point = tuple[Array, Array, Array]  # scores, gamma and position
_TOLERANCE = 0.01


@jit()
def _objective(point: Point, data: Decisions, ridge: Array) -> tuple[Array, Point]:
    def value(point: Point) -> Array:
        scores, gamma, position = point
        penalty = ridge * jnp.sum(scores**2) + PAPER_RIDGE * (jnp.sum(gamma**2) + position**2)
        return penalty / 2 - log_likelihood(scores[data.first] - scores[data.second], gamma, position, data)

    return jax.value_and_grad(value)(point)


def explanation(table: pd.DataFrame, features: list[str], order: Order, options: FitOptions) -> Explanation:
    """Importance is the spread of a feature's scores, less their sandwich variance. It has no interval."""
    decided, ridge = (table["overall"] != "tie").to_numpy(), options.fixed_ridge or PAPER_RIDGE
    (ids, graph), choice = (
        graph_of(table[decided]),
        table.loc[decided, "overall"].map(CHOICES).to_numpy(float),
    )
    favour = table.loc[decided, features].to_numpy(float) * choice[:, None]
    direction = np.where(np.nansum(favour, axis=0) < 0, -1, 1)  # a flaw counts as its absence
    cited = np.where(np.isnan(favour), 0.0, np.where(favour * direction > 0, 1.0, -1.0))
    data = Decisions(graph.first, graph.second, order.term[decided], choice, cited)
    (scores, gamma, position), converged = _fitted(data, graph, ridge, options)

    folds, (log_odds, by_features) = graph.folds(FOLDS, options.seed), np.zeros((2, len(choice)))
    for held in folds == np.unique(folds)[:, None]:
        rest = data._replace(choice=choice * ~held, cited=cited * ~held[:, None])
        found = _fitted(rest, graph, ridge, options)[0]
        by_features[held] = (graph.incidence @ found[0].sum(axis=1))[held]
        log_odds[held] = (by_features + found[2] * data.position)[held]

    gaps, ends = graph.incidence @ scores, abs(graph.incidence).T
    chose = expit(choice * (gaps.sum(axis=1) + position * data.position))[:, None]
    cites = expit(cited * (choice[:, None] * gaps + gamma))
    slope, information = 1 - chose + cited * (1 - cites), chose * (1 - chose) + cited**2 * cites * (1 - cites)
    noise = ends @ slope**2 / (ends @ information + ridge) ** 2
    scores = graph.centre(scores)
    importance = np.sqrt(np.maximum(np.mean(scores**2 - noise, axis=0), 0))
    listed = {"prefers": np.where(direction > 0, "more", "less"), "importance": importance, "gamma": gamma}
    biases = pd.DataFrame(np.nan, ["position", "length"], ["estimate", "se", "lower", "upper"])
    if order.identified:
        se = (data.position @ (chose * (1 - chose))[:, 0] + PAPER_RIDGE) ** -0.5
        biases.loc["position"] = position, se, position - Z95 * se, position + Z95 * se
    held_out = held_out_figures(choice, log_odds, by_features)
    return Explanation(
        pd.DataFrame(listed, features), biases, pd.DataFrame(scores, ids, features), held_out, converged
    )


def _fitted(data: Decisions, graph: Graph, ridge: float, options: FitOptions) -> tuple[Point, bool]:
    """Each feature's gamma stands under its scores, so that the optimiser moves them together."""
    rarer = np.minimum(data.cited.clip(0).sum(axis=0), (-data.cited).clip(0).sum(axis=0)) + 1
    per_text = graph.degree(np.ones(len(data.choice)))[:, None] * rarer / len(data.choice)
    scales = np.vstack([per_text + ridge, rarer]) ** -0.5, np.full((1, 1), 3 / np.sqrt(len(data.choice)))

    def point(x: Blocks) -> Point:
        table, position = map(np.multiply, x, scales)
        return table[:-1], table[-1], position[0, 0]

    def function(x: Blocks) -> tuple[float, Blocks]:
        with jax.enable_x64(True):
            value, (scores, gamma, position) = jax.tree.map(np.asarray, _objective(point(x), data, ridge))
        return float(value), (np.vstack([scores, gamma]) * scales[0], position * scales[1])

    limits, iterations = tuple(2 / scale for scale in scales), options.max_iterations
    found = minimise(
        function, limits, optimizer=options.optimizer, tolerance=_TOLERANCE, iterations=iterations
    )
    return point(found.position), found.largest_slope <= _TOLERANCE

"""What further ratings or comparisons are expected to teach."""

import numpy as np
import pandas as pd

from featurechoice.analysis.prediction import parameters_for
from featurechoice.analysis.result import Fit
from featurechoice.inference.laplace.information import information
from featurechoice.model.channels.citation import ASKED

_PAIRS = 1000


def variance_removed(fit: Fit, pairs: pd.DataFrame) -> np.ndarray:
    """Pairs by features: the expected fall in the two scores' variances, over the feature's variance."""
    problem, scores, variances = fit._problem_for(pairs), fit.scores.to_numpy(), fit.noise.to_numpy() ** 2
    parameters = parameters_for(problem, fit._predictor).mean(axis=0)
    weight = information(problem, scores, variances, parameters).weights[0]
    first, second = variances[problem.pairs.first], variances[problem.pairs.second]
    return (
        weight
        * (first**2 + second**2)
        / (1 + weight * (first + second))
        / (scores.var(axis=0) + variances.mean(axis=0))
    )


def expected_gain(fit: Fit) -> pd.DataFrame:
    """Each is the share of the error variance that would go, times the reliability still lacking."""
    if fit.scores.columns.empty:
        return pd.DataFrame(index=fit.scores.columns, columns=["repeat", "comparison"], dtype=float)
    figures = fit.features.set_index("feature").reindex(
        fit.scores.columns, columns=["reliability", "rating_weight", "rating_noise"]
    )
    variances, ids = fit.noise**2, fit.scores.index
    total = fit.scores.var(ddof=0) + variances.mean()
    order = np.random.default_rng(0).permutation(len(ids))
    order = order[np.argsort(fit.components.to_numpy()[order], kind="stable")]
    linked = np.flatnonzero(np.diff(fit.components.to_numpy()[order]) == 0)[:_PAIRS]
    pairs = pd.DataFrame({"first": ids[order[linked]], "second": ids[order[linked + 1]], "mode": ASKED})
    compared = variance_removed(fit, pairs).mean(axis=0) / 2 * total

    counts = 0 * variances
    if fit.ratings is not None:
        counts = (
            fit.ratings.reindex(columns=["id", *variances]).groupby("id").count().reindex(ids, fill_value=0)
        )
    error = (1 - figures["rating_weight"]) / figures["rating_weight"] * total
    noise = (figures["rating_noise"] / figures["rating_weight"] * total).fillna(error / 2)
    before, after = (count / (count * (error - noise) + noise) for count in (counts, counts + 1))
    repeated = (variances - 1 / (1 / variances + after - before)).mean()
    lacking = (1 - figures["reliability"]) / variances.mean()
    return pd.DataFrame({"repeat": (repeated * lacking).fillna(0), "comparison": compared * lacking})

"""For those who extend the model: a fit's NumPyro model, and which of several fits predicts best."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from featurechoice.analysis.calibration import folds_of, out_of_fold
from featurechoice.analysis.prediction import VERDICTS, parameters_for
from featurechoice.analysis.result import Fit
from featurechoice.errors import InputError
from featurechoice.inference.design.problem import Problem
from featurechoice.inference.laplace.conditional import conditional
from featurechoice.inference.laplace.response import respond
from featurechoice.inference.optimise.search import estimate
from featurechoice.model.priors import LOADING, SCORES

if TYPE_CHECKING:
    from featurechoice.model.bayes import ChoiceModel, Whitening


def numpyro_model(fit: Fit) -> "ChoiceModel":
    """The NumPyro model of a fit's kept features, covariates and ratings, to sample or to extend yourself."""
    return _model_of(fit, fit._problem(backend="nuts"))


def _model_of(fit: Fit, problem: Problem) -> "ChoiceModel":
    from featurechoice.inference.nuts.sampling import build_model
    from featurechoice.inference.nuts.whitening import whitening

    def whiten(model: "ChoiceModel") -> "Whitening":
        found = estimate(problem, fit._memory)
        blocks = conditional(found, with_kappa=False)
        return whitening(model, found, blocks, respond(found, lambda: blocks))

    return build_model(problem, whiten)


def numpyro_samples(fit: Fit, n: int = 200, *, seed: int = 0) -> dict[str, np.ndarray]:
    """Draws of the latent sites of `numpyro_model(fit)`, as NumPyro's `Predictive` takes them.

    After the optimiser the parameters are its estimates. Halo is left out: `general` and `doubt` are 0.
    """
    problem, state = fit._problem(backend="nuts"), fit._predictor
    chosen, scores = fit._joint_draws(n, seed)
    sites = _model_of(fit, problem).sites_of(np.moveaxis(parameters_for(problem, state)[chosen], 0, 1))
    found = {name: np.asarray(values) for name, values in sites.items()}
    found = {
        name: np.moveaxis(values, 1, 0) if slot.size else values
        for (name, values), slot in zip(found.items(), problem.density.slots, strict=True)
    }
    if problem.density.slot(SCORES, LOADING):
        found |= dict.fromkeys(("general", "doubt"), np.zeros(scores.shape[:2]))
    return found | {"raw_score": scores}


def compare_fits(
    fits: Mapping[str, Fit], *, method: str = "held-out", folds: int = 5, seed: int = 0
) -> pd.DataFrame:
    """Rank fits of the same comparisons by how well they predict comparisons that they have not seen.

    Args:
        fits: By the names that the table should show.
        method: "held-out" refits in folds with the optimiser, and scores the features that all fits kept.
            "loo" is ArviZ's importance-sampled leave-one-out, for NUTS fits of the same features.
        folds: For "held-out".
        seed: Seeds the folds.

    Returns:
        Best first: `elpd`, the summed log probability, with its `se`; and the `difference` from the best,
        with the standard error `difference_se` of that paired difference.
    """
    if method not in ("held-out", "loo"):
        raise InputError(f"method must be 'held-out' or 'loo', not {method!r}.")
    if len(fits) < 2:
        raise InputError("Give at least two fits, as {name: fit}.")
    first, *others = fits.values()
    shared = [name for name in first.scores if all(name in other.scores for other in others)]
    columns = ["first", "second", *shared]
    if not shared or not all(other.verdicts[columns].equals(first.verdicts[columns]) for other in others):
        raise InputError("The fits must be of the same comparisons, and have a kept feature in common.")
    fold = folds_of(first, folds, seed)
    pointwise = pd.DataFrame(
        {
            name: _loo(fit, shared) if method == "loo" else _held_out(fit, shared, fold)
            for name, fit in fits.items()
        }
    )
    behind = pointwise.sub(pointwise[pointwise.sum().idxmax()], axis="index")
    root = np.sqrt(len(pointwise))
    table = {
        "elpd": pointwise.sum(),
        "se": root * pointwise.std(),
        "difference": behind.sum(),
        "difference_se": root * behind.std(),
    }
    return pd.DataFrame(table).sort_values("elpd", ascending=False).rename_axis("fit")


def _held_out(fit: Fit, features: list[str], fold: np.ndarray) -> np.ndarray:
    """A fit that does not account for silence predicts it by each feature's citation rate."""
    data = fit._tables
    cited, first = out_of_fold(fit, fit._problem(backend="mle", priors=None), fold)
    cited = np.where(np.isnan(cited), fit._predictor.citation_rate, cited)
    chance = np.where(data.citable, np.where(data.signs, cited, 1 - cited), 1) * np.select(
        [data.signs > 0, data.signs < 0], [first, 1 - first], 1
    )
    return np.log(chance[:, data.features.isin(features)].clip(1e-12)).sum(axis=1)


def _loo(fit: Fit, features: list[str]) -> np.ndarray:
    from featurechoice.inference.nuts.mixing import import_arviz

    if fit.posterior is None or list(fit.scores) != features or fit.options.winner_only:
        raise InputError(
            '"loo" needs NUTS fits that kept the same features and account for silence. Use "held-out".'
        )
    found = import_arviz().loo(fit.posterior, pointwise=True, var_name=VERDICTS)
    return np.asarray(found.loo_i if hasattr(found, "loo_i") else found.elpd_i)

"""An exact change of variables, built from the optimiser's fit, under which the posterior is nearly round.

A feature's spread, its gamma and its scores can only move together, which stalls NUTS in both the centred
and the non-centred form. Here one coordinate makes that whole move, and each score's remaining noise
narrows with the spread as far as its prior, not its data, holds it. Only the speed depends on the fit.
"""

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np

from featurechoice.inference.intervals import Uncertainty
from featurechoice.inference.mle import Estimate
from featurechoice.inference.problem import Problem
from featurechoice.model.bayes import ChoiceModel
from featurechoice.model.likelihood import Array

Transform = Callable[[Array], tuple[dict[str, Array], Array]]


def whitening(
    problem: Problem, model: ChoiceModel, estimate: Estimate, errors: Uncertainty
) -> tuple[Transform, int]:
    """A map from near-standard normals to the model's sites and its log Jacobian, and how many it takes."""
    prior, index, curvature = estimate.prior, errors.index, estimate.curvature
    count, (items, features) = len(errors.covariance), curvature.residual.shape
    learned, first_prior = model.ridge is None, len(index) - len(prior.terms)
    centre, owner, with_spread = np.zeros(count), np.zeros(count, int), np.zeros(count)
    for flat, matrix in (
        (centre, estimate.parameters.coefficients),
        (owner, np.broadcast_to(np.arange(features), index.shape)),
        (with_spread, errors.stretch[1] * ~prior.shared),
    ):
        flat[index[index >= 0]] = matrix[index >= 0]
    root = np.linalg.cholesky(errors.covariance)
    residual, variance = problem.graph.centre(curvature.residual), errors.own_variance
    held = np.clip(variance * curvature.precision, 0, 1)  # the prior's share of each score's precision
    following = errors.following.copy()
    following[first_prior:] -= prior.terms
    stretch = errors.stretch[0] - np.einsum("ank,ak->nk", prior.terms, errors.stretch[1][first_prior:])
    stretch -= 2 * held * residual
    found = estimate.parameters.log_spread
    log_spread = np.log(curvature.precision[0]) / -2 if found is None else found[0]
    groups = len(problem.graph.members)

    def transform(z: Array) -> tuple[dict[str, Array], Array]:
        noise, moved = z[: items * features].reshape(items, features), root @ z[items * features :][:count]
        step = errors.log_spread_se * z[-features:] if learned else jnp.zeros(features)
        growth = jnp.expm1(step)
        flat = centre + moved + with_spread * growth[owner]
        narrowing = 1 / (1 - held + held * jnp.exp(-2 * step))
        sd = jnp.sqrt(variance * narrowing)
        shift_gain = jnp.exp(log_spread + step) / jnp.sqrt(jnp.mean(sd**2, axis=0))
        carried = stretch * growth + jnp.sum(following * model.matrix(moved)[:, None], axis=0)
        raw = jnp.sum(prior.terms * model.matrix(flat)[first_prior:, None], axis=0)
        raw += residual * narrowing + carried * jnp.sqrt(narrowing)
        raw += sd * noise + (shift_gain - 1) * model.shift(sd * noise)
        sites = {"coefficient": flat, "raw_score": raw}
        if learned:
            sites["spread"] = jnp.exp(log_spread + step)
        return sites, jnp.sum(jnp.log(narrowing)) / 2 + groups * jnp.sum(jnp.log(shift_gain)) + jnp.sum(step)

    return transform, items * features + count + features * learned

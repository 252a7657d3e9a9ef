"""An exact change of variables, built from the optimiser's fit, under which the posterior is nearly round.

A feature's spread, its gamma and its scores can only move together, which stalls NUTS in both the centred and
the non-centred form. Here the parameters follow their Laplace covariance, and each standardised score's place
and width follow the parameters as they do at the optimum. Every step is triangular, so the Jacobian is a
product of scales. Only the speed depends on the fit.
"""

import jax.numpy as jnp
import numpy as np

from featurechoice.inference.laplace.conditional import Conditional
from featurechoice.inference.laplace.response import Response
from featurechoice.inference.optimise.grid import STEP
from featurechoice.inference.optimise.search import Estimate
from featurechoice.model.bayes import ChoiceModel, Whitening
from featurechoice.model.numerics import Array
from featurechoice.model.priors import LOADING, LOG_SPREAD, SCORES


def whitening(model: ChoiceModel, estimate: Estimate, blocks: Conditional, response: Response) -> Whitening:
    problem, prior, real = estimate.problem, estimate.prior, estimate.surface.real
    (size, features), count = estimate.mean.shape, len(response.covariance)
    root, covariance = np.linalg.cholesky(response.covariance), response.by_feature
    spread_row, readings = problem.row(SCORES, LOG_SPREAD), estimate.value.beliefs.readings
    follows, widens = (
        response.mean,
        np.zeros(response.mean.shape) if response.log_sd is None else response.log_sd,
    )
    general = problem.density.slot(SCORES, LOADING) is not None
    if readings is None:
        unit = prior.spread
        place, width, follows = estimate.mean / unit, np.sqrt(blocks.variance) / unit, follows / unit
        if spread_row is not None:
            follows, widens = follows.copy(), widens.copy()
            follows[spread_row] -= place
            widens[spread_row] -= 1
    else:
        place, variance = real(readings.mean), real(readings.variance) + STEP**2 / 12
        centre, sd = readings.impression_mean[:size], np.sqrt(readings.impression_variance[:size] + 1e-3)
        with_general = real(readings.covariance) / sd
        width = np.sqrt(np.maximum(variance - with_general**2, variance / 10))
    if spread_row is not None:  # gamma falls in proportion to the spread, not to its logarithm
        with_spread = (
            covariance[:, spread_row] / covariance[:, spread_row, [spread_row]]
        ).T * ~problem.priors.shared
        with_spread *= np.array([[row.vague] for row in problem.rows])
    groups = int(model.components.max()) + 1

    def transform(white: Array) -> tuple[dict[str, Array], Array]:
        moved = jnp.append(root @ white[:count], 0.0)[response.index]
        noise, rest = (
            white[count : count + size * features].reshape(size, features),
            white[count + size * features :],
        )
        parameters, log_jacobian = estimate.parameters + moved, jnp.zeros(())
        if spread_row is not None:
            parameters += with_spread * (jnp.expm1(moved[spread_row]) - moved[spread_row])
            log_jacobian += jnp.sum(parameters[spread_row])
        sites, now = model.sites_of(parameters), problem.density.prior(parameters, problem.texts)
        unit = now.spread if readings is None else now.total_spread
        log_sd = np.log(width) + jnp.tanh(jnp.sum(widens * moved[:, None], axis=0))
        raw = jnp.exp(log_sd) * noise
        # Only the prior holds a component's mean.
        gain = now.spread / unit / jnp.sqrt(jnp.mean(jnp.exp(2 * log_sd), axis=0))
        raw += (gain - 1) * (raw - model.centred(raw)) + place + jnp.sum(follows * moved[:, None], axis=0)
        if general:
            sites["general"] = centre[:, 0] + sd[:, 0] * rest[:size]
            sites["doubt"] = estimate.texts[0] + np.exp(estimate.texts[1]) * rest[size:]
            raw += with_general * rest[:size, None]
        log_jacobian += jnp.sum(log_sd) + size * jnp.sum(jnp.log(unit)) + groups * jnp.sum(jnp.log(gain))
        return sites | {"raw_score": unit * raw}, log_jacobian

    return Whitening(transform, count + size * features + 2 * size * general)

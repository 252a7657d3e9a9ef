"""The posterior backend: NUTS on the NumPyro model, returned as summaries and labelled ArviZ data."""

from typing import Any

import numpy as np
import xarray
from numpyro.infer.util import log_density

from featurechoice.analysis.result import Fit
from featurechoice.inference import tables
from featurechoice.inference.chains import run_chains
from featurechoice.inference.design.terms import POSITION
from featurechoice.inference.intervals import Uncertainty, flat_index
from featurechoice.inference.mixing import about_the_chains, mixing, prior_sensitivity
from featurechoice.inference.mle import Estimate
from featurechoice.inference.problem import Problem, problem_of
from featurechoice.inference.tables import Inferred, Summary
from featurechoice.inference.whitening import whitening
from featurechoice.model.bayes import ChoiceModel
from featurechoice.model.likelihood import Array
from featurechoice.runs.saved_fit import import_arviz

_PREDICTIVE_DRAWS = 100


def numpyro_model(fit: Fit) -> ChoiceModel:
    """The NumPyro model of a fit's kept features, covariates and ratings, to sample or to extend yourself."""
    return build_model(problem_of(fit, backend="nuts"))


def build_model(problem: Problem) -> ChoiceModel:
    """The problem's NumPyro model."""
    cells, prior, free = problem.arrays()
    index = flat_index(free, prior.shared)
    names = {
        index[row, k]: f"{term.channel}:{term.name}" + ("" if term.shared else f":{feature}")
        for row, term in enumerate(problem.terms)
        for k, feature in enumerate(problem.features)
    }
    return ChoiceModel(
        items=list(problem.items),
        features=list(problem.features),
        coefficient_names=[names[slot] for slot in range(index.max() + 1)],
        cells=cells,
        prior=prior,
        index=index,
        components=problem.graph.components,
        ridge=problem.options.fixed_ridge,
        function=problem.function,
        priors=problem.options.priors or {},
    )


def sample(problem: Problem, estimate: Estimate, errors: Uncertainty) -> Inferred:
    """Sample in the coordinates that the optimiser's fit suggests."""
    model = build_model(problem)
    transform, size = whitening(problem, model, estimate, errors)

    def potential(z: Array) -> Array:
        sites, log_jacobian = transform(z)
        return -log_density(model, (), {}, sites)[0] - log_jacobian

    def record(z: Array) -> dict[str, Array]:
        trace = log_density(model, (), {}, transform(z)[0])[1]
        values = {name: trace[name]["value"] for name in ("score", "coefficient", "spread") if name in trace}
        if "spread" in values:
            values["log_prior"] = model.spread_prior.log_prob(values["spread"])
        return values | {"verdicts": trace["verdicts"]["fn"].log_factor}

    draws, statistics = run_chains(potential, record, size, problem.verdicts.size, problem.options)
    chains = draws["score"].shape[:2]
    sampled = [
        draws[name].reshape(*chains, -1) for name in ("score", "coefficient", "spread") if name in draws
    ]
    diagnostics = mixing(np.concatenate(sampled, axis=2), int(statistics["diverging"].sum()))
    pooled = {name: values.reshape(np.prod(chains), *values.shape[2:]) for name, values in draws.items()}
    diagnostics["prior_sensitivity"] = (
        prior_sensitivity(pooled["spread"], pooled["log_prior"], problem.features)
        if "spread" in draws
        else {}
    )
    coefficients = np.pad(pooled["coefficient"], ((0, 0), (0, 1)))[:, model.index]
    thinned = slice(None, None, max(len(coefficients) // _PREDICTIVE_DRAWS, 1))
    scores = pooled["score"][thinned].astype(float)
    if (doubt := problem.distrusted(estimate.curvature.residual)).any():
        belief = np.random.default_rng(problem.options.seed).standard_normal((*chains, 1, 1))
        draws["score"] += (belief - 1) * doubt
    return Inferred(
        scores=Summary.of_draws(draws["score"].reshape(-1, *doubt.shape)),
        coefficients=Summary.of_draws(coefficients),
        free=estimate.free,
        predictor=tables.predictor(problem, estimate.free, scores, coefficients[thinned], None),
        caveats=list(about_the_chains(diagnostics)),
        diagnostics=diagnostics,
        posterior=_arviz_data(problem, model, draws, statistics),
    )


def _arviz_data(
    problem: Problem, model: ChoiceModel, draws: dict[str, np.ndarray], statistics: dict[str, np.ndarray]
) -> Any:
    """`gamma` and a shared `position` get variables of their own; other terms stay in `coefficient`."""
    lead, index = ("chain", "draw"), model.index
    scale = np.ones(len(model.coefficient_names))
    scale[index[index >= 0]] = [problem.terms[row].scale for row in np.nonzero(index >= 0)[0]]
    flat, names = draws["coefficient"] / scale, np.array(model.coefficient_names, dtype=object)
    variables: dict[str, tuple] = {"score": ((*lead, "item", "feature"), draws["score"])}
    coords = dict(zip(lead, map(np.arange, flat.shape[:2]), strict=True))
    labels = {"item": model.items, "feature": model.features}
    rest = names != f"winner:{POSITION}"
    if "spread" in draws:
        variables["spread"] = ((*lead, "feature"), draws["spread"])
    if not rest.all():
        variables[POSITION] = (lead, flat[:, :, rest.argmin()])
    if (index[0] >= 0).all():
        variables["gamma"], rest[index[0]] = ((*lead, "feature"), flat[:, :, index[0]]), False
    if rest.any():
        variables["coefficient"], labels["term"] = ((*lead, "term"), flat[:, :, rest]), list(names[rest])
    comparisons = {"comparison": np.arange(len(problem.verdicts))}
    groups = {
        "posterior": xarray.Dataset(variables, coords | labels),
        "sample_stats": xarray.Dataset({name: (lead, values) for name, values in statistics.items()}, coords),
        "log_likelihood": xarray.Dataset(
            {"verdicts": ((*lead, "comparison"), draws["verdicts"])}, coords | comparisons
        ),
    }
    arviz = import_arviz()
    return (
        arviz.InferenceData(**groups)
        if arviz.__version__.startswith("0.")
        else xarray.DataTree.from_dict(groups)
    )

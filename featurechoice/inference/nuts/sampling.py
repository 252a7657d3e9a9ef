"""The posterior backend: NUTS on the NumPyro model, returned as summaries and labelled ArviZ data."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray
from numpyro.infer.util import log_density

from featurechoice.inference.design.problem import Problem
from featurechoice.inference.devices import padded_width, widened
from featurechoice.inference.laplace.conditional import Conditional
from featurechoice.inference.laplace.intervals import optimised, predictor
from featurechoice.inference.laplace.response import Response
from featurechoice.inference.nuts.chains import run_chains
from featurechoice.inference.nuts.mixing import about_the_chains, import_arviz, mixing, prior_sensitivity
from featurechoice.inference.nuts.whitening import whitening
from featurechoice.inference.optimise.search import Estimate
from featurechoice.inference.posterior import Inferred, Summary
from featurechoice.model.bayes import ChoiceModel, Whitening
from featurechoice.model.channels.citation import GAMMA
from featurechoice.model.channels.winner import POSITION
from featurechoice.model.numerics import Array
from featurechoice.model.priors import LOADING, LOG_SPREAD, SCORES

_PREDICTIVE_DRAWS = 200


def build_model(problem: Problem, whiten: Callable[[ChoiceModel], Whitening]) -> ChoiceModel:
    """The problem's NumPyro model."""
    pairs, width = problem.pairs, padded_width(len(problem.tables.features))
    return ChoiceModel(
        items=list(problem.tables.ids),
        features=list(problem.tables.features),
        density=problem.density,
        priors=problem.priors,
        own_priors=problem.options.priors or {},
        pairs=pairs,
        padded=pairs._replace(seen=tuple(widened(seen, len(pairs.first), width) for seen in pairs.seen)),
        readings=tuple(zip(problem.readings, problem.read, strict=True)),
        texts=problem.texts,
        components=problem.tables.components,
        whiten=whiten,
    )


def sample(estimate: Estimate, blocks: Conditional, response: Response) -> Inferred:
    """Sample in the coordinates that the optimiser's fit suggests."""
    problem = estimate.problem
    model = build_model(problem, lambda model: whitening(model, estimate, blocks, response))
    transform, size = model.whitening

    def potential(white: Array) -> Array:
        sites, log_jacobian = transform(white)
        return -log_density(model, (), {}, sites)[0] - log_jacobian

    def record(white: Array) -> dict[str, Array]:
        trace = log_density(model, (), {}, transform(white)[0])[1]
        values = {
            name: trace[name]["value"] for name in ("score", "level", "parameters", "spread") if name in trace
        }
        if "spread" in values:
            values["log_prior"] = model.spread_prior.log_prob(values["spread"])
        return values | {
            f"site:{site}": trace[site]["fn"].log_prob(trace[site]["value"]) for site in problem.density.sites
        }

    draws, statistics = run_chains(potential, record, size, problem.tables.verdicts.size, problem.options)
    chains = draws["score"].shape[:2]
    if (row := problem.row(SCORES, LOADING)) is not None:  # reversing all loadings changes nothing
        loadings = draws["parameters"][:, :, row]
        loadings *= np.where(loadings @ estimate.parameters[row] < 0, -1, 1)[:, :, None]
    places, first = np.unique(response.index, return_index=True)
    distinct = draws["parameters"].reshape(*chains, -1)[:, :, first[places >= 0]]
    sampled = np.concatenate([draws["score"].reshape(*chains, -1), distinct], axis=2)
    diagnostics = mixing(sampled, int(statistics["diverging"].sum()))
    pooled = {name: values.reshape(np.prod(chains), *values.shape[2:]) for name, values in draws.items()}
    features = problem.tables.features
    diagnostics["prior_sensitivity"] = (
        prior_sensitivity(pooled["spread"], pooled["log_prior"], features) if "spread" in draws else {}
    )
    thinned = slice(None, None, max(len(pooled["score"]) // _PREDICTIVE_DRAWS, 1))
    away = pooled["parameters"] - pooled["parameters"].mean(axis=0)
    # Which ratings are contradicted, and how much error is shared, are the optimiser's findings.
    quick = optimised(estimate, blocks, response)
    return Inferred(
        scores=Summary.of_draws(pooled["score"]),
        levels=Summary.of_draws(pooled["level"]) if "level" in pooled else None,
        contradicted=quick.contradicted,
        parameters=Summary.of_draws(pooled["parameters"]),
        informed=response.informed,
        predictor=predictor(
            problem,
            pooled["score"][thinned],
            pooled["parameters"][thinned].astype(float),
            np.zeros(quick.contradicted.shape),
            np.einsum("dak,dbk->kab", away, away) / len(away),
            quick.predictor.shared,
        ),
        caveats=tuple(about_the_chains(diagnostics)),
        diagnostics=diagnostics,
        posterior=_arviz_data(problem, response.informed, draws, statistics),
    )


def _arviz_data(
    problem: Problem, informed: np.ndarray, draws: dict[str, np.ndarray], statistics: dict[str, np.ndarray]
) -> Any:
    """`spread`, `gamma` and a shared `position` get variables of their own; other terms stay in
    `coefficient`."""
    lead, features, values = (
        ("chain", "draw"),
        list(problem.tables.features),
        draws["parameters"] / problem.scales,
    )
    variables: dict[str, tuple] = {
        n: ((*lead, "item", "feature"), draws[n]) for n in ("score", "level") if n in draws
    }
    rest: dict[str, np.ndarray] = {}
    for at, row in enumerate(problem.rows):
        if (row.owner, row.label) == (SCORES, LOG_SPREAD):
            variables["spread"] = ((*lead, "feature"), draws["spread"])
        elif (row.owner, row.label, row.shared) == ("winner", POSITION, True):
            variables[POSITION] = (lead, values[:, :, at, 0])
        elif (row.owner, row.label) == ("citation", GAMMA) and informed[at].all():
            variables[GAMMA] = ((*lead, "feature"), values[:, :, at])
        else:
            names = [row.key] if row.shared else [f"{row.key}:{feature}" for feature in features]
            rest |= {name: values[:, :, at, k] for k, name in enumerate(names) if informed[at, k]}
    coords = dict(zip(lead, map(np.arange, values.shape[:2]), strict=True))
    labels = {"item": list(problem.tables.ids), "feature": features}
    if rest:
        variables["coefficient"], labels["term"] = (
            ((*lead, "term"), np.stack(list(rest.values()), axis=2)),
            list(rest),
        )
    comparisons = {"comparison": np.arange(len(problem.tables.verdicts))}
    groups = {
        "posterior": xarray.Dataset(variables, coords | labels),
        "sample_stats": xarray.Dataset({name: (lead, found) for name, found in statistics.items()}, coords),
        "log_likelihood": xarray.Dataset(
            {site: ((*lead, "comparison"), draws[f"site:{site}"]) for site in problem.density.sites},
            coords | comparisons,
        ),
        "observed_data": xarray.Dataset(
            {"verdicts": (("comparison", "feature"), problem.tables.verdicts)},
            comparisons | {"feature": features},
        ),
    }
    arviz = import_arviz()
    return (
        arviz.InferenceData(**groups)
        if arviz.__version__.startswith("0.")
        else xarray.DataTree.from_dict(groups)
    )

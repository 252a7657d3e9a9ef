"""What a fit must tell its user: each message gives the cause and the cure."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from featurechoice.data.ratings import rating_columns
from featurechoice.errors import ConvergenceWarning, FeatureChoiceWarning, InputError, IntervalWarning, listed
from featurechoice.inference.design.tables import Tables
from featurechoice.inference.laplace.conditional import Conditional
from featurechoice.inference.optimise.search import Estimate

_SOLVER_ERROR = 0.05
_WIDE_SPREAD = 4.0
_FEW_ITEMS = 30
_SQUARED_BIAS = 0.1  # in error variances; low, because gamma follows the scores and adds to it
_USE_NUTS = "Check them with backend nuts."
NOTHING_KEPT = FeatureChoiceWarning(
    "No feature passed the screen, so there are no scores. The table of features gives each reason. "
    "Add comparisons, or keep features with keep or keep_all."
)


def about_the_data(data: Tables, ratings: pd.DataFrame | None) -> Iterator[Warning]:
    """Input that could not be used, and groups that cannot be compared."""
    if data.features.empty:
        return
    if (groups := len(data.graph.members)) > 1 and not data.linked and not _by_prompt(data):
        yield FeatureChoiceWarning(
            f"The items form {groups} unlinked groups, which are not comparable with each other: scores are "
            "centred within each group. Compare items across groups to put them on one scale."
        )
    if data.items is not None and len(unseen := pd.Index(data.items["id"]).difference(data.ids)):
        yield FeatureChoiceWarning(
            f"Never compared or rated, so not scored: {listed(unseen)}. Add comparisons with them."
        )
    if ratings is None:
        return
    if not data.ids[: data.graph.size].isin(ratings["id"]).any():
        raise InputError(f"None of the ratings' ids ({listed(ratings['id'])}) is in the comparisons.")
    if data.options.preset == "paper":
        yield FeatureChoiceWarning(
            "The paper's model has no ratings, so these were not used. Leave out the preset to use them."
        )
    if len(unused := pd.Index(rating_columns(ratings)).difference(data.features)):
        yield FeatureChoiceWarning(
            f"The ratings of {listed(unused)} were not used: no feature has that name. Rename them."
        )


def _by_prompt(data: Tables) -> bool:
    """Whether answers are compared only with others to the same prompt, as they should be."""
    if data.items is None or "prompt" not in data.items:
        return False
    prompt = data.items.set_index("id")["prompt"].reindex(data.ids).to_numpy()
    return bool((prompt[data.graph.first] == prompt[data.graph.second]).all())


def require_finite_scores(data: Tables) -> None:
    """Without a ridge, scores exist only if a chain of wins leads from each item to each other."""
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    graph = data.graph
    for feature, signs in zip(data.features, data.signs.T, strict=True):
        ends = np.where(signs > 0, [graph.first, graph.second], [graph.second, graph.first])[:, signs != 0]
        wins = sparse.coo_array((np.ones(ends.shape[1]), tuple(ends)), (graph.size,) * 2)
        count, labels = connected_components(wins, connection="strong")
        if count > len(graph.members):
            open_ended = np.setdiff1d(
                labels, np.intersect1d(*labels[ends[:, labels[ends[0]] != labels[ends[1]]]])
            )
            item = data.ids[labels == min(open_ended, key=np.bincount(labels).__getitem__)][0]
            raise InputError(
                f"Without a ridge the scores of {feature!r} are infinite or undefined: {item!r}, alone "
                "or in a group, never wins or never loses against the rest. Use a ridge above 0, or auto."
            )


def about_convergence(estimate: Estimate) -> Iterator[Warning]:
    """An optimiser that stopped short."""
    if not estimate.converged:
        yield ConvergenceWarning(
            f"The fit DID NOT CONVERGE: after {estimate.iterations} iterations a slope of "
            f"{estimate.largest_slope:.2g} standard errors remains, so scores and intervals may be wrong. "
            "Raise max_iterations, use a larger ridge or auto, or try the other optimizer."
        )


def about_intervals(estimate: Estimate, blocks: Conditional) -> Iterator[Warning]:
    """The settings in which the optimiser's intervals fall short in simulation, or differ from NUTS."""
    if blocks.solver_error > _SOLVER_ERROR:
        yield IntervalWarning(
            f"Standard errors on this large graph are approximate, and {blocks.solver_error:.0%} off "
            "at a spot check. The approximation suits random pairs; add some, or use a larger ridge."
        )
    problem, data, ridge = estimate.problem, estimate.problem.tables, estimate.problem.options.fixed_ridge
    if data.linked:  # these intervals follow each score's own skew
        return
    variance = data.centre(estimate.mean - problem.term_matrix @ estimate.parameters).var(axis=0)
    if ridge is None:
        spread = np.sqrt(variance + blocks.variance.mean(axis=0))
        if len(data.ids) < _FEW_ITEMS:
            yield IntervalWarning(
                f"{len(data.ids)} items say little about each feature's spread, so the intervals are "
                f"rough. {_USE_NUTS}"
            )
        elif len(wide := data.features[spread > _WIDE_SPREAD]):
            yield IntervalWarning(
                f"The judge is so consistent on {listed(wide)} that the scores' errors are skewed, and these "
                f"symmetric intervals may be too narrow. {_USE_NUTS}"
            )
        return
    shrinkage = (blocks.precision * blocks.variance).mean(axis=0)
    sparse_data = np.quantile(blocks.diagonal, 0.1, axis=0) < 5
    # The scores' variance over the one that the ridge assumes.
    misfit = np.maximum(ridge * variance, 1e-9) / np.maximum(1 - shrinkage, 1e-9)
    unsupported = sparse_data & (problem.options.sandwich | (np.abs(np.log(misfit)) >= 0.3))
    squeezed = shrinkage * (misfit - 1) > _SQUARED_BIAS
    if len(doubtful := data.features[unsupported | squeezed]):
        yield IntervalWarning(
            f"With a fixed ridge of {ridge:g} on these comparisons, the intervals of "
            f"{listed(doubtful)} may cover much less than 95%. Use ridge auto with Laplace errors, "
            "or backend nuts."
        )

"""How far a feature's ratings can be trusted, as columns of the table of features."""

import numpy as np

from featurechoice.inference.design.problem import Problem
from featurechoice.inference.design.tables import Tables
from featurechoice.model.channels.citation import SILENCE
from featurechoice.model.channels.rating import ERROR, LEAST_ERROR, NOISE


def rating_gaps(data: Tables) -> np.ndarray:
    """Per comparison and feature, the first text's mean rating less the second's, in standard deviations."""
    assert data.ratings is not None
    means = data.ratings.reindex(columns=data.features).astype(float).groupby(data.ratings["id"]).mean()
    table = (means / means.std().where(means.std() > 0)).reindex(data.ids[: data.graph.size]).to_numpy()
    return table[data.graph.first] - table[data.graph.second]


def rating_figures(problem: Problem, parameters: np.ndarray) -> dict[str, np.ndarray]:
    """NaN for features without ratings. Without repeats, noise cannot be told from error that persists."""
    data, unknown = problem.tables, np.full(parameters.shape[1], np.nan)

    def value(owner: str, label: str) -> np.ndarray:
        return unknown if (row := problem.row(owner, label)) is None else parameters[row]

    if problem.row("rating", ERROR) is None:
        return {}
    lead = np.where(data.signs != 0, data.signs * rating_gaps(data), np.nan)
    higher, equal, lower = np.sum([lead > 0, lead == 0, lead < 0], axis=1)
    error, noise = (np.exp(2 * value("rating", name)) for name in (ERROR, NOISE))
    explained, lasting = 1 / (1 + LEAST_ERROR**2 + error + np.nan_to_num(noise)), error / (error + noise)
    figures = {
        "rating_agreement": (higher + equal / 2)
        / np.where(higher + equal + lower, higher + equal + lower, np.nan),
        "rating_weight": explained,
        "rating_noise": (1 - explained) * (1 - lasting),
        "rating_error": (1 - explained) * lasting,
        "citation_weight": np.exp(value("citation", SILENCE)),
    }
    return {name: np.where(data.rated, figure, np.nan) for name, figure in figures.items()}

"""Posterior predictive checks: do verdicts simulated from a fit look like the judge's?"""

import numpy as np
import pandas as pd

from featurechoice.analysis.prediction import VERDICTS, drawn_verdicts, pair_chances, parameters_for
from featurechoice.analysis.result import Fit
from featurechoice.errors import InputError
from featurechoice.inference.design.tables import Tables


def replicated(fit: Fit, n: int, seed: int) -> tuple[pd.Series, pd.DataFrame]:
    """The statistics of the fitted verdicts, and of `n` tables drawn for the same pairs."""
    problem, state, rng = fit._problem(), fit._predictor, np.random.default_rng([seed, 1])
    if VERDICTS not in problem.density.sites:
        raise InputError("No channel of this fit observes the verdicts, so there is nothing to check.")
    data, parameters = problem.tables, parameters_for(problem, state)
    rows = []
    for draw, scores in zip(*fit._joint_draws(n, seed), strict=True):
        found = pair_chances(problem.density, problem.pairs, scores.astype(float), None, parameters[draw])
        unmodelled = np.isnan(found[VERDICTS][1]) & (data.signs == 0)
        rows.append(_statistics(np.where(unmodelled, 0, drawn_verdicts(found[VERDICTS], rng)), data))
    return pd.Series(_statistics(data.signs, data)), pd.DataFrame(rows)


def _statistics(signs: np.ndarray, data: Tables) -> dict[str, float]:
    """Each is aimed at one assumption: independent cells, and citations that depend on the scores alone."""
    graph, cited = data.graph, (signs != 0) & data.citable
    per_comparison = cited.sum(axis=1)[data.citable.any(axis=1)]
    ends = abs(graph.incidence.T)
    asked, wins, citations = (
        ends @ data.citable.astype(float),
        graph.incidence.T @ signs,
        ends @ np.abs(signs).astype(float),
    )
    found = {
        "Share won by the first text": np.sum(signs > 0) / max(np.sum(signs != 0), 1),
        "Texts that win all or none": np.sum((citations > 1) & (np.abs(wins) == citations))
        / max(np.sum(citations > 1), 1),
    }
    if len(per_comparison):
        rate = np.where(asked > 0, ends @ cited.astype(float) / np.maximum(asked, 1), np.nan)[
            :, asked.any(axis=0)
        ]
        found |= {
            "Citations per comparison, mean": per_comparison.mean(),
            "Citations per comparison, sd": per_comparison.std(),
            "Citation rate, sd between texts": np.nanstd(rate, axis=0).mean(),
        }
    return found

"""Which features to keep: do items differ beyond chance, and are the scores reliable enough to use?"""

import numpy as np
import pandas as pd
from scipy import special

from featurechoice.errors import InputError
from featurechoice.inference.options import FitOptions
from featurechoice.inference.problem import Problem

FALSE_DISCOVERY_RATE = 0.05
NEVER_CITED = "Never cited."
_NEAR_COPY = 0.9  # correlation, corrected for the scores' noise


def p_values(problem: Problem) -> np.ndarray:
    """Per feature, the chance of such consistent winners if every cited verdict were a coin flip.

    Only randomly chosen pairs count. Where a feature is rated, agreement with the ratings is a second
    test, and the smaller p-value is doubled.
    """
    graph, values = problem.graph, []
    edges = graph.distinct[1]
    for k, verdicts in enumerate((problem.signs * problem.random[:, None]).T):
        rows = np.flatnonzero(verdicts)
        wins = verdicts[rows] - verdicts[rows].sum() / max(len(rows), 1)  # less the position effect
        if not wins.any():
            values.append(1.0)
            continue
        first, second = graph.first[rows], graph.second[rows]
        p = _net_wins_p_value(wins, first, second, np.unique(edges[rows], return_inverse=True)[1])
        if problem.ratings is not None:
            agreement = np.nan_to_num(wins * (problem.ratings[first, k] - problem.ratings[second, k]))
            if agreement.any():
                p = 2 * min(p, 2 * special.ndtr(-abs(agreement.sum()) / np.linalg.norm(agreement)))
        values.append(np.clip(p, 2.0 ** (1 - len(rows)), 1))
    return np.array(values)


def _net_wins_p_value(wins: np.ndarray, first: np.ndarray, second: np.ndarray, edge: np.ndarray) -> float:
    """The sign-flip test of the items' standardised squared net wins.

    The statistic is a quadratic form in the signs, so its first three moments under flipping have closed
    forms, and a chi-square is matched to them. Leaving out the graph's triangles only makes it cautious.
    """
    ends, squares = np.r_[first, second], wins**2
    degree = np.bincount(ends, np.tile(squares, 2))
    weight = np.divide(1, degree, out=np.zeros_like(degree), where=degree > 0)
    items = np.count_nonzero(degree)
    excess = weight @ np.bincount(ends, np.r_[wins, -wins]) ** 2 - items
    own = squares * (weight[first] + weight[second])
    link = squares * np.bincount(edge, squares)[edge] * weight[first] * weight[second]
    second_trace = items + 2 * link.sum() - own @ own
    third_trace = items + 6 * link.sum() - 3 * (own @ own + 2 * own @ link) + 2 * np.sum(own**3)
    if second_trace < 1e-9:
        return 1.0
    freedom = second_trace**3 / max(third_trace, 1e-3) ** 2
    return float(special.chdtrc(freedom, max(freedom + excess * np.sqrt(freedom / second_trace), 0)))


def screen(features: pd.DataFrame, options: FitOptions) -> pd.DataFrame:
    """The table with `kept` and `reason`."""
    if unknown := [name for name in options.keep if name not in features.index]:
        raise InputError(
            f"Cannot keep {unknown[0]!r}: the features are {', '.join(map(repr, features.index))}."
        )
    cited = features["citations"] > 0
    faults = _paper_faults(features, options) if options.preset == "paper" else _faults(features, options)
    faults = pd.Series(faults, index=features.index).where(cited, NEVER_CITED)
    asked = cited & (features.index.isin(options.keep) | options.keep_all)
    reason = faults.mask(asked & (faults != ""), "Kept on request. " + faults)
    return features.assign(kept=asked | (faults == ""), reason=reason)


def _faults(features: pd.DataFrame, options: FitOptions) -> list[str]:
    tested = np.sort(features.loc[features["citations"] > 0, "p_value"].to_numpy())
    passing = tested[tested <= FALSE_DISCOVERY_RATE * np.arange(1, len(tested) + 1) / len(tested)]
    limit = passing.max(initial=-1)  # Benjamini and Hochberg's

    def fault(p_value: float, reliability: float, citations: int) -> str:
        if p_value > limit:
            count = "1 citation" if citations == 1 else f"{citations} citations"
            return f"No evidence that items differ beyond chance (p = {p_value:.2g}, {count})."
        if not reliability >= options.min_reliability:
            return f"Items differ, but the scores are too noisy (reliability {reliability:.2f})."
        return ""

    return list(map(fault, features["p_value"], features["reliability"], features["citations"]))


def _paper_faults(features: pd.DataFrame, options: FitOptions) -> list[str]:
    def fault(kappa: float, rho: float) -> str:
        if not kappa <= options.max_kappa:
            return f"Poorly identified (kappa {kappa:.3g}, above {options.max_kappa:g})."
        return "" if rho > options.min_rho else f"Too noisy (rho {rho:.2f}, not above {options.min_rho:g})."

    return list(map(fault, features["kappa"], features["rho"]))


def near_copies(scores: pd.DataFrame, reliability: pd.Series, length: pd.Series | None) -> pd.Series:
    """Per feature, a sentence for each other feature, and for text length, that it all but repeats."""
    names = [repr(name) for name in scores.columns]
    values, noise = scores.to_numpy(), np.sqrt(reliability[scores.columns].clip(lower=0.5).to_numpy())
    if length is not None:
        values, noise, names = np.c_[values, length], np.r_[noise, 1], [*names, "text length"]
    with np.errstate(invalid="ignore", divide="ignore"):
        correlation = np.atleast_2d(np.corrcoef(values, rowvar=False))
    close = np.abs(correlation) > _NEAR_COPY * np.outer(noise, noise)
    np.fill_diagonal(close, False)
    flags = [
        " ".join(f"Near copy of {names[j]} (r = {correlation[k, j]:.2f})." for j in np.flatnonzero(close[k]))
        for k in range(scores.shape[1])
    ]
    return pd.Series(flags, index=scores.columns, dtype=str)

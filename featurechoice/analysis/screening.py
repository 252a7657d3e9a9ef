"""Which features to keep: do items differ beyond chance, and are the scores reliable enough to use?"""

import numpy as np
import pandas as pd
from scipy import special

from featurechoice.analysis.discoveries import FALSE_DISCOVERY_RATE, q_values
from featurechoice.analysis.group_screen import group_p_values
from featurechoice.analysis.rating_checks import rating_gaps
from featurechoice.errors import InputError
from featurechoice.inference.design.tables import Tables
from featurechoice.inference.options import FitOptions

NEVER_CITED, CUT = "Never cited.", "Cut"
_NEAR_COPY = 0.9  # correlation, corrected for the scores' noise
_ENOUGH_TO_TEST = 20  # citations of a rated feature; with fewer, its reliability alone decides
_LISTED_IN_ORDER = 0.95  # the share of citations won by one place that suggests the rows were sorted


def p_values(data: Tables) -> np.ndarray:
    """Per feature, the chance of such consistent winners if every cited verdict were a coin flip.

    Pairs that were chosen for earlier verdicts do not count. Where a feature is rated, agreement with the
    ratings is a second test, and the smaller p-value is doubled.
    """
    graph, values = data.graph, []
    edges, gaps = graph.distinct[1], rating_gaps(data) if data.rated.any() else None
    random = ~data.pairs.get("round", pd.Series("", data.pairs.index)).astype(str).str.startswith(
        "adaptive"
    ).to_numpy(bool)
    for k, verdicts in enumerate((data.signs * random[:, None]).T):
        rows = np.flatnonzero(verdicts)
        wins = verdicts[rows] - data.options.has_position * verdicts[rows].sum() / max(len(rows), 1)
        if not wins.any():
            values.append(1.0)
            continue
        p = _net_wins_p_value(
            wins, graph.first[rows], graph.second[rows], np.unique(edges[rows], return_inverse=True)[1]
        )
        if gaps is not None and (agreement := np.nan_to_num(wins * gaps[rows, k])).any():
            p = 2 * min(p, 2 * special.ndtr(-abs(agreement.sum()) / np.linalg.norm(agreement)))
        values.append(np.clip(p, 2.0 ** (1 - len(rows)), 1))
    return np.array(values, float)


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


def screen(features: pd.DataFrame, data: Tables, verdicts: pd.DataFrame) -> pd.DataFrame:
    """The table with `kept`, `reason` and `differs_by`. A feature that was not fitted has no
    `reliability`."""
    options, names = data.options, features.index
    for verb, given in (("keep", options.keep), ("drop", options.drop)):
        if unknown := [name for name in given if name not in names]:
            raise InputError(f"Cannot {verb} {unknown[0]!r}: the features are {', '.join(map(repr, names))}.")
    features = features.reindex(columns=features.columns.union(["kappa", "rho", "reliability"], sort=False))
    fitted, differs_by = features["reliability"].notna(), pd.Series("", names, str)
    faults = _paper_faults(features, options) if options.preset == "paper" else _faults(features, data)
    faults = pd.Series(faults, names, str).where(fitted, NEVER_CITED)
    asked = fitted & (names.isin(options.keep) | options.keep_all)
    kept, reason = asked | (faults == ""), faults.mask(asked & (faults != ""), "Kept on request. " + faults)
    if options.preset != "paper" and data.items is not None and (fitted & ~kept).any():
        groups = group_p_values(verdicts, data.items, position=options.has_position).reindex(names)
        rescued = fitted & ~kept & _discovered(groups["p_value"].where(features["citations"] > 0))
        differs_by = groups["column"].where(rescued, "").astype(str)
        kept |= rescued
        reason = reason.mask(
            rescued, "Kept because it differs by " + differs_by + ", though single texts' scores are noisy."
        )
    if options.max_features is not None:
        named = names.isin(options.keep)
        over = kept & ~named & ((kept & ~named).cumsum() > options.max_features - (kept & named).sum())
        kept, reason = (
            kept & ~over,
            reason.mask(over, f"{CUT} to keep the rubric to a size of {options.max_features}."),
        )
    return features.assign(
        kept=kept, reason=reason.mask(names.isin(options.drop), f"{CUT} on request."), differs_by=differs_by
    )


def _discovered(p_values: pd.Series) -> pd.Series:
    return q_values(p_values) <= FALSE_DISCOVERY_RATE


def _faults(features: pd.DataFrame, data: Tables) -> list[str]:
    citations, options = features["citations"], data.options
    # The test knows only of winners, so it cannot speak for other channels' evidence.
    untested = (data.rated | (options.channels is not None)) & (citations < _ENOUGH_TO_TEST)
    differ = _discovered(features["p_value"].where((citations > 0) & ~untested)) | untested
    lead = data.signs.sum(axis=0) / np.maximum(citations, 1)

    def fault(differs: bool, p_value: float, reliability: float, citations: int, lead: float) -> str:
        if differs and reliability >= options.min_reliability:
            return ""
        if options.has_position and citations >= 10 and (1 + abs(lead)) / 2 >= _LISTED_IN_ORDER:
            return (
                f"The {'first' if lead > 0 else 'second'} item wins {(1 + abs(lead)) / 2:.0%} of the time, "
                "which the position effect explains. If the rows list the winner in that place, and not the "
                "order shown, add --winner 0."
            )
        if differs:
            return f"Items differ, but the scores are too noisy (reliability {reliability:.2f})."
        count = "1 citation" if citations == 1 else f"{citations} citations"
        return f"No evidence that items differ beyond chance (p = {p_value:.2g}, {count})."

    return list(map(fault, differ, features["p_value"], features["reliability"], citations, lead))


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

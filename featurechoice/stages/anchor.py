"""Put new items on a fitted scale, from ratings or from comparisons with anchors. The fit is only read."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax

if TYPE_CHECKING:
    from featurechoice.analysis.result import Fit

_LEVELS = np.linspace(0.02, 0.98, 25)
_GRID = np.linspace(-5, 5, 401)  # in spreads
_RESIDUAL_SHARES = np.linspace(0.02, 1.2, 60)  # of a feature's spread, that a rating leaves unexplained
_LEAST_RATED = 4


def choose_anchors(fit: "Fit", count: int, among: Sequence[str]) -> list[str]:
    """Items that between them come close to every level of every feature, preferring well measured ones."""
    scores, variances, spreads = _moments(fit)
    rows = np.sort(fit.scores.index.get_indexer(among))
    rows = rows[:: -(-len(rows) // 2000)]
    levels = np.quantile(scores[rows], _LEVELS, axis=0)
    distance = np.sqrt((scores[rows, None] - levels) ** 2 + variances[rows, None] / 10) / spreads
    nearest, chosen = np.full(levels.shape, np.inf), list[int]()
    for _ in range(min(count, len(rows))):
        left = np.minimum(distance, nearest).sum(axis=(1, 2))
        left[chosen] = np.inf
        chosen.append(int(left.argmin()))
        nearest = np.minimum(nearest, distance[chosen[-1]])
    return list(fit.scores.index[rows[chosen]])


def scores_from_verdicts(fit: "Fit", verdicts: pd.DataFrame) -> pd.DataFrame:
    """Scores from winner-only comparisons of a new item with a fitted one, whose error is integrated out.

    Given the anchors, each new score has a posterior of one dimension, which a grid gives exactly.
    """
    import jax

    from featurechoice.model.likelihood import cell_log_probability
    from featurechoice.model.objective import gap_nodes

    verdicts = verdicts.dropna(subset=fit.scores.columns, how="all")
    side = np.where(verdicts["second"].isin(fit.scores.index), 1, -1)  # +1 where the new item came first
    item, items = pd.factorize(verdicts["first"].where(side > 0, verdicts["second"]))
    anchor, anchors = pd.factorize(verdicts["second"].where(side > 0, verdicts["first"]))
    scores, variances, spreads = _moments(fit)
    rows = fit.scores.index.get_indexer(anchors)
    signs = np.array([1.0, -1.0])
    results = np.empty((4, len(items), len(spreads)))
    for k, feature in enumerate(fit.scores.columns):
        grid, cells = _GRID * spreads[k], verdicts[feature].fillna(0).to_numpy()
        nodes, weights = gap_nodes(grid - scores[rows, k, None], variances[rows, k, None])
        with jax.enable_x64(True):
            gaps = signs[:, None, None, None] * nodes
            by_node = cell_log_probability(signs[:, None, None, None, None], gaps, 0, _position(fit, feature))
        table = logsumexp(np.asarray(by_node[1]), axis=2, b=weights)  # verdict, side, anchor, grid
        counts = np.zeros((len(items), *table.shape[:3]))
        np.add.at(counts, (item, (cells < 0) * 1, (side < 0) * 1, anchor), np.abs(cells))
        posterior = softmax(np.tensordot(counts, table, 3) - _GRID**2 / 2, axis=1)
        mean, below = posterior @ grid, posterior.cumsum(axis=1)
        se = np.sqrt(posterior @ grid**2 - mean**2)
        results[:, :, k] = mean, se, grid[(below < 0.025).sum(axis=1)], grid[(below < 0.975).sum(axis=1)]
    return _table(fit, items, results)


def scores_from_ratings(
    fit: "Fit",
    ratings: pd.DataFrame,
    reference: pd.DataFrame | None = None,
    groups: Mapping[str, int] | None = None,
) -> pd.DataFrame:
    """Scores from ratings, along the line that links the fitted items' ratings to their scores.

    The interval holds what a rating leaves unexplained and the error of the line. `reference` holds ratings
    of fitted items that the fit has not seen; without it, the fit's own are used. `groups` gives the
    component that a new item belongs with, where that is known. An item with no rating gets no row, and a
    single missing rating gives the average with the feature's whole spread.
    """
    from featurechoice.analysis.result import Z95

    seen = reference is None
    known = (fit.ratings if reference is None else reference).set_index("id")  # type: ignore[union-attr]
    known = known.reindex(index=fit.scores.index, columns=fit.scores.columns)
    new = ratings.set_index("id").dropna(how="all").reindex(columns=fit.scores.columns)
    group_means = known.groupby(fit.components).mean()
    centred = known - group_means.loc[fit.components].to_numpy()
    home = group_means.reindex(new.index.map(dict(groups or {}))).set_axis(new.index)
    offsets = new - home.fillna(known.mean())
    between_groups = (home.isna() * (known - centred).var(ddof=0)).to_numpy()
    scores, variances, spreads = _moments(fit)
    mean, variance = np.zeros(new.shape), np.tile(spreads**2, (len(new), 1))
    for k, feature in enumerate(fit.scores.columns):
        rated, x = centred[feature].notna().to_numpy(), centred[feature].dropna().to_numpy()
        if len(x) < _LEAST_RATED or x.std() < 1e-9:
            continue
        link = _line_of_fused if seen else _line_of_unseen
        line, covariance, residual = link(x, scores[rated, k], variances[rated, k], spreads[k])
        given = offsets[feature].notna().to_numpy()
        design = np.c_[np.ones(given.sum()), offsets[feature].dropna()]
        mean[given, k] = design @ line
        line_error = np.sum(design @ covariance * design, axis=1)
        variance[given, k] = residual + line_error + line[1] ** 2 * between_groups[given, k]
    se = np.sqrt(variance)
    return _table(fit, new.index, np.array([mean, se, mean - Z95 * se, mean + Z95 * se]))


def _line_of_fused(
    x: np.ndarray, scores: np.ndarray, variances: np.ndarray, spread: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """The scores were shrunk towards the line: the truth's scatter is theirs plus their variance."""
    design = np.c_[np.ones(len(x)), x]
    line = np.linalg.lstsq(design, scores)[0]
    scatter = np.sum((scores - design @ line) ** 2) / (len(x) - 2)
    residual = scatter + variances.mean()
    noisy = min(residual**2 / max(scatter, 1e-12), residual + spread**2)  # the scatter before shrinking
    return line, noisy * np.linalg.inv(design.T @ design), residual


def _line_of_unseen(
    x: np.ndarray, scores: np.ndarray, variances: np.ndarray, spread: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """The scores were shrunk towards 0, which flattens the line. Undo that, and allow for their noise.

    The size of the residual is poorly known, so the result is averaged over it.
    """
    reliability = np.clip(1 - variances.mean() / spread**2, 0.05, 1 - 1e-6)
    unshrunk, noise = scores / reliability, spread**2 * (1 / reliability - 1)
    design = np.c_[np.ones(len(x)), x]
    line, squares = np.linalg.lstsq(design, unshrunk)[:2]
    residuals = (_RESIDUAL_SHARES * spread) ** 2
    totals = residuals + noise
    weights = softmax(-((len(x) - 2) * np.log(totals) + squares / totals) / 2)
    return line, weights @ totals * np.linalg.inv(design.T @ design), weights @ residuals


def _moments(fit: "Fit") -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The fitted scores, their variances, and each feature's true spread between items."""
    scores = fit.scores.to_numpy()
    variances = fit.intervals["se"].to_numpy().reshape(scores.shape) ** 2
    return scores, variances, np.sqrt(scores.var(axis=0) + variances.mean(axis=0))


def _position(fit: "Fit", feature: str) -> float:
    table = fit.coefficients
    rows = (table["channel"] == "winner") & (table["term"] == "position")
    return float(table.loc[rows & table["feature"].fillna("").isin(["", feature]), "estimate"].sum())


def _table(fit: "Fit", items: Iterable[str], values: np.ndarray) -> pd.DataFrame:
    from featurechoice.inference.tables import Summary, score_table

    return score_table(pd.Index(list(items), dtype=str), fit.scores.columns, Summary(*values))


def groups_of_new_items(fit: "Fit", items: pd.DataFrame, within: str | None) -> dict[str, int]:
    """The fitted group that each new item shares its value of `within` with, where there is one."""
    if within is None or fit.items is None or within not in items or within not in fit.items:
        return {}
    values = fit.items.set_index("id")[within].reindex(fit.components.index)
    group = dict(zip(values.astype(str), fit.components, strict=True))
    found = zip(items["id"], items[within].astype(str), strict=True)
    return {item: group[value] for item, value in found if value in group}

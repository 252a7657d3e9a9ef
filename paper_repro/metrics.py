"""How well a table of scores recovers the dials that the cover letters were written from."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

DIALS_FILE = Path(__file__).parent / "recordings" / "hiring" / "dials.csv"
CONTROLS = ("skill_coverage", "prose_fluency")
TRACKS_ABOVE = 0.4


@dataclass(frozen=True)
class Recovery:
    """The paper's five metrics. Shares run from 0 to 1; one that cannot be measured is NaN."""

    features: int
    tracked: float
    statistical: float
    semantic: float
    attributable: float
    leakage: float


def target_dials(path: Path = DIALS_FILE) -> pd.DataFrame:
    """The 16 dials that count, indexed by letter. For evaluation only."""
    return pd.read_csv(path, dtype={"id": str}, index_col="id").drop(columns=list(CONTROLS))


def correlations(scores: pd.DataFrame, dials: pd.DataFrame) -> pd.DataFrame:
    """Absolute Pearson correlations, features by dials, over the letters that index `dials`.

    An unscored letter counts as average and a constant column tracks nothing, so a method gains nothing by
    leaving letters out. `dials` may repeat letters, as a bootstrap sample does.
    """
    r = _unit_columns(scores.reindex(dials.index)).T @ _unit_columns(dials)
    return pd.DataFrame(np.abs(r), index=scores.columns, columns=dials.columns)


def recovery(scores: pd.DataFrame, dials: pd.DataFrame, cosines: pd.DataFrame | None = None) -> Recovery:
    """Measure `scores` (letters by features) against `dials` (letters by dials).

    Semantic recovery needs `cosines`, the similarity of each feature's name (rows) to each dial's (columns).
    """
    r = correlations(scores, dials).to_numpy()
    if not len(r):
        return Recovery(0, 0.0, 0.0, np.nan if cosines is None else 0.0, np.nan, np.nan)
    best = r.max(axis=0)
    own = r.max(axis=1)
    attributable = (own > TRACKS_ABOVE) & (own**2 > (r**2).sum(axis=1) / 2)
    return Recovery(
        features=len(r),
        tracked=float((best > TRACKS_ABOVE).mean()),
        statistical=float(best.mean()),
        semantic=np.nan
        if cosines is None
        else _named(r, cosines.loc[scores.columns, dials.columns].to_numpy()),
        attributable=float(attributable.mean()),
        leakage=_leakage(r, attributable),
    )


def _unit_columns(table: pd.DataFrame) -> np.ndarray:
    centred = (table - table.mean()).fillna(0.0).to_numpy(float)
    length = np.linalg.norm(centred, axis=0)
    return centred / np.where(length > 1e-9, length, np.inf)


def _named(r: np.ndarray, cosines: np.ndarray) -> float:
    """The bar for "about the dial" comes from the unmatched pairs, so it suits any embedder."""
    matched = linear_sum_assignment(cosines, maximize=True)
    unmatched = np.ones(cosines.shape, bool)
    unmatched[matched] = False
    about = cosines[matched] > np.percentile(cosines[unmatched], 95)
    return float((about & (r[matched] > TRACKS_ABOVE)).sum() / r.shape[1])


def _leakage(r: np.ndarray, attributable: np.ndarray) -> float:
    others = attributable[:, None] & (np.arange(len(r))[:, None] != r.argmax(axis=0))
    counts = others.sum(axis=0)
    if not counts.any():
        return np.nan
    return float(((r * others).sum(axis=0)[counts > 0] / counts[counts > 0]).mean())

"""What the page's script needs, as JSON-able lists in the order of the items."""

from typing import Any

import numpy as np
import pandas as pd

from featurechoice.analysis.audit.result import ALL
from featurechoice.report.evidence import Compared
from featurechoice.runs.run import Run


def payload(run: Run, compared: list[Compared]) -> dict[str, Any]:
    """Items that were only rated follow the compared ones."""
    long, features = pd.concat([run.intervals, run.rated]), list(run.scores.columns)
    ids = pd.Index([*run.scores.index, *long["item"].iloc[len(run.intervals) :].unique()])
    wide = {
        name: long.pivot(index="item", columns="feature", values=name).reindex(index=ids, columns=features)
        for name in ("score", "se", "lower", "upper")
    }
    se = wide.pop("se")
    wide["noise"] = np.sqrt(np.maximum(se**2 - (wide["score"] * run.scale_error) ** 2, (se / 10) ** 2))
    if run.ratings is not None:
        wide["rating"] = run.ratings.set_index("id").reindex(index=ids, columns=features)
    texts = pd.Series("", ids)
    if run.items is not None and "text" in run.items:
        texts = run.items.set_index("id")["text"].reindex(ids).fillna("")
    position = {item: index for index, item in enumerate(ids)}
    return {
        "ids": list(ids),
        "texts": list(texts),
        "groups": run.components.reindex(ids, fill_value=1 if run.components.max() == 1 else 0).tolist(),
        "compared": len(run.scores),
        "features": features,
        "spread": run.scores.std(ddof=0).clip(lower=1e-6).tolist(),
        "scaleError": run.scale_error.tolist(),
        **{name: _rows(table) for name, table in wide.items()},
        "comparisons": [
            (position[first], position[second], mentions)
            for first, second, mentions in compared
            if first in position and second in position
        ],
        "audit": None if run.audit is None else _audit(run, ids),
    }


def _audit(run: Run, ids: pd.Index) -> dict[str, Any]:
    assert run.audit is not None
    scores = run.audit.scores[run.audit.scores["judge"] == ALL]
    pulls = scores.pivot(index="item", columns="feature", values="score").reindex(ids)
    position = float(run.audit.judges.set_index("judge").loc[ALL, "position"])
    return {"features": list(pulls.columns), "pulls": _rows(pulls), "position": position}


def _rows(table: pd.DataFrame) -> list[list[float | None]]:
    return table.round(3).astype(object).where(table.notna(), None).to_numpy().tolist()

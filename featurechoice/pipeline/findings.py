"""What the check of a run's ratings found, feature by feature: check.csv."""

from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from featurechoice.runs import files
from featurechoice.runs.folder import Folder

if TYPE_CHECKING:
    from featurechoice.runs.run import Run

_EXTRA = ("extra_ratings", "extra_comparisons")


def save_findings(run: "Run", folder: Folder) -> None:
    """Every fit of a checked run writes them anew, so that they follow the user's edits."""
    if (table := findings(run)) is not None:
        folder.write(files.CHECK, table)


def findings(run: "Run") -> pd.DataFrame | None:
    """A row per rated feature, or None for a run that had no check."""
    account, ratings = run.summary.get("check"), run.ratings
    if not account or ratings is None or run.codebook is None:
        return None
    bought = {what: Counter[str]() for what in _EXTRA}
    for what, totals in bought.items():
        for name, calls in account.get(what, {}).items():
            if found := run.codebook.resolve(name):
                totals[found.feature] += calls
    asked = run.verdicts[run.verdicts["mode"] == "asked"] if "mode" in run.verdicts else run.verdicts[:0]
    rows = [
        {"feature": name}
        | _agreement(ratings[["id", name]].dropna(), asked)
        | {"reliability": reliability, "target": account["target"]}
        | {what: bought[what][name] for what in _EXTRA}
        for name, reliability in zip(run.features["feature"], run.features["reliability"], strict=True)
        if name in ratings
    ]
    return pd.DataFrame([row | {"finding": _sentence(row)} for row in rows]) if rows else None


def _agreement(marks: pd.DataFrame, asked: pd.DataFrame) -> dict[str, Any]:
    """Of a feature's first ratings, with the comparisons asked by name and with its second ratings."""
    name, turn = marks.columns[1], marks.groupby("id").cumcount()
    one, two = (marks[turn == number].set_index("id")[name] for number in (0, 1))
    gap = one.reindex(asked["first"]).to_numpy() - one.reindex(asked["second"]).to_numpy()
    signs = np.nan_to_num(np.sign(gap) * asked[name].to_numpy(float))
    varied = len(two) > 2 and min(one[two.index].std(), two.std()) > 0
    return {
        "compared": np.count_nonzero(signs),
        "agreed": (signs > 0).sum() / np.count_nonzero(signs) if signs.any() else np.nan,
        "repeated": len(two),
        "repeat_agreement": two.corr(one) if varied else np.nan,
    }


def _sentence(row: Mapping[str, Any]) -> str:
    seen = (
        f"Of {row['compared']} comparisons, {row['agreed']:.0%} agree with the ratings"
        if row["compared"]
        else "No comparison set apart two texts with different ratings"
    )
    if not np.isnan(row["repeat_agreement"]):
        seen += f", and two ratings of {row['repeated']} texts correlate {row['repeat_agreement']:.2f}"
    if np.isnan(row["reliability"]):
        return f"{seen}."
    met = "meets" if row["reliability"] >= row["target"] else "falls short of"
    return f"{seen}. Its reliability of {row['reliability']:.2f} {met} the target of {row['target']:g}."

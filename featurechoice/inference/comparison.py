"""Two fits side by side: where their estimates or their interval widths disagree."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from featurechoice.errors import InputError
from featurechoice.inference.result import Fit

_SHIFT, _WIDTH = 0.5, 1.2


class Contrast(NamedTuple):
    """A row per shared feature in `table`, a row per item and feature in `points`, and the fits' names."""

    table: pd.DataFrame
    points: pd.DataFrame
    names: tuple[str, str]


def contrast(first: Fit, second: Fit) -> Contrast:
    """Compare the scores that both fits have. Shifts are in the second fit's standard errors."""
    names = (first.options.backend, second.options.backend)
    a, b = names = names if names[0] != names[1] else ("first", "second")  # type: ignore[assignment]
    points = pd.merge(
        *(f.intervals.assign(width=f.intervals["upper"] - f.intervals["lower"]) for f in (first, second)),
        on=["item", "feature"],
        suffixes=(f"_{a}", f"_{b}"),
    )
    if points.empty:
        raise InputError("The two fits have no item and kept feature in common.")
    rows = []
    for feature, group in points.groupby("feature", sort=False):
        shift = float(np.sqrt(np.mean(((group[f"score_{a}"] - group[f"score_{b}"]) / group[f"se_{b}"]) ** 2)))
        widths = {f"width_{name}": group[f"width_{name}"].mean() for name in names}
        ratio = widths[f"width_{a}"] / widths[f"width_{b}"]
        notes = [f"Scores differ by {shift:.1f} standard errors."] * (shift > _SHIFT)
        if not 1 / _WIDTH <= ratio <= _WIDTH:
            notes.append(
                f"The {a} intervals are {abs(ratio - 1):.0%} {'wider' if ratio > 1 else 'narrower'}."
            )
        rows.append(
            {
                "feature": feature,
                "correlation": group[f"score_{a}"].corr(group[f"score_{b}"]),
                "shift": shift,
                **widths,
                "width_ratio": ratio,
                "agree": not notes,
                "note": " ".join(notes),
            }
        )
    return Contrast(pd.DataFrame(rows), points, names)

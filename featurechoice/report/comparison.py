"""Two fits side by side: where their estimates or their interval widths disagree."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from featurechoice.analysis.display import notebook_html
from featurechoice.analysis.result import Fit
from featurechoice.errors import InputError
from featurechoice.report.canvas import BLUE, GREY, ORANGE, canvas, name_rows

_SHIFT, _WIDTH = 0.5, 1.2


@dataclass(frozen=True, eq=False)
class Comparison:
    """Two fits side by side.

    Attributes:
        table: Per shared feature: the scores' `correlation`; their root mean square `shift`, in the second
            fit's standard errors; mean interval widths; whether the fits `agree`, and a `note` where not.
        points: Both fits' scores and intervals, per item and feature.
        names: What the two fits are called in the columns.
    """

    table: pd.DataFrame
    points: pd.DataFrame
    names: tuple[str, str]

    def __repr__(self) -> str:
        return f"{self._verdict}\n{self.table.to_string(index=False, float_format='{:.2f}'.format)}"

    def _repr_html_(self) -> str:
        return notebook_html(self._verdict, self.table)

    @property
    def _verdict(self) -> str:
        return f"The fits disagree on {(~self.table['agree']).sum()} of {len(self.table)} features."

    def plot(self) -> Figure:
        """Scores against each other, and interval widths by feature."""
        (a, b), table = self.names, self.table
        figure, (scatter, widths) = canvas(10, max(3.6, 1.2 + 0.19 * len(table)), 2)
        agrees = self.points["feature"].map(table.set_index("feature")["agree"])
        for chosen, colour, name in ((agrees, GREY, "agree"), (~agrees, ORANGE, "disagree")):
            if len(points := self.points[chosen]):
                scatter.plot(
                    points[f"score_{a}"],
                    points[f"score_{b}"],
                    ".",
                    color=colour,
                    markersize=3,
                    label=f"Features that {name}",
                )
        scatter.axline((0, 0), slope=1, color="black", linewidth=0.6, linestyle=":")
        scatter.set(xlabel=f"Score, {a}", ylabel=f"Score, {b}", box_aspect=1)
        scatter.legend(frameon=False, markerscale=3)
        rows = name_rows(widths, table["feature"])
        widths.hlines(rows, table[f"width_{a}"], table[f"width_{b}"], np.where(table["agree"], GREY, ORANGE))
        widths.plot(table[f"width_{a}"], rows, "o", color=BLUE, markerfacecolor="white", label=a)
        widths.plot(table[f"width_{b}"], rows, ".", color=BLUE, label=b)
        widths.set(xlabel="Mean width of the 95% intervals", xlim=(0, None))
        widths.legend(frameon=False, ncols=2, loc="lower right", bbox_to_anchor=(1, 1))
        return figure


def compare(first: Fit, second: Fit) -> Comparison:
    """Compare the scores that both fits have, usually the optimiser's and then the posterior's.

    They disagree on a feature when its scores differ by over half a standard error, or its interval widths
    by over 20%.
    """
    names: tuple[str, str] = (first.options.backend, second.options.backend)
    a, b = names = names if names[0] != names[1] else ("first", "second")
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
    return Comparison(pd.DataFrame(rows), points, names)

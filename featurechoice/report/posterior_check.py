"""A posterior predictive check, as a table and a plot."""

from dataclasses import dataclass

import pandas as pd
from matplotlib.figure import Figure

from featurechoice.analysis.display import notebook_html
from featurechoice.analysis.predictive import replicated
from featurechoice.analysis.result import Fit
from featurechoice.report.canvas import GREY, ORANGE, canvas


@dataclass(frozen=True, eq=False)
class PosteriorCheck:
    """Verdicts simulated from a fit, beside the judge's.

    Attributes:
        table: Per statistic, the `observed` value, the `lower` and `upper` ends of the middle 95% of the
            simulated ones, and `p_greater`, the share of those above it. Near 0 or 1, the model
            misses something.
        simulated: The statistics of each simulated table.
    """

    table: pd.DataFrame
    simulated: pd.DataFrame

    def __repr__(self) -> str:
        return self.table.to_string(index=False, float_format="{:.3f}".format)

    def _repr_html_(self) -> str:
        return notebook_html(self.table)

    def plot(self) -> Figure:
        """A histogram per statistic, with the observed value as a line."""
        figure, panels = canvas(2.6 * len(self.table), 2.4, len(self.table))
        for axes, row in zip(panels, self.table.itertuples(), strict=True):
            axes.hist(self.simulated[row.statistic], bins=20, color=GREY, label="Simulated")
            axes.axvline(row.observed, color=ORANGE, linewidth=2, label="Observed")
            axes.set(xlabel=row.statistic, yticks=[])
            axes.locator_params(axis="x", nbins=4)
        figure.legend(
            *panels[0].get_legend_handles_labels(), frameon=False, ncols=2, loc="outside upper right"
        )
        return figure


def posterior_check(fit: Fit, n: int = 200, *, seed: int = 0) -> PosteriorCheck:
    """Simulate the fitted comparisons `n` times over, and compare a few statistics with the real ones."""
    observed, simulated = replicated(fit, n, seed)
    above = (simulated.gt(observed).mean() + simulated.ge(observed).mean()) / 2
    columns = {
        "observed": observed,
        "lower": simulated.quantile(0.025),
        "upper": simulated.quantile(0.975),
        "p_greater": above,
    }
    return PosteriorCheck(pd.DataFrame(columns).rename_axis("statistic").reset_index(), simulated)

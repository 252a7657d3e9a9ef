"""The recovery table, its cost and its uncertainty."""

from dataclasses import asdict

import numpy as np
import pandas as pd

from paper_repro.hiring.rows import DEFAULT, REPORTED, WORKING, Row
from paper_repro.metrics import recovery
from paper_repro.page import Page, interval

RESAMPLES = 500
# Heading, factor and format of each metric.
METRICS = {
    "features": ("K", 1, ".0f"),
    "tracked": ("Tracked %", 100, ".1f"),
    "statistical": ("Stat.R", 1, ".3f"),
    "semantic": ("Sem.R %", 100, ".1f"),
    "attributable": ("Attrib. %", 100, ".1f"),
    "leakage": ("Leakage", 1, ".3f"),
}


def measure(rows: dict[str, Row], dials: pd.DataFrame, cosines: pd.DataFrame) -> pd.DataFrame:
    """Methods by metrics, in the units of the paper's table."""
    table = pd.DataFrame({name: asdict(recovery(row.scores, dials, cosines)) for name, row in rows.items()}).T
    return table * pd.Series({metric: factor for metric, (_, factor, _) in METRICS.items()})


def add_recovery(page: Page, measured: pd.DataFrame) -> None:
    def beside(name: str, metric: str) -> str:
        form = METRICS[metric][2]
        ours = "n/a" if pd.isna(measured.at[name, metric]) else f"{measured.at[name, metric]:{form}}"
        return f"{ours} ({REPORTED.at[name, metric]:{form}})" if name in REPORTED.index else ours

    cells = {
        heading: [beside(name, metric) for name in measured.index]
        for metric, (heading, *_) in METRICS.items()
    }
    page.table(pd.DataFrame(cells, index=measured.index.rename("Method")))


def add_costs(page: Page, rows: dict[str, Row], usage: pd.DataFrame) -> None:
    counts = {"calls": "Calls", "input_tokens": "Input tokens", "output_tokens": "Output tokens"}
    table = pd.DataFrame(
        {
            name: usage.loc[usage.stage.str.fullmatch(row.stages), list(counts)].sum()
            for name, row in rows.items()
        }
    ).T
    table = table.map("{:,.0f}".format).rename(columns=counts).assign(**{"The paper's USD": REPORTED.usd})
    page.table(table.rename_axis("Method"), 2)


def add_bootstrap(page: Page, rows: dict[str, Row], dials: pd.DataFrame, cosines: pd.DataFrame) -> None:
    """Every method sees the same resampled letters, so their differences are paired."""
    picks = np.random.default_rng(0).integers(len(dials), size=(RESAMPLES, len(dials)))
    measured = measure(rows, dials, cosines).drop(columns="features")
    draws = np.array([measure(rows, dials.iloc[pick], cosines)[measured.columns] for pick in picks])
    page.table(_intervals(measured, draws, ""))
    for reference in (WORKING, DEFAULT):
        page.text(f"**{reference}**, less each other method:")
        gaps = draws[:, [measured.index.get_loc(reference)]] - draws
        page.table(_intervals(measured.loc[reference] - measured, gaps, "+").drop(reference))


def _intervals(measured: pd.DataFrame, draws: np.ndarray, sign: str) -> pd.DataFrame:
    lower, upper = np.percentile(draws, [2.5, 97.5], axis=0)
    cells = {
        METRICS[metric][0]: [
            "n/a" if np.isnan(values).any() else interval(*values, sign + METRICS[metric][2])
            for values in zip(measured[metric], lower[:, m], upper[:, m], strict=True)
        ]
        for m, metric in enumerate(measured)
    }
    return pd.DataFrame(cells, index=measured.index.rename("Method"))

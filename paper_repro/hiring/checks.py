"""What lies behind the recovery table: correlations, thresholds, calibration and the position effect."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import featurechoice as fc
from paper_repro.hiring.rows import WORKING_RIDGE
from paper_repro.metrics import correlations, recovery
from paper_repro.page import Page, interval

RIDGES = (0.001, 0.1, 1.0)
MAX_KAPPAS = (5, 10, 20, 50, 100, np.inf)
MIN_RHOS = (0.5, 0.6, 0.75, 0.9, 0.95)


def heat_map(scores: dict[str, pd.DataFrame], dials: pd.DataFrame) -> Figure:
    """Features are ordered by the dial that they track best, so a clean recovery is a diagonal."""
    tallest = max(table.shape[1] for table in scores.values())
    figure = Figure(figsize=(5.4 * len(scores), 2.4 + 0.2 * tallest), layout="constrained")
    panels = figure.subplots(1, len(scores), squeeze=False)[0]
    for axes, (name, table) in zip(panels, scores.items(), strict=True):
        r = correlations(table, dials)
        r = r.iloc[np.lexsort([-r.max(axis=1), r.to_numpy().argmax(axis=1), r.max(axis=1) < 0.4])]
        image = axes.imshow(r, vmin=0, vmax=1, cmap="Blues", aspect="auto")
        axes.set_xticks(range(r.shape[1]), r.columns.str.replace("_", " "), rotation=90, fontsize=8)
        axes.set_yticks(range(len(r)), r.index, fontsize=8, parse_math=False)
        axes.set_title(name, fontsize=10)
    figure.colorbar(image, ax=panels, label="|r| with the dial", shrink=0.6)
    return figure


def add_thresholds(page: Page, verdicts: pd.DataFrame, dials: pd.DataFrame) -> None:
    for ridge in RIDGES:
        fit = fc.fit(verdicts, preset="paper", ridge=ridge, keep_all=True)
        features = fit.features.set_index("feature")
        table = pd.DataFrame(index=pd.Index(map(str, MIN_RHOS), name=f"Ridge {ridge:g}: rho above"))
        for kappa in MAX_KAPPAS:
            kept = (features.index[(features.kappa <= kappa) & (features.rho > rho)] for rho in MIN_RHOS)
            found = (recovery(fit.scores[names], dials) for names in kept)
            cells = [f"{r.features} / {r.tracked * dials.shape[1]:.0f} / {r.statistical:.2f}" for r in found]
            table[f"kappa ≤ {kappa}" if kappa < np.inf else "any kappa"] = cells
        page.table(table)


def add_calibration(page: Page, fits: dict[str, fc.Run]) -> None:
    results = {name: fc.calibrate(fit) for name, fit in fits.items()}
    metrics = pd.concat({name: result.metrics for name, result in results.items()}, names=["Fit", None])
    headings = {"channel": "Channel", "model": "Model", "log_loss": "Log loss", "brier_skill": "Brier skill"}
    page.table(metrics.droplevel(1).rename(columns=headings))
    figure = Figure(figsize=(9, 4.2), layout="constrained")
    titles = {"citation": "Is the feature cited?", "winner": "If so, does the first letter have more?"}
    for axes, (channel, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        axes.plot([0, 1], [0, 1], ":", color="grey")
        for name, result in results.items():
            curve = result.curves[(result.curves.channel == channel) & (result.curves.model == "fitted")]
            (line,) = axes.plot(curve.predicted, curve.observed, label=name)
            axes.scatter(curve.predicted, curve.observed, np.sqrt(curve["count"]), color=line.get_color())
        axes.set(title=title, xlabel="Predicted, out of fold", ylabel="Observed")
    figure.axes[0].legend(frameon=False, fontsize=9)
    page.figure(figure, "calibration", "Calibration curves; larger dots hold more cells")


def add_positions(page: Page, screened: fc.Run) -> None:
    """Features are tied only by the position effect, so fitting one alone gives it its own."""

    def refit(*features: str) -> fc.Run:
        return fc.fit(screened.verdicts[["first", "second", *features]], ridge=WORKING_RIDGE, keep_all=True)

    shared = refit(*screened.scores)
    rows = {"All, shared": {"Position effect": _position(shared)}}
    for feature in shared.scores:
        alone = refit(feature)
        own, pooled = alone.scores[feature], shared.scores[feature]
        rows[feature] = {
            "Position effect": _position(alone),
            "r with the shared fit": own.corr(pooled),
            "Largest shift in a score, in SDs": (own - pooled).abs().max() / pooled.std(),
        }
    page.table(pd.DataFrame.from_dict(rows, orient="index").rename_axis("Feature"), 4)


def _position(fit: fc.Run) -> str:
    row = fit.coefficients.query("channel == 'winner' and term == 'position'").iloc[0]
    return interval(row.estimate, row.lower, row.upper, "+.2f")

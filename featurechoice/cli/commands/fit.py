"""The commands that start from answers already given."""

from pathlib import Path
from typing import Annotated, Any

import typer

import featurechoice as fc
from featurechoice.cli import flags
from featurechoice.cli.app import Out, Rationales, RunFolder, app
from featurechoice.cli.call_flags import CALLS, DRY_RUN
from featurechoice.cli.flags import takes
from featurechoice.cli.printing import show, show_csv


@app.command()
@takes(flags.ITEMS, flags.GROUPING, flags.WORDING, DRY_RUN, CALLS, flags.FIT, flags.RATINGS, flags.OUTCOME)
def analyze(rationales: Rationales, out: Out, **options: Any) -> None:
    """Group and fit comparisons that a judge has already explained."""
    show(fc.analyze(rationales, out=out, **options))


@app.command()
@takes(flags.ITEMS, flags.RATINGS, flags.FIT, flags.OUTCOME)
def fit(verdicts: Annotated[Path, typer.Argument(help="A verdict table.")], out: Out, **options: Any) -> None:
    """Fit a table of verdicts."""
    show(fc.fit(verdicts, out=out, **options))


@app.command()
@takes(flags.FIT, flags.OUTCOME)
def refit(run: RunFolder, **options: Any) -> None:
    """Fit a run again after editing its files. Keeps its settings, and never calls a model."""
    show(fc.refit(run, **options))


@app.command()
def predict(run: RunFolder, pairs: Annotated[Path, typer.Argument(help="Columns first and second.")]) -> None:
    """Print as CSV what the judge would say of some pairs."""
    show_csv(fc.predict(run, pairs))

"""The command that audits a judge's log."""

from pathlib import Path
from typing import Annotated, Any

import typer

import featurechoice as fc
from featurechoice.cli import flags
from featurechoice.cli.app import Out, app
from featurechoice.cli.call_flags import CALLS, DRY_RUN
from featurechoice.cli.flags import takes
from featurechoice.cli.printing import show

Log = Annotated[
    Path,
    typer.Argument(
        help="AlpacaEval, MT-Bench, Arena, chosen/rejected, or first/second/winner. May be gzipped."
    ),
]
READING = flags.panel(
    "Reading the log",
    blind=(bool, "", "Describe pairs without the choice. By default, if reasons lack or texts seldom recur."),
    sample=(int, "N", "The most pairs that the model reads (1000 where it describes any)."),
)


@app.command()
@takes(flags.ITEMS, READING, flags.GROUPING, flags.WORDING, DRY_RUN, CALLS, flags.FIT)
def audit(log: Log, out: Out, **options: Any) -> None:
    """Find what moves a judge's overall choice: position, length, system and features."""
    show(fc.audit(log, out=out, **options))

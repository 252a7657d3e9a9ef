"""The command that scores new texts."""

from pathlib import Path
from typing import Annotated, Any

import typer

import featurechoice as fc
from featurechoice.cli import flags
from featurechoice.cli.app import Items, RunFolder, app
from featurechoice.cli.call_flags import CALLS, DRY_RUN
from featurechoice.cli.flags import takes
from featurechoice.cli.printing import say, show

SCORING = flags.panel(
    "Design",
    model=(str, "NAME", "The judge, if not the run's."),
    anchors=(int, "N", "Comparisons per item, with --method anchors (16)."),
)


@app.command()
@takes(flags.COLUMNS, SCORING, DRY_RUN, CALLS)
def score(
    run: RunFolder,
    items: Items,
    out: Annotated[Path, typer.Option(metavar="FILE", help="A CSV or xlsx file for the scores.")],
    method: Annotated[str, typer.Option(metavar="rate|anchors", help="One rating, or comparisons.")] = "rate",
    **options: Any,
) -> None:
    """Score new items on a run's features and scale."""
    result = fc.score(run, items, out=out, method=method, **options)
    if options.get("dry_run"):
        show(result)
    else:
        say(f"Scored {result['item'].nunique()} items on {result['feature'].nunique()} features: {out}")

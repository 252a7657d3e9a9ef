"""The commands that start from texts."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import featurechoice as fc
from featurechoice.cli import flags
from featurechoice.cli.app import Items, Out, app
from featurechoice.cli.call_flags import CALLS, DRY_RUN
from featurechoice.cli.flags import takes
from featurechoice.cli.printing import say, show
from featurechoice.runs import files

DESIGN = flags.panel(
    "Rubric",
    show=(list[str], "COLUMN", "Show this column with each text, such as its question. Repeatable."),
    features=(Path, "CSV", "Your own rubric (feature, description), to check and add to."),
    promote=(list[str], "CANDIDATE", "Add this feature from candidates.csv to the rubric. Repeatable."),
    looks=(int, "N", "The most rounds of asking what else differs (3)."),
    stop_after=(str, "compare|group", "Stop early; group stops with the rubric, before any text is rated."),
) + flags.panel(
    "Measuring",
    method=(str, "fused|pairwise", "fused (default) rates every text; pairwise, the paper's, only compares."),
    target_reliability=(float, "R", "What the check holds each feature to (0.8)."),
    allowance=(int, "CALLS", "The most that may be spent on features that fall short; see --dry-run."),
    repeats=(int, "N", "Ratings of each text (1)."),
    within=(str, "COLUMN", "Compare only texts that agree in this column."),
    degree=(int, "D", "Give every text this many open comparisons (pairwise: 12, or what --budget affords)."),
    sample=(int, "N", "Give them to only this many texts, and rate the rest."),
    rounds=(int, "N", "Further rounds of two comparisons per text; with a target, the most purchases."),
    pairing=(str, "random|adaptive", "How further comparisons choose their pairs (random)."),
)


@app.command()
@takes(flags.FIT)
def demo(
    out: Out = Path("demo-run"),
    method: Annotated[Literal["fused", "pairwise"], typer.Option(help="Which recording.")] = "fused",
    **options: Any,
) -> None:
    """Replay a recorded run on 200 cover letters. Needs no key and no network."""
    say("This is a replay of a model's recorded answers on 200 synthetic cover letters. The fit is real.")
    show(fc.demo(out=out, method=method, **options))


@app.command()
@takes(flags.COLUMNS, flags.WORDING, DESIGN, DRY_RUN, CALLS, flags.FIT, flags.OUTCOME)
def discover(
    items: Items,
    out: Out,
    model: Annotated[list[str], typer.Option(metavar="NAME", help="The judge. Repeat it for several.")],
    **options: Any,
) -> None:
    """Find the features on which texts differ, and score every text. Run it again to resume."""
    result = fc.discover(items, out=out, model=model, **options)
    if result is not None:
        show(result)
    else:
        made = [files.CODEBOOK, files.GUIDES, files.CANDIDATES] if options["stop_after"] == "group" else []
        paths = [str(out / file) for file in made or [files.RATIONALES] if (out / file).exists()]
        say(f"Look over {', '.join(paths)}. Then run the command again without --stop-after.")

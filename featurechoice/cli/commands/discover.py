"""The commands that start from texts."""

from pathlib import Path
from typing import Annotated, Any

import typer

import featurechoice as fc
from featurechoice.cli import flags
from featurechoice.cli.app import Items, Out, app
from featurechoice.cli.call_flags import CALLS, DRY_RUN
from featurechoice.cli.flags import takes
from featurechoice.cli.printing import say, show

DESIGN = flags.panel(
    "Design",
    method=(str, "fused|pairwise", "fused (default) adds a second look and ratings to the comparisons."),
    degree=(int, "D", "Comparisons per item: 12, or what --budget affords."),
    within=(str, "COLUMN", "Pair only items that agree in this column."),
    sample=(int, "N", "Compare only this many items, and rate the rest."),
    features=(Path, "CSV", "Your own rubric (feature, description), to verify and add to."),
    looks=(int, "N", "The most rounds of the second look (3)."),
    repeats=(int, "N", "Rating calls per item (1)."),
    rounds=(int, "N", "The most further rounds, each of two comparisons per item."),
    target_reliability=(float, "R", "Add rounds until every kept feature is this reliable."),
    pairing=(str, "random|adaptive", "How further rounds choose their pairs (random)."),
    stop_after=(str, "compare|group", "Stop early, for instance to edit the codebook before rating."),
)


@app.command()
@takes(flags.FIT)
def demo(
    out: Out = Path("demo-run"),
    method: Annotated[str, typer.Option(metavar="fused|pairwise", help="Which recording.")] = "fused",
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
        made = "codebook.csv" if options["stop_after"] == "group" else "rationales.jsonl"
        say(f"Wrote {out / made}. Look it over, then run the command again without --stop-after.")

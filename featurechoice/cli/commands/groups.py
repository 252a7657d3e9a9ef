"""The commands that compare groups of texts, and the judge with people."""

from pathlib import Path
from typing import Annotated, Any

import typer

import featurechoice as fc
from featurechoice.cli.app import RunFolder, app
from featurechoice.cli.flags import panel, takes
from featurechoice.cli.printing import say
from featurechoice.runs import files

_LABELS = panel("Labels", labels=(list[Path], "FILE", "People's grades: a filled sheet. Repeatable."))
_DESIGN = panel(
    "Design",
    pair=(str, "COLUMN", "Contrast groups within this column, such as the prompt. Found unasked if plain."),
    cluster=(str, "COLUMN", "Texts that share this column, such as the author, are not independent."),
    adjust=(list[str], "COLUMN", "Hold this column, or length, fixed. Repeatable."),
)
_SHEET = panel(
    "Sheet",
    sample=(int, "N", "How many texts to draw (60)."),
    feature=(list[str], "FEATURE", "Grade only this feature, or overall. Repeatable."),
    show=(list[str], "COLUMN", "Show this column with each text. Repeatable."),
    seed=(int, "N", "Seeds the draw (0)."),
    out=(Path, "FILE", "An xlsx or CSV file, if not sheet.xlsx in the run."),
)
_BIAS = panel("Labels", by=(list[str], "COLUMN", "Look for bias toward this column's groups. Repeatable."))


@app.command()
@takes(_DESIGN, _LABELS)
def groups(
    run: RunFolder,
    by: Annotated[
        str, typer.Option(metavar="COLUMN", help="The items' column of groups, such as the system.")
    ],
    **options: Any,
) -> None:
    """Say how groups of texts differ, on every feature and overall."""
    say(f"{fc.groups(run, by, **options)!r}\n")
    say(f"Tables: {run / files.GROUPS}, {run / files.CONTRASTS}")
    say(f"Figure: {run / files.GROUPS_PDF}\nReport: {run / files.REPORT}")


@app.command()
@takes(_SHEET, _LABELS, _BIAS)
def validate(run: RunFolder, **options: Any) -> None:
    """Write a blind sheet for people to grade; given it back, check the judge against them."""
    result = fc.validate(run, features=options.pop("feature", ()), **options)
    if isinstance(result, Path):
        say(f"Sheet: {result}\nGive each person a copy, and pass the filled copies to `validate --labels`")
        say("to check the judge, or to `groups --labels` to correct its differences between groups.")
    else:
        say(f"{result!r}\n\nTables: {run / files.VALIDATION}, {run / files.BIASES}")
        say(f"Report: {run / files.REPORT}")

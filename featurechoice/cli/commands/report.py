"""The commands that present a finished run."""

from pathlib import Path
from typing import Annotated, Any

import typer

import featurechoice as fc
from featurechoice.cli import flags
from featurechoice.cli.app import RunFolder, app
from featurechoice.cli.call_flags import CALLS, DRY_RUN
from featurechoice.cli.flags import takes
from featurechoice.cli.printing import say, show
from featurechoice.runs import files

ASKING = flags.panel("Design", model=(str, "NAME", "The model to ask, if not the run's judge."))
_PRINTED_TEXTS = 3


@app.command()
def report(run: RunFolder) -> None:
    """Draw a run's report again."""
    say(f"Report: {fc.write_report(run)}")


@app.command()
@takes(ASKING, DRY_RUN, CALLS)
def explain(
    run: RunFolder,
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="The texts to explain.")],
    **options: Any,
) -> None:
    """Quote the passages behind each of a text's scores, at one call a text."""
    found = fc.explain(run, ids, **options)
    if options.get("dry_run"):
        show(found)
        return
    for item, rows in found.groupby("item", sort=False):
        quoted = rows[rows["quote"] != ""]
        line = f"{item}: passages for {quoted['feature'].nunique()} of {rows['feature'].nunique()} features."
        if unverified := rows.drop_duplicates("feature")["unverified"].sum():
            line += f" Left out, as not in the text: {unverified}."
        say(line)
        if len(ids) <= _PRINTED_TEXTS:
            for feature, quotes in quoted.groupby("feature", sort=False)["quote"]:
                say(f"  {feature}: " + ", ".join(f'"{" ".join(quote.split())}"' for quote in quotes))
    if len(found):
        say(f"Passages: {run / files.EXPLANATIONS}\nReport: {run / files.REPORT}")


@app.command()
def export(
    run: RunFolder,
    out: Annotated[Path, typer.Option(metavar="FILE", help="An xlsx or CSV file to write.")],
) -> None:
    """Write the scores beside your own columns, the rubric and a methods paragraph."""
    found = fc.export(run, out)
    written = ", ".join(map(str, found.files))
    say(f"{found.methods}\n")
    say(f"Wrote {len(found.scores):,} texts and {len(found.rubric)} features: {written}")

"""The application that the commands join, and the arguments that they share."""

from importlib.metadata import version as installed
from pathlib import Path
from typing import Annotated

import typer

from featurechoice.cli.printing import say

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

Out = Annotated[Path, typer.Option(metavar="RUN", help="The run folder.")]
RunFolder = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")]
Items = Annotated[Path, typer.Argument(help="CSV, TSV, JSON Lines, Parquet, xlsx or a folder of texts.")]
Rationales = Annotated[Path, typer.Argument(help="A judge's explained comparisons.")]


def _version(asked: bool) -> None:
    if asked:
        say(installed("featurechoice"))
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Print the version.")] = False,
) -> None:
    """Turn a pile of texts into a rubric: named features, scores with intervals, and the evidence."""

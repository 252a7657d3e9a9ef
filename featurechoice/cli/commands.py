"""One function per command, each a call to the Python function of the same name."""

from importlib.metadata import version as installed
from pathlib import Path
from typing import Annotated, Any

import typer

import featurechoice as fc
from featurechoice.cli import flags
from featurechoice.cli.flags import takes
from featurechoice.cli.printing import say, show, show_csv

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
@takes(flags.COLUMNS, flags.WORDING, flags.DESIGN, flags.DRY_RUN, flags.CALLS, flags.FIT, flags.OUTCOME)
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


_ON_RATIONALES = (flags.ITEMS, flags.GROUPING, flags.WORDING, flags.DRY_RUN, flags.CALLS, flags.FIT)


@app.command()
@takes(*_ON_RATIONALES, flags.RATINGS, flags.OUTCOME)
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


@app.command()
@takes(flags.COLUMNS, flags.SCORING, flags.DRY_RUN, flags.CALLS)
def score(
    run: RunFolder,
    items: Items,
    out: Annotated[Path, typer.Option(metavar="CSV", help="Where to write the scores.")],
    method: Annotated[str, typer.Option(metavar="rate|anchors", help="One rating, or comparisons.")] = "rate",
    **options: Any,
) -> None:
    """Score new items on a run's features and scale."""
    result = fc.score(run, items, out=out, method=method, **options)
    if options.get("dry_run"):
        show(result)
    else:
        say(f"Scored {result['item'].nunique()} items on {result['feature'].nunique()} features: {out}")


@app.command()
@takes(*_ON_RATIONALES)
def audit(rationales: Rationales, out: Out, **options: Any) -> None:
    """Find which features move a judge's overall choice."""
    show(fc.audit(rationales, out=out, **options))


@app.command()
def report(run: RunFolder) -> None:
    """Draw a run's report again."""
    say(f"Report: {fc.write_report(run)}")

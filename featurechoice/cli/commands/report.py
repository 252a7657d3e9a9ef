"""The commands that present a finished run."""

import featurechoice as fc
from featurechoice.cli.app import RunFolder, app
from featurechoice.cli.printing import say


@app.command()
def report(run: RunFolder) -> None:
    """Draw a run's report again."""
    say(f"Report: {fc.write_report(run)}")

"""The command line: argument parsing and printing only. Each command imports the libraries it needs."""

import sys
import warnings

from featurechoice.cli import commands  # noqa: F401 (importing them adds them to the app)
from featurechoice.cli.app import app
from featurechoice.cli.printing import say, show_warning
from featurechoice.errors import FeatureChoiceError, FeatureChoiceWarning


def main(arguments: list[str] | None = None) -> None:
    """Exit with 0 when done, 2 for bad input or usage, 3 when paused, and 1 for anything else."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.simplefilter("default", FeatureChoiceWarning)
        warnings.showwarning = show_warning
        try:
            app(arguments, prog_name="featurechoice")
        except FeatureChoiceError as error:
            say(f"{'paused' if error.exit_status == 3 else 'error'}: {error}", err=True)
            sys.exit(error.exit_status)

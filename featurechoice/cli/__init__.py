"""The command line: argument parsing and printing only. Each command imports the libraries it needs."""

import os
import platform
import sys
import warnings
from pathlib import Path

from featurechoice.cli import commands  # noqa: F401 (importing them adds them to the app)
from featurechoice.cli.app import app
from featurechoice.cli.printing import say, show_warning
from featurechoice.errors import FeatureChoiceError, FeatureChoiceWarning


def _keep_compiled_code() -> None:
    """Compiling is most of a small fit, so the command keeps up to 200 MB of it, unless JAX is set otherwise.

    Machines that share a home folder may have different processors.
    """
    home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(home / "featurechoice" / f"jax-{platform.node()}")
        os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", "200000000")
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.05")


def main(arguments: list[str] | None = None) -> None:
    """Exit with 0 when done, 2 for bad input or usage, 3 when paused, and 1 for anything else."""
    if arguments is None:  # the process is the command's own
        _keep_compiled_code()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.simplefilter("default", FeatureChoiceWarning)
        warnings.showwarning = show_warning
        try:
            app(arguments, prog_name="featurechoice")
        except FeatureChoiceError as error:
            say(f"{'paused' if error.exit_status == 3 else 'error'}: {error}", err=True)
            sys.exit(error.exit_status)

"""The command line: argument parsing and printing only. Each command imports the libraries it needs."""

import atexit
import gc
import os
import sys
import warnings
from pathlib import Path

from featurechoice.cli import commands  # noqa: F401 (importing them adds them to the app)
from featurechoice.cli.app import app
from featurechoice.cli.printing import say, show_warning
from featurechoice.errors import FeatureChoiceError, FeatureChoiceWarning
from featurechoice.model import code_store


def _keep_compiled_code() -> None:
    """Compiling is most of a small fit, so the command keeps its code, unless JAX has been given a cache."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        code_store.opened = code_store.CodeStore(home / "featurechoice" / "compiled")


def _collect_less_garbage() -> None:
    """The libraries make a million lasting objects, which Python would walk many times, and again at exit."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def main(arguments: list[str] | None = None) -> None:
    """Exit with 0 when done, 2 for bad input or usage, 3 when paused, and 1 for anything else."""
    if arguments is None:  # the process is the command's own
        _keep_compiled_code()
        _collect_less_garbage()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.simplefilter("default", FeatureChoiceWarning)
        warnings.showwarning = show_warning
        try:
            app(arguments, prog_name="featurechoice")
        except FeatureChoiceError as error:
            say(f"{'paused' if error.exit_status == 3 else 'error'}: {error}", err=True)
            sys.exit(error.exit_status)

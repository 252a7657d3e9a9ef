"""The command that audits a judge's log."""

from typing import Any

import featurechoice as fc
from featurechoice.cli import flags
from featurechoice.cli.app import Out, Rationales, app
from featurechoice.cli.call_flags import CALLS, DRY_RUN
from featurechoice.cli.flags import takes
from featurechoice.cli.printing import show


@app.command()
@takes(flags.ITEMS, flags.GROUPING, flags.WORDING, DRY_RUN, CALLS, flags.FIT)
def audit(rationales: Rationales, out: Out, **options: Any) -> None:
    """Find which features move a judge's overall choice."""
    show(fc.audit(rationales, out=out, **options))

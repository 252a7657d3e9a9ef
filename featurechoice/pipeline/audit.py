"""Explain a judge's overall choices by the features that it names."""

from typing import Any

from featurechoice.data.folder import PathLike
from featurechoice.data.rationales import RationaleSource
from featurechoice.pipeline.analyze import run_on_rationales
from featurechoice.pipeline.results import fit_folder


def audit(rationales: RationaleSource, *, out: PathLike, **options: Any) -> Any:
    """`analyze`, and then how far each feature, the position and the length move the judge's choice.

    Takes what `analyze` takes, and the rationales need `overall` (or `winner`). The `Run` that it returns has
    `audit`, and `importance` among its features.
    """
    return run_on_rationales("audit", fit_folder, rationales, out=out, **options)

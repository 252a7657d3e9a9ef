"""Replay a recorded run: a model's answers come from the package, and the fit is made afresh."""

from pathlib import Path
from typing import Any

from featurechoice.data.folder import PathLike, read_text
from featurechoice.errors import InputError
from featurechoice.inference.options import FitOptions
from featurechoice.pipeline.analyze import run_on_rationales
from featurechoice.pipeline.results import Extras, fit_folder
from featurechoice.runs import files
from featurechoice.runs.folder import Folder
from featurechoice.runs.run import Run

RECORDINGS = Path(__file__).parent.parent / "recordings"


def demo(*, out: PathLike = "demo-run", method: str = "fused", **options: Any) -> Run:
    """Fit the recorded answers on 200 synthetic cover letters. Needs no key and no network.

    Args:
        out: The run folder.
        method: "fused" replays a default run; "pairwise" replays 2,000 comparisons and no ratings.
        **options: The fields of `FitOptions`, and `calibrate`.
    """
    if method not in ("fused", "pairwise"):
        raise InputError(f"--method must be fused or pairwise, not {method!r}.")
    recording, fused = RECORDINGS / method, method == "fused"

    def conclude(folder: Folder, fitting: FitOptions, extras: Extras) -> Run:
        if fused and not folder.edited(files.GUIDES):
            folder.write(files.GUIDES, (recording / files.GUIDES).read_bytes())
        context = read_text(RECORDINGS / "job_ad.txt").strip()
        folder.update_summary(replay=True, settings={"method": method, "context": context})
        return fit_folder(folder, fitting, extras)

    return run_on_rationales(
        "demo",
        conclude,
        recording / files.RATIONALES,
        out=out,
        items=RECORDINGS / "letters.csv",
        ratings=recording / files.RATINGS if fused else None,
        codebook=None if Folder(out).edited(files.CODEBOOK) else recording / files.CODEBOOK,
        **options,
    )

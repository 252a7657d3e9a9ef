"""Replay a recorded run: a model's answers come from the package, and the fit is made afresh."""

from pathlib import Path
from typing import Literal, Unpack

from featurechoice.data.disk import PathLike, read_json, read_text
from featurechoice.errors import InputError
from featurechoice.inference.options import FitOptions
from featurechoice.pipeline.analyze import run_on_rationales
from featurechoice.pipeline.options import OF_THE_FIT, FitKeywords, refuse_unknown
from featurechoice.pipeline.results import Extras, fit_folder
from featurechoice.runs import files
from featurechoice.runs.folder import Folder
from featurechoice.runs.run import Run

RECORDINGS = Path(__file__).parent.parent / "recordings"
_BESIDE_THE_RATINGS = (files.GUIDES, files.CANDIDATES, files.EVIDENCE)


def demo(
    *,
    out: PathLike = "demo-run",
    method: Literal["fused", "pairwise"] = "fused",
    calibrate: bool | None = None,
    **options: Unpack[FitKeywords],
) -> Run:
    """Fit the recorded answers on 200 synthetic cover letters. Needs no key and no network.

    Args:
        out: The run folder.
        method: "fused" replays a default run; "pairwise" replays 2,000 comparisons and no ratings.
        calibrate: Whether to check the fit on held-out comparisons.
        **options: The fields of `FitOptions`.
    """
    refuse_unknown("demo", options, OF_THE_FIT)
    if method not in ("fused", "pairwise"):
        raise InputError(f"--method must be fused or pairwise, not {method!r}.")
    recording, fused = RECORDINGS / method, method == "fused"

    def conclude(folder: Folder, fitting: FitOptions, extras: Extras) -> Run:
        if not fused:
            folder.remove(*_BESIDE_THE_RATINGS, files.CHECK)
        for file in _BESIDE_THE_RATINGS if fused else ():
            if not folder.edited(file):
                folder.write(file, (recording / file).read_bytes())
        check = read_json(recording / "check.json") if fused else None
        context = read_text(RECORDINGS / "job_ad.txt").strip()
        folder.update_summary(replay=True, check=check, settings={"method": method, "context": context})
        return fit_folder(folder, fitting, extras)

    return run_on_rationales(
        "demo",
        conclude,
        recording / files.RATIONALES,
        out=out,
        items=RECORDINGS / "letters.csv",
        ratings=recording / files.RATINGS if fused else None,
        codebook=None if Folder(out).edited(files.CODEBOOK) else recording / files.CODEBOOK,
        calibrate=calibrate,
        **options,
    )

"""Replay a recorded run: a model's answers come from the package, and the fit is made afresh."""

from pathlib import Path
from typing import Any

from featurechoice.data.folder import PathLike, read_text, write_text
from featurechoice.errors import InputError
from featurechoice.inference.options import FitOptions
from featurechoice.pipeline.analyze import run_on_rationales
from featurechoice.pipeline.finish import Extras, fit_folder
from featurechoice.pipeline.ledger import Ledger
from featurechoice.pipeline.workspace import update_summary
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

    def conclude(ledger: Ledger, fitting: FitOptions, extras: Extras) -> Run:
        if fused and not ledger.edited("guides.csv"):
            with ledger.writing() as folder:
                write_text(read_text(recording / "guides.csv"), folder / "guides.csv")
        context = read_text(RECORDINGS / "job_ad.txt").strip()
        update_summary(ledger.folder, replay=True, settings={"method": method, "context": context})
        return fit_folder(ledger, fitting, extras)

    return run_on_rationales(
        "demo",
        conclude,
        recording / "rationales.jsonl",
        out=out,
        items=RECORDINGS / "letters.csv",
        ratings=recording / "ratings.csv" if fused else None,
        codebook=None if Ledger(Path(out)).edited("codebook.csv") else recording / "codebook.csv",
        **options,
    )

"""A blind sheet for people to grade, and the judge against what they fill in."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import overload

from featurechoice.analysis.outcome import blind_fit
from featurechoice.analysis.overall.fitting import fit_overall
from featurechoice.analysis.validation import Validation, check_judge
from featurechoice.data.disk import PathLike
from featurechoice.data.tables import Source
from featurechoice.errors import InputError
from featurechoice.pipeline.grading import labels_of, write_sheet
from featurechoice.pipeline.options import several
from featurechoice.pipeline.publishing import publish
from featurechoice.runs import files
from featurechoice.runs.run import Run, opened

SAMPLE = 60


@overload
def validate(
    run: PathLike | Run, *, labels: Source | Sequence[Source], by: str | Sequence[str] = ()
) -> Validation: ...
@overload
def validate(
    run: PathLike | Run,
    *,
    sample: int | None = None,
    features: str | Sequence[str] = (),
    show: str | Sequence[str] = (),
    seed: int = 0,
    out: PathLike | None = None,
) -> Path: ...
def validate(
    run: PathLike | Run,
    *,
    sample: int | None = None,
    features: str | Sequence[str] = (),
    show: str | Sequence[str] = (),
    seed: int = 0,
    out: PathLike | None = None,
    labels: Source | Sequence[Source] = (),
    by: str | Sequence[str] = (),
) -> Path | Validation:
    """Write a blind sheet of randomly drawn texts and return its path; or, with `labels`, check the judge.

    Args:
        run: A run, or its folder.
        sample: How many texts to draw; 60 if left out. A larger sample begins with the smaller one's texts.
        features: Those to grade, among which "overall". Left out, it is overall and all that were kept.
        show: Columns to show with each text. Left out, those that the judge was shown.
        seed: Seeds the draw.
        out: An xlsx or CSV file, in place of sheet.xlsx in the run folder.
        labels: Filled sheets, or tables of `id` and a column per feature. Each counts as one person, unless
            it has names under `rater`.
        by: Columns whose groups the judge may favour. Left out, all that hold a few names.
    """
    run, sources = opened(run), several(labels)
    if not sources:
        if by:
            raise InputError("--by looks for bias in the filled sheets, so it needs --labels.")
        return write_sheet(
            run, SAMPLE if sample is None else sample, several(features), several(show), seed, out
        )
    if sample is not None or features or show or out:
        raise InputError(
            "--labels reads filled sheets. --sample, --feature, --show and --out write a new one."
        )
    people = labels_of(run, sources)
    result = check_judge(_unprompted(run), people, several(by))
    if run.path is not None:
        publish(run, result, {files.VALIDATION: result.features, files.BIASES: result.biases}, sources)
    return replace(result, path=run.path)


def _unprompted(run: Run) -> Run:
    """The run without its prior formula, which may have read people's grades from the items."""
    if not run.options.prior:
        return run
    fit, overall, _ = fit_overall(blind_fit(run))
    return Run.of(fit, overall=overall)

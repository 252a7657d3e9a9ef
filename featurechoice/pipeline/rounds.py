"""Decide, from the fit so far, whether another round of comparisons is needed and which pairs it gets."""

import warnings
from dataclasses import replace
from typing import TYPE_CHECKING

from featurechoice.errors import FeatureChoiceWarning
from featurechoice.inference.options import FitOptions
from featurechoice.pipeline.inputs import read_inputs
from featurechoice.pipeline.study import Study
from featurechoice.stages.plan import Pair

if TYPE_CHECKING:
    from featurechoice.analysis.result import Fit


def next_pairs(study: Study, options: FitOptions, number: int) -> list[Pair]:
    """Two more comparisons per item, or none once every kept feature has reached the target."""
    design, size = study.design, study.plan.sample
    if design.target_reliability is not None or design.pairing == "adaptive":
        study.save_rationales()
        with warnings.catch_warnings():  # The final fit gives the warnings that still apply.
            warnings.simplefilter("ignore", FeatureChoiceWarning)
            fit = read_inputs(study.folder).fit(replace(options, backend="mle", priors=None))
        if fit.scores.columns.empty:
            return study.unused_pairs(size, size, f"round {number}")
        if design.target_reliability is not None and not _short_of(fit, design.target_reliability):
            return []
        if design.pairing == "adaptive":
            from featurechoice.stages.adaptive import adaptive_pairs

            return adaptive_pairs(fit, study.groups(size), seed=design.seed + number)
    return study.unused_pairs(size, size, f"round {number}")


def warn_if_short_of_target(fit: "Fit", target: float | None) -> None:
    if target is not None and (short := _short_of(fit, target)):
        warnings.warn(
            f"The rounds ended with these features below a reliability of {target:g}: {', '.join(short)}. "
            "Raise --rounds or --budget, or remove them from codebook.csv.",
            FeatureChoiceWarning,
            stacklevel=3,
        )


def _short_of(fit: "Fit", target: float) -> list[str]:
    features = fit.features
    return list(features.loc[features["kept"] & (features["reliability"] < target), "feature"])

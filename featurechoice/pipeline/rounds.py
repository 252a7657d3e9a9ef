"""Decide, from the fit so far, whether another round of comparisons is needed and which pairs it gets."""

import warnings
from dataclasses import replace

from featurechoice.errors import FeatureChoiceWarning
from featurechoice.inference.options import FitOptions
from featurechoice.pipeline.finish import read_inputs
from featurechoice.pipeline.study import Study
from featurechoice.stages.plan import Pair


def next_pairs(study: Study, options: FitOptions, number: int) -> list[Pair]:
    """Two more comparisons per item, or none once every kept feature has reached the target."""
    design, size = study.design, study.plan.sample
    if design.target_reliability is not None or design.pairing == "adaptive":
        study.save_rationales()
        with warnings.catch_warnings():  # The final fit gives the warnings that still apply.
            warnings.simplefilter("ignore", FeatureChoiceWarning)
            fit = read_inputs(study.ledger).fit(replace(options, backend="mle", priors=None))
        reliability = fit.features.loc[fit.features["kept"], "reliability"]
        if (
            design.target_reliability is not None
            and len(reliability)
            and reliability.min() >= design.target_reliability
        ):
            return []
        if design.pairing == "adaptive" and len(reliability):
            from featurechoice.stages.adaptive import adaptive_pairs

            return adaptive_pairs(fit, study.groups(size), seed=design.seed + number)
    return study.unused_pairs(size, size, f"round {number}")

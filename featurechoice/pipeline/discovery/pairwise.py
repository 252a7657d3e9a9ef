"""The paper's method: group the phrases of many open comparisons, and add rounds of more."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any

from featurechoice.data.codebook import Codebook
from featurechoice.data.rationales import phrase_counts
from featurechoice.errors import FeatureChoiceError, FeatureChoiceWarning
from featurechoice.inference.options import FitOptions
from featurechoice.pipeline.discovery.design import pairs_to_verify, texts_to_verify
from featurechoice.pipeline.discovery.state import Discovery, present_names
from featurechoice.pipeline.grouping import grow_codebook
from featurechoice.pipeline.inputs import read_inputs
from featurechoice.stages.plan import Pair

if TYPE_CHECKING:
    from featurechoice.analysis.result import Fit

_MOST_TO_VERIFY = 40  # In one call. Any more get a further round.


def group(run: Discovery, *, propose: bool = True) -> None:
    counts, own = phrase_counts(run.records), run.design.features
    if not grow_codebook(run.folder, run.panel, counts, own_features=own, propose=propose).features:
        raise FeatureChoiceError("The judge named no feature on which the texts differ. Give a --context.")
    run.decide({"grouped": True})


def verify(run: Discovery, *, seldom_cited: bool = False) -> None:
    """Put the user's features to the judge by name, and if so wished those that were seldom cited."""
    covered: set[str] = set()
    codebook, decisions = run.codebook, run.folder.decisions
    for number in count(1):
        key = f"verify {number}"
        if decisions.get(key) is None and covered >= set(codebook.features):
            return
        planned = decisions.once(key, partial(_plan_verifying, run, key, codebook, covered, seldom_cited))
        covered |= present_names(planned["considered"], codebook)
        if planned["asked"]:
            asked = run.questions(planned["pairs"], mode="asked", features=planned["asked"])
            run.records += run.panel.compare("verify", asked, run.texts)


def spend_rounds(run: Discovery, options: FitOptions, place: Callable[[], object]) -> None:
    """More open comparisons, round by round, until the target is met or the rounds or the money end."""
    for number in range(1, run.design.most_rounds + 1):
        pairs = run.folder.decisions.get(f"round {number}") or _next_pairs(run, options, number)
        if not pairs:
            return
        run.decide({f"round {number}": pairs})
        label = f"adaptive-{number}" if run.design.pairing == "adaptive" else "random"
        run.records += run.panel.compare("rounds", run.questions(pairs, round=label), run.texts)
        place()
        if "rounds" in run.panel.cut_short:
            return


def fit_so_far(run: Discovery, options: FitOptions, last: "Fit | None" = None) -> tuple["Fit", list[Warning]]:
    """The optimiser's fit of the folder, and its warnings, held back since a later fit may outdate them."""
    from featurechoice.runs.saved_fit import load_memory

    run.save_rationales()
    with warnings.catch_warnings(action="ignore", category=FeatureChoiceWarning):  # They are read again.
        inputs = read_inputs(run.folder)
    with warnings.catch_warnings(record=True, action="always", category=FeatureChoiceWarning) as caught:
        fit = inputs.fit(replace(options, backend="mle", priors=None), last or load_memory(run.folder.path))
    return fit, [warning.message for warning in caught if isinstance(warning.message, Warning)]


def short_of(fit: "Fit", target: float) -> list[str]:
    features = fit.features
    return list(features.loc[features["kept"] & (features["reliability"] < target), "feature"])


def _next_pairs(run: Discovery, options: FitOptions, number: int) -> list[Pair]:
    """Two more comparisons per item, or none once every kept feature has reached the target."""
    design, size = run.design, run.plan.sample
    if design.target_reliability is not None or design.pairing == "adaptive":
        fit, _ = fit_so_far(run, options)
        if fit.scores.columns.empty:
            return run.unused_pairs(size, size, f"round {number}")
        if design.target_reliability is not None and not short_of(fit, design.target_reliability):
            return []
        if design.pairing == "adaptive":
            from featurechoice.stages.adaptive import adaptive_pairs

            return adaptive_pairs(fit, run.groups(size), seed=design.seed + number)
    return run.unused_pairs(size, size, f"round {number}")


def _plan_verifying(
    run: Discovery, key: str, codebook: Codebook, covered: set[str], seldom_cited: bool
) -> dict[str, Any]:
    size, cited = run.plan.sample, run.citations(codebook)
    new = [name for name in codebook.features if name not in covered]
    own = present_names(run.design.features, codebook)
    rare = [name for name in new if seldom_cited and cited[name] < size / 2 and name not in own]
    rare.sort(key=lambda name: -cited[name])
    chosen = own.union(rare[:_MOST_TO_VERIFY])
    return {
        "considered": [name for name in new if name not in rare[_MOST_TO_VERIFY:]],
        "asked": {name: codebook.descriptions[name] for name in new if name in chosen},
        "pairs": run.unused_pairs(texts_to_verify(size), pairs_to_verify(size), key),
    }

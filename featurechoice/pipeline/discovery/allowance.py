"""Spend the allowance on the features that fall short, in whichever way gains more for the money."""

import math
import warnings
from collections import Counter
from typing import TYPE_CHECKING, Any

import pandas as pd

from featurechoice.inference.options import FitOptions
from featurechoice.pipeline.costs import price_ratio
from featurechoice.pipeline.discovery import check
from featurechoice.pipeline.discovery.design import MOST_ROUNDS
from featurechoice.pipeline.discovery.flow import Flow
from featurechoice.pipeline.discovery.pairwise import fit_so_far
from featurechoice.pipeline.discovery.state import FURTHER, present_names

if TYPE_CHECKING:
    from featurechoice.analysis.result import Fit

STAGE = "allowance"
_LEAST_GAIN = 0.005  # In reliability, from a call for every text.
_LEAST_CALLS = 20
_MARGIN = 1.25  # On the calls that should just reach the target, so that one purchase usually does.


def spend(flow: Flow, options: FitOptions) -> "Fit | None":
    """Fit and buy in turn. Returns the last fit, unless the options call for another backend."""
    fit, held_back = fit_so_far(flow.run, options)
    while _plan_purchase(flow, fit):
        flow.ask()
        flow.save()
        fit, held_back = fit_so_far(flow.run, options, fit)
    flow.run.folder.update_summary(check=_account(flow))
    if options.backend != "mle":
        return None
    for warning in held_back:
        warnings.warn(warning, stacklevel=5)
    return fit


def _plan_purchase(flow: Flow, fit: "Fit") -> bool:
    """Plan repeats or comparisons, and say whether there are any."""
    run, ratings = flow.run, flow.ratings
    number = sum(one["stage"] == STAGE for one in [*ratings.sheets, *run.folder.decisions.get(FURTHER, [])])
    most = MOST_ROUNDS if run.design.rounds is None else run.design.rounds
    left, shortfall = check.allowance_left(run), _shortfall(fit, run.design.target)
    if number >= most or not left or shortfall.empty or run.panel.cut_short:
        return False
    gains = _expected_gains(fit).reindex(shortfall.index).fillna(0)
    gains = gains[gains.max(axis="columns") >= _LEAST_GAIN]
    if gains.empty:
        return False
    calls = pd.Series({"repeat": len(run.texts), "comparison": run.plan.sample / 2})
    price = calls * pd.Series({"repeat": 1.0, "comparison": price_ratio(run.panel, run.plan, len(gains))})
    way = (gains.clip(upper=shortfall[gains.index], axis="index").sum() / price).idxmax()
    share = _MARGIN * (shortfall[gains.index] / gains[way].clip(lower=_LEAST_GAIN)).max()
    size = min(left, max(math.ceil(share * calls[way]), _LEAST_CALLS), len(run.texts))
    codebook, short = run.codebook, set(gains.index)
    if way == "repeat":
        guides = {
            f: guide for f, guide in flow.rubric.to_rate.items() if present_names([f], codebook) & short
        }
        repeat = max(sheet["repeat"] for sheet in ratings.sheets) + 1
        sheets = ratings.lacking(_least_sure(fit, fit.ratings, short)[:size], guides, repeat, STAGE, parts=())
        planned = ratings.with_sheets(sheets) if sheets else None
    else:
        kind = check.asking({name: about for name, about in codebook.descriptions.items() if name in short})
        if run.design.pairing == "adaptive":
            from featurechoice.stages.adaptive import adaptive_pairs

            pairs = adaptive_pairs(fit, run.groups(run.plan.sample), seed=run.design.seed + number)[:size]
            kind["round"] = f"adaptive-{number + 1}"
        else:
            pairs = run.unused_pairs(run.plan.sample, size, f"{STAGE} {number}")
        planned, size = run.with_comparisons(STAGE, (pairs, kind)) if pairs else None, len(pairs)
    if planned:
        run.decide(planned | check.spending(run, size))
    return bool(planned)


def _expected_gains(fit: "Fit") -> pd.DataFrame:
    """The model's, for the kept features. One dropped as too noisy gains the noise that a repeat removes."""
    features = fit.features.set_index("feature")
    reliability, noise = features["reliability"], features.get("rating_noise", 0)
    rough = pd.DataFrame({"repeat": reliability / (1 - noise / 2) - reliability, "comparison": 0.0})
    return rough if fit.scores.columns.empty else fit.expected_gain().combine_first(rough)[list(rough)]


def _account(flow: Flow) -> dict[str, Any]:
    """For the summary: the target, the allowance, and what it bought for each feature."""
    run, ratings, comparisons = flow.run, Counter[str](), Counter[str]()
    for sheet in flow.ratings.sheets:
        if sheet["stage"] == STAGE:
            ratings.update(dict.fromkeys(sheet["guides"], len(sheet["items"])))
    for one in run.folder.decisions.get(FURTHER, []):
        if one["stage"] == STAGE:
            comparisons.update(dict.fromkeys(one["kind"]["features"], len(one["pairs"])))
    return {
        "target": run.design.target,
        "allowance": run.design.allowance_for(len(run.texts)),
        "spent": run.folder.decisions.get(check.SPENT, 0),
        "extra_ratings": dict(ratings),
        "extra_comparisons": dict(comparisons),
    }


def _shortfall(fit: "Fit", target: float) -> pd.Series:
    """A feature that the screen drops as too noisy still counts, but not one that the user has cut."""
    from featurechoice.analysis.screening import CUT

    features = fit.features.set_index("feature")
    shortfall = target - features.loc[~features["reason"].str.startswith(CUT), "reliability"]
    return shortfall[shortfall > 0]


def _least_sure(fit: "Fit", ratings: pd.DataFrame, features: set[str]) -> list[str]:
    """The texts that have been rated least often, and among those the ones with the widest intervals."""
    times = ratings.dropna(subset=[f for f in ratings if f in features], how="all")["id"].value_counts()
    errors = fit.intervals[fit.intervals["feature"].isin(features)].groupby("item")["se"].mean().astype(float)
    order = pd.DataFrame({"times": times, "sure": -errors.reindex(times.index).fillna(0).round(3)})
    return list(order.sort_index().sort_values(["times", "sure"], kind="stable").index)

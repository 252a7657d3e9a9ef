"""A run in plain sentences: what was read and by whom, how far to trust it, and a paragraph of methods."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from featurechoice.analysis.audit.result import ALL, Audit
from featurechoice.report.rubric import Feature
from featurechoice.runs.run import Run

_NAMED = 3


class Point(NamedTuple):
    """A finding about trust: whether it reassures, the finding, and what follows from it."""

    good: bool
    finding: str
    detail: str


def plural(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str]) -> str:
    shown = [*names[:_NAMED], f"{len(names) - _NAMED} more"] if len(names) > _NAMED + 1 else list(names)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def models(run: Run) -> list[str]:
    """The models that the run itself asked."""
    named = run.summary.get("settings", {}).get("model") or []
    return [named] if isinstance(named, str) else list(named)


def judges(run: Run) -> list[str]:
    return list(run.verdicts["judge"].dropna().unique()) if "judge" in run.verdicts else []


def judged_by_model(run: Run) -> bool:
    """Otherwise the comparisons came in a file, and people may have made them."""
    return run.summary.get("command") in ("discover", "demo")


def judge(run: Run) -> str:
    if judged_by_model(run):
        names = models(run) or judges(run)
        kind = "language models" if len(names) > 1 else "a language model"
        return f"{kind} ({listed(names)})" if names else kind
    names = judges(run)
    return f"the judge{'s' * (len(names) > 1)} named {listed(names)}" if names else "an unnamed judge"


def rating_count(run: Run) -> int:
    """The rows of the ratings that hold any."""
    if run.ratings is None:
        return 0
    return int(run.ratings.drop(columns=["id", "rater"], errors="ignore").notna().any(axis="columns").sum())


def choice_count(audit: Audit) -> int:
    """The log's overall choices, ties included. The fit's comparisons may be a model's reading of a few."""
    return int(audit.judges.set_index("judge").loc[ALL, ["decisions", "ties"]].sum())


def scorer(run: Run) -> str:
    """Whose view of the texts the scores give."""
    if run.audit is not None and models(run):
        return f"a language model's reading ({listed(models(run))}) of a judge's log"
    return judge(run)


def _audited(run: Run, audit: Audit) -> str:
    log = f"The log holds {plural(choice_count(audit), 'choice')} between two texts, made by {judge(run)}."
    if run.features.empty:
        return log
    reader = f", as read by a language model ({listed(models(run))})" if models(run) else ""
    return f"{log} The features come from {plural(len(run.verdicts), 'comparison')}{reader}."


def what_was_done(run: Run, rubric: Sequence[Feature]) -> str:
    texts, pairs = plural(len(run.scores), "text"), plural(len(run.verdicts), "comparison")
    if run.audit is not None:
        return _audited(run, run.audit)
    kept = plural(len(rubric), "feature")
    if not judged_by_model(run):
        ratings = f", and from {plural(rating_count(run), 'rating')}" if rating_count(run) else ""
        return f"{texts} were scored on {kept} from {pairs} made by {judge(run)}{ratings}."
    found = (
        f"This judge compared {plural(len(run.verdicts), 'pair')} to find how they differ, which gave {kept}."
    )
    rated = " It also rated the texts one by one." if rating_count(run) else ""
    return f"The {texts} were judged by {judge(run)}, not by a person. {found}{rated}"


def trust(run: Run, rubric: Sequence[Feature]) -> Iterator[Point]:
    """All but whether people have checked the scores, which the page adds."""
    if not rubric:
        return
    rough = [feature.name for feature in rubric if not feature.reliable]
    steady = f"{len(rubric) - len(rough)} of {plural(len(rubric), 'feature')}" if rough else "Every feature"
    if len(rough) == len(rubric):
        yield Point(
            False, "No feature is steady enough to compare single texts.", "Trust only large differences."
        )
    else:
        finding = (
            f"{steady} {'is' if not rough or len(rubric) - len(rough) == 1 else 'are'} measured reliably."
        )
        only = f" On {listed(rough)}, trust only large differences." if rough else ""
        yield Point(2 * len(rough) < len(rubric), finding, _precision(rubric) + only)
    if not np.isnan(agreed := _agreement(run)):
        doubted = int(run.intervals["contradicted"].sum())
        flagged = f" Ratings that they contradict are flagged: {doubted:,}." if doubted else ""
        detail = f"They were asked for separately, and chance would give 50%.{flagged}"
        yield Point(agreed >= 0.8, f"Ratings and comparisons agree {agreed:.0%} of the time.", detail)
    if (choices := run.choices) and pd.notna(share := choices["explained"]):
        detail = "That is how often the weighted features pick the text that the judge preferred."
        yield Point(share >= 0.75, f"The rubric explains {share:.0%} of the judge's choices.", detail)


def _precision(rubric: Sequence[Feature]) -> str:
    rated = [feature for feature in rubric if feature.rated]
    alike = [f for f in rated if (f.low, f.high) == (rated[0].low, rated[0].high)] or rubric
    half = float(np.median([np.mean(f.values[:, 2] - f.values[:, 1]) / 2 for f in alike]))
    if not rated:
        return f"A text's percentile is typically known to within {half:.0f} points."
    scale = f"{alike[0].low:g} to {alike[0].high:g}"
    return f"A level is typically known to within {alike[0].shown(half)} on the scale of {scale}."


def _agreement(run: Run) -> float:
    """The share of cited winners that have the higher rating, over the kept features."""
    table = run.features[run.features["kept"]].reindex(columns=["rating_agreement", "citations"]).dropna()
    total = table["citations"].sum()
    return float(table["rating_agreement"] @ table["citations"] / total) if total else np.nan


def methods(run: Run, rubric: Sequence[Feature]) -> str:
    """A paragraph for a paper or a file note, with the run's own counts."""
    return " ".join(_methods(run, rubric))


def _methods(run: Run, rubric: Sequence[Feature]) -> Iterator[str]:
    version = run.summary.get("versions", {}).get("featurechoice", "")
    done = "scored" if rubric else "analysed the comparisons of"
    yield f"We {done} {plural(len(run.scores), 'text')} with {f'featurechoice {version}'.strip()}."
    compared = pd.concat([run.verdicts["first"], run.verdicts["second"]]).nunique()
    among = "them" if compared == len(run.scores) else f"{compared:,} of the texts"
    failed = run.summary.get("counts", {}).get("failed_comparisons")
    lost = f", of which {failed:,} got no usable answer and counted as missing" if failed else ""
    pairs = plural(len(run.verdicts), "pairwise comparison")
    data = f"The data were {pairs} among {among}, made by {judge(run)}{lost}."
    yield data if run.audit is None else _audited(run, run.audit)
    if run.summary.get("replay"):
        yield "The model's answers were replayed from a recording."
    if len(run.features):
        origin = "Grouping the differences that were named gave" if run.rationales else "They covered"
        yield f"{origin} {plural(len(run.features), 'feature')}, of which {len(rubric)} were kept."
    if rating_count(run):
        assert run.ratings is not None
        guided = ", following a written guide for each feature" if any(f.wording for f in rubric) else ""
        rated = run.ratings.drop(columns="rater", errors="ignore").set_index("id").dropna(how="all")
        texts = plural(rated.index.nunique(), "text")
        yield f"There were also {plural(rating_count(run), 'direct rating')} of {texts}{guided}."
    if rubric:
        yield from _estimation(run, rubric)
    if rubric and (choices := run.choices):
        yield f"Weights were estimated from {plural(choices['decisions'], 'overall choice')}."
    if calls := run.summary.get("calls"):
        cost = run.summary.get("cost")
        yield f"The run made {plural(calls, 'model call')}{f', which cost ${cost:,.2f}' if cost else ''}."


def _estimation(run: Run, rubric: Sequence[Feature]) -> Iterator[str]:
    options = run.options
    seen = ["which text won each feature"]
    seen += ["whether the feature was named at all"] * (not options.winner_only)
    seen += ["the ratings"] * any(feature.rated for feature in rubric)
    how = "by numerical optimisation, with 95% intervals from a normal approximation"
    if run.posterior is not None:
        chains = plural(options.chains, "chain")
        how = f"by NUTS ({chains} of {options.draws:,} draws), with 95% posterior intervals"
    yield f"Scores come from a Bradley-Terry-type model of {listed(seen)}, fitted {how}."
    if not run.converged:
        yield "The fit did not converge."
    low, middle, high = np.quantile([feature.reliability for feature in rubric], [0, 0.5, 1])
    yield f"The kept features' reliability had a median of {middle:.2f} (range {low:.2f} to {high:.2f})."
    yield "The intervals reflect the judge's noise, and not any bias that it applies consistently."

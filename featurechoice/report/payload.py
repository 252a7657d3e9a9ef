"""What the page's script needs, as JSON. Texts are given by their rows, and features by their columns."""

from base64 import b64encode
from collections import Counter
from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import Any

import numpy as np
import pandas as pd

from featurechoice.analysis.audit.result import ALL, Audit
from featurechoice.data.cells import as_text
from featurechoice.data.logs.columns import PROMPT, WORDED
from featurechoice.report.evidence import Evidence
from featurechoice.report.rubric import Feature, wide
from featurechoice.report.wording import scorer
from featurechoice.runs.run import Run

MOST_SCORES = 5_000_000  # A page with more would take a browser too long to open.
MOST_CHARACTERS = 15_000_000  # of texts with their evidence
_CHARACTERS_PER_COMPARISON = 250
_FINE_SCORES = 500_000  # Past this many, errors are packed in one byte each.
_MOST_LABELS, _LONGEST_LABEL = 6, 60
_CAUSES = {"(length)": "Length", "(remainder)": "What the features miss"}
_ONE_BYTE, _TWO_BYTES = 254, 65_534  # steps that fit, beside the code of an empty cell


def payload(run: Run, rubric: Sequence[Feature], evidence: Evidence, wanted: Iterable[int]) -> dict[str, Any]:
    """`wanted` are the rows whose texts the rest of the page shows, and that must therefore be in it."""
    features = sorted(rubric, key=lambda feature: feature.column)
    overall = _overall(run)
    items = pd.DataFrame({"id": []}) if run.items is None else run.items
    own = items.set_index("id").reindex(run.scores.index).drop(columns="text", errors="ignore")
    show = _shown_columns(run, own)
    prompts = ["\n".join(cells) for cells in zip(*(as_text(own[name]) for name in show), strict=True)]
    held = _held(run, rubric, evidence, overall, wanted, prompts)
    grouped = run.components.nunique() > 1
    return {
        "key": sha256(repr(sorted(run.scores.columns)).encode()).hexdigest()[:12],
        "judge": scorer(run),
        "ids": list(run.scores.index),
        "features": [_feature(feature) for feature in features],
        "order": [feature.column for feature in rubric],
        "tables": _tables(run, features),
        "contradicted": np.flatnonzero(wide(run, "contradicted")).tolist(),
        "overall": None if overall is None else overall.round(4).to_dict("list"),
        "audit": None if run.audit is None else _pulls(run.audit, run.scores.index),
        "groups": run.components.tolist() if grouped else None,
        "groupNames": _group_names(run, own) if grouped else None,
        "cut": int(np.clip(run.components.value_counts().median() // 4, 1, 10)),
        "labels": _labels(own.drop(columns=show)),
        "partial": len(held) < len(run.scores),
        "texts": {row: evidence.texts[row] for row in held if evidence.texts[row]},
        "prompts": {row: prompts[row] for row in held if prompts},
        "passages": {
            row: [(column, *span) for column, spans in found.items() for span in spans]
            for row, found in evidence.passages.items()
            if row in held
        },
        "explained": {
            row: {column: said._asdict() for column, said in found.items()}
            for row, found in evidence.explained.items()
            if row in held
        },
        "comparisons": [c._asdict() for c in evidence.comparisons if not held.isdisjoint(c.pair)],
    }


def _overall(run: Run) -> pd.DataFrame | None:
    """None unless every text has an overall score, which in an audit takes a comparison with a choice."""
    if run.overall is None or not run.scores.index.isin(run.overall["item"]).all():
        return None
    return run.overall.set_index("item").reindex(run.scores.index)


def _shown_columns(run: Run, own: pd.DataFrame) -> list[str]:
    """What the judge saw with each text. A log's prompt counts, unless it is only the number of one."""
    if run.audit is not None and PROMPT in own and as_text(own[PROMPT]).str.contains(WORDED).any():
        return [PROMPT]
    return [name for name in run.summary.get("settings", {}).get("show") or () if name in own]


def _held(
    run: Run,
    rubric: Sequence[Feature],
    evidence: Evidence,
    overall: pd.DataFrame | None,
    wanted: Iterable[int],
    prompts: list[str],
) -> set[int]:
    """The texts that fit: the wanted and the explained, then those that stand out overall or on a feature."""
    compared = Counter(row for found in evidence.comparisons for row in found.pair)
    sizes = np.array(
        [len(t) + _CHARACTERS_PER_COMPARISON * compared[i] for i, t in enumerate(evidence.texts)]
    )
    if prompts:
        sizes += np.array([len(prompt) for prompt in prompts])
    if sizes.sum() <= MOST_CHARACTERS:
        return set(range(len(sizes)))
    places = run.scores.rank(ascending=False, method="first").min(axis="columns").to_numpy() * len(rubric)
    if overall is not None:
        places = np.minimum(places, overall["rank"].to_numpy())
    first = [*wanted, *evidence.explained]
    places[first] = 0
    order = np.argsort(places, kind="stable")
    return {*first, *order[np.cumsum(sizes[order]) <= MOST_CHARACTERS].tolist()}


def _feature(feature: Feature) -> dict[str, Any]:
    guide = feature.guide.without_examples()
    return {
        "name": feature.name,
        "rated": feature.rated,
        "low": feature.low,
        "high": feature.high,
        "digits": feature.digits,
        "spread": max(float(feature.scores.std()), 1e-6),
        "weight": round(feature.weight.estimate, 2) + 0 if feature.weight else 0,
        "lead": guide.lead or feature.description,
        "steps": [{"label": s.label, "from": s.first, "to": s.last, "words": s.words} for s in guide.steps],
    }


def _tables(run: Run, features: Sequence[Feature]) -> dict[str, Any]:
    fine = _TWO_BYTES if run.scores.size <= _FINE_SCORES else _ONE_BYTE
    values = np.stack([feature.values for feature in features], axis=1)
    ratings = pd.DataFrame({"id": []}) if run.ratings is None else run.ratings
    rated = ratings.set_index("id").reindex(columns=run.scores.columns).groupby("id").mean()
    shown = {"value": values[..., 0], "lower": values[..., 1], "upper": values[..., 2]}
    shown["rating"] = rated.reindex(run.scores.index).to_numpy(float)
    unit = np.array([10.0**-feature.digits for feature in features])
    return {
        "score": _packed(run.scores.to_numpy(), _TWO_BYTES),
        "noise": _packed(run.noise.to_numpy(), fine),
        "shared": _packed(run.shared_error.to_numpy(), fine),
        **{name: _packed(np.round(table / unit) * unit, step=unit) for name, table in shown.items()},
    }


def _pulls(audit: Audit, ids: pd.Index) -> dict[str, Any] | None:
    """What `Audit.explain` adds up: each text's pull on a decision, by cause, and that of coming first."""
    scores = audit.scores[audit.scores["judge"] == ALL]
    if scores.empty:
        return None
    pulls = scores.pivot(index="item", columns="feature", values="score").reindex(ids)
    return {
        "causes": [_CAUSES.get(name, name) for name in pulls.columns],
        "pulls": _packed(pulls.to_numpy(float), _TWO_BYTES),
        "position": float(np.nan_to_num(audit.judges.set_index("judge").loc[ALL, "position"])),
    }


def _packed(table: np.ndarray, steps: int = 0, step: np.ndarray | None = None) -> dict[str, Any]:
    """Each column as whole steps above its least value, in one or two bytes a cell. Code 0 is empty."""
    low, high = np.nan_to_num([np.fmin.reduce(table), np.fmax.reduce(table)])
    step = (
        np.maximum(high - low, 1e-9) / steps if step is None else np.maximum(step, (high - low) / _TWO_BYTES)
    )
    codes = np.nan_to_num(np.round((table - low) / step) + 1)
    is_wide = bool(codes.max() > _ONE_BYTE + 1)
    packed = b64encode(codes.astype("<u2" if is_wide else "u1").tobytes()).decode()
    return {"codes": packed, "wide": is_wide, "low": low.tolist(), "step": step.tolist()}


def _labels(own: pd.DataFrame) -> dict[str, list[str]]:
    """The first of the user's own columns that hold something short, such as a name or a class."""
    columns = {str(name): as_text(cells) for name, cells in own.items()}
    short = [name for name, cells in columns.items() if 0 < cells.str.len().max() <= _LONGEST_LABEL]
    return {name: columns[name].tolist() for name in short[:_MOST_LABELS]}


def _group_names(run: Run, own: pd.DataFrame) -> dict[int, str]:
    """Unlinked groups go by their value of `--within`, where that tells them apart."""
    numbers = sorted(run.components.unique().tolist())
    within = run.summary.get("settings", {}).get("within")
    names = as_text(own[within]).groupby(run.components).first() if within in own else None
    if names is None or not names.is_unique:
        return {number: str(number) for number in numbers}
    return {number: names[number][:_LONGEST_LABEL] for number in numbers}

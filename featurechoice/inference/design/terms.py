"""Formula columns as parameters, and the checks that the data can tell them apart."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse.linalg import lsqr

from featurechoice.errors import InputError
from featurechoice.inference.design.formulas import Column
from featurechoice.inference.design.graph import Graph
from featurechoice.model.channels.base import Parameter, Terms

FORM_NOTE = "A difference between the items: identified only by the model's form."
MOST_LEVELS = 100
_GROUP_TERM = re.compile(r"\+?\s*\(\s*1\s*\|\s*(`[^`]+`|\w+)\s*\)")


def split_groups(formula: str | None) -> tuple[str | None, list[str]]:
    """The formula without its group-level terms, such as `(1|judge)`, and their columns."""
    groups = [name.strip("`") for name in _GROUP_TERM.findall(formula or "")]
    return _GROUP_TERM.sub("", formula or "").strip().lstrip("+") or None, groups


def levels_of(column: str, fitted: pd.DataFrame, rows: pd.DataFrame) -> tuple[list[str], np.ndarray]:
    """A column's values in `fitted`, and which of them each of `rows` has. An unknown one has none."""
    if column not in fitted:
        raise InputError(f"There is no column {column!r} to group by, only: {', '.join(fitted.columns)}.")
    levels = sorted(fitted[column].dropna().astype(str).unique())
    if not 2 <= len(levels) <= MOST_LEVELS:
        raise InputError(f"To group by {column!r}, it needs 2 to {MOST_LEVELS} values, not {len(levels)}.")
    values = rows[column].astype(str) if column in rows else pd.Series("", rows.index)
    return levels, (values.to_numpy(object)[:, None] == np.array(levels, object)).astype(float)


def group_terms(column: str, levels: Sequence[str], matrix: np.ndarray, per_feature: bool) -> Terms:
    """An effect per level, drawn from a normal distribution whose width is learned."""
    name = f"(1|{column})"
    effects = Parameter(per_feature, sd=f"log_sd{name}", labels=tuple(f"{name}[{level}]" for level in levels))
    return Terms({name: effects, f"log_sd{name}": Parameter(per_feature, mean=-0.7, sd=1.0)}, {name: matrix})


def linear_terms(
    fitted: list[Column],
    rows: list[Column],
    known: Sequence[np.ndarray] = (),
    differences: Sequence[str] = (),
) -> Terms:
    """The columns of `rows`, scaled so that those of `fitted` have a root mean square of 1.

    A term that `known` and the earlier terms already span is refused.
    """
    for index, column in enumerate(fitted):
        if unexplained(column.values, [*known, *(earlier.values for earlier in fitted[:index])]) < 1e-7:
            others = ", ".join(repr(earlier.name) for earlier in fitted[:index])
            cause = f"it is constant, or follows from {others}" if others else "it is constant"
            raise InputError(f"The term {column.name!r} cannot be identified: {cause}.")
    found = Terms({}, {})
    for name, per_feature in (("terms", False), ("feature_terms", True)):
        if chosen := [index for index, column in enumerate(fitted) if column.per_feature == per_feature]:
            scales = tuple(float(np.sqrt(np.mean(fitted[i].values ** 2))) for i in chosen)
            found.parameters[name] = Parameter(
                per_feature,
                labels=tuple(fitted[i].name for i in chosen),
                scales=scales,
                notes=tuple(FORM_NOTE if fitted[i].variables & set(differences) else "" for i in chosen),
            )
            found.columns[name] = np.column_stack([rows[i].values for i in chosen]) / scales
    return found


def item_differences(variables: Sequence[str], pairs: pd.DataFrame, graph: Graph) -> dict[str, np.ndarray]:
    """The variables that are one item's value minus the other's, with those values."""
    found = {}
    for name in variables:
        if name in pairs and pd.api.types.is_numeric_dtype(pairs[name]):
            gaps = pairs[name].to_numpy(float)
            values = lsqr(graph.incidence, gaps, atol=1e-10, btol=1e-10)[0]
            if np.linalg.norm(graph.incidence @ values - gaps) < 0.02 * np.linalg.norm(gaps):  # rounding
                found[name] = graph.centre(values)
    return found


def unexplained(values: np.ndarray, others: Sequence[np.ndarray]) -> float:
    """The relative size of what the other columns leave of this one."""
    size = np.linalg.norm(values)
    if size < 1e-10:
        return 0.0
    if not others:
        return 1.0
    basis = np.column_stack(others)
    return float(np.linalg.norm(values - basis @ np.linalg.lstsq(basis, values)[0]) / size)

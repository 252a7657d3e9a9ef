"""The coefficients of each channel, and the checks that the data can tell them apart."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from scipy.sparse.linalg import lsqr

from featurechoice.errors import InputError
from featurechoice.inference.design.formulas import (
    INTERCEPT,
    LENGTH_GAP,
    Column,
    columns,
    item_covariates,
    with_length_gap,
)
from featurechoice.inference.design.graph import Graph
from featurechoice.inference.options import FitOptions

Channel = Literal["citation", "winner", "prior"]
GAMMA, POSITION, RATING = "gamma", "position", "rating"
OPEN, ASKED = "open", "asked"
FORM_NOTE = "A difference between the items: identified only by the model's form."


@dataclass(frozen=True)
class Term:
    """A row of the coefficient matrix. Its column is divided by `scale` while fitting."""

    channel: Channel
    name: str
    shared: bool
    scale: float = 1.0
    note: str = ""

    @property
    def is_gamma(self) -> bool:
        """Whether this is the baseline citation propensity of one mode."""
        return self.channel == "citation" and self.name.partition("[")[0] == GAMMA


def modes(pairs: pd.DataFrame) -> pd.Series:
    """Each comparison's mode."""
    return pairs["mode"].fillna(OPEN) if "mode" in pairs else pd.Series(OPEN, index=pairs.index)


def comparison_columns(
    labels: pd.DataFrame, items: pd.DataFrame | None, options: FitOptions, new: pd.DataFrame | None = None
) -> tuple[list[Column], list[Column]]:
    """The citation and winner channels' columns, for the fitted comparisons or for `new` ones."""
    if LENGTH_GAP in f"{options.citation} {options.winner}":
        new = new if new is None or LENGTH_GAP in labels else with_length_gap(new, items)
        labels = with_length_gap(labels, items)
    seen = sorted(set(modes(labels).unique()) - {ASKED}, key=lambda mode: (mode != OPEN, mode)) or [OPEN]
    mode = modes(labels) if new is None else modes(new).where(modes(new).isin(seen), seen[0])
    gammas = [
        Column(GAMMA if name == seen[0] else f"{GAMMA}[{name}]", (mode == name).to_numpy(float), True)
        for name in seen
    ]
    citation = gammas + [c for c in columns(options.citation, labels, new) if c.name != INTERCEPT]
    winner = columns(options.winner, labels, new)
    return citation, [replace(c, name=POSITION) if c.name == INTERCEPT else c for c in winner]


def item_differences(
    winner: list[Column], labels: pd.DataFrame, items: pd.DataFrame | None, graph: Graph
) -> dict[str, np.ndarray]:
    """The winner channel's variables that are one item's value minus the other's, with those values."""
    variables = sorted({name for column in winner for name in column.variables})
    table = with_length_gap(labels, items) if LENGTH_GAP in variables else labels
    found = {}
    for name in variables:
        if pd.api.types.is_numeric_dtype(table[name]):
            gaps = table[name].to_numpy(float)
            values = lsqr(graph.incidence, gaps, atol=1e-10, btol=1e-10)[0]
            if np.linalg.norm(graph.incidence @ values - gaps) < 0.02 * np.linalg.norm(gaps):  # rounding
                found[name] = graph.centre(values)
    return found


def prior_columns(
    formula: str | None,
    items: pd.DataFrame | None,
    ids: pd.Index,
    graph: Graph,
    differences: dict[str, np.ndarray],
) -> list[Column]:
    """The prior mean's columns, centred.

    An item difference in the winner channel would absorb any correlation between it and the scores, so
    its item-level values enter the prior mean too, unless the formula has them already.
    """
    table = item_covariates(items).reindex(ids) if formula else pd.DataFrame(index=ids)
    found = [
        replace(column, values=graph.centre(column.values), per_feature=True)
        for column in columns(formula, table)
        if column.name != INTERCEPT
    ]
    for name, values in differences.items():
        if _unexplained(values, [column.values for column in found]) > 0.02:
            found.append(Column(name, values, True))
    return found


def scaled(
    channel: Channel, found: list[Column], rows: int, notes: set[str]
) -> tuple[list[Term], np.ndarray]:
    """The channel's terms and its matrix with unit root mean square, or an error naming a redundant term."""
    terms: list[Term] = []
    matrix = np.empty((rows, len(found)))
    for index, column in enumerate(found):
        note = FORM_NOTE if channel == "winner" and column.variables & notes else ""
        term = Term(channel, column.name, not column.per_feature, note=note)
        if not term.is_gamma:
            if _unexplained(column.values, list(matrix.T[:index])) < 1e-7:
                others = ", ".join(repr(earlier.name) for earlier in terms)
                cause = f"it is constant, or follows from {others}" if others else "it is constant"
                raise InputError(f"The {channel} term {column.name!r} cannot be identified: {cause}.")
            term = replace(term, scale=float(np.sqrt(np.mean(column.values**2))))
        terms.append(term)
        matrix[:, index] = column.values / term.scale
    return terms, matrix


def _unexplained(values: np.ndarray, others: list[np.ndarray]) -> float:
    """The relative size of what the other columns leave of this one."""
    size = np.linalg.norm(values)
    if size < 1e-10:
        return 0.0
    if not others:
        return 1.0
    basis = np.column_stack(others)
    return float(np.linalg.norm(values - basis @ np.linalg.lstsq(basis, values)[0]) / size)

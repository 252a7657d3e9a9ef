"""Covariate formulas as columns. The factor `feature` gives a term one coefficient per feature."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pandas as pd

from featurechoice.data.length import word_counts
from featurechoice.errors import InputError

LENGTH_GAP = "x_length_gap"
LOG_LENGTH = "log_length"
INTERCEPT = "Intercept"


@dataclass(frozen=True)
class Column:
    """One column of a formula's model matrix."""

    name: str
    values: np.ndarray
    per_feature: bool = False
    variables: frozenset[str] = frozenset()


def item_covariates(items: pd.DataFrame | None) -> pd.DataFrame:
    """The items' columns by id, with the log word count where texts are known."""
    if items is None:
        return pd.DataFrame()
    frame = items.set_index("id")
    if "text" in frame and LOG_LENGTH not in frame:
        frame[LOG_LENGTH] = np.log(word_counts(frame["text"]).clip(lower=1))
    return frame.drop(columns="text", errors="ignore")


def with_length_gap(pairs: pd.DataFrame, items: pd.DataFrame | None) -> pd.DataFrame:
    """The pairs with the log ratio of their word counts, unless they bring their own or texts are unknown."""
    if LENGTH_GAP in pairs or LOG_LENGTH not in (known := item_covariates(items)):
        return pairs
    length = known[LOG_LENGTH]
    return pairs.assign(**{LENGTH_GAP: pairs["first"].map(length) - pairs["second"].map(length)})


def columns(formula: str | None, table: pd.DataFrame, new: pd.DataFrame | None = None) -> list[Column]:
    """Evaluate a formula on `table`, or on `new` rows under the coding that `table` fixes.

    Where `new` lacks a variable, its columns take their mean in `table`: the average judge, say.
    """
    rows = table if new is None else new
    if not formula or not formula.strip():
        return [Column(INTERCEPT, np.ones(len(rows)))]
    with _explained(formula):
        return _evaluate(formula, table, new)


def formula_variables(formula: str | None) -> frozenset[str]:
    """The columns that a formula reads. Nothing is evaluated, and what is not allowed is refused."""
    if not formula or not formula.strip():
        return frozenset()
    from featurechoice.inference.design.parsing import parse

    with _explained(formula):
        return parse(formula).variables


@contextmanager
def _explained(formula: str) -> Iterator[None]:
    from formulaic.errors import DataMismatchWarning

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", DataMismatchWarning)
            yield
    except InputError:
        raise
    except Exception as error:  # formulaic's transforms meet a wrong argument with any kind of error.
        cause = str(error).split("\n")[0].rstrip(".")
        raise InputError(f"The formula {formula[:200]!r} cannot be evaluated: {cause}.") from error


def _evaluate(formula: str, table: pd.DataFrame, new: pd.DataFrame | None) -> list[Column]:
    from formulaic import SimpleFormula

    from featurechoice.inference.design.parsing import parse

    parsed = parse(formula)
    if not parsed.per_feature:
        return []
    needed = sorted(parsed.variables)
    factors = parsed.evaluate(_usable(table, needed, formula))
    matrix = SimpleFormula(list(parsed.per_feature)).get_model_matrix(
        table[[]].reset_index(drop=True), context=factors, na_action="ignore"
    )
    spec, absent = matrix.model_spec, set()
    values = matrix.to_numpy(float)
    if new is not None:
        absent = set(needed) - set(new.columns)
        filled = _usable(new.assign(**{name: table[name].iloc[0] for name in absent}), needed, formula)
        means = values.mean(axis=0)
        values = spec.get_model_matrix(filled[[]], context=parsed.evaluate(filled)).to_numpy(float)
    found = []
    for term, indices in spec.term_indices.items():
        variables = parsed.variables_of(term)
        if not indices:
            raise InputError(
                f"The term {str(term)!r} cannot be identified: it takes only one value. Remove it."
            )
        for index in indices:
            column = np.full(len(values), means[index]) if variables & absent else values[:, index]
            if not np.isfinite(column).all():
                raise InputError(
                    f"The term {spec.column_names[index]!r} is not a finite number in every row."
                )
            found.append(Column(spec.column_names[index], column, parsed.per_feature[term], variables))
    return found


def _usable(table: pd.DataFrame, needed: list[str], formula: str) -> pd.DataFrame:
    for name in needed:
        if name not in table:
            cure = " It is made for you when the items' texts are given." if "length" in name else ""
            known = ", ".join(str(column) for column in table.columns) or "none (pass the items)"
            raise InputError(f"The formula {formula!r} names {name!r}, but the columns are: {known}.{cure}")
        if (empty := table[name].isna()).any():
            raise InputError(
                f"The formula {formula!r} needs {name!r}, which is empty in {empty.sum()} rows, "
                f"first at {empty.idxmax()!r}. Fill it in or leave the term out."
            )
    return table[needed].reset_index(drop=True)

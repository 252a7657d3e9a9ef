"""Which rows of a ratings table are about an item, and which are a spreadsheet's totals or spoiled ids."""

import re
import warnings
from collections.abc import Collection, Iterable
from decimal import Decimal

import numpy as np
import pandas as pd

from featurechoice.data.cells import fold_case
from featurechoice.errors import FeatureChoiceWarning, InputError, listed

_SUMMARY = re.compile(
    r"\b(?:(?:sub)?total[es]?|averages?|avg|mean|median[ae]?|st\.? ?dev|standard deviation|maximum|minimum"
    r"|gesamt\w*|summe|mittelwert|durchschnitt|moyenne|somme|promedio|média|totaal|gemiddelde)\b"
    r"|итого|среднее|合计|总计|合計|平均|합계|평균"
    r"|^(?:sum|suma|soma|media|max|min|count|sd|std|overall|all|weights?"
    r"|(?:max\.? )?points(?: possible)?)\W*$"
)
_SUMMARY_ROWS = 6
_NAMED = 10


def matched_ratings(ratings: pd.DataFrame, known_ids: Iterable[str], items_given: bool) -> pd.DataFrame:
    """The rows of `read_ratings` that rate an item. The others are named in a warning.

    `known_ids` are the ids that were compared and those of the items table. With such a table, no other id is
    an item. Without one, another id is a text that was only rated, unless it is a known id in another
    spelling, its row sums the others up, or it has no rating, like a note under the table.
    """
    known = pd.Index(known_ids, dtype=str).unique()
    unknown = ratings["id"][~ratings["id"].isin(known)].unique().tolist()
    if not unknown:
        return ratings
    respelled = _respelled(unknown, known)
    if items_given:
        strays = unknown
    else:
        summaries = _named_as_summaries(unknown, known) | _computed_from_the_rest(ratings, set(unknown))
        rated = set(ratings["id"][ratings.select_dtypes("number").notna().any(axis="columns")].tolist())
        strays = [name for name in unknown if name in respelled or name in summaries or name not in rated]
    if not strays:
        return ratings
    kept = ratings[~ratings["id"].isin(strays)].reset_index(drop=True)
    message = _describe(strays, respelled, items_given)
    if kept.empty:
        raise InputError(f"No row of the ratings can be used. {message}")
    warnings.warn(message, FeatureChoiceWarning, stacklevel=2)
    return kept


def spelled_as(ratings: pd.DataFrame, features: Collection[str]) -> pd.DataFrame:
    """The ratings, with a column that differs from one of `features` only in case named as that feature."""
    spellings = {fold_case(name): name for name in features if name not in ratings}
    names = {name: spellings.pop(fold_case(name), name) for name in ratings.columns if name not in features}
    return ratings.rename(columns=names)


def _describe(strays: list[str], respelled: dict[str, str], items_given: bool) -> str:
    message = f"The ratings of {listed(strays, _NAMED)} match no item, and are not used."
    if respelled:
        written, meant = next(iter(respelled.items()))
        return (
            f"{message} If {written!r} is {meant!r}, spell it so in the ratings: a spreadsheet changes an id "
            "that looks like a number, unless its column is formatted as text."
        )
    cure = "add it to the items" if items_given else "list the texts with --items"
    return f"{message} If such a row is a text, correct its id or {cure}."


def _respelled(unknown: list[str], known: pd.Index) -> dict[str, str]:
    """Unknown ids with the id that each probably was: `1` for `01`, `l7` for `L007`, `1E+05` for `1e5`."""
    spellings = {_loosely(name): name for name in known.tolist()}
    found = {name: spellings[key] for name in unknown if (key := _loosely(name)) in spellings}
    digits = known[known.str.fullmatch("[0-9]+")]
    if digits.str.match("0.").any():  # Then a shorter number lost its zeros, even if it was never compared.
        width = digits.str.len().min()
        found = {name: name.zfill(width) for name in unknown if name.isdigit() and len(name) < width} | found
    return found


def _loosely(name: str) -> str:
    if re.fullmatch(r"[0-9]+(?:[.,][0-9]*)?(?:[eE][+-]?[0-9]{1,2})?", name):
        return f"{Decimal(name.replace(',', '.')).normalize():f}"
    return re.sub("(?<![0-9])0+(?=[0-9])", "", fold_case(name))


def _named_as_summaries(unknown: list[str], known: pd.Index) -> set[str]:
    """Ids such as "Class average". One that differs from a known id only in its digits is a text's."""
    suspects = [name for name in unknown if _SUMMARY.search(fold_case(name))]
    if not suspects:
        return set()
    patterns = set(known.str.replace("[0-9]+", "0", regex=True).tolist())
    return {name for name in suspects if re.sub("[0-9]+", "0", name) not in patterns}


def _computed_from_the_rest(ratings: pd.DataFrame, unknown: set[str]) -> set[str]:
    """Ids of rows at either end that hold the sums or the means of the rest, whatever their language."""
    values, names = ratings.select_dtypes("number").to_numpy(float), ratings["id"].to_numpy()
    found = set()
    for rows, ids in ((values, names), (values[::-1], names[::-1])):
        for end in range(len(rows) - 1, max(len(rows) - _SUMMARY_ROWS, 3) - 1, -1):
            if ids[end] not in unknown:
                break
            body = pd.DataFrame(rows[:end])
            for name, row in zip(ids[end:], rows[end:], strict=True):
                if _is_sum(row, body) or (not re.search("[0-9]", name) and _is_mean(row, body)):
                    found.add(name)
    return found


def _is_sum(row: np.ndarray, body: pd.DataFrame) -> bool:
    filled = ~np.isnan(row)
    return bool((row > body.max()).any() and np.allclose(row[filled], body.sum()[filled], rtol=1e-3))


def _is_mean(row: np.ndarray, body: pd.DataFrame) -> bool:
    """A row of whole numbers is never taken for one: a middling text would look the same."""
    filled = ~np.isnan(row)
    decimals = 1 if np.allclose(row[filled], row[filled].round(1)) else 2
    close = np.allclose(row[filled], body.mean()[filled], rtol=0, atol=0.51 * 10.0**-decimals)
    return bool(close and (row[filled] % 1).any())

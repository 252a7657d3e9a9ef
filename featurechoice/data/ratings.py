"""Direct ratings: a row per item, a column per feature, on any scale where higher means more."""

import warnings
from collections import defaultdict

import pandas as pd

from featurechoice.data.cells import ids, numbers
from featurechoice.data.codebook import Codebook
from featurechoice.data.limits import MAX_FEATURES, MAX_ITEMS, check_limit
from featurechoice.data.names import feature_name
from featurechoice.data.tables import Source, read_table
from featurechoice.errors import FeatureChoiceWarning, InputError


def read_ratings(source: Source) -> pd.DataFrame:
    """The column `id`, then floats, with NaN where an item was not rated."""
    table = read_table(source, ["id"], what="the ratings")
    name, features = table.attrs["source"], table.columns.drop("id")
    if table.empty or features.empty:
        raise InputError(f"{name} holds no ratings: it needs a row per item and a column per feature.")
    check_limit(len(table), MAX_ITEMS, f"Items in {name}", "Keep the items that were compared.")
    check_limit(len(features), MAX_FEATURES, f"Features in {name}", "Merge or remove some.")
    columns = {feature_name(feature): numbers(table, feature) for feature in features}
    return pd.DataFrame({"id": ids(table, "id", unique=True), **columns}).reset_index(drop=True)


def carry_ratings(ratings: pd.DataFrame, codebook: Codebook) -> pd.DataFrame:
    """Ratings under the codebook's present names, whichever names they were made under.

    Merged features get the mean of their ratings, and one whose signs were reversed is mirrored within its
    range. Keep the original table: it is what lets a merge be undone.
    """
    parts, lost = defaultdict(list), []
    for name, values in ratings.drop(columns="id").items():
        if heir := codebook.resolve(name):
            parts[heir.feature].append(values if heir.sign > 0 else values.min() + values.max() - values)
        else:
            lost.append(name)
    if lost:
        message = (
            f"The ratings of {', '.join(map(repr, lost))} are not used: the codebook has no such feature."
        )
        warnings.warn(message, FeatureChoiceWarning, stacklevel=2)
    merged = {name: _mean(parts[name]) for name in codebook.features if name in parts}
    return pd.DataFrame({"id": ratings["id"], **merged})


def _mean(parts: list[pd.Series]) -> pd.Series:
    """Centred first, so that an item rated on only the harsher of two features is not marked down."""
    table = pd.concat(parts, axis="columns")
    return parts[0] if len(parts) == 1 else (table - table.mean()).mean(axis="columns") + table.mean().mean()

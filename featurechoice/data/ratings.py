"""Direct ratings: a row per reading of an item, a column per feature, on any scale where higher is more."""

import warnings
from collections import defaultdict

import pandas as pd

from featurechoice.data.cells import holds_only_words, ids, labels, numbers
from featurechoice.data.codebook import Codebook
from featurechoice.data.limits import MAX_FEATURES, MAX_TEXTS, check_limit
from featurechoice.data.names import OVERALL, RATER, feature_name
from featurechoice.data.surveys import without_extra_headers
from featurechoice.data.tables import Source, read_table
from featurechoice.errors import FeatureChoiceWarning, InputError


def rating_columns(frame: pd.DataFrame) -> list[str]:
    """The columns that rate a feature."""
    return [name for name in frame.columns if name not in ("id", RATER, OVERALL)]


def read_ratings(source: Source) -> pd.DataFrame:
    """`id`, `rater` if given, the features, then `overall` if given.

    An id may stand in several rows, one for each time that it was rated. Ratings are floats and raters are
    text, both NaN where the cell is empty.
    """
    table = read_table(source, ["id"], [RATER, OVERALL], what="the ratings")
    table = without_extra_headers(table, "id")
    name, features = table.attrs["source"], rating_columns(table)
    if table.empty or not (features or OVERALL in table):
        raise InputError(f"{name} holds no ratings: it needs a row per item and a column per feature.")
    check_limit(len(features), MAX_FEATURES, f"Features in {name}", "Merge or remove some.")
    remarks = [feature for feature in features if holds_only_words(table, feature)]
    if remarks and remarks != features:
        message = f"{name}: left out the columns that hold no numbers: {', '.join(map(repr, remarks))}."
        warnings.warn(message, FeatureChoiceWarning, stacklevel=2)
        features = [feature for feature in features if feature not in remarks]
    columns = {"id": ids(table, "id")}
    check_limit(columns["id"].nunique(), MAX_TEXTS, f"Items in {name}", "Score them in parts.")
    if RATER in table:
        columns[RATER] = labels(table[RATER])
    for feature in features:
        if feature_name(feature) in columns:
            raise InputError(f"{name} has two columns whose names differ only in their spaces. Rename one.")
        columns[feature_name(feature)] = numbers(table, feature)
    if OVERALL in table:
        columns[OVERALL] = numbers(table, OVERALL)
    return pd.DataFrame(columns).reset_index(drop=True)


def carry_ratings(
    ratings: pd.DataFrame, codebook: Codebook, like: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Ratings under the codebook's present names, whichever names they were made under.

    Merged features get the mean of their ratings, and one whose signs were reversed is mirrored within its
    range. Keep the original table: it is what lets a merge be undone. Further items land on the same scale
    as an earlier table if that is given as `like`. `rater` and `overall` pass through untouched.
    """
    scale = ratings if like is None else like.reindex(columns=ratings.columns)
    parts, lost = defaultdict(list), []
    for name, values in ratings[rating_columns(ratings)].items():
        if heir := codebook.resolve(name):
            mean = scale[name].mean()
            level = mean if heir.sign > 0 else scale[name].min() + scale[name].max() - mean
            parts[heir.feature].append((values, heir.sign, mean, level))
        else:
            lost.append(name)
    if lost:
        message = (
            f"The ratings of {', '.join(map(repr, lost))} are not used: no such feature is in the codebook."
        )
        warnings.warn(message, FeatureChoiceWarning, stacklevel=2)
    merged = {name: _merge(parts[name]) for name in codebook.features if name in parts}
    return pd.DataFrame({**ratings.filter(["id", RATER]), **merged, **ratings.filter([OVERALL])})


def _merge(parts: list[tuple[pd.Series, int, float, float]]) -> pd.Series:
    """Centred first, so that an item rated on only the harsher of two features is not marked down."""
    if len(parts) == 1 and parts[0][1] > 0:
        return parts[0][0]
    centred = pd.concat([sign * (values - mean) for values, sign, mean, _ in parts], axis="columns")
    return centred.mean(axis="columns") + pd.Series([level for *_, level in parts]).mean()

"""A fit's tables, as the channels are shown them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from featurechoice.data.verdicts import feature_columns
from featurechoice.inference.design.formulas import (
    INTERCEPT,
    LENGTH_GAP,
    LOG_LENGTH,
    Column,
    columns,
    formula_variables,
    item_covariates,
    with_length_gap,
)
from featurechoice.inference.design.graph import Graph, graph_of
from featurechoice.inference.design.terms import (
    group_terms,
    item_differences,
    levels_of,
    linear_terms,
    split_groups,
    unexplained,
)
from featurechoice.inference.options import FitOptions
from featurechoice.model.channels.base import DISCRIMINATION, Parameter, Terms
from featurechoice.model.channels.citation import ASKED, OPEN
from featurechoice.model.channels.rating import Rating


def modes(pairs: pd.DataFrame) -> pd.Series:
    """Each comparison's mode."""
    return pairs["mode"].fillna(OPEN) if "mode" in pairs else pd.Series(OPEN, index=pairs.index)


@dataclass(frozen=True, eq=False)
class Tables:
    """Implements `Dataset`. The compared texts come first in `ids`, and `graph` spans only those."""

    ids: pd.Index
    features: pd.Index
    pairs: pd.DataFrame
    verdicts: np.ndarray
    graph: Graph
    items: pd.DataFrame | None
    ratings: pd.DataFrame | None
    options: FitOptions
    crowding: np.ndarray | None = None
    origin: "Tables | None" = None

    @classmethod
    def of(
        cls,
        verdicts: pd.DataFrame,
        options: FitOptions,
        items: pd.DataFrame | None,
        ratings: pd.DataFrame | None,
    ) -> Self:
        """From validated tables. Ratings that the model would not read are left out."""
        features = pd.Index(feature_columns(verdicts), name="feature", dtype=str)
        pairs = verdicts.drop(columns=features)
        compared, graph = graph_of(pairs)
        if not _reads_ratings(options):
            ratings = None
        if ratings is not None:
            rated = ratings[ratings.columns.intersection(features)]
            ratings = (
                ratings[rated.notna().any(axis="columns")] if (rated.max() > rated.min()).any() else None
            )
        others = [] if ratings is None else [ratings["id"]]
        if items is not None and _reads_items(options):
            others.append(items["id"])
        ids = compared.append(pd.Index(pd.concat(others)).difference(compared)) if others else compared
        cells = verdicts[features].to_numpy(np.float32)
        return cls(ids.rename("item"), features, pairs, cells, graph, items, ratings, options)

    def select(self, chosen: np.ndarray) -> Self:
        """The tables of some features only."""
        if chosen.all():
            return self
        crowding = None if self.crowding is None else self.crowding[:, chosen]
        return replace(
            self, features=self.features[chosen], verdicts=self.verdicts[:, chosen], crowding=crowding
        )

    @property
    def fitted(self) -> "Tables":
        return self.origin or self

    @cached_property
    def modes(self) -> np.ndarray:
        return modes(self.pairs).to_numpy(str)

    @cached_property
    def signs(self) -> np.ndarray:
        """The verdicts, with 0 for missing."""
        return (self.verdicts > 0).view(np.int8) - (self.verdicts < 0).view(np.int8)

    @cached_property
    def citable(self) -> np.ndarray:
        """The cells in which the judge was free to cite the feature or not."""
        return ~np.isnan(self.verdicts) & (self.modes != ASKED)[:, None]

    @cached_property
    def rated(self) -> np.ndarray:
        """Per feature, whether it has ratings that differ."""
        table = pd.DataFrame() if self.ratings is None else self.ratings
        table = table.reindex(columns=self.features).astype(float)
        return (table.max() > table.min()).to_numpy(bool)

    @cached_property
    def linked(self) -> bool:
        """Whether texts are also read alone, which puts them all on one scale."""
        return self.ratings is not None or _reads_items(self.options)

    @property
    def components(self) -> np.ndarray:
        """A label per text, equal for those whose scores are comparable."""
        return np.zeros(len(self.ids), int) if self.linked else self.graph.components

    def centre(self, values: np.ndarray) -> np.ndarray:
        """Subtract each component's mean along the first axis."""
        return values - values.mean(axis=0) if self.linked else self.graph.centre(values)

    def terms(self, formula: str | None, *, intercept: str | None = None) -> Terms:
        formula, groups = split_groups(formula)
        known, rows = self.fitted.pairs, self.pairs
        if LENGTH_GAP in formula_variables(formula):
            rows = rows if LENGTH_GAP in known else with_length_gap(rows, self.items)
            known = with_length_gap(known, self.fitted.items)

        def evaluated(new: pd.DataFrame | None) -> list[Column]:
            found = columns(formula, known, new)
            return [
                replace(c, name=intercept or "") if c.name == INTERCEPT else c
                for c in found
                if intercept or c.name != INTERCEPT
            ]

        fitted = evaluated(None)
        found = linear_terms(
            fitted,
            evaluated(rows) if self.origin else fitted,
            [] if intercept else [np.ones(len(known))],
            list(self.fitted.differences) if intercept else [],
        )
        for column in groups:
            found = _joined(found, group_terms(column, *levels_of(column, known, rows), per_feature=False))
        return found

    def discrimination(self) -> Terms:
        """Centred, so that scores stay in the average judge's log odds."""
        if not (column := self.options.discrimination):
            return Terms({}, {})
        levels, matrix = levels_of(column, self.fitted.pairs, self.pairs)
        labels = tuple(f"log_discrimination[{level}]" for level in levels)
        parameter = Parameter(sd=0.5, labels=labels, owner=column)
        return Terms(
            {DISCRIMINATION: parameter}, {DISCRIMINATION: matrix - matrix.mean(axis=1, keepdims=True)}
        )

    @cached_property
    def differences(self) -> dict[str, np.ndarray]:
        """The winner formula's variables that are differences between texts, with the texts' values."""
        variables = formula_variables(split_groups(self.options.winner)[0])
        pairs = with_length_gap(self.pairs, self.items) if LENGTH_GAP in variables else self.pairs
        return item_differences(sorted(variables), pairs, self.graph)

    def prior_terms(self) -> Terms:
        """The terms of the scores' prior mean, centred over the fitted texts.

        A difference between texts in the winner formula would absorb any correlation between it and the
        scores, so its values enter here too, unless the formula has them already.
        """
        formula, groups = split_groups(self.options.prior)
        fitted = self.fitted
        needed = bool(formula or groups or fitted.differences)
        known, rows = (item_covariates(t.items if needed else None).reindex(t.ids) for t in (fitted, self))

        def evaluated(table: pd.DataFrame | None) -> list[Column]:
            return [
                replace(c, per_feature=True) for c in columns(formula, known, table) if c.name != INTERCEPT
            ]

        old = evaluated(None)
        new = evaluated(rows) if self.origin else old
        for name, values in ({} if self.options.fixed_ridge == 0 else fitted.differences).items():
            by_id = pd.Series(values, fitted.ids[: len(values)])
            if name == LENGTH_GAP and name not in fitted.pairs:
                by_id = pd.concat([known[LOG_LENGTH], rows.get(LOG_LENGTH)]).groupby(level=0).first()
            both = [by_id.reindex(t.ids).fillna(by_id.mean()).to_numpy() for t in (fitted, self)]
            if unexplained(fitted.centre(both[0]), [fitted.centre(c.values) for c in old]) > 0.02:
                old, new = [*old, Column(name, both[0], True)], [*new, Column(name, both[1], True)]

        def centred(before: np.ndarray, after: np.ndarray) -> np.ndarray:
            return after - before.mean(axis=0) if self.origin else self.centre(after)

        found = linear_terms(
            [replace(c, values=fitted.centre(c.values)) for c in old],
            [replace(b, values=centred(a.values, b.values)) for a, b in zip(old, new, strict=True)],
        )
        for column in groups:
            levels, matrix = levels_of(column, known, rows)
            matrix = centred(levels_of(column, known, known)[1], matrix)
            found = _joined(found, group_terms(column, levels, matrix, per_feature=True))
        return found


def _reads_ratings(options: FitOptions) -> bool:
    channels = options.channels or [Rating()]
    return options.preset != "paper" and any(channel.site == Rating.site for channel in channels)


def _reads_items(options: FitOptions) -> bool:
    """Whether a channel of the user's reads single texts from somewhere other than the ratings."""
    return any(c.reads == "text" and c.site != Rating.site for c in options.channels or ())


def _joined(one: Terms, other: Terms) -> Terms:
    return Terms(one.parameters | other.parameters, one.columns | other.columns)

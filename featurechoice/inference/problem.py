"""A verdict table, its covariates and ratings, as the arrays that the model takes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from featurechoice.analysis.result import Fit
from featurechoice.data.verdicts import feature_columns
from featurechoice.errors import InputError
from featurechoice.inference import ratings as rating
from featurechoice.inference.design.graph import Graph, graph_of
from featurechoice.inference.design.terms import (
    ASKED,
    RATING,
    Term,
    comparison_columns,
    item_differences,
    modes,
    prior_columns,
    scaled,
)
from featurechoice.inference.options import FitOptions
from featurechoice.model.likelihood import Cells, CitationFunction, log_two_cosh
from featurechoice.model.priors import COEFFICIENT_SD, Prior


@dataclass(frozen=True)
class Problem:
    """Everything that a backend needs. Arrays with a feature axis have it last."""

    items: pd.Index
    features: pd.Index
    graph: Graph
    verdicts: np.ndarray  # (N, K), NaN where missing
    fixed_features: np.ndarray  # (N,) comparisons that asked about named features
    random: np.ndarray  # (N,) comparisons whose pair did not depend on earlier answers
    terms: list[Term]
    citation_terms: np.ndarray
    winner_terms: np.ndarray
    prior_terms: np.ndarray  # (n, terms)
    ratings: np.ndarray | None  # (n, K) standardised
    options: FitOptions
    crowding: np.ndarray | None = None

    @property
    def function(self) -> CitationFunction:
        """The citation function in force."""
        return self.options.citation_function or log_two_cosh

    def select(self, columns: np.ndarray) -> "Problem":
        """The problem of some features only."""
        return replace(
            self,
            features=self.features[columns],
            verdicts=self.verdicts[:, columns],
            ratings=None if self.ratings is None else self.ratings[:, columns],
            crowding=None if self.crowding is None else self.crowding[:, columns],
        )

    @property
    def signs(self) -> np.ndarray:
        """The verdicts, with 0 for missing."""
        return (self.verdicts > 0).view(np.int8) - (self.verdicts < 0).view(np.int8)

    @property
    def citable(self) -> np.ndarray:
        """The cells in which the judge was free to cite the feature or not."""
        return ~np.isnan(self.verdicts) & ~self.fixed_features[:, None]

    def distrusted(self, residual: np.ndarray) -> np.ndarray:
        """The part of the scores' departure from their prior mean that rests on doubtful citations.

        It is taken out of the scores and added to their error, so the intervals hold either way.
        """
        if self.ratings is None or self.options.winner_only:
            return np.zeros(residual.shape)
        doubt = 1 - rating.citation_trust(self.ratings, self.signs, self.graph)
        return self.graph.centre(doubt * ~np.isnan(self.ratings) * self.graph.centre(residual))

    def arrays(self) -> tuple[Cells, Prior, np.ndarray]:
        """The model's inputs, and which coefficients (terms by features) the data bear on."""
        signs, citable = self.signs, self.citable
        for column, term in zip(self.citation_terms.T, self.terms, strict=False):
            if term.is_gamma:  # never or always cited: gamma is infinite and the channel says nothing
                asked, cited = citable & (column > 0)[:, None], signs != 0
                citable &= ~asked | ((asked & cited).any(axis=0) & (asked & ~cited).any(axis=0))
        weight = citable * np.float32(not self.options.winner_only)
        cells = Cells(
            self.graph.first.astype(np.int32),
            self.graph.second.astype(np.int32),
            signs,
            weight,
            self.citation_terms,
            self.winner_terms,
            self.crowding,
        )
        shape = (len(self.items), len(self.features))
        item_terms = np.broadcast_to(self.prior_terms.T[:, :, None], (self.prior_terms.shape[1], *shape))
        unrated = None
        if self.ratings is not None:
            item_terms = np.concatenate([item_terms, np.nan_to_num(self.ratings)[None]])
            unrated = np.isnan(self.ratings).astype(float)
        free = np.array(
            [(weight[column != 0] > 0).any(axis=0) for column in self.citation_terms.T]
            + [signs[column != 0].any(axis=0) for column in self.winner_terms.T]
            + [term.any(axis=0) for term in item_terms]
        )
        shared = np.array([[term.shared] for term in self.terms])
        free |= shared & free.any(axis=1, keepdims=True)
        flat = self.options.fixed_ridge is not None and self.options.backend == "mle"
        proper = np.array([[not flat or (t.channel, t.name) == ("prior", RATING)] for t in self.terms])
        precision = free * proper / COEFFICIENT_SD**2 / np.where(shared, shape[1], 1)
        freedom = np.broadcast_to(self.graph.freedom[:, None], shape)
        return (
            cells,
            Prior(item_terms, unrated, freedom, precision, shared),
            free,
        )


def build_problem(
    verdicts: pd.DataFrame, options: FitOptions, items: pd.DataFrame | None, ratings: pd.DataFrame | None
) -> Problem:
    """The problem of a validated verdict table."""
    features = pd.Index(feature_columns(verdicts), name="feature")
    labels = verdicts.drop(columns=features)
    ids, graph = graph_of(labels)
    fixed_features = (modes(labels) == ASKED).to_numpy(bool)
    citation, winner = comparison_columns(labels, items, options)
    differences = item_differences(winner, labels, items, graph)
    if options.winner_only or fixed_features.all():
        _refuse_terms_that_need_citations(options, list(differences))
    if options.fixed_ridge == 0 and ratings is not None:
        raise InputError("Ratings enter through the prior on the scores: use a ridge above 0, or auto.")
    in_prior = prior_columns(
        options.prior, items, ids, graph, {} if options.fixed_ridge == 0 else differences
    )
    citation_terms, citation_matrix = scaled("citation", citation, len(labels), set())
    winner_terms, winner_matrix = scaled("winner", winner, len(labels), set(differences))
    prior_terms, prior_matrix = scaled("prior", in_prior, len(ids), set())
    rounds = labels["round"].astype(str) if "round" in labels else pd.Series("", index=labels.index)
    return Problem(
        items=ids,
        features=features,
        graph=graph,
        verdicts=verdicts[features].to_numpy(np.float32),
        fixed_features=fixed_features,
        random=~rounds.str.startswith("adaptive").to_numpy(bool),
        terms=citation_terms
        + winner_terms
        + prior_terms
        + [Term("prior", RATING, False)] * (ratings is not None),
        citation_terms=citation_matrix,
        winner_terms=winner_matrix,
        prior_terms=prior_matrix,
        ratings=None if ratings is None else rating.standardised(ratings, ids, features, graph),
        options=options,
    )


def problem_of(fit: Fit, **changes: Any) -> Problem:
    """The problem of a fit's kept features, under changed options."""
    if fit.scores.columns.empty:
        raise InputError("No feature was kept. Refit with keep_all, or add comparisons.")
    problem = build_problem(fit.verdicts, replace(fit.options, **changes), fit.items, fit.ratings)
    return problem.select(problem.features.isin(fit.scores.columns))


def _refuse_terms_that_need_citations(options: FitOptions, differences: list[str]) -> None:
    if options.citation:
        raise InputError(f"The citation terms {options.citation!r} cannot be identified from winners alone.")
    if differences:
        raise InputError(
            f"The winner term {differences[0]!r} cannot be identified from winners alone: it is a difference "
            "between the two items, which the scores can absorb. Move it to the prior formula."
        )

"""The one result type of both backends, and the questions that it answers."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from featurechoice.analysis.display import notebook_html
from featurechoice.data.tables import Source
from featurechoice.data.verdicts import feature_columns, read_pairs
from featurechoice.errors import FeatureChoiceWarning, InputError
from featurechoice.inference.options import FitOptions

if TYPE_CHECKING:
    import xarray

    from featurechoice.inference.state import Gaussian, Predictor
    from featurechoice.model.likelihood import Cells, CitationFunction

Z95 = 1.959963984540054
_DRAWS = 1000


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Fit:
    """Scores with their uncertainty, from the optimiser or from NUTS.

    Attributes:
        intervals: A row per item and kept feature: score, se, lower and upper (95%).
        features: Every feature with its diagnostics, whether it was kept, and why not.
        coefficients: Position effect, gamma and covariates; `feature` is empty where one is shared.
        components: Each item's group. Scores are centred in, and comparable only within, a group.
        verdicts: The table that was fitted.
        items: The items, if given.
        ratings: The direct ratings, if given.
        options: The settings.
        objective: The optimiser's minimum for the kept features.
        converged: Whether the optimiser reached its tolerance and the chains passed their checks.
        warnings: The caveats that the fit raised.
        diagnostics: Iterations and solver error; for NUTS, R-hat, sample sizes and prior sensitivity.
        posterior: ArviZ data, from NUTS.
    """

    intervals: pd.DataFrame
    features: pd.DataFrame
    coefficients: pd.DataFrame
    components: pd.Series
    verdicts: pd.DataFrame
    items: pd.DataFrame | None
    ratings: pd.DataFrame | None
    options: FitOptions
    objective: float
    converged: bool
    warnings: tuple[str, ...]
    diagnostics: dict[str, Any]
    posterior: Any | None
    _predictor: Predictor
    _gaussian: Gaussian | None

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Items by kept features."""
        kept = pd.Index(self.features.loc[self.features["kept"], "feature"], name="feature")
        values = self.intervals["score"].to_numpy().reshape(len(self.components), len(kept))
        return pd.DataFrame(values, index=self.components.index, columns=kept)

    def __repr__(self) -> str:
        items, kept = self.scores.shape
        state = "" if self.converged else ", NOT CONVERGED"
        return (
            f"<{type(self).__name__}: {items} items, {len(self.verdicts)} comparisons, "
            f"{kept} of {len(self.features)} features kept, {self.options.backend}{state}>"
        )

    def _repr_html_(self) -> str:
        shown = self.features[["feature", "description", "citations", "reliability", "kept", "reason"]]
        return notebook_html(repr(self)[1:-1], *(f"Warning: {text}" for text in self.warnings), shown)

    def predict(self, pairs: Source) -> pd.DataFrame:
        """Per pair and kept feature: `p_cited`, and `p_first` given a citation.

        A covariate that `pairs` lacks takes its average in the fitted comparisons.
        """
        from featurechoice.analysis.prediction import probabilities

        table = read_pairs(pairs)
        cells, coefficients, function = self._cells(table)
        state, kept = self._predictor, self.scores.columns
        variances = state.variances if state.variances.any() else None
        cited, first = probabilities(cells, state.scores, variances, coefficients, function)
        return pd.DataFrame(
            {
                "first": table["first"].repeat(len(kept)).to_numpy(),
                "second": table["second"].repeat(len(kept)).to_numpy(),
                "feature": np.tile(kept, len(table)),
                "p_cited": np.where(np.isnan(state.citation_rate), cited, state.citation_rate).ravel(),
                "p_first": first.ravel(),
            }
        )

    def expected_information(self, pairs: Source) -> pd.Series:
        """Per pair, the fall in the two items' score variance that comparing them is expected to bring.

        Summed over the kept features, each in units of its own variance between items.
        """
        from featurechoice.inference.devices import over_cells
        from featurechoice.model.information import cell_information

        cells, coefficients, function = self._cells(read_pairs(pairs))
        scores = self.scores.to_numpy()
        variances = self.intervals["se"].to_numpy().reshape(scores.shape) ** 2
        cells = cells._replace(verdict=(cells.citation_weight == 0).astype(np.int8))
        per_cell = partial(cell_information, function=function)
        information = over_cells(per_cell, cells, scores, variances, coefficients.mean(axis=0))[0]
        information *= np.nan_to_num(self._predictor.citation_rate, nan=1)
        first, second = variances[cells.first], variances[cells.second]
        fall = information * (first**2 + second**2) / (1 + information * (first + second))
        return pd.Series(fall @ (1 / (scores.var(axis=0) + variances.mean(axis=0))), name="information")

    def difference(self, first: str, second: str) -> pd.DataFrame:
        """Per feature, the first item's score less the second's, with its interval and P(above 0)."""
        from scipy.special import ndtr

        i, j = self._positions(pd.Series([first, second]))
        if i == j or self.components.iloc[i] != self.components.iloc[j]:
            cause = "they are the same item" if i == j else "no chain of comparisons links them"
            raise InputError(f"{first!r} and {second!r} cannot be compared: {cause}.")
        gap = (self.scores.iloc[i] - self.scores.iloc[j]).to_numpy()
        if self._gaussian is not None:
            contrast = np.zeros(len(self.scores))
            contrast[[i, j]] = 1, -1
            se = self._gaussian.contrast_se(contrast)
            lower, upper, above = gap - Z95 * se, gap + Z95 * se, ndtr(gap / se)
        else:
            gaps = self._sampled[:, i] - self._sampled[:, j]
            (lower, upper), se, above = (
                np.quantile(gaps, [0.025, 0.975], axis=0),
                gaps.std(0),
                (gaps > 0).mean(0),
            )
        columns = {"difference": gap, "se": se, "lower": lower, "upper": upper, "p_greater": above}
        return pd.DataFrame(columns, index=self.scores.columns)

    def ranks(self, *, seed: int = 0) -> pd.DataFrame:
        """Per item and feature, its rank in its group (1 is highest), with a 95% interval."""
        bounds = np.empty((2, *self.scores.shape), int)
        for k, ranks in enumerate(self._rank_draws(seed)):
            bounds[:, :, k] = np.quantile(ranks, [0.025, 0.975], axis=1, method="nearest")
        rank = self.scores.groupby(self.components).rank(ascending=False, method="min").to_numpy(int)
        lower, upper = np.minimum(bounds[0], rank), np.maximum(bounds[1], rank)  # tied items share a rank
        return self.intervals[["item", "feature"]].assign(
            rank=rank.ravel(), lower=lower.ravel(), upper=upper.ravel()
        )

    def top_probability(self, m: int, *, seed: int = 0) -> pd.DataFrame:
        """Items by features: the probability of being among the highest `m` of the item's group."""
        if m < 1:
            raise InputError(f"m must be at least 1, not {m}.")
        shares = [(ranks <= m).mean(axis=1) for ranks in self._rank_draws(seed)]
        values = np.reshape(shares, self.scores.shape[::-1]).T
        return pd.DataFrame(values, index=self.scores.index, columns=self.scores.columns)

    def draws(self, n: int = _DRAWS, seed: int = 0) -> xarray.DataArray:
        """Plausible score tables: posterior draws, or draws from the optimiser's Gaussian approximation."""
        import xarray

        values = np.reshape(list(self._feature_draws(n, seed)), (*self.scores.shape[::-1], n)).T
        coords = {"item": list(self.scores.index), "feature": list(self.scores.columns)}
        return xarray.DataArray(values, dims=("draw", "item", "feature"), coords=coords, name="score")

    @cached_property
    def scale_error(self) -> pd.Series:
        """Per feature, the relative error that stretches all its scores at once, and so changes no order."""
        scores = self.scores.to_numpy()
        along = scores / np.maximum(np.sum(scores**2, axis=0), 1e-12)
        if self._gaussian is None:
            error = np.einsum("snk,nk->sk", self._sampled, along).std(axis=0)
        else:
            error = np.linalg.norm(np.einsum("fnk,nk->fk", self._gaussian.loadings, along), axis=0)
        return pd.Series(error, index=self.scores.columns, name="scale_error")

    @cached_property
    def _sampled(self) -> np.ndarray:
        if self.posterior is None:  # nothing was kept
            return np.empty((1, *self.scores.shape))
        return np.asarray(self.posterior["posterior"]["score"]).reshape(-1, *self.scores.shape)

    def _feature_draws(self, count: int, seed: int) -> Iterator[np.ndarray]:
        rng = np.random.default_rng(seed)
        if self._gaussian is None:
            yield from self._sampled[
                rng.choice(len(self._sampled), count, replace=count > len(self._sampled))
            ].T
            return
        for k, scores in enumerate(self.scores.to_numpy().T):
            yield scores[:, None] + self._gaussian.errors(k, count, rng)

    def _rank_draws(self, seed: int) -> Iterator[np.ndarray]:
        for draws in self._feature_draws(_DRAWS, seed):
            yield pd.DataFrame(draws).groupby(self.components.to_numpy()).rank(ascending=False).to_numpy()

    def _positions(self, ids: pd.Series) -> np.ndarray:
        positions = self.components.index.get_indexer(ids)
        if (positions < 0).any():
            raise InputError(
                f"The item {ids[positions < 0].iloc[0]!r} is in none of the fitted comparisons. "
                "Check the id, or give new items scores with `score`."
            )
        return positions

    def _cells(self, pairs: pd.DataFrame) -> tuple[Cells, np.ndarray, CitationFunction]:
        from featurechoice.analysis.prediction import crowding
        from featurechoice.inference.design.terms import comparison_columns
        from featurechoice.model.likelihood import Cells, log_two_cosh

        state, function = self._predictor, self.options.citation_function or log_two_cosh
        if self.scores.columns.empty:
            raise InputError("No feature was kept, so there is nothing to predict. Refit with keep_all.")
        if state.custom_function and self.options.citation_function is None:
            raise InputError("This fit used your own citation_function, which no file holds. Refit with it.")
        first, second = (self._positions(pairs[end]).astype(np.int32) for end in ("first", "second"))
        if apart := np.count_nonzero(np.subtract(*self.components.to_numpy()[[first, second]])):
            message = f"{apart} pairs join unlinked groups, which are taken to have the same average score."
            warnings.warn(message, FeatureChoiceWarning, stacklevel=3)
        labels = self.verdicts.drop(columns=feature_columns(self.verdicts))
        channels = dict(
            zip(
                ("citation", "winner"),
                comparison_columns(labels, self.items, self.options, pairs),
                strict=True,
            )
        )
        rows = [
            list(state.terms).index(f"{name}:{c.name}") for name, found in channels.items() for c in found
        ]
        terms = [np.reshape([c.values for c in found], (-1, len(pairs))).T for found in channels.values()]
        weight = np.tile(np.isnan(state.citation_rate), (len(pairs), 1)).astype(np.float32)
        cells = Cells(first, second, np.zeros(weight.shape, np.int8), weight, terms[0], terms[1])
        coefficients = state.coefficients[:, rows]
        if self.options.competition:
            cells = cells._replace(
                crowding=crowding(cells, state.scores.mean(0), coefficients.mean(0), function)
            )
        return cells, coefficients, function

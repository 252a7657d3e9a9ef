"""The one result type of both backends, and the questions that it answers."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from featurechoice.analysis.display import notebook_html
from featurechoice.analysis.ranking import rank_intervals, ranked, ranks_within
from featurechoice.data.tables import Source
from featurechoice.data.verdicts import read_pairs
from featurechoice.errors import FeatureChoiceWarning, InputError, listed
from featurechoice.inference.options import FitOptions
from featurechoice.inference.posterior import Z95, Gaussian, Predictor, Shapes, optimiser_draws

if TYPE_CHECKING:
    import xarray

    from featurechoice.inference.design.problem import Problem
    from featurechoice.inference.design.tables import Tables
    from featurechoice.inference.optimise.memory import Memory

_DRAWS = 1000


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Fit:
    """Scores with their uncertainty, from the optimiser or from NUTS.

    Attributes:
        intervals: A row per item and kept feature: score, se, lower and upper (95%); for a rated feature,
            level with its bounds, and whether the comparisons have `contradicted` the rating.
        features: Every feature with its diagnostics, whether it was kept, and why not.
        coefficients: Position effect, gamma, covariates and the channels' other parameters; `feature` is
            empty where one is shared.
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
    _shapes: Shapes | None = None
    _memory: Memory | None = None

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Items by kept features, in the log odds of winning a citation."""
        return self._wide(self.intervals["score"])

    @cached_property
    def levels(self) -> pd.DataFrame:
        """The same on the ratings' own scale. Empty cells where a feature has no ratings."""
        return self._wide(self.intervals["level"])

    @cached_property
    def noise(self) -> pd.DataFrame:
        """Each score's standard error without `scale_error`: the part that can change an order."""
        if self._shapes is not None:
            return self._wide(np.sqrt(self._predictor.variances))
        se = self._wide(self.intervals["se"])
        return np.sqrt(np.maximum(se**2 - (self.scores * self.scale_error) ** 2, (se / 10) ** 2))

    @cached_property
    def shared_error(self) -> pd.DataFrame:
        """The part of `noise` that comes from one error shared by all of a text's features, with its sign."""
        return self._wide(self._predictor.shared.astype(float)).clip(-self.noise, self.noise)

    @cached_property
    def scale_error(self) -> pd.Series:
        """Per feature, the relative error that stretches all its scores at once, and so changes no order."""
        scores = self.scores.to_numpy()
        along = scores / np.maximum(np.sum(scores**2, axis=0), 1e-12)
        if self._shapes is not None:
            error = np.sqrt(np.expm1(self._shapes.stretch**2))
        elif self._gaussian is None:
            error = np.einsum("snk,nk->sk", self._sampled("score"), along).std(axis=0)
        else:
            error = np.linalg.norm(np.einsum("fnk,nk->fk", self._gaussian.loadings, along), axis=0)
        return pd.Series(error, index=self.scores.columns, name="scale_error")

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

        A covariate that `pairs` lacks takes its average in the fitted comparisons. A channel with a site of
        its own adds a column `p_SITE=OUTCOME` for each outcome.
        """
        from featurechoice.analysis.prediction import VERDICTS, chances, cited_and_first, parameters_for

        table, state, kept = read_pairs(pairs), self._predictor, self.scores.columns
        problem, columns = self._problem_for(table), dict[str, np.ndarray]()
        for site, found in chances(
            problem, state.scores, state.variances, parameters_for(problem, state)
        ).items():
            if site == VERDICTS:
                cited, first = cited_and_first(found)
                columns |= {
                    "p_cited": np.where(np.isnan(cited), state.citation_rate, cited),
                    "p_first": first,
                }
            else:
                columns |= {
                    f"p_{site}={value:g}": p
                    for value, p in zip(problem.density.sites[site], found, strict=True)
                }
        labels = {end: table[end].repeat(len(kept)).to_numpy() for end in ("first", "second")}
        return pd.DataFrame(
            labels | {"feature": np.tile(kept, len(table))} | {name: p.ravel() for name, p in columns.items()}
        )

    def expected_information(self, pairs: Source) -> pd.Series:
        """Per pair, the fall in the two items' score variance that comparing them is expected to bring.

        Summed over the kept features, each in units of its own variance between items.
        """
        from featurechoice.analysis.gain import variance_removed

        return pd.Series(variance_removed(self, read_pairs(pairs)).sum(axis=1), name="information")

    def expected_gain(self) -> pd.DataFrame:
        """Per kept feature, the rise in reliability to expect if every text had one more rating (`repeat`),
        or took part in one more comparison that asks for the feature by name (`comparison`)."""
        from featurechoice.analysis.gain import expected_gain

        return expected_gain(self)

    def difference(self, first: str, second: str) -> pd.DataFrame:
        """Per feature, the first item's score less the second's, with its interval and P(above 0)."""
        from scipy.special import ndtr

        i, j = rows = self._positions(pd.Series([first, second]))
        if i == j or self.components.iloc[i] != self.components.iloc[j]:
            cause = "they are the same item" if i == j else "no chain of comparisons links them"
            raise InputError(f"{first!r} and {second!r} cannot be compared: {cause}.")
        gap = (self.scores.iloc[i] - self.scores.iloc[j]).to_numpy()
        if self._gaussian is not None and self._shapes is None:
            contrast = np.zeros(len(self.scores))
            contrast[rows] = 1, -1
            se = self._gaussian.contrast_se(contrast)
            lower, upper, above = gap - Z95 * se, gap + Z95 * se, ndtr(gap / se)
        else:
            gaps = np.reshape(
                [draws[0] - draws[1] for draws in self._feature_draws(2000, 0, "score", rows)],
                (len(gap), 2000),
            )
            (lower, upper), se, above = (
                np.quantile(gaps, [0.025, 0.975], axis=1),
                gaps.std(1),
                (gaps > 0).mean(1),
            )
        columns = {"difference": gap, "se": se, "lower": lower, "upper": upper, "p_greater": above}
        return pd.DataFrame(columns, index=self.scores.columns)

    def total(self, weights: Mapping[str, float] | pd.Series, *, seed: int = 0) -> pd.DataFrame:
        """Per item, a weighted sum of standardised scores and its rank, allowing for shared error."""
        given = pd.Series(weights, dtype=float)
        if len(unknown := given.index.difference(self.scores.columns)):
            raise InputError(
                f"No kept feature is named {listed(unknown)}. They are {listed(self.scores.columns)}."
            )
        per_unit = given.reindex(self.scores.columns, fill_value=0) / self.scores.std(ddof=0).clip(lower=1e-6)
        variance = (self.noise**2 - self.shared_error**2) @ per_unit**2 + (self.shared_error @ per_unit) ** 2
        return ranked(self.scores @ per_unit, np.sqrt(variance), self.components, seed)

    def ranks(self, *, seed: int = 0) -> pd.DataFrame:
        """Per item and feature, its rank in its group (1 is highest), with a 95% interval."""
        found, groups = np.empty((3, *self.scores.shape), int), self.components.to_numpy()
        for k, draws in enumerate(self._feature_draws(_DRAWS, seed, "score")):
            found[:, :, k] = list(rank_intervals(self.scores.iloc[:, k].to_numpy(), draws, groups).values())
        rank, lower, upper = found.reshape(3, -1)
        return self.intervals[["item", "feature"]].assign(rank=rank, lower=lower, upper=upper)

    def top_probability(self, m: int, *, seed: int = 0) -> pd.DataFrame:
        """Items by features: the probability of being among the highest `m` of the item's group."""
        if m < 1:
            raise InputError(f"m must be at least 1, not {m}.")
        groups, draws = self.components.to_numpy(), self._feature_draws(_DRAWS, seed, "score")
        shares = [(ranks_within(feature, groups) <= m).mean(axis=1) for feature in draws]
        return self._wide(np.reshape(shares, self.scores.shape[::-1]).T)

    def draws(
        self, n: int = _DRAWS, seed: int = 0, scale: Literal["score", "level"] = "score"
    ) -> xarray.DataArray:
        """Plausible tables of scores or levels, from NUTS or from the optimiser's approximation."""
        import xarray

        if scale not in ("score", "level"):
            raise InputError(f"scale must be 'score' or 'level', not {scale!r}.")
        values = np.reshape(list(self._feature_draws(n, seed, scale)), (*self.scores.shape[::-1], n)).T
        coords = {"item": list(self.scores.index), "feature": list(self.scores.columns)}
        return xarray.DataArray(values, dims=("draw", "item", "feature"), coords=coords, name=scale)

    def _wide(self, values: Any) -> pd.DataFrame:
        kept = pd.Index(self.features.loc[self.features["kept"], "feature"], name="feature")
        return pd.DataFrame(
            np.asarray(values).reshape(len(self.components), len(kept)), self.components.index, kept
        )

    def _sampled(self, name: str) -> np.ndarray:
        if self.posterior is None or name not in self.posterior["posterior"]:
            return np.full((1, *self.scores.shape), np.nan)
        draws = np.asarray(self.posterior["posterior"][name])
        draws = draws.reshape(-1, *draws.shape[2:])
        if (size := draws.shape[1]) == len(self.scores):
            return draws
        # Format 1 sampled only the compared texts.
        mean, se = (self._wide(self.intervals[column]).to_numpy()[size:] for column in ("score", "se"))
        return np.concatenate(
            [draws, np.random.default_rng(0).normal(mean, se, (len(draws), *mean.shape))], axis=1
        )

    def _feature_draws(
        self, count: int, seed: int, scale: str, rows: np.ndarray | None = None
    ) -> Iterator[np.ndarray]:
        """Per feature, (rows, count)."""
        rows = np.arange(len(self.scores)) if rows is None else rows
        if self._gaussian is not None:
            return optimiser_draws(self._predictor, self._gaussian, self._shapes, rows, count, seed, scale)
        sampled = self._sampled(scale)[:, rows]
        return iter(
            sampled[np.random.default_rng(seed).choice(len(sampled), count, replace=count > len(sampled))].T
        )

    def _joint_draws(self, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Which of the stored draws of the parameters to take, and (count, n, K) scores to go with them."""
        stored = self._predictor.scores
        chosen = np.random.default_rng(seed).choice(len(stored), count, replace=count > len(stored))
        if self._gaussian is None:
            return chosen, stored[chosen]
        return chosen, np.array(list(self._feature_draws(count, seed, "fixed"))).T

    def _positions(self, ids: pd.Series) -> np.ndarray:
        positions = self.components.index.get_indexer(ids)
        if (positions < 0).any():
            raise InputError(
                f"The item {ids[positions < 0].iloc[0]!r} is in none of the fitted comparisons or ratings. "
                "Check the id, or give new items scores with `score`."
            )
        return positions

    @cached_property
    def _tables(self) -> Tables:
        """What the kept features were fitted to."""
        from featurechoice.inference.design.tables import Tables

        if self.scores.columns.empty:
            raise InputError("No feature was kept. Refit with keep_all, or add comparisons.")
        if self._predictor.custom_function and not self.options.has_own_code:
            raise InputError(
                "This fit used your own citation_function or channels, which no file holds. Refit with them."
            )
        data = Tables.of(self.verdicts, self.options, self.items, self.ratings)
        return replace(data.select(data.features.isin(self.scores.columns)), ids=self.scores.index)

    def _problem(self, **changes: Any) -> Problem:
        """The fitted problem, under changed options."""
        from featurechoice.analysis.prediction import with_crowding
        from featurechoice.inference.design.problem import build_problem

        return build_problem(
            with_crowding(replace(self._tables, options=replace(self.options, **changes)), self._predictor)
        )

    def _problem_for(self, pairs: pd.DataFrame) -> Problem:
        from featurechoice.analysis.prediction import problem_for

        data, (first, second) = self._tables, (self._positions(pairs[end]) for end in ("first", "second"))
        if apart := np.count_nonzero(np.subtract(*self.components.to_numpy()[[first, second]])):
            message = f"{apart} pairs join unlinked groups, which are taken to have the same average score."
            warnings.warn(message, FeatureChoiceWarning, stacklevel=3)
        return problem_for(data, pairs, first, second, self._predictor)

"""A rating of one text: an ordinal reading of its score, with error that repeats and error that does not."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import erf

from featurechoice.model.channels.base import Cell, Channel, Dataset, Observations, Parameter
from featurechoice.model.channels.rating_scale import Scale, categories_of, scale_of
from featurechoice.model.numerics import Array

ERROR, NOISE = "log_error", "log_noise"
LEAST_ERROR = 0.09  # what the optimiser's grid can resolve
_OWN_SCALE = 20  # ratings of a feature from which a rater gets a scale of their own
_READINGS = np.linspace(-3.6, 3.6, 61)
_FINEST = 0.06  # half the readings' spacing


@dataclass(frozen=True)
class Rating(Channel):
    """With z the standardised score, a rater reads (z + error * normal) / sqrt(1 + error^2).

    The reading is standard normal, so cut points follow from the shares of the ratings, whatever their
    rounding, ceiling or skew. A rater's repeats share the part of the error that persists. A few ratings are
    outliers, drawn from those shares. Error crosses a wide gap in the scale, such as "absent" to 7, less
    often.
    """

    name = "rating"
    reads = "text"
    site = "ratings"
    outcomes = ()
    halo = True

    def observe(self, data: Dataset) -> list[Observations]:
        if data.ratings is None or data.ratings.empty:
            return []
        raters, tables, usable = _scales(data.fitted)
        rater = _raters(data.ratings).map({name: code for code, name in enumerate(raters)}).fillna(0)
        reading, slot, keys = _readings(data.ids.get_indexer(data.ratings["id"]), rater.to_numpy(int))
        given = np.where(usable, data.ratings.reindex(columns=data.features).to_numpy(float), np.nan)
        for code, k in np.ndindex(len(raters), len(usable)):  # as their categories, so that few are distinct
            rows = (rater == code).to_numpy() & ~np.isnan(given[:, k])
            category = np.searchsorted(tables["borders"][code, :, k], given[rows, k])
            given[rows, k] = tables["levels"][code, 2 * category + 1, k]
        parameters, parts = _parameters(data.fitted, raters), []
        repeated = np.bincount(reading) > 1
        for chosen in (~repeated, repeated):
            if (rows := chosen[reading]).any():
                values = np.full((chosen.sum(), len(data.features), slot[rows].max() + 1), np.nan)
                values[chosen.cumsum()[reading[rows]] - 1, :, slot[rows]] = given[rows]
                texts, who = keys[chosen].T
                parts.append(Observations(np.sort(values), parameters, texts, {"rater": who}, tables=tables))
        return parts

    def log_probability(self, value: Array, cell: Cell, parameters: Mapping[str, Array]) -> Array:
        data, value = cell.data, jnp.moveaxis(value, -1, 0)
        rater, feature = data["rater"] if len(data["below"]) > 1 else 0, jnp.arange(value.shape[-1])
        category = jnp.sum(value[..., None] > jnp.moveaxis(data["borders"], 1, -1)[rater, feature], axis=-1)
        error = jnp.atleast_2d(rating_error(parameters, rater))
        spans, errors, signs = [(category, category + 1)], [error], np.ones(1)
        if (
            "blur" in data
        ):  # P(category | its side of the gap) under the usual error, times P(side) under less
            jump, top = data["jump"][rater, feature], data["below"].shape[1] - 1
            spans += [(jnp.where(category < jump, 0, jump), jnp.where(category < jump, jump, top))] * 2
            errors += jnp.broadcast_arrays(error, _across(error, data["blur"][rater, feature]))
            signs = np.array([1.0, -1.0, 1.0])
        edges = jnp.array(spans)
        ends, below = (
            _knots(data, parameters)[rater, 2 * edges, feature],
            data["below"][rater, edges, feature],
        )
        chance = partial(_log_chance, cell.score / cell.spread, value == value, parameters)
        found = jax.vmap(chance)(ends, below[:, 1] - below[:, 0], jnp.stack(jnp.broadcast_arrays(*errors)))
        return jnp.tensordot(signs.astype(found.dtype), found, 1)

    def simulate(self, key: Array, value: Array, cell: Cell, parameters: Mapping[str, Array]) -> Array:
        """One repeat after another, each from its probability given the earlier ones."""
        at = cell.data["rater"], slice(None), jnp.arange(value.shape[1])
        choices = jnp.moveaxis(cell.data["levels"][:, 1::2][at], -1, 0)
        used = jnp.moveaxis(jnp.diff(cell.data["below"], axis=1)[at], -1, 0) > 0
        drawn = jnp.full(value.shape, jnp.nan)
        for slot, part in enumerate(jax.random.split(key, value.shape[-1])):
            tried = jax.vmap(drawn.at[..., slot].set)(choices)
            logits = jax.vmap(self.log_probability, (0, None, None))(tried, cell, parameters)
            picked = jax.random.categorical(part, jnp.where(used, logits, -jnp.inf), axis=0)
            drawn = drawn.at[..., slot].set(jnp.take_along_axis(choices, picked[None], 0)[0])
        return jnp.where(value == value, drawn, jnp.nan)

    def level(self, cell: Cell, parameters: Mapping[str, Array]) -> Array:
        """The busiest rater's reading without its error, on that rater's scale without rounding."""
        data, error = cell.data, rating_error(parameters)
        error = _across(error, data["blur"][0]) if "blur" in data else error
        reading = cell.score / cell.spread / jnp.sqrt(1 + error**2)
        found = jax.vmap(jnp.interp, -1, -1)(reading, _knots(data, parameters)[0], data["levels"][0])
        return jnp.where(data["usable"], found, jnp.nan)


def rating_error(parameters: Mapping[str, Array], rater: Array = 0) -> Array:
    """The standard deviation of one rating's error, in standard deviations of the scores."""
    log_error = parameters[ERROR]
    if "rater" in parameters:
        log_error = log_error + parameters["rater"][rater, jnp.arange(log_error.shape[-1])]
    return jnp.sqrt(LEAST_ERROR**2 + jnp.exp(2 * log_error) / _lasting(parameters))


def _lasting(parameters: Mapping[str, Array]) -> Array:
    """The share of the error's variance that a repeat makes again."""
    return jax.nn.sigmoid(2 * (parameters[ERROR] - parameters[NOISE])) if NOISE in parameters else 1.0


def _across(error: Array, blur: Array) -> Array:
    return jnp.sqrt(LEAST_ERROR**2 + (error**2 - LEAST_ERROR**2) * blur**2)


def _knots(data: Mapping[str, Array], parameters: Mapping[str, Array]) -> Array:
    evenness = jax.nn.sigmoid(parameters["logit_evenness"]) if "logit_evenness" in parameters else 0
    return data["knots"] + evenness * (data["even_knots"] - data["knots"])


def _log_chance(
    z: Array, seen: Array, parameters: Mapping[str, Array], ends: Array, share: Array, error: Array
) -> Array:
    """That every repeat's reading falls between its two `ends`. Repeats lie along the first axis of
    `seen`."""
    outliers, signal = jax.nn.sigmoid(parameters["logit_outliers"]), (1 + error**2) ** -0.5

    def each(centre: Array, sd: Array) -> Array:
        """(..., repeats, rows, K)"""
        low, high = jnp.moveaxis(erf((ends - centre[..., None, None, :, :]) / (sd * 2**0.5)), -4, 0)
        return jnp.where(seen, (1 - outliers) * (high - low) / 2 + outliers * share + 1e-12, 1)

    if len(seen) == 1:
        return jnp.log(each(signal * z, signal * error)[..., 0, :, :])
    lasting, spare = _lasting(parameters), (signal * error) ** 2 - 2 * _FINEST**2
    given = each(_READINGS[:, None, None], jnp.sqrt(_FINEST**2 + spare * (1 - lasting)))
    highest, width = jax.lax.stop_gradient(given.max(axis=0)), _FINEST**2 + spare * lasting
    together = math.prod(jnp.moveaxis(given / highest, 1, 0))
    away = _READINGS.reshape(-1, *[1] * z.ndim) - (signal * z).clip(_READINGS[0], _READINGS[-1])
    weights = jnp.exp(-(away**2) / (2 * width))
    summed = jnp.einsum("u...rk,urk->...rk", weights, together) / weights.sum(axis=0)
    return jnp.log(highest).sum(axis=0) + jnp.log(summed + 1e-30)


def _parameters(data: Dataset, raters: list[str]) -> dict[str, Parameter]:
    """Features borrow from the judge's usual error, since each is checked on few texts."""
    parameters = {
        f"usual_{ERROR}": Parameter(mean=-1.0, sd=1.0),
        ERROR: Parameter(per_feature=True, mean=f"usual_{ERROR}", sd=0.7),
        "logit_outliers": Parameter(mean=-3.9, sd=0.6),
    }
    if data.ratings.assign(rater=_raters(data.ratings)).duplicated(["id", "rater"]).any():
        # Its own prior: that a rater repeats itself exactly says nothing of the error that persists.
        parameters[f"usual_{NOISE}"] = Parameter(mean=-1.5, sd=1.0)
        parameters[NOISE] = Parameter(per_feature=True, mean=f"usual_{NOISE}", sd=0.7)
    if len(raters) > 1:
        parameters["rater"] = Parameter(sd=0.5, labels=tuple(f"{ERROR}[{name}]" for name in raters))
    if (
        data.options.prior
    ):  # groups far apart make the readings lumpy, and their shares then misplace the cuts
        parameters["logit_evenness"] = Parameter(per_feature=True, sd=2.0)
    return parameters


def _raters(ratings: Any) -> Any:
    return ratings.reindex(columns=["rater"])["rater"].astype(object).fillna("")


def _readings(text: np.ndarray, rater: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's reading and its place among that reading's repeats, and each reading's text and rater."""
    count = rater.max() + 1
    keys, reading, sizes = np.unique(text * count + rater, return_inverse=True, return_counts=True)
    slot = np.empty(len(text), int)
    slot[np.argsort(reading, kind="stable")] = np.arange(len(text)) - np.repeat(sizes.cumsum() - sizes, sizes)
    return reading, slot, np.column_stack(np.divmod(keys, count))


def _scales(data: Dataset) -> tuple[list[str], dict[str, np.ndarray], np.ndarray]:
    """The raters, busiest first; their scales as (raters, ..., features); and which features vary."""
    who, ratings = _raters(data.ratings), data.ratings.reindex(columns=data.features).astype(float)
    raters = list(who.value_counts().index)

    def once_each(table: Any, ids: Any) -> list[np.ndarray]:
        """Repeats count only where they add a rating, since the texts repeated may be unusual."""
        first = ~ids.duplicated().to_numpy()
        columns = [(column[first], column[~first]) for column in table.to_numpy().T]
        merged = [np.r_[once, np.setdiff1d(again, once)] for once, again in columns]
        return [column[~np.isnan(column)] for column in merged]

    pooled = once_each(
        ratings, data.ratings["id"] + "\0" + who.astype(str) if len(raters) > 1 else data.ratings["id"]
    )
    usable = np.array([len(column) > 0 and column.min() < column.max() for column in pooled])
    pooled = [column if varies else np.arange(2.0) for column, varies in zip(pooled, usable, strict=True)]
    rows = []
    for name in raters:
        own = pooled if len(raters) == 1 else once_each(ratings[who == name], data.ratings["id"][who == name])
        used = [
            a if len(a) >= _OWN_SCALE and a.min() < a.max() else b for a, b in zip(own, pooled, strict=True)
        ]
        steps = [np.diff(categories_of(column)[0]).min() for column in used]
        step = float(np.median(np.compress(usable, steps))) if usable.any() else 1.0
        scales = [scale_of(column, step) for column in used]
        rows.append([np.stack(part, axis=-1) for part in zip(*scales, strict=True)])
    tables = {name: np.stack(part) for name, part in zip(Scale._fields, zip(*rows, strict=True), strict=True)}
    if tables["blur"].min() > 0.8:
        del tables["blur"]
    return raters, tables | {"usable": usable}, usable

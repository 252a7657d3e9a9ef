"""Whether the judge names a feature at all."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np

from featurechoice.model.channels.base import (
    OFFSET,
    Cell,
    Channel,
    Dataset,
    Observations,
    Parameter,
    linear,
    perceived_gap,
)
from featurechoice.model.numerics import Array, log_two_cosh, softplus

GAMMA, LEVEL, SILENCE, RIVALRY = "gamma", "level", "log_silence", "rivalry"
OPEN, ASKED = "open", "asked"


@dataclass(frozen=True)
class Citation(Channel):
    """P(cited) = sigmoid(function(silence * gap) + gamma + level * total + citation terms).

    The paper's channel has neither `silence` nor `level`.

    Attributes:
        function: A smooth, even JAX function of the gap.
        reads_total: Whether to fit `level`: a feature is named more, or less, when both texts are high on it.
    """

    name = "citation"
    function: Callable[[Array], Array] = log_two_cosh
    reads_total: bool = True

    def observe(self, data: Dataset) -> Observations | tuple[()]:
        fitted = data.fitted
        modes = sorted(set(fitted.modes) - {ASKED}, key=lambda mode: (mode != OPEN, mode))
        if not modes:
            return ()
        known = np.isin(data.modes, [*modes, ASKED])
        member = np.where(known, data.modes, modes[0])[:, None] == np.array(modes)
        tables = [fitted.verdicts[fitted.modes == mode] for mode in modes]
        cited = np.array([(np.abs(table) == 1).sum(axis=0) for table in tables])
        silent = np.array([(table == 0).sum(axis=0) for table in tables])
        # Where a feature is never or always cited, gamma is infinite and the channel says nothing.
        values = np.where(member @ ((cited > 0) & (silent > 0)), data.verdicts, np.float32("nan"))
        labels = (GAMMA, *(f"{GAMMA}[{mode}]" for mode in modes[1:]))
        start = np.log((cited + 0.5) / (silent + 0.5) / 2) - 1
        terms, judges = data.terms(data.options.citation), data.discrimination()
        parameters = {GAMMA: Parameter(per_feature=True, labels=labels, start=start)}
        parameters |= terms.parameters | judges.parameters
        constants, cells = {}, {} if data.crowding is None else {OFFSET: data.crowding}
        if self.reads_total:
            parameters[LEVEL] = Parameter(per_feature=True, sd=0.5)
        if fitted.ratings is not None:
            # Only beside ratings is there a second measure of the gap to weigh the silences against.
            parameters[SILENCE] = Parameter(per_feature=True, sd=0.5)
            constants["rated"] = fitted.ratings.reindex(columns=data.features).notna().any().to_numpy()
            parameters[RIVALRY] = Parameter(sd=2.0)
            cells["rivals"] = _rivals(data, cited.sum(axis=0) / np.maximum(cited + silent, 1).sum(axis=0))
        return Observations(
            values,
            parameters,
            columns={GAMMA: member.astype(float)} | terms.columns | judges.columns,
            cells=cells,
            tables=constants,
        )

    def log_probability(self, value: Array, cell: Cell, parameters: Mapping[str, Array]) -> Array:
        gap = perceived_gap(cell, parameters)
        offset = linear(cell, parameters)
        if SILENCE in parameters:
            gap = gap * jnp.exp(cell.data["rated"] * parameters[SILENCE])
            offset = offset - parameters[RIVALRY] * cell.data["rivals"]
        log_odds = self.function(gap) + offset
        if self.reads_total:
            log_odds = log_odds + parameters[LEVEL] * cell.total
        return value * value * log_odds - softplus(log_odds)


def _rivals(data: Dataset, rates: np.ndarray) -> np.ndarray:
    """Per cell, how much more than usual the pair's ratings differ on the other features, on a log scale.

    Each feature counts by how often it is cited. An unrated text differs as much as usual.
    """
    known, own = (
        d.ratings.reindex(columns=["id", *data.features]).groupby("id").mean() for d in (data.fitted, data)
    )
    ratings = own if data.ratings is data.fitted.ratings else own.combine_first(known)
    first, second = (ratings.reindex(data.pairs[end]).to_numpy() for end in ("first", "second"))
    squares = np.nan_to_num((first - second) ** 2 / (2 * known.var().to_numpy() + 1e-9), nan=1) * rates
    return np.log((1 + squares.sum(axis=1, keepdims=True) - squares) / (1 + rates.sum() - rates))

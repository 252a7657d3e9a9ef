"""Who has more of a feature, given that it was cited."""

from collections.abc import Mapping
from dataclasses import dataclass

from featurechoice.model.channels.base import (
    Cell,
    Channel,
    Dataset,
    Observations,
    linear,
    perceived_gap,
)
from featurechoice.model.numerics import Array, softplus

POSITION = "position"


@dataclass(frozen=True)
class Winner(Channel):
    """P(the first wins | cited) = sigmoid(gap + position + winner terms). It sets the scores' unit."""

    name = "winner"

    def observe(self, data: Dataset) -> Observations:
        terms, judges = data.terms(data.options.winner, intercept=POSITION), data.discrimination()
        return Observations(
            data.verdicts, terms.parameters | judges.parameters, columns=terms.columns | judges.columns
        )

    def log_probability(self, value: Array, cell: Cell, parameters: Mapping[str, Array]) -> Array:
        log_odds = perceived_gap(cell, parameters) + linear(cell, parameters)
        return -value * value * softplus(-value * log_odds)

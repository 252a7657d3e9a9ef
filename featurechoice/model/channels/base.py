"""The channel protocol: all that the backends know about a way of observing the scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

import jax.numpy as jnp
import numpy as np

from featurechoice.model.numerics import Array

VAGUE = 10.0
DISCRIMINATION, OFFSET = "discrimination", "offset"


@dataclass(frozen=True)
class Parameter:
    """An unbounded number, or a labelled vector of them, with a normal prior.

    Attributes:
        per_feature: Whether each feature has its own value. Otherwise all share one.
        mean: The prior's mean, or the name of the channel's parameter that holds it.
        sd: The prior's standard deviation, or the name of the parameter that holds its logarithm. Under a
            numeric ridge the optimiser takes the default as flat.
        labels: Makes it a vector, with these names in `coefficients.csv`.
        scales: What each entry is divided by when it is reported.
        notes: A remark on each entry, for the table.
        start: Where the optimiser begins, if not at the mean.
        owner: Channels that give the same name and owner use one parameter. By default, the channel.
    """

    per_feature: bool = False
    mean: float | str = 0.0
    sd: float | str = VAGUE
    labels: tuple[str, ...] | None = None
    scales: tuple[float, ...] | None = None
    notes: tuple[str, ...] | None = None
    start: Array | None = None
    owner: str | None = None


@dataclass(frozen=True)
class Observations:
    """What a channel has seen, and the parameters that it needs for that.

    Attributes:
        values: Rows by features, NaN where missing. A channel of pairs has a row per comparison. A channel of
            single texts may add a last axis for values that belong together, such as repeats.
        parameters: By the names under which `log_probability` receives them.
        texts: For a channel of single texts, each row's position in `Dataset.ids`.
        columns: Arrays with a first axis over the rows. For single texts, one number per row.
        cells: For pairs, further arrays of rows by features.
        tables: Arrays with a last axis over the features.
    """

    values: np.ndarray
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    texts: np.ndarray | None = None
    columns: Mapping[str, np.ndarray] = field(default_factory=dict)
    cells: Mapping[str, np.ndarray] = field(default_factory=dict)
    tables: Mapping[str, np.ndarray] = field(default_factory=dict)


class Cell(NamedTuple):
    """The scores behind some observations, as arrays that end in rows by features and broadcast together.

    Attributes:
        data: The observations' `columns`, `cells` and `tables`.
        gap: For a pair, the first text's score less the second's.
        total: For a pair, their sum, if the channel has `reads_total`.
        score: For a single text, its score.
        spread: For a single text, the standard deviation of the feature's scores.
    """

    data: Mapping[str, Array]
    gap: Array = None
    total: Array = None
    score: Array = None
    spread: Array = None


class Terms(NamedTuple):
    """A formula as parameters, and the matrix that multiplies each under the same name."""

    parameters: dict[str, Parameter]
    columns: dict[str, np.ndarray]


class Dataset(Protocol):
    """The tables of a fit, as a channel is shown them. For `predict`, `pairs` holds the new pairs."""

    @property
    def ids(self) -> Any:
        """The texts' ids, as a pandas index."""

    @property
    def features(self) -> Any:
        """The features' names, as a pandas index."""

    @property
    def pairs(self) -> Any:
        """A DataFrame of `first`, `second`, labels and `x_` columns, with a row per comparison."""

    @property
    def verdicts(self) -> np.ndarray:
        """Comparisons by features: 1, -1, 0 or NaN."""

    @property
    def items(self) -> Any:
        """The items' DataFrame, or None."""

    @property
    def ratings(self) -> Any:
        """The ratings' DataFrame, or None."""

    @property
    def options(self) -> Any:
        """The `FitOptions`."""

    @property
    def fitted(self) -> "Dataset":
        """The tables that the parameters belong to: these, except when predicting."""

    @property
    def modes(self) -> np.ndarray:
        """Each comparison's mode."""

    @property
    def crowding(self) -> np.ndarray | None:
        """With `competition`, each cell's fixed offset of the citation log odds."""

    def terms(self, formula: str | None, *, intercept: str | None = None) -> Terms:
        """A formula over `pairs`. Its intercept gets that label, or without one is left out."""

    def discrimination(self) -> Terms:
        """The log of the factor by which a comparison's judge stretches every gap."""


class Channel:
    """A way of observing the scores. Subclass it, and write `log_probability`.

    Attributes:
        name: Stands in the `channel` column of `coefficients.csv`.
        reads: "pair" for the two texts of each comparison, or "text" for one at a time.
        reads_total: Whether a pair's probability depends on the sum of its scores as well as their gap.
        site: The observed variable. Channels that name the same site each give a factor of its probability.
        outcomes: The values that it can take, which give the information, predictions and simulations. An
            outcome for which every channel of the site returns exactly 0 counts as unobserved.
        parameters: Used by the default `observe`, which reads the verdict table.
        halo: For single texts, whether part of the error is shared among a text's features.
    """

    name: str = "channel"
    reads: Literal["pair", "text"] = "pair"
    reads_total: bool = False
    site: str = "verdicts"
    outcomes: tuple[float, ...] = (-1.0, 0.0, 1.0)
    parameters: Mapping[str, Parameter] = {}
    halo: bool = False

    def observe(self, data: Dataset) -> Observations | Sequence[Observations]:
        """Pick out what this channel sees. Several parts may differ in shape; none switches it off."""
        return Observations(data.verdicts, self.parameters)

    def log_probability(self, value: Array, cell: Cell, parameters: Mapping[str, Array]) -> Array:
        """Elementwise, in JAX. A parameter has a last axis over features, after one for any labels."""
        raise NotImplementedError(f"{type(self).__name__} needs a log_probability.")

    def simulate(self, key: Array, value: Array, cell: Cell, parameters: Mapping[str, Array]) -> Array | None:
        """New values in place of `value`. Needed only where `outcomes` cannot list them."""
        return None

    def level(self, cell: Cell, parameters: Mapping[str, Array]) -> Array | None:
        """For single texts, `cell.score` on the observations' own scale, if they have one."""
        return None


def linear(cell: Cell, parameters: Mapping[str, Array]) -> Array:
    """The sum of every labelled parameter times the matrix of the same name, and any fixed `offset`."""
    return cell.data.get(OFFSET, 0) + sum(
        cell.data[name] @ value
        for name, value in parameters.items()
        if name in cell.data and name != DISCRIMINATION
    )


def perceived_gap(cell: Cell, parameters: Mapping[str, Array]) -> Array:
    """The gap, stretched by the judge's discrimination where the fit has one."""
    if DISCRIMINATION not in parameters:
        return cell.gap
    return cell.gap * jnp.exp(cell.data[DISCRIMINATION] @ parameters[DISCRIMINATION])

"""The log probability of every distinct reading of a feature at every point of the grid, as one table.

It depends on the parameters alone, so a search that holds them works it out once. The readings are dealt into
blocks of one shape, a feature's into as many columns as they need, so that editing the rubric or adding texts
reuses the compiled code.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import jax
import numpy as np
import pandas as pd

from featurechoice.inference.design.problem import Problem
from featurechoice.inference.devices import pad
from featurechoice.inference.optimise.grid import grid_of
from featurechoice.model.compiling import jit
from featurechoice.model.density import Density, Seen, Texts, text_log_probability
from featurechoice.model.numerics import Array

_COLUMNS, _LEAST_ROWS = 16, 8


class _Block(NamedTuple):
    part: int  # of `Density.texts`
    features: np.ndarray  # of each column
    seen: Seen
    texts: Texts
    rows: slice  # of the table


@dataclass(frozen=True, eq=False)
class Readings:
    """Row 0 of the table is all zeros, for a cell without a reading."""

    density: Density
    blocks: list[_Block]
    index: np.ndarray  # (slots, n, K) each cell's rows of the table
    uses: np.ndarray  # how many cells have each row

    @classmethod
    def of(cls, problem: Problem, place: np.ndarray, height: int, width: int) -> Self:
        """`place` gives each text's row among the `height`, or -1 to leave it out."""
        blocks, indices, end = [], [np.zeros((0, height, width), np.int32)], 1
        texts = without_texts(problem.texts)
        for part, (seen, read) in enumerate(zip(problem.readings, problem.read, strict=True)):
            if not len(rows := np.flatnonzero(place[read] >= 0)):
                continue
            codes, source, features = _dealt(seen, rows)
            slot = pd.Series(read[rows]).groupby(read[rows]).cumcount().to_numpy()
            indices.append(np.zeros((slot.max() + 1, height, width), np.int32))
            indices[-1][slot, place[read[rows]], : codes.shape[1]] = end + codes
            for start in range(0, len(features), _COLUMNS):
                at, own = source[:, start : start + _COLUMNS], features[start : start + _COLUMNS]
                columns = {name: column[at, 0] for name, column in seen.columns.items()}
                tables = {name: table[..., own] for name, table in seen.tables.items()}
                distinct = Seen(seen.values[at, own], seen.counted[at, own], columns, {}, tables)
                with jax.enable_x64(True):
                    distinct, theirs = jax.device_put((distinct, texts._replace(spread=texts.spread[own])))
                blocks.append(_Block(part, own, distinct, theirs, slice(end, end := end + at.size)))
        index, size = np.concatenate(indices), max(16 * width, 2 ** end.bit_length()) if blocks else 1
        return cls(problem.density, blocks, index, np.bincount(index.ravel(), minlength=size))

    def table(self, parameters: np.ndarray) -> np.ndarray:
        """Rows by the grid's points."""
        table = np.zeros((len(self.uses), len(grid_of(self.density))))
        with jax.enable_x64(True):
            found = [_table(*given) for given in self._arguments(parameters)]
        for block, rows in zip(self.blocks, found, strict=True):
            table[block.rows] = rows
        return table

    def slopes(self, parameters: np.ndarray, by_table: np.ndarray) -> np.ndarray:
        """Of a function in the parameters, from its slopes in the table."""
        slopes, arguments = (
            np.zeros(parameters.shape),
            zip(self.blocks, self._arguments(parameters), strict=True),
        )
        with jax.enable_x64(True):
            found = [_slopes(by_table[block.rows], *given) for block, given in arguments]
        for block, columns in zip(self.blocks, found, strict=True):
            np.add.at(slopes.T, block.features, np.asarray(columns).T)
        return slopes

    def _arguments(self, parameters: np.ndarray) -> Iterator[tuple]:
        return ((parameters[:, b.features], b.seen, b.texts, self.density, b.part) for b in self.blocks)


def without_texts(texts: Texts) -> Texts:
    """Enough for the parts of the prior that are per feature."""
    return texts._replace(terms={name: terms[:1] for name, terms in texts.terms.items()})


def _dealt(seen: Seen, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each cell's place, counted down the columns; a row of `seen` for each place; each column's feature."""
    codes, firsts = np.zeros((len(rows), seen.counted.shape[1]), np.int32), []
    for k, code in enumerate(codes.T):
        for column in (
            *seen.values[rows, k].reshape(len(rows), -1).T,
            seen.counted[rows, k],
            *(c[rows, 0] for c in seen.columns.values()),
        ):
            part, kinds = pd.factorize(column, use_na_sentinel=False)
            code[:] = pd.factorize(code.astype(int) * len(kinds) + part)[0]
        firsts.append(rows[~pd.Series(code).duplicated().to_numpy()])
    sizes = np.array(list(map(len, firsts)))
    height = max(_LEAST_ROWS, 2 ** (int(np.median(sizes)).bit_length() - 1))
    needed = -(-sizes // height)
    source = np.concatenate([pad(first, count * height) for first, count in zip(firsts, needed, strict=True)])
    width = -(-needed.sum() // _COLUMNS) * _COLUMNS
    return (
        codes + height * (needed.cumsum() - needed),
        pad(source, width * height).reshape(width, height).T,
        pad(np.repeat(np.arange(len(sizes)), needed), width),
    )


def _log_probabilities(parameters: Array, seen: Seen, texts: Texts, density: Density, part: int) -> Array:
    spread, z = density.prior(parameters, texts).total_spread, grid_of(density)
    found = text_log_probability(density.texts[part], seen, z[:, None, None] * spread, spread, parameters)
    return found.T.reshape(-1, len(z))


_table = jit("density", "part")(_log_probabilities)


@jit("density", "part")
def _slopes(
    by_table: Array, parameters: Array, seen: Seen, texts: Texts, density: Density, part: int
) -> Array:
    return jax.vjp(lambda p: _log_probabilities(p, seen, texts, density, part), parameters)[1](by_table)[0]

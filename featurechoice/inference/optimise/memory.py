"""Where an earlier search ended, for the next one to begin."""

import zlib
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from featurechoice.inference.optimise.surface import Surface

_LEAST_PRECISION = 0.05  # a search moves the logarithm, so it could not leave a remembered 0


class Memory(NamedTuple):
    """Of the texts that took part, the compared ones first, and of every feature fitted, kept or not."""

    family: np.ndarray
    ids: np.ndarray
    features: np.ndarray
    fingerprints: np.ndarray  # of each feature's verdicts, by which a renamed one is known
    keys: np.ndarray
    cells: np.ndarray  # of the compared texts
    parameters: np.ndarray
    per_text: np.ndarray

    @classmethod
    def of(cls, surface: "Surface", point: tuple[np.ndarray, ...]) -> Self:
        tables, (cells, parameters, per_text) = surface.problem.tables, point
        return cls(
            np.array(surface.family),
            np.array(list(tables.ids[surface.sample]), str),
            np.array(list(tables.features), str),
            _fingerprints(tables.signs),
            np.array(surface.problem.keys, str),
            cells[:, : tables.graph.size].astype(np.float32),
            parameters,
            per_text,
        )

    def without_comparisons(self) -> Self:
        """Forget what the comparisons said of single texts."""
        return self._replace(cells=self.cells[:, :0])

    def recall(self, surface: "Surface", point: tuple[np.ndarray, ...]) -> np.ndarray:
        """Write what is known into `point`, and return which features were."""
        tables, (cells, parameters, per_text) = surface.problem.tables, point
        by_verdicts = dict(zip(self.fingerprints, range(len(self.features)), strict=True))
        renamed = [by_verdicts.get(fingerprint, -1) for fingerprint in _fingerprints(tables.signs)]
        columns = pd.Index(self.features).get_indexer(tables.features)
        columns = np.where(columns >= 0, columns, renamed)
        known, size = (columns >= 0) & (surface.family == self.family), tables.graph.size
        if known.any():
            texts = pd.Index(self.ids).get_indexer(tables.ids[surface.sample])
            rows = pd.Index(self.keys).get_indexer(surface.problem.keys)
            both = np.flatnonzero((texts[:size] >= 0) & (texts[:size] < self.cells.shape[1]))
            cells[:, both[:, None], known] = self.cells[:, texts[both, None], columns[known]]
            parameters[np.ix_(rows >= 0, known)] = self.parameters[np.ix_(rows[rows >= 0], columns[known])]
            per_text[:, texts >= 0] = self.per_text[:, texts[texts >= 0]]
            if surface.family == "grid":
                cells[1, :size] = np.maximum(cells[1, :size], _LEAST_PRECISION)
                per_text[:2, size:] = 0
        return known


def _fingerprints(signs: np.ndarray) -> np.ndarray:
    return np.array([zlib.crc32(column.tobytes()) for column in signs.T])

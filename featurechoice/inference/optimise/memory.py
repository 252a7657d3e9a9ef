"""Where an earlier search ended, for the next one to begin. It changes the time taken, not the answer."""

import zlib
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from featurechoice.inference.design.tables import Tables


class Memory(NamedTuple):
    """Of the compared texts, and of every feature that was fitted, kept or not."""

    family: np.ndarray
    ids: np.ndarray
    features: np.ndarray
    fingerprints: np.ndarray  # of each feature's verdicts, by which a renamed one is known
    keys: np.ndarray
    cells: np.ndarray
    parameters: np.ndarray
    per_text: np.ndarray

    @classmethod
    def of(cls, family: str, tables: "Tables", keys: list[str], point: tuple[np.ndarray, ...]) -> Self:
        size, (cells, parameters, per_text) = tables.graph.size, point
        names = (np.array(list(labels), str) for labels in (tables.ids[:size], tables.features))
        return cls(
            np.array(family),
            *names,
            _fingerprints(tables),
            np.array(keys, str),
            cells[:, :size].astype(np.float32),
            parameters,
            per_text[:, :size],
        )  # type: ignore[call-arg]

    def recall(
        self, family: str, tables: "Tables", keys: list[str], point: tuple[np.ndarray, ...]
    ) -> np.ndarray:
        """Write what is known into `point`, and return which features were."""
        by_verdicts = dict(zip(self.fingerprints, range(len(self.features)), strict=True))
        by_name = pd.Index(self.features).get_indexer(tables.features)
        columns = np.array(
            [
                at if at >= 0 else by_verdicts.get(f, -1)
                for at, f in zip(by_name, _fingerprints(tables), strict=True)
            ]
        )
        known = (columns >= 0) & (family == self.family)
        if known.any():
            texts = pd.Index(self.ids).get_indexer(tables.ids[: tables.graph.size])
            rows = pd.Index(self.keys).get_indexer(keys)
            (new_texts,), (new_rows,), (cells, parameters, per_text) = (
                np.nonzero(texts >= 0),
                np.nonzero(rows >= 0),
                point,
            )
            cells[:, new_texts[:, None], known] = self.cells[:, texts[new_texts, None], columns[known]]
            parameters[np.ix_(new_rows, known)] = self.parameters[np.ix_(rows[new_rows], columns[known])]
            per_text[:, new_texts] = self.per_text[:, texts[new_texts]]
        return known


def _fingerprints(tables: "Tables") -> np.ndarray:
    return np.array([zlib.crc32(column.tobytes()) for column in tables.signs.T])

"""Getting arrays to the devices: padded to a few shapes, so that refits reuse compiled code, and sharded."""

import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from featurechoice.model.likelihood import Cells

CHUNK = 2048  # comparisons evaluated at once; their intermediates stay in the processor's cache


def bucket(size: int, least: int) -> int:
    """The next of four sizes per doubling."""
    step = 2 ** max(size.bit_length() - 3, 0)
    return max(least, math.ceil(size / step) * step)


def padded_width(features: int) -> int:
    """A number of feature columns that divides evenly among the devices."""
    step = math.lcm(8, jax.local_device_count())
    return math.ceil(features / step) * step


def pad(array: np.ndarray, *shape: int) -> np.ndarray:
    """The array in the corner of zeros, its last axes grown to `shape`."""
    grown = np.zeros(array.shape[: array.ndim - len(shape)] + shape, array.dtype)
    grown[tuple(map(slice, array.shape))] = array
    return grown


def chunked(cells: Cells, width: int) -> Cells:
    """The cells padded with missing ones, with a leading axis over chunks."""
    rows = len(cells.first)
    count = bucket(math.ceil(rows / CHUNK), 1)
    size = bucket(math.ceil(rows / count), 512)
    per_feature = {"verdict", "citation_weight", "crowding"}

    def cut(name: str, array: np.ndarray) -> np.ndarray:
        rest = (width,) if name in per_feature else array.shape[1:]
        return pad(array, count * size, *rest).reshape(count, size, *rest)

    return Cells(*(a if a is None else cut(name, a) for name, a in cells._asdict().items()))


def place(tree: Any, width: int) -> Any:
    """Move arrays to the devices, splitting a last axis of `width` features among them."""
    devices = jax.local_devices()
    if len(devices) == 1:
        return jax.device_put(tree)
    mesh = Mesh(np.array(devices), ("feature",))

    def sharding(leaf: np.ndarray) -> NamedSharding:
        split = leaf.ndim > 1 and leaf.shape[-1] == width
        return NamedSharding(
            mesh, PartitionSpec(*[None] * (leaf.ndim - 1), "feature") if split else PartitionSpec()
        )

    return jax.device_put(tree, jax.tree.map(sharding, tree))


def over_cells(
    function: Callable[[Cells, np.ndarray, np.ndarray | None, np.ndarray], tuple],
    cells: Cells,
    scores: np.ndarray,
    variances: np.ndarray | None,
    coefficients: np.ndarray,
    width: int = 0,
) -> np.ndarray:
    """Stack a jitted `function(cells, gap, gap variance, coefficients)` over all chunks: (outputs, N, K)."""
    rows, features = cells.verdict.shape
    width = max(width, padded_width(features))
    chunks, coefficients = chunked(cells, width), pad(coefficients, width)
    scores, variances = pad(scores, width), None if variances is None else pad(variances, width)
    size, stacked = chunks.first.shape[1], None
    with jax.enable_x64(True):
        for index, start in enumerate(range(0, rows, size)):
            chunk = Cells(*(a if a is None else a[index] for a in chunks))
            variance = None if variances is None else variances[chunk.first] + variances[chunk.second]
            outputs = function(chunk, scores[chunk.first] - scores[chunk.second], variance, coefficients)
            if stacked is None:
                stacked = np.empty((len(outputs), rows, features))
            for target, output in zip(stacked, outputs, strict=True):
                target[start : start + size] = np.asarray(output)[: rows - start, :features]
    assert stacked is not None
    return stacked

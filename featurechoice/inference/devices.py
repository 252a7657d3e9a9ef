"""Getting arrays to the devices: padded to a few shapes, so that refits reuse compiled code, and sharded."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from operator import itemgetter
from typing import Any, TypeVar

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from threadpoolctl import ThreadpoolController

from featurechoice.model.density import Pairs, Seen

A = TypeVar("A")
B = TypeVar("B")

CORES = min(os.cpu_count() or 1, 8)
_CHUNK_CELLS = 16_384  # evaluated at once on a CPU, so that their intermediates stay in its cache
_DOUBLE_CELLS = 4_000_000  # from here, results per cell are worked out in single precision


@cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401 (it brings a BLAS of its own)

    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """A fit's matrices are too small for BLAS to share out, and its idle threads would spin against JAX's."""
    with _thread_pools().limit(limits=1, user_api="blas"):
        yield


def on_each_core(work: Callable[[A], B], jobs: Iterable[A]) -> Iterator[B]:
    """`map`, in threads. Code that is sharded among devices must not be started from two at once."""
    pool = ThreadPoolExecutor(CORES if jax.local_device_count() == 1 else 1)
    try:
        yield from pool.map(work, jobs)
    finally:
        pool.shutdown(cancel_futures=True)


def in_single_precision(tree: Any) -> Any:
    """Every array of doubles as floats."""
    return jax.tree.map(lambda a: a.astype(np.float32) if a.dtype == np.float64 else a, tree)


def bucket(size: int, least: int) -> int:
    """The next of four sizes per doubling, or of 32 where the padding would cost more than compiling."""
    step = 2 ** max(size.bit_length() - (3 if size < 16_384 else 6), 0)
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


def widened(seen: Seen, rows: int, width: int) -> Seen:
    """With further rows and features, in which nothing is counted."""

    def grown(array: np.ndarray, *shape: int) -> np.ndarray:
        return np.pad(
            array,
            [(0, n - m) for n, m in zip((*shape, *array.shape[len(shape) :]), array.shape, strict=True)],
        )

    return Seen(
        grown(seen.values, rows, width),
        grown(seen.counted, rows, width),
        {name: grown(array, rows) for name, array in seen.columns.items()},
        {name: grown(array, rows, width) for name, array in seen.cells.items()},
        {name: repeat_last(array, width) for name, array in seen.tables.items()},
    )


def repeat_last(array: np.ndarray, width: int) -> np.ndarray:
    """Further features as copies of the last, whose values are sure to be valid."""
    return array[..., np.minimum(np.arange(width), array.shape[-1] - 1)]


def chunked(pairs: Pairs, width: int, shares: int = 1) -> Pairs:
    """The comparisons padded with missing ones, with a leading axis over chunks that `shares` divides."""
    most = max(_CHUNK_CELLS // width, 256) if jax.default_backend() == "cpu" else 65_536
    count = shares * bucket(math.ceil(len(pairs.first) / most / shares), 1)
    size = bucket(math.ceil(len(pairs.first) / count), 256)

    def cut(seen: Seen) -> Seen:
        *by_row, tables = widened(seen, count * size, width)
        by_row = jax.tree.map(lambda array: array.reshape(count, size, *array.shape[1:]), by_row)
        return Seen(*by_row, {name: np.stack([array] * count) for name, array in tables.items()})  # type: ignore[call-arg]

    first, second = (pad(end, count * size).reshape(count, size) for end in pairs[:2])
    return Pairs(first, second, tuple(map(cut, pairs.seen)))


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


def over_pairs(
    function: Callable[..., Any],
    pairs: Pairs,
    means: np.ndarray,
    variances: np.ndarray | None,
    parameters: np.ndarray,
) -> tuple[Any, Any]:
    """Join a jitted `function(pairs, means, variances, parameters)` over chunks of the comparisons.

    It is given each end's moments, and returns a tree of arrays that end in comparisons by features, and then
    one array, or None, that ends in features and is summed over the chunks.
    """
    rows, features = len(pairs.first), means.shape[1]
    width = padded_width(features)
    chunks, joined, total = chunked(pairs, width), None, 0.0
    means, parameters = pad(means, width), repeat_last(parameters, width)
    variances = None if variances is None else repeat_last(variances, width)
    size, double = chunks.first.shape[1], rows * features < _DOUBLE_CELLS
    if not double:
        chunks, means, variances, parameters = in_single_precision((chunks, means, variances, parameters))

    def of_chunk(start: int) -> Any:
        chunk = jax.tree.map(itemgetter(start // size), chunks)
        ends = [a if a is None else (a[chunk.first], a[chunk.second]) for a in (means, variances)]
        with jax.enable_x64(double):
            return jax.tree.map(np.asarray, function(chunk, *ends, parameters))

    starts = range(0, rows, size)
    for start, (outputs, summed) in zip(starts, on_each_core(of_chunk, starts), strict=True):
        total += 0 if summed is None else summed[..., :features].astype(float)
        if joined is None:
            joined = jax.tree.map(lambda a: np.empty((*a.shape[:-2], rows, features), a.dtype), outputs)
        for target, output in zip(jax.tree.leaves(joined), jax.tree.leaves(outputs), strict=True):
            target[..., start : start + size, :] = output[..., : rows - start, :features]
    return joined, total

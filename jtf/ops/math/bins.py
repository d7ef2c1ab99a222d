"""Finding the bin that a value falls in, and counting the values in each."""

from collections.abc import Sequence
from typing import Literal

import jax
import numpy as np

from jtf.ops.common import INDEX32, require_rank, size_from
from jtf.ops.declare import (
    ANY,
    INDEX,
    PORTABLE,
    REAL,
    Array,
    DType,
    check,
    context,
    dt,
    no_gradient,
    op,
    require,
    types,
    xp,
)
from jtf.ops.math.division import exact_divide
from jtf.ops.math.grouping import combine_rows, count_ids

_Side = Literal["left", "right"]
_COUNTABLE = INDEX | types(dt.float32, dt.float64)
_MOST_EDGES_TO_COMPARE = 32


def _weighted_counts(values: Array, weights: Array, size: int) -> Array:
    if weights.size:
        return combine_rows("add", weights.reshape(-1), values.reshape(-1), size, 0)
    return count_ids(values.reshape(-1), size, weights.dtype)


def _require_countable(values: Array, weights: Array) -> None:
    require(
        not weights.size or weights.shape == values.shape,
        f"weights must be empty or have shape {list(values.shape)}, not {list(weights.shape)}",
    )
    check(values >= 0, "the values to count must be non-negative, but one is {}", values)


@op("Bincount(arr: int32, size: static int32, weights: T) -> bins: T", runs=PORTABLE, T=_COUNTABLE)
def bincount(values: Array, size: np.ndarray, weights: Array) -> Array:
    _require_countable(values, weights)
    return _weighted_counts(values, weights, size_from(size, "size"))


@op("DenseBincount(input: Tidx, size: static Tidx, weights: T) -> output: T", runs=PORTABLE,
    Tidx=INDEX, T=_COUNTABLE)  # fmt: skip
def dense_bincount(
    values: Array, size: np.ndarray, weights: Array, *, binary_output: bool = False
) -> Array:
    require(values.ndim <= 2, f"input must have rank 2 or less, not shape {list(values.shape)}")
    bins = size_from(size, "size")
    _require_countable(values, weights)
    if binary_output:
        weights = xp.zeros(0, weights.dtype)
    if values.ndim == 2:
        rows = len(values)
        cells = xp.where(values < bins, values + bins * xp.arange(rows)[:, None], -1)
        counts = _weighted_counts(cells, weights, rows * bins).reshape(rows, bins)
    else:
        counts = _weighted_counts(values, weights, bins)
    return xp.minimum(counts, 1) if binary_output else counts


@op("HistogramFixedWidth(values: T, value_range: T, nbins: static int32) -> out: dtype",
    runs=PORTABLE, T=_COUNTABLE, dtype=INDEX32)  # fmt: skip
def histogram(values: Array, value_range: Array, nbins: np.ndarray, *, dtype: DType) -> Array:
    """Values outside the range count in the first or last bin."""
    require(value_range.shape == (2,), "value_range must be a vector of 2 elements")
    bins = size_from(nbins, "nbins")
    require(bins, "nbins must be positive")
    low, high = value_range
    check(low < high, "value_range must be increasing, but is [{}, {}]", low, high)
    check(values == values, "the values of a histogram must not be NaN")
    low, high, values = (x.astype(np.float64) for x in (low, high, values.reshape(-1)))
    positions = xp.clip(exact_divide(values - low, exact_divide(high - low, bins)), 0, bins - 1)
    return count_ids(positions.astype(np.int64), bins, dtype.numpy)


def _insertion_points(edges: Array, values: Array, side: _Side) -> Array:
    """Searches one sorted vector. NaN is neither less nor greater than any edge."""
    if not context().tracing:
        found = np.searchsorted(edges, values, side)
    elif len(edges) <= _MOST_EDGES_TO_COMPARE:
        before = (edges[i] < values if side == "left" else ~(values < edges[i])
                  for i in range(len(edges)))  # fmt: skip
        return sum((edge.astype(np.int32) for edge in before), xp.zeros(values.shape, np.int32))
    else:
        found = xp.searchsorted(edges, values, side, method="scan_unrolled")
    return xp.where(values != values, 0, found) if side == "left" else found


@op("Bucketize(input: T) -> output: int32", runs=PORTABLE, T=_COUNTABLE)
def bucketize(x: Array, *, boundaries: Sequence[float]) -> Array:
    require(sorted(boundaries) == list(boundaries), "Expected sorted boundaries")
    common = np.float64 if x.dtype == np.float64 else np.float32
    edges = np.array(boundaries, common)
    return _insertion_points(edges, x.astype(common, copy=False), "right").astype(np.int32)


@op("LowerBound(sorted_inputs: T, values: T) -> output: out_type", runs=PORTABLE, T=ANY,
    out_type=INDEX32, kernel_types={"T": REAL}, fixed={"side": "left"})  # fmt: skip
@op("UpperBound(sorted_inputs: T, values: T) -> output: out_type", runs=PORTABLE, T=ANY,
    out_type=INDEX32, kernel_types={"T": REAL}, fixed={"side": "right"})  # fmt: skip
def search_rows(edges: Array, values: Array, *, out_type: DType, side: _Side) -> Array:
    require_rank(edges, 2, "sorted_inputs")
    require_rank(values, 2, "values")
    require(len(edges) == len(values), "sorted_inputs and values must have equally many rows")
    if context().tracing:
        found = jax.vmap(lambda *row: _insertion_points(row[0], row[1], side))(edges, values)
    else:
        found = np.array([_insertion_points(*row, side) for row in zip(edges, values)])
    return found.reshape(values.shape).astype(out_type.numpy)


no_gradient("Bucketize", "HistogramFixedWidth", "LowerBound", "UpperBound")

"""Counting the values in each bin."""

import numpy as np

from jtf.ops.common import INDEX32, size_from
from jtf.ops.declare import (
    INDEX,
    PORTABLE,
    Array,
    DType,
    check,
    dt,
    no_gradient,
    op,
    require,
    types,
    xp,
)
from jtf.ops.math.division import exact_divide
from jtf.ops.math.grouping import combine_rows, count_ids

_COUNTABLE = INDEX | types(dt.float32, dt.float64)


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


no_gradient("HistogramFixedWidth")

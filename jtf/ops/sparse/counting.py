"""Counting the values in each row, into a dense or a sparse result."""

from typing import Any

import numpy as np

from jtf.ops.common import require_rank, shape_from
from jtf.ops.declare import (
    HOST,
    INDEX,
    PORTABLE,
    Array,
    TensorShape,
    check,
    dt,
    op,
    require,
    types,
    xp,
)
from jtf.ops.facts import known_shape, known_size
from jtf.ops.portable import scatter
from jtf.ops.ragged.partitions import checked_lengths, known_row_count, row_ids
from jtf.ops.sparse import coordinates as coo

_WEIGHTS = INDEX | types(dt.float32, dt.float64)
_NEGATIVE = "only values that are not negative can be counted, but one is {}"


def _increments(values: Array, weights: Array, binary: bool) -> Array:
    """What each value adds to its count. No weights, or a binary output, means 1."""
    require(
        not weights.size or weights.shape == values.shape,
        f"weights of shape {list(weights.shape)} do not fit values of shape {list(values.shape)}",
    )
    if binary or not weights.size:
        return xp.ones(values.size, weights.dtype)
    return weights.reshape(-1)


def _bincount(
    rows: Array, row_count: int, values: Array, size: np.ndarray, weights: Array, binary: bool
) -> Array:
    require_rank(size, 0, "size")
    (width,) = shape_from(size, "size")
    # One more bin takes the values that are out of range.
    spill = row_count * width
    bins = xp.where((values >= 0) & (values < width), rows * width + values, spill)
    increments = _increments(values, weights, binary)
    counts = xp.zeros(spill + 1, weights.dtype)
    counts = scatter(counts, bins, increments, "set" if binary else "add")
    return counts[:-1].reshape(row_count, width)


def _sparse_rows(indices: Array, values: Array, sizes: np.ndarray) -> tuple[Array, int]:
    """The row of each value and the number of rows. A vector is one row."""
    coo.require_sparse(indices, values, sizes)
    require(sizes.size, "the sparse tensor must have rank 1 or more")
    coo.check_bounds(indices, shape_from(sizes))
    if len(sizes) == 1:
        return xp.zeros(len(values), np.int64), 1
    return indices[:, 0], int(sizes[0])


def _sparse_bincount_shape(indices: Any, values: Any, sizes: Any, size: Any, weights: Any) -> Any:
    shape = known_shape(sizes)
    return shape[: 0 if shape.rank == 1 else 1].concatenate([known_size(size)])


@op(
    "SparseBincount(indices: int64, values: Tidx, dense_shape: static int64, size: static Tidx,"
    " weights: T) -> output: T",
    runs=PORTABLE,
    infer_shapes=_sparse_bincount_shape,
    Tidx=INDEX,
    T=_WEIGHTS,
)
def sparse_bincount(
    indices: Array,
    values: Array,
    sizes: np.ndarray,
    size: np.ndarray,
    weights: Array,
    *,
    binary_output: bool = False,
) -> Array:
    counts = _bincount(*_sparse_rows(indices, values, sizes), values, size, weights, binary_output)
    if len(sizes) > 1:
        return counts
    check(values >= 0, _NEGATIVE, values)
    return counts[0]


def _ragged_bincount_shape(splits: Any, values: Any, size: Any, weights: Any) -> TensorShape:
    return TensorShape([known_row_count(splits), known_size(size)])


@op(
    "RaggedBincount(splits: int64, values: Tidx, size: static Tidx, weights: T) -> output: T",
    runs=PORTABLE,
    infer_shapes=_ragged_bincount_shape,
    Tidx=INDEX,
    T=_WEIGHTS,
)
def ragged_bincount(
    splits: Array, values: Array, size: np.ndarray, weights: Array, *, binary_output: bool = False
) -> Array:
    lengths = checked_lengths(splits, values.size)
    check(values >= 0, _NEGATIVE, values)
    rows = row_ids(lengths, values.size)
    return _bincount(rows, len(lengths), values.ravel(), size, weights.ravel(), binary_output)


def _dense_input(values: Array) -> tuple[Array, int | None, Array]:
    require(values.ndim in (1, 2), f"values must be a vector or a matrix, not {list(values.shape)}")
    if values.ndim == 1:
        return np.zeros(len(values), np.int64), None, values
    return np.arange(len(values)).repeat(values.shape[1]), len(values), values


def _sparse_input(indices: Array, values: Array, sizes: Array) -> tuple[Array, int | None, Array]:
    rows, row_count = _sparse_rows(indices, values, sizes)
    return rows, row_count if len(sizes) > 1 else None, values


def _ragged_input(splits: Array, values: Array) -> tuple[Array, int | None, Array]:
    return row_ids(checked_lengths(splits, values.size), values.size), len(splits) - 1, values


def count_to_sparse(
    *inputs: Array, rows_of: Any, minlength: int = -1, maxlength: int = -1, binary_output: bool
) -> coo.Sparse:
    """`rows_of` gives each value's row, the number of rows (None for a vector), and the values."""
    rows, row_count, values = rows_of(*inputs[:-1])
    require(row_count != 0, "there must be at least one row")
    require(min(minlength, maxlength) >= -1, "minlength and maxlength must be -1 or more")
    increments, values = _increments(values, inputs[-1], binary_output), values.reshape(-1)
    check(values >= 0, _NEGATIVE, values)
    if maxlength >= 0:
        kept = np.flatnonzero(values < maxlength)
        rows, values, increments = rows[kept], values[kept], increments[kept]
    indices, groups = coo.distinct(coo.side_by_side([rows, values]))
    counts = np.zeros(len(indices), increments.dtype)
    counts = scatter(counts, groups, increments, "set" if binary_output else "add")
    width = maxlength if maxlength >= 0 else max(int(values.max(initial=0)) + 1, minlength)
    if row_count is None:
        return indices[:, 1:], counts, np.array([width], np.int64)
    return indices, counts, np.array([row_count, width], np.int64)


def _count_shapes(rank: int | None) -> tuple[TensorShape, ...]:
    return coo.sparse_shapes(rank and min(rank, 2))


for _kind, _inputs, _rows_of, _shapes in (
    ("Dense", "values: T", _dense_input, lambda values, _: _count_shapes(values.shape.rank)),
    ("Ragged", "splits: int64, values: T", _ragged_input, lambda *_: _count_shapes(2)),
    (
        "Sparse",
        "indices: int64, values: T, dense_shape: int64",
        _sparse_input,
        lambda indices, *_: _count_shapes(coo.known_rank(indices)),
    ),
):
    op(
        f"{_kind}CountSparseOutput({_inputs}, weights: output_type)"
        " -> output_indices: int64, output_values: output_type, output_dense_shape: int64",
        runs=HOST,
        fixed={"rows_of": _rows_of},
        infer_shapes=_shapes,
        T=INDEX,
        output_type=_WEIGHTS,
    )(count_to_sparse)

"""Segment reductions over chosen rows, as embedding bags use."""

from typing import Any

import numpy as np

from jtf.ops.backprop import for_first, shape_of
from jtf.ops.common import INDEX32, check_indices, require_rank, size_from, widened
from jtf.ops.declare import (
    FLOAT,
    HOST,
    PORTABLE,
    REAL,
    Applied,
    Array,
    Gradients,
    Operand,
    TensorShape,
    gradient,
    op,
    raw,
    require,
    xp,
)
from jtf.ops.math.division import exact_divide
from jtf.ops.math.grouping import combine_rows, count_ids
from jtf.ops.math.segments import check_sorted, count_segments, per_row, segmented_shape


def _require_pairs(data: Array, indices: Array, ids: Array) -> None:
    require(data.ndim, "the input must have rank 1 or more")
    require_rank(indices, 1, "indices")
    require(indices.shape == ids.shape, "segment_ids and indices must have the same shape")


def averaged(totals: Array, sizes: Array, reduction: str) -> Array:
    """Divides each segment's row by its size, or by the root of that."""
    sizes = per_row(xp.maximum(sizes, 1).astype(totals.dtype), totals)
    return exact_divide(totals, sizes if reduction == "Mean" else xp.sqrt(sizes))


def _normalized(rows: Array, ids: Array, reduction: str) -> Array:
    if reduction == "Sum":
        return rows
    return averaged(rows, count_ids(ids, len(rows), np.dtype(np.int64)), reduction)


def sparse_segments(
    data: Array,
    indices: Array,
    ids: Array,
    num_segments: Array = None,
    *,
    sparse_gradient: bool = False,
    reduction: str,
) -> Array:
    """`sparse_gradient` chooses how the gradient is stored, and does not change its value."""
    _require_pairs(data, indices, ids)
    check_sorted(ids)
    check_indices(indices, len(data))
    if num_segments is None:
        count = count_segments(ids)
    else:
        count = size_from(num_segments, "num_segments")
        check_indices(ids[-1:], count, "segment id")
    totals = combine_rows("add", widened(data), ids, count, 0, picks=indices, checked=True)
    return _normalized(totals, ids, reduction).astype(data.dtype, copy=False)


def dense_gradient(
    grad: Array, indices: Array, ids: Array, rows: Array, *, reduction: str
) -> Array:
    count = size_from(rows, "output_dim0")
    _require_pairs(grad, indices, ids)
    if count:
        check_indices(ids, len(grad), "segment id")
        check_indices(indices, count)
    shares = _normalized(widened(grad), ids, reduction)
    return combine_rows("add", shares, indices, count, 0, picks=ids).astype(grad.dtype, copy=False)


def compact_gradient(
    grad: np.ndarray, indices: np.ndarray, ids: np.ndarray, rows: np.ndarray, *, reduction: str
) -> tuple[np.ndarray, np.ndarray]:
    """Only the rows of the dense gradient that were used, and their indices."""
    _require_pairs(grad, indices, ids)
    if not size_from(rows, "dense_output_dim0"):
        indices, ids = indices[:0], ids[:0]
    check_indices(indices, int(rows))
    used, positions = np.unique(indices, return_inverse=True)
    return dense_gradient(grad, positions, ids, np.array(used.size), reduction=reduction), used


def _compact_shapes(grad: Any, *_: Any) -> tuple[TensorShape, TensorShape]:
    return TensorShape([None]) + grad.shape[1:], TensorShape([None])


def _declare(reduction: str) -> None:
    name, pairs = f"SparseSegment{reduction}", "indices: Tidx, segment_ids: Tsegmentids"
    shared: dict[str, Any] = {
        "fixed": {"reduction": reduction},
        "Tidx": INDEX32,
        "Tsegmentids": INDEX32,
    }
    allowed = REAL if reduction == "Sum" else FLOAT
    op(
        f"{name}(data: T, {pairs}) -> output: T",
        runs=HOST, infer_shapes=segmented_shape, T=allowed, **shared,
    )(sparse_segments)  # fmt: skip
    op(
        f"{name}WithNumSegments(data: T, {pairs}, num_segments: static Tnumsegments) -> output: T",
        runs=PORTABLE, T=allowed, Tnumsegments=INDEX32, **shared,
    )(sparse_segments)  # fmt: skip
    op(
        f"{name}Grad(grad: T, {pairs}, output_dim0: static int32) -> output: T",
        runs=PORTABLE, T=FLOAT, **shared,
    )(dense_gradient)  # fmt: skip
    op(
        f"{name}GradV2(grad: T, {pairs}, dense_output_dim0: int32)"
        " -> output: T, sorted_unique_indices: Tidx",
        runs=HOST, infer_shapes=_compact_shapes, T=FLOAT, **shared,
    )(compact_gradient)  # fmt: skip

    @gradient(name, f"{name}WithNumSegments")
    def data_gradient(applied: Applied, grad: Operand) -> Gradients:
        data, indices, ids = applied.inputs[:3]
        dense = getattr(raw, f"{name}Grad")(grad, indices, ids, shape_of(data)[0])
        return for_first(applied, dense)


_declare("Sum")
_declare("Mean")
_declare("SqrtN")

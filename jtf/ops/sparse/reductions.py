"""Sums, maxima and softmax over the values that a sparse tensor holds."""

import math
from typing import Any, Literal

import numpy as np

from jtf.ops.backprop import shape_of
from jtf.ops.common import canonical_axis, shape_from, widened
from jtf.ops.declare import (
    HOST,
    NUMERIC,
    PORTABLE,
    QUANTIZED,
    REAL,
    UNKNOWN_SHAPE,
    Applied,
    Array,
    Gradients,
    Operand,
    TensorShape,
    check,
    dt,
    gradient,
    op,
    raw,
    require,
    types,
    xp,
)
from jtf.ops.facts import known_shape
from jtf.ops.portable import scatter, take
from jtf.ops.sparse import coordinates as coo

Reduction = Literal["add", "max"]


def _surviving_axes(rank: int, axes: np.ndarray, keep_dims: bool) -> tuple[list[int], Array]:
    """The axes of the result, and for each whether it is whole and not reduced to size 1."""
    require(axes.ndim <= 1, "reduction_axes must be a scalar or a vector")
    reduced = {canonical_axis(axis, rank, "reduction axis") for axis in axes.reshape(-1)}
    surviving = [axis for axis in range(rank) if keep_dims or axis not in reduced]
    return surviving, np.array([axis not in reduced for axis in surviving], bool)


def _projected(
    indices: Array, values: Array, sizes: np.ndarray, axes: np.ndarray, keep_dims: bool
) -> tuple[Array, np.ndarray]:
    """The index in the result that each value goes to, and the result's shape."""
    coo.require_sparse(indices, values, sizes)
    surviving, is_whole = _surviving_axes(len(shape_from(sizes)), axes, keep_dims)
    columns = np.array(surviving, np.int64)
    return indices[:, columns] * is_whole, np.where(is_whole, sizes[columns], 1)


def _reduced(values: Array, groups: Array, count: int, how: Reduction) -> Array:
    """Each group's sum or maximum, and zero for a group with no values."""
    wide = widened(values)
    result = xp.zeros(count, wide.dtype)
    if how == "max":
        result = scatter(result, groups, wide)
    return scatter(result, groups, wide, how).astype(values.dtype)


def reduce_to_dense(
    indices: Array,
    values: Array,
    sizes: np.ndarray,
    axes: np.ndarray,
    *,
    how: Reduction,
    keep_dims: bool = False,
) -> Array:
    """Values that are not held take no part, so a maximum can be negative."""
    indices, sizes = _projected(indices, values, sizes, axes, keep_dims)
    shape = sizes.tolist()
    coo.check_bounds(indices, shape)
    return _reduced(values, coo.offsets(indices, shape), math.prod(shape), how).reshape(shape)


def reduce_to_sparse(
    indices: Array,
    values: Array,
    sizes: np.ndarray,
    axes: np.ndarray,
    *,
    how: Reduction,
    keep_dims: bool = False,
) -> coo.Sparse:
    indices, sizes = _projected(indices, values, sizes, axes, keep_dims)
    indices, groups = coo.distinct(indices)
    return indices, _reduced(values, groups, len(indices), how), sizes


def _dense_shape(indices: Any, values: Any, sizes: Any, axes: Any, *, keep_dims: bool) -> Any:
    shape = known_shape(sizes)
    if shape.rank is None or axes.value is None:
        return UNKNOWN_SHAPE
    surviving, is_whole = _surviving_axes(shape.rank, axes.value, keep_dims)
    return TensorShape([shape[axis] if whole else 1 for axis, whole in zip(surviving, is_whole)])


def _sparse_shapes(*facts: Any, keep_dims: bool) -> tuple[TensorShape, ...]:
    return coo.sparse_shapes(_dense_shape(*facts, keep_dims=keep_dims).rank)


_INPUTS = (
    "(input_indices: int64, input_values: T, input_shape: static int64,"
    " reduction_axes: static int32)"
)
for _name, _how, _types in (("Sum", "add", NUMERIC), ("Max", "max", REAL)):
    op(
        f"SparseReduce{_name}{_INPUTS} -> output: T",
        runs=PORTABLE,
        fixed={"how": _how},
        infer_shapes=_dense_shape,
        T=_types,
    )(reduce_to_dense)
    op(
        f"SparseReduce{_name}Sparse{_INPUTS}"
        " -> output_indices: int64, output_values: T, output_shape: int64",
        runs=HOST,
        fixed={"how": _how},
        infer_shapes=_sparse_shapes,
        kernel_types={"T": _types - QUANTIZED},
        T=_types,
    )(reduce_to_sparse)


def _spread(totals: Operand, indices: Operand, shape: Operand, count: Operand) -> Operand:
    """For each index, the element of `totals` that broadcasts to it."""
    zeros = raw.Fill(count, np.zeros((), totals.dtype.numpy))
    return raw.SparseDenseCwiseAdd(indices, zeros, shape, totals)


@gradient("SparseReduceSum")
def reduce_sum_gradient(applied: Applied, grad: Operand) -> Gradients:
    indices, values, shape, axes = applied.inputs
    if not applied.attrs["keep_dims"]:
        rank, axes = raw.Size(shape), raw.Reshape(axes, [-1])
        kept_shape = raw.DynamicStitch(
            [raw.Range(0, rank, 1), raw.FloorMod(axes, rank)],
            [shape, raw.Fill(shape_of(axes), np.int64(1))],
        )
        grad = raw.Reshape(grad, kept_shape)
    return None, _spread(grad, indices, shape, shape_of(values)), None, None


@op(
    "SparseSoftmax(sp_indices: int64, sp_values: T, sp_shape: int64) -> output: T",
    runs=PORTABLE,
    T=types(dt.float16, dt.float32, dt.float64),
)
def sparse_softmax(indices: Array, values: Array, shape: Array) -> Array:
    """Softmax along the last axis. The values come back in row-major order."""
    coo.require_sparse(indices, values, shape)
    require(len(shape) >= 2, f"the sparse tensor must have rank 2 or more, but has {len(shape)}")
    check(shape >= 0, "the dense shape has the negative size {}", shape)
    order = coo.row_major_order(indices)
    rows = xp.cumsum(coo.run_starts(take(indices, order)[:, :-1])) - 1
    logits = widened(take(values, order))
    weights = xp.exp(logits - _reduced(logits, rows, len(rows), "max")[rows])
    return (weights / _reduced(weights, rows, len(rows), "add")[rows]).astype(values.dtype)


@gradient("SparseSoftmax")
def sparse_softmax_gradient(applied: Applied, grad: Operand) -> Gradients:
    (indices, _, shape), (output,) = applied.inputs, applied.outputs
    totals = raw.SparseReduceSum(indices, output * grad, shape, [-1], keep_dims=True)
    return None, raw.SparseDenseCwiseAdd(indices, grad, shape, -totals) * output, None

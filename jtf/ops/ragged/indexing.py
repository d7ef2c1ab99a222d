"""Ragged ranges, and gathering rows of a ragged tensor."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jtf.core.errors import UnimplementedError
from jtf.ops.backprop import shape_of
from jtf.ops.common import check_indices
from jtf.ops.declare import (
    ANY,
    HOST,
    INDEX,
    Applied,
    Array,
    DType,
    Gradients,
    Operand,
    TensorShape,
    check,
    dt,
    gradient,
    no_gradient,
    op,
    raw,
    require,
    types,
)
from jtf.ops.ragged.partitions import (
    checked_lengths,
    level_sizes,
    ranges,
    splits_of,
    uniform_splits,
)


def _gathered_shapes(nested: Any, values: Any, indices: Any, *, OUTPUT_RAGGED_RANK: int) -> Any:
    splits = [TensorShape([None])] * OUTPUT_RAGGED_RANK
    if splits and indices.shape.rank and indices.shape[0] is not None:
        splits[0] = TensorShape([indices.shape[0] + 1])
    return splits, TensorShape([None]) + values.shape[1:]


@op(
    "RaggedGather(params_nested_splits: PARAMS_RAGGED_RANK*Tsplits, params_dense_values: Tvalues,"
    " indices: Tindices)"
    " -> output_nested_splits: OUTPUT_RAGGED_RANK*Tsplits, output_dense_values: Tvalues",
    runs=HOST,
    infer_shapes=_gathered_shapes,
    Tvalues=ANY,
    Tindices=INDEX,
    Tsplits=INDEX.default(dt.int64),
)
def ragged_gather(
    nested: Sequence[Array], values: Array, indices: Array, *, OUTPUT_RAGGED_RANK: int
) -> tuple[list[Array], Array]:
    rank = indices.ndim + len(nested) - 1
    require(rank == OUTPUT_RAGGED_RANK, f"OUTPUT_RAGGED_RANK must be {rank} for these inputs")
    require(values.ndim, "params_dense_values must be at least a vector")
    dtype, counts = nested[0].dtype, level_sizes(nested, values)
    check_indices(indices, max(counts[0], 0))
    gathered = uniform_splits(indices.shape, dtype)
    rows = indices.reshape(-1)
    for splits, count in zip(nested, counts[1:]):
        lengths = checked_lengths(splits, count, exact=False).take(rows)
        gathered.append(splits_of(lengths, dtype))
        rows = ranges(splits.take(rows), lengths)
    return gathered[0 if indices.ndim else 1 :], values.take(rows, axis=0)


@gradient("RaggedGather")
def ragged_gather_gradient(applied: Applied, *grads: Operand) -> Gradients:
    *nested, values, indices = applied.inputs
    count = shape_of(values)[0]
    _, sources = raw.RaggedGather(
        nested, raw.Range(0, count, 1), indices, OUTPUT_RAGGED_RANK=len(grads) - 1
    )
    return *[None] * len(nested), raw.UnsortedSegmentSum(grads[-1], sources, count), None


def _range_shapes(*bounds: Any) -> tuple[TensorShape, TensorShape]:
    sizes = [bound.shape[0] for bound in bounds if bound.shape.rank != 0] or [1]
    split_count = next((size + 1 for size in sizes if size is not None), None)
    return TensorShape([split_count]), TensorShape([None])


def _running_sums(starts: Array, deltas: Array, splits: Array) -> Array:
    """Adds each row's delta again and again, which rounds differently from multiplying it."""
    lengths = np.diff(splits)
    values = np.empty(splits[-1], starts.dtype)
    # Rows of about the same length are summed together, so padding at most doubles the work.
    bit_lengths = np.frexp(lengths)[1]
    for bits in np.unique(bit_lengths[lengths > 0]):
        rows = np.flatnonzero(bit_lengths == bits)
        steps = np.repeat(deltas[rows, None], lengths[rows].max(), axis=1)
        steps[:, 0] = starts[rows]
        is_held = np.arange(steps.shape[1]) < lengths[rows, None]
        values[ranges(splits[rows], lengths[rows])] = steps.cumsum(axis=1)[is_held]
    return values


@op(
    "RaggedRange(starts: T, limits: T, deltas: T) -> rt_nested_splits: Tsplits, rt_dense_values: T",
    runs=HOST,
    infer_shapes=_range_shapes,
    T=(INDEX | types(dt.bfloat16, dt.float32, dt.float64)).default(dt.int32),
    Tsplits=INDEX.default(dt.int64),
)
def ragged_range(*bounds: Array, Tsplits: DType) -> tuple[Array, Array]:
    shapes = {bound.shape for bound in bounds} - {()}
    require(
        len(shapes) <= 1 and all(len(shape) == 1 for shape in shapes),
        "starts, limits and deltas must be scalars, or vectors of one length",
    )
    shape, dtype = shapes.pop() if shapes else (1,), bounds[0].dtype
    starts, limits, deltas = (b if b.ndim else np.full(shape, b, dtype) for b in bounds)
    check(deltas != 0, "a range needs a delta that is not 0")
    if dtype.kind == "i":
        gaps = starts.astype(np.int64, copy=False) - limits
        if np.count_nonzero((gaps < 0) != (starts < limits)):
            raise UnimplementedError.because("a start and its limit are 2**63 or more apart")
        lengths = np.maximum(-(gaps // deltas), 0)
    else:
        lengths = np.maximum(np.ceil((limits - starts) / deltas), 0)
    require(lengths.sum(dtype=np.float64) <= Tsplits.max, f"too many values for {Tsplits.name}")
    lengths = lengths.astype(np.int64)
    splits = splits_of(lengths, Tsplits.numpy)
    if dtype.kind != "i":
        return splits, _running_sums(starts, deltas, splits)
    firsts = (starts - splits[:-1] * deltas).astype(dtype)
    steps = deltas.repeat(lengths) if bounds[2].ndim else bounds[2]
    return splits, np.arange(splits[-1], dtype=dtype) * steps + firsts.repeat(lengths)


no_gradient("RaggedRange")

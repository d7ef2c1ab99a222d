"""Dealing slices into parts, and stitching parts together again."""

from typing import Any

import numpy as np

from jtf.ops.backprop import ints, shape_of
from jtf.ops.common import check_indices, zeros
from jtf.ops.declare import (
    ANY,
    HOST,
    STRUCTURAL,
    UNKNOWN_SHAPE,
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
from jtf.ops.facts import VECTOR
from jtf.ops.portable import take


def _partition_shapes(data: Any, partitions: Any, *, num_partitions: int) -> list[TensorShape]:
    rank = partitions.shape.rank
    return [UNKNOWN_SHAPE if rank is None else VECTOR + data.shape[rank:]] * num_partitions


def _rows(data: Array, indices: Array) -> Array:
    require(
        data.shape[: indices.ndim] == indices.shape,
        f"the data's shape {list(data.shape)} must start with {list(indices.shape)}",
    )
    return data.reshape(indices.size, *data.shape[indices.ndim :])


@op("DynamicPartition(data: T, partitions: int32) -> outputs: num_partitions*T", runs=HOST,
    T=ANY, infer_shapes=_partition_shapes)  # fmt: skip
def dynamic_partition(
    data: np.ndarray, partitions: np.ndarray, *, num_partitions: int
) -> list[np.ndarray]:
    rows, labels = _rows(data, partitions), partitions.reshape(-1)
    check_indices(labels, num_partitions, "partition")
    # NumPy sorts narrow integers in linear time.
    order = np.argsort(labels.astype(np.min_scalar_type(num_partitions)), kind="stable")
    ends = np.cumsum(np.bincount(labels, minlength=num_partitions))
    return np.split(rows.take(order, axis=0), ends[:-1])


@gradient("DynamicPartition")
def dynamic_partition_gradient(applied: Applied, *grads: Operand) -> Gradients:
    data, partitions = applied.inputs
    positions = raw.Range(np.int32(0), raw.Size(partitions), np.int32(1))
    parts = raw.DynamicPartition(
        positions, raw.Reshape(partitions, ints(-1)), num_partitions=len(grads)
    )
    return raw.Reshape(raw.DynamicStitch(list(parts), list(grads)), shape_of(data)), None


@op("DynamicStitch(indices: static N*int32, data: N*T) -> merged: T", runs=STRUCTURAL, T=ANY)
@op("ParallelDynamicStitch(indices: static N*int32, data: N*T) -> merged: T", runs=STRUCTURAL,
    T=ANY)  # fmt: skip
def dynamic_stitch(indices: list[np.ndarray], data: list[Array]) -> Array:
    """The last slice with an index wins, and a row that none has is zero."""
    rows = list(map(_rows, data, indices))
    targets = np.concatenate([part.reshape(-1) for part in indices])
    require((targets >= 0).all(), "an index is negative, and so out of range")
    sources = np.full(int(targets.max(initial=-1)) + 1, targets.size)
    sources[targets] = np.arange(targets.size)
    return take(xp.concatenate([*rows, zeros((1, *rows[0].shape[1:]), rows[0].dtype)]), sources)


@gradient("DynamicStitch", "ParallelDynamicStitch")
def dynamic_stitch_gradient(applied: Applied, grad: Operand) -> Gradients:
    """A slice that a later one replaced gets no gradient."""
    indices = list(applied.inputs[: len(applied.inputs) // 2])
    zero, one = np.int32(0), np.int32(1)
    numbers, start = [], zero
    for part in indices:
        stop = raw.Size(part) + start
        numbers.append(raw.Reshape(raw.Range(start, stop, one), shape_of(part)))
        start = stop
    winners = raw.DynamicStitch(indices, numbers)
    padded = raw.ConcatV2([grad, raw.ZerosLike(grad[:1])], zero)
    rows = [
        raw.SelectV2(raw.Equal(raw.GatherV2(winners, part, zero), own), part, raw.Size(winners))
        for part, own in zip(indices, numbers)
    ]
    return [*[None] * len(indices), *(raw.GatherV2(padded, part, zero) for part in rows)]

"""Ops whose output sizes depend on the values that they find."""

import math
from typing import Any

import numpy as np

from jtf.ops.backprop import ints, shape_of
from jtf.ops.common import INDEX32, canonical_axis, check_indices, require_rank, zeros
from jtf.ops.declare import (
    ANY,
    BOOL,
    HOST,
    INDEX,
    NUMERIC,
    STRUCTURAL,
    UNKNOWN_SHAPE,
    Applied,
    Array,
    DType,
    Gradients,
    Operand,
    TensorShape,
    dt,
    gradient,
    no_gradient,
    op,
    raw,
    require,
    xp,
)
from jtf.ops.facts import VECTOR
from jtf.ops.portable import take

_NO_AXIS = ints()


@op("Where(input: T) -> index: int64", runs=HOST, keywords={"input": "condition"},
    infer_shapes=lambda x: TensorShape([None, x.shape.rank]),
    T=(NUMERIC | BOOL).default(dt.bool_))  # fmt: skip
def where(x: np.ndarray) -> np.ndarray:
    require(x.ndim > 0, "the condition must be at least a vector")
    if x.dtype.char in "fd":
        # TensorFlow takes subnormals for zero.
        x = ~(abs(x) < np.finfo(x.dtype).tiny)
    rest = (x if x.dtype.char == "?" else x != 0).ravel().nonzero()[0]
    if x.ndim == 1:
        return rest.reshape(-1, 1)
    found = np.zeros((rest.size, x.ndim), np.int64)
    for axis in range(x.ndim - 1, 0, -1):
        if x.shape[axis] > 1:
            outer = rest // x.shape[axis]
            found[:, axis], rest = rest - outer * x.shape[axis], outer
    found[:, 0] = rest
    return found


def _groups(x: np.ndarray) -> tuple[np.ndarray, int]:
    """A number for each element that only equal elements share, and a bound on the numbers."""
    if x.dtype.hasobject:
        first: dict[bytes, int] = {}
        return np.fromiter(map(first.setdefault, x.tolist(), range(x.size)), np.int64), x.size
    if x.dtype.kind in "iu" and x.size and (span := int(x.max()) - int(x.min())) < 4 * x.size:
        return x.astype(np.int64) - x.min().astype(np.int64), span + 1
    comparable = x.astype(np.float32) if x.dtype.itemsize < 4 else x
    order = np.argsort(comparable)
    ordered = comparable[order]
    groups = np.zeros(x.size, np.int64)
    groups[order[1:]] = np.cumsum(ordered[1:] != ordered[:-1])
    return groups, x.size


def _row_groups(rows: np.ndarray) -> tuple[np.ndarray, int]:
    if rows.shape[1] == 1:
        return _groups(rows[:, 0])
    cells, bound = _groups(rows.reshape(-1))
    cells = cells.reshape(rows.shape)
    if rows.shape[1] * bound.bit_length() < 63:
        return _groups(cells @ bound ** np.arange(rows.shape[1]))
    return _groups(np.array([row.tobytes() for row in cells], object))


def unique_along(
    x: np.ndarray, axis: np.ndarray = _NO_AXIS, *, out_idx: DType, counts: bool
) -> tuple[np.ndarray, ...]:
    """Values keep the order in which they first appear. No NaN equals another."""
    require(axis.ndim == 1 and axis.size <= 1, "axis must be a vector of at most one element")
    if not axis.size:
        require_rank(x, 1, "without an axis, x")
    along = canonical_axis(axis, x.ndim) if axis.size else 0
    moved = np.moveaxis(x, along, 0)
    groups, bound = _row_groups(moved.reshape(len(moved), math.prod(moved.shape[1:])))
    first = np.full(bound, groups.size)
    first[groups[::-1]] = np.arange(groups.size)[::-1]
    leaders = np.sort(first[first < groups.size])
    places = np.empty(bound, out_idx.numpy)
    places[groups[leaders]] = np.arange(leaders.size)
    found = x.take(leaders, along), places[groups]
    return (*found, np.bincount(found[1]).astype(out_idx.numpy)) if counts else found


def _unique_shapes(x: Any, axis: Any = None) -> tuple[TensorShape, ...]:
    if axis is None or axis.shape == [0]:
        return VECTOR, x.shape.with_rank(1), VECTOR
    if axis.value is None or x.shape.rank is None:
        return (TensorShape([None] * x.shape.rank) if x.shape else UNKNOWN_SHAPE), VECTOR, VECTOR
    along = canonical_axis(axis.value, x.shape.rank)
    return x.shape[:along] + VECTOR + x.shape[along + 1 :], x.shape[along : along + 1], VECTOR


for _name, _outputs, _shapes in [
    ("Unique", "y: T, idx: out_idx", lambda *facts: _unique_shapes(*facts)[:2]),
    ("UniqueWithCounts", "y: T, idx: out_idx, count: out_idx", _unique_shapes),
]:
    _traits: dict[str, Any] = {"runs": HOST, "T": ANY, "out_idx": INDEX32, "infer_shapes": _shapes}
    _traits["fixed"] = {"counts": _name != "Unique"}
    op(f"{_name}(x: T) -> {_outputs}", **_traits)(unique_along)
    _spec = f"{_name}V2(x: T, axis: Taxis) -> {_outputs}"
    op(_spec, Taxis=INDEX.default(dt.int64), **_traits)(unique_along)


@op("ListDiff(x: T, y: T) -> out: T, idx: out_idx", runs=HOST, T=ANY, out_idx=INDEX32,
    infer_shapes=lambda x, y: (VECTOR, VECTOR))  # fmt: skip
def list_diff(x: np.ndarray, y: np.ndarray, *, out_idx: DType) -> tuple[np.ndarray, np.ndarray]:
    require_rank(x, 1, "x")
    require_rank(y, 1, "y")
    groups, bound = _groups(np.concatenate([x, y]))
    wanted = np.ones(bound, bool)
    wanted[groups[x.size :]] = False
    kept = np.flatnonzero(wanted[groups[: x.size]])
    return x[kept], kept.astype(out_idx.numpy)


no_gradient("Where", "ListDiff")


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

"""Finding the elements that are true, distinct, or missing from another tensor."""

import math
from typing import Any

import numpy as np

from jtf.ops.backprop import ints
from jtf.ops.common import INDEX32, canonical_axis, require_rank
from jtf.ops.declare import (
    ANY,
    BOOL,
    HOST,
    INDEX,
    NUMERIC,
    UNKNOWN_SHAPE,
    DType,
    TensorShape,
    dt,
    no_gradient,
    op,
    require,
)
from jtf.ops.facts import VECTOR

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

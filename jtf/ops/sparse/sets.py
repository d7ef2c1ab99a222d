"""Ops that take the last axis of a tensor as a set of values."""

import math
from typing import Any, NamedTuple

import numpy as np

from jtf.ops.common import shape_from
from jtf.ops.declare import (
    HOST,
    PORTABLE,
    SIGNED,
    STRING,
    Array,
    TensorShape,
    dt,
    no_gradient,
    op,
    require,
    types,
    xp,
)
from jtf.ops.facts import known_shape
from jtf.ops.portable import scatter, take
from jtf.ops.ragged.partitions import ranges
from jtf.ops.sparse import coordinates as coo

_MEMBERS = SIGNED | STRING | types(dt.uint8, dt.uint16)
_FIRST, _SECOND = 1, 2
_KEPT_WHEN_IN = {
    "a-b": [_FIRST],
    "b-a": [_SECOND],
    "intersection": [_FIRST | _SECOND],
    "union": [_FIRST, _SECOND, _FIRST | _SECOND],
}


class _Sets(NamedTuple):
    owners: Array
    """The set that each value is in, as an offset into `shape`."""
    values: Array
    shape: tuple[int, ...]


def _of_dense(values: Array) -> _Sets:
    require(values.ndim >= 2, f"sets need rank 2 or more, but have shape {list(values.shape)}")
    *shape, width = values.shape
    return _Sets(np.arange(math.prod(shape)).repeat(width), values.reshape(-1), tuple(shape))


def _of_sparse(sparse: coo.Sparse, validate: bool) -> _Sets:
    indices, values, sizes = sparse
    coo.require_sparse(indices, values, sizes)
    shape = shape_from(sizes)
    require(len(shape) >= 2, f"sets need rank 2 or more, but have shape {list(shape)}")
    coo.check_bounds(indices, shape)
    if validate:
        coo.check_ascending(coo.offsets(indices, shape))
    return _Sets(coo.offsets(indices, shape[:-1]), values, shape[:-1])


def _codes(values: Array) -> Array:
    """Integers that are not negative and compare as the values do, in NumPy."""
    if values.dtype.hasobject:
        listed = values.tolist()
        code_of = {value: code for code, value in enumerate(sorted(set(listed)))}
        return np.fromiter(map(code_of.__getitem__, listed), np.int64, len(listed))
    if values.size and (low := int(values.min())) > int(values.max()) - 2**32:
        return values.astype(np.int64) - low
    return np.unique(values, return_inverse=True)[1]


def _combine(first: _Sets, second: _Sets, operation: str) -> coo.Sparse:
    require(operation.lower() in _KEPT_WHEN_IN, f"there is no set operation {operation!r}")
    require(
        first.shape == second.shape,
        f"the sets are arranged in different shapes, {list(first.shape)} and {list(second.shape)}",
    )
    owners = np.concatenate([first.owners, second.owners])
    values = np.concatenate([first.values, second.values])
    keys = coo.order_keys(coo.side_by_side([owners, _codes(values)]))
    order = np.argsort(keys, stable=True)
    # Within a run of equal members, those of the first tensor come first.
    bounds = np.append(coo.run_starts(keys[order]).nonzero()[0], len(keys))
    heads, tails, count = order[bounds[:-1]], order[bounds[1:] - 1], len(first.values)
    sides = (heads < count) * _FIRST + (tails >= count) * _SECOND
    kept = heads[np.isin(np.arange(4), _KEPT_WHEN_IN[operation.lower()])[sides]]
    owners = owners[kept]
    lengths = np.diff(coo.run_starts(owners).nonzero()[0], append=len(owners))
    indices = coo.side_by_side([*coo.unravel(owners, first.shape).T, ranges(0, lengths)])
    return indices, values[kept], np.array([*first.shape, lengths.max(initial=0)], np.int64)


def combine_sets(
    *inputs: Array, split: int, set_operation: str, validate_indices: bool = True
) -> coo.Sparse:
    """Each operand is one dense input or three sparse ones. The resulting sets are sorted."""
    first, second = (
        _of_dense(*parts) if len(parts) == 1 else _of_sparse(parts, validate_indices)
        for parts in (inputs[:split], inputs[split:])
    )
    return _combine(first, second, set_operation)


def _dense_first_shapes(dense: Any, *others: Any) -> tuple[TensorShape, ...]:
    return coo.sparse_shapes(dense.shape.rank)


def _sparse_inputs(name: str, mark: str = "") -> str:
    return f"{name}_indices: int64, {name}_values: T, {name}_shape: {mark} int64"


for _kinds, _first, _second in (
    ("DenseToDense", "set1: T", "set2: T"),
    ("DenseToSparse", "set1: T", _sparse_inputs("set2")),
    ("SparseToSparse", _sparse_inputs("set1"), _sparse_inputs("set2")),
):
    _is_dense = _kinds.startswith("Dense")
    op(
        f"{_kinds}SetOperation({_first}, {_second})"
        " -> result_indices: int64, result_values: T, result_shape: int64",
        runs=HOST,
        fixed={"split": 1 if _is_dense else 3},
        infer_shapes=_dense_first_shapes if _is_dense else coo.shapes_of_first_rank,
        T=_MEMBERS,
    )(combine_sets)
    no_gradient(f"{_kinds}SetOperation")


@op(
    f"SetSize({_sparse_inputs('set', 'static')}) -> size: int32",
    runs=PORTABLE,
    infer_shapes=lambda indices, values, sizes: known_shape(sizes)[:-1],
    T=_MEMBERS,
)
def set_size(
    indices: Array, values: Array, sizes: np.ndarray, *, validate_indices: bool = True
) -> Array:
    owners, values, shape = _of_sparse((indices, values, sizes), validate_indices)
    members = coo.side_by_side([owners, _codes(values) if values.dtype.hasobject else values])
    members = take(members, coo.row_major_order(members))
    counts = xp.zeros(math.prod(shape), np.int32)
    is_new = coo.run_starts(members).astype(np.int32)
    return scatter(counts, members[:, 0], is_new, "add").reshape(shape)


no_gradient("SetSize")

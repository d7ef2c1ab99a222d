"""Ops that take the last axis of a tensor as a set, or as a sequence, of values."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from jtf.ops.common import shape_from
from jtf.ops.declare import (
    ANY,
    HOST,
    PORTABLE,
    SIGNED,
    STRING,
    Array,
    TensorShape,
    check,
    dt,
    no_gradient,
    op,
    require,
    types,
    xp,
)
from jtf.ops.facts import known_shape
from jtf.ops.portable import scatter, take
from jtf.ops.ragged.partitions import ranges, splits_of
from jtf.ops.sparse import coordinates as coo

_MEMBERS = SIGNED | STRING | types(dt.uint8, dt.uint16)
_SMALL_TABLE = 1 << 16
_MANY_PAIRS = 64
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


def _sequences(indices: Array, values: Array, shape: list[int]) -> tuple[Array, Callable[..., Any]]:
    """Each sequence's length, and a function that gives chosen ones as the columns of a matrix."""
    coo.check_bounds(indices, shape)
    owners = coo.offsets(indices, shape)
    check(owners[1:] >= owners[:-1], "the sequences are out of order", remedy=coo.REORDER_REMEDY)
    lengths = np.bincount(owners, minlength=math.prod(shape))
    starts = splits_of(lengths)

    def as_columns(chosen: Array) -> Array:
        steps = np.arange(lengths[chosen].max())
        return values.take(starts[chosen] + steps[:, None], mode="clip")

    return lengths, as_columns


def _levenshtein(a: Array, a_lengths: Array, b: Array, b_lengths: Array) -> Array:
    """The distance between each column of `a` and that of `b`, one table row for all at a time."""
    count = len(a_lengths)
    # Each entry is stored less its column number, which makes insertions a running minimum.
    table = np.zeros((len(b) + 1, count), np.min_scalar_type(-max(len(a), len(b)) - 2))
    ends, found = b_lengths * count + np.arange(count), np.empty((len(a), count), table.dtype)
    # `accumulate` is not vectorised. For many pairs, doubling steps take less time.
    shifts = [2**n for n in range(len(b).bit_length())] if count >= _MANY_PAIRS else []
    spans = [(table[shift:], table[:-shift]) for shift in shifts]
    later, earlier = table[1:], table[:-1]
    for step, items in enumerate(a):
        np.minimum(later + 1, earlier - (items == b), out=later)
        table[0] = step + 1
        for after, before in spans:
            after[...] = np.minimum(after, before)
        if not spans:
            np.minimum.accumulate(table, out=table)
        table.take(ends, out=found[step], mode="clip")
    return found[a_lengths - 1, np.arange(count)] + b_lengths


def _distance_shape(*facts: Any) -> TensorShape:
    ours, theirs = known_shape(facts[2])[:-1], known_shape(facts[5])[:-1]
    if ours.is_fully_defined() and theirs.is_fully_defined():
        return TensorShape(map(max, ours, theirs))
    return TensorShape(ours.rank and [None] * ours.rank)


@op(
    f"EditDistance({_sparse_inputs('hypothesis')}, {_sparse_inputs('truth')}) -> output: float32",
    runs=HOST,
    infer_shapes=_distance_shape,
    T=ANY,
)
def edit_distance(*inputs: Array, normalize: bool = True) -> Array:
    """Levenshtein distances, divided by the length of the truth if normalised."""
    hypothesis, truth = inputs[:3], inputs[3:]
    coo.require_sparse(*hypothesis)
    coo.require_sparse(*truth)
    require(len(hypothesis[2]) == len(truth[2]) >= 2, "both tensors need one rank, of 2 or more")
    shape = list(map(max, shape_from(hypothesis[2]), shape_from(truth[2])))[:-1]
    require(math.prod(shape), f"there are no sequences in the shape {shape}")
    a_lengths, a_columns = _sequences(hypothesis[0], hypothesis[1], shape)
    b_lengths, b_columns = _sequences(truth[0], truth[1], shape)
    distances = np.maximum(a_lengths, b_lengths).astype(np.float32)
    # Pairs of about the same length share a table, so that one long pair does not slow them all.
    negligible = math.isqrt(_SMALL_TABLE // len(distances))
    bit_lengths = np.frexp(np.maximum(distances, negligible))[1] * (a_lengths * b_lengths > 0)
    for bits in np.unique(bit_lengths[bit_lengths > 0]):
        pairs = np.flatnonzero(bit_lengths == bits)
        distances[pairs] = _levenshtein(
            a_columns(pairs), a_lengths[pairs], b_columns(pairs), b_lengths[pairs]
        )
    if normalize:
        with np.errstate(divide="ignore"):
            np.divide(distances, b_lengths.astype(np.float32), out=distances, where=distances > 0)
    return distances.reshape(shape)


no_gradient("SetSize", "EditDistance")

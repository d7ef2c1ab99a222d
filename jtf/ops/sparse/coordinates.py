"""Checking, ordering and scattering by a sparse tensor's indices, in NumPy or compiled."""

import contextlib
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jtf.ops.common import are_within
from jtf.ops.declare import Array, TensorShape, check, context, require, xp
from jtf.ops.portable import scatter

Sparse = tuple[Array, Array, Array]
"""Indices, values and dense shape."""

_FEW = 1024
"""Up to this many entries, the number of NumPy calls matters more than what each costs."""
_COLUMN = np.stack([np.arange(_FEW), np.zeros(_FEW, np.int64)], axis=1)
_COLUMN.flags.writeable = False

REORDER_REMEDY = "put the tensor in row-major order with sparse.reorder"


def require_sparse(indices: Array, values: Array, shape: Array) -> None:
    """Rejects components whose shapes do not fit together."""
    if values.ndim != 1 or shape.ndim != 1 or indices.shape != (*values.shape, *shape.shape):
        require(
            False,
            "a sparse tensor has indices [N, rank], values [N] and a dense shape [rank], but "
            f"these have shapes {list(indices.shape)}, {list(values.shape)}, {list(shape.shape)}",
        )


def check_bounds(indices: Array, shape: Sequence[int]) -> None:
    for axis, size in enumerate(shape):
        if not context().tracing and are_within(indices[:, axis], size):
            continue
        # As unsigned numbers, negative indices are too large.
        column = indices[:, axis].astype(np.int64)
        check(
            column.view(np.uint64) < np.uint64(size),
            f"index {{}} is out of bounds for dimension {axis} of the dense shape {list(shape)}",
            column,
        )


def check_ascending(keys: Array) -> None:
    check(keys[1:] > keys[:-1], "the indices are out of order or repeated", remedy=REORDER_REMEDY)


def offsets(indices: Array, shape: Sequence[int]) -> Array:
    """Each index as a position in the flattened dense tensor."""
    if not len(shape):
        return xp.zeros(len(indices), np.int64)
    positions = indices[:, 0].astype(np.int64)
    for axis in range(1, len(shape)):
        positions = positions * shape[axis] + indices[:, axis]
    return positions


def column_indices(count: int) -> np.ndarray:
    """[0, 0], [1, 0] and so on, as for a feature with one value in each row."""
    return _COLUMN[:count] if count <= _FEW else side_by_side([np.arange(count), 0])


def fills_column(indices: np.ndarray) -> bool:
    """Whether few indices are the `column_indices`."""
    return indices.dtype == _COLUMN.dtype and indices.tobytes() == _COLUMN[: len(indices)].tobytes()


def checked_offsets(indices: Array, shape: Sequence[int]) -> Array:
    """`offsets`, for indices that must be in bounds."""
    if not context().tracing and len(indices) <= _FEW and len(shape):
        with contextlib.suppress(ValueError):
            return np.ravel_multi_index(tuple(indices.T), shape)
    check_bounds(indices, shape)
    return offsets(indices, shape)


def unravel(positions: Array, shape: Sequence[int]) -> Array:
    """The inverse of `offsets`."""
    columns = []
    for size in reversed(shape[1:]):
        outer = positions // max(size, 1)
        columns.append(positions - outer * size)
        positions = outer
    return side_by_side([positions, *reversed(columns)])[:, : len(shape)]


def side_by_side(columns: Sequence[Array]) -> Array:
    """Vectors as the columns of an int64 matrix, without the overhead of `numpy.stack`."""
    if context().tracing:
        return xp.stack(columns, axis=1).astype(np.int64)
    matrix = np.empty((len(columns[0]), len(columns)), np.int64)
    for axis, column in enumerate(columns):
        matrix[:, axis] = column
    return matrix


def order_keys(indices: Array) -> Array:
    """One integer for each index, which compare as the indices do in row-major order."""
    if not indices.size:
        return xp.zeros(len(indices), np.int64)
    if not context().tracing and indices.min() >= 0:
        extent = [int(column.max()) + 1 for column in indices.T]
        if math.prod(extent) < 2**63:
            return offsets(indices, extent)
    order = xp.lexsort(indices.T[::-1])
    ranks = xp.cumsum(run_starts(indices[order]), dtype=np.int64)
    return scatter(xp.zeros_like(ranks), order, ranks)


def is_ordered(indices: np.ndarray) -> bool:
    """Whether no index comes before the previous one, in row-major order."""
    in_order = np.ones(max(len(indices) - 1, 0), bool)
    for column in indices.T[::-1]:
        steps = column[1:] - column[:-1]
        in_order = steps >= ~in_order
    return bool(in_order.all())


def row_major_order(indices: Array) -> Array:
    """The permutation that sorts the indices, and keeps repeats in their order."""
    if context().tracing and indices.size:
        return xp.lexsort(indices.T[::-1])
    return xp.argsort(order_keys(indices), stable=True)


def distinct(indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The different indices in row-major order, and which of them each given index is."""
    keys, groups = np.unique(order_keys(indices), return_inverse=True)
    examples = scatter(np.empty(len(keys), np.int64), groups, np.arange(len(groups)))
    return indices.take(examples, axis=0), groups


def run_starts(rows: Array) -> Array:
    """Marks each element of a vector, or row of a matrix, that differs from the one before."""
    differs = rows[1:] != rows[:-1]
    differs = differs.any(axis=1) if rows.ndim == 2 else differs
    return xp.concatenate([xp.ones(min(len(rows), 1), bool), differs])


def known_rank(indices: Any) -> int | None:
    """For shape rules, as are the functions below: each takes facts about inputs."""
    return indices.shape.with_rank(2)[1]


def sparse_shapes(rank: int | None, count: int | None = None) -> tuple[TensorShape, ...]:
    """The shapes of the three components."""
    return TensorShape([count, rank]), TensorShape([count]), TensorShape([rank])


def shapes_of_first_rank(indices: Any, *others: Any) -> tuple[TensorShape, ...]:
    """The shape rule of an op that returns a sparse tensor of the rank of its first input."""
    return sparse_shapes(known_rank(indices))

"""The ops that the compiler puts in place of feature columns' idioms. No saved graph has them."""

import math
from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np

from jtf.core.context import NotCompilable
from jtf.ops.common import are_within, check_indices, require_rank, shape_from, widened
from jtf.ops.declare import (
    ANY,
    HOST,
    INDEX,
    PORTABLE,
    REAL,
    STRUCTURAL,
    Array,
    DType,
    check,
    context,
    op,
    require,
    xp,
)
from jtf.ops.math.grouping import combine_rows
from jtf.ops.math.sparse_segments import averaged
from jtf.ops.portable import take
from jtf.ops.sparse import coordinates as coo
from jtf.ops.sparse.layout import resolved_shape, sparse_reshape

Reduction: TypeAlias = Literal["Sum", "Mean", "SqrtN"]
Layout: TypeAlias = Literal["given", "matrix", "flattened"]
"""The ids are taken as they are, reshaped to their first two sizes, or reshaped to [rows, -1]."""

_LONGEST_BAG_COMPILED = 32
_DEEPEST_COMPARED = 64


@op("_NotScalar(x: T) -> y: T", runs=STRUCTURAL, T=ANY)
def not_scalar(x: Array) -> Array:
    """The one check that is left of a Where."""
    require(x.ndim, "the condition must be at least a vector")
    return x


@op("_Selected(x: T, mask: bool) -> values: T", runs=HOST, T=ANY)
def selected(x: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The cells where a mask of the same shape is true, in row-major order."""
    return not_scalar(x)[mask]


@op("_Spread(values: T, mask: bool, gap: T) -> dense: T", runs=HOST, T=ANY)
def spread(values: np.ndarray, mask: np.ndarray, gap: np.ndarray) -> np.ndarray:
    """The inverse of `_Selected`, with `gap` in the other cells."""
    require_rank(values, 1, "values")
    if len(values) == mask.size:
        return values.reshape(mask.shape)
    dense = gap.repeat(mask.size).reshape(mask.shape)
    dense[mask] = values
    return dense


def _as_matrix(shape: tuple[int, ...], layout: Layout) -> tuple[int, ...]:
    if len(shape) == 2 and shape[0] > 0:
        return shape
    require(len(shape) > (layout == "matrix"), "the ids have too few dimensions")
    return resolved_shape(shape, np.array([shape[0], shape[1] if layout == "matrix" else -1]))


def _looked_up(
    table: np.ndarray, rows: np.ndarray, ids: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """For the ids that are not negative: their rows in the result, and their embeddings."""
    if table.ndim != 2 or (count and not len(table)):
        raise ValueError(f"the embedding table must be a matrix with rows, not {list(table.shape)}")
    if len(rows) != len(ids) or not are_within(ids, len(table)):
        (kept,) = (ids >= 0).nonzero()
        rows, ids = rows[kept], ids[kept]
        check_indices(ids, len(table))
    return rows, table.take(ids, 0)


def _bags(found: Sequence[tuple[Array, Array]], count: int, reduction: str) -> np.ndarray:
    """Combines what has been `_looked_up` for each column."""
    dtype = found[0][1].dtype
    if len(found[0][0]) == count:
        # Most features have exactly one id for each example.
        in_turn = np.arange(count).tobytes()
        if {rows.tobytes() for rows, _ in found} == {in_turn}:
            if len(found) == 1:
                return found[0][1]
            return np.add.reduce(widened(np.array([each for _, each in found])), 0).astype(dtype)
    rows, embeddings = found[0] if len(found) == 1 else map(np.concatenate, zip(*found))
    check_indices(rows, count, "row")
    totals = combine_rows("add", widened(embeddings), rows, count, 0, checked=True)
    if reduction != "Sum":
        totals = averaged(totals, np.bincount(rows, minlength=count), reduction)
    return totals.astype(dtype, copy=False)


def _weighted_bags(
    table: Array, rows: Array, ids: Array, weights: Array, count: int, reduction: str
) -> np.ndarray:
    """Unless they are summed, ids whose weight is not positive are left out too."""
    require_rank(weights, 1, "weights")
    (kept,) = ((ids >= 0) & np.ones(len(weights), bool)).nonzero()
    rows, ids, weights = rows[kept], ids[kept], weights[kept]
    if reduction != "Sum":
        (kept,) = (weights >= np.finfo(weights.dtype).tiny).nonzero()
        rows, ids, weights = rows[kept], ids[kept], weights[kept]
    _, embeddings = _looked_up(table, rows, ids, count)
    totals = _bags([(rows, embeddings * weights[:, None])], count, "Sum")
    if reduction == "Sum":
        return totals
    shares = weights if reduction == "Mean" else weights * weights
    sizes = _bags([(rows, shares[:, None])], count, "Sum")
    return np.where(sizes == 0, 0, totals / (sizes if reduction == "Mean" else np.sqrt(sizes)))


@op("_SparseBags(tables: N*T, indices: N*int64, ids: N*Tidx, shapes: N*int64,"
    " weights: M*T) -> output: T", runs=HOST, T=REAL, Tidx=INDEX)  # fmt: skip
def sparse_bags(*inputs: Sequence[Array], reduction: Reduction, layout: Layout) -> np.ndarray:
    """For each row of a sparse tensor, combines a table's rows at its ids that are not negative.

    A row without such ids gives zeros. The sums of several such columns are added up. Only a
    single column may have weights.
    """
    *columns, weights = inputs
    found, counts = [], set()
    for table, indices, ids, sizes in zip(*columns):
        if indices.ndim != 2 or ids.ndim != 1 or sizes.ndim != 1:
            raise ValueError("the indices, ids and dense shape do not make a sparse tensor")
        shape = sizes.tolist()
        count, is_matrix = shape[0], len(shape) == indices.shape[1] == 2 and shape[1] >= 0
        if layout != "given" and not (is_matrix and count > 0):
            matrix = _as_matrix(shape_from(sizes, "dense_shape"), layout)
            indices, _ = sparse_reshape(indices, sizes, np.array(matrix))
        counts.add(count)
        if weights:
            return _weighted_bags(table, indices[:, 0], ids, weights[0], count, reduction)
        found.append(_looked_up(table, indices[:, 0], ids, count))
    require(len(counts) == 1 and count >= 0, "the columns must have one number of rows")
    return _bags(found, count, reduction)


@op("_DenseBags(table: T, ids: Tidx) -> output: T", runs=PORTABLE, T=REAL, Tidx=INDEX)
def dense_bags(table: Array, ids: Array, *, reduction: Reduction, layout: Layout) -> Array:
    """As `_SparseBags`, for one dense tensor of ids."""
    count, width = _as_matrix(ids.shape, layout)
    ids = ids.reshape(count, width)
    kept = ids >= 0
    if not context().tracing:
        return _bags([_looked_up(table, kept.nonzero()[0], ids[kept], count)], count, reduction)
    if width > _LONGEST_BAG_COMPILED or table.ndim != 2 or not table.size:
        raise NotCompilable("long rows of ids are mostly padding, which the host skips")
    check(ids.astype(np.int64) < len(table), f"index {{}} is not in [0, {len(table)})", ids)
    totals = xp.where(kept[..., None], widened(take(table, ids)), 0).sum(1)
    if reduction != "Sum":
        totals = averaged(totals, kept.sum(1), reduction)
    return totals.astype(table.dtype)


@op("_Indicator(indices: int64, ids: Tidx, dense_shape: int64) -> counts: dtype", runs=HOST,
    Tidx=INDEX, dtype=REAL)  # fmt: skip
def indicator(indices: Array, ids: Array, sizes: Array, *, depth: int, dtype: DType) -> np.ndarray:
    """How often each of `range(depth)` is among the ids along a sparse tensor's last axis."""
    indices = indices.reshape(-1, 1) if indices.ndim < 2 else indices
    ids = ids.repeat(len(indices)) if ids.ndim == 0 else ids
    coo.require_sparse(indices, ids, sizes)
    *outer, width = shape = shape_from(sizes, "dense_shape")
    if depth <= _DEEPEST_COMPARED and shape == (len(ids), 1) and coo.fills_column(indices):
        return (ids[:, None] == np.arange(depth)).astype(dtype.numpy)
    positions = coo.checked_offsets(indices, shape)
    if len(positions) > 1:
        coo.check_ascending(positions)
    cells = positions // max(width, 1) * depth + ids
    if not are_within(ids, depth):
        cells = cells[(ids >= 0) & (ids < depth)]
    counts = np.bincount(cells, minlength=math.prod(outer) * depth)
    return counts.astype(dtype.numpy).reshape(*outer, depth)

"""Ragged tensors as dense and sparse ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jtf.core.context import NotCompilable
from jtf.ops.backprop import shape_of, unbroadcast
from jtf.ops.common import require_rank
from jtf.ops.declare import (
    ANY,
    INDEX,
    STRUCTURAL,
    UNKNOWN_SHAPE,
    Applied,
    Array,
    Gradients,
    Operand,
    TensorShape,
    check,
    context,
    dt,
    gradient,
    op,
    raw,
    require,
    xp,
)
from jtf.ops.facts import known_shape, known_size
from jtf.ops.portable import take
from jtf.ops.ragged.partitions import checked_lengths, known_row_count, level_sizes, row_ids
from jtf.ops.sparse import coordinates as coo


def _ragged_rank(kinds: Sequence[str]) -> int:
    return sum(kind != "FIRST_DIM_SIZE" for kind in kinds)


def _requested(shape: np.ndarray, rank: int) -> list[int]:
    """The sizes asked for, with -1 for those that the data decides."""
    sizes = shape.tolist()
    if sizes == -1:
        return [-1] * rank
    if shape.shape != (rank,) or min(sizes) < -1:
        require(False, f"shape {sizes} does not describe a tensor of rank {rank}")
    return sizes


def _nested_splits(
    partitions: Sequence[Array], kinds: Sequence[str], rows_kept: int
) -> list[Array]:
    """Every partition as row splits."""
    require(len(kinds) == len(partitions), "each row partition tensor needs a partition type")
    nested, row_count = [], None
    for level, (kind, partition) in enumerate(zip(kinds, partitions)):
        if kind == "ROW_SPLITS":
            nested.append(partition)
            row_count = partition[-1]
        elif kind == "FIRST_DIM_SIZE" and level == 0:
            require_rank(partition, 0, "the number of rows")
            row_count = partition
        elif kind == "VALUE_ROWIDS" and row_count is not None:
            require_rank(partition, 1, "value_rowids")
            check(partition[1:] >= partition[:-1], "value_rowids must not decrease")
            check((partition >= 0) & (partition < row_count), "row {} is out of range", partition)
            if isinstance(row_count, int) or not context().tracing:
                rows = xp.arange(row_count + 1)
            elif not nested:
                # The traced number of rows is not needed: one more row takes all that are cut.
                rows = xp.append(xp.arange(rows_kept + 1), row_count + rows_kept)
            else:
                raise NotCompilable("the number of rows depends on the row splits")
            nested.append(xp.searchsorted(partition, rows))
            row_count = len(partition)
        else:
            require(False, f"row_partition_types cannot have {kind} at position {level}")
    return nested


def _padded(values: Array, default: Array, splits: Array, lengths: Array, width: int) -> Array:
    """Rows of which none is cut, in NumPy."""
    count, element = len(lengths), values.shape[1:]
    dense = np.empty((count * width, *element), values.dtype)
    dense[...] = np.broadcast_to(default, element) if default.ndim else default
    places = (np.arange(count) * width - splits[:-1]).repeat(lengths)
    places += np.arange(len(places))
    dense[places] = values[: len(places)]
    return dense.reshape(count, width, *element)


def _dense_shape(
    shape: Any, values: Any, default: Any, partitions: Any, *, row_partition_types: Sequence[str]
) -> TensorShape:
    by_count = row_partition_types[:1] == ("FIRST_DIM_SIZE",)
    height = known_size(partitions[0]) if by_count else known_row_count(partitions[0])
    widths, element = [None] * _ragged_rank(row_partition_types), values.shape[1:]
    natural = TensorShape([height, *widths]) + element
    if shape.value is None:
        asked = known_shape(shape) if shape.shape.rank == 1 else UNKNOWN_SHAPE
        return asked.merge_with(TensorShape([None, *widths]) + element)
    if natural.rank is None:
        return known_shape(shape) if shape.value.ndim else UNKNOWN_SHAPE
    sizes = _requested(shape.value, natural.rank)
    return TensorShape([given if size < 0 else size for size, given in zip(sizes, natural)])


@op(
    "RaggedTensorToTensor(shape: static Tshape, values: T, default_value: T,"
    " row_partition_tensors: num_row_partition_tensors*Tindex) -> result: T",
    runs=STRUCTURAL,
    infer_shapes=_dense_shape,
    T=ANY,
    Tindex=INDEX,
    Tshape=INDEX,
)
def ragged_to_dense(
    shape: np.ndarray,
    values: Array,
    default: Array,
    partitions: Sequence[Array],
    *,
    row_partition_types: Sequence[str],
) -> Array:
    """Pads or cuts each row to the size in `shape`, or pads it to the longest where that is -1."""
    ragged_rank, element = _ragged_rank(row_partition_types), values.shape[1:]
    require(values.ndim and ragged_rank, "a ragged tensor needs rows and at least a vector")
    height, *sizes = _requested(shape, ragged_rank + values.ndim)
    widths = sizes[:ragged_rank]
    if not all(size in (-1, actual) for size, actual in zip(sizes[ragged_rank:], element)):
        raise ValueError(
            f"shape {shape.tolist()} does not fit values of shape {list(values.shape)}"
        )
    if context().tracing and (-1 in widths or (height < 0 and partitions[0].ndim == 0)):
        raise NotCompilable("the dense shape depends on the lengths of the rows")
    nested = _nested_splits(partitions, row_partition_types, height)
    row_counts = level_sizes(nested, values)
    if len(nested) == 1 and height in (-1, row_counts[0]) and not context().tracing:
        lengths = checked_lengths(nested[0], len(values), exact=False)
        longest = lengths.item(lengths.argmax()) if len(lengths) else 0
        if widths[0] < 0 or widths[0] >= longest:
            return _padded(values, default, nested[0], lengths, max(widths[0], longest))

    # At each level, the position just past the end stands for an empty row or the default value.
    sources = xp.minimum(xp.arange(row_counts[0] if height < 0 else height), row_counts[0])
    for splits, width, count in zip(nested, widths, row_counts[1:]):
        lengths = checked_lengths(splits, count, exact=splits is not nested[-1])
        columns = xp.arange(lengths.max(initial=0) if width < 0 else width)
        is_held = columns < xp.append(lengths, 0)[sources][..., None]
        sources = xp.where(is_held, splits[sources][..., None] + columns, count)
    padding = xp.broadcast_to(default, element)[None]
    return take(xp.concatenate([values, padding]), sources)


@gradient("RaggedTensorToTensor")
def ragged_to_dense_gradient(applied: Applied, grad: Operand) -> Gradients:
    _, values, default, *partitions = applied.inputs
    kinds, count = applied.attrs["row_partition_types"], shape_of(values)[0]
    outer_shape = shape_of(grad)[: _ragged_rank(kinds) + 1]
    sources = raw.RaggedTensorToTensor(
        outer_shape, raw.Range(0, count, 1), count, partitions, row_partition_types=kinds
    )
    totals = raw.UnsortedSegmentSum(grad, sources, count + 1)
    return None, totals[:-1], unbroadcast(totals[-1], default), *[None] * len(partitions)


def _sparse_shapes(nested: Sequence[Any], values: Any) -> tuple[TensorShape, ...]:
    rank = None if values.shape.rank is None else len(nested) + values.shape.rank
    return coo.sparse_shapes(rank, values.shape.num_elements())


@op(
    "RaggedTensorToSparse(rt_nested_splits: RAGGED_RANK*Tsplits, rt_dense_values: T)"
    " -> sparse_indices: int64, sparse_values: T, sparse_dense_shape: int64",
    runs=STRUCTURAL,
    infer_shapes=_sparse_shapes,
    T=ANY,
    Tsplits=INDEX.default(dt.int64),
)
def ragged_to_sparse(nested: Sequence[Array], values: Array) -> coo.Sparse:
    require(values.ndim and nested, "a ragged tensor needs rows and at least a vector")
    counts = level_sizes(nested, values)
    columns: list[Array] = []
    shape = [counts[0]]
    for splits, count in zip(nested, counts[1:]):
        lengths = checked_lengths(splits, count)
        rows = row_ids(lengths, count)
        outer = [take(column, rows) for column in columns] or [rows]
        columns = [*outer, xp.arange(count) - take(splits, rows)]
        shape.append(lengths.max(initial=0))
    for size in values.shape[1:]:
        inner = xp.tile(xp.arange(size), len(columns[0]))
        columns = [*(xp.repeat(column, size) for column in columns), inner]
    dense_shape = xp.array([*shape, *values.shape[1:]], np.int64)
    return coo.side_by_side(columns), values.reshape(-1), dense_shape


@gradient("RaggedTensorToSparse")
def ragged_to_sparse_gradient(applied: Applied, *grads: Operand) -> Gradients:
    *nested, values = applied.inputs
    return *[None] * len(nested), raw.Reshape(grads[1], shape_of(values))

"""Ragged tensors from and to dense and sparse tensors, and Python lists."""

import itertools
from typing import Any

import numpy as np

from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.core.shapes import TensorShape
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.ragged.rows import (
    Parts,
    Rows,
    cast,
    counting,
    ensure,
    gather,
    partition_tensor,
)
from jtf.runtime.sparse_tensor import SparseTensor
from jtf.runtime.tensor import TensorLike


def _shortened(parts: Parts, level: int, lengths: Operand) -> Parts:
    """Cuts the rows of one uniform partition to the given lengths."""
    rows = parts.partitions[level]
    ensure(raw.Size(lengths, out_type=rows.dtype) == rows.count(), "Each row needs one length.")
    limits = rows.starts() + raw.Minimum(cast(lengths, rows.dtype), rows.uniform_length)
    splits, kept = raw.RaggedRange(rows.starts(), limits, 1, Tsplits=rows.dtype)
    inner = Parts(parts.partitions[level + 1 :], parts.flat).rows_at(kept)
    return inner.within(*parts.partitions[:level], Rows(splits))


def _lengths_before_padding(parts: Parts, padding: TensorLike) -> Operand:
    rows, padding = parts.partitions[-1], convert_to_tensor(padding, parts.flat.dtype)
    if padding.shape.rank is not None and (rank := parts.flat.shape.rank) is not None:
        padding.shape.with_rank_at_most(rank - 1)
    differs = raw.NotEqual(parts.flat, padding)
    is_value = raw.Any(differs, raw.Range(1, raw.Rank(differs), 1))
    by_row = raw.Reshape(cast(is_value, rows.dtype), [rows.count(), rows.uniform_length])
    return raw.Maximum(raw.Max(by_row * (counting(rows.uniform_length) + 1), 1), 0)


def from_dense(
    tensor: TensorLike, lengths: Any, padding: Any, ragged_rank: int, dtype: dt.DType
) -> Parts:
    if lengths is not None and padding is not None:
        raise ValueError("Give `lengths` or `padding`, but not both.")
    if not isinstance(ragged_rank, int):
        raise TypeError(f"`ragged_rank` must be an int, not {ragged_rank!r}.")
    if isinstance(lengths, list | tuple) and lengths and _is_sequence(lengths[0]):
        if ragged_rank not in (1, len(lengths)):
            raise ValueError("With nested `lengths`, `ragged_rank` must be their number.")
        ragged_rank, nested = len(lengths), list(lengths)
    else:
        nested = [] if lengths is None else [lengths]
    if ragged_rank <= 0:
        raise ValueError(f"`ragged_rank` must be positive, but is {ragged_rank}.")
    tensor = convert_to_tensor(tensor)
    tensor.shape.with_rank_at_least(ragged_rank + 1)
    parts = Parts((), tensor).deepened(ragged_rank, dtype)
    if padding is not None:
        nested = [_lengths_before_padding(parts, padding)]
    for level, given in enumerate(nested, ragged_rank - len(nested)):
        parts = _shortened(parts, level, partition_tensor(given, 1))
    return parts


def to_dense(parts: Parts, default: Any, shape: Any, name: str | None) -> Operand:
    flat = parts.flat
    default = dt.blank(flat.dtype) if default is None else default
    if isinstance(shape, TensorShape):
        shape = shape.dims
    if isinstance(shape, list | tuple):
        shape = [-1 if size is None else cast(size, parts.dtype) for size in shape]
    elif shape is None and parts.shape.rank is not None:
        shape = [-1 if size is None else size for size in parts.shape]
    kinds = ["ROW_SPLITS"] * len(parts.partitions)
    return raw.RaggedTensorToTensor(
        cast(-1 if shape is None else shape, parts.dtype),
        flat,
        convert_to_tensor(default, flat.dtype),
        [rows.splits for rows in parts.partitions],
        row_partition_types=kinds,
        name=name,
    )


def from_sparse(sparse: Any, dtype: dt.DType) -> Parts:
    if not isinstance(sparse, SparseTensor):
        raise TypeError(f"Expected a SparseTensor, but got {type(sparse).__name__}.")
    if sparse.shape.rank not in (None, 2):
        raise ValueError("The sparse tensor must have rank 2.")
    ids, columns = sparse.indices[:, 0], sparse.indices[:, 1]
    rows = Rows.of_ids(ids, sparse.dense_shape[0])
    expected = counting(raw.Size(ids, out_type=dt.int64)) - gather(rows.splits, ids)
    ensure(columns == expected, "The SparseTensor is not right-ragged.")
    return Parts((rows.astype(dtype),), sparse.values)


def to_numpy(parts: Parts) -> np.ndarray:
    """An array of rows, which is an ordinary array only where they are equally long."""
    values = parts.flat.numpy()
    for rows in reversed(parts.partitions):
        splits = rows.splits.numpy()
        pieces = [values[i:j] for i, j in itertools.pairwise(splits.tolist())]
        if not pieces:
            values = np.zeros((0, 0, *values.shape[1:]), values.dtype)
        elif len(set(map(len, pieces))) == 1:
            values = np.array(pieces)
        else:
            values = np.fromiter(pieces, object, len(pieces))
    return values


def to_lists(parts: Parts) -> list[Any]:
    values = parts.flat.numpy().tolist()
    for rows in reversed(parts.partitions):
        values = [values[i:j] for i, j in itertools.pairwise(rows.splits.numpy().tolist())]
    return values


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or len(getattr(value, "shape", ())) > 0


def from_lists(
    lists: Any, dtype: Any, ragged_rank: int | None, inner_shape: Any, splits_dtype: dt.DType
) -> Parts:
    """Every dimension but the first is ragged, unless the arguments say otherwise."""
    levels, nested_lengths = [[lists]], []
    while (kinds := set(map(_is_sequence, levels[-1]))) == {True}:
        nested_lengths.append(list(map(len, levels[-1])))
        levels.append([item for row in levels[-1] for item in row])
    if len(kinds) > 1:
        raise ValueError("All scalar values must have the same nesting depth.")
    scalars, depth = levels[-1], len(nested_lengths)
    inner = None if inner_shape is None else TensorShape(inner_shape).as_list()
    if not depth:
        if ragged_rank or inner:
            raise ValueError(f"A scalar cannot have ragged_rank={ragged_rank} or an inner shape.")
        return Parts((), convert_to_tensor(lists, dtype))
    if ragged_rank is None:
        ragged_rank = max(depth - 1 - len(inner or ()), 0)
    if ragged_rank < 0 or (scalars and ragged_rank >= depth):
        raise ValueError(f"Lists of depth {depth} cannot have ragged_rank={ragged_rank}.")
    nested_lengths += [[]] * (ragged_rank + 1 - depth)

    dense_sizes = [set(lengths) for lengths in nested_lengths[ragged_rank + 1 :]]
    found = [min(sizes) for sizes in dense_sizes]
    inner = found if inner is None else inner
    if any(len(sizes) > 1 for sizes in dense_sizes) or found != (
        inner if scalars else inner[: len(found)]
    ):
        raise ValueError("The inner values have inconsistent shapes.")
    flat = raw.Reshape(
        convert_to_tensor(scalars, dtype), [sum(nested_lengths[ragged_rank]), *inner]
    )
    partitions = (
        Rows(convert_to_tensor(np.cumsum([0, *lengths]).astype(splits_dtype.numpy)))
        for lengths in nested_lengths[1 : ragged_rank + 1]
    )
    return Parts(tuple(partitions), flat)

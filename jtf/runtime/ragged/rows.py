"""Row partitions, and a ragged tensor as a stack of them over flat values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.core.shapes import TensorShape
from jtf.runtime.conversion import convert_to_tensor, static_value
from jtf.runtime.tensor import TensorLike


def cast(x: TensorLike, dtype: dt.DType) -> Operand:
    x = convert_to_tensor(x, dtype_hint=dtype)
    return x if x.dtype is dtype else raw.Cast(x, DstT=dtype)


def gather(values: Operand, positions: TensorLike) -> Operand:
    return raw.GatherV2(values, positions, 0)


def joined(*vectors: TensorLike) -> Operand:
    return raw.ConcatV2(list(vectors), 0) if len(vectors) > 1 else vectors[0]


def counting(limit: Operand) -> Operand:
    return raw.Range(0, limit, 1)


def every(flags: Operand) -> Operand:
    return raw.All(raw.Reshape(flags, [-1]), 0)


def ensure(flags: Operand, message: str) -> None:
    """Raises InvalidArgumentError, now or when the graph runs, unless every flag is true."""
    raw.Assert(every(flags), [message])


def sizes_of(x: Operand, dtype: dt.DType) -> Operand:
    return raw.Shape(x, out_type=dtype)


def size_along(x: Operand, axis: int, dtype: dt.DType) -> Operand:
    known = x.shape[axis]
    return sizes_of(x, dtype)[axis] if known is None else convert_to_tensor(known, dtype)


def _search(op: Any, ascending: Operand, limit: Operand) -> Operand:
    """Where each number below `limit` would go among the ascending values."""
    return op(ascending[None], counting(limit)[None], out_type=ascending.dtype)[0]


@dataclass(frozen=True, eq=False)
class Rows:
    """Divides a vector into rows: row `i` runs from `splits[i]` up to `splits[i + 1]`."""

    splits: Operand
    uniform_length: Operand | None = None
    """The length of every row, if the dimension is declared not to be ragged."""

    @classmethod
    def of_lengths(cls, lengths: Operand, uniform_length: Operand | None = None) -> "Rows":
        return cls(joined([0], raw.Cumsum(lengths, 0)), uniform_length)

    @classmethod
    def of_ids(cls, ids: Operand, count: Operand) -> "Rows":
        return cls(_search(raw.LowerBound, ids, count + 1))

    @classmethod
    def uniform(cls, count: Operand, length: TensorLike) -> "Rows":
        length = cast(length, count.dtype)
        return cls(counting(count + 1) * length, length)

    @property
    def dtype(self) -> dt.DType:
        return self.splits.dtype

    @property
    def static_count(self) -> int | None:
        return self.splits.shape[0] and self.splits.shape[0] - 1

    @property
    def static_length(self) -> int | None:
        known = static_value(self.uniform_length)
        return None if known is None else int(known)

    def count(self) -> Operand:
        return size_along(self.splits, 0, self.dtype) - 1

    def starts(self) -> Operand:
        return self.splits[:-1]

    def limits(self) -> Operand:
        return self.splits[1:]

    def lengths(self) -> Operand:
        return self.limits() - self.starts()

    def longest(self) -> Operand:
        if self.uniform_length is not None:
            return self.uniform_length
        return raw.Maximum(raw.Max(self.lengths(), 0), 0)

    def ids(self) -> Operand:
        """The row of each value."""
        return _search(raw.UpperBound, self.limits(), self.splits[-1])

    def astype(self, dtype: dt.DType) -> "Rows":
        if dtype is self.dtype:
            return self
        length = None if self.uniform_length is None else cast(self.uniform_length, dtype)
        return Rows(cast(self.splits, dtype), length)


@dataclass(frozen=True, eq=False)
class Parts:
    """A tensor as its partitions, outermost first, and its values. A dense one has none."""

    partitions: tuple[Rows, ...]
    flat: Operand

    @property
    def dtype(self) -> dt.DType:
        """The type of the row splits."""
        return self.partitions[0].dtype if self.partitions else dt.int64

    @property
    def shape(self) -> TensorShape:
        if not self.partitions:
            return self.flat.shape
        lengths = [rows.static_length for rows in self.partitions]
        return TensorShape([self.partitions[0].static_count, *lengths]) + self.flat.shape[1:]

    @property
    def rank(self) -> int:
        if (rank := self.shape.rank) is None:
            raise ValueError("This operation on a ragged tensor needs to know its rank.")
        return rank

    @property
    def values(self) -> "Parts":
        """The rows, end to end."""
        return Parts(self.partitions[1:], self.flat)

    def axis(self, axis: Any, extra: int = 0) -> int:
        """A constant axis counted from the front, of a tensor with `extra` more dimensions."""
        if (known := static_value(axis)) is None or known.size != 1 or known.dtype.kind != "i":
            raise TypeError(f"The axis of a ragged tensor must be a constant integer, not {axis}.")
        rank, index = self.rank + extra, known.item()
        if not -rank <= index < rank:
            raise ValueError(f"axis={index} is out of bounds: expected {-rank} <= axis < {rank}.")
        return index % rank

    def height(self, dtype: dt.DType | None = None) -> Operand:
        if self.partitions:
            return cast(self.partitions[0].count(), dtype or self.dtype)
        return size_along(self.flat, 0, dtype or dt.int64)

    def within(self, *outer: Rows) -> "Parts":
        return Parts((*outer, *self.partitions), self.flat)

    def astype(self, dtype: dt.DType) -> "Parts":
        return Parts(tuple(rows.astype(dtype) for rows in self.partitions), self.flat)

    def deepened(self, ragged_rank: int, dtype: dt.DType) -> "Parts":
        """The same tensor with at least so many partitions, the new ones uniform."""
        partitions, flat = self.astype(dtype).partitions, self.flat
        while len(partitions) < ragged_rank:
            partitions += (Rows.uniform(size_along(flat, 0, dtype), size_along(flat, 1, dtype)),)
            flat = merged_axes(flat, 0, 1)
        return Parts(partitions, flat)

    def rows_at(self, positions: Operand) -> "Parts":
        """The rows at a vector of positions."""
        if not self.partitions:
            return Parts((), gather(self.flat, positions))
        nested, flat = raw.RaggedGather(
            [rows.splits for rows in self.partitions],
            self.flat,
            positions,
            OUTPUT_RAGGED_RANK=len(self.partitions),
        )
        lengths = [rows.uniform_length for rows in self.partitions]
        return Parts(tuple(map(Rows, nested, lengths)), flat)


def merged_axes(x: Operand, first: int, last: int) -> Operand:
    """A dense tensor with the axes from `first` to `last` made into one."""
    sizes, inner = sizes_of(x, dt.int64), x.shape[first : last + 1]
    size = raw.Prod(sizes[first : last + 1], [0], keep_dims=True)
    merged = raw.Reshape(x, joined(sizes[:first], size, sizes[last + 1 :]))
    known = math.prod(inner) if inner.is_fully_defined() else None
    merged.set_shape(x.shape[:first].concatenate([known]) + x.shape[last + 1 :])
    return merged


def splits_dtype(tensors: Sequence[Parts]) -> dt.DType:
    """The one type that the row splits of these tensors have."""
    dtypes = {parts.dtype for parts in tensors if parts.partitions} or {dt.int64}
    if len(dtypes) > 1:
        raise ValueError("The row splits differ in dtype; convert with with_row_splits_dtype().")
    return dtypes.pop()


def ensure_same_rows(partitions: Sequence[Rows]) -> None:
    first, message = partitions[0].splits, "The inputs must have identical ragged splits."
    for rows in partitions[1:]:
        if rows.splits is not first:
            ensure(raw.Equal(raw.Size(first), raw.Size(rows.splits)), message)
            ensure(raw.Equal(first, rows.splits), message)


def partition_tensor(value: TensorLike, rank: int, dtype_hint: dt.DType = dt.int64) -> Operand:
    """Row splits, lengths or ids as given by a user."""
    is_narrow = isinstance(value, np.ndarray) and value.dtype == np.int32
    tensor = convert_to_tensor(value, dtype_hint=None if is_narrow else dtype_hint)
    if tensor.dtype not in (dt.int32, dt.int64):
        raise ValueError(f"A row partition must be int32 or int64, not {tensor.dtype.name}.")
    tensor.shape.assert_has_rank(rank)
    return tensor

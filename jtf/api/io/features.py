"""Descriptions of the features in an Example."""

from collections import namedtuple
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from jtf.core import dtypes as dt


class VarLenFeature(NamedTuple):
    """Any number of values, parsed into a SparseTensor."""

    dtype: Any


class FixedLenFeature(NamedTuple):
    """Values that fill a shape. Without a default, every record must have them."""

    shape: Any
    dtype: Any
    default_value: Any = None


class FixedLenSequenceFeature(NamedTuple):
    """Any number of blocks of one shape, padded to the longest in the batch."""

    shape: Any
    dtype: Any
    allow_missing: bool = False
    default_value: Any = None


class SparseFeature(NamedTuple):
    """A SparseTensor whose indices and values are stored as separate features."""

    index_key: str | Sequence[str]
    value_key: str
    dtype: Any
    size: int | Sequence[int]
    already_sorted: bool = False


class RaggedFeature(
    namedtuple("RaggedFeature", "dtype value_key partitions row_splits_dtype validate")
):
    """Values that other features divide into rows. The outermost partition comes first."""

    __slots__ = ()

    class RowSplits(NamedTuple):
        key: str

    class RowLengths(NamedTuple):
        key: str

    class RowStarts(NamedTuple):
        key: str

    class RowLimits(NamedTuple):
        key: str

    class ValueRowIds(NamedTuple):
        key: str

    class UniformRowLength(NamedTuple):
        length: int

    def __new__(
        cls,
        dtype: Any,
        value_key: str | None = None,
        partitions: Sequence[Any] = (),
        row_splits_dtype: Any = dt.int32,
        validate: bool = False,
    ) -> Self:
        dtype, row_splits_dtype = dt.as_dtype(dtype), dt.as_dtype(row_splits_dtype)
        if value_key is not None and not (isinstance(value_key, str) and value_key):
            raise ValueError(f"value_key must be a string that is not empty, not {value_key!r}.")
        if dtype not in (dt.int64, dt.float32, dt.string):
            raise ValueError(f"dtype must be int64, float32 or string, not {dtype.name}.")
        if row_splits_dtype not in (dt.int32, dt.int64):
            raise ValueError(f"row_splits_dtype must be int32 or int64, not {row_splits_dtype!r}.")
        kinds = cls.RowSplits, cls.RowLengths, cls.RowStarts, cls.RowLimits, cls.ValueRowIds
        if not all(isinstance(item, (*kinds, cls.UniformRowLength)) for item in partitions):
            raise TypeError(f"partitions must list RaggedFeature's own kinds, not {partitions!r}.")
        return super().__new__(cls, dtype, value_key, tuple(partitions), row_splits_dtype, validate)

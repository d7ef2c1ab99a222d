"""Checked row partitions from each way that a user can describe rows."""

from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime.conversion import static_value
from jtf.runtime.ragged.rows import Parts, Rows, cast, ensure, joined, partition_tensor
from jtf.runtime.tensor import TensorLike


def partitioned(values: Parts, rows: Rows, validate: bool) -> Parts:
    values.flat.shape.with_rank_at_least(1)
    if values.partitions and values.dtype is not rows.dtype:
        raise ValueError(f"The row splits of the values are {values.dtype}, not {rows.dtype}.")
    if validate:
        ensure(rows.splits[0] == 0, "The first row must start at 0.")
        ensure(rows.lengths() >= 0, "No row may have a negative length.")
        ensure(rows.splits[-1] == values.height(rows.dtype), "The rows must cover all the values.")
    return values.within(rows)


def of_splits(values: Parts, splits: TensorLike) -> Rows:
    if isinstance(splits, list | tuple) and not splits:
        raise ValueError("row_splits may not be empty.")
    return Rows(partition_tensor(splits, 1, values.dtype))


def of_lengths(values: Parts, lengths: TensorLike) -> Rows:
    return Rows.of_lengths(partition_tensor(lengths, 1, values.dtype))


def of_starts(values: Parts, starts: TensorLike) -> Rows:
    starts = partition_tensor(starts, 1, values.dtype)
    return Rows(joined(starts, [values.height(starts.dtype)]))


def of_limits(values: Parts, limits: TensorLike) -> Rows:
    return Rows(joined([0], partition_tensor(limits, 1, values.dtype)))


def _row_count(nrows: TensorLike, dtype: dt.DType, least: Operand) -> Operand:
    """The number of rows as given, which may not be less than is needed."""
    count = cast(partition_tensor(nrows, 0, dtype), dtype)
    known, needed = static_value(count), static_value(least)
    if known is not None and known < (needed or 0):
        raise ValueError(f"Expected nrows >= {needed or 0}, but got {known}.")
    return count


def of_ids(values: Parts, ids: TensorLike, nrows: TensorLike | None, validate: bool) -> Rows:
    ids = partition_tensor(ids, 1, values.dtype)
    needed = joined([-1], ids)[-1] + 1
    if validate:
        ensure(ids >= joined([0], ids)[:-1], "value_rowids must be sorted and not negative.")
    return Rows.of_ids(ids, needed if nrows is None else _row_count(nrows, ids.dtype, needed))


def of_uniform_length(values: Parts, length: TensorLike, nrows: TensorLike | None) -> Rows:
    length = partition_tensor(length, 0, values.dtype)
    if nrows is not None:
        return Rows.uniform(_row_count(nrows, length.dtype, 0), length)
    return Rows.uniform(values.height(length.dtype) // raw.Maximum(length, 1), length)

"""Row splits, and the conversions between them and the other ways to describe rows."""

import math
from typing import Any

import numpy as np

from jtf.ops.common import are_within
from jtf.ops.declare import Array, check, context, require, xp


def checked_lengths(splits: Array, value_count: int, exact: bool = True) -> Array:
    """The rows' lengths, given splits that must cover the values or (unless exact) a prefix."""
    require(splits.ndim == 1 and splits.size, "row splits must be a vector that is not empty")
    lengths, end = splits[1:] - splits[:-1], splits[-1]
    covers = end == value_count if exact else end <= value_count
    is_known = not context().tracing
    if is_known and covers and splits[0] == 0 and are_within(lengths, value_count + 1):
        return lengths
    check(
        (splits[0] == 0) & (lengths >= 0).all() & covers,
        f"row splits must rise from 0 to {value_count}, but run from {{}} to {{}} or fall",
        splits[0],
        end,
    )
    return lengths


def known_row_count(splits: Any) -> int | None:
    """For shape rules: the number of rows, given a fact about their splits."""
    size = splits.shape.with_rank(1)[0]
    return None if size is None else size - 1


def splits_of(lengths: Array, dtype: np.dtype | type = np.int64) -> Array:
    splits = np.zeros(len(lengths) + 1, dtype)
    np.add.accumulate(lengths, dtype=splits.dtype, out=splits[1:])
    return splits


def uniform_splits(shape: tuple[int, ...], dtype: np.dtype) -> list[Array]:
    """The nested splits that arrange a vector in a dense shape."""
    return [
        np.arange(math.prod(shape[:axis]) + 1, dtype=dtype) * shape[axis]
        for axis in range(1, len(shape))
    ]


def row_ids(lengths: Array, value_count: int) -> Array:
    """The row of each value."""
    rows = xp.arange(len(lengths), dtype=np.int64)
    if not context().tracing:
        return rows.repeat(lengths)
    return xp.repeat(rows, lengths, total_repeat_length=value_count)


def ranges(starts: Array | int, lengths: Array) -> Array:
    """The ranges of the given starts and lengths, end to end."""
    splits = splits_of(lengths)
    return np.arange(splits[-1]) + (starts - splits[:-1]).repeat(lengths)

"""Row splits, and the conversions between them and the other ways to describe rows."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jtf.ops.common import are_within
from jtf.ops.declare import Array, check, context, require, xp


def checked_lengths(splits: Array, value_count: int, exact: bool = True) -> Array:
    """The rows' lengths, given splits that must cover the values or (unless exact) a prefix."""
    require(splits.ndim == 1 and splits.size, "row splits must be a vector that is not empty")
    lengths, end = splits[1:] - splits[:-1], splits[-1]
    covers = end == value_count if exact else end <= value_count
    on_host = not context().tracing
    if on_host and covers and splits[0] == 0 and are_within(lengths, value_count + 1):
        return lengths
    check(
        (splits[0] == 0) & (lengths >= 0).all() & covers,
        f"row splits must rise from 0 to {value_count}, but run from {{}} to {{}} or fall",
        splits[0],
        end,
    )
    return lengths


def level_sizes(nested: Sequence[Array], values: Array) -> list[int]:
    """How many rows each of the nested splits has, and then how many values there are."""
    return [*(splits.size - 1 for splits in nested), len(values)]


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


def row_indices(lengths: np.ndarray) -> np.ndarray:
    """The [row, column] of each value in rows of these lengths."""
    firsts = np.empty((len(lengths), 2), np.int64)
    firsts[:, 0], firsts[:, 1] = np.arange(len(lengths)), lengths - lengths.cumsum()
    indices = firsts.repeat(lengths, axis=0)
    indices[:, 1] += np.arange(len(indices))
    return indices


def sparse_rows(values: Array, lengths: np.ndarray) -> tuple[Array, Array, Array]:
    """Rows of these lengths as a sparse matrix's indices, values and dense shape."""
    longest = lengths.item(lengths.argmax()) if len(lengths) else 0
    return row_indices(lengths), values, np.array([len(lengths), longest], np.int64)

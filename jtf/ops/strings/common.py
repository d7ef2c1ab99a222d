"""Steps that kernels and shape rules over strings share."""

import itertools
from collections.abc import Callable, Iterable, Sequence, Sized
from typing import Any, TypeAlias

import numpy as np

from jtf.ops.common import require_rank
from jtf.ops.declare import Array, TensorShape, require
from jtf.ops.ragged.partitions import splits_of

Fact: TypeAlias = Any
"""What is known of an input while tracing: a `shape`, and a `value` or None."""

SCALAR = TensorShape([])
VECTOR = TensorShape([None])


def items(array: Array) -> list[Any]:
    return array.ravel().tolist()


def strings(values: Iterable[bytes], shape: Sequence[int] = (-1,)) -> np.ndarray:
    return np.fromiter(values, object).reshape(shape)


def map_strings(function: Callable[[Any], Any], array: Array, dtype: Any = object) -> np.ndarray:
    return np.fromiter(map(function, array.flat), dtype, array.size).reshape(array.shape)


def scalar(array: Array, name: str) -> Any:
    require_rank(array, 0, name)
    return array.item()


def lengths_of(rows: Sequence[Sized]) -> np.ndarray:
    return np.fromiter(map(len, rows), np.int64, len(rows))


def rows_of(flat: Any, splits: np.ndarray) -> list[Any]:
    return [flat[start:stop] for start, stop in itertools.pairwise(splits.tolist())]


def require_splits(splits: Array, size: int, name: str) -> None:
    require(
        splits.size and splits[0] == 0 and splits[-1] == size and (splits[1:] >= splits[:-1]).all(),
        f"{name} must rise from 0 to the number of values, {size}",
    )


def row_indices(lengths: np.ndarray) -> np.ndarray:
    """The [row, column] of each value in rows of these lengths."""
    splits = splits_of(lengths)
    indices = np.empty((splits[-1], 2), np.int64)
    indices[:, 0] = np.arange(len(lengths)).repeat(lengths)
    indices[:, 1] = np.arange(splits[-1]) - splits[:-1].repeat(lengths)
    return indices


def expect_rank(fact: Fact, rank: int, name: str) -> None:
    require(fact.shape.rank in (None, rank), f"{name} must have rank {rank}, not {fact.shape}")


def same_shape(first: Fact, *_: Fact) -> TensorShape:
    return first.shape


def scalar_shape(*_: Fact) -> TensorShape:
    return SCALAR

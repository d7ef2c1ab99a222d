"""Steps that kernels and shape rules over strings share."""

import itertools
from collections.abc import Callable, Iterable, Sequence, Sized
from typing import Any, TypeAlias

import numpy as np

from jtf.ops.common import require_rank
from jtf.ops.declare import Array, TensorShape, require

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


def row_indices(lengths: np.ndarray) -> np.ndarray:
    """The [row, column] of each value in rows of these lengths."""
    firsts = np.empty((len(lengths), 2), np.int64)
    firsts[:, 0], firsts[:, 1] = np.arange(len(lengths)), lengths - lengths.cumsum()
    indices = firsts.repeat(lengths, axis=0)
    indices[:, 1] += np.arange(len(indices))
    return indices


def expect_rank(fact: Fact, rank: int, name: str) -> None:
    require(fact.shape.rank in (None, rank), f"{name} must have rank {rank}, not {fact.shape}")


def same_shape(first: Fact, *_: Fact) -> TensorShape:
    return first.shape


def scalar_shape(*_: Fact) -> TensorShape:
    return SCALAR

"""Steps that kernels over strings share."""

import itertools
from collections.abc import Callable, Iterable, Sequence, Sized
from typing import Any

import numpy as np

from jtf.ops.common import require_rank
from jtf.ops.declare import Array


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

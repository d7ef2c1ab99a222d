"""Turning arguments into tensors."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime import nest
from jtf.runtime.composite import CompositeTensor
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.indexed_slices import IndexedSlices
from jtf.runtime.operators import Operators
from jtf.runtime.ragged_tensor import RaggedTensor
from jtf.runtime.tensor import TensorLike

COMPLEX_OF = {dt.float32: dt.complex64, dt.float64: dt.complex128}


def operand(x: TensorLike, dtype_hint: Any = None) -> Operand:
    """Something with a dtype and a shape. Sparse and ragged tensors stay as they are."""
    if isinstance(x, Operators | CompositeTensor):
        return x
    return convert_to_tensor(x, dtype_hint=dtype_hint)


def operands(x: TensorLike, y: TensorLike) -> tuple[Operand, Operand]:
    """Two operands, of which a plain value takes the other's dtype if it can."""
    x = operand(x, y.dtype if isinstance(y, Operators) else None)
    return x, operand(y, x.dtype)


def values_of(x: TensorLike) -> Operand:
    """The operand, or the values of IndexedSlices."""
    return x.values if isinstance(x, IndexedSlices) else operand(x)


def with_values(x: TensorLike, values: Operand) -> Operand:
    """Undoes `values_of(x)`, with new values."""
    return (
        IndexedSlices(values, x.indices, x.dense_shape) if isinstance(x, IndexedSlices) else values
    )


def shape_vector(shape: TensorLike) -> Operand:
    """A shape as an integer tensor, even when it is an empty list."""
    is_empty = isinstance(shape, list | tuple) and not shape
    return convert_to_tensor(shape, dt.int32 if is_empty else None)


def integer_tensor(value: TensorLike) -> Operand:
    tensor = convert_to_tensor(value, dtype_hint=dt.int32)
    if not tensor.dtype.is_integer:
        raise TypeError(f"Expected integers, but got dtype {tensor.dtype.name}.")
    return tensor if tensor.dtype is dt.int32 else raw.Cast(tensor, DstT=dt.int32)


def dense_or_ragged(value: Any, dtype: dt.DType | None = None) -> Operand:
    return value if isinstance(value, RaggedTensor) else convert_to_tensor(value, dtype)


def widest(tensors: Sequence[Operand], order: Sequence[dt.DType]) -> dt.DType:
    """The dtype among the tensors' that comes last in `order`."""
    if others := [x.dtype.name for x in tensors if x.dtype not in order]:
        raise TypeError(f"Expected one of {[dtype.name for dtype in order]}, not {others[0]}.")
    return max((x.dtype for x in tensors), key=order.index)


def snapshot(x: TensorLike) -> Operand:
    """As `operand`, but a variable is read, so that the result does not change with it."""
    return x if isinstance(x, CompositeTensor) else convert_to_tensor(x)


def extended(value: TensorLike, shape: Any) -> TensorLike:
    """TF1 fills a list that is too short for its shape with its last item."""
    if shape is None or not isinstance(value, list | tuple):
        return value
    items = nest.flatten(value)
    return items + items[-1:] * (math.prod(shape) - len(items))


def require_shape(value: TensorLike, shape: Any) -> None:
    if shape is not None and np.shape(value) != tuple(shape):
        raise TypeError(f"Expected Tensor's shape: {tuple(shape)}, got {np.shape(value)}.")

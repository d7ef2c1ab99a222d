"""Turning values into tensors."""

import contextlib
import math
from typing import Any

import jax
import numpy as np

from jtf.core.dtypes import DType, as_dtype
from jtf.core.emit import raw
from jtf.core.shapes import TensorShape
from jtf.runtime.arrays import to_array
from jtf.runtime.composite import CompositeTensor
from jtf.runtime.operators import Operators
from jtf.runtime.placement import placers
from jtf.runtime.state import state
from jtf.runtime.tensor import EagerTensor, Tensor, TensorLike

_PLAIN = frozenset({int, float, bool, str, bytes})


def convert_to_tensor(
    value: TensorLike, dtype: Any = None, dtype_hint: Any = None, name: str | None = None
) -> Any:
    """The value as a Tensor. `dtype_hint` is used if `dtype` is None and the value can take it.

    A class becomes convertible by having the method `__tf_tensor__(dtype, name)`.
    """
    if dtype is not None:
        dtype = as_dtype(dtype)
    if not isinstance(value, Tensor):
        if dtype is None and dtype_hint is not None:
            with contextlib.suppress(TypeError, ValueError):
                return _convert(value, as_dtype(dtype_hint), name)
        value = _convert(value, dtype, name)
    if dtype is not None and value.dtype is not dtype:
        raise ValueError(
            f"Tensor conversion requested dtype {dtype.name} for Tensor with dtype "
            f"{value.dtype.name}: {value!r}"
        )
    return value


def _convert(value: Any, dtype: DType | None, name: str | None) -> Tensor:
    if hasattr(value, "__tf_tensor__"):
        return value.__tf_tensor__(dtype, name)
    if isinstance(value, CompositeTensor):
        raise ValueError(f"Cannot convert a {type(value).__name__} to a dense Tensor.")
    if (inner := first_tensor(value)) is not None:
        return _packed(value, dtype or inner.dtype, name)
    return as_constant(_eager(value, dtype), name)


def first_tensor(value: Any) -> Any:
    """The first tensor or variable in nested lists and tuples, or None."""
    if isinstance(value, list | tuple) and not _PLAIN.issuperset(map(type, value)):
        for item in value:
            found = item if isinstance(item, Operators) else first_tensor(item)
            if found is not None:
                return found
    return None


def _packed(items: Any, dtype: DType, name: str | None) -> Tensor:
    def part(item: Any) -> Tensor:
        if isinstance(item, Operators) and item.dtype is not dtype:
            if item.dtype is not first_tensor(items).dtype:
                raise TypeError(
                    f"Cannot convert a list containing a tensor of dtype {item.dtype} to {dtype}"
                )
            return raw.Cast(item, DstT=dtype)
        return convert_to_tensor(item, dtype)

    return raw.Pack([part(item) for item in items], name=name or "packed")


def _eager(value: Any, dtype: DType | None) -> EagerTensor:
    if isinstance(value, jax.Array) and dtype in (None, found := as_dtype(value.dtype)):
        return EagerTensor(value, found)
    if isinstance(value, TensorShape):
        if not value.is_fully_defined():
            raise ValueError(f"Cannot convert a partially known TensorShape {value} to a Tensor.")
        value = value.as_list() or np.zeros(0, np.int32)
    tensor = EagerTensor(*to_array(value, dtype))
    return placers[0].constant(tensor) if placers else tensor


def as_constant(tensor: EagerTensor, name: str | None = None) -> Tensor:
    """The tensor itself, or while tracing a Const node with its value."""
    return tensor if state.graph is None else state.graph.constant(tensor, name or "Const")


def constant(value: TensorLike, dtype: Any = None, shape: Any = None, name: str = "Const") -> Any:
    """A tensor with a fixed value. With `shape`, the value is reshaped, or repeated if scalar."""
    dtype = None if dtype is None else as_dtype(dtype)
    if isinstance(value, EagerTensor):
        if dtype not in (None, value.dtype):
            raise TypeError(f"Expected tensor {value} with dtype {dtype!r}, got {value.dtype!r}.")
        tensor = value
    elif isinstance(value, Tensor):
        raise TypeError("tf.constant cannot take a symbolic tensor; use tf.convert_to_tensor.")
    else:
        tensor = _eager(value, dtype)
    if shape is not None:
        array, dims = np.asarray(tensor.array), TensorShape(shape).as_list()
        if array.size == math.prod(dims):
            array = array.reshape(dims)
        elif array.size == 1:
            array = np.full(dims, array.reshape(()), array.dtype)
        else:
            raise TypeError(f"Cannot give {array.size} elements the shape {tuple(dims)}.")
        tensor = EagerTensor(array, tensor.dtype)
        tensor = placers[0].constant(tensor) if placers else tensor
    return as_constant(tensor, name)


def static_value(x: TensorLike) -> Any:
    """The value as a NumPy array, not to be changed, if it is known now. Otherwise None."""
    if isinstance(x, Tensor):
        return x.known_value() if x.dtype.is_numpy_compatible else None
    if x is None or isinstance(x, CompositeTensor):
        return None
    if hasattr(x, "__tf_tensor__") or first_tensor(x) is not None:
        return static_value(convert_to_tensor(x))
    return np.asarray(_eager(x, None).array)

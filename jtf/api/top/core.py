"""Tensors, their types, and the ways to make and inspect them."""

from typing import Any

from jtf.core.shapes import TensorShape
from jtf.runtime.composite import CompositeTensor
from jtf.runtime.conversion import constant, convert_to_tensor, static_value
from jtf.runtime.operators import Operators
from jtf.runtime.specs import TensorSpec, TypeSpec, type_spec_from_value
from jtf.runtime.state import state
from jtf.runtime.tensor import Tensor

newaxis = None


def executing_eagerly() -> bool:
    return state.graph is None


def is_tensor(x: Any) -> bool:
    return isinstance(x, Operators | CompositeTensor)


def get_static_value(tensor: Any, partial: bool = False) -> Any:
    """The NumPy value of a tensor if it is known now, and otherwise None."""
    if not is_tensor(tensor):
        return tensor
    value = static_value(tensor) if isinstance(tensor, Tensor) else None
    return None if value is None else value.copy()[()]


__all__ = [
    "Tensor", "TensorShape", "TensorSpec", "TypeSpec", "constant", "convert_to_tensor",
    "executing_eagerly", "get_static_value", "is_tensor", "newaxis", "type_spec_from_value",
]  # fmt: skip

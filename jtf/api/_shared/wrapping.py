"""Making public functions from an op, or from a simpler function."""

import functools
from collections.abc import Callable
from typing import Any

import jtf
from jtf.core.emit import Operand, raw
from jtf.runtime.ragged_tensor import RaggedTensor
from jtf.runtime.tensor import TensorLike

Name = str | None


def named(name: str, doc: str | None = None) -> Callable[[Any], Any]:
    """Gives a function that a factory made its public name, for help and for error messages."""

    def rename(function: Any) -> Any:
        function.__name__ = function.__qualname__ = name
        function.__doc__ = doc or function.__doc__
        return function

    return rename


def unary(name: str, op: str) -> Callable[..., Operand]:
    @named(name, f"Applies the op {op} to each element.")
    def function(x: TensorLike, name: Name = None) -> Operand:
        return getattr(raw, op)(x, name=name)

    return function


def binary(name: str, op: str) -> Callable[..., Operand]:
    @named(name, f"Applies the op {op} to each element.")
    def function(x: TensorLike, y: TensorLike, name: Name = None) -> Operand:
        return getattr(raw, op)(x, y, name=name)

    return function


def on_flat_values(function: Callable[..., Operand]) -> Callable[..., Operand]:
    """Lets a function that acts on each element take ragged tensors that share their rows."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Operand:
        if any(isinstance(each, RaggedTensor) for each in (*args, *kwargs.values())):
            return jtf.ragged.map_flat_values(function, *args, **kwargs)
        return function(*args, **kwargs)

    return call

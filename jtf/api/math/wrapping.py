"""What the wrappers of mathematical ops share."""

from collections.abc import Callable
from typing import Any

from jtf.core.emit import Operand, raw
from jtf.runtime.composite import CompositeTensor
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.indexed_slices import IndexedSlices
from jtf.runtime.operators import Operators
from jtf.runtime.tensor import TensorLike

Name = str | None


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


def rank_of(x: Operand) -> Operand:
    return raw.Rank(x) if x.shape.rank is None else x.shape.rank


def size_of(x: Operand, axis: int) -> Operand:
    """One dimension: an int where it is known, and otherwise a tensor."""
    return raw.Shape(x)[axis] if x.shape[axis] is None else x.shape[axis]


def _named(function: Any, name: str, op: str) -> Any:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"Applies the op {op} to each element."
    return function


def unary(name: str, op: str) -> Callable[..., Operand]:
    def function(x: TensorLike, name: Name = None) -> Operand:
        return getattr(raw, op)(x, name=name)

    return _named(function, name, op)


def binary(name: str, op: str) -> Callable[..., Operand]:
    def function(x: TensorLike, y: TensorLike, name: Name = None) -> Operand:
        return getattr(raw, op)(x, y, name=name)

    return _named(function, name, op)

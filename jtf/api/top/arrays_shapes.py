"""Asking for a tensor's shape, and giving it another."""

from typing import Any

import numpy as np

from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.core.shapes import TensorShape
from jtf.runtime import nest
from jtf.runtime.composite import CompositeTensor
from jtf.runtime.conversion import constant, convert_to_tensor
from jtf.runtime.operators import Operators
from jtf.runtime.state import state
from jtf.runtime.tensor import Tensor, TensorLike


def as_operand(value: TensorLike) -> Operand:
    """Converts anything but a variable or a composite tensor, which ops take as they are."""
    return value if isinstance(value, Operators | CompositeTensor) else convert_to_tensor(value)


def shape_vector(shape: TensorLike) -> Operand:
    """A shape as an integer tensor, even when it is an empty list."""
    is_empty = isinstance(shape, list | tuple) and not shape
    return convert_to_tensor(shape, dt.int32 if is_empty else None)


def _is_fixed_while_tracing(x: Operand) -> bool:
    return state.graph is not None and isinstance(x, Tensor) and x.shape.is_fully_defined()


def shape(input: TensorLike, out_type: Any = None, name: str | None = None) -> Operand:
    x, out_type = as_operand(input), out_type or dt.int32
    if _is_fixed_while_tracing(x):
        return constant(x.shape, out_type, name=name or "Shape")
    return raw.Shape(x, out_type=out_type, name=name)


def shape_n(input: list[TensorLike], out_type: Any = dt.int32, name: str | None = None) -> Operand:
    return raw.ShapeN(input, out_type=out_type, name=name)


def size(input: TensorLike, out_type: Any = None, name: str | None = None) -> Operand:
    x, out_type = as_operand(input), out_type or dt.int32
    if _is_fixed_while_tracing(x):
        return constant(x.shape.num_elements(), out_type, name=name or "Size")
    return raw.Size(x, out_type=out_type, name=name)


def rank(input: TensorLike, name: str | None = None) -> Operand:
    x = as_operand(input)
    if x.shape.rank is None:
        return raw.Rank(x, name=name)
    return constant(x.shape.rank, dt.int32, name=name or "Rank")


def reshape(tensor: TensorLike, shape: TensorLike, name: str | None = None) -> Operand:
    sizes = shape_vector(shape)
    if sizes.shape.rank == 0:
        raise ValueError(f"Argument `shape` must be a vector, such as [-1], but is {shape!r}.")
    return raw.Reshape(tensor, sizes, name=name)


def expand_dims(input: TensorLike, axis: TensorLike, name: str | None = None) -> Operand:
    return raw.ExpandDims(input, axis, name=name)


def squeeze(input: TensorLike, axis: Any = None, name: str | None = None) -> Operand:
    if any(isinstance(item, Operators) for item in nest.flatten(axis)):
        raise TypeError("Argument `axis` must be Python integers, not tensors.")
    return raw.Squeeze(input, axis=[axis] if np.isscalar(axis) else axis, name=name)


def transpose(
    a: TensorLike, perm: TensorLike = None, conjugate: bool = False, name: str = "transpose"
) -> Operand:
    a = as_operand(a)
    if perm is None and a.shape.rank is None:
        perm = raw.Range(raw.Rank(a) - 1, -1, -1)
    elif perm is None:
        perm = np.arange(a.shape.rank - 1, -1, -1, dtype=np.int32)
    move = raw.ConjugateTranspose if conjugate and a.dtype.is_complex else raw.Transpose
    return move(a, shape_vector(perm), name=name)


def broadcast_to(input: TensorLike, shape: TensorLike, name: str | None = None) -> Operand:
    return raw.BroadcastTo(input, shape_vector(shape), name=name)


def broadcast_dynamic_shape(shape_x: TensorLike, shape_y: TensorLike) -> Operand:
    return raw.BroadcastArgs(shape_x, shape_y)


def broadcast_static_shape(shape_x: TensorShape, shape_y: TensorShape) -> TensorShape:
    if shape_x.dims is None or shape_y.dims is None:
        return TensorShape(None)
    length = max(len(shape_x), len(shape_y))
    dims = []
    for pair in zip(*([1] * (length - len(s)) + s.as_list() for s in (shape_x, shape_y))):
        wide = set(pair) - {1, None}
        if len(wide) > 1:
            raise ValueError(f"Incompatible shapes for broadcasting: {shape_x} and {shape_y}.")
        dims.append(wide.pop() if wide else None if None in pair else 1)
    return TensorShape(dims)


def ensure_shape(x: TensorLike, shape: Any, name: str | None = None) -> Operand:
    checked = raw.EnsureShape(x, shape=TensorShape(shape), name=name)
    checked.set_shape(shape)
    return checked


def bitcast(input: TensorLike, type: Any, name: str | None = None) -> Operand:
    return raw.Bitcast(input, type=type, name=name)


def _of_components(op: Any, value: TensorLike, name: str | None) -> Operand:
    if isinstance(value, CompositeTensor) and not hasattr(value, "__tf_tensor__"):
        return nest.map_structure(op, value, expand_composites=True)
    return op(convert_to_tensor(value), name=name)


def identity(input: TensorLike, name: str | None = None) -> Operand:
    return _of_components(raw.Identity, input, name)


def identity_n(input: list[TensorLike], name: str | None = None) -> list[Operand]:
    return raw.IdentityN(input, name=name)


def stop_gradient(input: TensorLike, name: str | None = None) -> Operand:
    return _of_components(raw.StopGradient, input, name)


def guarantee_const(input: TensorLike, name: str | None = None) -> Operand:
    return raw.GuaranteeConst(input, name=name)


__all__ = [
    "bitcast", "broadcast_dynamic_shape", "broadcast_static_shape", "broadcast_to", "ensure_shape",
    "expand_dims", "guarantee_const", "identity", "identity_n", "rank", "reshape", "shape",
    "shape_n", "size", "squeeze", "stop_gradient", "transpose",
]  # fmt: skip

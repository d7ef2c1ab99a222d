"""Asking for a tensor's shape, and giving it another."""

from typing import Any

import numpy as np

from jtf.api._shared.operands import operand, shape_vector
from jtf.api._shared.sizes import broadcast_shape
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.core.shapes import TensorShape
from jtf.runtime import nest
from jtf.runtime.composite import CompositeTensor
from jtf.runtime.conversion import constant, convert_to_tensor
from jtf.runtime.operators import Operators
from jtf.runtime.state import state
from jtf.runtime.tensor import Tensor, TensorLike


def _is_fixed_while_tracing(x: Operand) -> bool:
    return state.graph is not None and isinstance(x, Tensor) and x.shape.is_fully_defined()


def shape(input: TensorLike, out_type: Any = None, name: str | None = None) -> Operand:
    x, out_type = operand(input), out_type or dt.int32
    if _is_fixed_while_tracing(x):
        return constant(x.shape, out_type, name=name or "Shape")
    return raw.Shape(x, out_type=out_type, name=name)


def shape_n(input: list[TensorLike], out_type: Any = dt.int32, name: str | None = None) -> Operand:
    return raw.ShapeN(input, out_type=out_type, name=name)


def size(input: TensorLike, out_type: Any = None, name: str | None = None) -> Operand:
    x, out_type = operand(input), out_type or dt.int32
    if _is_fixed_while_tracing(x):
        return constant(x.shape.num_elements(), out_type, name=name or "Size")
    return raw.Size(x, out_type=out_type, name=name)


def rank(input: TensorLike, name: str | None = None) -> Operand:
    x = operand(input)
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
    a = operand(a)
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
    return broadcast_shape(TensorShape(shape_x), TensorShape(shape_y))


def ensure_shape(x: TensorLike, shape: Any, name: str | None = None) -> Operand:
    checked = raw.EnsureShape(x, shape=TensorShape(shape), name=name)
    checked.set_shape(shape)
    return checked


def bitcast(input: TensorLike, type: Any, name: str | None = None) -> Operand:
    return raw.Bitcast(input, type=type, name=name)


def identity(input: TensorLike, name: str | None = None) -> Operand:
    if isinstance(input, CompositeTensor) and not hasattr(input, "__tf_tensor__"):
        return nest.map_structure(raw.Identity, input, expand_composites=True)
    return raw.Identity(convert_to_tensor(input), name=name)


def identity_n(input: list[TensorLike], name: str | None = None) -> list[Operand]:
    return raw.IdentityN(input, name=name)


def stop_gradient(input: TensorLike, name: str | None = None) -> Operand:
    if isinstance(input, CompositeTensor):
        return nest.map_structure(raw.StopGradient, input, expand_composites=True)
    return raw.StopGradient(input, name=name)


def guarantee_const(input: TensorLike, name: str | None = None) -> Operand:
    return raw.GuaranteeConst(input, name=name)


__all__ = [
    "bitcast", "broadcast_dynamic_shape", "broadcast_static_shape", "broadcast_to", "ensure_shape",
    "expand_dims", "guarantee_const", "identity", "identity_n", "rank", "reshape", "shape",
    "shape_n", "size", "squeeze", "stop_gradient", "transpose",
]  # fmt: skip

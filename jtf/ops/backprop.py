"""Small steps that gradient rules of many families share."""

from typing import Any

import numpy as np

from jtf.ops.declare import Applied, Gradients, Operand, dt, is_known, raw


def shape_of(x: Operand) -> Operand:
    """The shape as an int32 vector: a NumPy constant where it is known, or else a Shape op."""
    return np.array(x.shape.dims, np.int32) if x.shape.is_fully_defined() else raw.Shape(x)


def conj(x: Operand) -> Operand:
    return raw.Conj(x) if x.dtype.is_complex else x


def unbroadcast(grad: Operand, x: Operand) -> Operand:
    """Sums a gradient over the dimensions along which `x` was broadcast."""
    if x.shape.is_fully_defined() and x.shape.dims == grad.shape.dims:
        return grad
    shape = shape_of(x)
    axes, _ = raw.BroadcastGradientArgs(shape, shape_of(grad))
    return raw.Reshape(raw.Sum(grad, axes), shape)


def rank_of(x: Operand) -> Operand:
    return raw.Rank(x) if x.shape.rank is None else np.int32(x.shape.rank)


def cast(x: Operand, dtype: dt.DType) -> Operand:
    """Casts a tensor or a NumPy constant."""
    if is_known(x):
        return x.astype(dtype.numpy)
    return x if x.dtype is dtype else raw.Cast(x, DstT=dtype)


def ints(*values: int) -> np.ndarray:
    return np.array(values, np.int32)


def joined(*vectors: Operand) -> Operand:
    """Concatenates int32 vectors, each a tensor or a NumPy constant."""
    if all(map(is_known, vectors)):
        return np.concatenate(vectors)
    return raw.ConcatV2(list(vectors), np.int32(0))


def where_else_zero(condition: Operand, value: Operand) -> Operand:
    return raw.SelectV2(condition, value, np.zeros((), value.dtype.numpy))


def attrs_of(applied: Applied, *names: str) -> dict[str, Any]:
    """Those of the named attributes that the op has, to pass on to another."""
    return {name: applied.attrs[name] for name in names if name in applied.attrs}


def for_first(applied: Applied, *grads: Operand) -> Gradients:
    """These gradients for the first inputs, and none for the rest."""
    return [*grads, *[None] * (len(applied.inputs) - len(grads))]

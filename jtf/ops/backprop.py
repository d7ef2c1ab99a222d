"""Small steps that gradient rules of many families share."""

import numpy as np

from jtf.ops.declare import Operand, raw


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

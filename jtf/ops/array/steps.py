"""Small steps that the array kernels and their gradients share."""

from collections.abc import Sequence

import numpy as np
from jax import lax

from jtf.ops.common import require_rank
from jtf.ops.declare import INDEX, Array, Operand, context, dt, is_known, raw, require

INDEX32 = INDEX.default(dt.int32)


def int_vector(values: np.ndarray, name: str) -> list[int]:
    require_rank(values, 1, name)
    return values.tolist()


def require_scalar(value: Array, name: str) -> None:
    if value.ndim:
        require(False, f"{name} must be a scalar, but has shape {list(value.shape)}")


def as_scalar(value: Array, name: str) -> Array:
    """A scalar, which old graphs may give as a vector of one element."""
    if value.shape != (1,):
        require_scalar(value, name)
    return value.reshape(())


def cut(x: Array, axis: int, start: int, stop: int) -> Array:
    """`x[start:stop]` along one axis, as a slice and never as a gather."""
    if is_known(x):
        return x[(slice(None),) * axis + (slice(start, stop),)]
    return lax.slice_in_dim(x, start, stop, axis=axis)


def flipped(x: Array, axes: Sequence[int]) -> Array:
    if not axes:
        return x
    return np.flip(x, tuple(axes)) if is_known(x) else lax.rev(x, axes)


def take(x: Array, indices: Array, axis: int = 0) -> Array:
    """A gather by checked indices. Bad ones are clamped, as compiled code runs on after a check."""
    if context().tracing:
        return context().xp.take(x, indices, axis=axis, mode="clip")
    return np.asarray(x.take(indices, axis, None, "clip"), x.dtype)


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

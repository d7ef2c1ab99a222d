"""Small steps that kernels of many families share."""

import ml_dtypes
import numpy as np

from jtf.ops.declare import HALF, INDEX, Array, check, context, dt, is_known, require, xp

INDEX32 = INDEX.default(dt.int32)
_HALF_STORAGE = {dtype.numpy for dtype in HALF.members}


def canonical_axis(axis: Array | int, rank: int, name: str = "axis") -> int:
    """A static axis, counted from the front."""
    if type(axis) is not int:
        if np.size(axis) != 1:
            require(False, f"{name} must be a scalar, but has shape {list(np.shape(axis))}")
        axis = int(np.asarray(axis).item())
    if not -rank <= axis < rank:
        require(False, f"{name} {axis} is outside [{-rank}, {rank})")
    return axis % rank


def require_rank(value: Array, rank: int, name: str) -> None:
    if value.ndim != rank:
        require(False, f"{name} must have rank {rank}, but has shape {list(value.shape)}")


def shape_from(sizes: np.ndarray, name: str = "shape") -> tuple[int, ...]:
    """A static vector of sizes, as a shape."""
    if sizes.ndim > 1:
        require(False, f"{name} must be a vector, but has shape {list(sizes.shape)}")
    shape = tuple(sizes.ravel().tolist())
    if shape and min(shape) < 0:
        require(False, f"{name} {list(shape)} has a negative size")
    return shape


def are_within(indices: np.ndarray, limit: int) -> bool:
    """Whether known integers are all in [0, limit). `argmax` is the quickest way to look."""
    if not indices.size:
        return True
    return indices.item(indices.argmin()) >= 0 and indices.item(indices.argmax()) < limit


def check_indices(indices: Array, limit: int, name: str = "index") -> None:
    """Fails the call unless every index is in [0, limit)."""
    if are_within(indices, limit) if is_known(indices) else context().is_within(indices, limit):
        return
    wide = indices.astype(np.int64) if limit > np.iinfo(indices.dtype).max else indices
    check(
        (wide >= 0) & (wide < limit),
        f"{name} {{}} is not in [0, {limit})",
        indices,
        remedy="keep indices inside the tensor; they are never wrapped or clamped",
    )


def widened(value: Array) -> Array:
    """float32 for the 16-bit floats, which lose too much in sums; otherwise unchanged."""
    return value.astype(np.float32) if value.dtype in _HALF_STORAGE else value


def zeros(shape: tuple[int, ...], dtype: np.dtype) -> Array:
    """Zeros, or empty strings."""
    return np.full(shape, b"", object) if dtype.hasobject else xp.zeros(shape, dtype)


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


def require_shape(value: Array, shape: tuple[int, ...], name: str) -> None:
    if tuple(value.shape) != shape:
        require(False, f"{name} must have shape {list(shape)}, but has shape {list(value.shape)}")


def finite_limits(dtype: np.dtype) -> tuple[Array, Array]:
    """The lowest and highest finite values of a real dtype."""
    info = np.iinfo(dtype) if dtype.kind in "iu" else ml_dtypes.finfo(dtype)
    return dtype.type(info.min), dtype.type(info.max)


def size_from(size: np.ndarray, name: str) -> int:
    """A static scalar that gives the length of an output."""
    if size.ndim or size < 0:
        raise ValueError(f"{name} must be a non-negative scalar, but is {size}")
    return int(size)

"""Small steps that kernels of many families share."""

import numpy as np

from jtf.ops.declare import HALF, Array, check, context, is_known, require, xp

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

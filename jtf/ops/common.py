"""Small steps that kernels of many families share."""

import numpy as np

from jtf.ops.declare import HALF, Array, check, context, is_known, require, xp

_HALF_STORAGE = {dtype.numpy for dtype in HALF.members}


def canonical_axis(axis: Array | int, rank: int, name: str = "axis") -> int:
    """A static axis, counted from the front."""
    require(np.size(axis) == 1, f"{name} must be a scalar, but has shape {list(np.shape(axis))}")
    index = int(np.reshape(axis, ()))
    require(-rank <= index < rank, f"{name} {index} is outside [{-rank}, {rank})")
    return index % rank


def require_rank(value: Array, rank: int, name: str) -> None:
    require(value.ndim == rank, f"{name} must have rank {rank}, but has shape {list(value.shape)}")


def shape_from(sizes: np.ndarray, name: str = "shape") -> tuple[int, ...]:
    """A static vector of sizes, as a shape."""
    require(sizes.ndim <= 1, f"{name} must be a vector, but has shape {list(sizes.shape)}")
    shape = tuple(sizes.reshape(-1).tolist())
    require(all(size >= 0 for size in shape), f"{name} {list(shape)} has a negative size")
    return shape


def check_indices(indices: Array, limit: int, name: str = "index") -> None:
    """Fails the call unless every index is in [0, limit)."""
    if not is_known(indices) and context().is_within(indices, limit):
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

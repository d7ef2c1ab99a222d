"""Ranges that hold for a whole tensor, or for each slice along one axis."""

import numpy as np

from jtf.ops.declare import Array, require, xp
from jtf.ops.exact import rounded


def require_axis(values: Array, axis: int) -> None:
    require(-1 <= axis < max(values.ndim, 0), f"axis {axis} is outside [-1, {values.ndim})")


def aligned(end: Array, values: Array, axis: int, name: str) -> Array:
    """One end of a range, shaped to broadcast against `values`. Axis -1 means a single range."""
    require_axis(values, axis)
    if axis == -1:
        require(end.size == 1, f"{name} must hold one value, but has shape {list(end.shape)}")
        return end.reshape(())
    require(
        end.shape == (values.shape[axis],),
        f"{name} must have shape [{values.shape[axis]}], but has shape {list(end.shape)}",
    )
    return end.reshape(-1, *[1] * (values.ndim - axis - 1))


def largest_scale(level: Array, end: Array, limit: Array) -> Array:
    """The scale that takes one end of a range to its level, or `limit` if their signs differ."""
    usable = xp.sign(end) * xp.sign(level) > 0
    return xp.where(usable, rounded(level / xp.where(usable, end, np.ones((), end.dtype))), limit)

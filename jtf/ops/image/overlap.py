"""How much boxes overlap."""

import numpy as np

from jtf.ops.declare import Array, xp
from jtf.ops.exact import rounded


def extents(boxes: Array) -> Array:
    """The top, left, bottom, right and area of [..., 4] boxes, along a new first axis.

    Either pair of opposite corners may describe a box.
    """
    y1, x1, y2, x2 = (boxes[..., corner].astype(np.float32) for corner in range(4))
    top, left = xp.minimum(y1, y2), xp.minimum(x1, x2)
    bottom, right = xp.maximum(y1, y2), xp.maximum(x1, x2)
    return xp.stack([top, left, bottom, right, rounded((bottom - top) * (right - left))])


def intersection_over_union(a: Array, b: Array) -> Array:
    """For two `extents` that broadcast together. A box without area overlaps nothing."""
    height = xp.maximum(xp.minimum(a[2], b[2]) - xp.maximum(a[0], b[0]), 0)
    width = xp.maximum(xp.minimum(a[3], b[3]) - xp.maximum(a[1], b[1]), 0)
    shared = rounded(height * width)
    return shared / xp.maximum(a[4] + b[4] - shared, np.finfo(np.float32).tiny)

"""What lies under each tap of a sliding window, as slices that XLA fuses into their readers."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from jax import lax

from jtf.ops.cpu.fusion import in_groups, written_out
from jtf.ops.declare import Array
from jtf.ops.nn.windows import Geometry, Shape

LANES = 16
"""The float32 elements of a vector register."""


def unpadded(geometry: Geometry) -> Geometry:
    return replace(geometry, padding=((0, 0),) * len(geometry.padding))


def moved(x: Array, by: int, axis: int) -> Array:
    """At each place along an axis, the element that is `by` further on, or else zero."""
    edges = [(-by, by, 0) if i == axis else (0, 0, 0) for i in range(x.ndim)]
    return lax.pad(x, np.zeros((), x.dtype), edges)


def padded(x: Array, geometry: Geometry, fill: Array = 0) -> Array:
    """Written out once. XLA would otherwise compute all that leads to it again for each tap."""
    edges = [(*pair, 0) for pair in ((0, 0), *geometry.padding, (0, 0))]
    return written_out(lax.pad(x, np.asarray(fill, x.dtype), edges))


def shifted(x: Array, window: Shape, geometry: Geometry, fill: Array = 0) -> Iterator[Array]:
    """For each tap in row-major order, the element under it at every position of the window."""
    counts = geometry.output_sizes(x.shape[1:-1], window)
    x = padded(x, geometry, fill) if math.prod(window) > 1 or np.any(geometry.padding) else x
    for tap in np.ndindex(window):
        starts = np.multiply(tap, geometry.dilations)
        stops = starts + np.multiply(np.subtract(counts, 1), geometry.strides) + 1
        limits = (len(x), *stops.tolist(), x.shape[-1])
        yield lax.slice(x, (0, *starts.tolist(), 0), limits, (1, *geometry.strides, 1))


def patch_matrix(x: Array, window: Shape, geometry: Geometry) -> Array:
    if math.prod(window) == max(geometry.strides) == 1 and not np.any(geometry.padding):
        return x.reshape(-1, x.shape[-1])
    taps = [tap.reshape(-1, 1, x.shape[-1]) for tap in shifted(x, window, geometry)]
    return in_groups(taps, 1).reshape(len(taps[0]), -1)

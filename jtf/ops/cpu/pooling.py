"""Pooling over small windows as shifted maxima and sums, which XLA vectorises along channels."""

import math
from functools import reduce

import jax.numpy as jnp
import numpy as np

from jtf.ops.cpu.convolution import shifted
from jtf.ops.cpu.fusion import written_out
from jtf.ops.cpu.tuning import tune
from jtf.ops.declare import FLOAT, Array
from jtf.ops.nn.pooler import PLAIN, Pooler, smallest_finite
from jtf.ops.nn.windows import Geometry, Shape

_MOST_TAPS_UNROLLED = 27


def window_max(x: Array, window: Shape, geometry: Geometry) -> Array:
    if math.prod(window) > _MOST_TAPS_UNROLLED:
        return PLAIN.max(x, window, geometry)
    floor: Array = smallest_finite(x.dtype)
    taps = shifted(x, window, geometry, floor)
    return reduce(lambda best, tap: jnp.where(tap > best, tap, best), taps, floor)


def window_sum(x: Array, window: Shape, geometry: Geometry) -> Array:
    if math.prod(window) > _MOST_TAPS_UNROLLED:
        return PLAIN.sum(x, window, geometry)
    return reduce(jnp.add, shifted(x, window, geometry))


def max_gradient(x: Array, dy: Array, window: Shape, geometry: Geometry) -> Array:
    """Where windows do not overlap, each element needs only to know whether it won its own."""
    if window != geometry.strides or np.any(geometry.padding) or math.prod(window) > 9:
        return PLAIN.max_gradient(x, dy, window, geometry)
    best, *others = shifted(x, window, geometry)
    winner = jnp.zeros(dy.shape, dy.dtype)
    for number, tap in enumerate(others, 1):
        winner, best = jnp.where(tap > best, number, winner), jnp.where(tap > best, tap, best)
    batch, *counts, channels = dy.shape
    spread = (batch, *(size for count in counts for size in (count, 1)), channels)
    numbers = np.arange(math.prod(window), dtype=dy.dtype)
    numbers = numbers.reshape(*(size for width in window for size in (1, width)), 1)
    covered = jnp.where(winner.reshape(spread) == numbers, dy.reshape(spread), 0)
    covered = written_out(covered).reshape(batch, *np.multiply(counts, window), channels)
    return jnp.pad(covered, [(0, size - used) for size, used in zip(x.shape, covered.shape)])


TUNED = Pooler(window_max, window_sum, max_gradient, PLAIN.sum_gradient)

tune("pooler", lambda plain: TUNED, T=FLOAT)

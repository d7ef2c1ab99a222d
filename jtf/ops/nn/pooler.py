"""The primitives that every pooling op comes down to."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jtf.ops.common import finite_limits
from jtf.ops.declare import Array
from jtf.ops.nn.windows import Geometry, Shape, add_patches, lowest, patches, tap_mask, tap_sources


@dataclass(frozen=True)
class Pooler:
    """One way to pool. A device's tuned kernels are the same op bodies with another of these.

    Arrays are channels-last with two or three spatial dimensions, validated and never empty.
    Each function ends with the window's spatial sizes and its geometry.
    """

    max: Callable[[Array, Shape, Geometry], Array]
    """Skips NaN, and gives at least `smallest_finite`. It is never differentiated."""
    sum: Callable[[Array, Shape, Geometry], Array]
    max_gradient: Callable[[Array, Array, Shape, Geometry], Array]
    """Takes the input and the output's gradient. Ties go as in `winning_taps`."""
    sum_gradient: Callable[[Array, Shape, Shape, Geometry], Array]
    """Takes the output's gradient and the input's shape."""


def smallest_finite(dtype: np.dtype) -> np.ndarray:
    """Where TensorFlow's running maximum starts, so a window of -inf or NaN gives this."""
    return np.array(finite_limits(dtype)[0])


def first_maximum(values: Array, first: Array) -> Array:
    """The tap of each patch's first maximum. A NaN wins only at `first`, the first real element."""
    floor = lowest(values.dtype)
    if values.dtype.kind not in "iu":
        is_first = tap_mask(first, values.shape[-2])
        values = jnp.where(jnp.isnan(values), jnp.where(is_first, -floor, floor), values)
    # Padding can only win a window that is all `floor`, where the first real element should.
    return jnp.maximum(lax.argmax(values, values.ndim - 2, np.int32), first)


def first_taps(sizes: Shape, window: Shape, geometry: Geometry) -> np.ndarray:
    """Which tap of each window is the first outside the padding."""
    return np.argmax(tap_sources(sizes, window, geometry) >= 0, axis=-2).astype(np.int32)


def winning_taps(x: Array, window: Shape, geometry: Geometry) -> Array:
    """Which tap of each window gets max pooling's gradient."""
    first = first_taps(x.shape[1:-1], window, geometry)
    return first_maximum(patches(x, window, geometry, lowest(x.dtype)), first)


def pick(values: Array, taps: Array) -> Array:
    """One chosen tap of each patch."""
    return jnp.where(tap_mask(taps, values.shape[-2]), values, 0).sum(-2, dtype=values.dtype)


def add_at_places(dy: Array, places: Array, shape: Shape) -> Array:
    """Adds each element of `dy` at a row-major spatial place in its own image and channel."""
    batch, *sizes, channels = shape
    totals = jnp.zeros((batch, math.prod(sizes), channels), dy.dtype)
    if dy.size and totals.size:
        images, places = jnp.arange(batch)[:, None, None], places.reshape(batch, -1, channels)
        totals = totals.at[images, places, jnp.arange(channels)].add(dy.reshape(places.shape))
    return totals.reshape(shape)


def at_taps(x: Array, taps: Array, window: Shape, geometry: Geometry) -> Array:
    """The element under one chosen tap of each window. It is linear in `x`."""
    return pick(patches(x, window, geometry), taps)


def _reduce(x: Array, start: Array, combine: Callable, window: Shape, geometry: Geometry) -> Array:
    padding = ((0, 0), *geometry.padding, (0, 0))
    return lax.reduce_window(x, start, combine, (1, *window, 1), (1, *geometry.strides, 1), padding)


def window_max(x: Array, window: Shape, geometry: Geometry) -> Array:
    floor = smallest_finite(x.dtype)
    return _reduce(jnp.where(x > floor, x, floor), lowest(x.dtype), lax.max, window, geometry)


def window_sum(x: Array, window: Shape, geometry: Geometry) -> Array:
    return _reduce(x, np.zeros((), x.dtype), lax.add, window, geometry)


def max_gradient(x: Array, dy: Array, window: Shape, geometry: Geometry) -> Array:
    wins = tap_mask(winning_taps(x, window, geometry), math.prod(window))
    return add_patches(jnp.where(wins, dy[..., None, :], 0), x.shape, window, geometry)


def sum_gradient(dy: Array, input_shape: Shape, window: Shape, geometry: Geometry) -> Array:
    like = jax.ShapeDtypeStruct(input_shape, dy.dtype)
    return jax.linear_transpose(lambda x: window_sum(x, window, geometry), like)(dy)[0]


PLAIN = Pooler(window_max, window_sum, max_gradient, sum_gradient)

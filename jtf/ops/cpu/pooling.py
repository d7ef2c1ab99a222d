"""Pooling as shifted maxima and sums, which XLA vectorises along channels."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import jax.numpy as jnp
import numpy as np

from jtf.ops.cpu.spreading import spread
from jtf.ops.cpu.taps import shifted
from jtf.ops.cpu.tuning import tune
from jtf.ops.declare import FLOAT, Array
from jtf.ops.nn.pooler import PLAIN, Pooler, first_taps, smallest_finite
from jtf.ops.nn.windows import Geometry, Shape

_MOST_TAPS_UNROLLED = 27
_MOST_GRADIENT_TAPS = 169

Pool = Callable[[Array, Shape, Geometry], Array]


def _wide(tuned: Pool, plain: Pool, x: Array, window: Shape, geometry: Geometry) -> Array:
    """Windows that overlap go one dimension at a time. XLA is quick with those that do not."""
    if max(window) > _MOST_TAPS_UNROLLED or window == geometry.strides:
        return plain(x, window, geometry)
    for axis in range(len(window)):
        strides, padding = _only(geometry.strides, axis, 1), _only(geometry.padding, axis, (0, 0))
        x = tuned(x, _only(window, axis, 1), Geometry(strides, geometry.dilations, padding))
    return x


def _only(items: tuple[Any, ...], axis: int, other: Any) -> tuple[Any, ...]:
    return tuple(item if i == axis else other for i, item in enumerate(items))


def window_max(x: Array, window: Shape, geometry: Geometry) -> Array:
    if math.prod(window) > _MOST_TAPS_UNROLLED:
        return _wide(window_max, PLAIN.max, x, window, geometry)
    floor: Array = smallest_finite(x.dtype)
    taps = shifted(x, window, geometry, floor)
    return reduce(lambda best, tap: jnp.where(tap > best, tap, best), taps, floor)


def window_sum(x: Array, window: Shape, geometry: Geometry) -> Array:
    if math.prod(window) > _MOST_TAPS_UNROLLED:
        return _wide(window_sum, PLAIN.sum, x, window, geometry)
    return reduce(jnp.add, shifted(x, window, geometry))


def _to_winner(tap: np.ndarray, dy: Array, winner: Array) -> Array:
    return jnp.where(winner == tap.astype(dy.dtype), dy, 0)


def _to_all(tap: np.ndarray, dy: Array) -> Array:
    return jnp.where(tap >= 0, dy, 0)


def max_gradient(x: Array, dy: Array, window: Shape, geometry: Geometry) -> Array:
    if math.prod(window) > _MOST_GRADIENT_TAPS:
        return PLAIN.max_gradient(x, dy, window, geometry)
    first = first_taps(x.shape[1:-1], window, geometry).astype(dy.dtype)
    winners, best = jnp.asarray(first if first.any() else 0, dy.dtype), None
    for number, tap in enumerate(shifted(x, window, geometry, -np.inf)):
        if best is not None:
            # A window's first real element stands even if it is NaN.
            wins = (tap > best) | (first == number) if number in first else tap > best
            winners, tap = jnp.where(wins, number, winners), jnp.where(wins, tap, best)
        best = tap
    return spread(_to_winner, [dy, jnp.broadcast_to(winners, dy.shape)], x.shape, window, geometry)


def sum_gradient(dy: Array, input_shape: Shape, window: Shape, geometry: Geometry) -> Array:
    if math.prod(-(-np.array(window) // geometry.strides)) > _MOST_GRADIENT_TAPS:
        return PLAIN.sum_gradient(dy, input_shape, window, geometry)
    return spread(_to_all, [dy], input_shape, window, geometry)


TUNED = Pooler(window_max, window_sum, max_gradient, sum_gradient)

tune("pooler", lambda plain: TUNED, T=FLOAT)

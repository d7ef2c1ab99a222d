"""The gradients of depthwise convolutions and narrow groups.

XLA vectorises a sum only if it is written out term by term, or if its terms are in memory. So for
a filter, the products along each row of the image are added as terms, and only totals are stored.
"""

import math
from functools import reduce

import jax.numpy as jnp
import numpy as np
from jax import lax

from jtf.ops.cpu.fusion import written_out
from jtf.ops.cpu.groups import repeated, rotates, rotations
from jtf.ops.cpu.spreading import spread
from jtf.ops.cpu.taps import padded, unpadded
from jtf.ops.declare import Array
from jtf.ops.nn.windows import Geometry, Shape

_RUN_LENGTHS = range(32, 7, -1)
"""How many columns are added as terms, the best first."""
_MOST_ROWS_OF_TAPS = 16


def sums_by_rows(input_shape: Shape, filter_shape: Shape, geometry: Geometry) -> bool:
    *rows, width, channels, _ = filter_shape
    is_narrow = channels == 1 or rotates(input_shape, filter_shape)
    return is_narrow and width > 1 and math.prod(rows) <= _MOST_ROWS_OF_TAPS


def filter_gradient(x: Array, dy: Array, filter_shape: Shape, geometry: Geometry) -> Array:
    *window, channels, filters = filter_shape
    x, geometry = padded(repeated(x, filters), geometry), unpadded(geometry)
    turns, sources = zip(*rotations(x, channels))
    by_turn = jnp.stack(
        [_depthwise(written_out(x), dy, tuple(window), geometry) for x in turns], -2
    )
    return by_turn[..., np.argsort(sources, 0), np.arange(filters)] if channels > 1 else by_turn


def _depthwise(x: Array, dy: Array, window: Shape, geometry: Geometry) -> Array:
    """A long row is cut into equal runs, and one more for what is left."""
    stride, reach = geometry.strides[-1], (window[-1] - 1) * geometry.dilations[-1] + 1
    columns = dy.shape[-2]
    length = next((n for n in _RUN_LENGTHS if columns % n == 0), _RUN_LENGTHS[0])
    count, rest = divmod(columns, length)
    parts = []
    if count:
        runs = _overlapping(x, count, length * stride, (length - 1) * stride + reach)
        shares = dy[..., : count * length, :].reshape(*dy.shape[:-2], count, length, -1)
        parts.append(_over_runs(runs, shares, window, geometry))
    if rest:
        start = count * length
        runs, shares = x[..., None, start * stride :, :], dy[..., None, start:, :]
        parts.append(_over_runs(runs, shares, window, geometry))
    return reduce(jnp.add, parts)


def _overlapping(x: Array, count: int, step: int, span: int) -> Array:
    """`count` runs of columns that start `step` apart, along a new axis before theirs."""
    if count == 1:
        return x[..., None, :, :]
    blocks = -(-span // step)
    extra = (count + blocks - 1) * step - x.shape[-2]
    edges = [(0, extra * (axis == x.ndim - 2), 0) for axis in range(x.ndim)]
    x = lax.pad(x, np.zeros((), x.dtype), edges).reshape(*x.shape[:-2], -1, step, x.shape[-1])
    parts = [x[..., i : i + count, : span - i * step, :] for i in range(blocks)]
    return written_out(jnp.concatenate(parts, -2))


def _over_runs(runs: Array, dy: Array, window: Shape, geometry: Geometry) -> Array:
    *rows, width = window
    (*strides, stride), (*dilations, dilation) = geometry.strides, geometry.dilations
    steps = np.array([1, *strides, 1, dilation, 1])
    spans = (np.array([*dy.shape[:-2], width, dy.shape[-1]]) - 1) * steps + 1

    def term(row: Shape, column: int) -> Array:
        starts = np.array([0, *np.multiply(row, dilations), 0, column * stride, 0])
        under = lax.slice(runs, starts.tolist(), (starts + spans).tolist(), steps.tolist())
        return under * lax.slice_in_dim(dy, column, column + 1, axis=-2)

    totals = [
        written_out(reduce(jnp.add, (term(row, column) for column in range(dy.shape[-2]))))
        for row in np.ndindex(*rows)
    ]
    return jnp.stack([total.sum(range(dy.ndim - 2)) for total in totals]).reshape(*window, -1)


def strided_input_gradient(dy: Array, w: Array, input_shape: Shape, geometry: Geometry) -> Array:
    """For a depthwise convolution with one filter for each channel."""
    weights = w.reshape(-1, w.shape[-1])

    def share(tap: np.ndarray, dy: Array) -> Array:
        return jnp.where(tap >= 0, dy * weights[tap[..., 0].clip(0)], 0)

    return spread(share, [dy], input_shape, w.shape[:-2], geometry)

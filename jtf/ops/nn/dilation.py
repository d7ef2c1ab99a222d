"""Greyscale dilation."""

from collections.abc import Sequence
from typing import Literal

import jax.numpy as jnp
import numpy as np

from jtf.ops.backprop import attrs_of
from jtf.ops.common import require_rank, require_shape, widened
from jtf.ops.declare import REAL, Applied, Array, Gradients, Operand, gradient, op, raw, require
from jtf.ops.nn.pooler import add_at_places, pick, smallest_finite
from jtf.ops.nn.windows import Geometry, Layout, Padding, patches, tap_mask, tap_sources


def _window_corners(x: Array, w: Array, geometry: Geometry) -> np.ndarray:
    """Each window's top left corner, moved inside the image, as a row-major place."""
    counts = geometry.output_sizes(x.shape[1:3], w.shape[:2])
    rows, columns = (
        np.maximum(np.arange(count) * stride - before, 0)
        for count, stride, (before, _) in zip(counts, geometry.strides, geometry.padding)
    )
    return (rows[:, None] * x.shape[2] + columns)[..., None]


_SEEN = "(input: T, filter: T, out_backprop: T)"


@op("Dilation2D(input: T, filter: T) -> output: T", fixed={"gives": "output"}, T=REAL)
@op(f"Dilation2DBackpropInput{_SEEN} -> in_backprop: T", fixed={"gives": "input"}, T=REAL)
@op(f"Dilation2DBackpropFilter{_SEEN} -> filter_backprop: T", fixed={"gives": "filter"}, T=REAL)
def dilation(
    x: Array,
    w: Array,
    dy: Array = None,
    *,
    strides: Sequence[int],
    rates: Sequence[int],
    padding: Padding,
    gives: Literal["output", "input", "filter"],
) -> Array:
    """Each window's first maximum of input plus filter, or the gradient for one of those."""
    require_rank(x, 4, "input")
    require_rank(w, 3, "filter")
    require(x.shape[3] == w.shape[2], f"input has {x.shape[3]} channels and filter {w.shape[2]}")
    require(0 not in w.shape[:2], f"the filter, of shape {list(w.shape)}, is empty")
    window, taps = w.shape[:2], w.shape[0] * w.shape[1]
    geometry = Layout(4).geometry(x.shape, window, strides, padding, (), rates)
    sources = tap_sources(x.shape[1:3], window, geometry)
    floor = smallest_finite(x.dtype)
    sums = patches(x, window, geometry) + w.reshape(taps, w.shape[2])
    sums = jnp.where((sources >= 0) & (sums > floor), sums, floor)
    winners = sums.argmax(-2)
    y = pick(sums, winners)
    if gives == "output":
        return y
    require_shape(dy, y.shape, "out_backprop")
    if gives == "filter":
        shares = jnp.where(tap_mask(winners, taps), widened(dy)[..., None, :], 0)
        return shares.sum((0, 1, 2)).reshape(w.shape).astype(w.dtype)
    places = jnp.where(y > floor, pick(sources, winners), _window_corners(x, w, geometry))
    return add_at_places(widened(dy), places, x.shape).astype(x.dtype)


@gradient("Dilation2D")
def dilation_gradient(applied: Applied, grad: Operand) -> Gradients:
    attrs = attrs_of(applied, "strides", "rates", "padding")
    rules = raw.Dilation2DBackpropInput, raw.Dilation2DBackpropFilter
    return [
        rule(*applied.inputs, grad, **attrs) if needed else None
        for rule, needed in zip(rules, applied.needs)
    ]

"""A convolution's two gradients, by the tuned forward convolution or as matrix products."""

import math
from dataclasses import replace
from functools import reduce

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jtf.ops.cpu import group_gradients, winograd
from jtf.ops.cpu.convolution import as_images, forward, is_volume, stays_in_cache
from jtf.ops.cpu.fusion import in_groups, written_out
from jtf.ops.cpu.groups import by_groups
from jtf.ops.cpu.taps import LANES, shifted
from jtf.ops.cpu.tuning import tune
from jtf.ops.declare import FLOAT, Array
from jtf.ops.nn.convolver import PLAIN, Convolver
from jtf.ops.nn.windows import Geometry, Shape

_MOST_PLANES = 72
_MOST_WINDOWS_OVERLAPPING = 64


def _transposable(x: Array, w: Array, geometry: Geometry) -> Array:
    """A form of the convolution whose transpose, as JAX derives it, is quick too."""
    is_narrow = geometry.groups > 1 and 1 < w.shape[-2] < LANES
    return (by_groups if is_narrow else forward)(x, w, geometry)


def _products_then_spread(dy: Array, w: Array, input_shape: Shape, geometry: Geometry) -> Array:
    """Each tap's products land on the inputs that it read. No product is spent on padding."""
    *window, channels, filters = w.shape
    products = written_out(dy.reshape(-1, filters) @ w.reshape(-1, filters).T)
    products = products.reshape(*dy.shape[:-1], -1, channels)
    lows, spare = np.array(geometry.padding)[:, 0], np.subtract(input_shape, dy.shape)[1:-1]

    def spread(number: int, tap: Shape) -> Array:
        before = np.multiply(tap, geometry.dilations) - lows
        edges = [(int(low), int(extra - low), 0) for low, extra in zip(before, spare)]
        zero = np.zeros((), dy.dtype)
        return lax.pad(products[..., number, :], zero, [(0, 0, 0), *edges, (0, 0, 0)])

    return reduce(jnp.add, (spread(*each) for each in enumerate(np.ndindex(*window))))


def input_gradient(dy: Array, w: Array, input_shape: Shape, geometry: Geometry) -> Array:
    """A forward convolution that gives each phase of the stride as channels of its own."""
    *window, channels, filters = w.shape
    is_plain = geometry.groups == max(geometry.strides) == 1 < math.prod(window) <= 9
    is_few = LANES <= channels <= filters and stays_in_cache(dy, math.prod(window) * channels)
    if is_plain and is_few and not winograd.pays(dy, w, geometry):
        return _products_then_spread(dy, w, input_shape, geometry)
    strides, sizes, rank = np.array(geometry.strides), input_shape[1:-1], len(window)
    lows = np.array([low for low, _ in geometry.padding])
    widths = -(-np.array(window) // strides)
    before = (widths - 1) * geometry.dilations - lows // strides
    is_strided = strides.max() > 1
    is_depthwise = geometry.groups == filters > 1 == channels == max(geometry.dilations)
    if is_depthwise and is_strided and widths.prod() <= _MOST_WINDOWS_OVERLAPPING:
        return group_gradients.strided_input_gradient(dy, w, input_shape, geometry)
    if geometry.groups > 1 and (is_strided or before.min() < 0):
        like = jax.ShapeDtypeStruct(input_shape, dy.dtype)
        return jax.linear_transpose(lambda x: _transposable(x, w, geometry), like)(dy)[0]
    if before.min() < 0 or (is_strided and max(geometry.dilations) > 1):
        return PLAIN.input_gradient(dy, w, input_shape, geometry)
    counts = -(-(lows % strides + sizes) // strides)
    after = np.maximum(counts + lows // strides - dy.shape[1:-1], 0)
    padding = tuple(zip(before.tolist(), after.tolist()))
    unstrided = replace(geometry, strides=(1,) * rank, padding=padding)
    # Taps become [width, phase] along each dimension, and the widths run backwards.
    w = jnp.pad(w, [*((0, extra) for extra in widths * strides - window), (0, 0), (0, 0)])
    w = w.reshape(*np.stack([widths, strides], 1).flat, channels, filters)
    w = jnp.flip(w, range(0, 2 * rank, 2))
    w = w.transpose(*range(0, 2 * rank, 2), 2 * rank + 1, *range(1, 2 * rank, 2), 2 * rank)
    w = w.reshape(*widths, geometry.groups, filters // geometry.groups, -1).swapaxes(-2, -3)
    y = forward(dy, w.reshape(*w.shape[:-2], -1), unstrided)
    places = y.shape[1:-1]
    y = y.reshape(len(y), *places, *strides, -1)
    y = y.transpose(0, *(1 + i + half for i in range(rank) for half in (0, rank)), 2 * rank + 1)
    y = y.reshape(len(y), *(strides * places), -1)
    return y[:, *(slice(start, start + size) for start, size in zip(lows % strides, sizes))]


def _by_planes(x: Array, dy: Array, window: Shape, geometry: Geometry) -> Array:
    """With few channels, patches are quicker to gather from whole planes, one for each."""
    batch, *sizes, channels = x.shape
    planes = written_out(jnp.moveaxis(x, -1, 1).reshape(batch, -1)).reshape(-1, *sizes, 1)
    under = [
        tap.reshape(batch, channels, *tap.shape[1:-1]) for tap in shifted(planes, window, geometry)
    ]
    patches = written_out(in_groups(under, 1)).reshape(batch, len(under) * channels, -1)
    return (patches @ dy.reshape(batch, -1, dy.shape[-1])).sum(0)


def filter_gradient(x: Array, dy: Array, filter_shape: Shape, geometry: Geometry) -> Array:
    """XLA's own is as good as a product of patches, unless those are thin or there are groups."""
    *window, channels, filters = filter_shape
    taps = math.prod(window)
    if geometry.groups == 1 and is_volume(filter_shape):
        images, flat = as_images(x, window[0], geometry)
        shape = (*window[1:], images.shape[-1], filters)
        gradient = filter_gradient(images, dy.reshape(-1, *dy.shape[2:]), shape, flat)
        return jnp.moveaxis(gradient.reshape(*window[1:], -1, channels, filters), 2, 0)
    is_thin = channels <= 4 or (channels <= LANES // 2 and filters <= LANES)
    if geometry.groups == 1 and is_thin and taps > 1 and taps * channels <= _MOST_PLANES:
        return _by_planes(x, dy, tuple(window), geometry).reshape(filter_shape)
    if geometry.groups == 1 and taps > 1:
        return PLAIN.filter_gradient(x, dy, filter_shape, geometry)
    if geometry.groups > 1 and group_gradients.sums_by_rows(x.shape, filter_shape, geometry):
        return group_gradients.filter_gradient(x, dy, filter_shape, geometry)
    like = jax.ShapeDtypeStruct(filter_shape, dy.dtype)
    return jax.linear_transpose(lambda w: _transposable(x, w, geometry), like)(dy)[0]


TUNED = Convolver(forward, input_gradient, filter_gradient)

tune("convolver", lambda plain: TUNED, T=FLOAT)

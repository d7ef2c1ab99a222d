"""Convolutions as matrix products and fused multiply-adds, which XLA runs well on a CPU."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jtf.ops.cpu import winograd
from jtf.ops.cpu.fusion import written_out
from jtf.ops.cpu.tuning import tune
from jtf.ops.declare import FLOAT, Array
from jtf.ops.nn.convolver import PLAIN, Convolver
from jtf.ops.nn.windows import Geometry, Shape

_MOST_TERMS_FUSED = 49
_MOST_TAPS_UNROLLED = 81
_MOST_DEPTHWISE_TAPS = 256
_MOST_TAPS_A_PASS = 16
_MOST_GROUPS_UNROLLED = 32
_FEWEST_LANES = 16
_MOST_POSITIONS_GATHERED = 200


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


def _patch_matrix(x: Array, window: Shape, geometry: Geometry) -> Array:
    taps = [tap.reshape(-1, 1, x.shape[-1]) for tap in shifted(x, window, geometry)]
    return jnp.concatenate(taps, 1).reshape(len(taps[0]), -1)


def _depthwise(x: Array, w: Array, geometry: Geometry) -> Array:
    weights, multiplier = w.reshape(-1, w.shape[-1]), w.shape[-1] // x.shape[-1]
    if multiplier > 1:
        x = jnp.broadcast_to(x[..., None], (*x.shape, multiplier)).reshape(*x.shape[:-1], -1)
    # A pass reads few enough rows of the image to keep them, and its weights, in the nearest cache.
    in_passes = len(weights) > _MOST_TAPS_A_PASS and w.shape[-3] >= 5
    total = None
    for i, tap in enumerate(shifted(x, w.shape[:-2], geometry)):
        term = tap * lax.index_in_dim(weights, i, 0, False)
        if in_passes and i and i % w.shape[-3] == 0:
            total = written_out(total)
        total = term if total is None else total + term
    return total


def _multiply_adds(x: Array, w: Array, geometry: Geometry) -> Array:
    """With few input channels, each one's taps are scalars that scale a row of the filter."""
    weights, taps = w.reshape(-1, w.shape[-1]), shifted(x, w.shape[:-2], geometry)
    columns = (lax.slice_in_dim(t, c, c + 1, axis=-1) for t in taps for c in range(x.shape[-1]))
    return reduce(
        jnp.add, (c * lax.index_in_dim(weights, i, 0, False) for i, c in enumerate(columns))
    )


def _products_then_shifts(x: Array, w: Array, geometry: Geometry) -> Array:
    """With few filters, it is less work to shift every tap's products than to shift its inputs."""
    *window, channels, filters = w.shape
    x = padded(x, geometry)
    products = x.reshape(-1, channels) @ jnp.moveaxis(w, -2, 0).reshape(channels, -1)
    unpadded = replace(geometry, padding=((0, 0),) * len(window))
    taps = enumerate(shifted(products.reshape(*x.shape[:-1], -1), tuple(window), unpadded))
    return reduce(jnp.add, (tap[..., i * filters : (i + 1) * filters] for i, tap in taps))


def _by_groups(x: Array, w: Array, geometry: Geometry) -> Array:
    """One product for all the groups at once."""
    groups, window = geometry.groups, w.shape[:-2]
    patches = _patch_matrix(x, window, geometry).reshape(-1, math.prod(window), groups, w.shape[-2])
    weights = w.reshape(math.prod(window), w.shape[-2], groups, -1)
    rows = patches.transpose(2, 0, 1, 3).reshape(groups, len(patches), -1)
    products = rows @ weights.transpose(2, 0, 1, 3).reshape(groups, rows.shape[-1], -1)
    return products.swapaxes(0, 1).reshape(geometry.output_shape(x.shape, window, w.shape[-1]))


def _group_by_group(x: Array, w: Array, geometry: Geometry) -> Array:
    pairs = zip(jnp.split(x, geometry.groups, -1), jnp.split(w, geometry.groups, -1))
    alone = replace(geometry, groups=1)
    return written_out(jnp.concatenate([PLAIN.forward(*pair, alone) for pair in pairs], -1))


def _as_images(x: Array, depth: int, geometry: Geometry) -> tuple[Array, Geometry]:
    """A volume's planes as a batch of images, whose channels hold all the taps along its depth."""
    along_depth = Geometry(
        (geometry.strides[0], 1, 1), geometry.dilations, (geometry.padding[0], (0, 0), (0, 0))
    )
    planes = written_out(jnp.concatenate(list(shifted(x, (depth, 1, 1), along_depth)), -1))
    flat = Geometry(geometry.strides[1:], geometry.dilations[1:], geometry.padding[1:])
    return planes.reshape(-1, *planes.shape[2:]), flat


def _is_volume(filter_shape: Shape, geometry: Geometry) -> bool:
    """XLA has fast code only for two dimensions."""
    return len(filter_shape) == 5 and geometry.groups == 1 and filter_shape[0] <= _MOST_TAPS_A_PASS


def _with_even_channels(x: Array, w: Array, geometry: Geometry) -> Array:
    """For few filters, XLA takes channels in pairs, and an odd one makes it many times slower."""
    if w.shape[-2] % 2 and _FEWEST_LANES < w.shape[-1] <= 2 * _FEWEST_LANES:
        x = written_out(jnp.pad(x, [*[(0, 0)] * (x.ndim - 1), (0, 1)]))
        w = jnp.pad(w, [*[(0, 0)] * (w.ndim - 2), (0, 1), (0, 0)])
    return PLAIN.forward(x, w, geometry)


def forward(x: Array, w: Array, geometry: Geometry) -> Array:
    *window, channels, filters = w.shape
    taps, shape = math.prod(window), geometry.output_shape(x.shape, window, filters)
    if _is_volume(w.shape, geometry):
        images, flat = _as_images(x, len(w), geometry)
        w = jnp.moveaxis(w, 0, 2).reshape(*window[1:], -1, filters)
        return forward(images, w, flat).reshape(shape)
    if 1 < geometry.groups <= _MOST_GROUPS_UNROLLED and channels >= _FEWEST_LANES and taps > 1:
        return _group_by_group(x, w, geometry)
    if taps > _MOST_TAPS_UNROLLED and (channels > 1 or taps > _MOST_DEPTHWISE_TAPS):
        return PLAIN.forward(x, w, geometry)
    if geometry.groups > 1:
        return (_depthwise if channels == 1 else _by_groups)(x, w, geometry)
    if taps * channels <= _MOST_TERMS_FUSED and filters >= _FEWEST_LANES and channels <= 4:
        return _multiply_adds(x, w, geometry)
    if winograd.pays(x, w, geometry):
        return winograd.convolve(x, w, geometry)
    if taps == 1 or (taps <= 27 and math.prod(shape[:-1]) <= _MOST_POSITIONS_GATHERED):
        return (_patch_matrix(x, tuple(window), geometry) @ w.reshape(-1, filters)).reshape(shape)
    if (
        max(geometry.strides) == 1
        and filters <= channels
        and (taps <= 9 or filters <= _FEWEST_LANES)
    ):
        return _products_then_shifts(x, w, geometry)
    return _with_even_channels(x, w, geometry)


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
    if is_plain and _FEWEST_LANES <= channels <= filters and not winograd.pays(dy, w, geometry):
        return _products_then_spread(dy, w, input_shape, geometry)
    strides, sizes, rank = np.array(geometry.strides), input_shape[1:-1], len(window)
    lows = np.array([low for low, _ in geometry.padding])
    widths = -(-np.array(window) // strides)
    before = (widths - 1) * geometry.dilations - lows // strides
    is_depthwise = channels == 1 and filters == geometry.groups
    is_strided = strides.max() > 1
    if geometry.groups > 1 and (is_strided or not is_depthwise):
        like = jax.ShapeDtypeStruct(input_shape, dy.dtype)
        return jax.linear_transpose(lambda x: forward(x, w, geometry), like)(dy)[0]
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
    y = forward(dy, w.reshape(*widths, 1 if geometry.groups > 1 else filters, -1), unstrided)
    places = y.shape[1:-1]
    y = y.reshape(len(y), *places, *strides, -1)
    y = y.transpose(0, *(1 + i + half for i in range(rank) for half in (0, rank)), 2 * rank + 1)
    y = y.reshape(len(y), *(strides * places), -1)
    return y[:, *(slice(start, start + size) for start, size in zip(lows % strides, sizes))]


def filter_gradient(x: Array, dy: Array, filter_shape: Shape, geometry: Geometry) -> Array:
    """XLA's own is as good as a product of patches, unless those are thin or there are groups."""
    *window, channels, filters = filter_shape
    taps = math.prod(window)
    if _is_volume(filter_shape, geometry):
        images, flat = _as_images(x, window[0], geometry)
        shape = (*window[1:], images.shape[-1], filters)
        gradient = filter_gradient(images, dy.reshape(-1, *dy.shape[2:]), shape, flat)
        return jnp.moveaxis(gradient.reshape(*window[1:], -1, channels, filters), 2, 0)
    if geometry.groups == 1 and channels <= 4 and 1 < taps * channels <= _MOST_TERMS_FUSED:
        planes = [jnp.moveaxis(tap, -1, 0) for tap in shifted(x, tuple(window), geometry)]
        patches = written_out(jnp.stack(planes)).reshape(taps * channels, -1)
        return (patches @ dy.reshape(-1, filters)).reshape(filter_shape)
    if geometry.groups == 1 and taps > 1:
        return PLAIN.filter_gradient(x, dy, filter_shape, geometry)
    like = jax.ShapeDtypeStruct(filter_shape, dy.dtype)
    return jax.linear_transpose(lambda w: forward(x, w, geometry), like)(dy)[0]


TUNED = Convolver(forward, input_gradient, filter_gradient)

tune("convolver", lambda plain: TUNED, T=FLOAT)

"""Convolutions as matrix products and fused multiply-adds, which XLA runs well on a CPU."""

import math
from dataclasses import replace
from functools import reduce

import jax.numpy as jnp
import numpy as np
from jax import lax

from jtf.ops.cpu import groups, winograd
from jtf.ops.cpu.fusion import written_out
from jtf.ops.cpu.taps import LANES, padded, patch_matrix, shifted, unpadded
from jtf.ops.declare import Array, context
from jtf.ops.nn.convolver import PLAIN
from jtf.ops.nn.windows import Geometry, Shape

_MOST_TERMS_FUSED = 49
_MOST_TAPS_UNROLLED = 81
_MOST_POSITIONS_GATHERED = 200
_MOST_PRODUCTS = 1 << 20
_ROWS_OF_A_SLICE = 16
"""A larger batch is likely to be run in parts."""
_DEEPEST_WINDOW = 16
_WIDEST_FOLDED = 512


def forward(x: Array, w: Array, geometry: Geometry) -> Array:
    *window, channels, filters = w.shape
    taps, shape = math.prod(window), geometry.output_shape(x.shape, window, filters)
    if geometry.groups > 1:
        return groups.convolve(x, w, geometry)
    if is_volume(w.shape):
        images, flat = as_images(x, len(w), geometry)
        w = jnp.moveaxis(w, 0, 2).reshape(*window[1:], -1, filters)
        return forward(images, w, flat).reshape(shape)
    if taps * channels <= _MOST_TERMS_FUSED and filters >= LANES and channels <= 4:
        return _multiply_adds(x, w, geometry)
    if winograd.pays(x, w, geometry):
        return winograd.convolve(x, w, geometry)
    if taps == 1 or (taps <= 27 and math.prod(shape[:-1]) <= _MOST_POSITIONS_GATHERED):
        return (patch_matrix(x, tuple(window), geometry) @ w.reshape(-1, filters)).reshape(shape)
    if _has_columns_to_fold(shape, w.shape, geometry):
        return _with_columns_folded(x, w, geometry)[..., : shape[-2], :]
    is_few = (taps <= 9 and filters <= 4 * LANES) or filters <= LANES
    pays = filters < LANES or (is_few and stays_in_cache(x, taps * filters))
    if max(geometry.strides) == 1 and filters <= channels and taps <= _MOST_TAPS_UNROLLED and pays:
        return _products_then_shifts(x, w, geometry)
    return _by_xla(x, w, geometry)


def stays_in_cache(x: Array, count: int) -> bool:
    """Whether `count` values for each position are few enough to store and read again."""
    return min(len(x), _ROWS_OF_A_SLICE) * math.prod(x.shape[1:-1]) * count <= _MOST_PRODUCTS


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
    taps = enumerate(
        shifted(products.reshape(*x.shape[:-1], -1), tuple(window), unpadded(geometry))
    )
    return reduce(jnp.add, (tap[..., i * filters : (i + 1) * filters] for i, tap in taps))


def _has_columns_to_fold(shape: Shape, filter_shape: Shape, geometry: Geometry) -> bool:
    width, channels, filters = filter_shape[-3:]
    is_narrow = filters <= LANES // 2 and channels * geometry.strides[-1] <= LANES
    is_long = shape[-2] >= 4 * LANES and width * filters >= LANES and geometry.dilations[-1] == 1
    is_low = math.prod(filter_shape[:-3]) <= _DEEPEST_WINDOW and width <= _WIDEST_FOLDED
    return context().may_speculate and is_narrow and is_long and is_low


def _with_columns_folded(x: Array, w: Array, geometry: Geometry) -> Array:
    """With few filters, a block of neighbouring columns fills the lanes, by a banded filter."""
    *window, width, channels, filters = w.shape
    *strides, stride = geometry.strides
    block = (4 if width * filters >= 8 * LANES else 2) * LANES // filters
    count = -(-geometry.output_sizes(x.shape[1:-1], w.shape[:-2])[-1] // block)
    span, taps = block * stride, -(-(width + (block - 1) * stride) // (block * stride))
    places = np.arange(taps * span)[:, None] - np.arange(block) * stride
    is_under = ((places >= 0) & (places < width))[..., None, None]
    banded = jnp.where(is_under, w[..., places.clip(0, width - 1), :, :], 0).swapaxes(-2, -3)
    # The band's zeros would turn an infinity into NaN in the columns beside it.
    context().speculate(jnp.isfinite(x.sum()))
    *others, (left, _) = geometry.padding
    right = (count + taps - 1) * span - left - x.shape[-2]
    x = padded(x, replace(geometry, padding=(*others, (left, right))))
    blocks = x.reshape(*x.shape[:-2], -1, span * channels)
    runs = written_out(jnp.concatenate([blocks[..., i : i + count, :] for i in range(taps)], -1))
    y = _products_then_shifts(
        runs,
        banded.reshape(*window, 1, runs.shape[-1], -1),
        replace(unpadded(geometry), strides=(*strides, 1)),
    )
    return y.reshape(*y.shape[:-2], -1, filters)


def as_images(x: Array, depth: int, geometry: Geometry) -> tuple[Array, Geometry]:
    """A volume's planes as a batch of images, whose channels hold all the taps along its depth."""
    along_depth = Geometry(
        (geometry.strides[0], 1, 1), geometry.dilations, (geometry.padding[0], (0, 0), (0, 0))
    )
    planes = written_out(jnp.concatenate(list(shifted(x, (depth, 1, 1), along_depth)), -1))
    flat = Geometry(geometry.strides[1:], geometry.dilations[1:], geometry.padding[1:])
    return planes.reshape(-1, *planes.shape[2:]), flat


def is_volume(filter_shape: Shape) -> bool:
    """XLA has fast code only for two dimensions."""
    return len(filter_shape) == 5 and filter_shape[0] <= _DEEPEST_WINDOW


def _by_xla(x: Array, w: Array, geometry: Geometry) -> Array:
    """Steers clear of the two cases in which XLA's convolution is several times slower."""
    *window, channels, filters = w.shape
    if channels % 2 and LANES < filters <= 2 * LANES:
        # For few filters, it takes the channels in pairs.
        x = written_out(jnp.pad(x, [*[(0, 0)] * (x.ndim - 1), (0, 1)]))
        w = jnp.pad(w, [*[(0, 0)] * len(window), (0, 1), (0, 0)])
    sizes = x.shape[1:-1]
    if np.any(np.maximum(geometry.output_sizes(sizes, window), window) > sizes):
        x, geometry = padded(x, geometry), unpadded(geometry)
    return PLAIN.forward(x, w, geometry)

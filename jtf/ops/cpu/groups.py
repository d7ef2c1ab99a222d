"""Depthwise and grouped convolutions, for which XLA's own code is up to 100 times slower."""

import math
from collections.abc import Iterator
from dataclasses import replace

import jax.numpy as jnp
import numpy as np
from jax import lax

from jtf.ops.cpu.fusion import written_out
from jtf.ops.cpu.taps import LANES, moved, padded, patch_matrix, shifted, unpadded
from jtf.ops.declare import Array
from jtf.ops.nn.convolver import PLAIN
from jtf.ops.nn.windows import Geometry, Shape

_MOST_TAPS_A_PASS = 16
_MOST_GROUPS_UNROLLED = 32
_MOST_TERMS_UNROLLED = 256


def convolve(x: Array, w: Array, geometry: Geometry) -> Array:
    taps, channels = math.prod(w.shape[:-2]), w.shape[-2]
    if channels >= LANES and geometry.groups <= _MOST_GROUPS_UNROLLED and taps > 1:
        return _group_by_group(x, w, geometry)
    if taps > _MOST_TERMS_UNROLLED:
        return PLAIN.forward(x, w, geometry)
    if channels == 1:
        return _depthwise(x, w, geometry)
    if rotates(x.shape, w.shape):
        return _by_rotations(x, w, geometry)
    return by_groups(x, w, geometry)


def rotates(input_shape: Shape, filter_shape: Shape) -> bool:
    """Whether the groups are narrow enough to be run as depthwise passes."""
    *_, channels, filters = filter_shape
    is_small = channels < LANES and math.prod(filter_shape[:-1]) <= _MOST_TERMS_UNROLLED
    return is_small and filters == input_shape[-1]


def repeated(x: Array, filters: int) -> Array:
    """Each channel, once for every filter that reads it."""
    if filters == x.shape[-1]:
        return x
    copies = jnp.broadcast_to(x[..., None], (*x.shape, filters // x.shape[-1]))
    return copies.reshape(*x.shape[:-1], -1)


def rotations(x: Array, width: int) -> Iterator[tuple[Array, np.ndarray]]:
    """The channels turned within each group, and the place in its group that each came from."""
    places, last = np.arange(x.shape[-1]) % width, x.ndim - 1
    yield x, places
    for turn in range(1, width):
        ahead, behind = moved(x, turn, last), moved(x, turn - width, last)
        yield jnp.where(places + turn < width, ahead, behind), (places + turn) % width


def _depthwise(x: Array, w: Array, geometry: Geometry, total: Array = None) -> Array:
    weights, x = w.reshape(-1, w.shape[-1]), repeated(x, w.shape[-1])
    # A pass reads few enough rows of the image to keep them, and its weights, in the nearest cache.
    in_passes = len(weights) > _MOST_TAPS_A_PASS and w.shape[-3] >= 5
    for i, tap in enumerate(shifted(x, w.shape[:-2], geometry)):
        term = tap * lax.index_in_dim(weights, i, 0, False)
        if in_passes and i and i % w.shape[-3] == 0:
            total = written_out(total)
        total = term if total is None else total + term
    return total


def _by_rotations(x: Array, w: Array, geometry: Geometry) -> Array:
    """Turning the channels within each group puts every input under every filter once."""
    total = None
    for turned, sources in rotations(padded(x, geometry), w.shape[-2]):
        weights = w[..., sources, np.arange(len(sources))][..., None, :]
        total = written_out(_depthwise(turned, weights, unpadded(geometry), total))
    return total


def by_groups(x: Array, w: Array, geometry: Geometry) -> Array:
    """One product for all the groups at once."""
    groups, window = geometry.groups, w.shape[:-2]
    patches = patch_matrix(x, window, geometry).reshape(-1, math.prod(window), groups, w.shape[-2])
    weights = w.reshape(math.prod(window), w.shape[-2], groups, -1)
    rows = patches.transpose(2, 0, 1, 3).reshape(groups, len(patches), -1)
    products = rows @ weights.transpose(2, 0, 1, 3).reshape(groups, rows.shape[-1], -1)
    return products.swapaxes(0, 1).reshape(geometry.output_shape(x.shape, window, w.shape[-1]))


def _group_by_group(x: Array, w: Array, geometry: Geometry) -> Array:
    pairs = zip(jnp.split(x, geometry.groups, -1), jnp.split(w, geometry.groups, -1))
    alone = replace(geometry, groups=1)
    return written_out(jnp.concatenate([PLAIN.forward(*pair, alone) for pair in pairs], -1))

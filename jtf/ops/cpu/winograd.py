"""3x3 convolution by Winograd's method: m x m outputs from (m + 2)^2 products instead of 9 m^2."""

import math
from collections.abc import Sequence
from functools import cache, partial, reduce

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jtf.ops.cpu.fusion import written_out
from jtf.ops.declare import Array, context
from jtf.ops.nn.windows import Geometry

# Interpolation points, with infinity left implied. Those for 4 round far less than 1 and 2 do.
_POINTS = {2: (0, 1, -1), 4: (0, 0.625, -0.625, 1.5, -1.5)}
_FEWEST_CHANNELS = 32
_MOST_ELEMENTS = 1_700_000
"""In one image and its result. The transforms of more would be far from fitting in a cache."""
_FEWEST_TILES = 36
"""With fewer rows than this, a product's time goes on loading the larger filter."""


@cache
def _transforms(m: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The matrices for the input, the filter and the output, by Toom and Cook's construction."""
    points = _POINTS[m]

    def evaluations(width: int) -> np.ndarray:
        return np.vstack([np.vander(points, width, increasing=True), np.eye(width)[-1]])

    inputs = np.linalg.inv(evaluations(m + 2)).T
    inputs[np.abs(inputs) < 1e-12] = 0
    # Scaled so that each row ends in 1. The filter, which is transformed once, takes the factor.
    scales = np.array([row[row != 0][-1] for row in inputs])[:, None]
    return np.round(inputs / scales, 12), evaluations(3) * scales, evaluations(m).T


def _tile_size(x: Array, geometry: Geometry) -> int | None:
    sizes = geometry.output_sizes(x.shape[1:-1], (3, 3))
    tiles = {m: len(x) * math.prod(-(-size // m) for size in sizes) for m in (4, 2)}
    return next((m for m, count in tiles.items() if count >= _FEWEST_TILES), None)


def pays(x: Array, w: Array, geometry: Geometry) -> bool:
    return (
        context().may_speculate
        and w.shape[:-2] == (3, 3)
        and x.dtype == np.float32
        and {*geometry.strides, *geometry.dilations} == {1}
        and min(w.shape[2:]) >= _FEWEST_CHANNELS
        and math.prod(x.shape[1:-1]) * sum(w.shape[2:]) <= _MOST_ELEMENTS
        and _tile_size(x, geometry) is not None
    )


def _columns(matrix: np.ndarray) -> list[np.ndarray]:
    return list(matrix.T.astype(np.float32))


def _combined(columns: Sequence[Array], terms: Sequence[Array], axis: int) -> Array:
    """A row's sum of the terms at each place along a new axis.

    One formula for all the rows, zeros included, runs as fast as one for each and compiles faster.
    """
    shape = (*terms[0].shape[:axis], len(columns[0]), *terms[0].shape[axis:])
    others = [i for i in range(len(shape)) if i != axis]
    products = (
        lax.mul(lax.broadcast_in_dim(x, shape, others), lax.broadcast_in_dim(c, shape, [axis]))
        for x, c in zip(terms, columns)
    )
    return reduce(lax.add, products)


def _windows(x: Array, axis: int, m: int) -> list[Array]:
    """The first element of every tile along an axis, then the second, and so on."""
    reach = x.shape[axis] - m - 1
    return [lax.slice_in_dim(x, i, i + reach, m, axis) for i in range(m + 2)]


# Networks repeat their shapes, and `jit` lets each be traced and lowered once. The coefficients are
# arguments, because a call with constants of its own cannot be cut into slices.
@partial(jax.jit, static_argnums=2)
def _into_tiles(x: Array, of_input: Sequence[Array], edges: tuple[tuple[int, int], ...]) -> Array:
    """Each stage is written out, since the next one reads it several times."""
    m = len(of_input) - 2
    x = written_out(jnp.pad(x, edges))
    x = written_out(_combined(of_input, _windows(x, 1, m), 2))
    return written_out(_combined(of_input, _windows(jnp.moveaxis(x, 2, 0), 3, m), 0))


@jax.jit
def _from_tiles(y: Array, of_output: Sequence[Array]) -> Array:
    y = written_out(_combined(of_output, list(y), 4))
    return _combined(of_output, list(y), 2)


def convolve(x: Array, w: Array, geometry: Geometry) -> Array:
    m = _tile_size(x, geometry)
    assert m
    of_input, of_filter, of_output = _transforms(m)
    (height, width), n = geometry.output_sizes(x.shape[1:-1], (3, 3)), m + 2
    rows, columns = -(-height // m), -(-width // m)
    (top, bottom), (left, right) = geometry.padding
    edges = (0, 0), (top, bottom + rows * m - height), (left, right + columns * m - width), (0, 0)
    x = _into_tiles(x, _columns(of_input), edges)
    both = np.einsum("ai,bj->baij", of_filter, of_filter).reshape(n * n, 9).astype(np.float32)
    filters = (both @ w.reshape(9, -1)).reshape(n * n, *w.shape[2:])
    products = x.reshape(n * n, -1, x.shape[-1]) @ filters
    # An infinity or NaN spreads over its whole tile, so any one of the products shows it.
    context().speculate(jnp.isfinite(products[n + 1].sum()))
    y = _from_tiles(products.reshape(n, n, -1, rows, columns, w.shape[-1]), _columns(of_output))
    return y.reshape(-1, rows * m, columns * m, w.shape[-1])[:, :height, :width]

"""Uniform and normal samples from a Philox state."""

import math

import ml_dtypes
import numpy as np

from jtf.ops.common import require_scalar
from jtf.ops.cpu.fusion import written_out
from jtf.ops.declare import Array, DType, check, context, dt, xp
from jtf.ops.random.loops import until_done
from jtf.ops.random.philox import (
    Words,
    blocks,
    first_blocks,
    first_words,
    interleaved,
    unit_double,
    unit_float,
    whole,
)

Shape = tuple[int, ...]
_TRUNCATION = 2
_BLOCKS_PER_TRUNCATED_OUTPUT = 64


def per_block(dtype: DType) -> int:
    return 2 if dtype.size == 8 else 4


def uniforms_of(words: Words, dtype: DType) -> list[Array]:
    """The values in [0, 1) that each block gives."""
    if dtype is dt.float64:
        return [unit_double(*words[:2]), unit_double(*words[2:])]
    bits = ml_dtypes.finfo(dtype.numpy).nmant
    return [unit_float(word, bits).astype(dtype.numpy) for word in words]


def normals_of(words: Words, dtype: DType) -> list[Array]:
    """The Box-Muller normals that each block gives, in float32 or float64."""
    uniforms = uniforms_of(words, dtype if dtype is dt.float64 else dt.float32)
    normals = []
    for u, v in zip(uniforms[::2], uniforms[1::2]):
        radius = xp.sqrt(-2 * xp.log(xp.maximum(u, 1e-7)))
        angle = (v.astype(np.float64) * (2 * math.pi)).astype(v.dtype)
        normals += [xp.sin(angle) * radius, xp.cos(angle) * radius]
    return normals


def uniform(state: Array, shape: Shape, dtype: DType) -> Array:
    count = math.prod(shape)
    words = first_blocks(state, count, per_block(dtype))
    return interleaved(uniforms_of(words, dtype), count).reshape(shape)


def normal(state: Array, shape: Shape, dtype: DType) -> Array:
    count = math.prod(shape)
    words = first_blocks(state, count, per_block(dtype))
    return interleaved(normals_of(words, dtype), count).astype(dtype.numpy).reshape(shape)


def truncated_normal(state: Array, shape: Shape, dtype: DType) -> Array:
    """Each block-sized group of outputs keeps the first normals within 2 of its own sub-stream."""
    count, width = math.prod(shape), per_block(dtype)
    groups = -(-count // width)

    def fill(position: Array, filled: Array, values: Array) -> tuple[Array, list[Array]]:
        candidates = normals_of(blocks(state, position), dtype)
        if context().tracing:
            # XLA would draw them again for each of the results.
            table = interleaved(candidates, groups * width).reshape(groups, width)
            candidates = list(written_out(table).T)
        for candidate in candidates:
            values = xp.where(filled[:, None] == xp.arange(width), candidate[:, None], values)
            filled = filled + (abs(candidate) < _TRUNCATION)
        return filled >= width, [position + 1, filled, values]

    starts = xp.arange(groups, dtype=np.int64) * (width * _BLOCKS_PER_TRUNCATED_OUTPUT)
    empty = xp.zeros((groups, width), np.float64 if dtype is dt.float64 else np.float32)
    *_, values = until_done(fill, (), (starts, xp.zeros(groups, np.int32), empty))
    return values.reshape(-1)[:count].astype(dtype.numpy).reshape(shape)


def full_int(state: Array, shape: Shape, dtype: DType) -> Array:
    count = math.prod(shape)
    if dtype.size == 4:
        return first_words(state, count).astype(dtype.numpy).reshape(shape)
    a, b, c, d = first_blocks(state, count, 2)
    return interleaved([whole(a, b), whole(c, d)], count).astype(dtype.numpy).reshape(shape)


def check_bounds(shape: Shape, low: Array, high: Array) -> None:
    require_scalar(low, "minval")
    require_scalar(high, "maxval")
    if 0 not in shape:
        check(low < high, "Need minval < maxval, got {} >= {}", low, high)


def uniform_int(state: Array, shape: Shape, low: Array, high: Array) -> Array:
    check_bounds(shape, low, high)
    unsigned = dt.uint64 if low.dtype.itemsize == 8 else dt.uint32
    start = low.astype(unsigned.numpy)
    span = xp.subtract(high.astype(unsigned.numpy), start)
    return xp.add(start, full_int(state, shape, unsigned) % span).astype(low.dtype)

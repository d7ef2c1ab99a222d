"""Max pooling that also says where each maximum was."""

import math
from collections.abc import Sequence

import jax.numpy as jnp

from jtf.ops.backprop import attrs_of
from jtf.ops.common import check_indices, require_rank, require_shape, widened
from jtf.ops.declare import (
    INDEX,
    REAL,
    Applied,
    Array,
    DType,
    Gradients,
    Operand,
    dt,
    gradient,
    op,
    raw,
)
from jtf.ops.nn.pooler import PLAIN, at_taps, pick, winning_taps
from jtf.ops.nn.pooling import Pooling
from jtf.ops.nn.windows import Geometry, Layout, Padding, Shape, tap_sources


def _plan(
    x: Array, ksize: Sequence[int], strides: Sequence[int], padding: str
) -> tuple[Shape, Geometry, Shape]:
    require_rank(x, 4, "input")
    if tuple(ksize) == tuple(strides) == (1, 1, 1, *ksize[-1:]):
        # TensorFlow accepts a window across the channels here, but leaves them unpooled.
        ksize = strides = (1, 1, 1, 1)
    return Pooling(PLAIN, Layout(4), ksize, strides, padding).plan(x.shape)


def _image_starts(x: Array) -> Array:
    return jnp.arange(len(x), dtype=jnp.int64).reshape(-1, 1, 1, 1) * math.prod(x.shape[1:])


def _flat_indices(x: Array, argmax: Array, include_batch: bool) -> Array:
    check_indices(argmax, x.size if include_batch else math.prod(x.shape[1:]), "argmax")
    return argmax if include_batch else argmax + _image_starts(x)


@op(
    "MaxPoolWithArgmax(input: T) -> output: T, argmax: Targmax",
    T=REAL,
    Targmax=INDEX.default(dt.int64),
)
def max_pool_with_argmax(
    x: Array,
    *,
    ksize: Sequence[int],
    strides: Sequence[int],
    padding: Padding,
    include_batch_in_index: bool = False,
    Targmax: DType,
) -> tuple[Array, Array]:
    """Each window's first maximum, and its index in the flattened image or batch."""
    window, geometry, shape = _plan(x, ksize, strides, padding)
    if 0 in shape:
        return jnp.zeros(shape, x.dtype), jnp.zeros(shape, Targmax.numpy)
    taps = winning_taps(x, window, geometry)
    places = pick(tap_sources(x.shape[1:-1], window, geometry), taps).astype(jnp.int64)
    indices = places * x.shape[-1] + jnp.arange(x.shape[-1])
    if include_batch_in_index:
        indices += _image_starts(x)
    return at_taps(x, taps, window, geometry), indices.astype(Targmax.numpy)


_SEEN = "(input: T, grad: T, argmax: Targmax) -> output: T"


@op(f"MaxPoolGradWithArgmax{_SEEN}", fixed={"transposed": False}, T=REAL, Targmax=INDEX)
@op(f"MaxPoolGradGradWithArgmax{_SEEN}", fixed={"transposed": True}, T=REAL, Targmax=INDEX)
def max_pool_grad_with_argmax(
    x: Array,
    grad: Array,
    argmax: Array,
    *,
    ksize: Sequence[int],
    strides: Sequence[int],
    padding: Padding,
    include_batch_in_index: bool = False,
    transposed: bool,
) -> Array:
    """Adds `grad` at the maxima or, for the second gradient, reads it there."""
    shape = _plan(x, ksize, strides, padding)[2]
    require_shape(argmax, shape, "argmax")
    require_shape(grad, x.shape if transposed else shape, "grad")
    indices = _flat_indices(x, argmax, include_batch_in_index)
    if transposed:
        return grad.reshape(-1)[indices]
    totals = widened(jnp.zeros(x.size, x.dtype)).at[indices].add(widened(grad))
    return totals.reshape(x.shape).astype(x.dtype)


@gradient("MaxPoolWithArgmax")
def max_pool_with_argmax_gradient(applied: Applied, grad: Operand, _: Operand) -> Gradients:
    names = ("ksize", "strides", "padding", "include_batch_in_index")
    attrs = attrs_of(applied, *names)
    return [raw.MaxPoolGradWithArgmax(applied.inputs[0], grad, applied.outputs[1], **attrs)]

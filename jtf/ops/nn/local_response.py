"""Local response normalisation: each channel is divided by the energy of its neighbours."""

import numpy as np
from jax import lax

from jtf.ops.backprop import attrs_of
from jtf.ops.common import require_rank, require_shape, widened
from jtf.ops.declare import (
    HALF,
    Applied,
    Array,
    Gradients,
    Operand,
    dt,
    gradient,
    op,
    raw,
    require,
    types,
)

_TYPES = (HALF | types(dt.float32)).default(dt.float32)


def _neighbour_sums(x: Array, radius: int) -> Array:
    require_rank(x, 4, "the input")
    require(radius >= 0, f"depth_radius must not be negative, but is {radius}")
    radius, channels = min(radius, x.shape[3]), x.shape[3]
    padded = lax.pad(x, np.zeros((), x.dtype), [(0, 0, 0)] * 3 + [(radius, radius, 0)])
    return sum(padded[..., start : start + channels] for start in range(2 * radius + 1))


def _inverse_power(x: Array, beta: float) -> Array:
    # Square roots serve the usual exponents several times faster than `pow`.
    if beta == 0.5:
        return lax.rsqrt(x)
    return lax.rsqrt(x * lax.sqrt(x)) if beta == 0.75 else x**-beta


@op("LRN(input: T) -> output: T", T=_TYPES)
def lrn(
    x: Array, *, depth_radius: int = 5, bias: float = 1.0, alpha: float = 1.0, beta: float = 0.5
) -> Array:
    wide = widened(x)
    energy = bias + alpha * _neighbour_sums(wide * wide, depth_radius)
    return (wide * _inverse_power(energy, beta)).astype(x.dtype)


@op("LRNGrad(input_grads: T, input_image: T, output_image: T) -> output: T", T=_TYPES)
def lrn_grad(
    dy: Array,
    x: Array,
    y: Array,
    *,
    depth_radius: int = 5,
    bias: float = 1.0,
    alpha: float = 1.0,
    beta: float = 0.5,
) -> Array:
    require_shape(x, dy.shape, "input_image")
    require_shape(y, dy.shape, "output_image")
    dtype, dy, x, y = x.dtype, widened(dy), widened(x), widened(y)
    energy = bias + alpha * _neighbour_sums(x * x, depth_radius)
    through_energy = -2 * alpha * beta * x * _neighbour_sums(dy * y / energy, depth_radius)
    return (dy * _inverse_power(energy, beta) + through_energy).astype(dtype)


@gradient("LRN")
def lrn_gradient(applied: Applied, grad: Operand) -> Gradients:
    attrs = attrs_of(applied, "depth_radius", "bias", "alpha", "beta")
    return [raw.LRNGrad(grad, applied.inputs[0], applied.outputs[0], **attrs)]

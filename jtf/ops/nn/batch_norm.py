"""Batch normalisation."""

import math
from typing import Any, Literal

import jax
import numpy as np

from jtf.ops.backprop import attrs_of
from jtf.ops.common import require_rank, widened
from jtf.ops.declare import (
    FLOAT,
    HALF,
    NUMERIC,
    PORTABLE,
    Applied,
    Array,
    Gradients,
    Operand,
    context,
    dt,
    gradient,
    op,
    raw,
    require,
    types,
    xp,
)
from jtf.ops.derivatives import held
from jtf.ops.nn.bias import along_channels, channel_axis, other_axes
from jtf.ops.nn.windows import only_format_2d

_Format = Literal["NHWC", "NCHW", "NDHWC", "NCDHW"]
_FLOAT32 = types(dt.float32)
_NOTHING = np.zeros(0, np.float32)


def normalise(
    x: Array, axis: int, scale: Array, offset: Array, mean: Array, variance: Array, epsilon: float
) -> Array:
    """Normalises with given statistics: per-channel arithmetic first, then one multiply-add."""
    named = {"scale": scale, "offset": offset, "mean": mean, "variance": variance}
    scale, offset, mean, variance = (
        widened(along_channels(vector, x, axis, name)) for name, vector in named.items()
    )
    factor = scale / xp.sqrt(variance + epsilon)
    return (widened(x) * factor + (offset - mean * factor)).astype(x.dtype)


def _image_channel_axis(x: Array, data_format: str) -> int:
    require(x.ndim in (4, 5), f"x must have rank 4 or 5, but has shape {list(x.shape)}")
    return channel_axis(x, data_format)


def _channel_mean(x: Array, axis: int) -> Array:
    axes = other_axes(x, axis)
    # NumPy adds rows one after another, which float32 is too narrow for.
    total = x.sum(axes) if context().tracing else x.sum(axes, np.float64).astype(x.dtype)
    return total / math.prod(x.shape[other] for other in axes)


def fused_batch_norm(
    x: Array,
    scale: Array,
    offset: Array,
    mean: Array,
    variance: Array,
    *,
    epsilon: float = 0.0001,
    exponential_avg_factor: float = 1.0,
    data_format: _Format = "NHWC",
    is_training: bool = True,
    output_count: int,
) -> tuple[Array, ...]:
    """Normalises each channel. Also gives the new running statistics, and those that it used."""
    axis = _image_channel_axis(x, data_format)
    require_rank(mean, 1, "mean")
    require_rank(variance, 1, "variance")
    mean, variance = held(mean), held(variance)
    if is_training:
        y, used = _normalise_by_batch(x, axis, scale, offset, epsilon)
        count = x.size // max(x.shape[axis], 1)
        running = [used[0], used[1] * (count / max(count - 1, 1))]
        if exponential_avg_factor != 1:
            for index, (name, old) in enumerate({"mean": mean, "variance": variance}.items()):
                old = widened(along_channels(old, x, axis, name)).reshape(-1)
                new = exponential_avg_factor * running[index]
                running[index] = (1 - exponential_avg_factor) * old + new
    else:
        y = normalise(x, axis, scale, offset, mean, variance, epsilon)
        running = used = [mean, variance]
    if x.size == 0:
        running, used = [xp.full_like(scale, np.nan)] * 2, [xp.zeros_like(scale)] * 2
    statistics = (each.astype(scale.dtype) for each in (*running, *used, _NOTHING))
    return (y, *statistics)[:output_count]


def _normalise_by_batch(
    x: Array, axis: int, scale: Array, offset: Array, epsilon: float
) -> tuple[Array, list[Array]]:
    mean = _channel_mean(widened(x), axis)
    centred = widened(x) - along_channels(mean, x, axis, "mean")
    variance = _channel_mean(xp.square(centred), axis)
    y = normalise(centred, axis, scale, offset, xp.zeros_like(mean), variance, epsilon)
    return y.astype(x.dtype), [held(mean), held(variance)]


@jax.custom_jvp
def _statistics_of(x: Array, mean: Array, variance: Array) -> tuple[Array, Array]:
    """Saved statistics, differentiated as the functions of `x` that they are."""
    return mean, variance


@_statistics_of.defjvp
def _statistics_jvp(primals: Any, tangents: Any) -> Any:
    (x, mean, variance), dx = primals, tangents[0]
    mean, variance = _statistics_of(x, mean, variance)
    axes = other_axes(x, x.ndim - mean.ndim)
    moved = dx.mean(axes), 2 * ((x - mean) * dx).mean(axes)
    return (mean, variance), tuple(each.reshape(mean.shape) for each in moved)


def fused_batch_norm_grad(
    dy: Array,
    x: Array,
    scale: Array,
    mean: Array,
    variance: Array,
    *unused_reserve: Array,
    epsilon: float = 0.0001,
    data_format: _Format = "NHWC",
    is_training: bool = True,
) -> tuple[Array, ...]:
    """The gradients for x, scale and offset, from the statistics that the forward op used."""
    axis = _image_channel_axis(x, data_format)
    require(dy.shape == x.shape, f"y_backprop has shape {list(dy.shape)} and x {list(x.shape)}")
    dtype, dy, x = x.dtype, widened(dy), widened(x)
    scale = along_channels(scale, x, axis, "scale")
    mean = held(along_channels(mean, x, axis, "reserve_space_1"))
    variance = held(along_channels(variance, x, axis, "reserve_space_2"))
    if x.size == 0:
        zeros = xp.zeros(x.shape[axis], scale.dtype)
        return xp.zeros(x.shape, dtype), zeros, zeros, _NOTHING, _NOTHING
    if is_training and context().tracing:
        mean, variance = _statistics_of(x, mean, variance)
    inverse, centred = 1 / xp.sqrt(variance + epsilon), x - mean
    shift = _channel_mean(dy, axis).reshape(mean.shape)
    stretch = _channel_mean(dy * centred, axis).reshape(mean.shape) * inverse
    if is_training:
        dy = dy - shift - centred * (stretch * inverse)
    count = x.size // x.shape[axis]
    to_scale, to_offset = (stretch * count).reshape(-1), (shift * count).reshape(-1)
    return (dy * (scale * inverse)).astype(dtype), to_scale, to_offset, _NOTHING, _NOTHING


def _declare(version: str, statistic: str, **declared: Any) -> None:
    def typed(names: str) -> str:
        return ", ".join(f"{name}: {statistic}" for name in names.split())

    reserves = [f"reserve_space_{number}" for number in range(1, 6)]
    count, forward, backward = 3, fused_batch_norm, fused_batch_norm_grad
    if version != "V3":
        count, forward, backward = 2, only_format_2d(forward), only_format_2d(backward)
    saved, spare = " ".join(reserves[:count]), " ".join(reserves[count : count + 2])
    op(
        f"FusedBatchNorm{version}(x: T, {typed('scale offset mean variance')})"
        f" -> y: T, {typed(f'batch_mean batch_variance {saved}')}",
        runs=PORTABLE,
        fixed={"output_count": 3 + count},
        **declared,
    )(forward)
    op(
        f"FusedBatchNormGrad{version}(y_backprop: T, x: T, scale: {'float32' if version else 'T'},"
        f" {typed(saved)}) -> x_backprop: T, {typed(f'scale_backprop offset_backprop {spare}')}",
        runs=PORTABLE,
        **(declared | {"U": _FLOAT32} if version else declared),
    )(backward)


_declare("", "T", T=_FLOAT32)
_declare("V2", "U", T=HALF | _FLOAT32, U=_FLOAT32)
_declare("V3", "U", T=HALF | _FLOAT32, U=types(dt.bfloat16, dt.float32))


@gradient("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
def fused_batch_norm_gradient(applied: Applied, grad: Operand, *_: Operand) -> Gradients:
    x, scale, _, mean, variance = applied.inputs
    attrs = attrs_of(applied, "epsilon", "data_format", "is_training")
    used = applied.outputs[3:5] if attrs["is_training"] else (mean, variance)
    backward = getattr(raw, applied.op.replace("Norm", "NormGrad"))
    return *backward(grad, x, scale, *used, *applied.outputs[5:], **attrs)[:3], None, None


@op(
    "BatchNormWithGlobalNormalization(t: T, m: T, v: T, beta: T, gamma: T) -> result: T",
    runs=PORTABLE,
    kernel_types={"T": FLOAT},
    T=NUMERIC,
)
def global_norm(
    x: Array,
    mean: Array,
    variance: Array,
    offset: Array,
    scale: Array,
    *,
    variance_epsilon: float,
    scale_after_normalization: bool,
) -> Array:
    """The form of batch normalisation in graphs from before TensorFlow 0.8."""
    require_rank(x, 4, "t")
    scale = scale if scale_after_normalization else xp.ones_like(scale)
    return normalise(x, 3, scale, offset, mean, variance, variance_epsilon)


@op(
    "BatchNormWithGlobalNormalizationGrad(t: T, m: T, v: T, gamma: T, backprop: T)"
    " -> dx: T, dm: T, dv: T, db: T, dg: T",
    kernel_types={"T": FLOAT},
    T=NUMERIC,
)
def global_norm_grad(
    x: Array,
    mean: Array,
    variance: Array,
    scale: Array,
    grad: Array,
    *,
    variance_epsilon: float,
    scale_after_normalization: bool,
) -> tuple[Array, ...]:
    def forward(*inputs: Array) -> Array:
        return global_norm(
            *inputs,
            variance_epsilon=variance_epsilon,
            scale_after_normalization=scale_after_normalization,
        )

    return jax.vjp(forward, x, mean, variance, xp.zeros_like(mean), scale)[1](grad)


@gradient("BatchNormWithGlobalNormalization")
def global_norm_gradient(applied: Applied, grad: Operand) -> Gradients:
    x, mean, variance, _, scale = applied.inputs
    attrs = attrs_of(applied, "variance_epsilon", "scale_after_normalization")
    return raw.BatchNormWithGlobalNormalizationGrad(x, mean, variance, scale, grad, **attrs)

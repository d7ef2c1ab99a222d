"""Colour spaces, and adjustments of hue, saturation and contrast."""

from typing import Any

import numpy as np

from jtf.core.errors import FailedPreconditionError
from jtf.ops.common import require_rank, widened
from jtf.ops.declare import (
    FLOAT,
    PORTABLE,
    Applied,
    Array,
    Gradients,
    Operand,
    dt,
    gradient,
    no_gradient,
    op,
    raw,
    require,
    xp,
)
from jtf.ops.derivatives import held
from jtf.ops.image.common import HALF_OR_SINGLE

_SPATIAL = (-3, -2)


def _channels(images: Array, least_rank: int) -> tuple[Array, Array, Array]:
    require(
        images.ndim >= least_rank and images.shape[-1] == 3,
        f"images {list(images.shape)} must have 3 channels and rank {least_rank} or more",
    )
    wide = widened(images)
    return wide[..., 0], wide[..., 1], wide[..., 2]


def _space_channels(images: Array) -> tuple[Array, Array, Array]:
    """The conversions between spaces raise another class than the adjustments do."""
    if images.ndim and images.shape[-1] != 3:
        raise FailedPreconditionError.because(
            f"images {list(images.shape)} must have 3 channels", "put the channels last"
        )
    return _channels(images, 1)


def _extremes(red: Any, green: Any, blue: Any) -> tuple[list[Any], list[Any]]:
    """Which channel is the largest and which the smallest, with ties broken as gradients need."""
    largest = [
        (red >= green) & (red >= blue),
        (green > red) & (green >= blue),
        (blue > red) & (blue > green),
    ]
    smallest = [
        (red < green) & (red < blue),
        (green <= red) & (green < blue),
        (blue <= red) & (blue <= green),
    ]
    return largest, smallest


def _hue_and_range(red: Array, green: Array, blue: Array) -> tuple[Array, Array, Array]:
    """The hue in sixths of a turn, from -1 to 5, and the smallest and largest channel."""

    def choose(flags: list[Array], *options: Array) -> Array:
        return xp.where(flags[0], options[0], xp.where(flags[1], options[1], options[2]))

    largest, smallest = _extremes(red, green, blue)
    low, high = choose(smallest, red, green, blue), choose(largest, red, green, blue)
    spread = xp.where(high > low, high - low, 1)
    turns = (green - blue) / spread, (blue - red) / spread + 2, (red - green) / spread + 4
    return xp.where(high > low, choose(largest, *turns), 0), low, high


def _pure_color(sixths: Array) -> list[Array]:
    ramps = xp.abs(sixths - 3) - 1, 2 - xp.abs(sixths - 2), 2 - xp.abs(sixths - 4)
    return [xp.clip(ramp, 0, 1) for ramp in ramps]


def _saturation(low: Array, high: Array) -> Array:
    return xp.where(high > 0, (high - low) / xp.where(high > 0, high, 1), 0)


@op("RGBToHSV(images: T) -> output: T", runs=PORTABLE, T=FLOAT.default(dt.float32))
def rgb_to_hsv(images: Array) -> Array:
    sixths, low, high = _hue_and_range(*_space_channels(images))
    # TensorFlow's gradient passes only through channels that are positive.
    sixths, low = xp.where(high > 0, sixths, held(sixths)), xp.where(low > 0, low, held(low))
    hue = xp.where(sixths < 0, sixths / 6 + 1, sixths / 6)
    return xp.stack([hue, _saturation(low, high), high], -1).astype(images.dtype)


@op("HSVToRGB(images: T) -> output: T", runs=PORTABLE, T=FLOAT.default(dt.float32))
def hsv_to_rgb(images: Array) -> Array:
    hue, saturation, value = _space_channels(held(images))
    channels = [(1 - saturation + saturation * pure) * value for pure in _pure_color(hue * 6)]
    return xp.stack(channels, -1).astype(images.dtype)


@op("AdjustHue(images: T, delta: float32) -> output: T", runs=PORTABLE, T=HALF_OR_SINGLE)
def adjust_hue(images: Array, delta: Array) -> Array:
    require_rank(delta, 0, "delta")
    sixths, low, high = _hue_and_range(*_channels(images, 3))
    sixths = sixths + delta * 6
    colors = _pure_color(sixths - 6 * xp.floor(sixths / 6))
    return xp.stack([low + (high - low) * pure for pure in colors], -1).astype(images.dtype)


@op("AdjustSaturation(images: T, scale: float32) -> output: T", runs=PORTABLE, T=HALF_OR_SINGLE)
def adjust_saturation(images: Array, scale: Array) -> Array:
    require_rank(scale, 0, "scale")
    channels = _channels(images, 3)
    _, low, high = _hue_and_range(*channels)
    spread = xp.clip(_saturation(low, high) * scale, 0, 1) * high
    stretch = spread / xp.where(high > low, high - low, 1)
    return xp.stack([high - (high - c) * stretch for c in channels], -1).astype(images.dtype)


@op(
    "AdjustContrastv2(images: T, contrast_factor: float32) -> output: T",
    runs=PORTABLE,
    T=HALF_OR_SINGLE,
)
def adjust_contrast(images: Array, factor: Array) -> Array:
    require(images.ndim >= 3, f"images must have rank 3 or more, not shape {list(images.shape)}")
    require_rank(factor, 0, "contrast_factor")
    if images.size == 0:
        return images
    wide = widened(images)
    # One axis at a time keeps NumPy's running sums short.
    mean = xp.mean(xp.mean(wide, -3, keepdims=True), -2, keepdims=True)
    return ((wide - mean) * factor + mean).astype(images.dtype)


@gradient("AdjustContrastv2")
def adjust_contrast_gradient(applied: Applied, grad: Operand) -> Gradients:
    images, factor = applied.inputs
    deviation = images - raw.Mean(images, np.array(_SPATIAL, np.int32), keep_dims=True)
    products = raw.Cast(grad, DstT=dt.float32) * raw.Cast(deviation, DstT=dt.float32)
    return [raw.AdjustContrastv2(grad, factor), raw.Sum(raw.Reshape(products, [-1]), 0)]


@gradient("RGBToHSV")
def rgb_to_hsv_gradient(applied: Applied, grad: Operand) -> Gradients:
    red, green, blue = channels = raw.Unpack(applied.inputs[0], num=3, axis=-1)
    to_hue, to_saturation, to_value = raw.Unpack(grad, num=3, axis=-1)

    def ones_where(flag: Operand) -> Operand:
        return raw.Cast(flag, DstT=grad.dtype)

    low, high = raw.Min(applied.inputs[0], -1), raw.Max(applied.inputs[0], -1)
    per_turn = raw.DivNoNan(to_hue * ones_where(high > 0), 6 * raw.Square(high - low))
    per_value = raw.DivNoNan(to_saturation, high)
    to_high = to_value + ones_where(high > 0) * raw.DivNoNan(per_value * low, high)
    to_low = -ones_where(low > 0) * per_value
    turns = blue - green, red - blue, green - red
    parts = [
        per_turn * turn + ones_where(is_high) * to_high + ones_where(is_low) * to_low
        for turn, is_high, is_low in zip(turns, *_extremes(*channels))
    ]
    return [raw.Pack(parts, axis=-1)]


no_gradient("HSVToRGB")

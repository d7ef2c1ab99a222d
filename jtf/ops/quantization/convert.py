"""Conversion between floats and the quantized integer types."""

from typing import Literal

import numpy as np

from jtf.core.errors import UnimplementedError
from jtf.ops.declare import (
    PORTABLE,
    QUANTIZED,
    Array,
    DType,
    check,
    dt,
    op,
    require,
    types,
    xp,
)
from jtf.ops.exact import quotient, round_half_away, rounded
from jtf.ops.quantization.ranges import aligned, largest_scale

Mode = Literal["MIN_COMBINED", "MIN_FIRST", "SCALED"]

_RANGE = "min_range: float32, max_range: float32"
_f32 = np.float32


def _range(values: Array, low: Array, high: Array, axis: int, mode: Mode) -> tuple[Array, Array]:
    low, high = aligned(low, values, axis, "min_range"), aligned(high, values, axis, "max_range")
    if mode == "MIN_FIRST" and low.size != 1:
        raise UnimplementedError.because(
            "mode MIN_FIRST takes a single range", "leave axis at -1, or choose another mode"
        )
    return low, high


def _span(T: DType) -> np.float64:
    return np.float64(T.max) - np.float64(T.min)


def _half_span(T: DType) -> np.float32:
    return _f32(-T.min)


def _saturated(levels: Array, T: DType) -> Array:
    # The largest int32 is not a float32, and would round up and out of range.
    largest = min(_f32(T.max), np.nextafter(_f32(2**31), _f32(0)))
    return xp.clip(levels, _f32(T.min), largest).astype(T.numpy)


@op(
    f"QuantizeV2(input: float32, {_RANGE}) -> output: T, output_min: float32, output_max: float32",
    runs=PORTABLE,
    T=QUANTIZED,
    kernel_types={"T": QUANTIZED},
)
def quantize(
    x: Array,
    min_range: Array,
    max_range: Array,
    *,
    T: DType,
    mode: Mode = "MIN_COMBINED",
    round_mode: Literal["HALF_AWAY_FROM_ZERO", "HALF_TO_EVEN"] = "HALF_AWAY_FROM_ZERO",
    narrow_range: bool = False,
    axis: int = -1,
    ensure_minimum_range: float = 0.01,
) -> tuple[Array, Array, Array]:
    to_even = round_mode == "HALF_TO_EVEN"
    require(mode == "SCALED" or not to_even, f"HALF_TO_EVEN needs mode SCALED, not {mode}")
    low, high = _range(x, min_range, max_range, axis, mode)
    check(~(high < low), "max_range {} is below min_range {}", high, low)
    magnitude = xp.maximum(xp.maximum(xp.abs(low), xp.abs(high)), 1)
    low = xp.minimum(low, 0)
    high = xp.maximum(xp.maximum(high, low + rounded(magnitude * _f32(ensure_minimum_range))), 0)

    if mode == "SCALED":
        first, last, limit = _f32(T.min + narrow_range), _f32(T.max), dt.float32.max
        scale = xp.minimum(largest_scale(first, low, limit), largest_scale(last, high, limit))
        low, high = first / scale, last / scale
        # An empty range has the largest scale, and NumPy would keep the subnormal that it gives.
        low = xp.where(xp.abs(low) < np.finfo(_f32).tiny, _f32(0), low)
        levels = (xp.rint if to_even else round_half_away)(rounded(xp.clip(x, low, high) * scale))
    else:
        scale = (_span(T) / (high - low).astype(np.float64)).astype(_f32)
        if mode == "MIN_FIRST":
            scale = xp.where(high == low, _f32(0), scale)
            origin = round_half_away(rounded(low * scale)) - _f32(T.min)
            levels = round_half_away(rounded(x * scale)) - origin
        else:
            steps = rounded((xp.clip(x, low, high) - low) * scale)
            levels = round_half_away(steps - _half_span(T)) if T.min else steps + 0.5
    shape = () if low.size == 1 else min_range.shape
    return _saturated(levels, T), low.reshape(shape), high.reshape(shape)


@op(
    f"Dequantize(input: T, {_RANGE}) -> output: dtype",
    runs=PORTABLE,
    T=QUANTIZED,
    kernel_types={"T": QUANTIZED},
    dtype=types(dt.bfloat16, dt.float32).default(dt.float32),
)
def dequantize(
    x: Array,
    min_range: Array,
    max_range: Array,
    *,
    T: DType,
    dtype: DType,
    mode: Mode = "MIN_COMBINED",
    narrow_range: bool = False,
    axis: int = -1,
) -> Array:
    require(dtype is dt.float32 or mode != "MIN_FIRST", "mode MIN_FIRST gives only float32")
    low, high = _range(x, min_range, max_range, axis, mode)
    levels = x.astype(_f32)
    if mode == "SCALED":
        step = quotient(high, _f32(T.max))
        if T.min:
            step = xp.maximum(step, quotient(low, _f32(T.min + narrow_range)))
        return (levels * step).astype(dtype.numpy)
    step = quotient(high - low, _f32(_span(T)))
    if mode == "MIN_COMBINED":
        return (rounded((levels + _half_span(T)) * step) + low).astype(dtype.numpy)
    origin = xp.where(high == low, low, rounded(round_half_away(low / step) * step))
    return origin + _half_span(T) * step + rounded(levels * step)

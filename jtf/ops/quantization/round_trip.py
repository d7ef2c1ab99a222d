"""QuantizeAndDequantize: floats rounded to the levels of a symmetric integer type."""

from typing import Any, Literal

import numpy as np

from jtf.ops.backprop import for_first
from jtf.ops.common import require_rank
from jtf.ops.declare import (
    FLOAT,
    PORTABLE,
    Applied,
    Array,
    Gradients,
    Operand,
    check,
    dt,
    gradient,
    op,
    raw,
    require,
    xp,
)
from jtf.ops.derivatives import differentiated_as
from jtf.ops.exact import quotient, rounded
from jtf.ops.quantization.ranges import aligned, largest_scale, require_axis

_INPUTS = "input: T, input_min: T, input_max: T"


def _given_range(x: Array, low: Array, high: Array, axis: int) -> tuple[Array, Array]:
    if axis == -1:
        require_rank(low, 0, "input_min")
        require_rank(high, 0, "input_max")
    return aligned(low, x, axis, "input_min"), aligned(high, x, axis, "input_max")


def _round_half_up(value: Array) -> Array:
    whole = xp.floor(value)
    return xp.where(value - whole >= 0.5, whole + np.ones((), value.dtype), whole)


def _inside(x: Array, low: Array, high: Array) -> Array:
    return ((x >= low) & (x <= high)).astype(x.dtype)


@op(
    f"QuantizeAndDequantizeV2({_INPUTS}) -> output: T",
    runs=PORTABLE,
    T=FLOAT,
    fixed={"clips_gradient": False},
)
@op(
    f"QuantizeAndDequantizeV4({_INPUTS}) -> output: T",
    runs=PORTABLE,
    T=FLOAT,
    fixed={"clips_gradient": True},
)
def round_trip(
    x: Array,
    input_min: Array,
    input_max: Array,
    *,
    clips_gradient: bool = False,
    signed_input: bool = True,
    num_bits: int = 8,
    range_given: bool = False,
    round_mode: Literal["HALF_TO_EVEN", "HALF_UP"] = "HALF_TO_EVEN",
    narrow_range: bool = False,
    axis: int = -1,
) -> Array:
    require(0 < num_bits < 63 - signed_input, f"num_bits {num_bits} is out of range")
    require_axis(x, axis)
    if range_given:
        low, high = _given_range(x, input_min, input_max, axis)
        check(low <= high, "input_min {} is above input_max {}", low, high)
    elif x.size == 0:
        return x
    else:
        others = tuple(other for other in range(x.ndim) if other != axis)
        low, high = xp.min(x, others, keepdims=True), xp.max(x, others, keepdims=True)

    # The 16-bit types divide in float32, where every level is representable.
    wide = np.promote_types(x.dtype, np.float32)
    first = wide.type(narrow_range - 2 ** (num_bits - 1) if signed_input else 0)
    last = wide.type(2 ** (num_bits - signed_input) - 1)
    limit = wide.type(dt.as_dtype(x.dtype).max)

    def narrowed(value: Array) -> Array:
        return rounded(value.astype(x.dtype))

    low_scale = narrowed(largest_scale(first, low.astype(wide), limit))
    high_scale = narrowed(largest_scale(last, high.astype(wide), limit))
    low_decides = low_scale < high_scale
    scale = xp.where(low_decides, low_scale, high_scale)
    step = narrowed(
        quotient(xp.where(low_decides, low, high).astype(wide), xp.where(low_decides, first, last))
    )
    clipped = x
    if range_given:
        low = xp.where(low_decides, low, narrowed(first * step.astype(wide)))
        high = xp.where(low_decides, narrowed(last * step.astype(wide)), high)
        clipped = xp.maximum(xp.minimum(x, high), low)
    to_level = xp.rint if round_mode == "HALF_TO_EVEN" else _round_half_up

    def straight_through() -> Array:
        if clips_gradient and input_min.ndim == input_max.ndim == (axis != -1):
            return x * _inside(x, *_given_range(x, input_min, input_max, axis))
        return x

    return differentiated_as(to_level(rounded(clipped * scale)) * step, straight_through)


@op("QuantizeAndDequantize(input: T) -> output: T", runs=PORTABLE, T=FLOAT)
def round_trip_with_fixed_range(
    x: Array,
    *,
    signed_input: bool = True,
    num_bits: int = 8,
    range_given: bool = False,
    input_min: float = 0,
    input_max: float = 0,
) -> Array:
    low, high = np.array(input_min, x.dtype), np.array(input_max, x.dtype)
    return round_trip(
        x, low, high, signed_input=signed_input, num_bits=num_bits, range_given=range_given
    )


@op(
    f"QuantizeAndDequantizeV3({_INPUTS}, num_bits: static int32) -> output: T",
    runs=PORTABLE,
    T=FLOAT,
)
def round_trip_with_variable_bits(
    x: Array,
    low: Array,
    high: Array,
    num_bits: np.ndarray,
    *,
    signed_input: bool = True,
    range_given: bool = True,
    narrow_range: bool = False,
    axis: int = -1,
) -> Array:
    require_rank(num_bits, 0, "num_bits")
    attrs: dict[str, Any] = {"signed_input": signed_input, "narrow_range": narrow_range}
    return round_trip(
        x, low, high, num_bits=num_bits.item(), range_given=range_given, axis=axis, **attrs
    )


@op(
    f"QuantizeAndDequantizeV4Grad(gradients: T, {_INPUTS})"
    " -> input_backprop: T, input_min_backprop: T, input_max_backprop: T",
    runs=PORTABLE,
    T=FLOAT,
)
def round_trip_backprop(
    gradients: Array, x: Array, low: Array, high: Array, *, axis: int = -1
) -> tuple[Array, Array, Array]:
    require(gradients.shape == x.shape, "gradients and input must have the same shape")
    inside = _inside(x, *_given_range(x, low, high, axis))
    return gradients * inside, xp.zeros_like(low), xp.zeros_like(high)


@gradient("QuantizeAndDequantize", "QuantizeAndDequantizeV2", "QuantizeAndDequantizeV3")
def straight_through_gradient(applied: Applied, grad: Operand) -> Gradients:
    return for_first(applied, grad)


@gradient("QuantizeAndDequantizeV4")
def clipped_gradient(applied: Applied, grad: Operand) -> Gradients:
    return list(raw.QuantizeAndDequantizeV4Grad(grad, *applied.inputs, axis=applied.attrs["axis"]))


@gradient("QuantizeAndDequantizeV4Grad")
def round_trip_backprop_gradient(applied: Applied, grad: Operand, *_: Operand) -> Gradients:
    inside = raw.QuantizeAndDequantizeV4Grad(grad, *applied.inputs[1:], axis=applied.attrs["axis"])
    return [inside[0], None, None, None]

"""The FakeQuant ops of quantisation-aware training."""

from typing import NamedTuple

import numpy as np

from jtf.ops.backprop import attrs_of
from jtf.ops.common import require_rank, require_shape
from jtf.ops.declare import (
    PORTABLE,
    Applied,
    Array,
    Gradients,
    Operand,
    gradient,
    no_gradient,
    op,
    raw,
    require,
    xp,
)
from jtf.ops.derivatives import differentiated_as
from jtf.ops.exact import quotient, round_half_away, rounded

_RANGED = "inputs: float32, min: float32, max: float32"
_BACKPROPS = "backprops_wrt_input: float32, backprop_wrt_min: float32, backprop_wrt_max: float32"


class _Grid(NamedTuple):
    """Evenly spaced levels over a range that was shifted to make zero one of them."""

    low: Array
    high: Array
    step: Array
    levels_per_unit: Array
    unset: Array
    """Where both ends of the range are zero, as before training has measured it."""


def _grid(low: Array, high: Array, num_bits: int, narrow_range: bool) -> _Grid:
    require(2 <= num_bits <= 16, f"num_bits must be between 2 and 16, but is {num_bits}")
    first, last = np.float32(narrow_range), np.float32(2**num_bits - 1)
    unset = (low == 0) & (high == 0)
    width = xp.where(unset, np.float32(1), high - low)
    step = quotient(width, last - first)
    zero = round_half_away(xp.clip(first - quotient(low, step), first, last))
    ends = rounded((first - zero) * step), rounded((last - zero) * step)
    return _Grid(*ends, step, (last - first) / width, unset)


def _fixed_grid(low: float, high: float, num_bits: int, narrow_range: bool) -> _Grid:
    require(low < high, f"min has to be smaller than max, but they are {low} and {high}")
    return _grid(np.float32(low), np.float32(high), num_bits, narrow_range)


def _require_range(inputs: Array, low: Array, high: Array, per_channel: bool) -> None:
    for name, end in (("min", low), ("max", high)):
        require_rank(end, int(per_channel), name)
        require(
            not per_channel or end.shape == inputs.shape[-1:],
            f"{name} has {end.size} values, but inputs has shape {list(inputs.shape)}",
        )


def _snap(inputs: Array, grid: _Grid, divides: bool) -> Array:
    zero = xp.floor(rounded(-grid.low * grid.levels_per_unit) + 0.5)
    offset = rounded(xp.maximum(xp.minimum(inputs, grid.high), grid.low) - grid.low)
    level = quotient(offset, grid.step) if divides else rounded(offset * grid.levels_per_unit)
    return xp.where(grid.unset, np.float32(0), xp.floor(rounded(level - zero) + 0.5) * grid.step)


def _regions(inputs: Array, grid: _Grid) -> tuple[Array, Array, Array]:
    """Ones where an input is inside, below and above the range."""
    inside = (inputs >= grid.low) & (inputs <= grid.high) | grid.unset
    below, above = (inputs < grid.low) & ~grid.unset, (inputs > grid.high) & ~grid.unset
    return inside.astype(np.float32), below.astype(np.float32), above.astype(np.float32)


@op("FakeQuantWithMinMaxArgs(inputs: float32) -> outputs: float32", runs=PORTABLE)
def fake_quant_with_args(
    inputs: Array, *, min: float = -6, max: float = 6, num_bits: int = 8, narrow_range: bool = False
) -> Array:
    grid = _fixed_grid(min, max, num_bits, narrow_range)
    return differentiated_as(_snap(inputs, grid, False), lambda: inputs * _regions(inputs, grid)[0])


@op(
    "FakeQuantWithMinMaxArgsGradient(gradients: float32, inputs: float32) -> backprops: float32",
    runs=PORTABLE,
)
def fake_quant_with_args_backprop(
    gradients: Array,
    inputs: Array,
    *,
    min: float = -6,
    max: float = 6,
    num_bits: int = 8,
    narrow_range: bool = False,
) -> Array:
    require_shape(gradients, inputs.shape, "gradients")
    return gradients * _regions(inputs, _fixed_grid(min, max, num_bits, narrow_range))[0]


@op(
    f"FakeQuantWithMinMaxVars({_RANGED}) -> outputs: float32",
    runs=PORTABLE,
    fixed={"per_channel": False},
)
@op(
    f"FakeQuantWithMinMaxVarsPerChannel({_RANGED}) -> outputs: float32",
    runs=PORTABLE,
    fixed={"per_channel": True},
)
def fake_quant_with_vars(
    inputs: Array,
    low: Array,
    high: Array,
    *,
    per_channel: bool,
    num_bits: int = 8,
    narrow_range: bool = False,
) -> Array:
    _require_range(inputs, low, high, per_channel)
    grid = _grid(low, high, num_bits, narrow_range)

    def clamped() -> Array:
        inside, below, above = _regions(inputs, grid)
        return inputs * inside + low * below + high * above

    # Of TensorFlow's three kernels, only the one with a single variable range divides by the step.
    return differentiated_as(_snap(inputs, grid, divides=not per_channel), clamped)


@op(
    f"FakeQuantWithMinMaxVarsGradient(gradients: float32, {_RANGED}) -> {_BACKPROPS}",
    runs=PORTABLE,
    fixed={"per_channel": False},
)
@op(
    f"FakeQuantWithMinMaxVarsPerChannelGradient(gradients: float32, {_RANGED}) -> {_BACKPROPS}",
    runs=PORTABLE,
    fixed={"per_channel": True},
)
def fake_quant_with_vars_backprop(
    gradients: Array,
    inputs: Array,
    low: Array,
    high: Array,
    *,
    per_channel: bool,
    num_bits: int = 8,
    narrow_range: bool = False,
) -> tuple[Array, Array, Array]:
    require_shape(gradients, inputs.shape, "gradients")
    _require_range(inputs, low, high, per_channel)
    inside, below, above = _regions(inputs, _grid(low, high, num_bits, narrow_range))
    axes = tuple(range(inputs.ndim - per_channel))
    return gradients * inside, xp.sum(gradients * below, axes), xp.sum(gradients * above, axes)


@gradient("FakeQuantWithMinMaxArgs")
def fake_quant_with_args_gradient(applied: Applied, grad: Operand) -> Gradients:
    attrs = attrs_of(applied, "min", "max", "num_bits", "narrow_range")
    return [raw.FakeQuantWithMinMaxArgsGradient(grad, *applied.inputs, **attrs)]


@gradient("FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel")
def fake_quant_with_vars_gradient(applied: Applied, grad: Operand) -> Gradients:
    attrs = attrs_of(applied, "num_bits", "narrow_range")
    return list(getattr(raw, f"{applied.op}Gradient")(grad, *applied.inputs, **attrs))


no_gradient(
    "FakeQuantWithMinMaxArgsGradient",
    "FakeQuantWithMinMaxVarsGradient",
    "FakeQuantWithMinMaxVarsPerChannelGradient",
)

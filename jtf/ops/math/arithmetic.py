"""Sums, products, powers and extremes of tensors, element by element."""

import functools
import operator

import numpy as np
from jax import lax

from jtf.ops.backprop import conj, where_else_zero
from jtf.ops.declare import (
    COMPLEX,
    FLOAT,
    INDEX,
    NUMERIC,
    PORTABLE,
    REAL,
    SIGNED,
    STRING,
    STRUCTURAL,
    Applied,
    Array,
    Gradients,
    Operand,
    TensorShape,
    check,
    context,
    dt,
    gradient,
    is_known,
    kernel,
    op,
    raw,
    require,
    types,
    xp,
)
from jtf.ops.derivatives import Body, with_tangents
from jtf.ops.math.rows import INEXACT, binary, broadcast_gradient, portable

_LARGEST_UNROLLED_POWER = 8


def _add_or_concatenate(x: Array, y: Array) -> Array:
    return np.asarray(x + y, object) if x.dtype.hasobject else x + y


def _squared_difference(x: Array, y: Array) -> Array:
    difference = x - y
    return difference * difference.conj() if x.dtype.kind == "c" else difference * difference


def _passed_on(grad: Operand, *_: Operand) -> Operand:
    return grad


binary("Add", _add_or_concatenate, INEXACT | SIGNED | STRING | types(dt.uint8), *[_passed_on] * 2)
binary("AddV2", lambda x, y: x + y, REAL | COMPLEX, _passed_on, _passed_on)
binary("Sub", lambda x, y: x - y, REAL | COMPLEX, _passed_on, lambda grad, x, y, z: -grad)
binary(
    "Mul",
    lambda x, y: x * y,
    REAL | COMPLEX,
    lambda grad, x, y, z: grad * y,
    lambda grad, x, y, z: grad * x,
)
binary(
    "SquaredDifference",
    _squared_difference,
    INEXACT | INDEX,
    lambda grad, x, y, z: 2 * grad * conj(x - y),
    lambda grad, x, y, z: 2 * grad * conj(y - x),
)
binary(
    "Atan2",
    portable("arctan2"),
    FLOAT,
    lambda grad, y, x, z: grad / (x * x + y * y) * x,
    lambda grad, y, x, z: grad / (x * x + y * y) * -y,
    inputs="y: T, x: T",
)
binary(
    "NextAfter",
    with_tangents(portable("nextafter"), lambda t, x1, x2, output: t),
    types(dt.float32, dt.float64).default(dt.float32),
    _passed_on,
    lambda grad, x1, x2, output: raw.ZerosLike(grad),
    inputs="x1: T, x2: T",
    output="output: T",
    runs=STRUCTURAL,  # The neighbours of zero are subnormal, and must survive.
)


def _declare_extreme(name: str, first_wins: Array) -> Array:
    """At a tie, the whole gradient goes to the first input."""
    body = with_tangents(
        portable(name.lower()),
        lambda t, x, y, z: xp.where(first_wins(x, y), t, 0),
        lambda t, x, y, z: xp.where(first_wins(x, y), 0, t),
    )
    binary(
        name,
        body,
        REAL,
        lambda grad, x, y, z: where_else_zero(first_wins(x, y), grad),
        lambda grad, x, y, z: where_else_zero(raw.LogicalNot(first_wins(x, y)), grad),
    )
    return body


maximum = _declare_extreme("Maximum", operator.ge)
minimum = _declare_extreme("Minimum", operator.le)


@op("ClipByValue(t: T, clip_value_min: T, clip_value_max: T) -> output: T", runs=PORTABLE,
    T=NUMERIC, kernel_types={"T": REAL | COMPLEX})  # fmt: skip
def clip_by_value(x: Array, low: Array, high: Array) -> Array:
    require(
        low.shape in ((), x.shape) and high.shape in ((), x.shape),
        "each limit must be a scalar or have the shape of the tensor",
    )
    if x.dtype.kind == "c":
        real = clip_by_value(x.real, low.real, high.real)
        return (real + 1j * clip_by_value(x.imag, low.imag, high.imag)).astype(x.dtype)
    return maximum(minimum(x, high), low)


broadcast_gradient(
    "ClipByValue",
    lambda grad, x, low, high, y: where_else_zero(raw.LogicalNot((x < low) | (x > high)), grad),
    lambda grad, x, low, high, y: where_else_zero(x < low, grad),
    lambda grad, x, low, high, y: where_else_zero(x > high, grad),
)


def _log_or_zero(x: Array) -> Array:
    return xp.log(xp.where(x != 0 if x.dtype.kind == "c" else x > 0, x, 1))


_general_power: Body = with_tangents(
    portable("power"),
    lambda t, x, y, z: t * (y * _general_power(x, y - 1)),
    lambda t, x, y, z: t * (z * _log_or_zero(x)),
)
_half_power = with_tangents(
    lambda x: xp.where(x == -np.inf, np.inf, xp.sqrt(x)), lambda t, x, z: t * (0.5 / z)
)


def power(x: Array, y: Array) -> Array:
    if x.dtype.kind == "i" and x.size and not (is_known(y) and (y >= 0).all()):
        check(y >= 0, "Integers to negative integer powers are not allowed")
    if is_known(y) and y.size == 1 and y.ndim <= x.ndim and x.dtype.kind != "c":
        exponent = float(y.item())
        if exponent == 0.5:
            return _half_power(x)
        if exponent.is_integer() and 0 < exponent <= _LARGEST_UNROLLED_POWER:
            return functools.reduce(operator.mul, [x] * int(exponent))
        if context().tracing and exponent in (-1, -2) and x.dtype.kind != "i":
            return lax.integer_pow(x, int(exponent))
    return _general_power(x, xp.asarray(y))


def _exponent_gradient(grad: Operand, x: Operand, y: Operand, z: Operand) -> Operand:
    has_log = raw.NotEqual(x, raw.ZerosLike(x)) if x.dtype.is_complex else x > 0
    return grad * z * raw.Log(raw.SelectV2(has_log, x, raw.OnesLike(x)))


binary(
    "Pow",
    power,
    INEXACT | SIGNED,
    lambda grad, x, y, z: grad * y * raw.Pow(x, y - 1),
    _exponent_gradient,
    inputs="x: T, y: known T",
)


@op("AddN(inputs: N*T) -> sum: T", runs=PORTABLE, T=NUMERIC | types(dt.variant))
def add_n(inputs: list[Array]) -> Array:
    shapes = {term.shape for term in inputs}
    if len(shapes) != 1:
        require(False, f"the terms must have one shape, but have {sorted(map(list, shapes))}")
    return functools.reduce(operator.add, inputs)


@kernel("AddN", runs=STRUCTURAL, T=types(dt.variant))
def add_variants(inputs: list[Array]) -> Array:
    return functools.reduce(operator.add, inputs)


@op("AccumulateNV2(inputs: N*T) -> sum: T", runs=PORTABLE, T=NUMERIC)
def accumulate_n(inputs: list[Array], *, shape: TensorShape) -> Array:
    total = add_n(inputs)
    shape.assert_is_compatible_with(total.shape)
    return total


@gradient("AddN", "AccumulateNV2")
def add_n_gradient(applied: Applied, grad: Operand) -> Gradients:
    return [grad] * len(applied.inputs)

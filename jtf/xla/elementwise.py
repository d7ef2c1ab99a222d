"""Ops that work element by element, and XLA's rules for broadcasting."""

from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
from jax import lax

from jtf.core.context import Array, require
from jtf.xla.recording import Op, Recorder, array_shape, deferred, require_one_type
from jtf.xla.shapes import PRED, Shape, element_type


def _aligned(lhs: Shape, rhs: Shape, mapping: Sequence[int]) -> tuple[list[int], list[Any]]:
    """The result's sizes, and for each operand the dimensions of the result that it fills."""
    low, high = sorted((lhs, rhs), key=lambda shape: shape.rank)
    whole = tuple(range(high.rank))
    mapping = tuple(mapping) or (whole if low.rank == high.rank else ())
    require(
        len(mapping) == low.rank and list(mapping) == sorted(set(mapping).intersection(whole)),
        f"broadcast_dimensions {list(mapping)} do not line {low} up with {high}",
        f"for each dimension of {low}, in increasing order, name one of {high}",
    )
    sizes = list(high.dimensions)
    for size, dimension in zip(low.dimensions, mapping):
        require(
            size == sizes[dimension] or 1 in (size, sizes[dimension]),
            f"{lhs} and {rhs} have sizes {size} and {sizes[dimension]} in dimension {dimension}",
        )
        sizes[dimension] = sizes[dimension] if size == 1 else size
    return sizes, [whole if shape.rank == high.rank else mapping for shape in (lhs, rhs)]


def _binary(name: str, combine: Callable[..., Array], on_pred: Any = None) -> Any:
    def method(self: Recorder, lhs: Op, rhs: Op, broadcast_dimensions: Sequence[int] = ()) -> Op:
        require_one_type(lhs, rhs)
        sizes, mappings = _aligned(lhs.shape, rhs.shape, broadcast_dimensions)
        apply = on_pred if on_pred and lhs.shape.dtype is PRED else combine

        def lowering(*operands: Array) -> Array:
            return apply(*(lax.broadcast_in_dim(x, sizes, m) for x, m in zip(operands, mappings)))

        lowering.combines_with = apply  # type: ignore[attr-defined]
        return self._lowered(name, lowering, lhs, rhs)

    method.__name__ = name
    return deferred(method)


def _unary(name: str, apply: Callable[[Array], Array]) -> Any:
    def method(self: Recorder, operand: Op) -> Op:
        return self._lowered(name, apply, operand)

    method.__name__ = name
    return deferred(method)


def _power(base: Array, exponent: Array) -> Array:
    if not jnp.issubdtype(base.dtype, jnp.integer):
        return lax.pow(base, exponent)
    # By squaring, over every bit. A negative power truncates to zero, unless the base is 1 or -1.
    result, square = jnp.ones_like(base), base
    for bit in range(8 * base.dtype.itemsize):
        result, square = jnp.where(exponent >> bit & 1, result * square, result), square * square
    return jnp.where((exponent < 0) & (jnp.abs(base) != 1), 0, result)


def _reciprocal(x: Array) -> Array:
    require(jnp.issubdtype(x.dtype, jnp.inexact), f"reciprocal does not accept {x.dtype}")
    return 1 / x


class ElementwiseOps(Recorder):
    eq, ne = _binary("eq", lax.eq), _binary("ne", lax.ne)
    lt, le = _binary("lt", lax.lt), _binary("le", lax.le)
    gt, ge = _binary("gt", lax.gt), _binary("ge", lax.ge)
    add, sub = _binary("add", lax.add, on_pred=lax.bitwise_or), _binary("sub", lax.sub)
    mul, div = _binary("mul", lax.mul, on_pred=lax.bitwise_and), _binary("div", lax.div)
    max = _binary("max", lax.max, on_pred=lax.bitwise_or)
    min = _binary("min", lax.min, on_pred=lax.bitwise_and)
    rem, pow = _binary("rem", lax.rem), _binary("pow", _power)
    atan2, complex = _binary("atan2", lax.atan2), _binary("complex", lax.complex)
    and_, or_ = _binary("and", lax.bitwise_and), _binary("or", lax.bitwise_or)
    xor = _binary("xor", lax.bitwise_xor)
    shift_left = _binary("shift_left", lax.shift_left)
    shift_right_arithmetic = _binary("shift_right_arithmetic", lax.shift_right_arithmetic)
    shift_right_logical = _binary("shift_right_logical", lax.shift_right_logical)

    not_, neg = _unary("not", lax.bitwise_not), _unary("neg", lax.neg)
    abs = _unary("abs", lambda x: x if x.dtype.kind == "u" else lax.abs(x))
    sign, is_finite = _unary("sign", lax.sign), _unary("is_finite", lax.is_finite)
    exp, log, tanh = _unary("exp", lax.exp), _unary("log", lax.log), _unary("tanh", lax.tanh)
    cos, sin = _unary("cos", lax.cos), _unary("sin", lax.sin)
    floor, ceil = _unary("floor", lax.floor), _unary("ceil", lax.ceil)
    round = _unary("round", lambda x: lax.round(x, lax.RoundingMethod.AWAY_FROM_ZERO))
    real, imag, conj = _unary("real", jnp.real), _unary("imag", jnp.imag), _unary("conj", jnp.conj)
    sqrt = sqrt_f32 = _unary("sqrt", lax.sqrt)
    square = square_f32 = _unary("square", lambda x: lax.mul(x, x))
    reciprocal = reciprocal_f32 = _unary("reciprocal", _reciprocal)

    @deferred
    def convert_element_type(self, operand: Op, new_element_type: Any) -> Op:
        dtype = element_type(new_element_type)
        keeps_parts = dtype.is_complex or not array_shape(operand).dtype.is_complex
        require(keeps_parts, f"{operand.shape} cannot become real", "take `real` or `abs` first")
        return self._lowered("convert", lambda x: lax.convert_element_type(x, dtype.numpy), operand)

    @deferred
    def bitcast_convert_type(self, operand: Op, new_element_type: Any) -> Op:
        dtype = element_type(new_element_type).numpy
        return self._lowered("bitcast", lambda x: lax.bitcast_convert_type(x, dtype), operand)

    @deferred
    def reduce_precision(self, operand: Op, exponent_bits: int, mantissa_bits: int) -> Op:
        require(array_shape(operand).dtype.is_floating, f"{operand.shape} is not floating-point")
        bits = exponent_bits, mantissa_bits
        return self._lowered("reduce_precision", lambda x: lax.reduce_precision(x, *bits), operand)

    @deferred
    def select(self, pred: Op, on_true: Op, on_false: Op) -> Op:
        """`pred` is a scalar, or has the size of the operands. A scalar also selects tuples."""
        shape = Shape.of(on_true)
        require(array_shape(pred).dtype is PRED, f"the predicate is {pred.shape}, not pred")
        require(shape == Shape.of(on_false), f"the operands {shape} and {on_false.shape} differ")
        require(not (shape.is_tuple and pred.shape.rank), "only a scalar can select a tuple")
        chosen = [
            self._lowered("select", lax.select, pred, Op(self, leaf, [a]), Op(self, leaf, [b]))
            for leaf, a, b in zip(shape.leaves, on_true.values, on_false.values)
        ]
        return Op(self, shape, [each.values[0] for each in chosen])

    @deferred
    def clamp(self, low: Op, operand: Op, high: Op) -> Op:
        """Each bound is a scalar, or has the size of the operand."""
        require_one_type(low, operand, high)
        return self._lowered("clamp", lax.clamp, low, operand, high)

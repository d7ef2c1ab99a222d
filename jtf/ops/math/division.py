"""Quotients and remainders, and the products and quotients that treat zero specially."""

from jax import lax

from jtf.ops.declare import (
    COMPLEX,
    FLOAT,
    INDEX,
    REAL,
    Array,
    check,
    context,
    is_known,
    no_gradient,
    raw,
    xp,
)
from jtf.ops.derivatives import Body, with_tangents
from jtf.ops.exact import quotient
from jtf.ops.math.rows import INEXACT, binary

_KNOWN_DIVISOR = "x: T, y: known T"


def truncating_divide(x: Array, y: Array) -> Array:
    """Integer division toward zero."""
    if context().tracing:
        return lax.div(*xp.broadcast_arrays(x, y))
    return (x - xp.fmod(x, y)) // y


def _dividing(integers: Body, others: Body) -> Body:
    def checked(x: Array, y: Array) -> Array:
        if x.dtype.kind not in "iu":
            return others(x, y)
        if x.size and not (is_known(y) and y.all()):
            check(y != 0, "Integer division by zero", remedy="mask or replace zero divisors")
        return integers(x, y)

    return checked


_traced_quotient = with_tangents(
    quotient, lambda t, x, y, z: t / y, lambda t, x, y, z: t * (-z / y)
)


def exact_divide(x: Array, y: Array) -> Array:
    """`x / y` for floats or complex numbers, correctly rounded."""
    return _traced_quotient(xp.asarray(x), xp.asarray(y, x.dtype)) if context().tracing else x / y


def _fmod(x: Array, y: Array) -> Array:
    return xp.fmod(x, y)


def _floor_mod(x: Array, y: Array) -> Array:
    return xp.mod(x, y)


divide = _dividing(truncating_divide, exact_divide)
_QUOTIENT_PARTIALS = (lambda grad, x, y, z: grad / y, lambda grad, x, y, z: grad * (-x / y / y))

binary("RealDiv", exact_divide, REAL | COMPLEX, *_QUOTIENT_PARTIALS, kernel_types={"T": INEXACT})
binary(
    "Div",
    divide,
    REAL | COMPLEX,
    *_QUOTIENT_PARTIALS,
    inputs=_KNOWN_DIVISOR,
)
binary(
    "TruncateDiv",
    _dividing(truncating_divide, lambda x, y: xp.trunc(exact_divide(x, y))),
    REAL | COMPLEX,
    inputs=_KNOWN_DIVISOR,
    kernel_types={"T": REAL},
)
binary(
    "FloorDiv",
    _dividing(lambda x, y: x // y, lambda x, y: xp.floor(exact_divide(x, y))),
    REAL | COMPLEX,
    inputs=_KNOWN_DIVISOR,
    kernel_types={"T": REAL},
)
binary(
    "FloorMod",
    _dividing(_floor_mod, _floor_mod),
    REAL,
    lambda grad, x, y, z: grad,
    lambda grad, x, y, z: grad * -raw.FloorDiv(x, y),
    inputs=_KNOWN_DIVISOR,
)
binary("Mod", _dividing(_fmod, _fmod), FLOAT | INDEX, inputs=_KNOWN_DIVISOR)
binary("TruncateMod", _dividing(_fmod, _fmod), FLOAT | INDEX, inputs=_KNOWN_DIVISOR)
no_gradient("TruncateDiv", "FloorDiv")


def _zero_where(operand: int, body: Body) -> Body:
    """The body, except that the result is zero wherever one of its operands is."""
    return lambda *operands: xp.where(operands[operand] == 0, 0, body(*operands))


divide_no_nan: Body = with_tangents(
    _zero_where(1, exact_divide),
    lambda t, x, y, z: xp.where(y == 0, 0, t / xp.where(y == 0, 1, y)),
    lambda t, x, y, z: t * -divide_no_nan(z, y),
)
_multiply_no_nan = with_tangents(
    _zero_where(1, lambda x, y: x * y),
    lambda t, x, y, z: xp.where(y == 0, 0, t * y),
    lambda t, x, y, z: t * x,
)
_xdivy: Body = with_tangents(
    _zero_where(0, exact_divide),
    lambda t, x, y, z: t * _xdivy((x != 0).astype(x.dtype), y),
    lambda t, x, y, z: t * _xdivy(-x, y * y),
)
_xlogy = with_tangents(
    _zero_where(0, lambda x, y: x * xp.log(y)),
    lambda t, x, y, z: t * xp.log(y),
    lambda t, x, y, z: t * _xdivy(x, y),
)
_xlog1py = with_tangents(
    _zero_where(0, lambda x, y: x * xp.log1p(y)),
    lambda t, x, y, z: t * xp.log1p(y),
    lambda t, x, y, z: t * _xdivy(x, y + 1),
)


binary(
    "DivNoNan",
    divide_no_nan,
    INEXACT,
    lambda grad, x, y, z: raw.DivNoNan(grad, y),
    lambda grad, x, y, z: grad * raw.DivNoNan(-z, y),
)
binary(
    "MulNoNan",
    _multiply_no_nan,
    INEXACT,
    lambda grad, x, y, z: raw.MulNoNan(grad, y),
    lambda grad, x, y, z: raw.MulNoNan(x, grad),
)
binary(
    "Xdivy",
    _xdivy,
    INEXACT,
    lambda grad, x, y, z: grad * raw.Xdivy(raw.Cast(raw.NotEqual(x, 0), DstT=x.dtype), y),
    lambda grad, x, y, z: grad * raw.Xdivy(-x, y * y),
)
binary(
    "Xlogy",
    _xlogy,
    INEXACT,
    lambda grad, x, y, z: grad * raw.Log(y),
    lambda grad, x, y, z: grad * raw.Xdivy(x, y),
)
binary(
    "Xlog1py",
    _xlog1py,
    INEXACT,
    lambda grad, x, y, z: grad * raw.Log1p(y),
    lambda grad, x, y, z: grad * raw.Xdivy(x, y + 1),
)

"""Functions that act on each element."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jtf.api._shared.operands import operand, operands, snapshot, values_of, with_values
from jtf.api._shared.wrapping import Name, binary, unary
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.core.shapes import TensorShape
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.tensor import TensorLike

acos = unary("acos", "Acos")
acosh = unary("acosh", "Acosh")
asin = unary("asin", "Asin")
asinh = unary("asinh", "Asinh")
atan = unary("atan", "Atan")
atanh = unary("atanh", "Atanh")
ceil = unary("ceil", "Ceil")
cos = unary("cos", "Cos")
cosh = unary("cosh", "Cosh")
exp = unary("exp", "Exp")
expm1 = unary("expm1", "Expm1")
floor = unary("floor", "Floor")
is_finite = unary("is_finite", "IsFinite")
is_inf = unary("is_inf", "IsInf")
is_nan = unary("is_nan", "IsNan")
log = unary("log", "Log")
log1p = unary("log1p", "Log1p")
logical_not = unary("logical_not", "LogicalNot")
negative = unary("negative", "Neg")
reciprocal = unary("reciprocal", "Reciprocal")
rint = unary("rint", "Rint")
round = unary("round", "Round")
rsqrt = unary("rsqrt", "Rsqrt")
sigmoid = unary("sigmoid", "Sigmoid")
sign = unary("sign", "Sign")
sin = unary("sin", "Sin")
sinh = unary("sinh", "Sinh")
sqrt = unary("sqrt", "Sqrt")
square = unary("square", "Square")
tan = unary("tan", "Tan")
tanh = unary("tanh", "Tanh")

equal = binary("equal", "Equal")
floordiv = binary("floordiv", "FloorDiv")
floormod = binary("floormod", "FloorMod")
greater = binary("greater", "Greater")
greater_equal = binary("greater_equal", "GreaterEqual")
less = binary("less", "Less")
less_equal = binary("less_equal", "LessEqual")
logical_and = binary("logical_and", "LogicalAnd")
logical_or = binary("logical_or", "LogicalOr")
maximum = binary("maximum", "Maximum")
minimum = binary("minimum", "Minimum")
multiply = binary("multiply", "Mul")
multiply_no_nan = binary("multiply_no_nan", "MulNoNan")
not_equal = binary("not_equal", "NotEqual")
pow = binary("pow", "Pow")
squared_difference = binary("squared_difference", "SquaredDifference")
subtract = binary("subtract", "Sub")
xdivy = binary("xdivy", "Xdivy")
xlog1py = binary("xlog1py", "Xlog1py")
xlogy = binary("xlogy", "Xlogy")
mod = floormod


def atan2(y: TensorLike, x: TensorLike, name: Name = None) -> Operand:
    return raw.Atan2(y, x, name=name)


def nextafter(x1: TensorLike, x2: TensorLike, name: Name = None) -> Operand:
    return raw.NextAfter(x1, x2, name=name)


def softplus(features: TensorLike, name: Name = None) -> Operand:
    return raw.Softplus(features, name=name)


def softsign(features: TensorLike, name: Name = None) -> Operand:
    return raw.Softsign(features, name=name)


def abs(x: TensorLike, name: Name = None) -> Operand:
    """The absolute value, which for a complex number is real."""
    x = operand(x)
    if x.dtype.is_complex:
        return raw.ComplexAbs(x, Tout=x.dtype.real_dtype, name=name)
    return raw.Abs(x, name=name)


def add(x: TensorLike, y: TensorLike, name: Name = None) -> Operand:
    """Adds numbers, or joins strings."""
    x, y = operands(x, y)
    return (raw.Add if x.dtype is dt.string else raw.AddV2)(x, y, name=name)


def _for_true_division(x: TensorLike, y: TensorLike) -> tuple[Operand, Operand]:
    x, y = operands(x, y)
    if x.dtype is not y.dtype:
        raise TypeError(f"`x` and `y` must have the same dtype, got {x.dtype!r} != {y.dtype!r}.")
    if x.dtype.is_integer:
        wide = dt.float32 if x.dtype.size < 4 else dt.float64
        return raw.Cast(x, DstT=wide), raw.Cast(y, DstT=wide)
    return x, y


def truediv(x: TensorLike, y: TensorLike, name: Name = None) -> Operand:
    """Python's `/`: the quotient of integers is a float."""
    return raw.RealDiv(*_for_true_division(x, y), name=name)


divide = truediv


def divide_no_nan(x: TensorLike, y: TensorLike, name: Name = None) -> Operand:
    """`x / y`, or zero where `y` is."""
    return raw.DivNoNan(*_for_true_division(x, y), name=name)


def reciprocal_no_nan(x: TensorLike, name: Name = None) -> Operand:
    """`1 / x`, or zero where `x` is."""
    return raw.DivNoNan(1, operand(x), name=name)


def log_sigmoid(x: TensorLike, name: Name = None) -> Operand:
    return raw.Neg(raw.Softplus(raw.Neg(x)), name=name)


def logical_xor(x: TensorLike, y: TensorLike, name: Name = "LogicalXor") -> Operand:
    return raw.LogicalAnd(raw.LogicalOr(x, y), raw.LogicalNot(raw.LogicalAnd(x, y)), name=name)


def scalar_mul(scalar: TensorLike, x: TensorLike, name: Name = None) -> Operand:
    x = operand(x)
    factor = convert_to_tensor(scalar, x.dtype)
    if factor.shape.rank != 0:
        raise ValueError(f"The input scalar must be a 0-D value. Received shape {factor.shape}.")
    return with_values(x, raw.Mul(factor, values_of(x), name=name))


def add_n(inputs: Sequence[TensorLike], name: Name = None) -> Operand:
    """The sum of tensors of one shape and dtype."""
    if not (terms := list(inputs)):
        raise ValueError("`inputs` must hold at least one tensor.")
    return raw.AddN(terms, name=name)


def accumulate_n(
    inputs: Sequence[TensorLike], shape: Any = None, tensor_dtype: Any = None, name: Name = None
) -> Operand:
    """`add_n`, which also checks the shape and dtype."""
    terms, common = [operand(term) for term in inputs], TensorShape(shape)
    if len({term.dtype for term in terms}) != 1:
        raise ValueError("`inputs` must hold at least one tensor, and all of one dtype.")
    for term in terms:
        common = common.merge_with(term.shape)
    if tensor_dtype is not None and terms[0].dtype != tensor_dtype:
        raise TypeError(f"`tensor_dtype` is {tensor_dtype}, but the inputs are {terms[0].dtype}.")
    return add_n(terms, name)


def polyval(coeffs: list[TensorLike], x: TensorLike, name: Name = None) -> Operand:
    """The polynomial with these coefficients, highest power first."""
    if not isinstance(coeffs, list):
        raise ValueError(f"`coeffs` must be a list, not a {type(coeffs).__name__}.")
    x = operand(x)
    if len(coeffs) < 2:
        return add(x * 0, coeffs[0], name) if coeffs else raw.ZerosLike(x, name=name)
    total = coeffs[0]
    for coefficient in coeffs[1:]:
        total = add(x * total, coefficient, name)
    return total


def real(input: TensorLike, name: Name = None) -> Operand:
    x = operand(input)
    return raw.Real(x, Tout=x.dtype.real_dtype, name=name) if x.dtype.is_complex else snapshot(x)


def imag(input: TensorLike, name: Name = None) -> Operand:
    x = operand(input)
    if x.dtype.is_complex:
        return raw.Imag(x, Tout=x.dtype.real_dtype, name=name)
    return raw.ZerosLike(x, name=name)


def angle(input: TensorLike, name: Name = None) -> Operand:
    """The argument in radians, which for a real number is 0 or pi."""
    x = operand(input)
    if x.dtype.is_complex:
        return raw.Angle(x, Tout=x.dtype.real_dtype, name=name)
    return raw.Mul(raw.Cast(x < 0, DstT=x.dtype), np.pi, name=name)


def conj(x: TensorLike, name: Name = None) -> Operand:
    x = operand(x)
    if not x.dtype.is_numeric:
        raise TypeError(f"Expected a numeric tensor, got dtype {x.dtype!r}.")
    return raw.Conj(x, name=name) if x.dtype.is_complex else snapshot(x)

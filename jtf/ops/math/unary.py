"""Elementary functions of one tensor, and the ops that compute their gradients."""

from jax import lax

from jtf.ops.backprop import conj
from jtf.ops.declare import (
    COMPLEX,
    FLOAT,
    REAL,
    SIGNED,
    Applied,
    Array,
    Gradients,
    Operand,
    context,
    gradient,
    no_gradient,
    raw,
    require,
    xp,
)
from jtf.ops.derivatives import Body, with_tangents
from jtf.ops.exact import rounded
from jtf.ops.math.rows import INEXACT, Partial, binary, portable, unary

NEGATABLE = INEXACT | SIGNED


def _exp(x: Array) -> Array:
    return rounded(xp.exp(x))


def _sqrt(x: Array) -> Array:
    return xp.sqrt(rounded(x))


def sigmoid(x: Array) -> Array:
    return lax.logistic(x) if context().tracing else 1 / (1 + xp.exp(-x))


def _rsqrt(x: Array) -> Array:
    return lax.rsqrt(rounded(x)) if context().tracing and x.dtype.kind != "c" else 1 / xp.sqrt(x)


def _round(x: Array) -> Array:
    return x if x.dtype.kind == "i" else xp.rint(x)


absolute = with_tangents(portable("abs"), lambda t, x, y: t * xp.sign(x))

unary("Abs", absolute, FLOAT | SIGNED, lambda x, y: raw.Sign(x))
unary("Neg", lambda x: -x, NEGATABLE)
unary("Sign", portable("sign"), NEGATABLE)
unary("Square", lambda x: x * x, REAL | COMPLEX, lambda x, y: x * 2)
unary("Sqrt", _sqrt, INEXACT)
unary("Rsqrt", _rsqrt, INEXACT)
unary("Reciprocal", lambda x: 1 / x, NEGATABLE, kernel_types={"T": INEXACT})
unary("Inv", lambda x: 1 / x, NEGATABLE, kernel_types={"T": INEXACT})
unary("Exp", _exp, INEXACT, lambda x, y: y)
unary("Expm1", portable("expm1"), INEXACT, lambda x, y: raw.Exp(x))
unary("Log", lambda x: xp.log(rounded(x)), INEXACT, lambda x, y: raw.Reciprocal(x))
unary("Log1p", portable("log1p"), INEXACT, lambda x, y: raw.Reciprocal(x + 1))
unary("Sigmoid", sigmoid, INEXACT)
unary("Sin", portable("sin"), INEXACT, lambda x, y: raw.Cos(x))
unary("Cos", portable("cos"), INEXACT, lambda x, y: -raw.Sin(x))
unary("Tan", portable("tan"), INEXACT, lambda x, y: raw.Square(raw.Reciprocal(raw.Cos(x))))
unary("Asin", portable("arcsin"), INEXACT, lambda x, y: raw.Rsqrt(1 - x * x))
unary("Acos", portable("arccos"), INEXACT, lambda x, y: -raw.Rsqrt(1 - x * x))
unary("Atan", portable("arctan"), INEXACT, lambda x, y: raw.Reciprocal(1 + x * x))
unary("Sinh", portable("sinh"), INEXACT, lambda x, y: raw.Cosh(x))
unary("Cosh", portable("cosh"), INEXACT, lambda x, y: raw.Sinh(x))
unary("Tanh", portable("tanh"), INEXACT)
unary("Asinh", portable("arcsinh"), INEXACT, lambda x, y: raw.Reciprocal(raw.Cosh(y)))
unary("Acosh", portable("arccosh"), INEXACT, lambda x, y: raw.Reciprocal(raw.Sinh(y)))
unary("Atanh", portable("arctanh"), INEXACT, lambda x, y: raw.Reciprocal(1 - x * x))
unary("Floor", portable("floor"), FLOAT)
unary("Ceil", portable("ceil"), FLOAT)
unary("Rint", portable("rint"), FLOAT)
unary("Round", _round, NEGATABLE, kernel_types={"T": FLOAT | SIGNED})
unary("IsNan", portable("isnan"), FLOAT, result="bool")
unary("IsInf", portable("isinf"), FLOAT, result="bool")
unary("IsFinite", portable("isfinite"), FLOAT, result="bool")
no_gradient("Floor", "Ceil", "Rint", "Round", "IsNan", "IsInf", "IsFinite")


@gradient("Neg")
def negative_gradient(applied: Applied, grad: Operand) -> Gradients:
    return [-grad]


@gradient("Sign")
def sign_gradient(applied: Applied, grad: Operand) -> Gradients:
    return [raw.ZerosLike(applied.inputs[0])]


def _declare_gradient_op(name: str, slope: Body, curvature: Partial, conjugates: bool) -> None:
    """Declares `<name>Grad(y, dy)` and makes it the gradient of `y = name(x)`.

    `slope(y, dy)` is its kernel, and `curvature(y)` the derivative of `slope(y, 1)`. Some of these
    ops conjugate a complex `y`, and the others leave that to their caller.
    """

    def apply(y: Operand, dy: Operand) -> Operand:
        return getattr(raw, f"{name}Grad")(y, dy)

    def body(y: Array, dy: Array) -> Array:
        if dy.shape != y.shape:
            # These ops pair elements in order, and never broadcast.
            require(dy.size == y.size, f"y has {y.size} elements, but dy has {dy.size}")
            dy = dy.reshape(y.shape)
        return slope(y.conj() if conjugates else y, dy)

    binary(
        f"{name}Grad",
        body,
        INEXACT,
        lambda grad, y, dy, z: (conj(grad * dy) if conjugates else grad * dy) * curvature(y),
        lambda grad, y, dy, z: apply(y, grad),
        inputs="y: T, dy: T",
    )

    @gradient(name)
    def from_output(applied: Applied, grad: Operand) -> Gradients:
        (y,) = applied.outputs
        return [apply(y if conjugates else conj(y), grad)]


_declare_gradient_op("Sigmoid", lambda y, dy: dy * y * (1 - y), lambda y: 1 - 2 * y, False)
_declare_gradient_op("Tanh", lambda y, dy: dy * (1 - y * y), lambda y: -2 * y, False)
_declare_gradient_op("Sqrt", lambda y, dy: 0.5 * dy / y, lambda y: -0.5 / (y * y), True)
_declare_gradient_op("Rsqrt", lambda y, dy: -0.5 * dy * y * (y * y), lambda y: -1.5 * y * y, True)
_declare_gradient_op("Reciprocal", lambda y, dy: -dy * y * y, lambda y: -2 * y, True)
_declare_gradient_op("Inv", lambda y, dy: -dy * y * y, lambda y: -2 * y, True)

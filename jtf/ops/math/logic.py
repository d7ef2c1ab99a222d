"""Comparisons, and logical and bitwise operations."""

import operator

import numpy as np
from jax import lax

from jtf.ops.declare import (
    ANY,
    COMPLEX,
    INTEGER,
    NUMERIC,
    PORTABLE,
    QUANTIZED,
    REAL,
    SIGNED,
    STRUCTURAL,
    Array,
    DType,
    context,
    dt,
    kernel,
    no_gradient,
    op,
    require,
    types,
    xp,
)
from jtf.ops.derivatives import Body
from jtf.ops.math.rows import binary, portable, unary


def _comparison(on_host: Body, primitive: Body) -> Body:
    def compare(x: Array, y: Array) -> Array:
        return primitive(*xp.broadcast_arrays(x, y)) if context().tracing else on_host(x, y)

    return compare


binary("Less", _comparison(np.less, lax.lt), REAL, output="z: bool")
binary("LessEqual", _comparison(np.less_equal, lax.le), REAL, output="z: bool")
binary("Greater", _comparison(np.greater, lax.gt), REAL, output="z: bool")
binary("GreaterEqual", _comparison(np.greater_equal, lax.ge), REAL, output="z: bool")


def _declare_equality(name: str, compare: Body, if_incompatible: bool) -> None:
    @op(f"{name}(x: T, y: T) -> z: bool", runs=PORTABLE, T=ANY)
    @kernel(name, runs=STRUCTURAL, T=QUANTIZED)
    def equality(x: Array, y: Array, *, incompatible_shape_error: bool = True) -> Array:
        if not incompatible_shape_error:
            sizes = zip(reversed(x.shape), reversed(y.shape))
            if any(a != b and 1 not in (a, b) for a, b in sizes):
                return xp.asarray(if_incompatible)
        return compare(x, y)


_declare_equality("Equal", _comparison(np.equal, lax.eq), if_incompatible=False)
_declare_equality("NotEqual", _comparison(np.not_equal, lax.ne), if_incompatible=True)


@op("ApproximateEqual(x: T, y: T) -> z: bool", runs=PORTABLE, T=NUMERIC,
    kernel_types={"T": REAL | COMPLEX})  # fmt: skip
def approximate_equal(x: Array, y: Array, *, tolerance: float = 1e-5) -> Array:
    require(x.shape == y.shape, f"the shapes {list(x.shape)} and {list(y.shape)} must be equal")
    return abs(x - y) <= tolerance


_TESTABLE = SIGNED | types(dt.uint8, dt.float32, dt.float64, dt.bool_, dt.string)


@op("ToBool(input: T) -> output: bool", runs=PORTABLE, T=ANY)
def to_bool(x: Array, *, T: DType) -> Array:
    """Python's truth of a scalar; any other tensor is true unless it is empty."""
    if x.ndim:
        return xp.asarray(x.size > 0)
    require(T in _TESTABLE.members, f"a {T.name} scalar cannot be converted to a boolean")
    return np.asarray(x.item() != b"") if x.dtype.hasobject else x != 0


op("LogicalAnd(x: bool, y: bool) -> z: bool", runs=PORTABLE)(lambda x, y: x & y)
op("LogicalOr(x: bool, y: bool) -> z: bool", runs=PORTABLE)(lambda x, y: x | y)
op("LogicalNot(x: bool) -> y: bool", runs=PORTABLE)(lambda x: ~x)


def _shifting(shift: Body) -> Body:
    """Counts outside the width of the type are clamped to it."""
    return lambda x, y: shift(x, xp.clip(y, 0, 8 * x.dtype.itemsize - 1))


def _population_count(x: Array) -> Array:
    return xp.bitwise_count(x.astype(f"uint{8 * x.dtype.itemsize}"))


binary("BitwiseAnd", portable("bitwise_and"), INTEGER)
binary("BitwiseOr", portable("bitwise_or"), INTEGER)
binary("BitwiseXor", portable("bitwise_xor"), INTEGER)
binary("LeftShift", _shifting(operator.lshift), INTEGER)
binary("RightShift", _shifting(operator.rshift), INTEGER)
unary("Invert", portable("invert"), INTEGER)
unary("PopulationCount", _population_count, INTEGER, result="uint8")

no_gradient(
    "Less", "LessEqual", "Greater", "GreaterEqual", "Equal", "NotEqual", "ApproximateEqual",
    "ToBool", "LogicalAnd", "LogicalOr", "LogicalNot", "BitwiseAnd", "BitwiseOr", "BitwiseXor",
    "LeftShift", "RightShift", "Invert", "PopulationCount",
)  # fmt: skip

"""Top-level aliases of names in `math`, `linalg` and `debugging`."""

from jtf.api._shared.wrapping import binary
from jtf.api.debugging import Assert, assert_equal, assert_greater, assert_less, assert_rank
from jtf.api.linalg import eig, eigvals, einsum, matmul, norm, tensordot
from jtf.api.linalg import sqrtm as matrix_square_root
from jtf.api.math import (
    abs,
    acos,
    acosh,
    add,
    add_n,
    argmax,
    argmin,
    asin,
    asinh,
    atan,
    atan2,
    atanh,
    cos,
    cosh,
    cumsum,
    divide,
    equal,
    exp,
    floor,
    greater,
    greater_equal,
    less,
    less_equal,
    logical_and,
    logical_not,
    logical_or,
    maximum,
    minimum,
    multiply,
    negative,
    not_equal,
    pow,
    reduce_all,
    reduce_any,
    reduce_logsumexp,
    reduce_max,
    reduce_mean,
    reduce_min,
    reduce_prod,
    reduce_sum,
    round,
    scalar_mul,
    sigmoid,
    sign,
    sin,
    sinh,
    sqrt,
    square,
    subtract,
    tan,
    tanh,
    truediv,
)

__all__ = [
    "Assert", "abs", "acos", "acosh", "add", "add_n", "argmax", "argmin", "asin", "asinh",
    "assert_equal", "assert_greater", "assert_less", "assert_rank", "atan", "atan2", "atanh", "cos",
    "cosh", "cumsum", "divide", "eig", "eigvals", "einsum", "equal", "exp", "floor", "greater",
    "greater_equal", "less", "less_equal", "logical_and", "logical_not", "logical_or", "matmul",
    "matrix_square_root", "maximum", "minimum", "multiply", "negative", "norm", "not_equal", "pow",
    "realdiv", "reduce_all", "reduce_any", "reduce_logsumexp", "reduce_max", "reduce_mean",
    "reduce_min", "reduce_prod", "reduce_sum", "round", "scalar_mul", "sigmoid", "sign", "sin",
    "sinh", "sqrt", "square", "subtract", "tan", "tanh", "tensordot", "truediv", "truncatediv",
    "truncatemod",
]  # fmt: skip

realdiv = binary("realdiv", "RealDiv")
truncatediv = binary("truncatediv", "TruncateDiv")
truncatemod = binary("truncatemod", "TruncateMod")

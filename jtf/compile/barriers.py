"""Keeps XLA's CPU compiler from computing again, inside each reader, a value that is in memory.

It fuses element-wise code into every op that reads it, even if a product needs the value stored.
The last block of a residual network would then add up all the blocks before it.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from jax import lax
from jax.extend.core import JaxprEqn, Var, jaxprs_in_params

from jtf.compile.hoisting import CALLS, size, variables

_FEWEST_ELEMENTS = 4096
_VIEWS = frozenset({"reshape", "squeeze", "stop_gradient"})
_MOVES = frozenset({"slice", "pad", "broadcast_in_dim", "transpose", "concatenate", "rev"})
_ARITHMETIC = frozenset(
    {"abs", "add", "add_any", "clamp", "div", "max", "min", "mul", "neg", "sign", "square", "sub"}
    | {"erf", "erfc", "exp", "integer_pow", "log", "logistic", "rsqrt", "sqrt", "tanh"}
    | {"and", "convert_element_type", "eq", "ge", "gt", "le", "lt", "ne", "not", "or", "select_n"}
)
_MEMORY = object()
"""Stands for the readers that XLA does not fuse with."""


def _is_arithmetic(equation: JaxprEqn) -> bool:
    if equation.primitive.name not in CALLS:
        return equation.primitive.name in _ARITHMETIC
    inner = [each for jaxpr in jaxprs_in_params(equation.params) for each in jaxpr.eqns]
    return len(equation.outvars) == 1 and all(
        _is_arithmetic(each) or each.primitive.name == "broadcast_in_dim" for each in inner
    )


def with_barriers(equations: Sequence[JaxprEqn], outputs: Sequence[Any]) -> list[JaxprEqn]:
    # For each value, the ends of the fusions that read it.
    readers: dict[Var, set[Any]] = defaultdict(set, {var: {_MEMORY} for var in variables(outputs)})
    result = []
    for equation in reversed(equations):
        name, is_arithmetic, ends = equation.primitive.name, _is_arithmetic(equation), {_MEMORY}
        if name in _VIEWS:
            ends = readers[equation.outvars[0]]
        elif is_arithmetic or name in _MOVES:
            (var,) = equation.outvars
            ends = {var if end is _MEMORY else end for end in readers[var]}
            if is_arithmetic and var in ends and len(ends) > 1 and size(var) >= _FEWEST_ELEMENTS:
                made: list[Any] = [Var(var.aval)]
                barrier = lax.optimization_barrier_p
                result.append(equation.replace(primitive=barrier, params={}, invars=made))
                equation, ends = equation.replace(outvars=made), {var}
        for var in variables(equation.invars):
            readers[var] |= ends
        result.append(equation)
    return result[::-1]

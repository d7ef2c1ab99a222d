"""Keeps XLA's CPU compiler from computing a value again and again inside the ops that read it.

It fuses element-wise code into every reader, even if a product needs the value stored. The last
block of a residual network would then add up all the blocks before it, and a batch norm would work
out each channel's factor at every pixel.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from jax import lax
from jax.extend.core import JaxprEqn, Var

from jtf.compile.equations import is_arithmetic
from jtf.compile.hoisting import size, variables

_FEWEST_ELEMENTS = 4096
_FEWEST_REPEATS = 32
_VIEWS = frozenset({"reshape", "squeeze", "stop_gradient", "broadcast_in_dim", "slice"})
_MOVES = frozenset({"slice", "pad", "broadcast_in_dim", "transpose", "concatenate", "rev"})
_MEMORY = object()
"""Stands for the readers that XLA does not fuse with."""
_EVERY_ROW = object()
"""Stands for those that repeat a value along outer axes, where the compiler cannot hoist it."""


def with_barriers(equations: Sequence[JaxprEqn], outputs: Sequence[Any]) -> list[JaxprEqn]:
    # For each value, the ends of the fusions that read it.
    readers: dict[Var, set[Any]] = defaultdict(set, {var: {_MEMORY} for var in variables(outputs)})
    result = []
    for equation in reversed(equations):
        name, computes, ends = equation.primitive.name, is_arithmetic(equation), {_MEMORY}
        if _is_view(equation):
            ends = readers[equation.outvars[0]]
        elif name.startswith("reduce_"):
            # XLA runs it as one step with all that leads to it, unless a barrier parts them.
            ends = set()
        elif computes or name in _MOVES:
            (var,) = equation.outvars
            ends = {var if end is _MEMORY else end for end in readers[var]}
            is_stored_too = var in ends and len(ends) > 1 and size(var) >= _FEWEST_ELEMENTS
            if computes and (is_stored_too or _EVERY_ROW in ends):
                made: list[Any] = [Var(var.aval)]
                barrier = lax.optimization_barrier_p
                result.append(equation.replace(primitive=barrier, params={}, invars=made))
                equation, ends = equation.replace(outvars=made), {var}
        for var in variables(equation.invars):
            readers[var] |= ends
            if (computes or name == "broadcast_in_dim") and _is_repeated_row(var, equation):
                readers[var].add(_EVERY_ROW)
        result.append(equation)
    return result[::-1]


def _is_view(equation: Any) -> bool:
    name, operands = equation.primitive.name, equation.invars
    if name == "pad":
        return not np.any(equation.params["padding_config"])
    return name in _VIEWS and size(operands[0]) == size(equation.outvars[0])


def _is_repeated_row(var: Any, reader: Any) -> bool:
    result = reader.outvars[0].aval
    if not var.aval.shape or result.size < max(_FEWEST_ELEMENTS, _FEWEST_REPEATS * size(var)):
        return False
    last = result.ndim - 1
    axes = reader.params.get("broadcast_dimensions", range(var.aval.ndim))
    return axes[-1] == last and var.aval.shape[-1] > 1

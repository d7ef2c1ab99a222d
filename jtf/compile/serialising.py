"""Keeps code that is meant for one core on the thread that calls it.

Since JAX 0.11, XLA hands every other step that is ready to a second thread before it starts a
product or a large reduction. It does not look for those inside a call, so each gets one.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import jax
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend.core import JaxprEqn

from jtf.compile.costs import PRODUCTS, Cost
from jtf.compile.hoisting import free_variables, part, size, variables
from jtf.compile.staging import described

HANDS_OVER = jax.__version_info__ >= (0, 11)
_FEWEST_ELEMENTS = dict.fromkeys(PRODUCTS, 1024) | {"reduce_sum": 4096, "reduce_max": 4096}
"""In the largest operand. XLA generates code for less, which it can fuse."""
_LONGEST_MICROSECONDS = 300
"""For each product. Longer ones hide the hand-over, and a call can only hinder the compiler."""


def serialised(jaxpr: Any) -> Any:
    if not (HANDS_OVER and _has_parallel_products(jaxpr.eqns)):
        return jaxpr
    cost = Cost().add(jaxpr.eqns)
    is_brief = cost.microseconds < _LONGEST_MICROSECONDS * cost.products
    return jaxpr.replace(eqns=list(_in_calls(jaxpr))) if is_brief else jaxpr


def _has_parallel_products(equations: Sequence[JaxprEqn]) -> bool:
    depths: dict[Any, int] = {}
    count = 0
    for equation in equations:
        depth = max((depths.get(var, 0) for var in variables(equation.invars)), default=0)
        if equation.primitive.name in PRODUCTS:
            count, depth = count + 1, depth + 1
            if depth < count:
                return True
        depths.update(dict.fromkeys(equation.outvars, depth))
    return False


def _needs_a_call(equation: Any) -> bool:
    name, operands = equation.primitive.name, equation.invars
    if name == "dot_general":
        # XLA makes matrices of other operands, and does that well only with the code around them.
        _, (batch, _) = equation.params["dimension_numbers"]
        shapes = [x.aval.shape for x in operands]
        if any(len(shape) != len(batch) + 2 or 1 in shape[-2:] for shape in shapes):
            return False
    return name in _FEWEST_ELEMENTS and max(map(size, operands)) >= _FEWEST_ELEMENTS[name]


def _in_calls(jaxpr: Any) -> Iterator[JaxprEqn]:
    transposes = {e.outvars[0]: e for e in jaxpr.eqns if e.primitive.name == "transpose"}
    for equation in jaxpr.eqns:
        if not _needs_a_call(equation):
            yield equation
            continue
        # A product can read a transposed operand in place, if it sees the transposition.
        operands = dict.fromkeys(variables(equation.invars))
        inner = [*(transposes[var] for var in operands if var in transposes), equation]
        inputs = free_variables(inner, ())
        body = jax.jit(part(jaxpr, inner, inputs, equation.outvars))
        traced = jax.make_jaxpr(set_xla_metadata(inlineable="false")(body))
        (call,) = traced(*described([var.aval for var in inputs])).jaxpr.eqns
        yield call.replace(invars=list(inputs), outvars=equation.outvars)

"""Moves the products that do not depend on a loop's carry out of it, as one large product each.

A recurrent cell multiplies its input by a matrix at every step. That can be done for all steps at
once, which is several times more efficient.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax

from jtf.compile.hoisting import needed, part, size, variables
from jtf.compile.staging import Staged
from jtf.ops.cpu.fusion import written_out

_MOST_ELEMENTS = 1 << 24
_FEWEST_ROWS = 8
"""With this many rows, a product is already efficient where it is."""


def with_products_first(
    staged: Staged, xs: list[Any], device_type: str
) -> tuple[list[Any], Callable[..., Any]]:
    """For a body whose last arguments are rows of `xs`: more to scan over, and what is left.

    What is left is called with the carry's leaves and a row of each.
    """
    jaxpr = staged.jaxpr
    counters = jaxpr.invars[len(jaxpr.invars) - len(xs) :]
    products = _products(jaxpr, counters)
    results = [product.outvars[0] for product in products]
    if not products or len(xs[0]) * sum(map(size, results)) > _MOST_ELEMENTS:
        return xs, lambda carry, row: staged(*carry, *row)
    before = part(jaxpr, needed(jaxpr.eqns, results), [*jaxpr.constvars, *counters], results)
    rest = [equation for equation in jaxpr.eqns if not any(equation is p for p in products)]
    inputs = [*jaxpr.constvars, *jaxpr.invars, *results]
    inside = part(jaxpr, needed(rest, jaxpr.outvars), inputs, jaxpr.outvars)
    computed = jax.vmap(lambda *row: before(*staged.consts, *row))(*xs)

    def trip(carry: Sequence[Any], row: Sequence[Any]) -> Any:
        # On a CPU, arithmetic that is fused with the choice of a row is not vectorised.
        row = [*map(written_out, row)] if device_type == "CPU" else row
        return staged.filled(inside(*staged.consts, *carry, *row))

    return [*xs, *computed], trip


def _products(jaxpr: Any, counters: Sequence[Any]) -> list[Any]:
    """Those of a matrix that is the same on every trip with a value that only counters select."""
    fixed, counted = set(jaxpr.constvars), set(counters)
    found = []
    for equation in jaxpr.eqns:
        inputs = set(variables(equation.invars))
        if equation.effects or not all(var in fixed or var in counted for var in inputs):
            continue
        (fixed if inputs <= fixed else counted).update(equation.outvars)
        if equation.primitive.name == "dot_general" and inputs & fixed and inputs & counted:
            found.append(equation)
    return [each for each in found if math.prod(each.outvars[0].aval.shape[:-1]) < _FEWEST_ROWS]

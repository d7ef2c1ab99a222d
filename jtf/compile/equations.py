"""Kinds of JAX equations, and calls as the equations that they run."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from jax.extend.core import JaxprEqn, Var, jaxprs_in_params

from jtf.compile.hoisting import variables

CALLS = frozenset({"jit", "closed_call", "custom_jvp_call", "custom_vjp_call"})
"""Primitives that only run their one body."""
_ARITHMETIC = frozenset(
    {"abs", "add", "add_any", "clamp", "div", "max", "min", "mul", "neg", "sign", "square", "sub"}
    | {"erf", "erfc", "exp", "integer_pow", "log", "logistic", "rsqrt", "sqrt", "tanh"}
    | {"and", "convert_element_type", "eq", "ge", "gt", "le", "lt", "ne", "not", "or", "select_n"}
)


def is_arithmetic(equation: JaxprEqn) -> bool:
    if equation.primitive.name not in CALLS:
        return equation.primitive.name in _ARITHMETIC
    inner = [each for jaxpr in jaxprs_in_params(equation.params) for each in jaxpr.eqns]
    return len(equation.outvars) == 1 and all(
        is_arithmetic(each) or each.primitive.name == "broadcast_in_dim" for each in inner
    )


def inlined(equations: Sequence[JaxprEqn]) -> Iterator[JaxprEqn]:
    for equation in equations:
        if equation.primitive.name in CALLS:
            (inner,) = jaxprs_in_params(equation.params)
            results = inner.outvars
            made = {var for each in inner.eqns for var in each.outvars}
            if not inner.constvars and len(made.intersection(variables(results))) == len(results):
                # Calls share their bodies, so each copy needs variables of its own.
                names: dict[Any, Any] = {var: Var(var.aval) for var in made}
                names.update(zip([*results, *inner.invars], [*equation.outvars, *equation.invars]))
                yield from inlined([_renamed(each, names) for each in inner.eqns])
                continue
        yield equation


def _renamed(equation: JaxprEqn, names: Mapping[Any, Any]) -> JaxprEqn:
    inputs = [names[atom] if isinstance(atom, Var) else atom for atom in equation.invars]
    return equation.replace(invars=inputs, outvars=[names[var] for var in equation.outvars])

"""Puts traced code into the forms that XLA compiles well for a CPU, in loops and branches too."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from jax import lax
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn, Var

from jtf.compile.barriers import with_barriers
from jtf.compile.equations import CALLS


def for_cpu(jaxpr: Any) -> Any:
    return _Rewriter().jaxpr(jaxpr, is_call=False)


class _Rewriter:
    def __init__(self) -> None:
        self._done: dict[int, Any] = {}
        """Calls share their bodies, and must go on sharing them to be lowered once."""

    def jaxpr(self, jaxpr: Any, is_call: bool) -> Any:
        equations = [new for old in jaxpr.eqns for new in self._equation(old)]
        equations = equations if is_call else with_barriers(equations, jaxpr.outvars)
        is_same = [*map(id, equations)] == [*map(id, jaxpr.eqns)]
        return jaxpr if is_same else jaxpr.replace(eqns=equations)

    def _equation(self, equation: JaxprEqn) -> Iterator[JaxprEqn]:
        name, params = equation.primitive.name, equation.params
        if name == "conv_general_dilated":
            yield from _channels_last(equation)
        elif name in CALLS or name in ("scan", "while", "cond"):
            new = {key: self._parameter(value, name in CALLS) for key, value in params.items()}
            is_same = all(new[key] is value for key, value in params.items())
            yield equation if is_same else equation.replace(params=new)
        else:
            yield equation

    def _parameter(self, value: Any, is_call: bool) -> Any:
        if type(value) is tuple and value and isinstance(value[0], Jaxpr | ClosedJaxpr):
            return tuple(self._parameter(each, is_call) for each in value)
        if not isinstance(value, Jaxpr | ClosedJaxpr):
            return value
        if id(value) not in self._done:
            old = getattr(value, "jaxpr", value)
            new = self.jaxpr(old, is_call)
            closed = new if old is value else value.replace(jaxpr=new)
            self._done[id(value)] = value if new is old else closed
        return self._done[id(value)]


def _channels_last(equation: JaxprEqn) -> Iterator[JaxprEqn]:
    """XLA has fast code for one layout, and converts the others only outside loops and branches.

    A gradient as JAX derives it has another layout, and would be some 20 times as slow there.
    """
    numbers = equation.params["dimension_numbers"]
    last = len(numbers.out_spec) - 1
    images = 0, last, *range(1, last)
    usual = lax.ConvDimensionNumbers(images, (last, last - 1, *range(last - 1)), images)
    if numbers == usual:
        yield equation
        return
    orders = [np.array(given)[np.argsort(wanted)] for given, wanted in zip(numbers, usual)]
    atoms: list[Any] = [*equation.invars, *equation.outvars]
    moved: list[Any] = [
        Var(atom.aval.update(shape=tuple(atom.aval.shape[axis] for axis in order)))
        for atom, order in zip(atoms, orders)
    ]

    def transposition(source: Any, order: np.ndarray, result: Any) -> JaxprEqn:
        params = {"permutation": tuple(order.tolist())}
        return equation.replace(
            primitive=lax.transpose_p, params=params, invars=[source], outvars=[result]
        )

    yield from map(transposition, atoms[:2], orders, moved)
    params = equation.params | {"dimension_numbers": usual}
    yield equation.replace(params=params, invars=moved[:2], outvars=moved[2:])
    yield transposition(moved[2], np.argsort(orders[2]), atoms[2])

"""Splits a traced cluster into what depends only on its weights, and what runs on every call."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
from jax.extend.core import JaxprEqn, Var

_MOST_GROWTH = 5
"""A result may be this many times its weights. Broadcasts are cheaper to repeat than to load."""

_LARGEST_REARRANGED = 1 << 20
"""In elements. What a gather gives, such as a banded filter, is never cheaper to repeat."""

_FREE = frozenset(
    {"reshape", "slice", "squeeze", "broadcast_in_dim", "stop_gradient", "device_put"}
)


@dataclass(frozen=True, repr=False)
class Part:
    """Some of a jaxpr's equations, as a function. `jit` would print them all for its `repr`."""

    jaxpr: Any

    @property
    def inputs(self) -> Sequence[Var]:
        return self.jaxpr.invars

    def __call__(self, *args: Any) -> list[Any]:
        return jax.core.eval_jaxpr(self.jaxpr, [], *args)


def variables(atoms: Iterable[Any]) -> list[Var]:
    return [atom for atom in atoms if isinstance(atom, Var)]


def needed(equations: Sequence[JaxprEqn], outputs: Iterable[Any]) -> list[JaxprEqn]:
    live, kept = set(variables(outputs)), []
    for equation in reversed(equations):
        if equation.effects or not live.isdisjoint(equation.outvars):
            live.update(variables(equation.invars))
            kept.append(equation)
    return kept[::-1]


def free_variables(equations: Sequence[JaxprEqn], outputs: Iterable[Any]) -> list[Var]:
    made = {var for equation in equations for var in equation.outvars}
    used = variables([*(atom for equation in equations for atom in equation.invars), *outputs])
    return [var for var in dict.fromkeys(used) if var not in made]


def part(jaxpr: Any, equations: Sequence[JaxprEqn], inputs: Any, outputs: Any) -> Part:
    return Part(jaxpr.replace(constvars=[], invars=inputs, outvars=outputs, eqns=list(equations)))


def size(var: Any) -> int:
    return math.prod(var.aval.shape)


def split(equations: Sequence[JaxprEqn], weights: Iterable[Var]) -> tuple[list[JaxprEqn], ...]:
    """The equations worth running once for given weights, and all that must run on each call."""
    sources = {var: size(var) for var in weights}
    once, costly = [], set()
    for equation in equations:
        inputs = variables(equation.invars)
        if equation.effects or not all(var in sources for var in inputs):
            continue
        available = sum(sources[var] for var in inputs)
        if equation.primitive.name == "gather":
            available = max(available, min(size(equation.outvars[0]), _LARGEST_REARRANGED))
        is_free = equation.primitive.name in _FREE
        if is_free or sum(map(size, equation.outvars)) <= _MOST_GROWTH * available:
            once.append(equation)
            sources.update(dict.fromkeys(equation.outvars, available))
            if not is_free and sum(map(size, equation.outvars)) > 1:
                costly.add(id(equation))
    return once, [equation for equation in equations if id(equation) not in costly]

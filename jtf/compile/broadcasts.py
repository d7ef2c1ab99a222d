"""Does arithmetic on broadcast values before the broadcast, where there is less of it.

The gradient of a mean, for one, spreads a vector over a whole batch and only then divides it.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from jax.extend.core import JaxprEqn, Var

from jtf.compile.equations import CALLS, inlined, is_arithmetic
from jtf.compile.hoisting import size

_FEWEST_ELEMENTS = 4096


class _Broadcast(NamedTuple):
    equation: Any
    source: Any
    axes: tuple[int, ...]
    """Where each of the source's axes goes."""

    def extents(self, rank: int) -> list[int]:
        sizes = dict(zip(self.axes, self.source.aval.shape))
        return [sizes.get(axis, 1) for axis in range(rank)]

    def into(self, result: Any) -> JaxprEqn:
        changes = {"shape": result.aval.shape, "broadcast_dimensions": self.axes}
        params = self.equation.params | changes
        return self.equation.replace(invars=[self.source], outvars=[result], params=params)


def with_late_broadcasts(equations: Sequence[JaxprEqn]) -> list[JaxprEqn]:
    """Some of the original broadcasts are left unused."""
    return list(_rewritten(equations, {}))


def _rewritten(equations: Any, known: dict[Var, _Broadcast]) -> Iterator[JaxprEqn]:
    for equation in equations:
        spread = [known.get(x) if isinstance(x, Var) else None for x in equation.invars]
        if equation.primitive.name == "broadcast_in_dim":
            source, axes = equation.invars[0], equation.params["broadcast_dimensions"]
            if inner := spread[0]:
                source, axes = inner.source, [axes[axis] for axis in inner.axes]
            known[equation.outvars[0]] = _Broadcast(equation, source, tuple(axes))
            yield equation
        elif not (any(spread) and (shape := _smaller_shape(equation, spread))):
            yield equation
        elif equation.primitive.name not in CALLS:
            yield from _at_shape(equation, shape, spread, known)
        elif (body := list(inlined([equation]))) and body[0] is not equation:
            yield from _rewritten(body, known)
        else:
            yield equation


def _smaller_shape(equation: Any, spread: Sequence[_Broadcast | None]) -> tuple[int, ...] | None:
    if not is_arithmetic(equation) or size(equation.outvars[0]) < _FEWEST_ELEMENTS:
        return None
    rank = equation.outvars[0].aval.ndim
    extents = [
        each.extents(x.aval.ndim) if each else x.aval.shape
        for x, each in zip(equation.invars, spread)
    ]
    shape = tuple(map(max, zip(*(each for each in extents if len(each) == rank))))
    return shape if math.prod(shape) < size(equation.outvars[0]) else None


def _at_shape(
    equation: Any,
    shape: tuple[int, ...],
    spread: Sequence[_Broadcast | None],
    known: dict[Var, _Broadcast],
) -> Iterator[JaxprEqn]:
    def resized(atom: Any) -> Var:
        return Var(atom.aval.update(shape=tuple(map(min, atom.aval.shape, shape))))

    operands = [resized(x) if each else x for x, each in zip(equation.invars, spread)]
    yield from (each.into(x) for x, each in zip(operands, spread) if each)
    (result,) = equation.outvars
    small, template = resized(result), next(filter(None, spread)).equation
    known[result] = _Broadcast(template, small, tuple(range(len(shape))))
    yield equation.replace(invars=operands, outvars=[small])
    yield known[result].into(result)

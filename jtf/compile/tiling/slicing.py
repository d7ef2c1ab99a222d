"""Rewrites traced code to work on equal slices of its batch, wherever an equation allows that."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jax.extend.core import JaxprEqn, Var

from jtf.compile.costs import Cost
from jtf.compile.hoisting import size
from jtf.compile.tiling.links import Link, links, sliced_parameters

_DEEPEST_REMADE = 16
_FEWEST_MULTIPLIES_A_SUM = 64


class Sliced:
    """`equations` has some on whole values, and some that run once for each of `count` slices."""

    def __init__(self, equations: Sequence[JaxprEqn], batched: Sequence[Var], count: int) -> None:
        self.batched, self.count = set(batched), count
        self.equations: list[JaxprEqn] = []
        self.slices: set[Var] = set()
        self.cut: dict[Var, tuple[Var, int]] = {}
        """For a slice that no equation makes, the whole value and the axis."""
        self.joined: dict[Var, tuple[Var, int | np.ufunc]] = {}
        """For a whole value that no equation makes, its slice and how those are put together."""
        self._axes: dict[Var, int] = dict.fromkeys(batched, 0)
        self._known: dict[tuple[Var, Any], Var] = {}
        self._makers: dict[Var, JaxprEqn] = {}
        for equation in equations:
            if link := self._link(equation):
                for var, part in zip(equation.outvars, self._add(equation, link, _DEEPEST_REMADE)):
                    self.joined[var] = part, link.output
                    if isinstance(link.output, int):
                        self._axes[var] = link.output
            else:
                self._makers.update(dict.fromkeys(equation.outvars, equation))
                self.equations.append(equation)

    def _link(self, equation: JaxprEqn) -> Link | None:
        found = [self._axes.get(x) if isinstance(x, Var) else None for x in equation.invars]
        if all(axis is None for axis in found):
            return None
        for link in links(equation, self.count):
            if all(axis is None or axis == wanted for axis, wanted in zip(found, link.inputs)):
                return link if isinstance(link.output, int) or self._adds_little(equation) else None
        return None

    def _adds_little(self, equation: JaxprEqn) -> bool:
        """Adding up a large result from every slice can cost more than making it once."""
        products = Cost().add([equation]).multiplies // _FEWEST_MULTIPLIES_A_SUM
        return size(equation.outvars[0]) * self.count <= (products or size(equation.invars[0]))

    def _add(self, equation: JaxprEqn, link: Link, depth: int) -> list[Var]:
        inputs = [
            atom if axis is None else self._slice(atom, axis, depth)
            for atom, axis in zip(equation.invars, link.inputs)
        ]
        results = [self._new_slice(var, link.output) for var in equation.outvars]
        params = sliced_parameters(equation, link, self.count)
        self.equations.append(equation.replace(invars=inputs, outvars=results, params=params))
        return results

    def _new_slice(self, var: Any, axis: int | np.ufunc) -> Var:
        shape = [n // self.count if at == axis else n for at, n in enumerate(var.aval.shape)]
        part = self._known[var, axis] = Var(var.aval.update(shape=tuple(shape)))
        self.slices.add(part)
        return part

    def _slice(self, var: Any, axis: int, depth: int) -> Var:
        """A broadcast, say, is made again at the slice's size and never exists whole."""
        if (var, axis) not in self._known:
            maker = self._makers.get(var) if depth else None
            ways = [x for x in links(maker, self.count) if x.output == axis] if maker else []
            if maker and ways:
                self._add(maker, ways[0], depth - 1)
            else:
                self.cut[self._new_slice(var, axis)] = var, axis
        return self._known[var, axis]

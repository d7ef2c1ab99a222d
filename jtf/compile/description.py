"""Traced code as text that says all about it, so that the disk cache can answer before lowering."""

import enum
import hashlib
from collections.abc import Sequence
from functools import cache
from typing import Any

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, Literal, Primitive

from jtf.compile.equations import CALLS

_PLAIN = (type(None), int, float, str, np.generic, np.dtype, enum.Enum)


class _Opaque(Exception):
    """The code depends on something that has no full description, such as a callback."""


@cache
def _own_primitives() -> frozenset[Primitive]:
    return frozenset(each for each in vars(jax.lax).values() if isinstance(each, Primitive))


def description(jaxpr: Any, constants: Sequence[Any]) -> str | None:
    """For `jaxpr` with its first inputs fixed, lowered under the settings in force."""
    writer = _Writer()
    try:
        return f"{writer.text(constants)}{writer.code(jaxpr)}{sorted(jax.config.values.items())}"
    except _Opaque:
        return None


class _Writer:
    """Calls share their bodies and values their types, so it describes each of those once."""

    def __init__(self) -> None:
        self._bodies: dict[int, str] = {}
        self._type = cache(repr)

    def code(self, jaxpr: Any) -> str:
        numbers: dict[Any, int] = {}

        def new(variables: Sequence[Any]) -> list[str]:
            for var in variables:
                numbers[var] = len(numbers)
            return [self._type(var.aval) for var in variables]

        def read(atoms: Sequence[Any]) -> list[Any]:
            return [self._literal(x) if isinstance(x, Literal) else numbers[x] for x in atoms]

        lines: list[Any] = [new([*jaxpr.constvars, *jaxpr.invars])]
        for equation in jaxpr.eqns:
            name, params = equation.primitive.name, equation.params
            if name in CALLS:
                # Only the body decides what a call computes.
                params = {k: x for k, x in params.items() if isinstance(x, Jaxpr | ClosedJaxpr)}
            elif equation.primitive not in _own_primitives():
                raise _Opaque
            settings = self.text(
                [*sorted(params.items()), *(equation.ctx.xla_metadata or {}).items()]
            )
            lines.append((name, settings, read(equation.invars), new(equation.outvars)))
        # A digest, because each enclosing `repr` would double the escapes in the text itself.
        return hashlib.sha256(repr([*lines, read(jaxpr.outvars)]).encode()).hexdigest()

    def _literal(self, literal: Literal) -> tuple[str, str]:
        return self._type(literal.aval), self.text(np.asarray(literal.val))

    def text(self, value: Any) -> str:
        if isinstance(value, _PLAIN):
            return repr(value)
        if isinstance(value, tuple | list):
            return f"[{','.join(map(self.text, value))}]"
        if isinstance(value, Jaxpr | ClosedJaxpr):
            if id(value) not in self._bodies:
                constants, body = getattr(value, "consts", ()), getattr(value, "jaxpr", value)
                self._bodies[id(value)] = self.text(constants) + self.code(body)
            return self._bodies[id(value)]
        if hasattr(value, "__array__"):
            array = np.asarray(value)
            return f"{array.dtype}{array.shape}{array.tobytes().hex()}"
        raise _Opaque

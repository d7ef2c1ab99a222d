"""`tf.Module`, and name scopes."""

import functools
import re
from collections.abc import Callable, Iterator
from typing import Any, Self

from jtf.runtime import nest
from jtf.runtime.function import BOUND_FUNCTIONS, converted_if_tracing
from jtf.runtime.objects.trackable import Trackable
from jtf.runtime.state import state
from jtf.runtime.variables import Variable


class name_scope:
    """Prefixes the names of the nodes and variables made in its block.

    A name that ends in a slash is a whole scope, which is entered again.
    """

    def __init__(self, name: str) -> None:
        if not isinstance(name, str):
            raise ValueError("name for name_scope must be a string.")
        self.name = name
        self._outer: list[str] = []

    def __enter__(self) -> str:
        self._outer.append(state.name_scope)
        if not self.name or self.name.endswith("/"):
            state.name_scope = self.name
        else:
            scope = state.name_scope + self.name
            state.name_scope = f"{state.graph.unique_name(scope) if state.graph else scope}/"
        return state.name_scope

    def __exit__(self, *exception: object) -> None:
        state.name_scope = self._outer.pop()


class Module(Trackable):
    """A named object whose variables and submodules are found among its attributes."""

    def __init__(self, name: str | None = None) -> None:
        if name is None:
            name = _snake_case(type(self).__name__)
        elif not re.fullmatch(r"[a-zA-Z_]\w*", name):
            raise ValueError(f"{name!r} is not a valid module name: it must be an identifier.")
        self._name = name
        self._scope = f"{state.name_scope}{name}/"

    @property
    def name(self) -> str:
        return self._name

    @property
    def name_scope(self) -> name_scope:
        return name_scope(self._scope)

    @property
    def variables(self) -> tuple[Variable, ...]:
        """This module's, by attribute name, and then those of each submodule in turn."""
        return tuple(leaf for leaf in self._leaves({id(self)}) if isinstance(leaf, Variable))

    @property
    def trainable_variables(self) -> tuple[Variable, ...]:
        return tuple(variable for variable in self.variables if variable.trainable)

    @property
    def non_trainable_variables(self) -> tuple[Variable, ...]:
        return tuple(variable for variable in self.variables if not variable.trainable)

    @property
    def submodules(self) -> tuple["Module", ...]:
        return tuple(leaf for leaf in self._leaves({id(self)}) if isinstance(leaf, Module))

    def _leaves(self, seen: set[int]) -> Iterator[Any]:
        children = []
        for name, value in sorted(vars(self).items()):
            for leaf in nest.flatten(value) if name != BOUND_FUNCTIONS else ():
                if isinstance(leaf, Module | Variable) and id(leaf) not in seen:
                    seen.add(id(leaf))
                    yield leaf
                    if isinstance(leaf, Module):
                        children.append(leaf)
        for child in children:
            yield from child._leaves(seen)

    @classmethod
    def with_name_scope(cls, method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method)
        def scoped(self: Self, *args: Any, **kwargs: Any) -> Any:
            with self.name_scope:
                return converted_if_tracing(method)(self, *args, **kwargs)

        return scoped


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", name).lower()

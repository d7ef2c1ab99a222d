"""`variable_scope` and `get_variable`: variables that are shared by name."""

import enum
import inspect
import itertools
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import jtf
from jtf.api.compat.v1 import first_values
from jtf.api.compat.v1.variables import Variable
from jtf.core import dtypes as dt
from jtf.core.shapes import TensorShape
from jtf.runtime.graphs.graph import GraphKeys, get_default_graph
from jtf.runtime.state import changed, state


class _Reuse(enum.Enum):
    AUTO_REUSE = 1


@dataclass
class VariableScope:
    name: str = ""
    reuse: Any = False
    initializer: Any = None
    regularizer: Any = None
    dtype: Any = dt.float32
    constraint: Any = None
    original_name_scope: str = ""

    def reuse_variables(self) -> None:
        self.reuse = True

    def inner_name(self, name: str) -> str:
        return f"{self.name}/{name}" if self.name else name


@dataclass
class _Scopes:
    current: VariableScope = field(default_factory=VariableScope)
    variables: dict[str, Any] = field(default_factory=dict)
    opened: set[str] = field(default_factory=set)
    """The scopes that a `default_name` must avoid."""


def _scopes() -> _Scopes:
    graph = get_default_graph()
    graph.scopes = graph.scopes or _Scopes()
    return graph.scopes


@contextmanager
def variable_scope(
    name_or_scope: Any,
    default_name: str | None = None,
    values: Any = None,
    initializer: Any = None,
    regularizer: Any = None,
    *,
    reuse: Any = None,
    dtype: Any = None,
    use_resource: bool | None = None,
    constraint: Any = None,
    auxiliary_name_scope: bool = True,
) -> Iterator[VariableScope]:
    scopes = _scopes()
    outer, opened_before = scopes.current, set(scopes.opened)
    if name_or_scope is None:
        if default_name is None:
            raise TypeError("If default_name is None then name_or_scope is required")
        numbered = (f"{default_name}_{n}" if n else default_name for n in itertools.count())
        name_or_scope = next(n for n in numbered if outer.inner_name(n) not in scopes.opened)
    if is_jump := isinstance(name_or_scope, VariableScope):
        scope, label = replace(name_or_scope), name_or_scope.name.rpartition("/")[2]
    else:
        scope, label = replace(outer, name=outer.inner_name(name_or_scope)), name_or_scope
    given = {"initializer": initializer, "regularizer": regularizer, "constraint": constraint}
    given |= {"dtype": dtype, "reuse": reuse or None}
    vars(scope).update({name: value for name, value in given.items() if value is not None})
    scopes.current = scope
    scopes.opened.add(scope.name)
    try:
        with jtf.name_scope(label) if label and auxiliary_name_scope else nullcontext():
            scope.original_name_scope = scope.original_name_scope if is_jump else state.name_scope
            yield scope
    finally:
        scopes.current = outer
        remaining = {name for name in scopes.opened if not name.startswith(f"{scope.name}/")}
        scopes.opened = opened_before if is_jump else remaining


def get_variable(
    name: str,
    shape: Any = None,
    dtype: Any = None,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool | None = None,
    collections: Any = None,
    *,
    validate_shape: bool = True,
    use_resource: bool | None = None,
    constraint: Any = None,
) -> Any:
    """Eagerly, every call makes a new variable, as in TensorFlow."""
    scope, known = _scopes().current, _scopes().variables if state.graph else {}
    name, shape = scope.inner_name(name), TensorShape([shape] if isinstance(shape, int) else shape)
    initializer = first_values.instance(scope.initializer if initializer is None else initializer)
    if initializer is not None and not callable(initializer):
        if shape.rank is not None:
            raise ValueError("If initializer is a constant, do not specify shape.")
        dtype = dtype or getattr(initializer, "dtype", None)
    elif dtype is None:
        dtype = scope.dtype
    if name in known:
        return _reused(known[name], scope, shape, dtype)
    if scope.reuse is True and state.graph:
        raise ValueError(f"Variable {name} does not exist, or was not made by get_variable.")
    first = _first_value(name, initializer, shape, dtype)
    options = {"dtype": dtype, "constraint": constraint or scope.constraint}
    with changed(name_scope=""):
        made = Variable(first, trainable, collections, validate_shape, name=name, **options)
    known[name] = made
    if (regularizer := regularizer or scope.regularizer) and (
        loss := regularizer(made)
    ) is not None:
        get_default_graph().add_to_collection(GraphKeys.REGULARIZATION_LOSSES, loss)
    return made


def _reused(variable: Any, scope: VariableScope, shape: TensorShape, dtype: Any) -> Any:
    if not scope.reuse:
        raise ValueError(f"Variable {variable.name} already exists: set reuse=tf.AUTO_REUSE.")
    if not shape.is_compatible_with(variable.shape) or variable.dtype != (dtype or variable.dtype):
        raise ValueError(f"Cannot share {variable!r} as one of shape {shape} and dtype {dtype}.")
    return variable


def _first_value(name: str, initializer: Any, shape: TensorShape, dtype: Any) -> Any:
    if initializer is None:
        is_float = dt.as_dtype(dtype).is_floating
        initializer = first_values.glorot_uniform() if is_float else first_values.zeros()
    if not callable(initializer) or not inspect.signature(initializer).parameters:
        return initializer
    if not shape.is_fully_defined():
        raise ValueError(f"Shape of a new variable ({name}) must be fully defined, not {shape}.")
    return lambda: initializer(shape.as_list(), dtype=dtype)


NAMES: dict[str, Any] = {
    "AUTO_REUSE": _Reuse.AUTO_REUSE,
    "VariableScope": VariableScope,
    "get_variable": get_variable,
    "get_variable_scope": lambda: _scopes().current,
    "variable_scope": variable_scope,
}

"""Graphs, placeholders and sessions."""

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager
from types import SimpleNamespace
from typing import Any

import jtf
from jtf.core.emit import raw
from jtf.core.shapes import TensorShape
from jtf.runtime import nest
from jtf.runtime.graphs.elements import get_default_session
from jtf.runtime.graphs.graph import (
    Graph,
    GraphKeys,
    get_default_graph,
    reset_default_graph,
    set_eager,
)
from jtf.runtime.graphs.session import InteractiveSession, Session, SparseTensorValue
from jtf.runtime.state import lasting_graph, state


def placeholder(dtype: Any, shape: Any = None, name: str | None = None) -> Any:
    if state.graph is None:
        raise RuntimeError("tf.placeholder() is not compatible with eager execution.")
    return raw.Placeholder(dtype, TensorShape(shape), name=name)


def placeholder_with_default(input: Any, shape: Any, name: str | None = None) -> Any:
    return raw.PlaceholderWithDefault(input, TensorShape(shape), name=name)


def sparse_placeholder(dtype: Any, shape: Any = None, name: str | None = None) -> Any:
    rank, name = TensorShape(shape).rank, name or "Placeholder"
    return jtf.SparseTensor(
        placeholder(jtf.int64, [None, rank], f"{name}/indices"),
        placeholder(dtype, [None], f"{name}/values"),
        placeholder(jtf.int64, [rank], f"{name}/shape"),
    )


def awaitable(function: Callable[..., Any]) -> Callable[..., Any]:
    """Where the function gives nothing, this gives an operation that runs the ops that it added."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if not isinstance(graph := state.graph, Graph):
            return function(*args, **kwargs)
        before = len(graph.applied)
        results = function(*args, **kwargs)
        if any(each is not None for each in nest.flatten(results)):
            return results
        return jtf.group(*map(graph.operation_of, list(graph.applied)[before:]))

    return call


def name_scope(
    name: str | None, default_name: str | None = None, values: Any = None
) -> AbstractContextManager[str]:
    return jtf.name_scope((default_name if name is None else name) or "")


class ConfigProto(SimpleNamespace):
    """Takes a session's settings for threads, memory and placement, which jtf leaves to JAX."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**{"gpu_options": SimpleNamespace()} | settings)


def _of_default_graph(method: str) -> Callable[..., Any]:
    return lambda *args, **kwargs: getattr(get_default_graph(), method)(*args, **kwargs)


NAMES: dict[str, Any] = {
    "ConfigProto": ConfigProto,
    "GPUOptions": SimpleNamespace,
    "GraphKeys": GraphKeys,
    "InteractiveSession": InteractiveSession,
    "Session": Session,
    "SparseTensorValue": SparseTensorValue,
    "add_to_collection": _of_default_graph("add_to_collection"),
    "add_to_collections": _of_default_graph("add_to_collections"),
    "get_collection": lambda key, scope=None: get_default_graph().get_collection(key, scope),
    "get_collection_ref": lambda key: get_default_graph().get_collection_ref(key),
    "disable_eager_execution": lambda: set_eager(False),
    "disable_v2_behavior": lambda: set_eager(False),
    "enable_eager_execution": lambda: set_eager(True),
    "enable_v2_behavior": lambda: set_eager(True),
    "executing_eagerly_outside_functions": lambda: lasting_graph() is None,
    "get_default_graph": get_default_graph,
    "get_default_session": get_default_session,
    "name_scope": name_scope,
    "placeholder": placeholder,
    "placeholder_with_default": placeholder_with_default,
    "reset_default_graph": reset_default_graph,
    "sparse.placeholder": sparse_placeholder,
    "sparse_placeholder": sparse_placeholder,
}

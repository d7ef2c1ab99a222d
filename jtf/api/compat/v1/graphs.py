"""Graphs, placeholders, sessions and `wrap_function`."""

import functools
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from types import SimpleNamespace
from typing import Any

import jtf
from jtf.core.emit import raw
from jtf.core.shapes import TensorShape
from jtf.runtime import nest
from jtf.runtime.calls import call_function
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.graphs.cutting import Cutter
from jtf.runtime.graphs.elements import Operation, get_default_session
from jtf.runtime.graphs.graph import (
    Graph,
    GraphKeys,
    get_default_graph,
    reset_default_graph,
    set_eager,
)
from jtf.runtime.graphs.session import InteractiveSession, Session, SparseTensorValue
from jtf.runtime.loading.stepwise import run_stepwise
from jtf.runtime.specs import TensorSpec
from jtf.runtime.state import lasting_graph, state
from jtf.runtime.variables import Variable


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


class WrappedFunction:
    """Part of a graph, called as a function is. It uses the graph's own state, with no session."""

    def __init__(self, graph: Graph, feeds: Any, fetches: Any) -> None:
        self.graph = graph
        self.inputs = [*map(graph.as_graph_element, nest.flatten(feeds))]
        self.structured_outputs = nest.map_structure(
            lambda fetch: fetch if fetch is None else graph.as_graph_element(fetch), fetches
        )
        fetched = [each for each in nest.flatten(self.structured_outputs) if each is not None]
        self.outputs = [each for each in fetched if not isinstance(each, Operation)]
        self.function = Cutter().cut(self.inputs, fetched)
        self.variables: tuple[Variable, ...] = ()

    def prune(self, feeds: Any, fetches: Any, name: str | None = None) -> "WrappedFunction":
        pruned = WrappedFunction(self.graph, feeds, fetches)
        pruned.variables = self.variables
        return pruned

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        values = nest.flatten(args)
        names = [tensor.op.name for tensor in self.inputs[len(values) :]]
        if len(values) > len(self.inputs) or set(names) != set(kwargs):
            raise TypeError(f"The function takes {[tensor.name for tensor in self.inputs]}.")
        values += [kwargs[name] for name in names]
        tensors = [convert_to_tensor(x, dtype_hint=t.dtype) for x, t in zip(values, self.inputs)]
        for given, wanted in zip(tensors, self.inputs):
            if not TensorSpec(wanted.shape, wanted.dtype).is_compatible_with(given):
                raise TypeError(f"{given!r} does not fit the input {wanted!r}.")
        results = iter(call_function(self.function, tensors))
        return nest.map_structure(
            lambda each: None if each is None or isinstance(each, Operation) else next(results),
            self.structured_outputs,
        )


def wrap_function(
    fn: Callable[..., Any], signature: Sequence[Any], name: str | None = None
) -> WrappedFunction:
    """Traces `fn` once, as TF1 code. A call runs only what its results depend on."""
    graph, feeds = Graph(), []

    def argument(spec: Any) -> Any:
        if isinstance(spec, TensorSpec):
            feeds.append(placeholder(spec.dtype, spec.shape, spec.name))
        return feeds[-1] if isinstance(spec, TensorSpec) else spec

    def result(value: Any) -> Any:
        has_value = value is not None and not isinstance(value, Operation)
        return graph.capture(convert_to_tensor(value)) if has_value else value

    with graph.as_default():
        results = nest.map_structure(result, fn(*nest.map_structure(argument, signature)))
    run_stepwise(Cutter().cut([], [each.initializer for each in graph.created_variables]))
    wrapped = WrappedFunction(graph, feeds, results)
    made = graph.created_variables
    wrapped.variables = tuple(Variable.from_cell(each.cell, each.trainable) for each in made)
    return wrapped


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
    "wrap_function": wrap_function,
}

"""The functions that stages run, and how Python code joins a graph that is being traced."""

import itertools
import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from jtf.compile.at_once import on_host
from jtf.compile.passes import prepared
from jtf.core.context import AT_ONCE
from jtf.core.dtypes import DType
from jtf.core.graph import Node, nested_nodes
from jtf.core.opdef import Effect
from jtf.core.registry import definition
from jtf.data.blocks import Element
from jtf.data.stages import Run
from jtf.data.structure import normalized
from jtf.ops.lookup.tables import StaticTable
from jtf.ops.python import Captured
from jtf.ops.random.philox import seeded_state
from jtf.ops.random.streams import Stream
from jtf.runtime.dispatch import apply, arrays_of
from jtf.runtime.function import with_autograph
from jtf.runtime.state import changed, state
from jtf.runtime.structures import assemble, components, placeholders, specs_of
from jtf.runtime.tensor import EagerTensor
from jtf.runtime.tracing import Graph

_tokens = itertools.count()


def host_call(
    action: Callable[[list[Any]], Sequence[Any]],
    tensors: Sequence[Any],
    dtypes: Sequence[DType],
    name: str,
    has_effects: bool = False,
) -> list[Any]:
    """Applies a function of arrays and resources: now, or whenever the graph being traced runs."""
    if state.graph is None:
        return [*map(EagerTensor, action(on_host(arrays_of(tensors))), dtypes)]

    def run(arrays: Sequence[Any]) -> list[Any]:
        with changed(graph=None, tapes=()):
            return list(action(on_host(arrays)))

    types = {"Tin": tuple(tensor.dtype for tensor in tensors), "Tout": tuple(dtypes)}
    attrs = types | {"token": f"dataset_{next(_tokens)}"}
    with changed(tapes=()):
        op = "PyFunc" if has_effects else "PyFuncStateless"
        return apply(op, tensors, attrs, name, Captured(run))


def fetched(
    action: Callable[[list[Any]], Sequence[Any]], tensors: Sequence[Any], specs: Any
) -> Any:
    """A host call that has effects, and whose results are the components of a nest."""
    flat = components(specs)
    results = host_call(action, tensors, [spec.dtype for spec in flat], "iterate", True)
    for result, spec in zip(results, flat):
        result.set_shape(spec.shape)
    return assemble(specs, results)


def as_arguments(element: Any) -> tuple[Any, ...]:
    return element if type(element) is tuple else (element,)


def _effects(node: Node) -> Effect:
    if node.op == "ReadFile":
        return Effect.READ
    if node.inputs and isinstance(_resource(node.inputs[0].node), StaticTable):
        return definition(node.op).effects & ~Effect.READ
    return definition(node.op).effects


def _resource(node: Node) -> Any:
    return node.own.value if isinstance(node.own, Captured) else node.own


class Traced:
    """A Python function, traced on the specs of its arguments.

    It takes their components, and then `captures`: tensors of the function around it, if any.
    """

    def __init__(self, python_function: Callable[..., Any], specs: Sequence[Any]) -> None:
        if not callable(python_function):
            raise TypeError(f"Expected a function, but got {python_function!r}.")
        self.name = getattr(python_function, "__name__", type(python_function).__name__)
        graph = Graph("dataset_function")
        arguments = placeholders(graph, tuple(specs), "args")
        with graph.as_default():
            result = with_autograph(python_function)(*arguments)
            try:
                result = normalized(tuple(result) if isinstance(result, list) else result)
            except (ValueError, TypeError) as error:
                raise TypeError(f"Unsupported return value from {self.name}: {result!r}") from error
            outputs = [*map(graph.capture, components(result))]
        self.output_specs = specs_of(result)
        self.function = prepared(graph.finish(outputs))
        self.captures = graph.captures
        self.input_shapes = [tensor.shape for tensor in (*graph.inputs, *graph.captures)]
        self.output_shapes = [tensor.shape for tensor in outputs]
        self._lock = threading.RLock()

    @cached_property
    def effects(self) -> dict[Node, Effect]:
        """The nodes that make it matter when, and how often, the function runs."""
        found = {node: _effects(node) for node in nested_nodes(self.function.nodes)}
        return {node: effects for node, effects in found.items() if effects & ~Effect.ASSERT}

    @cached_property
    def side_effect(self) -> Node | None:
        """A node whose effect can be seen from outside."""
        lasting = (n for n, effects in self.effects.items() if effects & (Effect.WRITE | Effect.IO))
        return next(lasting, None)

    @cached_property
    def streams(self) -> list[Stream]:
        return [node.own for node in self.effects if isinstance(node.own, Stream)]

    def states(self, run: Run) -> list[np.ndarray]:
        """Where the random ops are. Each iterator starts them afresh, as in TensorFlow."""
        if self not in run.streams:
            run.streams[self] = [seeded_state(*stream.seeds) for stream in self.streams]
        return run.streams[self]

    def __call__(self, run: Run, arguments: Element) -> list[Any]:
        if not self.streams:
            return on_host(AT_ONCE.call(self.function, arguments))
        with self._lock:
            for stream, value in zip(self.streams, self.states(run)):
                stream.assign(value)
            try:
                return on_host(AT_ONCE.call(self.function, arguments))
            finally:
                run.streams[self] = [np.asarray(stream.value) for stream in self.streams]

"""Sessions, each of which runs a graph with variables and tables of its own."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple, Self

import numpy as np

from jtf.compile.program import program_for
from jtf.core import dtypes as dt
from jtf.core import registry
from jtf.core.errors import FailedPreconditionError, UnimplementedError
from jtf.core.graph import Function, Node
from jtf.core.resources import STATE_LOCK, Resource, ResourceStore, VariableCell
from jtf.runtime import nest
from jtf.runtime.arrays import to_array
from jtf.runtime.graphs.cutting import Cutter
from jtf.runtime.graphs.elements import GraphTensor, Operation, sessions
from jtf.runtime.graphs.graph import Graph, get_default_graph
from jtf.runtime.loading.stepwise import run_stepwise
from jtf.runtime.sparse_tensor import SparseTensor
from jtf.runtime.tensor import Tensor


class SparseTensorValue(NamedTuple):
    indices: Any
    values: Any
    dense_shape: Any


def _parts(value: Any) -> Any:
    if isinstance(value, SparseTensor):
        return SparseTensorValue(value.indices, value.values, value.dense_shape)
    return value


class Session:
    """`config` is accepted and has no effect: it cannot change an answer."""

    def __init__(self, target: str = "", graph: Graph | None = None, config: Any = None) -> None:
        if target:
            raise UnimplementedError.because(f"a session cannot run at {target!r}", "leave it out")
        self.graph = get_default_graph() if graph is None else graph
        self._resources: dict[Resource, Resource] = {}
        self._cutter = Cutter(self._with_own_state)
        self._functions: dict[Any, Function] = {}
        self._contexts = ExitStack()
        self._is_closed = False

    @property
    def graph_def(self) -> Any:
        return self.graph.as_graph_def()

    def _with_own_state(self, node: Node) -> Node:
        if node.own is not None:
            node.own = self.resource_for(node)
        return node

    def resource_for(self, node: Node) -> Any:
        """This session's counterpart of the resource that a node of the graph owns."""
        model: Any = node.own
        with STATE_LOCK:
            if model not in self._resources:
                self._resources[model] = self._new_resource(model, node)
            return self._resources[model]

    def _new_resource(self, model: Resource, node: Node) -> Any:
        owns = registry.definition(node.op).owns
        if not owns or model not in self.graph.store.resources.values():
            return model.for_call_site()
        if isinstance(model, VariableCell):
            return VariableCell(model.name, model.dtype, model.declared_shape)
        return owns(ResourceStore(getattr(model, "files", None)), node.name, node.attrs)

    def run(
        self, fetches: Any, feed_dict: Any = None, options: Any = None, run_metadata: Any = None
    ) -> Any:
        """The NumPy values of a nest of tensors, with None for each operation in it."""
        if self._is_closed:
            raise RuntimeError("Attempted to use a closed Session.")
        fetches = nest.map_structure(_parts, fetches)
        elements = [*map(self._element, nest.flatten(fetches))]
        feeds = self._feeds(feed_dict or {})
        key = tuple(map(id, feeds)), tuple(map(id, elements))
        if key not in self._functions:
            self._functions[key] = self._cutter.cut(list(feeds), elements)
        results = iter(program_for(self._functions[key])(list(feeds.values())))
        values = [None if isinstance(e, Operation) else _fetched(next(results)) for e in elements]
        return nest.pack_sequence_as(fetches, values)

    def run_once(self, operation: str, feed_dict: Mapping[Any, Any]) -> None:
        """Runs an operation without compiling it, as suits restoring."""
        feeds = self._feeds(feed_dict)
        function = self._cutter.cut(list(feeds), [self._element(operation)])
        run_stepwise(function, list(feeds.values()))

    def _element(self, fetch: Any) -> Any:
        try:
            return self.graph.as_graph_element(fetch)
        except KeyError as error:
            raise ValueError(f"{fetch!r} cannot be fetched. {error.args[0]}") from None

    def _feeds(self, feed_dict: Mapping[Any, Any]) -> dict[GraphTensor, np.ndarray]:
        feeds: dict[GraphTensor, np.ndarray] = {}
        for key, value in feed_dict.items():
            if isinstance(key := _parts(key), tuple):
                feeds |= self._feeds(dict(zip(key, value, strict=True)))
                continue
            try:
                tensor = self.graph.as_graph_element(key)
            except (KeyError, ValueError) as error:
                raise TypeError(f"Cannot interpret feed_dict key as Tensor: {error}") from None
            if not isinstance(tensor, GraphTensor):
                raise TypeError(f"Cannot feed the operation {tensor.name!r}: name its output.")
            if not self.graph.is_feedable(tensor) or not tensor.dtype.is_numpy_compatible:
                raise ValueError(f"Tensor {tensor} may not be fed: use a placeholder for it.")
            feeds[tensor] = _fed(tensor, value)
        return feeds

    def make_callable(self, fetches: Any, feed_list: Sequence[Any] | None = None) -> Any:
        return lambda *values: self.run(fetches, dict(zip(feed_list or (), values, strict=True)))

    @contextmanager
    def as_default(self) -> Iterator[Self]:
        sessions.stack.append(self)
        try:
            yield self
        finally:
            sessions.stack.remove(self)

    def close(self) -> None:
        self._is_closed = True
        self._resources.clear()
        self._functions.clear()

    def __enter__(self) -> Self:
        self._contexts.enter_context(self.graph.as_default())
        return self._contexts.enter_context(self.as_default())

    def __exit__(self, *exception: object) -> None:
        self._contexts.close()
        self.close()


class InteractiveSession(Session):
    """The default session from now until it is closed."""

    def __init__(self, target: str = "", graph: Graph | None = None, config: Any = None) -> None:
        super().__init__(target, graph, config)
        if graph is not None:
            self._contexts.enter_context(graph.as_default())
        self._contexts.enter_context(self.as_default())

    def close(self) -> None:
        self._contexts.close()
        super().close()


def _fed(tensor: GraphTensor, value: Any) -> np.ndarray:
    if isinstance(value, Tensor):
        raise TypeError(f"The value of a feed cannot be a tf.Tensor, as that of {tensor.name} is.")
    if tensor.dtype is dt.string:
        array = to_array(value, dt.string)[0]
    else:
        try:
            array = np.asarray(value, tensor.dtype.numpy)
        except OverflowError as error:
            raise TypeError(f"Cannot feed {tensor.name}: {error}") from None
    if not tensor.shape.is_compatible_with(array.shape):
        raise ValueError(
            f"Cannot feed value of shape {array.shape} for Tensor {tensor.name}, which has shape "
            f"{tensor.shape}"
        )
    return array


def _fetched(value: Any) -> Any:
    """A variable's handle gives its value, as the reference of an older variable does."""
    if isinstance(value, VariableCell):
        if value.value is None:
            raise FailedPreconditionError.because(f"variable '{value.name}' is not initialized")
        value = value.value
    return np.array(value)[()]

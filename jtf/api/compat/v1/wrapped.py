"""`wrap_function`: TF1 code, called as a function is."""

from collections.abc import Callable, Sequence
from typing import Any

from jtf.api.compat.v1.graphs import placeholder
from jtf.runtime import nest
from jtf.runtime.calls import call_function
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.graphs.cutting import Cutter
from jtf.runtime.graphs.elements import Operation
from jtf.runtime.graphs.graph import Graph
from jtf.runtime.loading.stepwise import run_stepwise
from jtf.runtime.specs import TensorSpec
from jtf.runtime.variables import Variable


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


NAMES: dict[str, Any] = {
    "wrap_function": wrap_function,
}

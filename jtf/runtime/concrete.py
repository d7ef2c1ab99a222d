"""One trace of a Python function."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from jtf.core.graph import Attrs
from jtf.runtime import arguments, nest
from jtf.runtime.calls import call_function, implicit_inputs
from jtf.runtime.composite import TypeSpec
from jtf.runtime.specs import TensorSpec
from jtf.runtime.state import changed
from jtf.runtime.structures import as_tensors, assemble, components, placeholders, specs_of
from jtf.runtime.tracing import Graph
from jtf.runtime.variables import Variable, variable_of


class ConcreteFunction:
    """A graph, with the Python structure of its arguments and results.

    `function` is the graph in the IR. Its inputs are the components of the TypeSpecs in
    `structured_input_signature`, and then `captured_inputs`, which is empty unless it was traced
    inside another function.
    """

    def __init__(
        self,
        name: str,
        python_function: Callable[..., Any],
        signature: inspect.Signature,
        template: arguments.Arguments,
        attrs: Attrs | None = None,
    ) -> None:
        """Traces the function. `template` holds its arguments, with a TypeSpec for each tensor."""
        self.name, self._signature = name, signature
        self.graph = graph = Graph(name)
        leaves, inputs = [], []
        for leaf, parameter in zip(nest.flatten(template), arguments.names(signature, template)):
            is_spec = isinstance(leaf, TypeSpec)
            inputs.append(placeholders(graph, leaf, parameter) if is_spec else leaf)
            is_dense = isinstance(leaf, TensorSpec)
            leaves.append(TensorSpec.from_spec(leaf, inputs[-1].name[:-2]) if is_dense else leaf)
        self.structured_input_signature = nest.pack_sequence_as(template, leaves)
        self._specs = [leaf for leaf in leaves if isinstance(leaf, TypeSpec)]
        args, kwargs = nest.pack_sequence_as(template, inputs)
        # The trace serves calls on every device, so it must not record that of the first.
        with graph.as_default(), changed(device=""):
            self.structured_outputs = as_tensors(python_function(*args, **kwargs))
            self.outputs = [*map(graph.capture, components(self.structured_outputs))]
            self.output_specs = specs_of(self.structured_outputs)
            self.function = graph.finish(self.outputs, attrs)
        self.inputs, self.captured_inputs = graph.inputs, graph.captures
        self.created_variables = bool(graph.created_variables)
        self.initialises = any(v.cell.value is None for v in graph.created_variables)
        graph.created_variables = []

    @property
    def variables(self) -> tuple[Variable, ...]:
        found = map(variable_of, implicit_inputs(self.function))
        return tuple(variable for variable in found if variable is not None)

    @property
    def trainable_variables(self) -> tuple[Variable, ...]:
        return tuple(variable for variable in self.variables if variable.trainable)

    @property
    def output_shapes(self) -> Any:
        return nest.map_structure(lambda spec: getattr(spec, "shape", None), self.output_specs)

    @property
    def output_dtypes(self) -> Any:
        return nest.map_structure(lambda spec: getattr(spec, "dtype", None), self.output_specs)

    def bind(self, /, *args: Any, **kwargs: Any) -> arguments.Arguments:
        """The caller's values, unconverted, arranged as `structured_input_signature` is."""
        return arguments.bind(self._signature, args, kwargs)

    def call(self, values: Sequence[Any]) -> Any:
        """Calls the graph, given a value that fits each TypeSpec of the signature."""
        return assemble(self.output_specs, call_function(self.function, self._tensors(values)))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.call(self._values(args, kwargs))

    def tensors_for(self, /, *args: Any, **kwargs: Any) -> list[Any]:
        """The arguments for `function`."""
        return self._tensors(self._values(args, kwargs))

    def _tensors(self, values: Sequence[Any]) -> list[Any]:
        flat = [t for spec, value in zip(self._specs, values) for t in spec.to_components(value)]
        return [*flat, *self.captured_inputs]

    def _values(self, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
        try:
            return self._structured(args, kwargs)
        except TypeError:
            if (flat := self._flat(args, kwargs)) is None:
                raise
            return flat

    def _structured(self, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
        """Arguments that hold no tensors may be left out."""
        traced_args, traced_kwargs = self.structured_input_signature
        traced = self._signature.bind(*traced_args, **traced_kwargs)
        try:
            given = self._signature.bind_partial(*args, **kwargs)
        except TypeError as error:
            raise self._refusal(f"{error}; it takes {self._signature}") from None
        for name, value in traced.arguments.items():
            if not any(map(arguments.is_traced, nest.flatten(value))):
                given.arguments.setdefault(name, value)
        bound = self.bind(*given.args, **given.kwargs)
        return arguments.conform(self.structured_input_signature, bound, self._refusal)

    def _flat(self, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any] | None:
        """Tensors may also be passed one by one, by position or by the names of their specs."""
        rest = [getattr(spec, "name", None) for spec in self._specs[len(args) :]]
        if len(args) > len(self._specs) or set(rest) != set(kwargs):
            return None
        values = [*args, *(kwargs[str(name)] for name in rest)]
        return arguments.conform(self._specs, values, self._refusal)

    def _refusal(self, reason: str) -> TypeError:
        return TypeError(f"The arguments do not fit the concrete function {self.name}: {reason}.")

    def __repr__(self) -> str:
        args, kwargs = self.structured_input_signature
        shown = [*map(repr, args), *(f"{name}={value!r}" for name, value in kwargs.items())]
        return f"<ConcreteFunction {self.name}({', '.join(shown)}) -> {self.output_specs!r}>"

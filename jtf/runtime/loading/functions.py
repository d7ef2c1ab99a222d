"""The traced functions of a TensorFlow 2 SavedModel, as callable objects."""

import inspect
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from jtf.core.errors import OpError
from jtf.formats.graphs.calls import require_bounded
from jtf.formats.graphs.library import LibraryFunction
from jtf.formats.wire import damaged, reading
from jtf.runtime import arguments, nest
from jtf.runtime.calls import call_function
from jtf.runtime.composite import TypeSpec
from jtf.runtime.concrete import ConcreteFunction
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.function import PolymorphicFunction
from jtf.runtime.loading.structures import decode_structure
from jtf.runtime.specs import TensorSpec
from jtf.runtime.state import changed
from jtf.runtime.structures import assemble, components
from jtf.runtime.tracing import SHAPES

_Parameter = inspect.Parameter
_ANY_ARGUMENTS = inspect.signature(lambda *args, **kwargs: None)


def decode_signature(function_spec: Any) -> inspect.Signature:
    """The parameters of the Python function that was traced."""
    if (spec := decode_structure(function_spec.fullargspec)) is None:
        return _ANY_ARGUMENTS
    with reading("the parameter list of a saved function"):
        args, varargs, varkw, defaults, keywords, keyword_defaults = spec[:6]
        defaults = dict(zip(args[::-1], (defaults or ())[::-1])) | (keyword_defaults or {})
        groups = {
            _Parameter.POSITIONAL_OR_KEYWORD: args[function_spec.is_method :],
            _Parameter.VAR_POSITIONAL: [varargs] if varargs else [],
            _Parameter.KEYWORD_ONLY: keywords or [],
            _Parameter.VAR_KEYWORD: [varkw] if varkw else [],
        }
        return inspect.Signature(
            [
                _Parameter(name, kind, default=defaults.get(name, _Parameter.empty))
                for kind, names in groups.items()
                for name in names
            ]
        )


class SavedTrace:
    """A function of the library, with the structure of its arguments and what it captures."""

    def __init__(
        self, function: LibraryFunction, described: Any, capture: Callable[[int], Any]
    ) -> None:
        self.function, self._described, self._capture = function, described, capture

    @cached_property
    def template(self) -> arguments.Arguments:
        match decode_structure(self._described.canonicalized_input_signature):
            case [[*args], {**kwargs}]:
                return tuple(args), kwargs  # type: ignore[return-value]
        raise damaged(f"the SavedModel does not say what function '{self.function.name}' takes")

    @property
    def captures(self) -> list[Any]:
        return [convert_to_tensor(self._capture(n)) for n in self._described.bound_inputs]

    def concrete(
        self, name: str, signature: inspect.Signature, keywords: Sequence[str] = ()
    ) -> ConcreteFunction:
        """`keywords` name the tensors among the arguments, which older files leave unnamed."""
        template, function = self.template, self.function
        specs = decode_structure(self._described.output_signature)
        results = [leaf for leaf in components(specs) if isinstance(leaf, TensorSpec)]
        leaves = nest.flatten(template)
        if len(keywords) == len(leaves) and all(isinstance(x, TensorSpec) for x in leaves):
            template = nest.pack_sequence_as(
                template, [*map(TensorSpec.from_spec, leaves, keywords)]
            )

        def call(*args: Any, **kwargs: Any) -> Any:
            given = zip(leaves, nest.flatten((args, kwargs)))
            inputs = components([value for leaf, value in given if isinstance(leaf, TypeSpec)])
            inputs += self.captures
            require_bounded(function.nodes)
            if (len(inputs), len(results)) != (len(function.inputs), len(function.outputs)):
                raise damaged(f"function '{function.name}' does not fit its saved description")
            # The saved shapes spare tracing from inferring them through the whole model.
            function.derived[SHAPES] = {v: s.shape for v, s in zip(function.outputs, results)}
            return assemble(specs, call_function(function, inputs))

        with changed(graph=None, device=""), reading(f"function '{function.name}'"):
            return ConcreteFunction(name, call, signature, template)


class RestoredFunction(PolymorphicFunction):
    """A function that has only the traces that were saved, since its Python source is gone."""

    def __init__(self, name: str, function_spec: Any, traces: Sequence[SavedTrace]) -> None:
        def restored(*args: Any, **kwargs: Any) -> Any:
            return self(*args, **kwargs)

        restored.__name__ = name
        restored.__signature__ = decode_signature(function_spec)  # type: ignore[attr-defined]
        try:
            input_signature = decode_structure(function_spec.input_signature)
        except OpError:
            input_signature = None  # A call will say what is wrong with the trace.
        super().__init__(restored, input_signature, autograph=False)
        self._saved: dict[SavedTrace, ConcreteFunction | None] = dict.fromkeys(traces)

    def __get__(self, instance: Any, owner: type | None = None) -> "RestoredFunction":
        return self

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        concrete, values = self._choose(args, kwargs)
        return concrete.call(values)

    def get_concrete_function(self, /, *args: Any, **kwargs: Any) -> ConcreteFunction:
        if self.input_signature is not None and not args and not kwargs:
            args = self.input_signature
        return self._choose(args, kwargs)[0]

    def concrete_functions(self) -> list[ConcreteFunction]:
        return [*map(self._restored, self._saved)]

    def _restored(self, trace: SavedTrace) -> ConcreteFunction:
        with self._lock:
            self._saved[trace] = self._saved[trace] or trace.concrete(self.name, self._signature)
            return self._saved[trace]  # type: ignore[return-value]

    def _choose(self, args: Any, kwargs: Any) -> tuple[ConcreteFunction, list[Any]]:
        """The trace that fits the arguments, and the values for its tensors."""
        if self.input_signature is None:
            bound = arguments.bind(self._signature, args, kwargs)
        else:  # NumPy arrays take the dtypes of the signature.
            given = self._signature.bind(*args, **kwargs)
            given.apply_defaults()
            bound = given.args, given.kwargs
        fitting, reasons = [], []
        for trace in self._saved:
            try:
                fitting.append((trace, arguments.conform(trace.template, bound, TypeError)))
            except (TypeError, OpError) as error:
                reasons.append(f"\n  {error}")
        if not fitting:
            kind = ValueError if self.input_signature is None else TypeError
            raise kind(
                f"Could not find matching concrete function to call loaded from the SavedModel: "
                f"{self.name} was saved with {len(reasons)} trace(s).{''.join(reasons)}"
            )
        trace, values = min(fitting, key=lambda pair: _conversions(pair[0].template, bound))
        return self._restored(trace), values

    def __repr__(self) -> str:
        return f"<RestoredFunction {self.name}{self._signature} with {len(self._saved)} trace(s)>"


def _conversions(template: Any, bound: Any) -> int:
    """How many Python values a trace would turn into tensors."""
    pairs = zip(nest.flatten(template), nest.flatten_up_to(template, bound))
    return sum(isinstance(spec, TypeSpec) and not arguments.is_traced(x) for spec, x in pairs)

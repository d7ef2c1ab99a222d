"""`tf.function`: a Python function that is traced once for each kind of arguments."""

import functools
import inspect
import re
import threading
import types
from collections.abc import Callable, Hashable, Sequence
from typing import Any, ClassVar

from jtf.compile.program import program_for
from jtf.runtime import arguments, nest
from jtf.runtime.composite import TypeSpec
from jtf.runtime.concrete import ConcreteFunction
from jtf.runtime.placement import placers
from jtf.runtime.specs import TensorSpec
from jtf.runtime.state import state
from jtf.runtime.structures import assemble
from jtf.runtime.tensor import EagerTensor

BOUND_FUNCTIONS = "_jtf_bound_functions"
"""The attribute in which an object keeps the traces of its methods."""

_MOST_SHORTCUTS = 1024

Specs = tuple[Any, ...]


class _BoundFunctions(dict[Any, "PolymorphicFunction"]):
    def __reduce__(self) -> tuple[Any, ...]:  # A copy of the object traces its methods anew.
        return _BoundFunctions, ()


class PolymorphicFunction:
    """What `tf.function` returns."""

    run_eagerly: ClassVar[bool] = False

    def __init__(
        self,
        python_function: Callable[..., Any],
        input_signature: Sequence[Any] | None = None,
        autograph: bool = True,
        jit_compile: bool | None = None,
        reduce_retracing: bool = False,
    ) -> None:
        functools.update_wrapper(self, python_function, updated=())
        if input_signature is not None and not (
            isinstance(input_signature, list | tuple)
            and all(isinstance(spec, TypeSpec) for spec in nest.flatten(input_signature))
        ):
            raise TypeError(f"input_signature must be a list of TensorSpecs: {input_signature!r}")
        self.python_function = python_function
        self.input_signature = None if input_signature is None else tuple(input_signature)
        self.name = re.sub(r"\W", "", getattr(python_function, "__name__", "function"))
        self._autograph, self._jit_compile = autograph, jit_compile
        self._reduce_retracing = reduce_retracing
        self._signature = inspect.signature(python_function)
        self._traces: dict[Hashable, dict[Specs, ConcreteFunction]] = {}
        self._shortcuts: dict[Hashable, Callable[[list[Any]], Any]] = {}
        self._bound_without_dict: dict[int, Any] = {}
        self._trace_count = 0
        self._lock = threading.RLock()

    def __get__(self, instance: Any, owner: type | None = None) -> "PolymorphicFunction":
        if instance is None or inspect.ismethod(self.python_function):
            return self
        if isinstance(getattr(instance, "__dict__", None), dict):
            bound = vars(instance).setdefault(BOUND_FUNCTIONS, _BoundFunctions())
        else:
            bound = self._bound_without_dict.setdefault(id(instance), {})
        if self not in bound or bound[self].python_function.__self__ is not instance:
            options = self._autograph, self._jit_compile, self._reduce_retracing
            method = types.MethodType(self.python_function, instance)
            bound[self] = PolymorphicFunction(method, self.input_signature, *options)
        return bound[self]

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self.run_eagerly:
            return self.python_function(*args, **kwargs)
        if kwargs or state.graph is not None or state.tapes or placers:
            return self._call(args, kwargs)
        kinds: list[Any] = []
        arrays = []
        for arg in args:
            if type(arg) is not EagerTensor or not arg.dtype.is_numpy_compatible:
                return self._call(args, kwargs)
            arrays.append(arg.array)
            kinds += arg.dtype, arg.array.shape
        if shortcut := self._shortcuts.get(key := tuple(kinds)):
            return shortcut(arrays)
        return self._call(args, kwargs, key)

    def _call(self, args: Any, kwargs: Any, key: Hashable | None = None) -> Any:
        bound, values, specs = self._split(args, kwargs)
        concrete = self._concrete(bound, specs)
        defaults = *bound[0][len(args) :], *bound[1].values()
        may_change = any(isinstance(default, list | dict) for default in defaults)
        if (
            key is not None
            and len(values) == len(args)
            and not (concrete.initialises or may_change)
        ):
            if len(self._shortcuts) >= _MOST_SHORTCUTS:
                self._shortcuts.clear()
            self._shortcuts[key] = _shortcut(concrete)
        return concrete.call(values)

    def _split(self, args: Any, kwargs: Any) -> tuple[arguments.Arguments, list[Any], Specs]:
        """The bound arguments, the tensors among them, and the types to trace those with."""
        bound = arguments.bind(self._signature, args, kwargs)
        if self.input_signature is None:
            bound = arguments.with_tensors(bound)
            values = [leaf for leaf in nest.flatten(bound) if arguments.is_traced(leaf)]
            return bound, values, tuple(map(arguments.spec_of, values))
        count = len(self.input_signature)
        values = arguments.conform(self.input_signature, bound[0][:count], self._refusal)
        rest = arguments.with_tensors((bound[0][count:], bound[1]))
        others = [leaf for leaf in nest.flatten(rest) if arguments.is_traced(leaf)]
        specs = (*nest.flatten(self.input_signature), *map(arguments.spec_of, others))
        return ((*self.input_signature, *rest[0]), rest[1]), [*values, *others], specs

    def _refusal(self, reason: str) -> TypeError:
        return TypeError(f"The arguments do not fit the input_signature of {self.name}: {reason}.")

    def _concrete(self, bound: arguments.Arguments, specs: Specs) -> ConcreteFunction:
        with self._lock:
            traces = self._traces.setdefault((arguments.skeleton(bound), state.replica_context), {})
            if found := traces.get(specs) or _most_specific(traces, specs):
                return found
            if self._reduce_retracing:
                specs = functools.reduce(_generalised, traces, specs)
            is_first = not self._trace_count
            concrete = lasting = self._trace(bound, specs, may_create_variables=is_first)
            if concrete.created_variables:
                lasting = self._trace(bound, specs, may_create_variables=False)
            if not lasting.captured_inputs:
                traces[specs] = lasting
            return concrete if concrete.initialises else lasting

    def _trace(self, bound: Any, specs: Specs, may_create_variables: bool) -> ConcreteFunction:
        remaining = iter(specs)
        template = nest.map_structure(
            lambda leaf: next(remaining) if arguments.is_traced(leaf) else leaf, bound
        )
        function = self.python_function
        if self._autograph:
            function = with_autograph(function)
        attrs = {"_XlaMustCompile": True} if self._jit_compile else None
        concrete = ConcreteFunction(self.name, function, self._signature, template, attrs)
        self._trace_count += 1
        if concrete.created_variables and not may_create_variables:
            raise ValueError(
                "tf.function only supports singleton tf.Variables created on the first call. "
                f"Create the variables of {self.name} once, or outside it."
            )
        return concrete

    def get_concrete_function(self, /, *args: Any, **kwargs: Any) -> ConcreteFunction:
        """The trace for these arguments, any of which may be a TensorSpec."""
        if self.input_signature is not None and not args and not kwargs:
            args = self.input_signature
        bound, _, specs = self._split(args, kwargs)
        concrete = self._concrete(bound, specs)
        if concrete.initialises:
            raise ValueError(
                f"{self.name} initialises variables from its arguments: call it first."
            )
        return concrete

    def concrete_functions(self) -> list[ConcreteFunction]:
        return [concrete for traces in self._traces.values() for concrete in traces.values()]

    def experimental_get_tracing_count(self) -> int:
        return self._trace_count

    def pretty_printed_concrete_signatures(self, verbose: bool = True) -> str:
        return "\n\n".join(map(repr, self.concrete_functions()))

    def __repr__(self) -> str:
        return f"<tf.function {self.name}{self._signature} with {self._trace_count} trace(s)>"

    def __deepcopy__(self, memo: Any) -> "PolymorphicFunction":
        return self


def with_autograph(function: Callable[..., Any]) -> Callable[..., Any]:
    from jtf.runtime.autograph import converted  # malt takes a while to import

    return converted(function)


def converted_if_tracing(function: Callable[..., Any]) -> Callable[..., Any]:
    """A user's callback, with AutoGraph applied if it is about to be traced."""
    return function if state.graph is None else with_autograph(function)


def _fits(specs: Specs, general: Specs) -> bool:
    return all(ours.is_subtype_of(theirs) for ours, theirs in zip(specs, general))


def _most_specific(traces: dict[Specs, ConcreteFunction], specs: Specs) -> ConcreteFunction | None:
    best = None
    for candidate in traces:
        if _fits(specs, candidate) and (best is None or _fits(candidate, best)):
            best = candidate
    return None if best is None else traces[best]


def _generalised(specs: Specs, other: Specs) -> Specs:
    joined = tuple(a.most_specific_common_supertype([b]) for a, b in zip(specs, other))
    return specs if any(spec is None for spec in joined) else joined


def _shortcut(concrete: ConcreteFunction) -> Callable[[list[Any]], Any]:
    """Calls the trace on arrays, with no more work than that needs."""
    function, specs = concrete.function, concrete.output_specs
    dtypes = [value.dtype for value in function.outputs]
    if isinstance(specs, TensorSpec):
        return lambda arrays: EagerTensor(program_for(function)(arrays)[0], specs.dtype)
    return lambda arrays: assemble(specs, map(EagerTensor, program_for(function)(arrays), dtypes))

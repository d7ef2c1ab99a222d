"""A way into a loaded model: named inputs to named outputs."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import cached_property
from typing import Any

import jax
import numpy as np

from jtf.compile.program import program_for
from jtf.compile.settings import default_device_type
from jtf.compile.support import require_support
from jtf.core import dtypes as dt
from jtf.core.collector import collector_paused
from jtf.core.errors import InvalidArgumentError
from jtf.core.graph import Function
from jtf.core.progress import working_on
from jtf.runtime import display, nest
from jtf.runtime.arrays import are_bytes
from jtf.runtime.calls import call_function
from jtf.runtime.composite import TypeSpec
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.placement import placers
from jtf.runtime.specs import TensorSpec
from jtf.runtime.state import state
from jtf.runtime.tensor import EagerTensor

Specs = Mapping[str, Any]
"""A TensorSpec, SparseTensorSpec or RaggedTensorSpec for each name."""

_REMEMBERED_SHAPES = 256


def describe(spec: Any) -> str:
    """Such as `float32[?, 3]`, or `sparse int64[?, ?]`."""
    dims = spec.shape.dims
    sizes = "..." if dims is None else ", ".join("?" if n is None else str(n) for n in dims)
    kind = type(spec).__name__.removesuffix("TensorSpec").lower()
    return f"{kind} {spec.dtype.name}[{sizes}]".lstrip()


class Signature:
    """Call it with a value for each of `inputs`; it returns a Tensor for each of `outputs`.

    `function` takes and returns their components, flattened in the order of the two mappings.
    """

    def __init__(
        self,
        name: str,
        inputs: Specs,
        outputs: Specs,
        build: Callable[[], Function],
        prepare: Callable[[Function], None] = lambda function: None,
        positional: bool = False,
        defaults: Mapping[str, Any] | None = None,
    ) -> None:
        self.name = name
        self.inputs = dict(inputs)
        self.outputs = dict(outputs)
        self.defaults = dict(defaults or {})
        self._build = build
        self._prepare = prepare
        self._positions = len(inputs) if positional or len(inputs) == 1 else 0
        self._keys = tuple(inputs)
        self._checks: list[tuple[str, dt.DType, np.dtype, set[Any]]] = [
            (key, spec.dtype, spec.dtype.numpy, set()) for key, spec in inputs.items()
        ]
        self._results = [(key, spec.dtype, i) for i, (key, spec) in enumerate(outputs.items())]
        self._was_called = self._is_warm = False

    @cached_property
    def graph(self) -> Function:
        """The function, only to look at: the tables that it uses may not be initialised yet."""
        with collector_paused():
            return self._build()

    @cached_property
    def function(self) -> Function:
        self._prepare(self.graph)
        if not all(value.node.dtypes for value in self.graph.outputs):
            # An output comes from an op that jtf lacks, so no caller can even know its dtype.
            require_support(self.graph.nodes, default_device_type())
        return self.graph

    @property
    def structured_input_signature(self) -> tuple[tuple[()], dict[str, Any]]:
        return (), self.inputs

    @property
    def structured_outputs(self) -> dict[str, Any]:
        return self.outputs

    def __call__(self, /, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """Arrays with a dtype and shape that an earlier call had go straight to the program."""
        if not self._is_warm or state.graph is not None or state.tapes or placers:
            return self._checked_call(args, kwargs)
        given = kwargs
        if args:
            if kwargs or len(args) != self._positions:
                return self._checked_call(args, kwargs)
            given = dict(zip(self._keys, args))
        if len(given) != len(self._keys):
            return self._checked_call(args, kwargs)
        arrays = []
        for key, dtype, storage, shapes in self._checks:
            value: Any = given.get(key)
            if type(value) is EagerTensor and value.dtype is dtype:
                value = value.array
            elif (
                type(value) is not np.ndarray
                or value.dtype != storage
                or (dtype is dt.string and not are_bytes(value))
            ):
                return self._checked_call(args, kwargs)
            if value.shape not in shapes:
                return self._checked_call(args, kwargs)
            arrays.append(value)
        values, results = program_for(self.function)(arrays), {}
        for key, dtype, index in self._results:
            results[key] = EagerTensor(values[index], dtype)
        return results

    def _checked_call(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        tensors = self.tensors_for(*args, **kwargs)
        is_first, self._was_called = not self._was_called, True
        with working_on(f"First call of {self.name}") if is_first else nullcontext():
            results = self.pack(call_function(self.function, tensors))
        specs = [*self.inputs.values(), *self.outputs.values()]
        if state.graph is None and all(isinstance(spec, TensorSpec) for spec in specs):
            self._is_warm = True
            for tensor, (*_, shapes) in zip(tensors, self._checks):
                if len(shapes) >= _REMEMBERED_SHAPES:
                    shapes.clear()
                shapes.add(tensor.shape.dims)
        return results

    def bind(self, /, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """The caller's values, unconverted, by the names and in the order of `inputs`."""
        if len(args) == 1 and not kwargs and isinstance(args[0], Mapping):
            return self.bind(**args[0])
        if len(args) > self._positions:
            remedy = "pass each input by name" if len(self.inputs) > self._positions else ""
            counted = f"{len(args)} values were" if len(args) > 1 else "a value was"
            raise self._misuse(f"{counted} passed by position", remedy)
        given = dict(zip(self._keys, args))
        for word, value in kwargs.items():
            key = word if word in self.inputs else f"{word}:0"
            if key not in self.inputs:
                raise self._misuse(f"there is no input named '{word}'")
            if key in given:
                raise self._misuse(f"input '{key}' was given twice")
            given[key] = value
        given = self.defaults | given
        if missing := [key for key in self.inputs if key not in given]:
            raise self._misuse(f"no value was given for input {', '.join(map(repr, missing))}")
        return {key: given[key] for key in self.inputs}

    def tensors_for(self, /, *args: Any, **kwargs: Any) -> list[Any]:
        """The arguments for `function`, with their dtypes and shapes checked."""
        tensors: list[Any] = []
        for key, value in self.bind(*args, **kwargs).items():
            spec = self.inputs[key]
            try:
                tensors += _components(value, spec)
            except (TypeError, ValueError) as error:
                raise InvalidArgumentError.because(
                    f"input '{key}' of signature '{self.name}' must be {describe(spec)}: {error}",
                    "cast or reshape the value; ? stands for any size, as that of a batch",
                ) from None
        return tensors

    def pack(self, results: Sequence[Any]) -> dict[str, Any]:
        """What `function` returned, by the names of `outputs`."""
        specs = list(self.outputs.values())
        values = nest.pack_sequence_as(specs, list(results), expand_composites=True)
        return dict(zip(self.outputs, values))

    def _misuse(self, cause: str, remedy: str = "") -> InvalidArgumentError:
        usage = f"call {self.name}({listed(self.inputs)})"
        return InvalidArgumentError.because(cause, f"{remedy}: {usage}" if remedy else usage)

    def __repr__(self) -> str:
        return f"<Signature {self}>"

    def _repr_html_(self) -> str:
        row = listed(self.inputs, "\n"), listed(self.outputs, "\n")
        return display.table(f"Signature {self.name}", [row], ("inputs", "outputs"))

    def __str__(self) -> str:
        return f"{self.name}({listed(self.inputs)}) -> {{{listed(self.outputs)}}}"


def listed(specs: Specs, joint: str = ", ") -> str:
    return joint.join(f"{key}: {describe(spec)}" for key, spec in specs.items())


def _components(value: Any, spec: TypeSpec) -> Sequence[Any]:
    if not isinstance(spec, TensorSpec):
        if not spec.is_compatible_with(value):
            given = getattr(value, "type_spec", None)
            raise ValueError(f"it is {describe(given) if given else type(value).__name__}")
        return spec.to_components(value)
    tensor = _as_tensor(value, spec.dtype)
    if not spec.is_compatible_with(tensor):
        raise ValueError(f"it is {describe(TensorSpec.from_tensor(tensor))}")
    return [tensor]


def _as_tensor(value: Any, dtype: dt.DType) -> Any:
    if isinstance(value, jax.core.Tracer):
        raise InvalidArgumentError.because(
            "an input is being traced by JAX", "inside jax.jit, grad or vmap, use jtf.to_jax(model)"
        )
    if isinstance(getattr(value, "dtype", None), dt.DType):
        return convert_to_tensor(value)
    if hasattr(value, "__array__") and dtype is not dt.string:
        if not isinstance(value, jax.Array) or value.dtype != dtype.numpy:
            value = np.asarray(value)
        if value.dtype != dtype.numpy:
            _require_castable(value, dtype)
        elif state.graph is None and not state.tapes:
            return EagerTensor(value, dtype)
    return convert_to_tensor(value, dtype)


def _require_castable(array: np.ndarray, dtype: dt.DType) -> None:
    """As in TensorFlow, NumPy's float64 will do for float32. Nothing is truncated or wrapped."""
    found = dt.as_dtype(array.dtype)
    if found is dt.string or (found.is_complex and not dtype.is_complex):
        raise TypeError(f"it is {found.name}")
    if dtype.is_floating or dtype.is_complex or not array.size:
        return
    if found.is_floating:
        raise TypeError(f"it is {found.name}")
    if not np.array_equal(array.astype(dtype.numpy), array):
        raise ValueError(f"it is {found.name}, with values that {dtype.name} cannot hold")

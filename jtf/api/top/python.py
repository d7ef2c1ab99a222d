"""Calling Python from traced code."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jtf.core import dtypes as dt
from jtf.core.errors import InvalidArgumentError, OpError, UnimplementedError, UnknownError
from jtf.ops.python import Captured
from jtf.runtime import nest
from jtf.runtime.arrays import to_array
from jtf.runtime.composite import CompositeTensor
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.custom_gradient import custom_gradient
from jtf.runtime.dispatch import apply
from jtf.runtime.gradient_tape import GradientTape
from jtf.runtime.state import changed, state
from jtf.runtime.tensor import EagerTensor
from jtf.runtime.tracing import is_differentiable

_ERRORS: dict[Any, type[OpError]] = {
    (TypeError, ValueError): InvalidArgumentError,
    NotImplementedError: UnimplementedError,
}


def _checked(results: list[Any], dtypes: Sequence[Any]) -> list[Any]:
    if (found := [tensor.dtype for tensor in results]) != list(dtypes):
        raise InvalidArgumentError.because(
            f"the Python function returned {found}, but Tout is {list(dtypes)}"
        )
    return results


def _as_op(
    op: str, function: Callable[..., Any], inputs: Any, dtypes: Sequence[Any], name: str | None
) -> list[Any]:
    """Applies a function of eager tensors as an op. What it raises becomes an OpError."""
    input_dtypes = tuple(tensor.dtype for tensor in inputs)

    def run(arrays: Sequence[Any]) -> list[Any]:
        try:
            with changed(graph=None, tapes=()):
                results = function(*map(EagerTensor, arrays, input_dtypes))
        except OpError:
            raise
        except Exception as error:
            kind = next((v for k, v in _ERRORS.items() if isinstance(error, k)), UnknownError)
            raise kind.because(f"{type(error).__name__}: {error}") from error
        return [np.asarray(tensor.array) for tensor in _checked(results, dtypes)]

    attrs = {"Tin": input_dtypes, "Tout": tuple(dtypes), "token": "pyfunc"}
    if op == "EagerPyFunc":
        attrs["is_async"] = False  # type: ignore[assignment]
    return apply(op, inputs, attrs, name, Captured(run))


def _listed(results: Any, dtypes: Sequence[Any]) -> list[Any]:
    if not dtypes:
        return []
    is_list = isinstance(results, list | tuple) and (len(dtypes) > 1 or len(results) == 1)
    return list(results) if is_list else [results]


def _decorating(function: Callable[..., Any]) -> Callable[..., Any]:
    """Lets the function be used as a decorator too, when it is given no `func` or `inp`."""

    @functools.wraps(function)
    def either(func: Any = None, inp: Any = None, Tout: Any = None, *args: Any, **kw: Any) -> Any:
        if Tout is None:
            raise TypeError(f"{function.__name__}() is missing the argument 'Tout'")
        if func is None:
            return functools.partial(either, Tout=Tout, **kw)
        if inp is None:
            return functools.wraps(func)(lambda *inputs: either(func, inputs, Tout, *args, **kw))
        is_list = isinstance(Tout, list | tuple)
        dtypes = [
            dt.as_dtype(getattr(t, "dtype", t) if hasattr(t, "fields") else t)
            for t in (Tout if is_list else [Tout])
        ]
        results = function(func, inp, dtypes, *args, **kw)
        return results if is_list else results[0]

    return either


@_decorating
def numpy_function(
    func: Callable[..., Any], inp: Any, Tout: Any, stateful: bool = True, name: str | None = None
) -> Any:
    """Calls `func` on NumPy arrays whenever the op runs. It has no gradient."""

    def on_tensors(*tensors: Any) -> list[Any]:
        results = _listed(func(*(tensor.numpy() for tensor in tensors)), Tout)
        arrays = [r if isinstance(r, str | bytes) else np.asarray(r) for r in results]
        return [EagerTensor(*to_array(array)) for array in arrays]

    inputs = [convert_to_tensor(value) for value in inp]
    if state.graph is None:
        return on_tensors(*inputs)
    with changed(tapes=()):
        return _as_op("PyFunc" if stateful else "PyFuncStateless", on_tensors, inputs, Tout, name)


@_decorating
def py_function(func: Callable[..., Any], inp: Any, Tout: Any, name: str | None = None) -> Any:
    """Calls `func` on eager tensors whenever the op runs, and once more for a gradient."""
    inp = [x if isinstance(x, CompositeTensor) else convert_to_tensor(x) for x in inp]

    def on_tensors(*tensors: Any) -> list[Any]:
        results = _listed(func(*nest.pack_sequence_as(inp, tensors, True)), Tout)
        hints = itertools.chain(Tout, itertools.repeat(None))
        return [convert_to_tensor(r, dtype_hint=hint) for r, hint in zip(results, hints)]

    inputs = nest.flatten(inp, expand_composites=True)
    count = len(inputs)
    slots = [slot for slot, tensor in enumerate(inputs) if is_differentiable(tensor.dtype)]
    if state.graph is None:
        return _checked(on_tensors(*inputs), Tout)
    if not slots or not any(map(is_differentiable, Tout)):
        return _as_op("EagerPyFunc", on_tensors, inputs, Tout, name)

    def on_gradients(*tensors: Any) -> list[Any]:
        sources = [tensors[slot] for slot in slots]
        with GradientTape() as tape:
            tape.watch(sources)
            results = on_tensors(*tensors[:count])
        return tape.gradient(results, sources, tensors[count:], "zero")

    @custom_gradient
    def differentiable(*tensors: Any) -> Any:
        def gradient(*grads: Any) -> list[Any]:
            dtypes = [tensors[slot].dtype for slot in slots]
            found = _as_op("EagerPyFunc", on_gradients, [*tensors, *grads], dtypes, None)
            return [dict(zip(slots, found)).get(slot) for slot in range(count)]

        return _as_op("EagerPyFunc", on_tensors, tensors, Tout, name), gradient

    return differentiable(*inputs)


__all__ = ["numpy_function", "py_function"]

"""Traced functions, variables, modules, gradients and scopes."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from jtf.core.devices import DeviceName
from jtf.core.emit import raw
from jtf.runtime import nest
from jtf.runtime.custom_gradient import custom_gradient, grad_pass_through, recompute_grad
from jtf.runtime.function import PolymorphicFunction
from jtf.runtime.gradient_tape import GradientTape, UnconnectedGradients, gradients
from jtf.runtime.indexed_slices import IndexedSlices, IndexedSlicesSpec
from jtf.runtime.module import Module, name_scope
from jtf.runtime.state import changed, lasting_graph, state
from jtf.runtime.tensor import TensorLike
from jtf.runtime.tensor_array import TensorArray, TensorArraySpec
from jtf.runtime.tracing import SymbolicTensor
from jtf.runtime.variables import Variable, VariableAggregation, VariableSynchronization


def function(
    func: Callable[..., Any] | None = None,
    input_signature: Sequence[Any] | None = None,
    autograph: bool = True,
    jit_compile: bool | None = None,
    reduce_retracing: bool = False,
    experimental_implements: Any = None,
    experimental_autograph_options: Any = None,
    experimental_attributes: Any = None,
    experimental_relax_shapes: bool | None = None,
    experimental_compile: bool | None = None,
    experimental_follow_type_hints: bool | None = None,
) -> Any:
    """Traces `func` into a graph for each kind of arguments, and runs that, compiled."""
    if experimental_autograph_options:
        raise NotImplementedError("jtf lacks AutoGraph's optional features.")
    decorate = functools.partial(
        PolymorphicFunction,
        input_signature=input_signature,
        autograph=autograph,
        jit_compile=jit_compile or experimental_compile,
        reduce_retracing=bool(reduce_retracing or experimental_relax_shapes),
    )
    return decorate if func is None else decorate(func)


def stop_gradient(input: TensorLike, name: str | None = None) -> Any:
    if hasattr(input, "type_spec"):
        return nest.map_structure(stop_gradient, input, expand_composites=True)
    return raw.StopGradient(input, name=name)


def hessians(
    ys: Any,
    xs: Any,
    gate_gradients: bool = False,
    aggregation_method: Any = None,
    name: str = "hessians",
) -> list[Any]:
    """Inside a traced function, the second derivatives of the sum of `ys` for each of `xs`."""
    sources = nest.flatten(xs)
    return [
        GradientTape.over_graph([x]).jacobian(grad, x)
        for x, grad in zip(sources, gradients(ys, sources))
    ]


def no_op(name: str | None = None) -> Any:
    return raw.NoOp(name=name)


def group(*inputs: Any, name: str | None = None) -> Any:
    """An op that waits for the inputs. In a function, effects happen in order without it."""
    with control_dependencies(nest.flatten(inputs, expand_composites=True)):
        return no_op(name or "group_deps")


def inside_function() -> bool:
    return state.graph is not lasting_graph()


def is_symbolic_tensor(tensor: Any) -> bool:
    return isinstance(tensor, SymbolicTensor)


def init_scope() -> AbstractContextManager[None]:
    """A block that runs eagerly, unseen by tapes, even while a function is being traced."""
    return changed(graph=lasting_graph(), tapes=())


def get_current_name_scope() -> str:
    return state.name_scope.rstrip("/")


def device(device_name: Any) -> AbstractContextManager[None]:
    """Asks for the ops of a block to be placed on a device. Inner blocks refine outer ones."""
    if device_name is None:
        return changed(device="")
    if hasattr(device_name, "to_string"):
        device_name = device_name.to_string()
    if not isinstance(device_name, str):
        raise ValueError(f"Expecting a string device name, but got {device_name!r}")
    inner, outer = DeviceName.parse(device_name), DeviceName.parse(state.device)
    return changed(device=str(DeviceName(*(a or b for a, b in zip(inner, outer)))))


def control_dependencies(control_inputs: Iterable[Any] | None) -> AbstractContextManager[None]:
    """Makes the ops of a block wait for these tensors. Effects keep their order without it."""
    return nullcontext() if state.graph is None else _controlled(state.graph, control_inputs)


@contextmanager
def _controlled(graph: Any, control_inputs: Iterable[Any] | None) -> Iterator[None]:
    before = graph.controls
    nodes = graph.control_nodes(control_inputs or ())
    graph.controls = () if control_inputs is None else (*before, *nodes)
    try:
        yield
    finally:
        graph.controls = before


__all__ = [
    "GradientTape",
    "IndexedSlices",
    "IndexedSlicesSpec",
    "Module",
    "TensorArray",
    "TensorArraySpec",
    "UnconnectedGradients",
    "Variable",
    "VariableAggregation",
    "VariableSynchronization",
    "control_dependencies",
    "custom_gradient",
    "device",
    "function",
    "get_current_name_scope",
    "grad_pass_through",
    "gradients",
    "group",
    "hessians",
    "init_scope",
    "inside_function",
    "is_symbolic_tensor",
    "name_scope",
    "no_op",
    "recompute_grad",
    "stop_gradient",
]  # fmt: skip

"""Traced functions, and the variables and modules that they use."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from jtf.runtime.function import PolymorphicFunction
from jtf.runtime.module import Module
from jtf.runtime.state import lasting_graph, state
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


def inside_function() -> bool:
    return state.graph is not lasting_graph()


def is_symbolic_tensor(tensor: Any) -> bool:
    return isinstance(tensor, SymbolicTensor)


__all__ = [
    "Module", "Variable", "VariableAggregation", "VariableSynchronization", "function",
    "inside_function", "is_symbolic_tensor",
]  # fmt: skip

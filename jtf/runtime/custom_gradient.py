"""Functions that bring their own gradient. `derivatives` describes how a graph holds one."""

import functools
import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from jtf.core.emit import Gradients, raw
from jtf.core.graph import Body, Function
from jtf.formats.graphs.gradients import GRADIENT_FUNCTION, GRADIENT_PORTS
from jtf.runtime import nest
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.derivatives import with_zeros
from jtf.runtime.dispatch import apply
from jtf.runtime.function import converted_if_tracing
from jtf.runtime.gradient_tape import GradientTape
from jtf.runtime.operators import Operators
from jtf.runtime.state import changed, state
from jtf.runtime.tape import Entry, Tape
from jtf.runtime.tensor import EagerTensor
from jtf.runtime.tracing import Graph
from jtf.runtime.variables import Variable

Pullback = Callable[[Sequence[Any]], list[Any]]
_DATA = Operators | int | float | np.ndarray | np.generic


class VariableWatcher(Tape):
    """Notes which trainable variables are read, and records nothing."""

    def __init__(self) -> None:
        super().__init__(watches_variables=True)

    def tracks(self, tensor: Any) -> bool:
        return False


def custom_gradient(f: Callable[..., Any] | None = None) -> Any:
    """Decorates `f`, which returns its result and a function for its arguments' gradients."""
    if f is None:
        return custom_gradient

    @functools.wraps(f)
    def decorated(*args: Any, **kwargs: Any) -> Any:
        return _call(f, args, kwargs)

    return decorated


def _call(f: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    leaves = nest.flatten(args)
    watcher = VariableWatcher()
    with changed(tapes=(*state.tapes, watcher)):
        result, grad_fn = converted_if_tracing(f)(*args, **kwargs)
    outputs = [convert_to_tensor(leaf) for leaf in nest.flatten(result)]
    variables = [v for v in watcher.variables.values() if all(v is not leaf for leaf in leaves)]
    variables.sort(key=lambda variable: variable.creation_index)
    parameters = inspect.signature(grad_fn).parameters
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    if variables and "variables" not in parameters and not takes_any:
        raise TypeError(
            "The gradient function of a tf.custom_gradient must accept the keyword argument "
            f"'variables', since the function uses {[v.name for v in variables]}."
        )
    inputs = [leaf for leaf in (*leaves, *variables) if isinstance(leaf, Operators)]

    def pull_back(grads: Sequence[Any]) -> list[Any]:
        found, for_variables = (
            grad_fn(*grads, variables=variables) if variables else (grad_fn(*grads), [])
        )
        if len(for_variables) != len(variables):
            raise ValueError("Must return a gradient for each variable of a tf.custom_gradient.")
        found = _one_for_each(leaves, nest.flatten(found))
        pairs = zip((*leaves, *variables), (*found, *for_variables))
        return [
            None if grad is None else convert_to_tensor(grad, dtype_hint=leaf.dtype)
            for leaf, grad in pairs
            if isinstance(leaf, Operators)
        ]

    attach = _attach_eagerly if state.graph is None else _attach_in_graph
    return nest.pack_sequence_as(result, attach(inputs, outputs, pull_back))


def _one_for_each(leaves: Sequence[Any], grads: list[Any]) -> list[Any]:
    """A method's gradient function may leave out `self`."""
    if len(grads) == len(leaves) - 1 and not isinstance(leaves[0], _DATA):
        return [None, *grads]
    if len(grads) != len(leaves):
        raise ValueError(
            f"custom_gradient function expected to return {len(leaves)} gradients, but returned "
            f"{len(grads)} instead."
        )
    return grads


def _attach_eagerly(inputs: Any, outputs: Any, pull_back: Pullback) -> list[Any]:
    fresh = [EagerTensor(tensor.array, tensor.dtype) for tensor in outputs]
    sources = [x.handle if isinstance(x, Variable) else x for x in inputs]

    def backward(grads: Sequence[Any], needs: Sequence[bool]) -> Gradients:
        return pull_back(with_zeros(grads, fresh))

    for tape in state.tapes:
        tape.notice(sources)
        tape.record(Entry(sources, fresh, backward))
    return fresh


def _attach_in_graph(inputs: Any, outputs: Any, pull_back: Pullback) -> list[Any]:
    passed = [*outputs, *map(convert_to_tensor, inputs)]
    graph = Graph("custom_gradient", is_inline=True)
    seeds = [graph.placeholder(tensor.dtype, tensor.shape, "grad") for tensor in outputs]
    attrs: dict[str, Any]
    try:
        with graph.as_default():
            grads = [None if g is None else graph.capture(g) for g in pull_back(seeds)]
    except Exception as error:  # It matters only if a gradient is asked for.
        attrs = {GRADIENT_FUNCTION: Function(graph.name, functools.partial(_fail, error))}
    else:
        # The gradient function's own inputs pass through the node too, which keeps them alive.
        captures, graph.captures = graph.captures, []
        unused = [*passed[len(outputs) :], *captures]
        seeds += [graph.placeholder(tensor.dtype, tensor.shape, "grad") for tensor in unused]
        for tensor in passed:
            graph.placeholder(tensor.dtype, tensor.shape)
        graph.inputs += map(graph.capture, captures)
        ports = {port: g for port, g in enumerate(grads, len(outputs)) if g is not None}
        with graph.as_default():
            results = [ports[p] if p in ports else raw.ZerosLike(s) for p, s in enumerate(seeds)]
        attrs = {GRADIENT_FUNCTION: graph.finish(results), GRADIENT_PORTS: tuple(ports)}
        passed += captures
    dtypes = tuple(tensor.dtype for tensor in passed)
    return apply("IdentityN", passed, {"T": dtypes, **attrs})[: len(outputs)]


def _fail(error: Exception) -> Body:
    raise error


def recompute_grad(f: Callable[..., Any]) -> Callable[..., Any]:
    """Makes `f` run again for its gradient, rather than keep its intermediate values."""

    @functools.wraps(f)
    def recomputing(*args: Any, **kwargs: Any) -> Any:
        @custom_gradient
        def forward(*args: Any) -> Any:
            with changed(tapes=state.tapes[-1:]):
                result = f(*args, **kwargs)
            return result, functools.partial(_recomputed_gradient, f, args, kwargs)

        return forward(*args)

    return recomputing


def _recomputed_gradient(
    f: Callable[..., Any], args: Any, kwargs: Any, *grads: Any, variables: Iterable[Any] = ()
) -> Any:
    leaves = [raw.Identity(x) if isinstance(x, Operators) else x for x in nest.flatten(args)]
    tensors = [leaf for leaf in leaves if isinstance(leaf, Operators)]
    with GradientTape() as tape:
        tape.watch([tensors, variables])
        result = f(*nest.pack_sequence_as(args, leaves), **kwargs)
    for_tensors, for_variables = tape.gradient(result, [tensors, variables], grads, "zero")
    remaining = iter(for_tensors)
    found = [next(remaining) if isinstance(leaf, Operators) else None for leaf in leaves]
    return (found, for_variables) if variables else found


def grad_pass_through(f: Callable[..., Any]) -> Callable[..., Any]:
    """Makes the gradient of `f` that of the identity."""

    @custom_gradient
    def passing(*args: Any, **kwargs: Any) -> Any:
        def gradient(*grads: Any, variables: Sequence[Any] = ()) -> Any:
            return (grads, [None] * len(variables)) if variables else grads

        return f(*args, **kwargs), gradient

    return passing

"""The gradient of one op: its registered rule, or else JAX's derivative of its kernel.

An IdentityN node may carry a gradient of its own, as `custom_gradient` leaves in a traced function:

`_gradient_function`
    A Function from (a gradient for each output, then each input) to a gradient for each input.
`_gradient_ports`
    The inputs whose gradients count; by default all. The others get none rather than zeros, since
    zero times an infinite derivative behind them would be NaN.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from jtf.core import dtypes as dt
from jtf.core import registry
from jtf.core.emit import Applied, Gradients, raw
from jtf.core.graph import Body, Function
from jtf.core.kernels import Runs
from jtf.formats.graphs.gradients import GRADIENT_FUNCTION, GRADIENT_NAME, GRADIENT_PORTS
from jtf.runtime.calls import call_function
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.dispatch import apply, lone_node

_rules = registry.gradient_rules()


def stops_gradients(op: str) -> bool:
    return _rules.get(op, op) is None


def zeros_for(tensor: Any) -> Any:
    """The gradient of a tensor or variable's handle that nothing depends on."""
    if tensor.dtype is dt.resource:
        tensor = raw.ReadVariableOp(tensor, dtype=tensor.known_value().dtype)
    return _filled(tensor, 0) if tensor.dtype.is_numeric else raw.ZerosLike(tensor)


def ones_for(tensor: Any) -> Any:
    return _filled(tensor, 1)


def _filled(like: Any, value: int) -> Any:
    """Needs only the shape, so a backward function does not keep the tensor itself."""
    scalar = convert_to_tensor(np.array(value, like.dtype.numpy), like.dtype)
    if not like.shape.is_fully_defined():
        filled = raw.Fill(raw.Shape(like), scalar)
        filled.set_shape(like.shape)
        return filled
    return raw.Fill(np.array(like.shape.dims, np.int32), scalar) if like.shape.rank else scalar


def with_zeros(grads: Sequence[Any], tensors: Sequence[Any]) -> list[Any]:
    return [zeros_for(tensor) if grad is None else grad for grad, tensor in zip(grads, tensors)]


def op_gradient(applied: Applied, grads: Sequence[Any]) -> Gradients:
    if GRADIENT_FUNCTION in applied.attrs:
        return _custom_gradient(applied, grads)
    if (name := applied.attrs.get(GRADIENT_NAME, applied.op)) != applied.op:
        raise LookupError(
            f"This {applied.op} node has the custom gradient '{name}', which was not saved. Save "
            "the model with SaveOptions(experimental_custom_gradients=True)."
        )
    if applied.op == "IdentityN":
        return grads
    if (rule := _rules.get(applied.op)) is None:
        return _kernel_gradient(applied, grads)
    found = rule(applied, *with_zeros(grads, applied.outputs))
    return [grad if grad is None else convert_to_tensor(grad) for grad in found]


def _custom_gradient(applied: Applied, grads: Sequence[Any]) -> Gradients:
    args = [*with_zeros(grads, applied.outputs), *applied.inputs]
    found = call_function(applied.attrs[GRADIENT_FUNCTION], args)
    ports = applied.attrs.get(GRADIENT_PORTS, range(len(found)))
    return [grad if port in ports else None for port, grad in enumerate(found)]


def _kernel_gradient(applied: Applied, grads: Sequence[Any]) -> Gradients:
    op, inputs = applied.op, applied.inputs
    public = {name: value for name, value in applied.attrs.items() if not name.startswith("_")}
    if (
        registry.definition(op).effects
        or all(kernel.runs is Runs.HOST for kernel in registry.kernels_of(op))
        or any(tensor.dtype.numpy.hasobject for tensor in (*inputs, *applied.outputs))
    ):
        raise LookupError(
            f"No gradient is defined for the op {op}. Put tf.stop_gradient after it, or wrap it "
            "in a tf.custom_gradient."
        )
    wrt = tuple(index for index, need in enumerate(applied.needs) if need)
    of = tuple(index for index, grad in enumerate(grads) if grad is not None)
    attrs = {
        "Tin": tuple(tensor.dtype for tensor in inputs),
        "Tgrad": tuple(grads[index].dtype for index in of),
        "Tout": tuple(inputs[index].dtype for index in wrt),
        "f": _lone_function(op, tuple(public.items())),
        "wrt": wrt,
        "of": of,
    }
    found = dict(zip(wrt, apply("_Vjp", [*inputs, *(grads[index] for index in of)], attrs)))
    return [found.get(index) for index in range(len(inputs))]


@lru_cache(maxsize=256)
def _lone_function(op: str, items: tuple[tuple[str, Any], ...]) -> Function:
    node = lone_node(op, dict(items), None)
    return Function(op, Body(node.inputs, node.outputs))

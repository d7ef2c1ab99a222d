"""Calling a function of the IR on tensors."""

from collections.abc import Sequence
from typing import Any

from jtf.compile.passes import prepared
from jtf.compile.program import program_for
from jtf.core import dtypes as dt
from jtf.core import registry
from jtf.core.graph import Function, Node, Value, nested_nodes
from jtf.core.resources import VariableCell
from jtf.runtime.dispatch import apply, arrays_of
from jtf.runtime.placement import placers
from jtf.runtime.state import changed, state
from jtf.runtime.tensor import EagerTensor
from jtf.runtime.tracing import CAPTURED, SHAPES

_CALL_DEFAULTS = {"config": "", "config_proto": "", "executor_type": ""}


def call_function(function: Function, tensors: Sequence[Any]) -> list[Any]:
    """Runs or traces a call. `tensors` has a Tensor of the right dtype for each input."""
    dtypes = tuple([value.dtype for value in function.outputs])
    if state.graph is None and not state.tapes:
        if placers:
            return placers[0].call(function, tensors)
        return [*map(EagerTensor, program_for(function)(arrays_of(tensors)), dtypes)]
    attrs = {"Tin": tuple(tensor.dtype for tensor in tensors), "Tout": dtypes, "f": function}
    return apply("StatefulPartitionedCall", tensors, attrs | _CALL_DEFAULTS)


def structured(function: Function) -> Function:
    """The function as it was traced, or if it was loaded, without TF1's control flow."""
    return function if SHAPES in function.derived else prepared(function)


def replay(function: Function, tensors: Sequence[Any]) -> list[Any]:
    """Applies the function's nodes one by one, so that tapes see each of them."""
    function = structured(function)
    values: dict[Value, Any] = dict(zip(function.inputs, tensors))
    captured, shapes = (function.derived.get(key, {}) for key in (CAPTURED, SHAPES))
    for node in function.nodes:
        inputs = [values[value] for value in node.inputs]
        outputs = [captured[node]] if node in captured else _applied(node, inputs)
        for value, tensor in zip(node.outputs, outputs):
            values[value] = tensor
            if value in shapes:
                tensor.set_shape(shapes[value])
    return [values[value] for value in function.outputs]


def _applied(node: Node, inputs: list[Any]) -> list[Any]:
    if isinstance(node.own, VariableCell) and node.dtypes == (dt.resource,):
        return [EagerTensor(node.own, dt.resource)]
    registry.definition(node.op)
    own = node.own and node.own.for_call_site()
    with changed(device=node.device or state.device):
        return apply(node.op, inputs, node.attrs, node.name, own)


def implicit_inputs(function: Function) -> list[EagerTensor]:
    """The variables' handles and the eager tensors that a function uses without being given."""
    if implicit_inputs not in function.derived:
        nodes = list(nested_nodes(function.nodes))
        cells = dict.fromkeys(node.own for node in nodes if isinstance(node.own, VariableCell))
        functions = [function, *(inner for node in nodes for inner in node.functions)]
        tensors = {id(t): t for f in functions for t in f.derived.get(CAPTURED, {}).values()}
        handles = [EagerTensor(cell, dt.resource) for cell in cells]
        function.derived[implicit_inputs] = [*handles, *tensors.values()]
    return function.derived[implicit_inputs]

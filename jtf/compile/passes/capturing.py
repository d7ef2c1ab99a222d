"""Moves constants into the loops and branches that run on the host.

Their clusters can then prepare weights once, where they would be handed them on every call.
"""

from collections.abc import Mapping

from jtf.compile.counting import invariants
from jtf.compile.passes.rewriting import Outputs, Rewriter, rule
from jtf.compile.passes.simplifying import CASES, IFS, WHILES, with_functions
from jtf.compile.settings import default_device_type
from jtf.compile.support import host_reason
from jtf.core.graph import Body, Function, Node, Value


def _with_constants(function: Function, constants: Mapping[int, Node]) -> Function:
    """It takes the same arguments, and uses these only to return them."""
    new = {function.inputs[index]: Value(node.replace(), 0) for index, node in constants.items()}
    copies: dict[Node, Node] = {}

    def value_for(old: Value) -> Value:
        return Value(copies.get(old.node, old.node), old.port)

    for node in function.nodes:
        copies[node] = node.replace(inputs=tuple(new.get(v) or value_for(v) for v in node.inputs))
    outputs, targets = map(value_for, function.outputs), map(copies.__getitem__, function.targets)
    return Function(function.name, Body(function.inputs, [*outputs], [*targets]), function.attrs)


@rule(" ".join(sorted(WHILES | IFS | CASES)))
def capture_constants(node: Node, graph: Rewriter) -> Outputs:
    """A branch's argument, or a loop's that its body returns unchanged, is that constant."""
    args = node.inputs if node.op in WHILES else node.inputs[1:]
    steady = invariants(node.attrs["body"]) if node.op in WHILES else range(len(args))
    constants = {index: args[index].node for index in steady if args[index].node.op == "Const"}
    if not constants or any(len(function.inputs) != len(args) for function in node.functions):
        return None
    if not host_reason(node, default_device_type()):
        return None
    attrs = with_functions(node, lambda function: _with_constants(function, constants))
    return node.replace(attrs=attrs).outputs

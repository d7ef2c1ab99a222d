"""Keeps a graph's TensorArrays in their handles, if TF1's `tf.gradients` has gone through them."""

from jtf.compile.passes.surgery import extracted
from jtf.core import registry
from jtf.core.graph import Function
from jtf.ops.lists.stored_arrays import STORED

_GRADIENTS = frozenset({"TensorArrayGradV3", "TensorArrayGradWithShape"})


def store_arrays(function: Function) -> Function:
    if not any(node.op in _GRADIENTS for node in function.nodes):
        return function
    parameters, members = [[value] for value in function.inputs], set(function.nodes)
    copy = extracted(function.name, parameters, members, function.outputs, function.targets)
    for node in copy.nodes:
        if registry.is_registered(STORED + node.op):
            node.op = STORED + node.op
    return copy

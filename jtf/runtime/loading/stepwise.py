"""Runs a function node by node. Restoring and initialising happen once, so compiling is waste."""

from collections.abc import Sequence
from typing import Any

from jtf.compile.at_once import Runner, runs_in_numpy
from jtf.compile.eager import eager_runner, host_runner
from jtf.compile.program import program_for
from jtf.compile.support import bound_kernel
from jtf.core import registry
from jtf.core.graph import Function, Node
from jtf.formats.graphs.calls import CALLS, MAX_CALL_DEPTH, too_deep
from jtf.formats.graphs.order import TF1_CONTROL_FLOW

_SKIPPED: Any = object()


def run_stepwise(function: Function, args: Sequence[Any] = (), depth: int = 0) -> list[Any]:
    """Leaves out each op that jtf lacks, with all that uses its outputs.

    A model's restore op covers all its state, such as that of an input pipeline, and must not
    fail for the sake of a part that no signature needs. What it leaves out stays uninitialised.
    """
    if depth > MAX_CALL_DEPTH:
        raise too_deep(function)
    if any(node.op in TF1_CONTROL_FLOW for node in function.nodes):
        return program_for(function)(args)
    results = {value.node: [arg] for value, arg in zip(function.inputs, args)}

    def value_of(node: Node, port: int) -> Any:
        return results[node][port] if node in results else _SKIPPED

    for node in function.nodes:
        inputs = [value_of(*value) for value in node.inputs]
        if node.op in CALLS:
            results[node] = run_stepwise(node.attrs["f"], inputs, depth + 1)
        elif registry.is_registered(node.op) and all(each is not _SKIPPED for each in inputs):
            results[node] = _runner(node)(inputs)
    return [value_of(*value) for value in function.outputs]


def _runner(node: Node) -> Runner:
    kernel = bound_kernel(node, "CPU")
    return (
        host_runner(kernel) if runs_in_numpy(kernel) and not node.functions else eager_runner(node)
    )

"""A node's *guard* is the Switch outcomes that it needs in order to run, outermost first.

A Merge ends the last of them.
"""

from collections.abc import Sequence
from typing import NamedTuple

from jtf.compile.passes.frames import MERGES, SWITCHES
from jtf.core.graph import CALL, Node, Value

COPYABLE = SWITCHES | {"Identity", "Const"}
"""Nodes that two conditionals may each have a copy of."""


class Outcome(NamedTuple):
    predicate: Value
    taken: int
    of: int


Guard = tuple[Outcome, ...]


def _copied_from(value: Value) -> Value:
    while value.node.op == "Identity" or value.node.op in SWITCHES:
        value = value.node.inputs[0]
    return value


def _source(value: Value) -> Value:
    """The predicate itself, however it was passed along."""
    value = _copied_from(value)
    if value.node.op != CALL:
        return value
    # An encapsulated cluster may return one predicate twice, or merely pass one through.
    callee = value.node.attrs["f"]
    results = [_copied_from(output) for output in callee.outputs]
    if (result := results[value.port]) in callee.inputs:
        return _source(value.node.inputs[callee.inputs.index(result)])
    return Value(value.node, results.index(result))


class Guards:
    """The guards of a graph that has no TF1 loops."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self._guards: dict[Node, Guard] = {}
        for node in nodes:
            parts = [self.of_value(value) for value in node.inputs]
            if "_ends_branch" in node.attrs:
                parts = []
            elif node.op in MERGES:
                parts = [tuple(o for o in parts[0] if all(o in other for other in parts))]
            else:
                parts += [self.of_node(control) for control in node.controls]
            parts.sort(key=len, reverse=True)
            self._guards[node] = tuple(dict.fromkeys(o for part in parts for o in part))

    def of_node(self, node: Node) -> Guard:
        return self._guards.get(node, ())

    def of_value(self, value: Value) -> Guard:
        node = value.node
        if node.op not in SWITCHES:
            return self.of_node(node)
        outcome = Outcome(_source(node.inputs[1]), value.port, len(node.dtypes))
        return tuple(dict.fromkeys([*self.of_node(node), outcome]))

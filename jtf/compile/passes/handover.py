"""Separates TF1 conditionals that share work, where one needs the other's result.

The gradient of a `tf.cond` reads tensors from inside the forward branches. Each such tensor now
leaves the earlier conditional in an optional, and is unpacked in the later one.
"""

from collections.abc import Sequence

from jtf.compile.passes.guards import COPYABLE, Guards
from jtf.compile.passes.surgery import reach
from jtf.core import dtypes, registry
from jtf.core.graph import Body, Function, Node, Value
from jtf.core.shapes import UNKNOWN_SHAPE


def with_handovers(function: Function, guards: Guards, merges: Sequence[Node]) -> Function:
    """`merges` are the outermost ones."""
    rebuilt = _Rebuilt(guards, _rounds(function.nodes, guards, set(merges)))
    for node in function.nodes:
        rebuilt.copies[node] = rebuilt.copy(node, rebuilt.rounds.get(node, 0))
    outputs = [rebuilt.value(value, 0) for value in function.outputs]
    targets = [rebuilt.copies.get(node, node) for node in function.targets]
    return Function(function.name, Body(function.inputs, outputs, targets))


def _rounds(nodes: Sequence[Node], guards: Guards, merges: set[Node]) -> dict[Node, int]:
    """A Merge is in a later round than those it needs. Work is in the first round that needs it."""
    depth: dict[Node, int] = {}
    for node in nodes:
        depth[node] = max((depth.get(p, 0) + (p in merges) for p in node.predecessors), default=0)
    rounds = {merge: depth[merge] for merge in merges}

    def is_unclaimed(node: Node) -> bool:
        return bool(guards.of_node(node)) and node not in rounds

    for merge in sorted(merges, key=depth.__getitem__):
        rounds |= dict.fromkeys(reach(merge.predecessors, is_unclaimed), depth[merge])
    return rounds


def _switched(value: Value, predicate: Value, count: int) -> list[Value]:
    if predicate.dtype is dtypes.bool_:
        op, attrs = "Switch", {}
    else:
        op, attrs = "_SwitchN", {"num_outs": count}
    return registry.make_node(op, [value, predicate], {"T": value.dtype, **attrs}, op).outputs


class _Rebuilt:
    def __init__(self, guards: Guards, rounds: dict[Node, int]) -> None:
        self.guards, self.rounds = guards, rounds
        self.copies: dict[Node, Node] = {}
        self._again: dict[tuple[Node, int], Node] = {}
        self._received: dict[tuple[Value, int], Value] = {}

    def copy(self, node: Node, round_: int) -> Node:
        controls = tuple(filter(None, (self._node(c, round_) for c in node.controls)))
        inputs = tuple(self.value(value, round_) for value in node.inputs)
        return node.replace(inputs=inputs, controls=controls)

    def _node(self, node: Node, round_: int) -> Node | None:
        """The node as a round sees it, unless it is work that an earlier round has done."""
        if not self.guards.of_node(node) or self.rounds[node] >= round_:
            return self.copies.get(node, node)
        if node.op in COPYABLE and (node, round_) not in self._again:
            self._again[node, round_] = self.copy(node, round_)
        return self._again.get((node, round_))

    def value(self, value: Value, round_: int) -> Value:
        if node := self._node(value.node, round_):
            return Value(node, value.port)
        if (value, round_) not in self._received:
            optional = self._sent(value)
            for predicate, taken, count in self.guards.of_value(value):
                optional = _switched(optional, self.value(predicate, round_), count)[taken]
            attrs = {"output_types": (value.dtype,), "output_shapes": (UNKNOWN_SHAPE,)}
            unpacked = registry.make_node("OptionalGetValue", [optional], attrs, value.node.name)
            self._received[value, round_] = Value(unpacked, 0)
        return self._received[value, round_]

    def _sent(self, value: Value) -> Value:
        """An optional that exists on every path, and holds the value where that was computed."""
        name, round_ = value.node.name, self.rounds[value.node]
        nothing, others = registry.make_node("OptionalNone", (), {}, name).outputs[0], []
        for predicate, taken, count in self.guards.of_value(value):
            others.append(_switched(nothing, self.value(predicate, round_), count))
            nothing = others[-1].pop(taken)
        inputs, attrs = [self.value(value, round_)], {"Toutput_types": (value.dtype,)}
        optional = registry.make_node("OptionalFromValue", inputs, attrs, name).outputs[0]
        for rest in reversed(others):
            merged = {"T": dtypes.variant, "N": 1 + len(rest)}
            optional = registry.make_node("Merge", [optional, *rest], merged, name).outputs[0]
        return optional

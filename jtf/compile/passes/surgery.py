"""Moves stretches of a graph into functions, and puts one node in their place."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter

from jtf.compile.bound import describe_node
from jtf.compile.ordering import in_order
from jtf.core.errors import OpError, UnimplementedError
from jtf.core.graph import ARGUMENT, Body, Function, Node, Value, argument


def unstructured(node: Node, what: str) -> OpError:
    return UnimplementedError.because(
        f"{what}, which is not how tf.cond or tf.while_loop builds a graph",
        "fetch a tensor that is computed on every path, or export the graph again",
    ).at(describe_node(node))


def reach(roots: Iterable[Node], inside: Callable[[Node], bool]) -> list[Node]:
    """The roots and their ancestors, as far as those are `inside`, in program order."""
    seen = set(filter(inside, roots))
    pending = list(seen)
    while pending:
        for node in pending.pop().predecessors:
            if node not in seen and inside(node):
                seen.add(node)
                pending.append(node)
    return sorted(seen, key=attrgetter("serial"))


def extracted(
    name: str,
    parameters: Sequence[Sequence[Value]],
    members: Collection[Node],
    outputs: Sequence[Value],
    targets: Sequence[Node] = (),
) -> Function:
    """A function made of copies of `members`. Each parameter stands for all of its values."""
    inputs = [argument(values[0].node.name, values[0].dtype) for values in parameters]
    supplied = {value: new for values, new in zip(parameters, inputs) for value in values}
    nodes = reach([*(value.node for value in outputs), *targets], members.__contains__)
    copies = {node: node.replace() for node in nodes}

    def value_for(old: Value) -> Value:
        if old not in supplied and old.node not in copies:
            raise unstructured(old.node, "a value enters a loop or branch directly")
        return supplied.get(old) or Value(copies[old.node], old.port)

    # Edges are tied afterwards, since those of an inner loop point forward.
    for node, copy in copies.items():
        copy.inputs = tuple(map(value_for, node.inputs))
        copy.controls = tuple(copies[c] for c in node.controls if c in copies)
    kept = [copies[target] for target in targets if target in copies]
    return Function(name, Body(inputs, list(map(value_for, outputs)), kept))


@dataclass(eq=False)
class Construct:
    """A new node, whose inputs and controls are still old ones, and the nodes that it replaces."""

    node: Node
    ports: Mapping[Value, int]
    """Which of its outputs stands for an old value."""
    replaced: Collection[Node]


def collapsed(
    function: Function, constructs: Sequence[Construct], removed: Collection[Node]
) -> Function:
    """The function with each construct in place of its nodes, and without the `removed` ones."""
    stand_in = {old: each.node for each in constructs for old in each.replaced}
    ports = {old: port for each in constructs for old, port in each.ports.items()}
    kept = [stand_in.get(n, n) for n in function.nodes if n in stand_in or n not in removed]
    # A construct takes the place of the last of its nodes.
    nodes = list(dict.fromkeys(reversed(kept)))[::-1]
    needs = {node: [stand_in.get(p, p) for p in node.predecessors] for node in nodes}
    copies: dict[Node, Node] = {}

    def value_for(old: Value) -> Value:
        if old.node.op == ARGUMENT:
            return old
        if old in ports and stand_in[old.node] in copies:
            return Value(copies[stand_in[old.node]], ports[old])
        if old.node not in copies:
            raise unstructured(old.node, "a value is used outside its loop or branch")
        return Value(copies[old.node], old.port)

    def nodes_for(old: Iterable[Node]) -> tuple[Node, ...]:
        return tuple(copies[n] for n in (stand_in.get(c, c) for c in old) if n in copies)

    for node in in_order(nodes, needs):
        inputs = tuple(map(value_for, node.inputs))
        copies[node] = node.replace(inputs=inputs, controls=nodes_for(node.controls))
    outputs = list(map(value_for, function.outputs))
    return Function(function.name, Body(function.inputs, outputs, nodes_for(function.targets)))

"""The names of edges in a GraphDef, and the order in which to build the nodes that they join."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from jtf.core.errors import InvalidArgumentError

MERGES = frozenset({"Merge", "RefMerge"})
NEXT_ITERATIONS = frozenset({"NextIteration", "RefNextIteration"})
TF1_CONTROL_FLOW = MERGES | {"Switch", "RefSwitch", "Enter", "RefEnter"}

_LONGEST_PORT = 7


def malformed(cause: str) -> InvalidArgumentError:
    return InvalidArgumentError.because(cause, "export the graph again")


def source_of(edge: str) -> str:
    """The node that an input such as `^a`, `a:1` or `a:values:0` comes from."""
    return edge.removeprefix("^").partition(":")[0]


def split_tensor_name(name: str) -> tuple[str, int]:
    """The node and port of `a:1`; a bare `a` means `a:0`."""
    node, colon, port = name.partition(":")
    is_port = not colon or (port.isdecimal() and len(port) <= _LONGEST_PORT)
    if node.startswith("^") or not is_port:
        raise InvalidArgumentError.because(
            f"'{name}' is not the name of a tensor", "write it as 'node' or 'node:0'"
        )
    return node, int(port or 0)


class NodeTable:
    """The NodeDefs of one graph or function, by name."""

    def __init__(self, node_defs: Iterable[Any]) -> None:
        self.node_defs = list(node_defs)
        self.positions = {node.name: position for position, node in enumerate(self.node_defs)}
        for position, node in enumerate(self.node_defs):
            if self.positions[node.name] != position:
                raise malformed(f"more than one node is named '{node.name}'")

    def __contains__(self, name: str) -> bool:
        return name in self.positions

    def __getitem__(self, name: str) -> Any:
        return self.node_defs[self._position(name)]

    def _position(self, name: str) -> int:
        if name not in self.positions:
            raise malformed(f"the graph refers to a node '{name}' that it does not have")
        return self.positions[name]

    def is_back_edge(self, consumer: Any, edge: str) -> bool:
        """Whether this input closes a TF1 loop."""
        if consumer.op not in MERGES or edge.startswith("^"):
            return False
        source = source_of(edge)
        return source in self and self[source].op in NEXT_ITERATIONS

    def needed(self, roots: Sequence[str], is_supplied: Callable[[str], bool]) -> list[Any]:
        """The nodes that the edges in `roots` need, each after its inputs and else in file order.

        The walk does not follow an edge for which `is_supplied` is true.
        """
        seen = {self._position(source_of(edge)) for edge in roots if not is_supplied(edge)}
        pending = list(seen)
        waits_for = dict.fromkeys(seen, 0)
        consumers = defaultdict(list)
        while pending:
            position = pending.pop()
            node = self.node_defs[position]
            for edge in node.input:
                if is_supplied(edge):
                    continue
                source = self._position(source_of(edge))
                if source not in waits_for:
                    waits_for[source] = 0
                    pending.append(source)
                if not self.is_back_edge(node, edge):
                    waits_for[position] += 1
                    consumers[source].append(position)
        return self._sorted(waits_for, consumers)

    def _sorted(self, waits_for: dict[int, int], consumers: dict[int, list[int]]) -> list[Any]:
        ready = sorted(position for position, count in waits_for.items() if not count)
        ordered = []
        while ready:
            position = heapq.heappop(ready)
            ordered.append(self.node_defs[position])
            for consumer in consumers.get(position, ()):
                waits_for[consumer] -= 1
                if not waits_for[consumer]:
                    heapq.heappush(ready, consumer)
        if len(ordered) < len(waits_for):
            stuck = min(position for position, count in waits_for.items() if count)
            raise malformed(f"node '{self.node_defs[stuck].name}' depends on a cycle")
        return ordered

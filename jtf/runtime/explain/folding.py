"""Folds a graph of any size into a few boxes, by the scopes in its nodes' names.

A box is a run of nodes in a topological order that keeps each cluster together, and within it
each scope where it can. So the boxes form no cycle, whatever the names are.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby, pairwise, takewhile

from jtf.compile.ordering import in_order
from jtf.compile.support import effects_of
from jtf.core.graph import Function, Node, Value
from jtf.core.opdef import Effect
from jtf.runtime.explain.parts import Part

_MOST_ENDS = 6
"""More inputs or outputs than this share a box."""
_WORD = re.compile(r"[^/_]*(?:_\d+(?=/|$))?[/_]?")


@dataclass(eq=False)
class Box:
    """Some nodes, each with its part, or with none an input or output."""

    title: str
    members: dict[Node, Part] = field(default_factory=dict)
    role: str = ""
    sources: list["Box"] = field(default_factory=list)


def op_summary(nodes: Sequence[Node], width: int) -> str:
    """The commonest ops, those that do real arithmetic first."""
    counts = Counter(node.op for node in nodes).most_common()
    counts.sort(key=lambda item: not re.search("Conv|MatMul|Einsum|While|Pool", item[0]))
    names = [op if count == 1 else f"{op} ×{count}" for op, count in counts]
    shown = max(sum(end <= width for end in accumulate(len(name) + 2 for name in names)), 1)
    return ", ".join(names[:shown]) + (", …" if names[shown:] else "")


class Flow:
    """The nodes that the inputs pass through. Work on weights and constants alone is left out."""

    def __init__(
        self,
        function: Function,
        parts: Sequence[Part],
        input_names: Sequence[str],
        output_names: Sequence[str],
    ) -> None:
        self._part_of = {node: part for part in parts for node in part.nodes}
        self._inputs = _named(function.inputs, input_names)
        self._outputs = _named(function.outputs, output_names)
        self._needs = _needs(self._part_of)
        words = {node: tuple(filter(None, _WORD.findall(node.name))) for node in self._part_of}
        self._words = words
        first: dict[tuple[str, ...], int] = {}
        keys = {
            node: [first.setdefault(name[: n + 1], len(first)) for n in range(len(name))]
            for node, name in sorted(words.items(), key=lambda item: item[0].serial)
        }
        ordered = [
            node
            for part in _bodies_first(parts)
            for node in in_order(sorted(part.nodes, key=keys.__getitem__), self._needs)
        ]
        live = {value.node for value, _ in self._inputs}
        for node in ordered:
            acts = self._part_of[node].reason or effects_of(node) & ~Effect.READ
            if acts or not function.inputs or not live.isdisjoint(self._needs[node]):
                live.add(node)
        self._nodes = [node for node in ordered if node in live]

    def folded(self, scope: str, most: int) -> list[Box]:
        nodes = [node for node in self._nodes if node.name.startswith(scope)]
        if scope and not nodes:
            raise ValueError(f"no node that the inputs reach has a name that starts with {scope!r}")
        hidden = self._shared(nodes).rfind("/") + 1
        boxes = [self._box(run, hidden) for run in self._runs(nodes, most)]
        starts, ends = _ends(self._inputs, "input"), _ends(self._outputs, "output")
        box_of = {node: box for box in boxes for node in box.members}
        box_of |= {value.node: box for box, values in starts.items() for value in values}
        reads = {box: [p for node in box.members for p in self._needs[node]] for box in boxes}
        reads |= {box: [value.node for value in values] for box, values in ends.items()}
        for box, read in reads.items():
            found = dict.fromkeys(box_of[node] for node in read if node in box_of)
            box.sources = [source for source in found if source is not box]
        used = {source for box in reads for source in box.sources}
        return [*filter(used.__contains__, starts), *boxes, *(box for box in ends if box.sources)]

    def _runs(self, nodes: Sequence[Node], most: int) -> list[Sequence[Node]]:
        """Cuts between parts, then opens the largest runs together, so that like scopes match."""
        depths = [self._depth(a, b) for a, b in pairwise(nodes)]
        cuts = self._borders(nodes, most) if nodes else set()
        while spans := [(a, b) for a, b in pairwise(sorted(cuts)) if b - a > 1]:
            largest = max(stop - start for start, stop in spans)
            found = [
                index
                for start, stop in spans
                if 2 * (stop - start) > largest
                for least in [min(depths[start : stop - 1])]
                for index in range(start + 1, stop)
                if depths[index - 1] == least
            ]
            room = most + 1 - len(cuts)
            if len(found) > room:
                if len(cuts) <= most // 4:
                    # Too many scopes side by side: they go in even stretches.
                    count = room // 2
                    cuts.update(found[len(found) * (n + 1) // (count + 1)] for n in range(count))
                break
            cuts.update(found)
        return [nodes[start:stop] for start, stop in pairwise(sorted(cuts))]

    def _borders(self, nodes: Sequence[Node], most: int) -> set[int]:
        """Around every part if there is room, or else around bodies and the weightiest parts."""
        spans, start = {}, 0
        for part, run in groupby(nodes, self._part_of.__getitem__):
            spans[part] = start, (start := start + len([*run]))
        cuts = {0, len(nodes)}
        if len(spans) <= most:
            return cuts.union(*spans.values())
        edges = [spans[b][:1] for a, b in pairwise(spans) if a.within is not b.within]
        weighty = sorted(spans, key=lambda part: (not part.nodes[0].functions, -len(part.nodes)))
        for group in (*edges, *(spans[p] for p in weighty if p.nodes[0].functions or p.nodes[4:])):
            if len(cuts) + len(group) <= most + 1:
                cuts.update(group)
        return cuts

    def _depth(self, a: Node, b: Node) -> tuple[int, float]:
        """How much two neighbours share: their part, then whole scopes, then words of the next."""
        if self._part_of[a] is not self._part_of[b]:
            return -1, 0
        shared = self._shared([a, b])
        scopes = shared.count("/")
        are_siblings = scopes == a.name.count("/") == b.name.count("/")
        return scopes, math.inf if are_siblings else shared.rpartition("/")[2].count("_")

    def _shared(self, nodes: Sequence[Node]) -> str:
        """The words with which all of the names start."""
        columns = zip(*(self._words[node] for node in nodes))
        return "".join(words[0] for words in takewhile(lambda w: len(set(w)) == 1, columns))

    def _box(self, run: Sequence[Node], hidden: int) -> Box:
        shared = self._shared(run)[hidden:]
        title = f"{shared}*" if shared else f"{run[0].name[hidden:]} … {run[-1].name[hidden:]}"
        members = {node: self._part_of[node] for node in run}
        return Box(run[0].name[hidden:] if len(run) == 1 else title, members)


def _bodies_first(parts: Sequence[Part]) -> list[Part]:
    ordered: list[Part] = []
    owners: list[Part] = []
    for part in parts:
        while owners and owners[-1].nodes[0] is not part.within:
            ordered.append(owners.pop())
        owners.append(part)
    return ordered + owners[::-1]


def _named(values: Sequence[Value], names: Sequence[str]) -> list[tuple[Value, str]]:
    """A sparse or ragged tensor has one name for several values, so then the nodes' names do."""
    return list(zip(values, names if len(names) == len(values) else (v.node.name for v in values)))


def _ends(named: Sequence[tuple[Value, str]], role: str) -> dict[Box, list[Value]]:
    if len(named) > _MOST_ENDS:
        title = f"{named[0][1]} and {len(named) - 1} more"
        return {Box(title, role=role): [value for value, _ in named]}
    return {Box(name, role=role): [value] for value, name in named}


def _needs(part_of: dict[Node, Part]) -> dict[Node, list[Node]]:
    """Data goes through the body of a loop or branch on the host, and then out of its node."""
    bodies = {part.within for part in part_of.values()}
    given: dict[Value, Value] = {}
    results: dict[Node, list[Value]] = {}
    entered: set[Function] = set()

    def source(value: Value) -> Node:
        return given.get(value, value).node

    for node in filter(bodies.__contains__, part_of):
        for body in (body for body in node.functions if body not in entered):
            entered.add(body)
            own = len(node.inputs) - len(body.inputs)
            outer = node.inputs[own:]
            given |= {inner: given.get(value, value) for inner, value in zip(body.inputs, outer)}
            results.setdefault(node, [*node.inputs[:own]]).extend(body.outputs)
    return {node: [*map(source, results.get(node, node.inputs))] for node in part_of}

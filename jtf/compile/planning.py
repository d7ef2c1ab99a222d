"""The executor's clustering policy: compile all that can be, and cut only where it must."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

from jtf.compile.clustering import Group, clusters
from jtf.compile.regions import Edge, Region, needed_values, shape_derived, static_edges
from jtf.compile.splitting import async_setting, is_worth_overlapping, split
from jtf.compile.support import effects_of, host_reason, is_source
from jtf.core import dtypes
from jtf.core.context import NotCompilable
from jtf.core.graph import Node, Value
from jtf.core.opdef import Effect

_COMPILED = "compiled"
_LASTING = Effect.WRITE | Effect.IO


class Hints(NamedTuple):
    """What tracing has found out about a region."""

    host: Mapping[Node, str] = {}
    static: frozenset[Edge] = frozenset()

    def around(self, obstacle: NotCompilable) -> "Hints":
        assert obstacle.node
        edge = obstacle.node, obstacle.input_index
        if edge[1] is None or edge in self.static:
            return self._replace(host={**self.host, obstacle.node: obstacle.reason})
        return self._replace(static=self.static | {(obstacle.node, edge[1])})


class Stage(NamedTuple):
    """A cluster, or one node with the reason why it is outside."""

    region: Region
    reason: str | None
    required: Collection[Value] = ()
    preferred: Collection[Value] = ()
    after: Collection[int] = ()
    """The stages that must have finished first."""
    overlaps: bool = False
    """Whether clusters may go on in another thread while this host op runs."""


def plan(region: Region, device_type: str, hints: Hints) -> list[Stage]:
    nodes = [node for node in region.nodes if not is_source(node)]
    reasons = {node: hints.host.get(node) or host_reason(node, device_type) for node in nodes}
    static = static_edges(nodes, device_type) | hints.static
    derived = shape_derived(region.nodes, static, device_type)
    apart: dict[Node, list[Node]] = {}
    for node, index in static:
        value = node.inputs[index]
        if value.node in reasons and (value not in derived or (node, index) in hints.static):
            apart.setdefault(node, []).append(value.node)
    preferred = derived | _flags(nodes)

    def stage(part: Region) -> Stage:
        return Stage(part, None, needed_values(part, static, device_type), preferred)

    if not (apart or any(reasons.values())):
        return [stage(region)] if nodes else []
    setting = async_setting(nodes)
    policy = _Policy(nodes, reasons, apart, loose=bool(setting))
    groups = split(clusters(nodes, policy), policy.predecessors, setting)
    wanted = set(region.outputs)
    for group in groups:
        members = set(group.members)
        wanted.update(v for node in group.members for v in node.inputs if v.node not in members)
    index_of = {node: index for index, group in enumerate(groups) for node in group.members}
    stages = []
    for index, group in enumerate(groups):
        if group.kind:
            found = stage(Region.around(group.members, wanted))
        else:
            (node,) = group.members
            alone = Region([node], node.inputs, node.outputs)
            found = Stage(alone, reasons[node], overlaps=is_worth_overlapping(node, setting))
        needs = {index_of.get(p, index) for n in group.members for p in policy.predecessors(n)}
        stages.append(found._replace(after=needs - {index}))
    return stages


def _flags(nodes: Iterable[Node]) -> set[Value]:
    """Predicates, such as `is_training`. Compiling for each value leaves out the other branch."""
    return {
        node.inputs[0]
        for node in nodes
        if "then_branch" in node.attrs and node.inputs[0].dtype is dtypes.bool_
    }


class _Policy:
    def __init__(
        self,
        nodes: Sequence[Node],
        reasons: Mapping[Node, str | None],
        apart: Mapping[Node, list[Node]],
        loose: bool,
    ) -> None:
        self._reasons, self._apart = reasons, apart
        self._order = _loose_effect_order(nodes) if loose else _effect_order(nodes)
        self._weights: set[Node] = set()
        """The nodes that depend on no input."""
        for node in nodes:
            if all(is_source(v.node) or v.node in self._weights for v in node.inputs):
                self._weights.add(node)

    def predecessors(self, node: Node) -> Iterable[Node]:
        return [*(value.node for value in node.inputs), *self._order[node]]

    def kind(self, node: Node) -> Hashable | None:
        return None if self._reasons[node] else _COMPILED

    def apart(self, node: Node) -> Collection[Node]:
        return self._apart.get(node, ())

    def merged_kind(self, earlier: Group, later: Group) -> Hashable | None:
        # Weights move to where they are used. Other work stays clear of the later cluster, whose
        # inputs come from the host and may change shape on every call.
        return _COMPILED if self._weights.issuperset(earlier.members) else None


def _effect_order(nodes: Sequence[Node]) -> dict[Node, list[Node]]:
    """Keeps state in program order. A lasting effect also waits for all that might fail first."""
    order: dict[Node, list[Node]] = {}
    last_change: list[Node] = []
    since: list[Node] = []
    for node in nodes:
        effects = effects_of(node)
        order[node] = last_change if effects & ~Effect.RANDOM else []
        if effects & _LASTING:
            order[node], last_change, since = [*last_change, *since], [node], []
        else:
            since.append(node)
    return order


def _loose_effect_order(nodes: Sequence[Node]) -> dict[Node, list[Node]]:
    """As in TensorFlow, input and output wait for neither plain computation nor reads of state."""
    io_only = {node for node in nodes if effects_of(node) & _LASTING is Effect.IO}
    of_state = _effect_order([node for node in nodes if node not in io_only])
    of_world = _effect_order([n for n in nodes if effects_of(n) & (_LASTING | Effect.ASSERT)])
    return {node: [*of_state.get(node, ()), *of_world.get(node, ())] for node in nodes}

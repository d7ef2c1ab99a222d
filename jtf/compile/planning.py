"""The executor's clustering policy: compile all that can be, and cut only where it must."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

from jtf.compile.clustering import Group, clusters
from jtf.compile.regions import Edge, Region, needed_values, shape_derived, static_edges
from jtf.compile.splitting import async_setting, is_worth_overlapping, split
from jtf.compile.support import effects_of, host_reason, is_source
from jtf.compile.variation import size_arithmetic, varying
from jtf.core import dtypes
from jtf.core.context import NotCompilable
from jtf.core.graph import Node, Value
from jtf.core.opdef import Effect

READS = ("ReadVariableOp", "_ReadRef")

_COMPILED, _SIZES = "compiled", "sizes"
_ON_ENTRIES = ("SparseToDense", "RaggedTensorToTensor", "SparseReshape")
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
    on_sizes: bool = False
    """Whether it is only arithmetic on shapes from the host, which is never compiled."""
    is_steady: bool = False
    """Whether its shapes seem to follow from those of the function's inputs."""


def plan(region: Region, device_type: str, hints: Hints) -> list[Stage]:
    nodes = [node for node in region.nodes if not is_source(node)]
    reasons = {node: hints.host.get(node) or host_reason(node, device_type) for node in nodes}
    static = static_edges(nodes, device_type) | hints.static
    preferred = shape_derived(region.nodes, static, device_type)
    sizes: set[Node] = set()
    derived = preferred
    if any(reasons.values()):
        reasons |= _better_on_host(region, reasons, varying(nodes, (), device_type))
        sizes = size_arithmetic(nodes, {node for node in nodes if reasons[node]}, device_type)
        settled = {(n, i) for n in nodes for i, v in enumerate(n.inputs) if v.node in sizes}
        derived = shape_derived(region.nodes, static | settled, device_type)
        derived.update(value for node in sizes for value in node.outputs)
    apart = _cuts(reasons, static, derived, hints)
    apart = {node: sources for node, sources in apart.items() if node not in sizes}
    preferred = preferred | _flags(nodes)

    def stage(part: Region) -> Stage:
        return Stage(part, None, needed_values(part, static, device_type), preferred)

    if not (apart or any(reasons.values())):
        return [stage(region)] if nodes else []
    setting = async_setting(nodes)
    kinds = {n: None if reasons[n] else _SIZES if n in sizes else _COMPILED for n in nodes}
    unsteady = varying(nodes, apart, device_type)
    changing = {node for node in nodes if node in apart or not unsteady.isdisjoint(node.inputs)}
    policy = _Policy(nodes, kinds, apart, changing, loose=bool(setting))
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
            is_steady = changing.isdisjoint(group.members)
            found = found._replace(on_sizes=group.kind is _SIZES, is_steady=is_steady)
        else:
            (node,) = group.members
            alone = Region([node], node.inputs, node.outputs)
            found = Stage(alone, reasons[node], overlaps=is_worth_overlapping(node, setting))
        needs = {index_of.get(p, index) for n in group.members for p in policy.predecessors(n)}
        stages.append(found._replace(after=needs - {index}))
    return stages


def _cuts(
    nodes: Collection[Node], static: Iterable[Edge], derived: Collection[Value], hints: Hints
) -> dict[Node, list[Node]]:
    """For each node that has static inputs which depend on data, the nodes that compute them."""
    apart: dict[Node, list[Node]] = {}
    for node, index in static:
        value = node.inputs[index]
        if value.node in nodes and (value not in derived or (node, index) in hints.static):
            apart.setdefault(node, []).append(value.node)
    return apart


def _better_on_host(
    region: Region, reasons: Mapping[Node, str | None], unsteady: set[Value]
) -> dict[Node, str]:
    """Nodes that could be compiled, but would only make their cluster worse."""
    found = {
        node: "the number of its entries changes from call to call"
        for node, reason in reasons.items()
        if not reason and node.op in _ON_ENTRIES and not unsteady.isdisjoint(node.inputs)
    }
    for_host = {v.node for node, reason in reasons.items() if reason for v in node.inputs}
    for_others = {v.node for node, reason in reasons.items() if not reason for v in node.inputs}
    for node in for_host - for_others - {value.node for value in region.outputs}:
        if node.op in READS and node in reasons:
            found[node] = reasons[node] or "only host ops use its value"
    return found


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
        kinds: Mapping[Node, str | None],
        apart: Mapping[Node, list[Node]],
        changing: set[Node],
        loose: bool,
    ) -> None:
        self._kinds, self._apart, self._changing = kinds, apart, changing
        self._order = _loose_effect_order(nodes) if loose else _effect_order(nodes)
        self._weights: set[Node] = set()
        """The nodes that depend on no input."""
        for node in nodes:
            if all(is_source(v.node) or v.node in self._weights for v in node.inputs):
                self._weights.add(node)

    def predecessors(self, node: Node) -> Iterable[Node]:
        return [*(value.node for value in node.inputs), *self._order[node]]

    def kind(self, node: Node) -> Hashable | None:
        return self._kinds[node]

    def apart(self, node: Node) -> Collection[Node]:
        return self._apart.get(node, ())

    def merged_kind(self, earlier: Group, later: Group) -> Hashable | None:
        if earlier.kind is not later.kind:
            return None
        # Weights move to where they are used. Other work joins only if no shapes keep changing.
        is_steady = all(self._changing.isdisjoint(group.members) for group in (earlier, later))
        joins = is_steady or later.kind is _SIZES or self._weights.issuperset(earlier.members)
        return later.kind if joins else None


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

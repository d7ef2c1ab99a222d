"""TensorFlow's rules for which nodes may be clustered, and with which."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import NamedTuple

from jtf.compile.clustering import Group
from jtf.compile.passes.conditionals import Guards
from jtf.compile.passes.frames import (
    ENTERS,
    EXITS,
    MERGES,
    NEXT_ITERATIONS,
    SWITCHES,
    frame_paths,
)
from jtf.compile.public.graphs import device_type_of, uses_references
from jtf.compile.regions import Region, needed_values, static_edges
from jtf.compile.support import bound_kernel, effects_of, host_reason
from jtf.core import dtypes
from jtf.core.devices import DeviceName
from jtf.core.errors import OpError
from jtf.core.graph import Node, Value
from jtf.core.opdef import Effect
from jtf.formats.graphs.importer import PLACEHOLDERS

CONTROL_FLOW = SWITCHES | MERGES | ENTERS | EXITS | NEXT_ITERATIONS
_NEVER_CLUSTERED = CONTROL_FLOW | PLACEHOLDERS | {"LoopCond", "ControlTrigger", "_Arg", "_Retval"}


class _Kind(NamedTuple):
    liveness: Hashable
    device: DeviceName
    scope: str | None


class TensorFlowPolicy:
    def __init__(self, nodes: Sequence[Node], scope_attr: str) -> None:
        self._needs = _acyclic_needs(nodes)
        devices = {node: device for node in nodes if _compiles(node) and (device := _device(node))}
        for value in compile_time_values(list(devices)):
            if value.node in devices and effects_of(value.node):
                del devices[value.node]
        liveness = _liveness(nodes)
        self._kinds = {
            node: _Kind(liveness[node], device, node.attrs.get(scope_attr))
            for node, device in devices.items()
        }
        self._apart = _resource_conflicts(nodes, devices)

    def predecessors(self, node: Node) -> Iterable[Node]:
        return self._needs[node]

    def kind(self, node: Node) -> Hashable | None:
        return self._kinds.get(node)

    def apart(self, node: Node) -> Collection[Node]:
        return self._apart.get(node, ())

    def merged_kind(self, earlier: Group, later: Group) -> Hashable | None:
        ours, theirs = earlier.kind, later.kind
        device, scopes = ours.device.merged(theirs.device), {ours.scope, theirs.scope} - {None}
        if ours.liveness != theirs.liveness or device is None or len(scopes) > 1:
            return None
        return _Kind(ours.liveness, device, next(iter(scopes), None))


def has_kernel(node: Node) -> bool:
    try:
        bound_kernel(node, device_type_of(node))
    except OpError:
        return False
    return True


def compile_time_values(nodes: Sequence[Node]) -> set[Value]:
    """The values that XLA must know in order to compile the nodes."""
    nodes = list(filter(has_kernel, nodes))
    device_type = device_type_of(nodes[0]) if nodes else "CPU"
    return needed_values(Region(nodes, (), ()), static_edges(nodes, device_type), device_type)


def _compiles(node: Node) -> bool:
    if node.op in _NEVER_CLUSTERED or node.attrs.get("_XlaCompile") is False:
        return False
    if uses_references(node) or not has_kernel(node):
        return False
    if dtypes.string in (*node.dtypes, *(value.dtype for value in node.inputs)):
        return False
    if dtypes.resource in node.dtypes and not node.functions:
        return False
    try:
        return host_reason(node, device_type_of(node)) is None
    except OpError:
        # A function that it runs has an op that jtf lacks.
        return False


def _device(node: Node) -> DeviceName | None:
    """Where the node runs, which must be where its resources are."""
    device: DeviceName | None = DeviceName.parse(node.device)
    for value in node.inputs:
        if device and value.dtype is dtypes.resource:
            device = device.merged(DeviceName.parse(value.node.device))
    return device


def _acyclic_needs(nodes: Sequence[Node]) -> dict[Node, list[Node]]:
    """Without a loop's back edges, but with the paths that they open from any Enter to any Exit."""
    paths = frame_paths(nodes)
    enters = defaultdict(list)
    for node in nodes:
        if node.op in ENTERS:
            enters[paths[node]].append(node)
    needs = {}
    for node in nodes:
        needs[node] = [
            p for p in node.predecessors if not (node.op in MERGES and p.op in NEXT_ITERATIONS)
        ]
        if node.op in EXITS:
            needs[node] += enters[paths[node.inputs[0].node]]
    return needs


def _liveness(nodes: Sequence[Node]) -> dict[Node, Hashable]:
    """Equal for nodes that run equally often: in one loop, and after the same Switch outcomes."""
    guards, paths = Guards(nodes), frame_paths(nodes)
    # A guard cannot say "this outcome or that one", so such a node stands for its own condition.
    opaque: dict[Node, frozenset[Node]] = {}
    for node in nodes:
        inherited = frozenset().union(*(opaque.get(p, ()) for p in node.predecessors))
        is_opaque = node.op == "ControlTrigger" or (
            node.op in MERGES and (bool(inherited) or not _covers_all_outcomes(node, guards))
        )
        opaque[node] = frozenset([node]) if is_opaque else inherited
    return {node: (paths[node], frozenset(guards.of_node(node)), opaque[node]) for node in nodes}


def _covers_all_outcomes(merge: Node, guards: Guards) -> bool:
    extras = [set(guards.of_value(value)) - set(guards.of_node(merge)) for value in merge.inputs]
    single = {outcome for extra in extras if len(extra) == 1 for outcome in extra}
    return not all(extras) or any(
        all(outcome._replace(taken=other) in single for other in range(outcome.of))
        for outcome in single
    )


def _resource_conflicts(
    nodes: Sequence[Node], candidates: Collection[Node]
) -> dict[Node, frozenset[Node]]:
    """A cluster reads first and writes last, so it cannot hold a write and a later read."""
    writers_through: dict[Node, frozenset[Node]] = {}
    conflicts = {}
    for node in nodes:
        sets = {id(s): s for p in node.predecessors if (s := writers_through.get(p))}
        before = next(iter(sets.values())) if len(sets) == 1 else frozenset().union(*sets.values())
        access = _access(node) if node in candidates else Effect.NONE
        if access & Effect.READ:
            conflicts[node] = before
        writers_through[node] = before | {node} if access & Effect.WRITE else before
    return conflicts


def _access(node: Node) -> Effect:
    if node.op == "AssignVariableOp":
        return Effect.WRITE
    if node.functions or effects_of(node) & Effect.WRITE:
        return Effect.READ | Effect.WRITE
    return effects_of(node) & Effect.READ

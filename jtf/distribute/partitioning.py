"""Cuts a function into parts that each run on one task."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from jtf.compile.bound import describe_node
from jtf.compile.passes.simplifying import CALLS, must_run
from jtf.core import dtypes as dt
from jtf.core import registry
from jtf.core.errors import UnimplementedError
from jtf.core.graph import Body, Function, Node, Value, argument, nested_nodes, nodes_inside
from jtf.core.opdef import Effect
from jtf.core.resources import FileAccess, VariableCell
from jtf.distribute.handles import RemoteCell
from jtf.distribute.tasks import Task
from jtf.formats.graphs.builder import READ_REF
from jtf.ops.random.streams import Stream
from jtf.runtime.calls import structured

_SCRATCH_OPS = ("TensorArray", "Stack")

Place = Task | None
"""None stands for the client."""

Resolve = Callable[[str, Place], Place]
"""The task that a device name asks for, given the one to use if it leaves that open."""


class Part(NamedTuple):
    place: Place
    function: Function
    inputs: Sequence[Value]
    outputs: Sequence[Value]


class Plan(NamedTuple):
    inputs: Sequence[Value]
    """One for each argument, or for each component of a packed one."""
    parts: Sequence[Part]
    outputs: Sequence[Value]
    cells: dict[Value, VariableCell]
    """The outputs that are the handles of variables."""


def stays_with_client(op: str, dtypes: Sequence[dt.DType], takes_resource: bool) -> bool:
    """Datasets, and every resource that an op creates, are objects of the client's process."""
    return "Dataset" in op or (dt.resource in dtypes and not takes_resource)


def writes(function: Function) -> list[Node]:
    """The nodes, at any depth, that change what outlives a call."""
    return [
        node
        for node in nested_nodes(structured(function).nodes)
        if registry.is_registered(node.op)
        and registry.definition(node.op).effects & Effect.WRITE
        and not node.op.startswith(_SCRATCH_OPS)
    ]


def _copyable(function: Function) -> set[Any]:
    """The variables of the client that the function is sure not to change."""
    nodes = list(nested_nodes(structured(function).nodes))
    owned = set() if any("PyFunc" in node.op for node in nodes) else {node.own for node in nodes}
    for node in writes(function):
        changed = {value.node.own for value in node.inputs if value.dtype is dt.resource}
        if not changed or None in changed:
            return set()
        owned -= changed
    return {x for x in owned if isinstance(x, VariableCell) and not isinstance(x, RemoteCell)}


def homes_of(nodes: Sequence[Node], copied: Collection[Any] = ()) -> set[Place]:
    """The tasks that have what these nodes own, other than what any task can make for itself."""
    return {
        node.own.task if isinstance(node.own, RemoteCell) else None
        for node in nested_nodes(nodes)
        if not isinstance(node.own, Stream | FileAccess | None) and node.own not in copied
    }


def partition(function: Function, default: Place, places: Sequence[Any], resolve: Resolve) -> Plan:
    """`places` has the task of each argument, or a tuple of tasks for a packed one."""
    cutter = _Cutter(resolve, _copyable(function))
    inputs: list[Value] = []
    args = []
    for value, place in zip(function.inputs, places):
        homes = place if isinstance(place, tuple) else (place,)
        components = {argument(value.node.name, value.dtype): home for home in homes}
        cutter.homes |= components
        inputs += components
        args.append(next(iter(components)))
        cutter.packed[args[-1]] = list(components)
    outputs = cutter.add(function, args, default, inlined=False)
    cells = {v: v.node.own for v in outputs if isinstance(v.node.own, VariableCell)}
    return Plan(inputs, cutter.parts([v for v in outputs if v not in cells]), outputs, cells)


@dataclass
class _Group:
    place: Place
    nodes: list[Node] = field(default_factory=list)


class _Cutter:
    def __init__(self, resolve: Resolve, copyable: set[Any]) -> None:
        self.resolve, self.copyable = resolve, copyable
        self.homes: dict[Value, Place] = {}
        self.packed: dict[Value, list[Value]] = {}
        self.groups: list[_Group] = []
        self.group_of: dict[Node, int] = {}
        self.targets: set[Node] = set()
        self.last_effect = 0

    def add(
        self, function: Function, args: Sequence[Value], default: Place, inlined: bool
    ) -> list[Value]:
        """Places the function's nodes, and those of the functions that it plainly calls."""
        function = structured(function)
        new = dict(zip(function.inputs, args))
        awaited = {*function.targets, *(c for node in function.nodes for c in node.controls)}
        for node in function.nodes:
            inputs = [new[value] for value in node.inputs]
            asked = self.resolve(node.device, default)
            if node.op in CALLS:
                outputs = self.add(node.attrs["f"], inputs, asked, inlined=True)
            elif node.op == "Identity" and node.dtypes == (dt.resource,):
                outputs = inputs
            else:
                inputs = [self._component(value, asked) for value in inputs]
                own = node.own.for_call_site() if inlined and node.own is not None else node.own
                copy = node.replace(inputs=tuple(inputs), controls=(), own=own, device="")
                is_target = (node in awaited or must_run(node)) and not self._is_repeatable(copy)
                self._join(copy, self._place(copy, asked), is_target)
                outputs = copy.outputs
            new.update(zip(node.outputs, outputs))
        return [new[value] for value in function.outputs]

    def _component(self, value: Value, place: Place) -> Value:
        return next((v for v in self.packed.get(value, ()) if self.homes[v] is place), value)

    def _place(self, node: Node, asked: Place) -> Place:
        inside = list(nodes_inside(node))
        can_move = not any(stays_with_client(x.op, x.dtypes, x.own is not None) for x in inside)
        is_copied = node.functions and can_move and dt.resource not in node.dtypes
        copied = self.copyable if is_copied else ()
        handles = [v for v in node.inputs if v.dtype is dt.resource and v.node.own not in copied]
        homes = {self.homes[value] for value in handles} | homes_of([node], copied)
        if stays_with_client(node.op, node.dtypes, bool(homes)):
            return None
        place = next(iter(homes), asked)
        named = {self.resolve(each.device, asked) for each in inside} - {asked}
        if len(homes) > 1 or named - {place}:
            raise UnimplementedError.because(
                "one op, loop or conditional cannot span tasks, and this one has variables or "
                "devices on several",
                "keep them on one task, or read the variables before it",
                describe_node(node),
            )
        return place

    def _join(self, node: Node, place: Place, is_target: bool) -> None:
        """Adds the node to its task's latest group, unless it needs what a later group makes."""
        self.homes.update(dict.fromkeys(node.outputs, place))
        sources = [value.node for value in node.inputs if not self._is_repeatable(value.node)]
        needs = [self.group_of.get(source, 0) for source in sources]
        earliest = max([*needs, self.last_effect * is_target])
        found = [i for i in range(earliest, len(self.groups)) if self.groups[i].place is place]
        if not found:
            self.groups.append(_Group(place))
        self.group_of[node] = index = found[-1] if found else len(self.groups) - 1
        self.groups[index].nodes.append(node)
        if is_target:
            self.targets.add(node)
            self.last_effect = index

    def parts(self, outputs: Sequence[Value]) -> list[Part]:
        parts: list[Part] = []
        wanted = set(outputs)
        for group in reversed(self.groups):
            part = self._part(group, wanted)
            if part.outputs or part.function.targets:
                parts.append(part)
                wanted.update(part.inputs)
        return parts[::-1]

    def _part(self, group: _Group, wanted: set[Value]) -> Part:
        new: dict[Value, Value] = {}
        inputs: list[Value] = []
        targets = []
        for node in group.nodes:
            for value in node.inputs:
                if value not in new and self._is_repeatable(value.node):
                    new[value] = value
                elif value not in new:
                    new[value] = argument(f"input_{len(inputs)}", value.dtype)
                    inputs.append(value)
            copy = node.replace(inputs=tuple(new[value] for value in node.inputs))
            new.update(zip(node.outputs, copy.outputs))
            if node in self.targets:
                targets.append(copy)
        outputs = [value for node in group.nodes for value in node.outputs if value in wanted]
        body = Body([new[v] for v in inputs], [new[v] for v in outputs], targets)
        return Part(group.place, Function("part", body), inputs, outputs)

    def _is_repeatable(self, node: Node) -> bool:
        """Each part that uses a constant, a handle or an unchanged variable has the node itself."""
        if node.op in ("ReadVariableOp", READ_REF):
            return node.inputs[0].node.own in self.copyable
        return node.op == "Const" or (isinstance(node.own, VariableCell) and not node.inputs)

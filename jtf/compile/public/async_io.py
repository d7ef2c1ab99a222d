"""Lets a cluster's outputs leave it as soon as they are computed, through Send and Recv nodes."""

import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from jtf.compile.public.graphs import CLUSTER, cluster_of, opened, set_inputs, stored
from jtf.compile.public.policy import CONTROL_FLOW
from jtf.compile.splitting import may_leave_early
from jtf.core.graph import Node, Value
from jtf.formats.graphs.async_outputs import DONE, INIT, RECV, SEND
from jtf.formats.graphs.exporter import node_namer

_ALL_REDUCE = "HorovodAllreduce"
_LONGEST_WALK = 64


def convert_async_io(graph_def: Any, level: int = 2, *, global_jit: bool = True) -> Any:
    """A copy of a marked graph in which consumers outside a cluster read from Recv nodes.

    Level 2 converts every tensor that leaves a cluster, level 1 only those that a
    HorovodAllreduce reads, and level 0 none. Resources and constants are never converted.
    """
    result, nodes = opened(graph_def)
    if level not in (0, 1, 2):
        warnings.warn(f"The async IO level is 0, 1 or 2, so {level} has no effect.", stacklevel=2)
    if level not in (1, 2) or not global_jit:
        return result
    readers: dict[Value, list[Node]] = defaultdict(list)
    for node in nodes:
        for value in dict.fromkeys(node.inputs):
            if cluster_of(value.node) not in (None, cluster_of(node)) and may_leave_early(value):
                readers[value].append(node)
    selected: dict[str, dict[Value, list[Node]]] = defaultdict(dict)
    for value, consumers in readers.items():
        if level == 2 or any(node.op == _ALL_REDUCE for node in consumers):
            selected[value.node.attrs[CLUSTER]][value] = consumers
    editor = _Editor(result)
    for cluster, tensors in selected.items():
        editor.convert(cluster, tensors)
    return result


class _Editor:
    def __init__(self, graph_def: Any) -> None:
        self._graph_def = graph_def
        self._node_defs = {node_def.name: node_def for node_def in graph_def.node}
        self._namer = node_namer(self._node_defs)

    def convert(self, cluster: str, readers: Mapping[Value, Sequence[Node]]) -> None:
        first = next(iter(readers)).node
        trigger = _trigger(first)
        init = self._add(cluster, INIT, first.device, [f"^{trigger.name}"] if trigger else [])
        ends = []
        for value, consumers in readers.items():
            prefix, device = f"{value.node.name}_{value.port}", value.node.device
            send = self._add(prefix, SEND, device, [value.name.removesuffix(":0"), f"^{init.name}"])
            recv = self._add(prefix, RECV, device, [f"^{init.name}"])
            send.attr[CLUSTER].s = cluster.encode()
            for end in (send, recv):
                end.attr["T"].type = value.dtype.as_datatype_enum
                end.attr["tensor_name"].s = value.name.encode()
                ends.append(f"^{end.name}")
            for consumer in consumers:
                self._redirect(consumer, value, recv.name)
        done = self._add(cluster, DONE, first.device, ends)
        for node_def in (init, done):
            node_def.attr["tensor_names"].list.s.extend(value.name.encode() for value in readers)

    def _add(self, prefix: str, op: str, device: str, inputs: Sequence[str]) -> Any:
        name = self._namer.claim(prefix + op)
        node_def = self._graph_def.node.add(name=name, op=op, device=device, input=inputs)
        node_def.attr["device_name"].s = device.encode()
        return node_def

    def _redirect(self, consumer: Node, value: Value, recv: str) -> None:
        node_def = self._node_defs[consumer.name]
        spellings = {value.name, value.name.removesuffix(":0")}
        # A control edge from the cluster would make an all-reduce wait for all of it.
        dropped = {
            f"^{control.name}"
            for control in consumer.controls
            if consumer.op == _ALL_REDUCE and cluster_of(control) == cluster_of(value.node)
        }
        edges = [edge for edge in node_def.input if edge not in dropped]
        set_inputs(node_def, [recv if edge in spellings else edge for edge in edges])


def _trigger(producer: Node) -> Node | None:
    """The node after which the queues are made: well ahead of the cluster, and in its frame."""
    node, steps = producer, 0
    while steps < _LONGEST_WALK:
        if not node.predecessors:
            return None
        earlier = stored(node.inputs[0]).node if node.inputs else node.controls[0]
        if earlier.op in CONTROL_FLOW:
            # A trigger inside the cluster would close a cycle once the cluster is one node.
            return earlier if cluster_of(node) == cluster_of(producer) else node
        steps += cluster_of(node) is None or cluster_of(node) != cluster_of(earlier)
        node = earlier
    return node

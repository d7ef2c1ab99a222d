"""Moves each marked cluster into a function, and leaves one call in its place."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from jtf import proto
from jtf.compile.bound import describe_node
from jtf.compile.passes.surgery import extracted
from jtf.compile.public.graphs import (
    CLUSTER,
    cluster_of,
    edge_name,
    opened,
    set_inputs,
    stored,
    uses_references,
)
from jtf.compile.public.policy import CONTROL_FLOW, compile_time_values
from jtf.compile.regions import Region
from jtf.compile.support import effects_of
from jtf.core import dtypes, registry
from jtf.core.devices import DeviceName
from jtf.core.errors import InvalidArgumentError, NotFoundError
from jtf.core.graph import Node, Value
from jtf.formats.graphs.exporter import Exporter, node_namer
from jtf.formats.graphs.order import NodeTable, source_of, split_tensor_name


def encapsulate_clusters(graph_def: Any, *, outputs: Sequence[str] | None = None) -> Any:
    """A copy of a marked graph with one call, marked `_XlaCompiledKernel`, for each cluster.

    The tensors in `outputs` can still be fetched by name afterwards: an identity of that name
    reads the call. By default those are the results of the nodes that nothing reads.
    """
    original, nodes = opened(graph_def)
    members: dict[str, list[Node]] = defaultdict(list)
    for node in nodes:
        if cluster := cluster_of(node):
            members[cluster].append(_movable(node))
    if not members:
        return original
    fetched = [node for node in _fetched(nodes, outputs) if cluster_of(node)]
    wanted = {value for node in fetched for value in node.outputs}
    wanted |= {v for node in nodes for v in node.inputs if cluster_of(v.node) != cluster_of(node)}
    awaited = {c for node in nodes for c in node.controls if cluster_of(c) != cluster_of(node)}
    rewriter = _Rewriter(original)
    for cluster, inside in members.items():
        rewriter.add_call(cluster, Region.around(inside, wanted, lambda node: False), awaited)
    for node in fetched:
        rewriter.keep_name(node)
    return rewriter.finished()


def _movable(node: Node) -> Node:
    is_opaque = node.dtypes and not registry.is_registered(node.op)
    if node.op in CONTROL_FLOW or uses_references(node) or is_opaque:
        raise InvalidArgumentError.because(
            "a cluster cannot hold TF1 control flow, references, or an op that jtf lacks",
            f"remove the node's {CLUSTER} attribute",
            describe_node(node),
        )
    return node


def _fetched(nodes: Sequence[Node], outputs: Sequence[str] | None) -> list[Node]:
    if outputs is None:
        read = {value.node for node in nodes for value in node.inputs}
        return [node for node in nodes if node.dtypes and node not in read and node.inputs]
    names = {source_of(name) for name in outputs}
    if missing := names - {node.name for node in nodes}:
        raise NotFoundError.because(f"the graph has no node named '{min(missing)}'")
    return [node for node in nodes if node.name in names and node.dtypes]


class _Rewriter:
    def __init__(self, original: Any) -> None:
        self._exporter = Exporter(original)
        self._graph_def = self._exporter.graph_def
        self._graph_def.node.extend(n for n in original.node if not _is_marked(n))
        self._namer = node_namer(node_def.name for node_def in original.node)
        self._calls: dict[str, str] = {}
        """For each node that has moved, the call that runs it."""
        self._results: dict[tuple[str, int], str] = {}

    def add_call(self, cluster: str, region: Region, awaited: Collection[Node]) -> None:
        members, constants = set(region.nodes), compile_time_values(region.nodes)
        entering: dict[Value, list[Value]] = defaultdict(list)
        for value in sorted(
            region.inputs, key=lambda v: 2 if v.dtype is dtypes.resource else v not in constants
        ):
            entering[stored(value)].append(value)
        arguments = [values[0] for values in entering.values()]
        used = {p for node in members for p in node.predecessors}
        used |= {value.node for value in region.outputs}
        targets = [n for n in region.nodes if effects_of(n) or n in awaited or n not in used]
        function = extracted(cluster, [*entering.values()], members, region.outputs, targets)
        for node in function.nodes:
            node.attrs = {k: v for k, v in node.attrs.items() if k not in (CLUSTER, "_class")}
        call = self._graph_def.node.add(
            name=self._namer.claim(cluster),
            op=self._exporter.add_function(function),
            device=_common_device(cluster, region.nodes),
        )
        call.input.extend(edge_name(value.node.name, value.port) for value in entering)
        call.input.extend(
            f"^{c.name}" for n in region.nodes for c in n.controls if c not in members
        )
        resources = [value for value in arguments if value.dtype is dtypes.resource]
        call.attr["_XlaCompiledKernel"].b = True
        call.attr["_XlaNumConstantArgs"].i = len(constants.intersection(arguments) - {*resources})
        call.attr["_XlaNumResourceArgs"].i = len(resources)
        self._calls |= {node.name: call.name for node in members}
        for port, value in enumerate(region.outputs):
            self._results[value.node.name, value.port] = edge_name(call.name, port)

    def keep_name(self, node: Node) -> None:
        edges = [value.name for value in node.outputs]
        types = [dtype.as_datatype_enum for dtype in node.dtypes]
        op, attr = "IdentityN", proto.AttrValue(list={"type": types})
        if len(types) == 1:
            op, attr = "Identity", proto.AttrValue(type=types[0])
        self._graph_def.node.add(
            name=node.name, op=op, input=edges, device=node.device, attr={"T": attr}
        )

    def finished(self) -> Any:
        for node_def in self._graph_def.node:
            set_inputs(node_def, map(self._redirected, node_def.input))
            _drop_colocations(node_def, self._calls)
        table = NodeTable(self._graph_def.node)
        try:
            table.needed(list(table.positions), lambda edge: False)
        except InvalidArgumentError as error:
            raise InvalidArgumentError.because(
                f"a path leaves a cluster and enters it again: {error.cause}",
                "choose the clusters with mark_for_compilation",
            ) from None
        return self._graph_def

    def _redirected(self, edge: str) -> str:
        if (call := self._calls.get(source_of(edge))) is None:
            return edge
        return f"^{call}" if edge.startswith("^") else self._results[split_tensor_name(edge)]


def _is_marked(node_def: Any) -> bool:
    return CLUSTER in node_def.attr and bool(node_def.attr[CLUSTER].s)


def _common_device(cluster: str, members: Sequence[Node]) -> str:
    device = DeviceName()
    for node in members:
        if (merged := device.merged(DeviceName.parse(node.device))) is None:
            raise InvalidArgumentError.because(
                f"cluster '{cluster}' has members on both {device} and {node.device}",
                "choose the clusters with mark_for_compilation",
                describe_node(node),
            )
        device = merged
    return str(device)


def _drop_colocations(node_def: Any, moved: Mapping[str, str]) -> None:
    """TensorFlow refuses a graph that places a node beside one that is no longer there."""
    if "_class" in node_def.attr:
        places = node_def.attr["_class"].list.s
        places[:] = [place for place in places if place.decode().removeprefix("loc:@") not in moved]

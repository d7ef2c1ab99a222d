"""What the public passes share. They analyse a graph in the IR, and edit a copy of its GraphDef.

So every node that a pass has no business with stays exactly as it was.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import jtf.ops  # noqa: F401
from jtf import proto
from jtf.core import dtypes, registry
from jtf.core.devices import DeviceName
from jtf.core.errors import UnimplementedError
from jtf.core.graph import Node, Value
from jtf.formats.graphs.builder import READ_REF
from jtf.formats.graphs.importer import Importer

CLUSTER = "_XlaCluster"


def opened(graph_def: Any) -> tuple[Any, list[Node]]:
    """A copy of the GraphDef to edit, and its nodes in the IR."""
    if getattr(getattr(graph_def, "DESCRIPTOR", None), "name", None) != "GraphDef":
        raise TypeError(f"Expected a GraphDef, but got {type(graph_def).__name__}.")
    result = proto.GraphDef.FromString(graph_def.SerializeToString())
    importer = Importer(result, whole=True)
    nodes = importer.function("graph", targets=list(importer.table.positions)).nodes
    _type_unknown_ops(nodes, importer)
    return result, nodes


def _type_unknown_ops(nodes: Iterable[Node], importer: Importer) -> None:
    """Gives dtypes to the ops that jtf lacks, so that their consumers can be judged."""
    counts: dict[Node, int] = defaultdict(int)
    for node in nodes:
        for source, port in node.inputs:
            if not registry.is_registered(source.op):
                counts[source] = max(counts[source], port + 1)

    def dtype(tensor: str) -> dtypes.DType:
        try:
            return importer.dtype(tensor)
        except UnimplementedError:
            return dtypes.variant

    for node, count in counts.items():
        node.dtypes = tuple(dtype(f"{node.name}:{port}") for port in range(count))


def cluster_of(node: Node) -> str | None:
    return node.attrs.get(CLUSTER) or None


def device_type_of(node: Node) -> str:
    return DeviceName.parse(node.device).type or "CPU"


def stored(value: Value) -> Value:
    """The tensor as the GraphDef has it, where reading a reference takes no node."""
    return value.node.inputs[0] if value.node.op == READ_REF else value


def edge_name(node_name: str, port: int) -> str:
    return f"{node_name}:{port}" if port else node_name


def uses_references(node: Node) -> bool:
    if not registry.is_registered(node.op):
        return False
    defined = registry.definition(node.op)
    return node.op == READ_REF or any(arg.is_ref for arg in (*defined.inputs, *defined.outputs))


def set_inputs(node_def: Any, edges: Iterable[str]) -> None:
    """Data edges come first, and each control edge once."""
    edges = list(edges)
    controls = dict.fromkeys(edge for edge in edges if edge.startswith("^"))
    node_def.input[:] = [*(edge for edge in edges if edge not in controls), *controls]

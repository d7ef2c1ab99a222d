"""`graph_util`: cutting a GraphDef down, and turning its variables into constants."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from jtf import proto
from jtf.core import dtypes as dt
from jtf.core import registry
from jtf.core.errors import UnimplementedError
from jtf.core.graph import Node, Value
from jtf.core.resources import VariableCell
from jtf.formats.graphs.builder import READ_REF
from jtf.formats.graphs.exporter import export_graph
from jtf.formats.graphs.order import NodeTable
from jtf.runtime.graphs.cutting import Cutter
from jtf.runtime.graphs.graph import Graph
from jtf.runtime.graphs.importing import import_graph_def
from jtf.runtime.graphs.session import Session


def extract_sub_graph(graph_def: Any, dest_nodes: Sequence[str]) -> Any:
    table = NodeTable(graph_def.node)
    if missing := [name for name in dest_nodes if name not in table]:
        raise AssertionError(f"{missing[0]} is not in graph")
    needed = {node.name for node in table.needed(dest_nodes, lambda edge: False)}
    kept = [node for node in graph_def.node if node.name in needed]
    return proto.GraphDef(node=kept, library=graph_def.library, versions=graph_def.versions)


def _constant(value: np.ndarray, dtype: dt.DType, name: str) -> Node:
    return registry.make_node("Const", [], {"value": value, "dtype": dtype}, name)


def _on_constant(node: Node) -> Node:
    """The op that does to a variable's value what this one did to the variable."""
    inputs, dtype, op = node.inputs, node.inputs[0].dtype, node.op
    if op == READ_REF:
        return node
    if op == "ReadVariableOp":
        op, attrs = "Identity", {"T": dtype}
    elif op == "VariableShape":
        op, attrs = "Shape", {"T": dtype, "out_type": node.attrs["out_type"]}
    elif op == "ResourceGather":
        batch_dims = node.attrs["batch_dims"]
        axis = _constant(np.array(batch_dims, np.int32), dt.int32, f"{node.name}/axis")
        attrs = {"Tparams": dtype, "Tindices": inputs[1].dtype, "Taxis": dt.int32}
        op, inputs, attrs["batch_dims"] = "GatherV2", (*inputs, Value(axis, 0)), batch_dims
    else:
        raise UnimplementedError.because(
            f"node '{node.name}' (op {op}) needs a variable, so that cannot become a constant",
            "leave the node out of the outputs, or name the variable in variable_names_blacklist",
        )
    return registry.make_node(op, inputs, attrs, node.name, controls=node.controls)


def convert_variables_to_constants(
    sess: Session,
    input_graph_def: Any,
    output_node_names: Sequence[str],
    variable_names_whitelist: Collection[str] | None = None,
    variable_names_blacklist: Collection[str] | None = None,
) -> Any:
    with Graph().as_default() as graph:
        import_graph_def(extract_sub_graph(input_graph_def, output_node_names), name="")
    frozen: set[Node] = set()

    def freeze(node: Node) -> Node:
        if not frozen.isdisjoint(value.node for value in node.inputs):
            return _on_constant(node)
        if not isinstance(node.own, VariableCell):
            return node
        name = names.get(node.own, node.own.name)
        is_allowed = variable_names_whitelist is None or name in variable_names_whitelist
        if not is_allowed or name in (variable_names_blacklist or ()):
            return node
        value = np.asarray(sess.run(f"{name}:0"), node.own.dtype.numpy)
        frozen.add(constant := _constant(value, node.own.dtype, node.name))
        return constant

    names = {op.node.own: op.name for op in graph.get_operations()}
    return export_graph(Cutter(freeze).cut([], graph.get_operations()))


NAMES: dict[str, Any] = {
    "graph_util.convert_variables_to_constants": convert_variables_to_constants,
    "graph_util.extract_sub_graph": extract_sub_graph,
    "graph_util.import_graph_def": import_graph_def,
}

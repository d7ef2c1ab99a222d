"""The variables of a loaded graph, and what the rest of its file says about them."""

from collections.abc import Iterator

from jtf.core.graph import Value
from jtf.core.resources import VariableCell
from jtf.formats.graphs.gradients import SavedGradients
from jtf.formats.graphs.order import malformed, source_of
from jtf.formats.models import metagraph
from jtf.runtime.loading.source import Source
from jtf.runtime.variables import Variable


def variable_cells(source: Source) -> Iterator[tuple[str, VariableCell]]:
    """Each variable in the graph, with the name of its node."""
    names = [n.name for n in source.importer.table.node_defs if n.op in metagraph.VARIABLE_OPS]
    for node in source.importer.function("variables", targets=names).targets:
        if isinstance(node.own, VariableCell):
            yield node.name, node.own


def captured_nodes(source: Source) -> dict[int, str]:
    """The tensor in the graph for each object that a signature of a TF2 model captures."""
    described = source.meta_graph.object_graph_def.concrete_functions
    found: dict[int, str] = {}
    for node in source.importer.table.node_defs if described else ():
        if "f" in node.attr and (name := node.attr["f"].func.name) in described:
            edges = [edge for edge in node.input if not edge.startswith("^")]
            found |= dict(zip(described[name].bound_inputs[::-1], edges[::-1]))
    return found


def graph_variables(source: Source) -> dict[str, Variable]:
    """By name. A bare graph does not say which are trainable, so there all of them are."""
    objects, meta_graph = source.meta_graph.object_graph_def.nodes, source.meta_graph
    listed = metagraph.variable_defs(meta_graph, "trainable_variables")
    trainable = {source_of(each.variable_name) for each in listed} | {
        source_of(edge)
        for number, edge in captured_nodes(source).items()
        if 0 <= number < len(objects) and objects[number].variable.trainable
    }
    is_silent = not objects and "variables" not in meta_graph.collection_def
    cells = {cell: name for name, cell in variable_cells(source)}
    return {
        cell.name: Variable.from_cell(cell, is_silent or name in trainable)
        for cell, name in cells.items()
    }


def graph_gradients(source: Source) -> SavedGradients:
    """The saved custom gradients, bound to the graph's own variables and constants."""

    def value_of(number: int) -> Value:
        if (edge := captured_nodes(source).get(number)) is None:
            raise malformed(f"a custom gradient captures object {number}, which no signature does")
        return source.importer.function("capture", fetches=[edge]).outputs[0]

    return SavedGradients(source.meta_graph.graph_def, source.meta_graph.object_graph_def, value_of)

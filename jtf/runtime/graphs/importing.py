"""GraphDefs and MetaGraphDefs, into a graph and out of it."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from jtf import proto
from jtf.core import dtypes as dt
from jtf.core import registry
from jtf.core.dtypes import DType
from jtf.core.errors import InvalidArgumentError, NotFoundError, UnimplementedError
from jtf.core.graph import Attrs, Node, Value, ancestors
from jtf.core.resources import FileAccess, ResourceStore
from jtf.formats.graphs.builder import READ_REF, Builder
from jtf.formats.graphs.calls import require_bounded
from jtf.formats.graphs.importer import Importer
from jtf.formats.graphs.order import split_tensor_name
from jtf.formats.models.metagraph import variable_defs
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.graphs.elements import GraphTensor, Operation
from jtf.runtime.graphs.files import ImportedFiles
from jtf.runtime.graphs.graph import Graph, GraphKeys, get_default_graph
from jtf.runtime.graphs.variables import GraphVariable
from jtf.runtime.state import state

_OF_VARIABLES = frozenset(
    value for key, value in vars(GraphKeys).items() if key.endswith(("VARIABLES", "GLOBAL_STEP"))
)


class Import(Builder):
    """Adds a GraphDef's nodes to the default graph, under a scope."""

    def __init__(
        self,
        graph_def: Any,
        input_map: Mapping[str, Any] | None = None,
        name: str = "",
        files: FileAccess | None = None,
    ) -> None:
        self.graph = graph = get_default_graph()
        if state.graph not in (None, graph):
            raise RuntimeError("To import a graph into a function, use compat.v1.wrap_function.")
        # Each import has its own variables and tables, even if their names are taken.
        store = ResourceStore(files or ImportedFiles())
        self.scope = name and f"{graph.unique_name(state.name_scope + name)}/"
        self.scope = self.scope or state.name_scope
        try:
            self._importer = Importer(graph_def, store)
            super().__init__(self._importer.table, store)
            with graph.as_default():
                self._mapped = dict(map(self._mapping, (input_map or {}).items()))
            self.build([f"^{name}" for name in self.table.positions])
        except (InvalidArgumentError, NotFoundError) as error:
            raise ValueError(str(error)) from None
        require_bounded(self.nodes.values())
        self._ports: dict[str, int] = defaultdict(int)
        for node_def in self.table.node_defs:
            for source, port in (split_tensor_name(e) for e in node_def.input if e[0] != "^"):
                self._ports[source] = max(self._ports[source], port)
        self._old_names = {node: name for name, node in self.nodes.items()}
        fresh = [node for node in ancestors(self.nodes.values()) if node not in graph.applied]
        graph.adopt(fresh, self._dtypes)
        graph.store.resources |= {id(each): each for each in store.resources.values()}

    def _mapping(self, pair: tuple[str, Any]) -> tuple[tuple[str, int], Value]:
        name, given = pair
        tensor = self.graph.capture(convert_to_tensor(given))
        if (dtype := self._importer.dtype(name)) is not tensor.dtype:
            raise ValueError(f"'{name}' is {dtype.name}, so cannot be mapped to {tensor}.")
        return split_tensor_name(name), tensor.value

    def is_supplied(self, edge: str) -> bool:
        return not edge.startswith("^") and split_tensor_name(edge) in self._mapped

    def values(self, edge: str) -> Sequence[Value]:
        tensor = split_tensor_name(edge)
        return [self._mapped.get(tensor) or self.output(*tensor)]

    def op_and_attrs(self, node_def: Any) -> tuple[str, Attrs]:
        return self._importer.op_and_attrs(node_def)

    def finished(self, node: Node, node_def: Any) -> Node:
        return node.replace(name=self.graph.free_name(self.scope + node.name))

    def _dtypes(self, node: Node) -> Sequence[DType]:
        """The outputs of an op that jtf lacks can still be named and fed, up to the last used."""
        if node.op == READ_REF or registry.is_registered(node.op):
            return node.dtypes
        name = self._old_names[node]
        ports = range(self._ports[name] + 1)
        return [self._dtype_or_variant(f"{name}:{port}") for port in ports]

    def _dtype_or_variant(self, tensor: str) -> DType:
        try:
            return self._importer.dtype(tensor)
        except UnimplementedError:
            return dt.variant

    def find(self, name: str) -> Any:
        """The tensor or operation that had this name in the GraphDef."""
        source, colon, port = name.partition(":")
        if source not in self.nodes:
            raise ValueError(f"Requested return element {name!r} not found in graph def")
        return self.graph.as_graph_element(self.nodes[source].name + colon + port)

    def restore_collections(self, meta_graph: Any) -> None:
        variables: dict[str, GraphVariable] = {}
        for key, collection in meta_graph.collection_def.items():
            kind = collection.WhichOneof("kind")
            if key in _OF_VARIABLES and kind == "bytes_list":
                described = {each.variable_name: each for each in variable_defs(meta_graph, key)}
                for name in described.keys() - variables.keys():
                    variables[name] = GraphVariable.from_proto(described[name], self.find)
                items: list[Any] = [variables[name] for name in described]
                for variable in items * (key == GraphKeys.TRAINABLE_VARIABLES):
                    variable.trainable = True
            elif kind == "node_list":
                items = [*map(self.find, collection.node_list.value)]
            else:
                items = list(getattr(collection, kind).value) if kind else []
            self.graph.get_collection_ref(key).extend(items)


def import_graph_def(
    graph_def: Any,
    input_map: Mapping[str, Any] | None = None,
    return_elements: Sequence[str] | None = None,
    name: str | None = None,
    producer_op_list: Any = None,
    *,
    trusted: bool = False,
) -> list[Any] | None:
    if not isinstance(graph_def, proto.GraphDef):
        raise TypeError(f"graph_def must be a jtf GraphDef, not {type(graph_def)}.")
    files = FileAccess() if trusted else None
    imported = Import(graph_def, input_map, "import" if name is None else name, files)
    return None if return_elements is None else [*map(imported.find, return_elements)]


_STORED_AS: list[tuple[Any, str, Callable[[Any], Any]]] = [
    (GraphVariable, "bytes_list", lambda item: item.to_proto().SerializeToString()),
    (GraphTensor | Operation, "node_list", lambda item: item.name),
    (int, "int64_list", int),
    (float, "float_list", float),
    (bytes, "bytes_list", bytes),
    (str, "bytes_list", str.encode),
]


def export_meta_graph(graph: Graph, saver_def: Any = None) -> Any:
    """As in TensorFlow, a collection of things that a file cannot hold is left out."""
    meta_graph = proto.MetaGraphDef(graph_def=graph.as_graph_def(), saver_def=saver_def)
    for key in graph.get_all_collection_keys():
        items = graph.get_collection(key)
        for kind, field, encode in _STORED_AS:
            if items and all(isinstance(item, kind) for item in items):
                getattr(meta_graph.collection_def[key], field).value.extend(map(encode, items))
    return meta_graph

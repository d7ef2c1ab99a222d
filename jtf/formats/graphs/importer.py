"""GraphDef to Function: the part between some feeds and fetches, or the whole graph."""

import difflib
from collections.abc import Sequence
from typing import Any

from jtf.core import registry
from jtf.core.dtypes import DType
from jtf.core.errors import InvalidArgumentError, NotFoundError, UnimplementedError
from jtf.core.graph import Attrs, Body, Function, Value, argument
from jtf.core.opdef import Arg
from jtf.core.resources import ResourceStore
from jtf.core.shapes import UNKNOWN_SHAPE, TensorShape
from jtf.formats.graphs.async_outputs import with_async_outputs_tied
from jtf.formats.graphs.builder import Builder, blaming, value_dtype
from jtf.formats.graphs.calls import require_bounded
from jtf.formats.graphs.library import Library
from jtf.formats.graphs.order import NodeTable, source_of, split_tensor_name
from jtf.formats.tensors import decode_dtype

PLACEHOLDERS = frozenset({"Placeholder", "PlaceholderV2"})

# Attributes that usually hold the output types of an op, most telling first.
_OUTPUT_TYPE_ATTRS = ("output_types", "component_types", "Tout", "dtypes", "out_type", "dtype", "T")


def import_whole(graph_def: Any) -> Function:
    """A function with every node as a target, for passes that give a GraphDef back."""
    importer = Importer(graph_def, whole=True)
    return importer.function("graph", targets=list(importer.table.positions))


class Importer:
    """Makes functions from one GraphDef. They share its constants and the resources in `store`."""

    def __init__(
        self, graph_def: Any, store: ResourceStore | None = None, whole: bool = False
    ) -> None:
        graph_def = graph_def if whole else with_async_outputs_tied(graph_def)
        self.table = NodeTable(graph_def.node)
        self.library = Library(graph_def, store, whole)
        self._decoded: dict[str, tuple[str, Attrs]] = {}
        self._dtypes: dict[str, list[DType]] = {}

    def function(
        self,
        name: str,
        feeds: Sequence[str] = (),
        fetches: Sequence[str] = (),
        targets: Sequence[str] = (),
    ) -> Function:
        """The function from the `feeds` to the `fetches` that also runs the nodes in `targets`."""
        for tensor in (*feeds, *fetches, *targets):
            self.node_def(tensor)
        builder = _GraphBuilder(self, feeds)
        controls = [f"^{source_of(target)}" for target in targets]
        builder.build([*fetches, *controls])
        if not self.library.whole:
            require_bounded(builder.nodes.values())
        unfed = [node.name for node in builder.nodes.values() if node.op in PLACEHOLDERS]
        if unfed and not self.library.whole:
            raise InvalidArgumentError.because(
                f"the outputs need a value for the placeholder {', '.join(map(repr, unfed))}",
                "add it to `inputs`, or ask for outputs that do not depend on it",
            )
        outputs = [builder.read(builder.values(tensor)[0]) for tensor in fetches]
        return Function(name, Body(builder.arguments, outputs, builder.controls(controls)))

    def node_def(self, tensor: str) -> Any:
        """The NodeDef behind a tensor or node that the caller named."""
        name = source_of(tensor)
        if name not in self.table:
            for function, definition in self.library.definitions.items():
                if any(node.name == name for node in definition.node_def):
                    raise NotFoundError.because(
                        f"'{name}' is inside function '{function}', so it cannot be fed or fetched",
                        "export that part as a signature of its own, or freeze the model with "
                        "TensorFlow's convert_variables_to_constants_v2, which inlines functions",
                    )
            similar = difflib.get_close_matches(name, self.table.positions, n=3)
            hint = f"did you mean {' or '.join(map(repr, similar))}? " if similar else ""
            raise NotFoundError.because(
                f"the graph has no node named '{name}'",
                f"{hint}`jtf inspect MODEL --nodes` lists them all",
            )
        return self.table[name]

    def op_and_attrs(self, node_def: Any) -> tuple[str, Attrs]:
        """A node's op, and its attributes with their defaults. Each node is decoded once."""
        if node_def.name not in self._decoded:
            with blaming(node_def):
                op, attrs = self.library.op_and_attrs(node_def)
                if registry.is_registered(op):
                    attrs = registry.definition(op).with_defaults(attrs)
            self._decoded[node_def.name] = op, attrs
        return self._decoded[node_def.name]

    def declared_shape(self, tensor: str) -> TensorShape:
        """The shape that a value fed for this tensor must have."""
        node_def = self.node_def(tensor)
        if node_def.op not in (*PLACEHOLDERS, "PlaceholderWithDefault"):
            return UNKNOWN_SHAPE
        return self.op_and_attrs(node_def)[1].get("shape", UNKNOWN_SHAPE)

    def dtype(self, tensor: str) -> DType:
        """The dtype of a tensor's value, even if jtf lacks the op that makes it."""
        name, port = split_tensor_name(tensor)
        node_def = self.node_def(name)
        op, attrs = self.op_and_attrs(node_def)
        if not registry.is_registered(op):
            return self._dtype_for_consumers(name, port) or _guess_dtype(node_def, port)
        if name not in self._dtypes:
            self._dtypes[name] = _value_dtypes(registry.definition(op).outputs, attrs)
        dtypes = self._dtypes[name]
        if port >= len(dtypes):
            raise NotFoundError.because(
                f"there is no tensor '{tensor}': op {op} has {len(dtypes)} output(s)",
                "name one of the node's outputs, counting from 0",
            )
        return dtypes[port]

    def _dtype_for_consumers(self, name: str, port: int) -> DType | None:
        spellings = {f"{name}:{port}", name} if port == 0 else {f"{name}:{port}"}
        for consumer in self.table.node_defs:
            if spellings.isdisjoint(consumer.input):
                continue
            op, attrs = self.op_and_attrs(consumer)
            if registry.is_registered(op):
                dtypes = _value_dtypes(registry.definition(op).inputs, attrs)
                for edge, dtype in zip(consumer.input, dtypes):
                    if edge in spellings:
                        return dtype
        return None


def _value_dtypes(args: Sequence[Arg], attrs: Attrs) -> list[DType]:
    return [
        value_dtype(arg, attrs) if arg.is_ref else dtype
        for arg in args
        for dtype in arg.dtypes(attrs)
    ]


def _guess_dtype(node_def: Any, port: int) -> DType:
    for name in _OUTPUT_TYPE_ATTRS:
        if name in node_def.attr:
            stored = node_def.attr[name]
            numbers = [stored.type] if stored.type else stored.list.type
            if port < len(numbers):
                return decode_dtype(numbers[port])
    raise UnimplementedError.because(
        f"jtf lacks op {node_def.op}, so it cannot tell the dtype of '{node_def.name}:{port}'",
        "feed a later tensor, or declare the op with jtf.kernels.register_op",
    )


class _GraphBuilder(Builder):
    def __init__(self, importer: Importer, feeds: Sequence[str]) -> None:
        super().__init__(importer.table, importer.library.store)
        self.importer = importer
        self.arguments = [argument(source_of(name), importer.dtype(name)) for name in feeds]
        # Published signatures list some tensors twice. The last value wins, as in a feed_dict.
        self.fed = dict(zip(map(split_tensor_name, feeds), self.arguments))

    def is_supplied(self, edge: str) -> bool:
        if not edge.startswith("^"):
            return split_tensor_name(edge) in self.fed
        # Any other fed node still runs for the sake of its control edges, as in TensorFlow.
        name = source_of(edge)
        return (name, 0) in self.fed and self.table[name].op in PLACEHOLDERS

    def op_and_attrs(self, node_def: Any) -> tuple[str, Attrs]:
        return self.importer.op_and_attrs(node_def)

    def values(self, edge: str) -> Sequence[Value]:
        tensor = split_tensor_name(edge)
        return [self.fed.get(tensor) or self.output(*tensor)]

"""Turns NodeDefs into IR nodes: the part that graphs and function bodies have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from jtf.core import registry
from jtf.core.dtypes import DType
from jtf.core.errors import OpError, ResourceExhaustedError
from jtf.core.graph import Attrs, Node, Value
from jtf.core.opdef import Arg
from jtf.core.resources import FileAccess, ResourceStore
from jtf.formats.graphs.order import NodeTable, malformed, source_of
from jtf.formats.wire import MISREADINGS

READ_REF = "_ReadRef"


def output_args(op: str, attrs: Attrs) -> list[Arg]:
    """The argument that each output of a registered op belongs to."""
    return [arg for arg in registry.definition(op).outputs for _ in arg.dtypes(attrs)]


def value_dtype(arg: Arg, attrs: Attrs) -> DType:
    """The dtype of what a reference refers to."""
    return arg.dtype or attrs[arg.type_attr]


@contextmanager
def blaming(node_def: Any, origin: str = "") -> Iterator[None]:
    """Names the node in any error from reading it."""
    place = f"  node:   '{node_def.name}' (op {node_def.op}) {origin}".rstrip()
    try:
        yield
    except OpError as error:
        raise error.at(place) from None
    except MISREADINGS as error:
        raise malformed(f"an attribute has the wrong kind of value: {error}").at(place) from error
    except MemoryError:
        raise ResourceExhaustedError.because("it does not fit in memory").at(place) from None


def _require_inputs(node: Node) -> None:
    """The passes count on it. An op that jtf lacks may give a function's node a whole list."""
    if registry.is_registered(node.op) and all(value.node.dtypes for value in node.inputs):
        count = len(registry.definition(node.op).input_args(node.attrs))
        if len(node.inputs) != count:
            raise malformed(f"it has {len(node.inputs)} input(s), but the op takes {count}")


class Builder(ABC):
    """Builds the nodes of one Function."""

    origin = ""
    scope = ""
    """Goes before a node's name in the key of its own resource."""

    def __init__(self, table: NodeTable, store: ResourceStore | None) -> None:
        self.table = table
        self.store = store
        self.nodes: dict[str, Node] = {}

    @abstractmethod
    def is_supplied(self, edge: str) -> bool:
        """Whether an edge comes from an argument, and so needs no node."""

    @abstractmethod
    def values(self, edge: str) -> Sequence[Value]:
        """The tensors that a data edge stands for."""

    @abstractmethod
    def op_and_attrs(self, node_def: Any) -> tuple[str, Attrs]: ...

    def build(self, roots: Sequence[str]) -> None:
        """Adds the nodes that these edges need."""
        loop_heads = []
        for node_def in self.table.needed(roots, self.is_supplied):
            edges = [edge for edge in node_def.input if not self.table.is_back_edge(node_def, edge)]
            with blaming(node_def, self.origin):
                self._add(node_def, edges)
            if len(edges) < len(node_def.input):
                loop_heads.append(node_def)
        for node_def in loop_heads:
            merge = self.nodes[node_def.name]
            with blaming(node_def, self.origin):
                merge.inputs = self._inputs(merge, node_def.input)

    def _add(self, node_def: Any, edges: Sequence[str]) -> None:
        op, attrs = self.op_and_attrs(node_def)
        controls = self.controls([edge for edge in edges if edge.startswith("^")])
        fields = {"controls": controls, "device": node_def.device, "origin": self.origin}
        node = registry.make_node(op, (), attrs, self.scope + node_def.name, self.store, **fields)
        if self.store and node.own is not None and not isinstance(node.own, FileAccess):
            # Every function that includes this node shares its resource, even an unnamed one.
            node.own = self.store.resources.setdefault((Node, node.name), node.own)
        node.name = node_def.name
        node.inputs = self._inputs(node, edges)
        if self.store and len(edges) == len(node_def.input):
            _require_inputs(node)
        if any(value.node.serial > node.serial for value in node.inputs):
            # Reads of references were added just now, and must come before their consumer.
            node = node.replace()
        self.nodes[node.name] = self.finished(node, node_def)

    def finished(self, node: Node, node_def: Any) -> Node:
        """A subclass's last change to a node, before anything uses it."""
        return node

    def controls(self, edges: Sequence[str]) -> tuple[Node, ...]:
        names = [source_of(edge) for edge in edges if not self.is_supplied(edge)]
        return tuple(self.nodes[name] for name in dict.fromkeys(names))

    def _inputs(self, node: Node, edges: Sequence[str]) -> tuple[Value, ...]:
        values = [value for edge in edges if edge[:1] != "^" for value in self.values(edge)]
        if not registry.is_registered(node.op):
            return tuple(values)
        args = registry.definition(node.op).input_args(node.attrs)
        refs = {index for index, arg in enumerate(args) if arg.is_ref}
        return tuple(
            value if index in refs else self.read(value, node.controls)
            for index, value in enumerate(values)
        )

    def read(self, value: Value, controls: tuple[Node, ...] = ()) -> Value:
        """The value itself, or if it is a reference a read of it."""
        source = value.node
        if not source.dtypes or value.dtype.is_numpy_compatible:
            return value
        if not registry.is_registered(source.op):
            return value
        if not any(arg.is_ref for arg in registry.definition(source.op).outputs):
            return value
        arg = output_args(source.op, source.attrs)[value.port]
        if not arg.is_ref:
            return value
        attrs = {"dtype": value_dtype(arg, source.attrs)}
        fields: Attrs = {"controls": controls, "device": source.device, "origin": self.origin}
        return Value(registry.make_node(READ_REF, [value], attrs, source.name, **fields), 0)

    def output(self, name: str, port: int) -> Value:
        node = self.nodes[name]
        if registry.is_registered(node.op) and port >= len(node.dtypes):
            raise malformed(f"node '{name}' (op {node.op}) has no output {port}")
        return Value(node, port)

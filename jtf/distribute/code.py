"""Functions as they travel: a FunctionDef library, and recipes for what its nodes own."""

import threading
from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any, NamedTuple

import jax
import numpy as np

from jtf import proto
from jtf.compile.passes.simplifying import with_functions
from jtf.core.errors import UnimplementedError
from jtf.core.graph import ARGUMENT, Body, Function, Node, Value, nested_nodes
from jtf.core.resources import FileAccess, Resource, VariableCell
from jtf.formats.graphs.builder import READ_REF, output_args
from jtf.formats.graphs.exporter import Exporter
from jtf.formats.graphs.library import Library
from jtf.ops.lookup.tables import Table
from jtf.ops.random.streams import Stream

_OWN = "_own"

Recipe = int | tuple[Callable[..., Resource], tuple[Any, ...]]
"""The key of a variable that the worker has, or how to make a resource there."""


class Code(NamedTuple):
    graph_def: bytes
    name: str
    recipes: list[Recipe]

    def function(self, values: Mapping[int, Any]) -> Function:
        owned = [values[r] if isinstance(r, int) else r[0](*r[1]) for r in self.recipes]
        function = Library(proto.GraphDef.FromString(self.graph_def), None).function(self.name, {})
        for node in nested_nodes(function.nodes):
            if _OWN in node.attrs:
                node.own = owned[node.attrs[_OWN]]
                node.attrs = {name: value for name, value in node.attrs.items() if name != _OWN}
        return function


def encode(function: Function, recipe: Callable[[Resource], Recipe]) -> Code:
    numbers: dict[Resource, int] = {}
    marked: dict[Function, Function] = {}

    def mark(original: Function) -> Function:
        if original not in marked:
            marked[original] = Function(original.name, lambda: body(original), original.attrs)
        return marked[original]

    def body(original: Function) -> Body:
        copies: dict[Node, Node] = {}

        def copied(value: Value) -> Value:
            return Value(copies.get(value.node, value.node), value.port)

        for node in original.nodes:
            attrs = with_functions(node, mark)
            if node.own is not None:
                attrs[_OWN] = numbers.setdefault(node.own, len(numbers))
            inputs = tuple(map(copied, node.inputs))
            controls = tuple(copies[each] for each in node.controls if each in copies)
            copy = node.replace(inputs=inputs, attrs=attrs, controls=controls)
            copies[node] = _without_references(copy)
        targets = [copies[node] for node in original.targets if node in copies]
        return Body(original.inputs, [*map(copied, original.outputs)], targets)

    exporter = Exporter()
    name = exporter.add_function(mark(function))
    return Code(exporter.graph_def.SerializeToString(), name, [*map(recipe, numbers)])


def _without_references(node: Node) -> Node:
    """A file reads a TF1 variable wherever it is passed on, but here its handle must be."""
    if node.op in ("Variable", "VariableV2"):
        return node.replace(op="VarHandleOp")
    if node.op == READ_REF:
        source, port = node.inputs[0]
        if source.op == ARGUMENT or not output_args(source.op, source.attrs)[port].is_ref:
            return node.replace(op="ReadVariableOp")
    return node


def portable(value: Any) -> Any:
    """The value with NumPy arrays for JAX's, which would be narrowed on arrival."""
    return jax.tree.map(lambda x: np.asarray(x) if isinstance(x, jax.Array) else x, value)


def replica(resource: Resource) -> Recipe:
    """How to make a copy of the resource as it is now. A random stream starts afresh."""
    if isinstance(resource, Stream):
        return _stream, (type(resource), resource.name, resource.seeds, vars(resource).get("files"))
    if isinstance(resource, FileAccess):
        return deepcopy, (resource,)
    if isinstance(resource, VariableCell):
        value = portable(resource.value)
        return VariableCell, (resource.name, resource.dtype, resource.declared_shape, value)
    if isinstance(resource, Table):
        return _table, (type(resource), {**vars(resource), "lock": None})
    raise UnimplementedError.because(
        f"the function uses a Python object of this process ({type(resource).__name__}), which "
        "cannot be sent to a worker",
        "move tf.py_function, jtf.from_jax and datasets out of it",
    )


def _stream(kind: type[Stream], name: str, seeds: tuple[int, int], files: Any) -> Stream:
    """A candidate sampler is a stream that may also read a vocabulary."""
    stream = kind(name, *seeds)
    vars(stream).update(files=files)
    return stream


def _table(kind: type[Table], fields: dict[str, Any]) -> Table:
    table = kind.__new__(kind)
    vars(table).update(fields, lock=threading.RLock())
    return table

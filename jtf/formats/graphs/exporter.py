"""Function to GraphDef or FunctionDef, in forms that TensorFlow accepts."""

import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeGuard

import numpy as np

from jtf import proto
from jtf.core import registry
from jtf.core.dtypes import DType
from jtf.core.graph import ARGUMENT, CALL, Attrs, Function, Node, Value, nested_nodes
from jtf.formats.attrs import encode_attr, is_encodable
from jtf.formats.graphs.builder import READ_REF
from jtf.formats.graphs.gradients import GRADIENT_FUNCTION, GRADIENT_NAME, GRADIENT_PORTS
from jtf.formats.graphs.library import OUTPUT_NAMES, LibraryFunction, output_names
from jtf.formats.tensors import encode_shape, encode_tensor

PRODUCER = 2474
"""The GraphDef version of TensorFlow 2.22."""

# Attributes of a function's argument: its TensorShape, and the VariableCell that it will be.
ARGUMENT_SHAPE, HANDLE_DATA = "_shape", "_handle_data"


def export_graph(function: Function, original: Any = None) -> Any:
    """A GraphDef in which the function's arguments are placeholders.

    Pass the GraphDef that the nodes were imported from as `original`, to keep its version, its
    whole library, and the annotations on its nodes.
    """
    exporter = Exporter(original)
    exporter.add_graph(function)
    return exporter.graph_def


def export_function(function: Function) -> tuple[Any, Any]:
    """The FunctionDef, and a FunctionDefLibrary of it and of all that it calls."""
    exporter = Exporter()
    exporter.add_function(function)
    return exporter.graph_def.library.function[0], exporter.graph_def.library


class _Namer:
    """Hands out names that are unique and that match `first` followed by any number of `rest`."""

    def __init__(self, first: str, rest: str, taken: Iterable[str] = ()) -> None:
        self.first, self.rest = first, rest
        self.taken = set(taken)
        self._suffixes: dict[str, itertools.count[int]] = {}

    def claim(self, wish: str) -> str:
        base = re.sub(f"[^{self.rest}]", "_", wish)
        base = name = base if re.match(f"[{self.first}]", base) else f"n{base}"
        while name in self.taken:
            name = f"{base}_{next(self._suffixes.setdefault(base, itertools.count(1)))}"
        self.taken.add(name)
        return name


def node_namer(taken: Iterable[str] = ()) -> _Namer:
    return _Namer("A-Za-z0-9.", r"A-Za-z0-9_./>\-", taken)


def _unread(value: Value) -> Value:
    """TensorFlow reads a reference wherever it meets an input that is not one."""
    return value.node.inputs[0] if value.node.op == READ_REF else value


def _stored_nodes(function: Function) -> list[Node]:
    return [node for node in function.nodes if node.op != READ_REF]


def _control_names(nodes: Iterable[Node], names: dict[Node, str]) -> list[str]:
    sources = (_unread(Value(node, 0)).node for node in nodes)
    return list(dict.fromkeys(names[node] for node in sources))


def _is_quantized(value: Any, dtype: Any) -> bool:
    """A whole graph may hold attributes that were never decoded, or that disagree."""
    is_decoded = isinstance(value, np.ndarray) and isinstance(dtype, DType)
    return is_decoded and dtype.is_quantized and value.dtype == dtype.numpy


def _is_stateful(node: Node) -> bool:
    if not registry.is_registered(node.op):
        return True
    defined = registry.definition(node.op)
    return bool(defined.effects or defined.owns)


class Exporter:
    """Fills `graph_def` with nodes and with the functions that they refer to."""

    def __init__(self, original: Any = None) -> None:
        self.graph_def = proto.GraphDef(versions={"producer": PRODUCER})
        self._original = original
        if original is not None:
            self.graph_def.ClearField("versions")
            for field, value in original.ListFields():
                if field.name in ("versions", "library", "debug_info"):
                    getattr(self.graph_def, field.name).CopyFrom(value)
        taken = [each.signature.name for each in self.graph_def.library.function]
        self._function_namer = _Namer("A-Za-z_", "A-Za-z0-9_", [*taken, *registry.op_names()])
        self._node_namer = node_namer()
        self._function_names: dict[Function, str] = {}
        self._pending: list[Function] = []
        self.names: dict[Node, str] = {}
        """The name in `graph_def` of each node outside the library."""
        self.with_gradients: list[tuple[str, str, str, Node]] = []
        """For each node with a custom gradient: that gradient's label, the names of its function
        and of the node, and the node."""
        self._gradient_numbers = itertools.count()

    def tensor_name(self, value: Value) -> str:
        """The name in `graph_def` of a value outside the library."""
        value = _unread(value)
        return f"{self.names[value.node]}:{value.port}"

    def add_graph(self, function: Function) -> None:
        """Adds the function's nodes, other than any that an earlier call added."""
        arguments = [value.node for value in function.inputs]
        nodes = [node for node in (*arguments, *_stored_nodes(function)) if node not in self.names]
        # A node keeps its name unless an earlier one has the same; new names come second.
        owners = {node.name: node for node in reversed(nodes)}
        for node in sorted(nodes, key=lambda node: owners[node.name] is not node):
            self.names[node] = self._node_namer.claim(node.name)
        originals = {node.name: node for node in self._original.node} if self._original else {}

        def edge(value: Value) -> str:
            return self.tensor_name(value).removesuffix(":0")

        for node in nodes:
            node_def = self.graph_def.node.add()
            self._fill_node(node_def, node, self.names, edge)
            _copy_annotations(originals.get(node.name), node_def)
        self._write_pending()

    def add_function(self, function: Function) -> str:
        """Adds the function to the library, and returns its name there."""
        name = self._refer(function).name
        self._write_pending()
        return name

    def _is_original(self, function: Function) -> TypeGuard[LibraryFunction]:
        """Whether the library already has the function, copied from the original graph."""
        if not isinstance(function, LibraryFunction):
            return False
        return function.library.graph_def is self._original

    def _refer(self, function: Function) -> Any:
        if self._is_original(function):
            return proto.NameAttrList(name=function.name, attr=self._encode(function.bindings))
        if function not in self._function_names:
            self._function_names[function] = self._function_namer.claim(function.name)
            self._pending.append(function)
        return proto.NameAttrList(name=self._function_names[function])

    def _encode(self, attrs: Attrs) -> dict[str, Any]:
        storable = {name: value for name, value in attrs.items() if is_encodable(value)}
        return {name: encode_attr(value, self._refer) for name, value in storable.items()}

    def _fill_node(
        self, node_def: Any, node: Node, names: dict[Node, str], edge: Callable[[Value], str]
    ) -> None:
        op = node.op
        attrs = {
            k: v for k, v in node.attrs.items() if k not in (GRADIENT_FUNCTION, GRADIENT_PORTS)
        }
        if op == ARGUMENT:
            op, attrs["dtype"] = "Placeholder", attrs.pop("T")
        elif op == "Const" and _is_quantized(attrs["value"], attrs["dtype"]):
            attrs["value"] = proto.AttrValue(tensor=encode_tensor(attrs["value"], attrs["dtype"]))
        elif op == CALL:
            callee = self._refer(attrs["f"])
            private = {name: value for name, value in attrs.items() if name.startswith("_")}
            op, attrs = callee.name, {**callee.attr, **private}
        node_def.name, node_def.op, node_def.device = names[node], op, node.device
        node_def.input.extend(map(edge, node.inputs))
        node_def.input.extend(f"^{name}" for name in _control_names(node.controls, names))
        for name, value in self._encode(attrs).items():
            node_def.attr[name].CopyFrom(value)

    def _write_pending(self) -> None:
        while self._pending:
            self._write_function(self._pending.pop(0))

    def _write_function(self, function: Function) -> None:
        definition = self.graph_def.library.function.add(attr=self._encode(function.attrs))
        signature = definition.signature
        signature.name = self._function_names[function]
        signature.is_stateful = any(map(_is_stateful, nested_nodes(function.nodes)))
        arg_namer = _Namer("a-z", "a-z0-9_", _result_names(function))
        names = {value.node: arg_namer.claim(value.node.name.lower()) for value in function.inputs}
        for value in function.inputs:
            _add_argument(definition, names[value.node], value)
        nodes, namer = _stored_nodes(function), node_namer(arg_namer.taken)
        names |= {node: namer.claim(node.name) for node in nodes}

        def edge(value: Value) -> str:
            value = _unread(value)
            name = names[value.node]
            return name if value.node.op == ARGUMENT else f"{name}:{self._port_name(value)}"

        for node in nodes:
            self._fill_node(node_def := definition.node_def.add(), node, names, edge)
            if node.op == "IdentityN" and GRADIENT_FUNCTION in node.attrs:
                label = f"CustomGradient-jtf-{next(self._gradient_numbers)}"
                node_def.attr[GRADIENT_NAME].s = label.encode()
                self.with_gradients.append((label, signature.name, names[node], node))
        results = zip(_result_names(function), function.outputs, _result_dtypes(function))
        for name, value, dtype in results:
            signature.output_arg.add(name=name, type=dtype.as_datatype_enum)
            definition.ret[name] = edge(value)
        for name in _control_names(function.targets, names):
            signature.control_output.append(name)
            definition.control_ret[name] = name

    def _port_name(self, value: Value) -> str:
        """The `output_arg:index` by which a function's body names a node's output."""
        node = value.node
        if not registry.is_registered(node.op):
            return node.attrs[OUTPUT_NAMES][value.port]
        if node.op == CALL and not self._is_original(node.attrs["f"]):
            names = _result_names(node.attrs["f"])
        else:
            names = output_names(node)
        name = names[value.port]
        return f"{name}:{value.port - names.index(name)}"


def _add_argument(definition: Any, name: str, value: Value) -> None:
    args, attrs = definition.signature.input_arg, value.node.attrs
    if ARGUMENT_SHAPE in attrs:
        shapes = encode_attr((attrs[ARGUMENT_SHAPE],))
        definition.arg_attr[len(args)].attr["_output_shapes"].CopyFrom(shapes)
    arg = args.add(name=name, type=value.dtype.as_datatype_enum)
    if cell := attrs.get(HANDLE_DATA):
        arg.handle_data.add(
            dtype=cell.dtype.as_datatype_enum, shape=encode_shape(cell.declared_shape)
        )


def _result_names(function: Function) -> list[str]:
    return [f"output_{index}" for index in range(len(function.outputs))]


def _result_dtypes(function: Function) -> Sequence[DType]:
    # The file knows the dtype of a result even if jtf lacks the op that makes it.
    if isinstance(function, LibraryFunction):
        return function.output_dtypes
    return [value.dtype for value in function.outputs]


def _copy_annotations(source: Any, node_def: Any) -> None:
    if source is None or source.op != node_def.op:
        return
    for field in ("experimental_type", "experimental_debug_info"):
        if source.HasField(field):
            getattr(node_def, field).CopyFrom(getattr(source, field))

"""Describes a tree of objects and their functions as a SavedObjectGraph, for Python's loaders."""

import inspect
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from jtf import proto
from jtf.core import dtypes as dt
from jtf.core.graph import Body, Function, Node, Value, argument
from jtf.core.resources import VariableCell
from jtf.formats.graphs.exporter import ARGUMENT_SHAPE, Exporter
from jtf.formats.graphs.gradients import GRADIENT_FUNCTION, GRADIENT_PORTS
from jtf.formats.tensors import encode_shape
from jtf.ops.lookup.tables import StaticTable, Table
from jtf.runtime.concrete import ConcreteFunction
from jtf.runtime.function import PolymorphicFunction
from jtf.runtime.loading.model import Signatures
from jtf.runtime.loading.objects import (
    CREATE,
    DICT,
    INITIALIZE,
    LIST,
    SIGNATURE_MAP,
    TUPLE,
    LoadedObject,
)
from jtf.runtime.loading.structures import encode_structure
from jtf.runtime.objects.tracking import FUNCTIONS, Asset, ObjectGraph, table_of
from jtf.runtime.objects.values import TABLE, TABLE_SUFFIXES, state_of
from jtf.runtime.saving import nodes
from jtf.runtime.saving.lifting import Capture, Lifter, capture_argument
from jtf.runtime.saving.signatures import traces_of
from jtf.runtime.specs import TensorSpec
from jtf.runtime.tensor import EagerTensor
from jtf.runtime.variables import Variable, variable_of

_IDENTIFIERS = {Signatures: SIGNATURE_MAP, list: LIST, tuple: TUPLE, Mapping: DICT}
_HANDLE, _TEXT = TensorSpec([], dt.resource), TensorSpec([], dt.string)


class ObjectWriter:
    """`message` numbers its objects as `graph` does, and goes on with what only functions need."""

    def __init__(
        self, root: Any, signatures: Mapping[str, ConcreteFunction], exporter: Exporter
    ) -> None:
        self.exporter = exporter
        self.graph = graph = ObjectGraph(root, with_functions=True)
        graph.attach(0, "signatures", Signatures(signatures, signatures.__getitem__))
        self._traces = {
            number: _describable(traces_of(each))
            for number, each in enumerate(graph.objects)
            if isinstance(each, FUNCTIONS)
        }
        self.assets = [each for each in graph.objects if isinstance(each, Asset)]
        self.lifter = Lifter({asset.asset_path.numpy(): asset for asset in self.assets})
        self.numbers: dict[Capture, int] = {}
        """The object that stands for each variable, table and asset."""
        for number, each in reversed(list(enumerate(graph.objects))):
            if (capture := _capture_of(each)) is not None:
                self.numbers[capture] = number
        for trace in (trace for traces in self._traces.values() for trace in traces):
            self._adopt(self.lifter.captures(trace.function))
        self.message = proto.SavedObjectGraph(nodes=[{} for _ in graph.objects])
        self.functions: dict[ConcreteFunction, Function] = {}
        for number, each in enumerate(graph.objects):
            self._describe(number, each)

    def _adopt(self, captures: Sequence[Capture]) -> None:
        """Saves what a function uses even if no attribute refers to it."""
        for capture in captures:
            if capture not in self.numbers:
                handle, holder = EagerTensor(capture, dt.resource), LoadedObject()
                vars(holder)["resource_handle"] = handle
                if isinstance(capture, VariableCell):
                    holder = variable_of(handle) or Variable.from_cell(capture)  # type: ignore[assignment]
                self.numbers[capture] = self.graph.attach(
                    0, f"_captured_{len(self.numbers)}", holder
                )

    def _describe(self, number: int, value: Any) -> None:
        saved, links = self.message.nodes[number], self.graph.message(number)
        saved.children.extend(links.children)
        if isinstance(value, Variable):
            saved.variable.dtype, saved.variable.name = (
                value.dtype.as_datatype_enum,
                value.cell.name,
            )
            saved.variable.trainable = value.trainable
            saved.variable.shape.CopyFrom(encode_shape(value.shape))
        elif isinstance(value, Asset):
            saved.asset.asset_file_def_index = self.assets.index(value)
        elif isinstance(value, PolymorphicFunction):
            saved.function.concrete_functions.extend(map(self._add_trace, self._traces[number]))
            saved.function.function_spec.CopyFrom(
                _function_spec(value.python_function, value.input_signature)
            )
        elif isinstance(value, ConcreteFunction) and self._traces[number]:
            keywords = [tensor.name.removesuffix(":0") for tensor in value.inputs]
            count = (
                len(keywords) if value.structured_input_signature[0] or len(keywords) == 1 else 0
            )
            _describe_bare(saved, self._add_trace(value), keywords, count)
        elif (table := table_of(value)) is not None and self.numbers[table] == number:
            self._describe_table(saved, table, f"table_{number}", state_of(value) is not None)
        else:
            kinds = (name for kind, name in _IDENTIFIERS.items() if isinstance(value, kind))
            saved.user_object.identifier = next(kinds, "_generic_user_object")
            saved.user_object.version.producer = saved.user_object.version.min_consumer = 1

    def _add_trace(self, trace: ConcreteFunction) -> str:
        captures = self.lifter.captures(trace.function)
        if trace not in self.functions:
            lifted = self.lifter.lifted(trace.function, captures)
            for value, tensor in zip(lifted.inputs, trace.inputs):
                value.node.attrs = {**value.node.attrs, ARGUMENT_SHAPE: tensor.shape}
            self.functions[trace] = lifted
        structure = trace.structured_input_signature, trace.output_specs
        return self._add_function(self.functions[trace], *structure, captures)

    def _add_function(
        self, function: Function, template: Any, results: Any, captures: Sequence[Capture] = ()
    ) -> str:
        name = self.exporter.add_function(function)
        described = self.message.concrete_functions[name]
        described.bound_inputs[:] = [self.numbers[capture] for capture in captures]
        described.canonicalized_input_signature.CopyFrom(encode_structure(template))
        described.output_signature.CopyFrom(encode_structure(results))
        return name

    def _append(self, **kind: Any) -> int:
        self.message.nodes.add(**kind)
        return len(self.message.nodes) - 1

    def _describe_table(self, saved: Any, table: Table, name: str, has_values: bool) -> None:
        saved.resource.SetInParent()
        create = Function("create", Body([], [nodes.table_handle(table, name)]))
        done = TensorSpec([], dt.int32)
        methods = {
            CREATE: self._add_function(create, ((), {}), _HANDLE),
            INITIALIZE: self._add_function(table_initializer(table), ((), {}), done, [table]),
        }
        for method, function in methods.items():
            spec = _function_spec(lambda: None)
            child = self._append(function={"concrete_functions": [function], "function_spec": spec})
            saved.children.add(node_id=child, local_name=method)
        if has_values:
            self._describe_table_values(saved.saveable_objects[TABLE], table)

    def _describe_table_values(self, saveable: Any, table: Table) -> None:
        """The functions through which TensorFlow saves and restores a table's contents."""
        specs = [TensorSpec(None, dtype) for dtype in (table.key_dtype, table.value_dtype)]
        key, handle = argument("key", dt.string), capture_argument(table)
        outputs: list[Value] = []
        for suffix, tensor in zip(TABLE_SUFFIXES, nodes.contents(table, handle)):
            name = nodes.value("Add", "name", key, nodes.constant(suffix.encode()), T=dt.string)
            outputs += name, nodes.constant(b""), tensor
        results = [{"name": _TEXT, "slice_spec": _TEXT, "tensor": spec} for spec in specs]
        save = Function("save_table", Body([key, handle], outputs))
        saveable.save_function = self._add_bare(save, [_TEXT], results, table)
        tensors, handle = [argument("tensor", s.dtype) for s in specs], capture_argument(table)
        body = Body([*tensors, handle], [_done()], [nodes.fill_table(handle, *tensors)])
        done = TensorSpec([], dt.int32)
        saveable.restore_function = self._add_bare(
            Function("restore_table", body), specs, done, table
        )

    def _add_bare(
        self, function: Function, specs: Sequence[Any], results: Any, table: Table
    ) -> int:
        name = self._add_function(function, (tuple(specs), {}), results, [table])
        number, keywords = self._append(), [f"arg_{index}" for index in range(len(specs))]
        _describe_bare(self.message.nodes[number], name, keywords, len(specs))
        return number

    def add_gradients(self) -> None:
        """Registers the custom gradient of each node that has been written, and that has one."""
        library = self.exporter.graph_def.library
        while self.exporter.with_gradients:
            label, holder, node_name, node = self.exporter.with_gradients.pop()
            try:
                function, captures, used = self._gradient(node)
            except LookupError:
                continue  # The model that this came from lacked it too.
            ports = node.attrs.get(GRADIENT_PORTS, range(len(node.dtypes)))
            specs = [TensorSpec(None, dtype) for dtype in node.dtypes]
            results = [spec if port in ports else None for port, spec in enumerate(specs)]
            name = self._add_function(function, ((None, *specs), {}), results, captures)
            tensors = [
                {"name": f"{node_name}:{port}", "concrete_function": holder} for port in used
            ]
            bound = self.message.concrete_functions[name].bound_inputs
            bound[:] = [*(self._append(captured_tensor=each) for each in tensors), *bound]
            library.registered_gradients.add(gradient_func=name, registered_op_type=label)

    def _gradient(self, node: Node) -> tuple[Function, list[Capture], list[int]]:
        """The function in TensorFlow's form, its captures, and the node's ports that it uses."""
        source, count = node.attrs[GRADIENT_FUNCTION], len(node.dtypes)
        captures = self.lifter.captures(source)
        if not all(capture in self.numbers for capture in captures):
            raise ValueError(
                f"The custom gradient at '{node.name}' uses a variable that is not saved."
            )
        lifted = self.lifter.lifted(source, captures)
        outputs = [lifted.outputs[port] for port in node.attrs.get(GRADIENT_PORTS, range(count))]
        whole = Function(source.name, Body(lifted.inputs, outputs, lifted.targets))
        needed = {*outputs, *(value for each in whole.nodes for value in each.inputs)}
        used = [port for port in range(count) if lifted.inputs[count + port] in needed]
        inputs = [*lifted.inputs[:count], *(lifted.inputs[count + port] for port in used)]
        body = Body([*inputs, *lifted.inputs[2 * count :]], outputs, lifted.targets)
        return Function("gradient", body), captures, used


def _capture_of(value: Any) -> Capture | None:
    if isinstance(value, Variable):
        return value.cell
    return value if isinstance(value, Asset) else table_of(value)


def _done() -> Value:
    return nodes.constant(np.array(1, np.int32))


def table_initializer(table: Table) -> Function:
    """A static table's contents go into the graph, however it was filled."""
    handle = capture_argument(table)
    is_filled = isinstance(table, StaticTable) and table.is_initialized
    fill = [nodes.fill_table(handle, *map(nodes.constant, table.export()))] if is_filled else []
    return Function("initialize", Body([handle], [_done()], fill))


def _describable(traces: Sequence[ConcreteFunction]) -> list[ConcreteFunction]:
    kept = []
    for trace in traces:
        try:
            encode_structure((trace.structured_input_signature, trace.output_specs))
            kept.append(trace)
        except TypeError as error:
            warnings.warn(f"A trace of {trace.name} is not saved. {error}", stacklevel=1)
    return kept


def _describe_bare(saved: Any, name: str, keywords: Sequence[str], positional: int) -> None:
    bare = saved.bare_concrete_function
    bare.concrete_function_name, bare.allowed_positional_arguments = name, positional
    bare.argument_keywords.extend(keywords)


def _function_spec(function: Callable[..., Any], input_signature: Any = None) -> Any:
    def bare() -> None: ...

    # getfullargspec keeps `self` and looks at wrappers, unless it is given the signature.
    bare.__signature__ = inspect.signature(function)  # type: ignore[attr-defined]
    spec = inspect.getfullargspec(bare)._replace(annotations={})
    try:
        encoded = encode_structure(spec)
    except TypeError:
        encoded = encode_structure(spec._replace(defaults=None, kwonlydefaults=None))
    return proto.FunctionSpec(
        fullargspec=encoded, input_signature=encode_structure(input_signature)
    )

"""A GraphDef's function library. A function is instantiated when named, and built when used."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from jtf import proto
from jtf.core import registry
from jtf.core.dtypes import DType
from jtf.core.errors import NotFoundError, OpError, ResourceExhaustedError, UnimplementedError
from jtf.core.graph import ARGUMENT, CALL, Attrs, Body, Function, Node, Value, argument
from jtf.core.opdef import AttrDef, Effect, OpDef
from jtf.core.resources import ResourceStore
from jtf.core.shapes import UNKNOWN_SHAPE, TensorShape
from jtf.formats.attrs import decode_attr, decode_attrs
from jtf.formats.graphs.builder import READ_REF, Builder, output_args
from jtf.formats.graphs.gradients import (
    GRADIENT_FUNCTION,
    GRADIENT_NAME,
    GRADIENT_PORTS,
    SavedGradients,
    missing_gradient,
)
from jtf.formats.graphs.order import NodeTable, malformed, source_of, split_tensor_name
from jtf.formats.tensors import Allowance, decode_dtype
from jtf.formats.wire import reading

OUTPUT_NAMES = "_output_names"
"""On a node in a function whose op is not registered: how the file names each of its ports."""

MAX_LIST_LENGTH = 1 << 17
MAX_COUNTED_OUTPUTS = 1 << 20
"""Over all the nodes that, like Split, give the number of their outputs as an attribute."""

_LAST_PRODUCER_WITHOUT_SCALAR_PLACEHOLDERS = 21
_LASTING_EFFECTS = Effect.WRITE | Effect.IO | Effect.ASSERT
_LOOPS = frozenset({"While", "StatelessWhile"})
_KINDS: dict[str, Any] = {
    "int": int,
    "float": float | int,
    "bool": bool,
    "string": str,
    "type": DType,
    "shape": TensorShape,
    "tensor": np.ndarray,
    "func": Function,
}
_BOOKKEEPING = frozenset(
    {
        "_acd_function_control_output",
        "_class",
        "_cloned",
        "_collective_manager_ids",
        "_handle_dtypes",
        "_handle_shapes",
        "_has_manual_control_dependencies",
        "_lower_using_switch_merge",
        "_num_original_outputs",
        "_output_shapes",
        "_read_only_resource_inputs",
        "_stateful_parallelism",
        "_user_specified_name",
        # jtf's own, which a file has no business setting.
        GRADIENT_FUNCTION,
        GRADIENT_PORTS,
    }
)


class Library:
    """The functions of one GraphDef. With `whole`, their nodes keep all that the file says."""

    def __init__(self, graph_def: Any, store: ResourceStore | None, whole: bool = False) -> None:
        self.graph_def = graph_def
        self.store = store
        self.whole = whole
        self.definitions = {each.signature.name: each for each in graph_def.library.function}
        self._instances: dict[Hashable, LibraryFunction] = {}
        self.gradients: SavedGradients | None = None
        self.allowance = Allowance()
        self._counted_outputs = 0
        self._producer = graph_def.versions.producer

    def function(self, name: str, attrs: Attrs) -> "LibraryFunction":
        """The function with its placeholders filled from `attrs`."""
        if name not in self.definitions:
            raise NotFoundError.because(
                f"function '{name}' is not in the graph's library", "export the graph again"
            )
        definition = self.definitions[name]
        bindings = {a.name: self._binding(name, a, attrs) for a in definition.signature.attr}
        key = (name, *map(_hashable, bindings.values()))
        if key not in self._instances:
            self._instances[key] = LibraryFunction(self, definition, bindings)
        return self._instances[key]

    def _binding(self, function_name: str, attr: Any, attrs: Attrs) -> Any:
        if attr.name in attrs:
            return attrs[attr.name]
        if attr.HasField("default_value"):
            return decode_attr(attr.default_value, allowance=self.allowance)
        raise NotFoundError.because(
            f"function '{function_name}' needs the attribute '{attr.name}'",
            "set it where the function is referred to",
        )

    def op_and_attrs(self, node_def: Any, bindings: Attrs | None = None) -> tuple[str, Attrs]:
        """What a NodeDef means today, whichever version of TensorFlow wrote it."""
        op, stored = node_def.op, node_def.attr
        if op in (ARGUMENT, CALL, READ_REF):
            raise malformed(f"op {op} has no meaning in a file")
        names = sorted(stored if self.whole else set(stored) - _BOOKKEEPING)
        attrs = {name: self._decode(stored[name], bindings) for name in names}
        if op in self.definitions:
            function = self.function(op, attrs)
            private = {name: value for name, value in attrs.items() if name.startswith("_")}
            signature = {"Tin": function.input_dtypes, "Tout": function.output_dtypes}
            return CALL, {"f": function, **signature, **private}
        if op == "SymbolicGradient" and isinstance(attrs.get("f"), Function) and not self.whole:
            return self._symbolic_gradient(attrs, stored["f"].func)
        if GRADIENT_NAME in attrs and not self.whole and not op.endswith("PartitionedCall"):
            attrs[GRADIENT_FUNCTION] = missing_gradient(str(attrs[GRADIENT_NAME]))
        if self._has_no_scalar_shape(op) and attrs.get("shape", ()) == ():
            attrs["shape"] = UNKNOWN_SHAPE
        if registry.is_registered(op):
            _require_kinds(defined := registry.definition(op), attrs)
            if op in _LOOPS and not self.whole:
                _require_loop_fit(attrs)
            self._count_outputs(sum(attrs.get(arg.count_attr, 0) for arg in defined.outputs))
        return op, attrs

    def _count_outputs(self, count: int) -> None:
        if self._counted_outputs + count > MAX_COUNTED_OUTPUTS:
            raise ResourceExhaustedError.because(
                f"the graph's lists of outputs pass the limit of {MAX_COUNTED_OUTPUTS:,} tensors",
                "export the model with a loop in place of unstacking",
            )
        self._counted_outputs += count

    def _symbolic_gradient(self, attrs: Attrs, reference: Any) -> tuple[str, Attrs]:
        """The library may name a function's gradient, which then replaces the derived one."""
        named = {each.function_name: each.gradient_func for each in self.graph_def.library.gradient}
        if reference.name in named:
            return CALL, {**attrs, "f": self.function(named[reference.name], attrs["f"].bindings)}
        reached = [reference.name]
        for name in reached:
            called = {node.op for node in self.definitions[name].node_def} & self.definitions.keys()
            reached += sorted(called.difference(reached))
        if inner := named.keys() & reached:
            raise UnimplementedError.because(
                f"jtf cannot differentiate '{reference.name}', which calls '{min(inner)}', a "
                "function with a gradient of its own",
                "export the graph with tf.function in place of Defun",
            )
        return "SymbolicGradient", attrs

    def _decode(self, value: Any, bindings: Attrs | None) -> Any:
        try:
            return decode_attr(value, self.function, bindings, self.allowance)
        except OpError:
            if not self.whole:
                raise
            # A pass that only rearranges nodes can carry a value that jtf could not run.
            return value

    def _has_no_scalar_shape(self, op: str) -> bool:
        """Whether the op dates from when an empty `shape` meant an unknown one."""
        if self.whole:
            return False
        is_old = self._producer <= _LAST_PRODUCER_WITHOUT_SCALAR_PLACEHOLDERS
        return op == "Variable" or (op == "Placeholder" and is_old)


def _list_length(count: int) -> int:
    if not 0 <= count <= MAX_LIST_LENGTH:
        raise malformed(f"a list of {count} tensors is outside the limit of {MAX_LIST_LENGTH}")
    return count


def _require_kinds(defined: OpDef, attrs: Attrs) -> None:
    """Whether a value is one of those allowed is left until the node runs."""
    for name, value in attrs.items():
        if (attr := defined.attrs.get(name)) and not _is_of_kind(value, attr):
            kind = f"list({attr.kind})" if attr.is_list else attr.kind
            raise malformed(f"attribute '{name}' has the wrong kind of value: it takes {kind}")
    for arg in (*defined.inputs, *defined.outputs):
        _list_length(attrs.get(arg.count_attr, 0))


def _require_loop_fit(attrs: Attrs) -> None:
    """The passes pair a loop's inputs with its body's before anything else has checked them."""
    if {"T", "cond", "body"} <= attrs.keys():
        cond, body = attrs["cond"], attrs["body"]
        counts = {*map(len, (attrs["T"], cond.input_dtypes, body.input_dtypes, body.output_dtypes))}
        if len(counts) > 1:
            raise malformed("the loop and its functions have different numbers of variables")


def _is_of_kind(value: Any, attr: AttrDef) -> bool:
    kind = _KINDS[attr.kind]
    if not isinstance(value, tuple):
        is_undecoded = isinstance(value, proto.AttrValue)
        return is_undecoded or (isinstance(value, kind) and not attr.is_list)
    if attr.is_list:
        return all(isinstance(item, kind) for item in value)
    # Early versions of TensorFlow wrote an empty shape as a value with nothing set.
    return attr.kind == "shape" and not value


def _hashable(value: Any) -> Hashable:
    if isinstance(value, tuple):
        return tuple(map(_hashable, value))
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, tuple(value.flat)
    return value


class LibraryFunction(Function):
    """A FunctionDef with values for its attributes."""

    def __init__(self, library: Library, definition: Any, bindings: Attrs) -> None:
        self.library = library
        self.definition = definition
        self.bindings = bindings
        signature = definition.signature
        attrs = decode_attrs(definition.attr, allowance=library.allowance)
        super().__init__(signature.name, self._built, attrs)
        self.input_dtypes = tuple(t for arg in signature.input_arg for t in self.arg_dtypes(arg))
        self.output_dtypes = tuple(t for arg in signature.output_arg for t in self.arg_dtypes(arg))
        if not all(isinstance(each, DType) for each in self.input_dtypes + self.output_dtypes):
            raise malformed(f"function '{self.name}' is given something else in place of a type")

    def _built(self) -> Body:
        with reading(f"function '{self.name}'"):
            return _BodyBuilder(self).body()

    def arg_dtypes(self, arg: Any) -> tuple[DType, ...]:
        """The dtypes of the tensors in one ArgDef of the signature."""
        try:
            if arg.type_list_attr:
                return tuple(self.bindings[arg.type_list_attr])
            dtype = self.bindings[arg.type_attr] if arg.type_attr else decode_dtype(arg.type)
            return (dtype,) * _list_length(self.bindings[arg.number_attr] if arg.number_attr else 1)
        except (KeyError, TypeError):
            raise NotFoundError.because(
                f"function '{self.name}' has no attribute that gives the type of '{arg.name}'",
                "export the graph again",
            ) from None


def output_names(node: Node) -> list[str]:
    """For each output of a node, the name of the argument that it belongs to."""
    if node.op != CALL:
        return [arg.name for arg in output_args(node.op, node.attrs)]
    callee = node.attrs["f"]
    args = callee.definition.signature.output_arg
    return [arg.name for arg in args for _ in callee.arg_dtypes(arg)]


class _BodyBuilder(Builder):
    def __init__(self, function: LibraryFunction) -> None:
        super().__init__(NodeTable(function.definition.node_def), function.library.store)
        self.function = function
        self.origin = f"in function '{function.name}'"
        self.scope = f"{function.name}/"
        self._outputs: dict[str, dict[str, list[Value]]] = {}
        self.arguments: Mapping[str, list[Value]] = {
            arg.name: [argument(arg.name, dtype) for dtype in function.arg_dtypes(arg)]
            for arg in function.definition.signature.input_arg
        }

    def body(self) -> Body:
        definition = self.function.definition
        results = [self._result_edge(arg.name) for arg in definition.signature.output_arg]
        kept = [f"^{name}" for name in sorted(definition.control_ret.values())]
        kept += [f"^{node.name}" for node in self.table.node_defs if self._always_runs(node.op)]
        self.build([*self._gradient_captures(), *results, *kept])
        return Body(
            inputs=[value for values in self.arguments.values() for value in values],
            outputs=[self.read(value) for edge in results for value in self.values(edge)],
            targets=self.controls(kept),
        )

    def _saved_gradient(self, node_def: Any) -> tuple[str, dict[int, tuple[str, int]]] | None:
        """The node's gradient function, and the node and port of each tensor that it captures."""
        gradients = self.function.library.gradients
        if not gradients or not (name := gradients.function_name(node_def)):
            return None
        captures = gradients.captured_tensors(name)
        if any(each.concrete_function != self.function.name for each in captures.values()):
            return None
        return name, {number: split_tensor_name(each.name) for number, each in captures.items()}

    def _gradient_captures(self) -> list[str]:
        """Nothing else may need these nodes. They precede their gradient's node in the file."""
        found = filter(None, map(self._saved_gradient, self.table.node_defs))
        names = [name for _, captures in found for name, _ in captures.values()]
        return [f"^{name}" for name in names if name in self.table]

    def finished(self, node: Node, node_def: Any) -> Node:
        library = self.function.library
        if not library.gradients or not (saved := self._saved_gradient(node_def)):
            return node
        known = {
            name: self.nodes[name].outputs for name, _ in saved[1].values() if name in self.nodes
        }
        known |= {**self.arguments, node.name: list(node.inputs)}
        if any(port >= len(known.get(name, ())) for name, port in saved[1].values()):
            return node
        captures = {number: known[name][port] for number, (name, port) in saved[1].items()}
        return library.gradients.attached(node, library.function(saved[0], {}), captures)

    def _result_edge(self, name: str) -> str:
        if name not in self.function.definition.ret:
            raise malformed(f"function '{self.function.name}' does not say what '{name}' is")
        return self.function.definition.ret[name]

    def _always_runs(self, op: str) -> bool:
        library = self.function.library
        if library.whole:
            return True
        if op in library.definitions:
            return library.definitions[op].signature.is_stateful
        effects = registry.definition(op).effects if registry.is_registered(op) else Effect.NONE
        return bool(effects & _LASTING_EFFECTS)

    def is_supplied(self, edge: str) -> bool:
        return source_of(edge) in self.arguments

    def op_and_attrs(self, node_def: Any) -> tuple[str, Attrs]:
        op, attrs = self.function.library.op_and_attrs(node_def, self.function.bindings)
        return op, attrs if registry.is_registered(op) else {**attrs, OUTPUT_NAMES: []}

    def values(self, edge: str) -> Sequence[Value]:
        name, _, rest = edge.partition(":")
        if name in self.arguments:
            return self._select(self.arguments[name], rest, edge)
        node = self.nodes[name]
        if not registry.is_registered(node.op):
            known = node.attrs[OUTPUT_NAMES]
            if rest not in known:
                known.append(rest)
            return [Value(node, known.index(rest))]
        arg_name, _, index = rest.partition(":")
        if name not in self._outputs:
            self._outputs[name] = {}
            for value, each in zip(node.outputs, output_names(node)):
                self._outputs[name].setdefault(each, []).append(value)
        return self._select(self._outputs[name].get(arg_name, []), index, edge)

    def _select(self, values: list[Value], index: str, edge: str) -> list[Value]:
        """One of an argument's tensors, or with no index all of them."""
        if not index:
            return values
        if not index.isdecimal() or int(index) >= len(values):
            raise malformed(f"'{edge}' is not a tensor {self.origin}")
        return [values[int(index)]]

"""Recording ops as a graph in the IR, in place of running them."""

import functools
import operator
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from jtf.compile import support
from jtf.compile.inference import Fact, infer
from jtf.core import dtypes as dt
from jtf.core import registry
from jtf.core.dtypes import DType
from jtf.core.emit import Applied
from jtf.core.errors import InvalidArgumentError, OperatorNotAllowedInGraphError
from jtf.core.graph import Attrs, Body, Function, Node, Value, argument
from jtf.core.opdef import Effect
from jtf.core.resources import ResourceStore, VariableCell
from jtf.core.shapes import TensorShape
from jtf.formats.graphs.exporter import export_graph
from jtf.formats.tensors import encode_shape
from jtf.ops.python import Captured
from jtf.runtime import dispatch
from jtf.runtime.state import changed, state
from jtf.runtime.tensor import EagerTensor, Tensor

# Keys of a traced Function's `derived`.
CAPTURED = "captured tensors"
"""For each Const node that stands for an eager tensor, that tensor: a tape may be watching it."""
SHAPES = "traced shapes"
"""The shapes that were set on values, and those of the outputs."""

LASTING_EFFECTS = Effect.WRITE | Effect.IO | Effect.ASSERT

original_lines: dict[tuple[str, int], tuple[str, int]] = {}
"""Where each line that AutoGraph generated came from."""

PACKAGE = str(Path(__file__).parents[1] / "_")[:-1]


def is_differentiable(dtype: DType) -> bool:
    return dtype.is_floating or dtype.is_complex or not dtype.is_numpy_compatible


def effects_of(nodes: Iterable[Node]) -> Effect:
    """All that the nodes do, in the functions that they run too."""
    return functools.reduce(operator.or_, map(support.effects_of, nodes), Effect.NONE)


class SymbolicTensor(Tensor):
    """An output of a node in a graph that is being traced."""

    __slots__ = ("fact", "graph", "value")

    def __init__(self, graph: "Graph", value: Value, fact: Fact) -> None:
        self.graph, self.value, self.fact, self.dtype = graph, value, fact, value.dtype

    @property
    def shape(self) -> TensorShape:
        return self.fact.shape

    @property
    def name(self) -> str:
        return self.value.name

    @property
    def device(self) -> str:
        return self.value.node.device

    def known_value(self) -> Any:
        value = self.fact.value
        return np.asarray(value) if isinstance(value, np.generic) else value

    def set_shape(self, shape: Any) -> None:
        if (merged := self.shape.merge_with(shape)) != self.shape:
            self.fact = self.fact._replace(shape=merged)
            self.graph.shapes[self.value] = merged

    def _refuse(self, action: str) -> NoReturn:
        raise OperatorNotAllowedInGraphError(
            f"{action} is not allowed: '{self.name}' is being traced, and has no value yet. Use "
            "tf.cond or tf.while_loop, or a tf.function whose source AutoGraph can read."
        )

    def __bool__(self) -> bool:
        self._refuse("Using a symbolic tf.Tensor as a Python bool")

    def __iter__(self) -> Iterator[Any]:
        if not self.shape.rank or self.shape[0] is None:
            self._refuse(f"Iterating over a symbolic tf.Tensor of shape {self.shape}")
        return (self[index] for index in range(self.shape[0]))

    def __len__(self) -> int:
        raise TypeError(f"len is not defined for the symbolic Tensor {self.name}: use shape[0].")

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        raise NotImplementedError(f"Cannot convert a symbolic tf.Tensor ({self.name}) to NumPy.")

    def _summary(self) -> list[str]:
        return [f"shape={self.shape}", f"dtype={self.dtype.name}"]

    def __str__(self) -> str:
        return f'Tensor("{self.name}", {", ".join(self._summary()[not self.shape :])})'

    def __repr__(self) -> str:
        return f"<tf.Tensor '{self.name}' {' '.join(self._summary())}>"


class Graph:
    """A function under construction.

    Tensors of the graphs around it become extra inputs, listed in `captures`. So do eager tensors
    that could carry a gradient, if this is a branch or loop body; in a function they are constants.
    """

    tensor_class = SymbolicTensor

    def __init__(self, name: str, *, is_inline: bool = False) -> None:
        self.name = name
        self.outer: Graph | None = state.graph
        self.session_graph: Any = self.outer and self.outer.session_graph
        """The `tf.Graph` that this is, or is inside."""
        self.is_inline = is_inline
        self.inputs: list[SymbolicTensor] = []
        self.captures: list[Any] = []
        self.applied: dict[Node, Applied] = {}
        """Every node in program order, with its inputs as they were before being captured."""
        self.controls: tuple[Node, ...] = ()
        self.shapes: dict[Value, TensorShape] = {}
        self.created_variables: list[Any] = []
        self._stand_ins: dict[int, tuple[Any, SymbolicTensor]] = {}
        self._captured: dict[Node, EagerTensor] = {}
        self._names: dict[str, int] = {}

    def as_default(self) -> AbstractContextManager[None]:
        """Sends this thread's ops here. Tapes outside see only the op that runs the function."""
        return changed(graph=self, tapes=(), name_scope=state.name_scope * self.is_inline)

    def lineage(self) -> Iterator["Graph"]:
        """This graph and those around it, from the inside out."""
        graph: Graph | None = self
        while graph is not None:
            yield graph
            graph = graph.outer

    def unique_name(self, name: str) -> str:
        unique = name
        while unique.lower() in self._names:
            self._names[name.lower()] += 1
            unique = f"{name}_{self._names[name.lower()]}"
        self._names[unique.lower()] = 0
        return unique

    def store_for(self, attrs: Attrs) -> ResourceStore:
        return dispatch.store_for(attrs)

    def latest_operation(self) -> Any:
        """What an op without outputs returns. In a function it runs unasked, so that is None."""

    def control_nodes(self, inputs: Iterable[Any]) -> list[Node]:
        return [x.value.node for x in inputs if isinstance(x, SymbolicTensor) and x.graph is self]

    def nodes_run_with(self, tensors: Iterable[Any]) -> list[Node]:
        """The nodes that may run whenever these tensors are computed, in program order."""
        return list(self.applied)

    def as_graph_def(self, from_version: Any = None, add_shapes: bool = False) -> Any:
        arguments = [*self.inputs, *map(self.capture, self.captures)]
        inputs = [tensor.value for tensor in arguments]
        graph_def = export_graph(Function(self.name, Body(inputs, (), list(self.applied))))
        if add_shapes:
            outputs = {node.name: applied.outputs for node, applied in self.applied.items()}
            outputs |= {tensor.value.node.name: [tensor] for tensor in arguments}
            for node in graph_def.node:
                shapes = [encode_shape(tensor.shape) for tensor in outputs.get(node.name, ())]
                node.attr["_output_shapes"].list.shape.extend(shapes)
        return graph_def

    def _argument(self, name: str, dtype: DType, fact: Fact) -> SymbolicTensor:
        return SymbolicTensor(self, argument(self.unique_name(name), dtype), fact)

    def placeholder(self, dtype: DType, shape: Any, name: str = "placeholder") -> SymbolicTensor:
        """Adds an input."""
        self.inputs.append(self._argument(name, dtype, Fact(TensorShape(shape))))
        return self.inputs[-1]

    def constant(self, tensor: EagerTensor, name: str = "Const") -> SymbolicTensor:
        value = np.asarray(tensor.array)
        node = self._node("Const", [], {"value": value, "dtype": tensor.dtype}, name, None)
        return self._outputs(node, [], [Fact(tensor.shape, value)])[0]

    def add(
        self, op: str, inputs: Sequence[Any], attrs: Attrs, name: str, own: Any = None
    ) -> list[Any]:
        """Adds a node, and returns its outputs."""
        tensors = [self.capture(tensor) for tensor in inputs]
        node = self._node(op, tensors, attrs, name, own)
        try:
            registry.definition(op).verify(node)
        except InvalidArgumentError as error:
            kind = TypeError if _has_bad_dtype(node) else ValueError
            raise kind(f"{error.cause}, for {_described(node, tensors)}") from None
        try:
            facts = _stated_facts(node) or infer(node, [tensor.fact for tensor in tensors])
        except InvalidArgumentError as error:
            raise ValueError(f"{error.cause}, for {_described(node, tensors)}") from None
        return self._outputs(node, inputs, facts)

    def _node(self, op: str, tensors: Sequence[Any], attrs: Attrs, name: str, own: Any) -> Node:
        # A name that ends in a slash is a scope, which is unique already.
        name = name[:-1] if name.endswith("/") else self.unique_name(state.name_scope + name)
        store = self.store_for(attrs) if own is None else None
        fields = {"controls": self.controls, "device": state.device, "origin": _origin()}
        values = [tensor.value for tensor in tensors]
        return registry.make_node(op, values, attrs, name, store, own=own, **fields)

    def _outputs(self, node: Node, inputs: Sequence[Any], facts: Sequence[Fact]) -> list[Any]:
        outputs = [self.tensor_class(self, *pair) for pair in zip(node.outputs, facts)]
        self.applied[node] = Applied(node.op, inputs, outputs, node.attrs, ())
        return outputs

    def capture(self, tensor: Any) -> SymbolicTensor:
        """This graph's stand-in for a tensor from anywhere that it can see."""
        if isinstance(tensor, SymbolicTensor) and tensor.graph is self:
            return tensor
        if id(tensor) not in self._stand_ins:
            with changed(name_scope=""):
                self._stand_ins[id(tensor)] = tensor, self._stand_in(tensor)
        return self._stand_ins[id(tensor)][1]

    def _stand_in(self, tensor: Any) -> SymbolicTensor:
        is_eager, is_copied = isinstance(tensor, EagerTensor), self.copies(tensor)
        value = tensor.known_value() if is_copied or not tensor.dtype.is_numpy_compatible else None
        if not is_eager and tensor.graph not in self.lineage():
            raise dispatch.out_of_scope(tensor)
        if value is not None and tensor.dtype is dt.resource:
            return self._handle(value)
        if value is not None and is_copied:
            return self.constant(EagerTensor(value, tensor.dtype))
        if not is_eager or self.is_inline:
            self.captures.append(tensor)
            fact = Fact(tensor.shape) if is_eager else tensor.fact
            return self._argument("capture", tensor.dtype, fact)
        if tensor.dtype is dt.variant:
            node = self._node("_Captured", [], {"dtype": dt.variant}, "capture", Captured(value))
            return self._outputs(node, [], [Fact(tensor.shape)])[0]
        stand_in = self.constant(tensor, "capture")
        self._captured[stand_in.value.node] = tensor
        return stand_in

    def copies(self, tensor: Tensor) -> bool:
        """Whether a tensor from outside, whose value is known, becomes a constant here."""
        return not is_differentiable(tensor.dtype)

    def _handle(self, resource: Any) -> SymbolicTensor:
        own, name = resource, "resource"
        if isinstance(resource, VariableCell):
            attrs: Attrs = {"dtype": resource.dtype, "shape": resource.declared_shape}
            if self.session_graph and resource in dispatch.handle_makers:
                attrs = dispatch.handle_makers[resource][1]
            op, name = "VarHandleOp", resource.name.partition(":")[0] or name
        elif resource in dispatch.handle_makers:
            op, attrs = dispatch.handle_makers[resource]
        else:
            op, attrs, own = "_Captured", {"dtype": dt.resource}, Captured(resource)
        node = self._node(op, [], attrs, name, own)
        return self._outputs(node, [], [Fact(TensorShape([]), resource)])[0]

    def share_captures(self, others: Sequence["Graph"]) -> None:
        """Gives these graphs the same captures in the same order, as one op's functions need."""
        graphs = [self, *others]
        shared = list({id(t): t for graph in graphs for t in graph.captures}.values())
        for graph in graphs:
            for tensor in shared:
                graph.capture(tensor)
            graph.captures = list(shared)

    def finish(self, outputs: Sequence[Any], attrs: Attrs | None = None) -> Function:
        """The function from `inputs` and then `captures` to these outputs."""
        results = [self.capture(tensor) for tensor in outputs]
        inputs = [*self.inputs, *map(self.capture, self.captures)]
        targets = [node for node in self.applied if effects_of([node]) & LASTING_EFFECTS]
        body = Body([t.value for t in inputs], [t.value for t in results], targets)
        function = Function(self.name, body, attrs)
        function.derived[CAPTURED] = self._captured
        function.derived[SHAPES] = self.shapes | {t.value: t.shape for t in results}
        return function


def _stated_facts(node: Node) -> list[Fact]:
    """The output shapes of a node that runs functions, where tracing has found them already."""
    shapes: Sequence[TensorShape] = ()
    if node.op.endswith(("If", "Case", "While")) and dt.resource not in node.dtypes:
        shapes = node.attrs["output_shapes"]
    elif node.op.endswith("PartitionedCall") and SHAPES in (function := node.attrs["f"]).derived:
        shapes = [function.derived[SHAPES][value] for value in function.outputs]
    return [Fact(shape) for shape in shapes]


def _has_bad_dtype(node: Node) -> bool:
    return any(
        attr.kind == "type"
        and not attr.is_list
        and node.attrs[name] not in (attr.allowed or dt.EVERY_DTYPE)
        for name, attr in registry.definition(node.op).attrs.items()
    )


def _described(node: Node, inputs: Sequence[Tensor]) -> str:
    types = ", ".join(f"{tensor.dtype.name}{tensor.shape}" for tensor in inputs)
    return f"node '{node.name}' (op {node.op}) with the inputs [{types}]"


def _origin() -> str:
    frame: Any = sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith(PACKAGE):
        frame = frame.f_back
    place = frame.f_code.co_filename, frame.f_lineno
    file, line = original_lines.get(place, place)
    return f"created at {Path(file).name}:{line}"

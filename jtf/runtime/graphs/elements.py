"""The tensors and operations of a graph, and the session in which they run by default."""

import sys
import threading
from typing import Any

import numpy as np

from jtf.core.dtypes import DType
from jtf.core.graph import Body, Function, Node, Value
from jtf.core.shapes import TensorShape
from jtf.formats.graphs.builder import READ_REF
from jtf.formats.graphs.exporter import export_graph
from jtf.formats.tensors import encode_shape, encode_tensor
from jtf.runtime.tracing import PACKAGE, SymbolicTensor


class _Sessions(threading.local):
    def __init__(self) -> None:
        self.stack: list[Any] = []


sessions = _Sessions()


def get_default_session() -> Any:
    return sessions.stack[-1] if sessions.stack else None


def session_or_default(session: Any) -> Any:
    if (session := session or get_default_session()) is None:
        raise ValueError("No default session is registered. Use `with sess.as_default()`.")
    return session


class GraphTensor(SymbolicTensor):
    """An output of an operation. One that was imported works out its shape when first asked."""

    __slots__ = ()
    graph: Any

    @classmethod
    def imported(cls, graph: Any, value: Value, dtype: DType) -> "GraphTensor":
        tensor = cls.__new__(cls)
        tensor.graph, tensor.value, tensor.dtype = graph, value, dtype
        graph.uninferred.add(value.node)
        return tensor

    def __getattr__(self, name: str) -> Any:
        if name != "fact":
            raise AttributeError(f"A tensor of a graph has no attribute {name!r}")
        self.graph.infer_up_to(self.value.node)
        return object.__getattribute__(self, name)

    @property
    def op(self) -> "Operation":
        return self.graph.operation_of(self.value.node)

    @property
    def value_index(self) -> int:
        return self.value.port

    def consumers(self) -> list["Operation"]:
        operations = self.graph.get_operations()
        return [op for op in operations if any(tensor is self for tensor in op.inputs)]

    def known_value(self) -> Any:
        """Whoever asks may build on the answer, after which a feed could not change it."""
        if (value := super().known_value()) is not None and self.dtype.is_numpy_compatible:
            self.graph.prevent_feeding(self)
        return value

    def eval(self, feed_dict: Any = None, session: Any = None) -> Any:
        return session_or_default(session).run(self, feed_dict)

    def __hash__(self) -> int:
        return id(self)

    def __eq__(self, other: object) -> Any:
        return super().__eq__(other) if _called_by_jtf() else self is other

    def __ne__(self, other: object) -> Any:
        return super().__ne__(other) if _called_by_jtf() else self is not other


def _called_by_jtf() -> bool:
    """To TF1 code `==` means identity, but jtf's own wrappers and gradients mean the op Equal."""
    return sys._getframe(2).f_code.co_filename.startswith(PACKAGE)


class Operation:
    """A node of a graph."""

    def __init__(self, graph: Any, node: Node) -> None:
        self.graph, self.node = graph, node
        self.name, self.type, self.device = node.name, node.op, node.device
        self.outputs: list[GraphTensor] = []

    @property
    def inputs(self) -> tuple[GraphTensor, ...]:
        operation_of = self.graph.operation_of
        return tuple(operation_of(node).outputs[port] for node, port in _sources(self.node))

    @property
    def control_inputs(self) -> list["Operation"]:
        return [*map(self.graph.operation_of, self.node.controls)]

    @property
    def node_def(self) -> Any:
        sources = (op.node for op in map(self.graph.operation_of, self.node.predecessors))
        stand_ins = {node: Node(node.name, "NoOp", (), {}, ()) for node in sources}
        alone = self.node.replace(
            inputs=tuple(Value(stand_ins[node], port) for node, port in _sources(self.node)),
            controls=tuple(stand_ins[op.node] for op in self.control_inputs),
        )
        return export_graph(Function(self.name, Body((), (), [alone]))).node[-1]

    def values(self) -> tuple[GraphTensor, ...]:
        return tuple(self.outputs)

    def get_attr(self, name: str) -> Any:
        if name not in self.node.attrs:
            raise ValueError(f"Operation '{self.name}' has no attr named '{name}'.")
        return _public_attr(self.node.attrs[name])

    def run(self, feed_dict: Any = None, session: Any = None) -> None:
        session_or_default(session).run(self, feed_dict)

    def __repr__(self) -> str:
        return f"<tf.Operation '{self.name}' type={self.type}>"


def _sources(node: Node) -> list[Value]:
    return [value.node.inputs[0] if value.node.op == READ_REF else value for value in node.inputs]


def _public_attr(value: Any) -> Any:
    if isinstance(value, tuple):
        return [*map(_public_attr, value)]
    if isinstance(value, np.ndarray):
        return encode_tensor(value)
    if isinstance(value, TensorShape):
        return encode_shape(value)
    return value.encode(errors="surrogateescape") if isinstance(value, str) else value

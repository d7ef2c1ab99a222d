"""`tf.Graph`, and the default graph."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from jtf.compile.inference import Fact, infer
from jtf.core import dtypes as dt
from jtf.core import registry
from jtf.core.emit import Applied
from jtf.core.errors import InvalidArgumentError
from jtf.core.graph import Attrs, Node, Value, ancestors
from jtf.core.opdef import Effect
from jtf.core.resources import ResourceStore, VariableCell
from jtf.core.shapes import UNKNOWN_SHAPE
from jtf.formats.graphs.builder import READ_REF, output_args, value_dtype
from jtf.runtime import dispatch, tracing
from jtf.runtime.graphs.elements import GraphTensor, Operation
from jtf.runtime.state import changed, lasting_graph, state


class GraphKeys:
    GLOBAL_VARIABLES = VARIABLES = "variables"
    LOCAL_VARIABLES = "local_variables"
    TRAINABLE_VARIABLES = "trainable_variables"
    MODEL_VARIABLES = "model_variables"
    MOVING_AVERAGE_VARIABLES = "moving_average_variables"
    METRIC_VARIABLES = "metric_variables"
    GLOBAL_STEP = "global_step"
    TABLE_INITIALIZERS = "table_initializer"
    ASSET_FILEPATHS = "asset_filepaths"
    REGULARIZATION_LOSSES = "regularization_losses"
    LOSSES = "losses"
    SUMMARIES = "summaries"
    TRAIN_OP = "train_op"
    UPDATE_OPS = "update_ops"


_FILLS_TABLE = ("LookupTableImport", "InitializeTable")


class Graph(tracing.Graph):
    """Operations by name. Their variables and tables stand for those that each session has."""

    tensor_class = GraphTensor

    def __init__(self) -> None:
        super().__init__("graph")
        self.outer, self.session_graph = None, self
        self.finalized = False
        self.store = ResourceStore()
        self.tensors: dict[Value, GraphTensor] = {}
        self.uninferred: set[Node] = set()
        self.unfeedable: set[Node] = set()
        self.scopes: Any = None
        """What `variable_scope` and `get_variable` keep."""
        self._operations: dict[str, Operation] = {}
        self._by_node: dict[Node, Operation] = {}
        self._collections: dict[Any, list[Any]] = {}

    @contextmanager
    def as_default(self) -> Iterator["Graph"]:  # type: ignore[override]
        if state.graph is self:
            yield self
            return
        with changed(graph=self, tapes=(), name_scope="", device=""):
            yield self

    def store_for(self, attrs: Attrs) -> ResourceStore:
        return self.store

    def add(
        self, op: str, inputs: Sequence[Any], attrs: Attrs, name: str, own: Any = None
    ) -> list[Any]:
        if registry.definition(op).effects & Effect.WRITE and any(map(_is_eager_variable, inputs)):
            raise RuntimeError("A graph cannot change a variable that was made outside it.")
        outputs = super().add(op, inputs, attrs, name, own)
        if own is None and outputs and outputs[0].dtype is dt.resource:
            made = outputs[0].value.node.own
            self.store.resources[id(made)] = made  # Each session has its own, named or not.
        if op == "PlaceholderWithDefault":  # A feed need not be like the default.
            outputs[0].fact = Fact(attrs["shape"])
        if op.startswith(_FILLS_TABLE) and self.capture(inputs[0]).value.node.op.startswith(
            "HashTable"
        ):
            self.add_to_collection(GraphKeys.TABLE_INITIALIZERS, self.latest_operation())
        return outputs if op == READ_REF or not outputs else list(outputs[0].op.outputs)

    def _outputs(self, node: Node, inputs: Sequence[Any], facts: Sequence[Fact]) -> list[Any]:
        outputs = super()._outputs(node, inputs, facts)
        self._enrol(node, outputs)
        return outputs

    def adopt(self, nodes: Sequence[Node], dtypes_of: Callable[[Node], Sequence[dt.DType]]) -> None:
        """Adds nodes that were built elsewhere, in program order. Their names must be free."""
        made = {
            node: [
                GraphTensor.imported(self, Value(node, port), dtype)
                for port, dtype in enumerate(dtypes_of(node))
            ]
            for node in nodes
        }
        self.tensors |= {tensor.value: tensor for outputs in made.values() for tensor in outputs}
        for node, outputs in made.items():
            inputs = [self.tensors[value] for value in node.inputs]
            self.applied[node] = Applied(node.op, inputs, outputs, node.attrs, ())
        for node, outputs in made.items():
            self._enrol(node, outputs)

    def free_name(self, wish: str) -> str:
        """Unlike `unique_name`, keeps a name that differs from another only in case."""
        name = self.unique_name(wish) if wish in self._operations else wish
        self._names.setdefault(name.lower(), 0)
        return name

    def _enrol(self, node: Node, outputs: list[Any]) -> None:
        if self.finalized:
            raise RuntimeError("Graph is finalized and cannot be modified.")
        self.tensors |= {tensor.value: tensor for tensor in outputs}
        if node.op == READ_REF:
            self._by_node[node] = self._by_node[node.inputs[0].node]
            return
        operation = self._by_node[node] = self._operations[node.name] = Operation(self, node)
        operation.outputs = list(outputs)
        if node.own is not None and node.dtypes == (dt.resource,):
            op = "VarHandleOp" if node.op.startswith("Variable") else node.op
            named = {"shared_name": node.attrs.get("shared_name") or node.name}
            dispatch.handle_makers.setdefault(node.own, (op, {**node.attrs, **named}))
        if dt.resource in node.dtypes:
            for port, arg in enumerate(output_args(node.op, node.attrs)):
                if arg.is_ref:
                    operation.outputs[port] = self._reader(outputs[port], arg)

    def _reader(self, reference: GraphTensor, arg: Any) -> GraphTensor:
        """What stands for a reference: its value, with the `handle` by which ops change it."""
        source = reference.value.node
        attrs = {"dtype": value_dtype(arg, source.attrs)}
        node = registry.make_node(READ_REF, [reference.value], attrs, source.name)
        self.adopt([node], lambda node: node.dtypes)
        reader: Any = self.tensors[Value(node, 0)]
        reader.handle = reference
        return reader

    def infer_up_to(self, last: Node) -> None:
        """Works out what is known of imported tensors, as far as this node needs."""
        for node in ancestors([last]):
            if node in self.uninferred:
                self.uninferred.remove(node)
                _, inputs, outputs, *_ = self.applied[node]
                facts = [Fact(UNKNOWN_SHAPE)] * len(outputs)
                if node.op == "PlaceholderWithDefault":
                    facts = [Fact(node.attrs["shape"])]
                elif all(v.node.dtypes and v.node.serial < node.serial for v in node.inputs):
                    facts = _inferred(node, inputs) or facts
                for tensor, fact in zip(outputs, facts):
                    tensor.fact = fact

    def prevent_feeding(self, tensor: GraphTensor) -> None:
        """The tensor's value was taken as fixed, so those that it was worked out from are too."""
        pending = [tensor]
        while pending:
            if (node := pending.pop().value.node) not in self.unfeedable:
                self.unfeedable.add(node)
                sources = map(self.tensors.__getitem__, node.inputs)
                pending += [source for source in sources if source.fact.value is not None]

    def is_feedable(self, tensor: GraphTensor) -> bool:
        return tensor.value.node not in self.unfeedable

    def nodes_run_with(self, tensors: Iterable[Any]) -> list[Node]:
        return ancestors(self.capture(tensor).value.node for tensor in tensors)

    def control_nodes(self, inputs: Iterable[Any]) -> list[Node]:
        elements = [self.as_graph_element(each) for each in inputs]
        return [each.node if isinstance(each, Operation) else each.value.node for each in elements]

    def latest_operation(self) -> Operation:
        return self._by_node[next(reversed(self.applied))]

    def operation_of(self, node: Node) -> Operation:
        return self._by_node[node]

    def get_operations(self) -> list[Operation]:
        return list(self._operations.values())

    def get_operation_by_name(self, name: str) -> Operation:
        if ":" in name:
            raise ValueError(f"The name {name!r} refers to a Tensor, not an Operation.")
        if name not in self._operations:
            raise KeyError(f"The name {name!r} refers to an Operation not in the graph.")
        return self._operations[name]

    def get_tensor_by_name(self, name: str) -> GraphTensor:
        operation, _, port = name.partition(":")
        if not port.isdecimal():
            raise ValueError(f"The name {name!r} is not that of a Tensor, such as 'op:0'.")
        outputs = self._operations[operation].outputs if operation in self._operations else []
        if int(port) >= len(outputs):
            raise KeyError(f"The name {name!r} refers to a Tensor which does not exist.")
        return outputs[int(port)]

    def as_graph_element(self, obj: Any) -> Any:
        """The tensor or operation that a name or a variable stands for."""
        if isinstance(obj, str | bytes):
            name = obj if isinstance(obj, str) else obj.decode()
            return (self.get_tensor_by_name if ":" in name else self.get_operation_by_name)(name)
        element = getattr(obj, "snapshot", obj)
        if not isinstance(element, GraphTensor | Operation):
            raise TypeError(f"Can not convert a {type(obj).__name__} into a Tensor or Operation.")
        if element.graph is not self:
            raise ValueError(f"{element!r} is not an element of this graph.")
        return element

    def finalize(self) -> None:
        self.finalized = True

    def get_collection_ref(self, name: Any) -> list[Any]:
        return self._collections.setdefault(name, [])

    def get_collection(self, name: Any, scope: str | None = None) -> list[Any]:
        """With `scope`, a regular expression, only the items whose names start with a match."""
        items = self._collections.get(name, [])
        if scope is None:
            return list(items)
        return [item for item in items if hasattr(item, "name") and re.match(scope, item.name)]

    def add_to_collection(self, name: Any, value: Any) -> None:
        self.get_collection_ref(name).append(value)

    def add_to_collections(self, names: Any, value: Any) -> None:
        for name in [names] if isinstance(names, str) else dict.fromkeys(names):
            self.add_to_collection(name, value)

    def clear_collection(self, name: Any) -> None:
        self._collections.pop(name, None)

    def get_all_collection_keys(self) -> list[str]:
        return [name for name in self._collections if isinstance(name, str)]


def _is_eager_variable(tensor: Any) -> bool:
    return isinstance(getattr(tensor, "array", None), VariableCell)


def _inferred(node: Node, inputs: Sequence[GraphTensor]) -> list[Fact]:
    try:
        return infer(node, [tensor.fact for tensor in inputs])
    except InvalidArgumentError:  # The node says so itself, if it is ever run.
        return []


_global = [Graph()]


def get_default_graph() -> Graph:
    """While a function is traced, the graph that it is for."""
    return lasting_graph() or _global[0]


def set_eager(is_eager: bool) -> None:
    """Chooses, for every thread, whether ops run at once or join the default graph."""
    type(state).graph = None if is_eager else _global[0]


def reset_default_graph() -> None:
    if "graph" in vars(state):
        raise AssertionError("Do not use tf.reset_default_graph() to clear nested graphs.")
    _global[0] = Graph()
    set_eager(state.graph is None)

"""Variables whose values live in sessions."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self

from jtf import proto
from jtf.core.emit import raw
from jtf.core.graph import Node
from jtf.core.shapes import TensorShape
from jtf.formats.graphs.builder import READ_REF
from jtf.formats.graphs.order import source_of
from jtf.runtime import branches, dispatch
from jtf.runtime.arrays import to_array
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.graphs.elements import Operation, session_or_default
from jtf.runtime.graphs.graph import Graph, GraphKeys, get_default_graph
from jtf.runtime.state import changed, state
from jtf.runtime.variables import Variable


@contextmanager
def _unconditionally(graph: Graph) -> Iterator[None]:
    """A block outside any function, branch, loop or control dependency."""
    controls, graph.controls = graph.controls, ()
    try:
        with changed(graph=graph, tapes=()):
            yield
    finally:
        graph.controls = controls


def _as_operation(name: str, on_reference: str | None = None) -> Callable[..., Any]:
    """A method that changes the variable, and gives the new value so that a session can run it."""

    def update(self: "GraphVariable", value: Any, *args: Any, **kwargs: Any) -> Any:
        if state.graph is None:
            with self.graph.as_default():
                return update(self, value, *args, **kwargs)
        if on_reference and self.op.type != "VarHandleOp" and state.graph is self.graph:
            return getattr(raw, on_reference)(self, convert_to_tensor(value, self.dtype))
        label = kwargs.pop("name", None) if kwargs.get("read_value", True) else None
        result = getattr(Variable, name)(self, value, *args, **kwargs)
        if state.graph is not self.graph:
            return result
        operation = self.graph.latest_operation()
        return operation if result is None else self.read_after(operation.node, label)

    return update


class GraphVariable(Variable):
    """What `tf.Variable` makes while a graph is being built for sessions."""

    handle: Any
    initial_value: Any

    def __init__(
        self,
        initial_value: Any = None,
        trainable: bool | None = None,
        validate_shape: bool = True,
        caching_device: Any = None,
        name: str | None = None,
        variable_def: Any = None,
        dtype: Any = None,
        *args: Any,
        collections: Any = None,
        **kwargs: Any,
    ) -> None:
        self.graph = graph = get_default_graph()
        name = graph.unique_name(state.name_scope + (name or "Variable"))
        with _unconditionally(graph), changed(name_scope=f"{name}/Initializer/"):
            initial = initial_value() if callable(initial_value) else initial_value
            initial = None if initial is None else convert_to_tensor(initial, dtype)
            state.name_scope = ""
            if not validate_shape:
                kwargs["shape"] = kwargs.get("shape") or TensorShape(None)
            options = trainable, validate_shape, caching_device, name, variable_def, dtype
            super().__init__(initial, *options, *args, **kwargs)
        keys = [GraphKeys.GLOBAL_VARIABLES] if collections is None else list(collections)
        graph.add_to_collections(keys + [GraphKeys.TRAINABLE_VARIABLES] * self.trainable, self)

    def _initialise(self, initial: Any) -> None:
        name, graph = self.cell.name, self.graph
        graph.store.resources["", name] = self.cell
        attrs = {"dtype": self.dtype, "shape": self.shape, "shared_name": name}
        self.handle = raw.VarHandleOp(**attrs, name=f"{name}/")
        self.initial_value = graph.capture(initial)
        self.initializer = raw.AssignVariableOp(self.handle, initial, name=f"{name}/Assign")
        read = raw.ReadVariableOp(self.handle, self.dtype, name=f"{name}/Read/ReadVariableOp")
        self.snapshot = read
        graph.created_variables.append(self)
        # Other ops read the variable for themselves, and would not see a feed.
        graph.unfeedable.add(read.value.node)

    @classmethod
    def from_proto(cls, variable_def: Any, find: Callable[[str], Any]) -> Self:
        """`find` gives the tensor or operation that a name in the message means."""
        tensor = find(variable_def.variable_name)
        handle = getattr(tensor, "handle", tensor)
        self = cls.from_cell(handle.value.node.own, variable_def.trainable)
        self.graph, self.handle = tensor.graph, handle
        self.initializer = find(source_of(variable_def.initializer_name))
        self.initial_value = find(n) if (n := variable_def.initial_value_name) else None
        self.snapshot = find(variable_def.snapshot_name) if handle is tensor else tensor
        self.slice = variable_def.save_slice_info_def
        return self

    slice: Any = proto.SaveSliceInfoDef()
    """Which part of a larger variable this is, if it is one."""

    def to_proto(self) -> Any:
        return proto.VariableDef(
            variable_name=self.name,
            initial_value_name=getattr(self.initial_value, "name", ""),
            initializer_name=self.initializer.name,
            snapshot_name=self.snapshot.name,
            is_resource=self.op.type == "VarHandleOp",
            trainable=self.trainable,
            save_slice_info_def=self.slice if self.slice.full_name else None,
        )

    @property
    def op(self) -> Operation:
        return self.handle.op

    @property
    def name(self) -> str:
        return self.handle.name

    @property
    def device(self) -> str:
        return self.op.device

    def read_value(self) -> Any:
        if self.op.type != "VarHandleOp" and state.graph is self.graph:
            return dispatch.apply(READ_REF, [self.handle], {"dtype": self.dtype})[0]
        return super().read_value()

    value = read_value

    def read_after(self, node: Node, name: str | None = None) -> Any:
        controls, self.graph.controls = self.graph.controls, (*self.graph.controls, node)
        try:
            return raw.Identity(self.read_value(), name=name)
        finally:
            self.graph.controls = controls

    def __getitem__(self, key: Any) -> Any:
        part = super().__getitem__(key)
        write = part.assign

        def assign(value: Any, name: str | None = None) -> Any:
            write(value)
            return self.read_after(self.graph.latest_operation().node, name)

        part.assign = assign if state.graph is self.graph else write
        return part

    def initialized_value(self) -> Any:
        choices = [self.read_value, lambda: self.initial_value]
        return branches.choose("If", self.is_initialized(), choices, "cond")

    def eval(self, session: Any = None) -> Any:
        return self.snapshot.eval(session=session)

    def load(self, value: Any, session: Any = None) -> None:
        """Sets the value in a session, without adding to the graph."""
        array = to_array(value, self.dtype)[0]
        self.shape.assert_is_compatible_with(array.shape)
        session_or_default(session).resource_for(self.op.node).assign(array)

    assign = _as_operation("assign", "Assign")
    assign_add = _as_operation("assign_add", "AssignAdd")
    assign_sub = _as_operation("assign_sub", "AssignSub")

    def __hash__(self) -> int:
        return id(self)

    def __eq__(self, other: object) -> bool:
        return self is other

    def __ne__(self, other: object) -> bool:
        return self is not other

    def __repr__(self) -> str:
        return f"<tf.Variable '{self.name}' shape={self.shape} dtype={self.dtype.name}>"


for _name in vars(Variable):
    if _name.startswith("scatter_"):
        setattr(GraphVariable, _name, _as_operation(_name))

Variable.in_graph = GraphVariable

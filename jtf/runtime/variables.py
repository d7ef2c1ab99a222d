"""Variables: tensors whose values can be replaced."""

import enum
import itertools
import weakref
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np

from jtf.compile.program import program_for
from jtf.core import dtypes as dt
from jtf.core.emit import raw
from jtf.core.graph import ARGUMENT, Body, Function, ancestors
from jtf.core.resources import VariableCell
from jtf.core.shapes import TensorShape
from jtf.runtime.composite import CompositeTensor
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.indexed_slices import IndexedSlices
from jtf.runtime.operators import Operators
from jtf.runtime.placement import placers
from jtf.runtime.slicing import strided_slice_arguments
from jtf.runtime.state import changed, lasting_graph, state
from jtf.runtime.tensor import EagerTensor, TensorLike
from jtf.runtime.tracing import SymbolicTensor

_by_cell: weakref.WeakValueDictionary[int, "Variable"] = weakref.WeakValueDictionary()
_creations = itertools.count()


def variable_of(handle: Any) -> "Variable | None":
    """The Variable that a resource tensor stands for, if there is one."""
    return _by_cell.get(id(handle.known_value()))


class VariableSynchronization(enum.Enum):
    AUTO = 0
    NONE = 1
    ON_WRITE = 2
    ON_READ = 3


class VariableAggregation(enum.Enum):
    NONE = 0
    SUM = 1
    MEAN = 2
    ONLY_FIRST_REPLICA = 3


def _update(op: str) -> Any:
    def update(
        self: "Variable",
        delta: TensorLike,
        use_locking: bool | None = None,
        name: str | None = None,
        read_value: bool = True,
    ) -> Any:
        getattr(raw, op)(self.handle, convert_to_tensor(delta, self.dtype), name=name)
        return self if read_value else None

    return update


def _scatter(op: str) -> Any:
    def scatter(
        self: "Variable", sparse_delta: Any, use_locking: bool = False, name: str | None = None
    ) -> Any:
        if not isinstance(sparse_delta, IndexedSlices):
            raise TypeError(f"sparse_delta must be a tf.IndexedSlices, but is {sparse_delta!r}")
        return _scatter_nd(op)(self, sparse_delta.indices, sparse_delta.values, name)

    return scatter


def _scatter_nd(op: str) -> Any:
    def scatter(
        self: "Variable", indices: TensorLike, updates: TensorLike, name: str | None = None
    ) -> Any:
        getattr(raw, op)(self.handle, indices, convert_to_tensor(updates, self.dtype), name=name)
        return self

    return scatter


class Variable(Operators):
    """State that eager code and functions share. Its value lives in `cell`."""

    in_graph: ClassVar[Any]
    """The subclass that is made instead while a graph is being built for sessions."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        return super().__new__(cls.in_graph if cls is Variable and lasting_graph() else cls)

    def __init__(
        self,
        initial_value: Any = None,
        trainable: bool | None = None,
        validate_shape: bool = True,
        caching_device: Any = None,
        name: str | None = None,
        variable_def: Any = None,
        dtype: Any = None,
        import_scope: Any = None,
        constraint: Any = None,
        synchronization: VariableSynchronization = VariableSynchronization.AUTO,
        aggregation: VariableAggregation = VariableAggregation.NONE,
        shape: Any = None,
        experimental_enable_variable_lifting: bool = True,
    ) -> None:
        if variable_def is not None:
            raise ValueError("Creating a tf.Variable from a variable_def needs a TF1 graph.")
        if initial_value is None:
            raise ValueError("The `initial_value` argument to `tf.Variable` must be specified.")
        if constraint is not None and not callable(constraint):
            raise ValueError(f"Argument `constraint` must be None or callable, got {constraint!r}")
        with changed(tapes=()):
            made = initial_value() if callable(initial_value) else initial_value
            initial = convert_to_tensor(made, dtype)
        declared = initial.shape if shape is None else TensorShape(shape)
        if not declared.is_compatible_with(initial.shape):
            raise ValueError(
                f"The initial value's shape ({initial.shape}) is not compatible with the "
                f"`shape` argument ({declared})."
            )
        synchronization = VariableSynchronization(synchronization or 0)
        aggregation = VariableAggregation(aggregation or 0)
        if trainable is None:
            trainable = synchronization is not VariableSynchronization.ON_READ
        name = name or "Variable"
        name = name[:-1] if name.endswith("/") else state.name_scope + name
        cell = VariableCell(name, initial.dtype, declared)
        self._attach(placers[0].variable(cell) if placers else cell, trainable)
        self.constraint = constraint
        self.synchronization, self.aggregation = synchronization, aggregation
        self._initialise(initial)

    @classmethod
    def from_cell(cls, cell: VariableCell, trainable: bool = True) -> Self:
        """The Variable for storage that exists already, such as a loaded model's."""
        variable = object.__new__(cls)
        variable._attach(cell, trainable)
        return variable

    def _attach(self, cell: VariableCell, trainable: bool) -> None:
        self.cell, self.dtype, self.trainable = cell, cell.dtype, trainable
        self.handle = EagerTensor(cell, dt.resource)
        self.constraint = None
        self.synchronization = VariableSynchronization.AUTO
        self.aggregation = VariableAggregation.NONE
        self.creation_index = next(_creations)
        _by_cell[id(cell)] = self

    def _initialise(self, initial: Any) -> None:
        for graph in state.graph.lineage() if state.graph else ():
            graph.created_variables.append(self)
        if (value := _lifted(initial)) is not None:
            self.cell.assign(value)
        elif any(graph.is_inline for graph in state.graph.lineage()):
            raise ValueError(
                "A variable made in a branch or loop needs an initial value that does not depend "
                "on the function's arguments."
            )
        else:  # The trace that creates variables runs only once.
            raw.AssignVariableOp(self.handle, initial)

    @property
    def name(self) -> str:
        return f"{self.cell.name}:0"

    @property
    def shape(self) -> TensorShape:
        return self.cell.declared_shape

    @property
    def device(self) -> str:
        remote = getattr(self.cell, "device_name", None)
        return remote or EagerTensor(self.cell.value, self.dtype).device

    def set_shape(self, shape: Any) -> None:
        self.cell.declared_shape = self.shape.merge_with(shape)

    def read_value(self) -> Any:
        value = raw.ReadVariableOp(self.handle, dtype=self.dtype)
        if state.graph is not None:
            value.set_shape(self.shape)
        return value

    value = read_value

    def __tf_tensor__(self, dtype: Any = None, name: str | None = None) -> Any:
        return self.read_value()

    def _current(self) -> EagerTensor:
        if state.graph is not None:
            raise NotImplementedError("A variable has no NumPy value inside a traced function.")
        with changed(tapes=()):
            return self.read_value()

    def numpy(self) -> Any:
        return self._current().numpy()

    def is_initialized(self, name: str | None = None) -> Any:
        return raw.VarIsInitializedOp(self.handle, name=name)

    def assign(
        self,
        value: TensorLike,
        use_locking: bool | None = None,
        name: str | None = None,
        read_value: bool = True,
    ) -> Any:
        value = convert_to_tensor(value, self.dtype)
        if not self.shape.is_compatible_with(value.shape):
            raise ValueError(
                f"Cannot assign value to variable '{self.name}': Shape mismatch. The variable "
                f"shape {self.shape}, and the assigned value shape {value.shape} are incompatible."
            )
        validate = self.shape.is_fully_defined()
        raw.AssignVariableOp(self.handle, value, validate_shape=validate, name=name)
        return self if read_value else None

    assign_add = _update("AssignAddVariableOp")
    assign_sub = _update("AssignSubVariableOp")
    scatter_update = _scatter("ResourceScatterUpdate")
    scatter_add = _scatter("ResourceScatterAdd")
    scatter_sub = _scatter("ResourceScatterSub")
    scatter_mul = _scatter("ResourceScatterMul")
    scatter_div = _scatter("ResourceScatterDiv")
    scatter_min = _scatter("ResourceScatterMin")
    scatter_max = _scatter("ResourceScatterMax")
    scatter_nd_update = _scatter_nd("ResourceScatterNdUpdate")
    scatter_nd_add = _scatter_nd("ResourceScatterNdAdd")
    scatter_nd_sub = _scatter_nd("ResourceScatterNdSub")
    scatter_nd_min = _scatter_nd("ResourceScatterNdMin")
    scatter_nd_max = _scatter_nd("ResourceScatterNdMax")

    def sparse_read(self, indices: TensorLike, name: str | None = None) -> Any:
        if isinstance(indices, CompositeTensor):
            return raw.GatherV2(self, indices, 0, name=name)
        return raw.ResourceGather(self.handle, indices, dtype=self.dtype, name=name)

    def gather_nd(self, indices: TensorLike, name: str | None = None) -> Any:
        return raw.ResourceGatherNd(self.handle, indices, dtype=self.dtype, name=name)

    def __getitem__(self, key: Any) -> Any:
        """The slice as a tensor, whose `assign` method writes to that part of the variable."""

        def assign(value: TensorLike, name: str | None = None) -> "Variable":
            bounds, masks = strided_slice_arguments(key)
            value = convert_to_tensor(value, self.dtype)
            raw.ResourceStridedSliceAssign(self.handle, *bounds, value, **masks, name=name)
            return self

        part = self.read_value()[key]
        part.assign = assign
        return part

    def __iter__(self) -> Iterator[Any]:
        return iter(self.read_value())

    def __iadd__(self, other: Any) -> Any:
        raise RuntimeError(
            "Augmented assignment to a tf.Variable is not supported. Use `assign_add` or `assign` "
            "to change it, or `x = variable + value` to get a new tensor."
        )

    __isub__ = __imul__ = __itruediv__ = __ipow__ = __iadd__

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return self._current().__array__(dtype, copy)

    def __jax_array__(self) -> Any:
        return self._current().__jax_array__()

    def __bool__(self) -> bool:
        return bool(self.read_value())

    def __int__(self) -> int:
        return int(self.read_value())

    def __float__(self) -> float:
        return float(self.read_value())

    def __complex__(self) -> complex:
        return complex(self.read_value())

    def __index__(self) -> int:
        return self._current().__index__()

    def __copy__(self) -> "Variable":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        value = np.asarray(self.cell.value)
        cell = VariableCell(self.cell.name, self.dtype, self.shape, value)
        kept = {key: vars(self)[key] for key in ("constraint", "synchronization", "aggregation")}
        return type(self).from_cell, (cell, self.trainable), kept

    def __repr__(self) -> str:
        summary = f"tf.Variable '{self.name}' shape={self.shape} dtype={self.dtype.name}"
        if state.graph is not None or self.cell.value is None:
            return f"<{summary}>"
        return f"<{summary}, numpy={self._current().text(repr)}>"

    def _repr_html_(self) -> str | None:
        if state.graph is not None or self.cell.value is None:
            return None
        return self._current()._repr_html_(f"tf.Variable '{self.name}'")


def _lifted(initial: Any) -> Any:
    """The array that an initial value will have, unless that depends on a function's arguments."""
    if not isinstance(initial, SymbolicTensor):
        return initial.array
    if (known := initial.known_value()) is not None:
        return known
    if any(node.op == ARGUMENT for node in ancestors([initial.value.node])):
        return None
    return program_for(Function("initial_value", Body([], [initial.value])))([])[0]

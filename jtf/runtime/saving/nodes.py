"""The few nodes that saving adds to a model: those that make, fill, save and restore its state."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jtf.core import dtypes as dt
from jtf.core import registry
from jtf.core.graph import Function, Node, Value
from jtf.core.resources import VariableCell
from jtf.core.shapes import TensorShape
from jtf.ops.lookup.dense import DenseTable
from jtf.ops.lookup.tables import StaticTable, Table


def node(op: str, name: str, *inputs: Value, after: Sequence[Node] = (), **attrs: Any) -> Node:
    return registry.make_node(op, inputs, attrs, name, controls=tuple(after))


def value(op: str, name: str, *inputs: Value, after: Sequence[Node] = (), **attrs: Any) -> Value:
    return Value(node(op, name, *inputs, after=after, **attrs), 0)


def constant(array: Any) -> Value:
    """Bytes and lists of them become strings."""
    array = array if isinstance(array, np.ndarray) else np.array(array, object)
    return value("Const", "Const", value=array, dtype=dt.as_dtype(array.dtype))


def call(function: Function, inputs: Sequence[Value], after: Sequence[Node] = ()) -> Node:
    tin, tout = (tuple(each.dtype for each in side) for side in (inputs, function.outputs))
    name = "StatefulPartitionedCall"
    return node(name, name, *inputs, after=after, Tin=tin, Tout=tout, f=function)


def variable_handle(cell: VariableCell, name: str) -> Value:
    return value("VarHandleOp", name, shared_name=name, dtype=cell.dtype, shape=cell.declared_shape)


def table_handle(table: Table, name: str) -> Value:
    attrs: dict[str, Any] = {
        "shared_name": name,
        "key_dtype": table.key_dtype,
        "value_dtype": table.value_dtype,
    }
    shape = TensorShape(table.value_shape)
    if isinstance(table, StaticTable):
        return value("HashTableV2", name, **attrs)
    if isinstance(table, DenseTable):
        reserved = map(constant, table._reserved)
        attrs |= {"value_shape": shape, "max_load_factor": table._max_load}
        return value("MutableDenseHashTableV2", name, *reserved, **attrs)
    if table.value_shape:
        return value("MutableHashTableOfTensorsV2", name, value_shape=shape, **attrs)
    return value("MutableHashTableV2", name, **attrs)


def fill_table(handle: Value, keys: Value, values: Value) -> Node:
    return node(
        "LookupTableImportV2", "fill", handle, keys, values, Tin=keys.dtype, Tout=values.dtype
    )


def contents(state: VariableCell | Table, handle: Value) -> list[Value]:
    """The tensors that a checkpoint keeps for a variable or a table."""
    if isinstance(state, VariableCell):
        return [value("ReadVariableOp", "read", handle, dtype=state.dtype)]
    dtypes: dict[str, Any] = {"Tkeys": state.key_dtype, "Tvalues": state.value_dtype}
    return node("LookupTableExportV2", "export", handle, **dtypes).outputs


def refill(state: VariableCell | Table, handle: Value, tensors: Sequence[Value]) -> Node:
    """The inverse of `contents`."""
    if isinstance(state, Table):
        return fill_table(handle, *tensors)
    return node("AssignVariableOp", "assign", handle, *tensors, dtype=state.dtype)

"""Ops that make a table, or find the one that has their name."""

from collections.abc import Callable
from typing import Any

import numpy as np

from jtf.core.graph import Attrs
from jtf.core.resources import ResourceStore
from jtf.ops.declare import (
    ANY,
    BOOL,
    HOST,
    INDEX,
    STRING,
    Array,
    DType,
    Effect,
    TensorShape,
    dt,
    op,
    require,
    types,
)
from jtf.ops.facts import SCALAR, scalar_shape
from jtf.ops.lookup.dense import DenseTable
from jtf.ops.lookup.tables import StaticTable, Table

_VALUES = INDEX | STRING | BOOL | types(dt.float32, dt.float64)
_TRAITS: dict[str, Any] = {
    "runs": HOST,
    "key_dtype": ANY,
    "value_dtype": ANY,
    "kernel_types": {"key_dtype": INDEX | STRING, "value_dtype": _VALUES},
    "infer_shapes": scalar_shape,
}
_REF, _RESOURCE = "table_handle: ref string", "table_handle: resource"
_RESERVED_KEYS = "empty_key: key_dtype, deleted_key: key_dtype"
_BUCKETS, _MAX_LOAD = 131072, 0.8


def _new(kind: type[Table], key_dtype: DType, value_dtype: DType, shape: TensorShape) -> Any:
    require(shape.is_fully_defined(), f"value_shape must be known, but is {shape}")
    return kind(key_dtype, value_dtype, tuple(shape))


def _named(kind: type[Table]) -> Callable[[ResourceStore, str, Attrs], Table]:
    """Nodes with the same name share a table, and a node with none has its own."""

    def owns(store: ResourceStore, node_name: str, attrs: Attrs) -> Table:
        def create() -> Table:
            shape = attrs.get("value_shape", SCALAR)
            return _new(kind, attrs["key_dtype"], attrs["value_dtype"], shape)

        name = attrs["shared_name"] or (node_name if attrs["use_node_name_sharing"] else "")
        return store.get((Table, attrs["container"], name), create) if name else create()

    return owns


@op(f"HashTable() -> {_REF}", owns=_named(StaticTable), **_TRAITS)
@op(f"HashTableV2() -> {_RESOURCE}", owns=_named(StaticTable), **_TRAITS)
@op(f"MutableHashTable() -> {_REF}", owns=_named(Table), **_TRAITS)
@op(f"MutableHashTableV2() -> {_RESOURCE}", owns=_named(Table), **_TRAITS)
def hash_table(
    *,
    own: Table,
    container: str = "",
    shared_name: str = "",
    use_node_name_sharing: bool = False,
    key_dtype: DType,
    value_dtype: DType,
) -> Table:
    require(
        (own.key_dtype, own.value_dtype) == (key_dtype, value_dtype),
        f"table {shared_name!r} already maps {own.key_dtype.name} to {own.value_dtype.name}",
        "give tables of different dtypes different names",
    )
    return own


@op(f"MutableHashTableOfTensors() -> {_REF}", owns=_named(Table), **_TRAITS)
@op(f"MutableHashTableOfTensorsV2() -> {_RESOURCE}", owns=_named(Table), **_TRAITS)
def table_of_tensors(
    *,
    own: Table,
    container: str = "",
    shared_name: str = "",
    use_node_name_sharing: bool = False,
    key_dtype: DType,
    value_dtype: DType,
    value_shape: TensorShape = SCALAR,
) -> Table:
    require(value_shape.rank == 1, f"value_shape must be a vector's, but is {value_shape}")
    return hash_table(
        own=own, shared_name=shared_name, key_dtype=key_dtype, value_dtype=value_dtype
    )


@op(f"MutableDenseHashTable(empty_key: key_dtype) -> {_REF}", owns=_named(DenseTable), **_TRAITS)
@op(f"MutableDenseHashTableV2({_RESERVED_KEYS}) -> {_RESOURCE}", owns=_named(DenseTable), **_TRAITS)
def dense_table(
    empty_key: Array,
    deleted_key: Array = None,
    *,
    own: DenseTable,
    container: str = "",
    shared_name: str = "",
    use_node_name_sharing: bool = False,
    key_dtype: DType,
    value_dtype: DType,
    value_shape: TensorShape = SCALAR,
    initial_num_buckets: int = _BUCKETS,
    max_load_factor: float = _MAX_LOAD,
) -> Table:
    require(isinstance(own, DenseTable), f"table {shared_name!r} exists, and is not dense")
    if deleted_key is None:
        # The first version cannot remove keys, so it reserves a value that no key equals.
        deleted_key = np.full(empty_key.shape, None)
    with own.lock:
        own.configure(empty_key, deleted_key, initial_num_buckets, max_load_factor)
    return hash_table(
        own=own, shared_name=shared_name, key_dtype=key_dtype, value_dtype=value_dtype
    )


@op(f"AnonymousHashTable() -> {_RESOURCE}", effects=Effect.WRITE, fixed={"kind": StaticTable},
    **_TRAITS)  # fmt: skip
@op(f"AnonymousMutableHashTable() -> {_RESOURCE}", effects=Effect.WRITE, fixed={"kind": Table},
    **_TRAITS)  # fmt: skip
def anonymous_table(*, key_dtype: DType, value_dtype: DType, kind: type[Table]) -> Table:
    """A new table on every run, which lives as long as its handle."""
    return kind(key_dtype, value_dtype)


@op(f"AnonymousMutableHashTableOfTensors() -> {_RESOURCE}", effects=Effect.WRITE, **_TRAITS)
def anonymous_table_of_tensors(
    *, key_dtype: DType, value_dtype: DType, value_shape: TensorShape = SCALAR
) -> Table:
    require(value_shape.rank == 1, f"value_shape must be a vector's, but is {value_shape}")
    return _new(Table, key_dtype, value_dtype, value_shape)


@op(f"AnonymousMutableDenseHashTable({_RESERVED_KEYS}) -> {_RESOURCE}", effects=Effect.WRITE,
    **_TRAITS)  # fmt: skip
def anonymous_dense_table(
    empty_key: Array,
    deleted_key: Array,
    *,
    key_dtype: DType,
    value_dtype: DType,
    value_shape: TensorShape = SCALAR,
    initial_num_buckets: int = _BUCKETS,
    max_load_factor: float = _MAX_LOAD,
) -> Table:
    table = _new(DenseTable, key_dtype, value_dtype, value_shape)
    table.configure(empty_key, deleted_key, initial_num_buckets, max_load_factor)
    return table

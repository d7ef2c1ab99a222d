"""Ops that read, fill and change a table."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from jtf.core.packed import takes_packed
from jtf.ops.common import require_rank
from jtf.ops.declare import (
    ANY,
    HOST,
    UNKNOWN_SHAPE,
    Array,
    DType,
    Effect,
    TensorShape,
    no_gradient,
    op,
    require,
)
from jtf.ops.facts import Fact, scalar_shape
from jtf.ops.lookup.dense import DenseTable
from jtf.ops.lookup.tables import StaticTable, Table

F = TypeVar("F", bound=Callable[..., Any])


def table_op(name: str, inputs: str = "", outputs: str = "", **traits: Any) -> Callable[[F], F]:
    """Declares an op on a TF1 reference to a table, and its V2 on a resource."""

    def declare(body: F) -> F:
        for version, handle in (name, "ref string"), (f"{name}V2", "resource"):
            spec = f"{version}(table_handle: {handle}, {inputs}) -> {outputs}"
            op(spec, runs=HOST, **traits)(body)
            no_gradient(version)
        return body

    return declare


def _require_table(table: Table, keys: DType | None = None, values: DType | None = None) -> None:
    require(isinstance(table, Table), "the handle is not that of a table")
    for name, given, own in ("keys", keys, table.key_dtype), ("values", values, table.value_dtype):
        if given is not None:
            require(given is own, f"the table's {name} are {own.name}, not {given.name}")


def _known_table(handle: Fact) -> Table | None:
    return handle.value if isinstance(handle.value, Table) else None


def _found_shape(handle: Fact, keys: Fact, default: Fact) -> TensorShape:
    table = _known_table(handle)
    if keys.shape.rank is None or not table:
        return UNKNOWN_SHAPE
    return keys.shape[: keys.shape.rank - len(table.key_shape)] + table.value_shape


@table_op("LookupTableFind", "keys: Tin, default_value: Tout", "values: Tout", Tin=ANY, Tout=ANY,
           effects=Effect.READ, infer_shapes=_found_shape)  # fmt: skip
def find(table: Table, keys: Array, default: Array, *, Tin: DType, Tout: DType) -> Array:
    _require_table(table, Tin, Tout)
    with table.lock:
        return table.find(keys, default)


@table_op("LookupTableSize", outputs="size: int64", effects=Effect.READ, infer_shapes=scalar_shape)
def size(table: Table) -> Array:
    _require_table(table)
    with table.lock:
        return np.array(len(table), np.int64)


takes_packed("LookupTableFind", "LookupTableFindV2", position=1)


def _exported_shapes(handle: Fact) -> tuple[TensorShape, TensorShape]:
    table = _known_table(handle)
    if isinstance(table, DenseTable):
        return TensorShape([None, None]), TensorShape([None, None])
    if not table:
        return UNKNOWN_SHAPE, UNKNOWN_SHAPE
    return TensorShape([None]), TensorShape([None, *table.value_shape])


@table_op("LookupTableExport", outputs="keys: Tkeys, values: Tvalues", Tkeys=ANY, Tvalues=ANY,
           effects=Effect.READ, infer_shapes=_exported_shapes)  # fmt: skip
def export(table: Table, *, Tkeys: DType, Tvalues: DType) -> tuple[Array, Array]:
    _require_table(table, Tkeys, Tvalues)
    with table.lock:
        return table.export()


@table_op("LookupTableInsert", "keys: Tin, values: Tout", Tin=ANY, Tout=ANY, effects=Effect.WRITE)
def insert(table: Table, keys: Array, values: Array, *, Tin: DType, Tout: DType) -> None:
    _require_table(table, Tin, Tout)
    with table.lock:
        table.insert(keys, values)


@op("LookupTableRemoveV2(table_handle: resource, keys: Tin)", runs=HOST, Tin=ANY,
    effects=Effect.WRITE)  # fmt: skip
def remove(table: Table, keys: Array, *, Tin: DType) -> None:
    _require_table(table, Tin)
    with table.lock:
        table.remove(keys)


@table_op("LookupTableImport", "keys: Tin, values: Tout", Tin=ANY, Tout=ANY, effects=Effect.WRITE)
def restore(table: Table, keys: Array, values: Array, *, Tin: DType, Tout: DType) -> None:
    _require_table(table, Tin, Tout)
    with table.lock:
        table.restore(keys, values)


def require_static(table: Table) -> None:
    require(isinstance(table, StaticTable), "only a static table can be initialized")


@table_op("InitializeTable", "keys: Tkey, values: Tval", Tkey=ANY, Tval=ANY, effects=Effect.WRITE)
def initialize(table: Table, keys: Array, values: Array, *, Tkey: DType, Tval: DType) -> None:
    require_static(table)
    require_rank(keys, 1, "keys")
    restore(table, keys, values, Tin=Tkey, Tout=Tval)

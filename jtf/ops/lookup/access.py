"""Ops that read, fill and change a table."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from jtf.core.errors import OutOfRangeError
from jtf.core.packed import takes_packed
from jtf.core.resources import FileAccess
from jtf.ops.common import require_rank
from jtf.ops.declare import (
    ANY,
    HOST,
    UNKNOWN_SHAPE,
    Array,
    DType,
    Effect,
    TensorShape,
    dt,
    no_gradient,
    op,
    require,
)
from jtf.ops.facts import Fact, scalar_shape
from jtf.ops.io.files import file_access, read_bytes
from jtf.ops.lookup.dense import DenseTable
from jtf.ops.lookup.tables import StaticTable, Table
from jtf.ops.strings.common import scalar, strings
from jtf.ops.strings.numbers import parse_numbers

F = TypeVar("F", bound=Callable[..., Any])

WHOLE_LINE, LINE_NUMBER = -2, -1


def _table_op(name: str, inputs: str = "", outputs: str = "", **traits: Any) -> Callable[[F], F]:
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


@_table_op("LookupTableFind", "keys: Tin, default_value: Tout", "values: Tout", Tin=ANY, Tout=ANY,
           effects=Effect.READ, infer_shapes=_found_shape)  # fmt: skip
def find(table: Table, keys: Array, default: Array, *, Tin: DType, Tout: DType) -> Array:
    _require_table(table, Tin, Tout)
    with table.lock:
        return table.find(keys, default)


@_table_op("LookupTableSize", outputs="size: int64", effects=Effect.READ, infer_shapes=scalar_shape)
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


@_table_op("LookupTableExport", outputs="keys: Tkeys, values: Tvalues", Tkeys=ANY, Tvalues=ANY,
           effects=Effect.READ, infer_shapes=_exported_shapes)  # fmt: skip
def export(table: Table, *, Tkeys: DType, Tvalues: DType) -> tuple[Array, Array]:
    _require_table(table, Tkeys, Tvalues)
    with table.lock:
        return table.export()


@_table_op("LookupTableInsert", "keys: Tin, values: Tout", Tin=ANY, Tout=ANY, effects=Effect.WRITE)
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


@_table_op("LookupTableImport", "keys: Tin, values: Tout", Tin=ANY, Tout=ANY, effects=Effect.WRITE)
def restore(table: Table, keys: Array, values: Array, *, Tin: DType, Tout: DType) -> None:
    _require_table(table, Tin, Tout)
    with table.lock:
        table.restore(keys, values)


def _require_static(table: Table) -> None:
    require(isinstance(table, StaticTable), "only a static table can be initialized")


@_table_op("InitializeTable", "keys: Tkey, values: Tval", Tkey=ANY, Tval=ANY, effects=Effect.WRITE)
def initialize(table: Table, keys: Array, values: Array, *, Tkey: DType, Tval: DType) -> None:
    _require_static(table)
    require_rank(keys, 1, "keys")
    restore(table, keys, values, Tin=Tkey, Tout=Tval)


def _lines(content: bytes, name: bytes, vocab_size: int) -> list[bytes]:
    if not content and vocab_size < 1:
        raise OutOfRangeError.because(f"{name!r} is empty", "list at least one word")
    lines = content.replace(b"\r", b"").removesuffix(b"\n").split(b"\n")
    if vocab_size != -1:
        require(len(lines) >= vocab_size, f"{name!r} has {len(lines)} lines, not {vocab_size}")
        del lines[vocab_size:]
    require(all(lines), f"{name!r} has an empty line", "remove empty lines from the vocabulary")
    return lines


def _column(lines: list[bytes], index: int, dtype: DType, delimiter: bytes, offset: int) -> Array:
    """The offset goes on line numbers and, as in TensorFlow, on int32 columns."""
    if index == LINE_NUMBER:
        require(dtype is dt.int64, f"line numbers are int64, but the table needs {dtype.name}")
        return np.arange(len(lines), dtype=np.int64) + offset
    require(not dtype.is_bool, "a column cannot be read as bool")
    require(index >= 0 or not dtype.is_floating, f"a whole line cannot be read as {dtype.name}")
    if index != WHOLE_LINE:
        is_wide = all(line.count(delimiter) >= index for line in lines)
        require(is_wide, f"a line has fewer than {index + 1} columns", "check the delimiter")
        lines = [line.split(delimiter)[index] for line in lines]
    if dtype is dt.string:
        return strings(lines)
    values = parse_numbers(lines, dtype, "the field")
    return values + offset if dtype is dt.int32 else values


@_table_op("InitializeTableFromTextFile", "filename: string", effects=Effect.WRITE | Effect.IO,
           owns=file_access)  # fmt: skip
def initialize_from_text_file(
    table: StaticTable,
    filename: Array,
    *,
    own: FileAccess,
    key_index: int,
    value_index: int,
    vocab_size: int = -1,
    delimiter: bytes = b"\t",
    offset: int = 0,
) -> None:
    """Takes keys and values from a column, the whole line (-2) or the line's number (-1)."""
    _require_static(table)
    require(len(delimiter) == 1, f"delimiter must be one byte, not {delimiter!r}")
    require(min(key_index, value_index) >= WHOLE_LINE, "a column index must be at least -2")
    require(vocab_size >= -1, f"vocab_size must be at least -1, not {vocab_size}")
    name = scalar(filename, "filename")
    require(name, "filename must not be empty")
    content = read_bytes(own, name)
    with table.lock:
        if not table.is_initialized:
            lines = _lines(content, name, vocab_size)
            keys = _column(lines, key_index, table.key_dtype, delimiter, offset)
            table.restore(keys, _column(lines, value_index, table.value_dtype, delimiter, offset))

"""Filling a table from the lines of a text file."""

import numpy as np

from jtf.core.errors import OutOfRangeError
from jtf.core.resources import FileAccess
from jtf.ops.declare import Array, DType, Effect, dt, require
from jtf.ops.io.files import file_access, read_bytes
from jtf.ops.lookup.access import require_static, table_op
from jtf.ops.lookup.tables import StaticTable
from jtf.ops.strings.common import scalar, strings
from jtf.ops.strings.numbers import parse_numbers

_WHOLE_LINE, _LINE_NUMBER = -2, -1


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
    if index == _LINE_NUMBER:
        require(dtype is dt.int64, f"line numbers are int64, but the table needs {dtype.name}")
        return np.arange(len(lines), dtype=np.int64) + offset
    require(not dtype.is_bool, "a column cannot be read as bool")
    require(index >= 0 or not dtype.is_floating, f"a whole line cannot be read as {dtype.name}")
    if index != _WHOLE_LINE:
        is_wide = all(line.count(delimiter) >= index for line in lines)
        require(is_wide, f"a line has fewer than {index + 1} columns", "check the delimiter")
        lines = [line.split(delimiter)[index] for line in lines]
    if dtype is dt.string:
        return strings(lines)
    values = parse_numbers(lines, dtype, "the field")
    return values + offset if dtype is dt.int32 else values


@table_op("InitializeTableFromTextFile", "filename: string", effects=Effect.WRITE | Effect.IO,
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
    require_static(table)
    require(len(delimiter) == 1, f"delimiter must be one byte, not {delimiter!r}")
    require(min(key_index, value_index) >= _WHOLE_LINE, "a column index must be at least -2")
    require(vocab_size >= -1, f"vocab_size must be at least -1, not {vocab_size}")
    name = scalar(filename, "filename")
    require(name, "filename must not be empty")
    content = read_bytes(own, name)
    with table.lock:
        if not table.is_initialized:
            lines = _lines(content, name, vocab_size)
            keys = _column(lines, key_index, table.key_dtype, delimiter, offset)
            table.restore(keys, _column(lines, value_index, table.value_dtype, delimiter, offset))

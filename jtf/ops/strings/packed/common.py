"""Moving between NumPy and Arrow without copies, and cutting up buffers."""

from functools import cache
from typing import Any

import numpy as np

from jtf.core.packed import PackedStrings, Unsuited
from jtf.ops.strings.common import strings


def compute(function: str, *args: Any, **options: Any) -> Any:
    """Calls one of Arrow's functions on Arrow or NumPy vectors. Any refusal ends the shortcut."""
    import pyarrow as pa
    import pyarrow.compute as pc

    try:
        return getattr(pc, function)(*map(to_arrow, args), **options)
    except (pa.ArrowInvalid, pa.ArrowCapacityError):
        raise Unsuited from None


@cache
def _arrow_type(dtype: np.dtype) -> Any:
    import pyarrow as pa

    return pa.from_numpy_dtype(dtype)


def to_arrow(value: Any) -> Any:
    if not isinstance(value, bytes | np.ndarray):
        return value
    import pyarrow as pa

    if isinstance(value, bytes):
        return pa.scalar(value, pa.large_binary())
    stored = np.packbits(value, bitorder="little") if value.dtype == bool else value.ravel()
    return pa.Array.from_buffers(_arrow_type(value.dtype), value.size, [None, pa.py_buffer(stored)])


def take(texts: PackedStrings, indices: np.ndarray) -> PackedStrings:
    return PackedStrings(compute("take", texts.arrow, indices), indices.shape)


@cache
def _constants(choices: tuple[bytes, ...]) -> PackedStrings:
    return PackedStrings(strings(choices))


def chosen(indices: np.ndarray, *choices: bytes) -> PackedStrings:
    return take(_constants(choices), indices)


def spans(data: np.ndarray | bytes, starts: np.ndarray, stops: np.ndarray) -> PackedStrings:
    """The slices of a buffer, which must come in order and not overlap."""
    splits = np.zeros(2 * len(starts) + 1, np.int64)
    splits[1::2], splits[2::2] = starts, stops
    return take(PackedStrings.from_buffers(data, splits), np.arange(1, len(splits), 2))


def concatenated(*parts: PackedStrings | bytes, separator: bytes = b"") -> PackedStrings:
    """Joins element by element, into a vector."""
    arrays = [part if isinstance(part, bytes) else part.arrow for part in parts]
    return PackedStrings(compute("binary_join_element_wise", *arrays, separator))


def has_byte(texts: PackedStrings, byte: bytes) -> bool:
    return bool((texts.data == ord(byte)).any())


def is_utf8(texts: PackedStrings) -> bool:
    import pyarrow as pa

    try:
        texts.text.validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True

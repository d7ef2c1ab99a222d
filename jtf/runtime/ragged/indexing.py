"""Subscripts of ragged tensors."""

from collections.abc import Sequence
from typing import Any

from jtf.core.emit import Operand, raw
from jtf.runtime.conversion import static_value
from jtf.runtime.ragged.rows import Parts, Rows, cast, counting, ensure

_WHOLE = slice(None)


def _is_whole(key: Any) -> bool:
    return isinstance(key, slice) and key.start is None and key.stop is None and key.step is None


def subscript(parts: Parts, key: Any) -> Parts:
    keys = list(key) if isinstance(key, tuple | list) else [key]
    for position, item in enumerate(keys):
        if item is Ellipsis:
            named = sum(other is not None for other in keys) - 1
            if named > parts.rank:
                raise IndexError("Too many indices for RaggedTensor")
            keys[position : position + 1] = [_WHOLE] * (parts.rank - named)
            break
    return _from_first_axis(parts, keys)


def _from_first_axis(parts: Parts, keys: Sequence[Any]) -> Parts:
    if not keys:
        return parts
    if not parts.partitions:
        return Parts((), parts.flat[tuple(keys)])
    (key, *rest), rows = keys, parts.partitions[0]
    if key is None:
        inner = _from_first_axis(parts, rest)
        return inner.within(Rows.uniform(cast(1, rows.dtype), inner.height()))
    if isinstance(key, slice):
        chosen = parts if _is_whole(key) else parts.rows_at(counting(rows.count())[key])
        return _from_second_axis(chosen, rest)
    index, count = static_value(key), rows.static_count
    if index is not None and count is not None and index.ndim == 0 and index >= count:
        raise IndexError(f"Row key {index} is out of bounds for {count} rows")
    row = _from_first_axis(parts.values, [slice(rows.starts()[key], rows.limits()[key])])
    return _from_first_axis(row, rest)


def _from_second_axis(parts: Parts, keys: Sequence[Any]) -> Parts:
    if not keys:
        return parts
    if not parts.partitions:
        return Parts((), parts.flat[(_WHOLE, *keys)])
    (key, *rest), rows = keys, parts.partitions[0]
    if key is None:
        return _from_second_axis(parts, rest).within(Rows.uniform(rows.count(), 1))
    if _is_whole(key):
        return _from_second_axis(parts.values, rest).within(rows)
    if isinstance(key, slice):
        sliced, positions = _sliced(rows, key)
        return _from_second_axis(parts.values.rows_at(positions), rest).within(sliced)
    if rows.uniform_length is None:
        raise ValueError("Cannot index into an inner ragged dimension.")
    index, length = cast(key, rows.dtype), rows.uniform_length
    ensure((-length <= index) & (index < length), "Index out of bounds in a ragged tensor.")
    return _from_second_axis(parts.values.rows_at(rows.starts() + index % length), rest)


def _sliced(rows: Rows, key: slice) -> tuple[Rows, Operand]:
    """The rows when each is sliced as a Python list is, and the positions of the values left."""
    starts, limits = rows.starts(), rows.limits()
    step = cast(1 if key.step is None else key.step, rows.dtype)
    is_forward = step > 0
    shift = cast(is_forward, rows.dtype) - 1
    lowest, highest = starts + shift, limits + shift

    def position(bound: Any, forward_default: Operand, backward_default: Operand) -> Operand:
        if bound is None:
            return raw.SelectV2(is_forward, forward_default, backward_default)
        offset = cast(bound, rows.dtype)
        origin = raw.SelectV2(offset < 0, limits, starts)
        return raw.Maximum(origin + raw.Minimum(offset, highest - origin), lowest)

    first, last = position(key.start, lowest, highest), position(key.stop, highest, lowest)
    splits, positions = raw.RaggedRange(first, last, step, Tsplits=rows.dtype)
    if rows.uniform_length is None:
        return Rows(splits), positions
    return Rows(splits, cast(raw.Size(counting(rows.uniform_length)[key]), rows.dtype)), positions

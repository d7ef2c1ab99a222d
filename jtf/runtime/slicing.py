"""Python's subscripts as the arguments of StridedSlice."""

import operator
from typing import Any

import numpy as np

from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw

_MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")


def subscript(tensor: Operand, key: Any) -> Operand:
    if isinstance(key, bool) or getattr(key, "dtype", None) in (dt.bool_, np.bool_):
        return _masked(tensor, key)
    bounds, masks = strided_slice_arguments(key)
    return raw.StridedSlice(tensor, *bounds, **masks, name="strided_slice")


def _masked(tensor: Operand, mask: Any) -> Operand:
    rank = len(getattr(mask, "shape", ()))
    if not rank:
        raise ValueError("mask cannot be scalar.")
    tensor.shape[:rank].assert_is_compatible_with(mask.shape)
    return raw.GatherNd(tensor, raw.Where(mask))


def strided_slice_arguments(key: Any) -> tuple[list[Any], dict[str, int]]:
    """The begin, end and strides inputs, and the mask attributes."""
    rows = []
    masks = dict.fromkeys(_MASKS, 0)
    for position, item in enumerate(key if isinstance(key, tuple | list) else (key,)):
        bit = 1 << position
        if isinstance(item, slice):
            masks["begin_mask"] |= bit * (item.start is None)
            masks["end_mask"] |= bit * (item.stop is None)
            rows.append((_index(item.start, 0), _index(item.stop, 0), _index(item.step, 1)))
        elif item is Ellipsis or item is None:
            masks["new_axis_mask" if item is None else "ellipsis_mask"] |= bit
            rows.append((0, 0, 1))
        else:
            masks["shrink_axis_mask"] |= bit
            index = _index(item, 0)
            rows.append((index, index + 1, 1))
    return _vectors(rows), masks


def _index(item: Any, default: int) -> Any:
    if item is None:
        return default
    dtype = getattr(item, "dtype", None)
    if isinstance(dtype, dt.DType):
        if dtype in (dt.int16, dt.int32, dt.int64) and item.shape.rank in (0, None):
            return item
    elif hasattr(item, "__index__") and not np.ndim(item):
        return operator.index(item)
    raise TypeError(
        "Only integers, slices (`:`), ellipsis (`...`), tf.newaxis (`None`) and scalar "
        f"tf.int32/tf.int64 tensors are valid indices, got {item!r}"
    )


def _vectors(rows: list[tuple[Any, Any, Any]]) -> list[Any]:
    items = [item for row in rows for item in row]
    wide = any(abs(i) >= 2**31 if isinstance(i, int) else i.dtype is dt.int64 for i in items)
    dtype = dt.int64 if wide else dt.int32

    def vector(column: list[Any]) -> Any:
        if all(isinstance(item, int) for item in column):
            return np.array(column, dtype.numpy)
        same = [
            i if isinstance(i, int) or i.dtype is dtype else raw.Cast(i, DstT=dtype) for i in column
        ]
        return raw.Pack(same)

    return [vector([row[part] for row in rows]) for part in range(3)]

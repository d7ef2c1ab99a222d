"""Sizes that are Python ints where they are known, and int32 scalars where they are not."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from jtf.api._shared.sizes import larger, size_of
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime.conversion import convert_to_tensor, static_value
from jtf.runtime.tensor import TensorLike

Size: TypeAlias = Any


def as_size(value: TensorLike, name: str) -> Size:
    if type(value) is int:
        return value
    tensor = convert_to_tensor(value, dtype_hint=dt.int32)
    if tensor.shape.rank not in (0, None) or not tensor.dtype.is_integer:
        raise ValueError(f"`{name}` must be an integer scalar, but is {value!r}.")
    known = static_value(tensor)
    return raw.Cast(tensor, DstT=dt.int32) if known is None else int(known)


def steps(count: Size, dtype: dt.DType = dt.int32) -> Operand:
    """0, 1, ... up to the count."""
    numbers = raw.Range(0, count, 1)
    return numbers if dtype is dt.int32 else raw.Cast(numbers, DstT=dtype)


def padded_at_end(x: Operand, amounts: Sequence[Size]) -> Operand:
    """Adds so many zeros to each of the last axes."""
    if all(isinstance(amount, int) and amount == 0 for amount in amounts):
        return x
    paddings = [[0, amount] for amount in amounts]
    if x.shape.rank is not None:
        return raw.Pad(x, [[0, 0]] * (x.shape.rank - len(amounts)) + paddings)
    return raw.Pad(x, raw.ConcatV2([raw.Fill([raw.Rank(x) - len(amounts), 2], 0), paddings], 0))


def resized(x: Operand, length: Size) -> Operand:
    """Cuts or pads the last axis."""
    result = padded_at_end(x, [larger(length - size_of(x, -1), 0)])[..., :length]
    if isinstance(length, int):
        result.set_shape(x.shape[:-1].concatenate([length]))
    return result

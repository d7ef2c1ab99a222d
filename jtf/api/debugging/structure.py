"""Assertions about shapes and dtypes."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from jtf.api._shared.operands import operand
from jtf.api._shared.sizes import rank_of, size_of
from jtf.api._shared.wrapping import Name
from jtf.api.debugging.values import Assert, Message
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.core.shapes import TensorShape
from jtf.runtime.composite import CompositeTensor
from jtf.runtime.conversion import static_value
from jtf.runtime.tensor import Tensor, TensorLike


def _prefixed(message: Message, text: str) -> str:
    return f"{message}.  {text}" if message else text


def _require(holds: Any, text: str, shown: Sequence[Any], summarize: Any, name: Name) -> Any:
    """Raises ValueError if a condition on shapes is known to fail, or else checks it later."""
    if (known := static_value(holds)) is None:
        return Assert(holds, [text, *shown], summarize, name)
    if not known:
        raise ValueError(text)
    return None


def _require_rank(x: Operand, holds: Any, wanted: str, message: Message, name: Name) -> Any:
    text = _prefixed(message, f"The tensor must have rank {wanted}, but has shape {x.shape}.")
    return _require(holds, text, [] if x.shape else [raw.Shape(x)], None, name)


def _as_rank(rank: TensorLike) -> Operand:
    rank = operand(rank)
    if rank.dtype is not dt.int32:
        raise TypeError(f"A rank must be int32, not {rank.dtype.name}.")
    rank.shape.assert_has_rank(0)
    return rank if (known := static_value(rank)) is None else int(known)


def assert_rank(x: TensorLike, rank: TensorLike, message: Message = None, name: Name = None) -> Any:
    x, rank = operand(x), _as_rank(rank)
    return _require_rank(x, rank_of(x) == rank, f"{rank}", message, name)


def assert_rank_at_least(
    x: TensorLike, rank: TensorLike, message: Message = None, name: Name = None
) -> Any:
    x, rank = operand(x), _as_rank(rank)
    return _require_rank(x, rank_of(x) >= rank, f"at least {rank}", message, name)


def assert_rank_in(
    x: TensorLike, ranks: Iterable[TensorLike], message: Message = None, name: Name = None
) -> Any:
    x, allowed = operand(x), [_as_rank(rank) for rank in ranks]
    return _require_rank(
        x, raw.Any(raw.Equal(allowed, rank_of(x)), 0), f"in {allowed}", message, name
    )


def assert_scalar(tensor: TensorLike, message: Message = None, name: Name = None) -> None:
    """Raises ValueError unless the tensor is known to be a scalar."""
    if (shape := operand(tensor).shape).rank != 0:
        raise ValueError(_prefixed(message, f"Expected scalar shape, saw shape: {shape}."))


def _sizes_wanted(spec: Any) -> tuple[list[Any], bool]:
    """The sizes or symbols, and whether more axes may come before them."""
    if not isinstance(spec, Iterable):
        raise ValueError(f"A shape must be a sequence of sizes or symbols, not {spec!r}.")
    items = list(spec)
    is_open = [item is Ellipsis or (isinstance(item, str) and item == "*") for item in items]
    if any(is_open[1:]):
        raise ValueError("`...` or `*` may only come first in a shape.")
    return (items[1:], True) if any(is_open) else (items, False)


def assert_shapes(
    shapes: Any,
    data: Sequence[TensorLike] | None = None,
    summarize: int | None = None,
    message: Message = None,
    name: Name = None,
) -> None:
    """Checks `(tensor, sizes)` pairs, in which a symbol must always stand for the same size.

    None and "." match any size, and a leading `...` any further axes. A scalar has shape [1] too.
    """
    bound: dict[Any, Any] = {}
    for tensor, spec in shapes.items() if isinstance(shapes, dict) else shapes:
        if spec is None or (isinstance(spec, TensorShape) and not spec):
            continue
        x, (sizes, is_open) = operand(tensor), _sizes_wanted(spec)
        if is_open:
            assert_rank_at_least(x, len(sizes), message)
        elif len(sizes) <= 1:
            assert_rank_in(x, [0, 1], message)
            x, sizes = raw.Reshape(x, [-1]), sizes or [1]
        else:
            assert_rank(x, len(sizes), message)
        for axis, size in enumerate(sizes, -len(sizes)):
            if size is None or (isinstance(size, str) and size == "."):
                continue
            actual = size_of(x, axis)
            if isinstance(size, str) and size.isdigit():
                size = int(size)
            is_number = isinstance(size, int | np.integer | Tensor)
            wanted = size if is_number else bound.setdefault(size, actual)
            text = f"Axis {axis} of a tensor with shape {x.shape} must have size {size}."
            _require(actual == wanted, _prefixed(message, text), data or [], summarize, name)


def assert_type(
    tensor: TensorLike, tf_type: Any, message: Message = None, name: Name = None
) -> None:
    if (dtype := operand(tensor).dtype) is not dt.as_dtype(tf_type):
        raise TypeError(
            _prefixed(message, f"The tensor must be of type {tf_type!r}; got {dtype!r}")
        )


def assert_integer(x: TensorLike, message: Message = None, name: Name = None) -> None:
    if not (dtype := operand(x).dtype).is_integer:
        raise TypeError(_prefixed(message, f"Expected an integer type. Found: {dtype}"))


def assert_same_float_dtype(tensors: Any = None, dtype: Any = None) -> dt.DType:
    """The floating dtype that the tensors share, or float32 if there is nothing to go by."""
    found = {dt.as_dtype(tensor.dtype) for tensor in tensors or () if tensor is not None}
    if dtype is not None:
        found.add(dt.as_dtype(dtype))
    if len(found) > 1 or not all(each.is_floating for each in found):
        raise ValueError(f"Expected one floating point type, got {sorted(d.name for d in found)}.")
    return found.pop() if found else dt.float32


def assert_proper_iterable(values: Any) -> None:
    """Raises TypeError unless `values` is a collection, as opposed to one tensor or string."""
    is_single = isinstance(values, Tensor | CompositeTensor | np.ndarray | str | bytes)
    if is_single or not isinstance(values, Iterable):
        raise TypeError(f"Expected an iterable of tensors, not a {type(values).__name__}.")


def is_numeric_tensor(tensor: Any) -> bool:
    return isinstance(tensor, Tensor) and tensor.dtype.is_numeric

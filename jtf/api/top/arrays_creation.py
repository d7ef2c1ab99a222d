"""Making tensors from shapes, ranges and indices."""

import builtins
import numbers
from typing import Any

import numpy as np

from jtf.api._shared.operands import integer_tensor, operand, shape_vector, widest
from jtf.api.top import arrays_shapes as shapes
from jtf.api.top.math_casts import cast
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime.composite import CompositeTensor
from jtf.runtime.conversion import as_constant, convert_to_tensor
from jtf.runtime.tensor import EagerTensor, Tensor, TensorLike

_RANGE_PROMOTION = [
    dt.int8, dt.int16, dt.int32, dt.int64, dt.uint16, dt.uint32, dt.uint64,
    dt.float16, dt.bfloat16, dt.float32, dt.float64,
]  # fmt: skip


def _refuse_layout(layout: Any) -> None:
    if layout is not None:
        raise NotImplementedError("jtf lacks DTensor, so `layout` must be None.")


def fill(
    dims: TensorLike, value: TensorLike, name: str | None = None, layout: Any = None
) -> Operand:
    _refuse_layout(layout)
    return raw.Fill(shape_vector(dims), value, name=name)


def _filled(shape: TensorLike, digit: int, dtype: Any, name: str, layout: Any) -> Operand:
    dtype = dt.as_dtype(dtype)
    if dtype is dt.string and digit:
        raise TypeError("Cannot convert 1 to a tensor of dtype string.")
    value = np.array(b"" if dtype is dt.string else digit, dtype.numpy)
    is_list = isinstance(shape, list | tuple)
    sizes = shape_vector(shape) if is_list else convert_to_tensor(shape, dtype_hint=dt.int32)
    if sizes.shape.rank in (0, None):
        sizes = raw.Reshape(sizes, [-1])
    return fill(sizes, as_constant(EagerTensor(value, dtype)), name, layout)


def zeros(
    shape: TensorLike, dtype: Any = dt.float32, name: str | None = None, layout: Any = None
) -> Operand:
    return _filled(shape, 0, dtype, name or "zeros", layout)


def ones(
    shape: TensorLike, dtype: Any = dt.float32, name: str | None = None, layout: Any = None
) -> Operand:
    return _filled(shape, 1, dtype, name or "ones", layout)


def _like(value: TensorLike, digit: int, dtype: Any, name: str, layout: Any) -> Operand:
    _refuse_layout(layout)
    x = operand(value)
    dtype = x.dtype if dtype is None else dt.as_dtype(dtype)
    if dtype is x.dtype:
        return (raw.OnesLike if digit else raw.ZerosLike)(x, name=name)
    if isinstance(x, CompositeTensor) and not hasattr(x, "__tf_tensor__"):
        return x.apply_op("ZerosLike", [x], lambda values: _like(values, digit, dtype, name, None))
    return _filled(shapes.shape(x), digit, dtype, name, None)


def zeros_like(
    input: TensorLike, dtype: Any = None, name: str | None = None, layout: Any = None
) -> Operand:
    return _like(input, 0, dtype, name or "zeros_like", layout)


def ones_like(
    input: TensorLike, dtype: Any = None, name: str | None = None, layout: Any = None
) -> Operand:
    return _like(input, 1, dtype, name or "ones_like", layout)


def eye(
    num_rows: TensorLike,
    num_columns: TensorLike = None,
    batch_shape: TensorLike = None,
    dtype: Any = dt.float32,
    name: str | None = None,
) -> Operand:
    sizes = [num_rows, num_rows if num_columns is None else num_columns]
    if not all(isinstance(size, Tensor | numbers.Integral) for size in sizes):
        raise TypeError("Arguments `num_rows` and `num_columns` must be integers.")
    rows, columns = (cast(convert_to_tensor(size), dt.int32) for size in sizes)
    batch = convert_to_tensor([] if batch_shape is None else batch_shape, dt.int32)
    diagonal = ones(raw.ConcatV2([batch, [raw.Minimum(rows, columns)]], 0), dtype)
    return raw.MatrixDiagV3(diagonal, 0, rows, columns, zeros([], dtype), name=name or "eye")


def range(
    start: TensorLike,
    limit: TensorLike = None,
    delta: TensorLike = 1,
    dtype: Any = None,
    name: str = "range",
) -> Operand:
    given = (0, start, delta) if limit is None else (start, limit, delta)
    bounds = [x if isinstance(x, Tensor) else convert_to_tensor(x, dtype) for x in given]
    if dtype is None:
        dtype = widest(bounds, _RANGE_PROMOTION)
    return raw.Range(*(cast(bound, dt.as_dtype(dtype)) for bound in bounds), name=name)


def linspace(
    start: TensorLike, stop: TensorLike, num: TensorLike, name: str | None = None, axis: int = 0
) -> Operand:
    """Evenly spaced values along a new axis. The first and last are exactly the given ones."""
    start = convert_to_tensor(start)
    stop, count = convert_to_tensor(stop, start.dtype), integer_tensor(num)
    common = raw.BroadcastArgs(shapes.shape(start), shapes.shape(stop))
    first, last = (raw.ExpandDims(raw.BroadcastTo(end, common), -1) for end in (start, stop))
    gaps = raw.Maximum(count - 1, 1)
    step = (last - first) / cast(gaps, last.dtype)
    first, last = cast(first, step.dtype), cast(last, step.dtype)
    inner = first + step * cast(raw.Range(1, gaps, 1), step.dtype)
    # A negative count makes this Range raise.
    points = raw.GatherV2(raw.ConcatV2([first, inner, last], -1), raw.Range(0, count, 1), -1)
    rank = shapes.rank(points)
    others, place = raw.Range(0, rank - 1, 1), raw.SelectV2(axis < 0, axis + rank, axis)
    order = raw.ConcatV2([others[:place], [rank - 1], others[place:]], 0)
    return raw.Transpose(points, order, name=name or "linspace")


def meshgrid(*args: TensorLike, indexing: str = "xy", name: str = "meshgrid") -> list[Operand]:
    if indexing not in ("xy", "ij"):
        raise ValueError(f"Argument `indexing` must be 'xy' or 'ij', but is {indexing!r}.")
    axes = list(builtins.range(len(args)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    vectors = [convert_to_tensor(arg) for arg in args]
    if len({vector.dtype for vector in vectors}) > 1:
        raise TypeError("The arguments of meshgrid must have one dtype.")
    sizes = [shapes.size(vectors[axis]) for axis in axes]
    lines = [
        raw.Reshape(vector, [-1 if axis == own else 1 for axis in sorted(axes)])
        for vector, own in zip(vectors, axes)
    ]
    return [raw.BroadcastTo(line, sizes, name=name) for line in lines]


def one_hot(
    indices: TensorLike,
    depth: TensorLike,
    on_value: TensorLike = None,
    off_value: TensorLike = None,
    axis: int | None = None,
    dtype: Any = None,
    name: str | None = None,
) -> Operand:
    on, off = (
        value if value is None else convert_to_tensor(value, dtype_hint=dtype)
        for value in (on_value, off_value)
    )
    asked = {value.dtype for value in (on, off) if value is not None}
    asked |= set() if dtype is None else {dt.as_dtype(dtype)}
    if len(asked) > 1:
        raise TypeError(
            f"on_value, off_value and dtype must agree, but give {sorted(map(repr, asked))}."
        )
    dtype = asked.pop() if asked else dt.float32
    on = convert_to_tensor(1, dtype) if on is None else on
    off = convert_to_tensor(0, dtype) if off is None else off
    return raw.OneHot(indices, depth, on, off, axis=axis, name=name or "one_hot")


def sequence_mask(
    lengths: TensorLike, maxlen: TensorLike = None, dtype: Any = dt.bool_, name: str | None = None
) -> Operand:
    lengths = convert_to_tensor(lengths)
    if maxlen is None:
        maxlen = raw.Maximum(raw.Max(raw.Reshape(lengths, [-1]), 0), 0)
    maxlen = convert_to_tensor(maxlen)
    if maxlen.shape.rank not in (0, None):
        raise ValueError(f"Argument `maxlen` must be a scalar, but has shape {maxlen.shape}.")
    limits = cast(raw.ExpandDims(lengths, -1), maxlen.dtype)
    mask = raw.Less(raw.Range(0, maxlen, 1), limits, name=name)
    return cast(mask, dt.as_dtype(dtype or dt.bool_))


__all__ = [
    "eye", "fill", "linspace", "meshgrid", "one_hot", "ones", "ones_like", "range", "sequence_mask",
    "zeros", "zeros_like",
]  # fmt: skip

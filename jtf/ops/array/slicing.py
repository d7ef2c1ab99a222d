"""Slices, and updates of slices."""

from typing import Any

import numpy as np

from jtf.ops.array.windows import (
    Masks,
    box_subscript,
    box_window,
    strided_subscript,
    strided_window,
)
from jtf.ops.backprop import cast, shape_of, unbroadcast
from jtf.ops.common import shape_from
from jtf.ops.declare import (
    ANY,
    INDEX,
    STRUCTURAL,
    Applied,
    Array,
    Gradients,
    Operand,
    context,
    dt,
    gradient,
    op,
    raw,
    require,
    types,
    xp,
)

BOUNDS = "begin: known Index, end: known Index, strides: static Index"


def _items(vector: np.ndarray) -> tuple[int, ...]:
    require(vector.ndim == 1, "the bounds of a slice must be vectors")
    return tuple(vector.tolist())


def mask_attrs(applied: Applied) -> dict[str, Any]:
    return {f"{name}_mask": applied.attrs[f"{name}_mask"] for name in Masks._fields}


@op("Slice(input: T, begin: known Index, size: static Index) -> output: T", runs=STRUCTURAL,
    T=ANY, Index=INDEX)  # fmt: skip
def slice_(x: Array, begin: Array, size: np.ndarray) -> Array:
    if not context().tracing:
        return x[box_subscript(x.shape, _items(begin), _items(size))]
    return box_window(x.shape, begin, size).read(x)


@gradient("Slice")
def slice_gradient(applied: Applied, grad: Operand) -> Gradients:
    x, begin, _ = applied.inputs
    before = cast(begin, dt.int32)
    after = raw.Sub(shape_of(x) - shape_of(grad), before)
    return raw.Pad(grad, raw.Pack([before, after], axis=1)), None, None


@op(f"StridedSlice(input: T, {BOUNDS}) -> output: T", runs=STRUCTURAL,
    T=ANY, Index=INDEX | types(dt.int16))  # fmt: skip
def strided_slice(
    x: Array,
    *bounds: Array,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Array:
    masks = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    begin, end, strides = bounds
    if context().tracing:
        return strided_window(x.shape, begin, end, strides, Masks(*masks)).read(x)
    return x[strided_subscript(x.shape, _items(begin), _items(end), _items(strides), masks)]


@gradient("StridedSlice")
def strided_slice_gradient(applied: Applied, grad: Operand) -> Gradients:
    x, *bounds = applied.inputs
    dtype = dt.int64 if bounds[0].dtype is dt.int64 else dt.int32
    vectors = [cast(vector, dtype) for vector in (shape_of(x), *bounds)]
    return raw.StridedSliceGrad(*vectors, grad, **mask_attrs(applied)), None, None, None


@op(f"StridedSliceGrad(shape: static Index, {BOUNDS}, dy: T) -> output: T", runs=STRUCTURAL,
    T=ANY, Index=INDEX)  # fmt: skip
def strided_slice_grad(
    shape: np.ndarray,
    *operands: Array,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Array:
    masks = Masks(begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
    begin, end, strides, dy = operands
    sizes = shape_from(shape)
    window = strided_window(sizes, begin, end, strides, masks)
    require(list(dy.shape) == window.shape, f"dy has shape {list(dy.shape)}, not {window.shape}")
    return window.among_zeros(sizes, dy)


@gradient("StridedSliceGrad")
def strided_slice_grad_gradient(applied: Applied, grad: Operand) -> Gradients:
    picked = raw.StridedSlice(grad, *applied.inputs[1:4], **mask_attrs(applied))
    return None, None, None, None, picked


def with_slice(x: Array, operands: tuple[Array, ...], masks: Masks) -> Array:
    """`x` with a value broadcast into a slice. The operands are begin, end, strides and value."""
    begin, end, strides, value = operands
    window = strided_window(x.shape, begin, end, strides, masks)
    extra = max(value.ndim - len(window.shape), 0)
    require(
        set(value.shape[:extra]) <= {1}
        and all(a in (1, b) for a, b in zip(value.shape[::-1], window.shape[::-1])),
        f"a value of shape {list(value.shape)} does not fit a slice of shape {window.shape}",
    )
    return window.replace(x, xp.broadcast_to(value.reshape(value.shape[extra:]), window.shape))


@op(f"TensorStridedSliceUpdate(input: T, {BOUNDS}, value: T) -> output: T", runs=STRUCTURAL,
    T=ANY, Index=INDEX)  # fmt: skip
def strided_slice_update(
    x: Array,
    *operands: Array,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Array:
    masks = Masks(begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
    return with_slice(x, operands, masks)


@gradient("TensorStridedSliceUpdate")
def strided_slice_update_gradient(applied: Applied, grad: Operand) -> Gradients:
    _, *bounds, value = applied.inputs
    inside = raw.StridedSlice(grad, *bounds, **mask_attrs(applied))
    zeros = raw.ZerosLike(inside)
    outside = raw.TensorStridedSliceUpdate(grad, *bounds, zeros, **mask_attrs(applied))
    return outside, None, None, None, unbroadcast(inside, value)

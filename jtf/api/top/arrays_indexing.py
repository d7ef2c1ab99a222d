"""Reading and replacing parts of tensors by position, index or mask."""

from collections.abc import Callable
from typing import Any

from jtf.api._shared.operands import operand
from jtf.api._shared.wrapping import named
from jtf.api.top.arrays_shapes import rank, shape
from jtf.api.top.math_casts import cast
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime.conversion import convert_to_tensor, static_value
from jtf.runtime.tensor import TensorLike


def slice(
    input_: TensorLike, begin: TensorLike, size: TensorLike, name: str | None = None
) -> Operand:
    return raw.Slice(input_, begin, size, name=name)


def strided_slice(
    input_: TensorLike,
    begin: TensorLike,
    end: TensorLike,
    strides: TensorLike = None,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    var: Any = None,
    name: str | None = None,
) -> Operand:
    if var is not None:
        raise NotImplementedError("jtf lacks strided_slice's `var`; use variable[...].assign.")
    strides = raw.OnesLike(begin) if strides is None else strides
    masks = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    return raw.StridedSlice(input_, begin, end, strides, *masks, name=name)


def gather(
    params: TensorLike,
    indices: TensorLike,
    validate_indices: Any = None,
    axis: TensorLike = None,
    batch_dims: int = 0,
    name: str | None = None,
) -> Operand:
    """Indices are always checked. As in TensorFlow, `batch_dims` has no effect along axis 0."""
    axis = batch_dims if axis is None else axis
    if (axis if isinstance(axis, int) else static_value(axis)) != 0:
        return raw.GatherV2(params, indices, axis, batch_dims=batch_dims, name=name)
    if hasattr(params, "sparse_read"):
        return params.sparse_read(indices, name=name)
    return raw.GatherV2(params, indices, axis, name=name)


def gather_nd(
    params: TensorLike,
    indices: TensorLike,
    batch_dims: int = 0,
    name: str | None = None,
    bad_indices_policy: str = "",
) -> Operand:
    if batch_dims := int(batch_dims):
        params, indices = operand(params), convert_to_tensor(indices)
        ranks = [x.shape.rank for x in (params, indices) if x.shape.rank is not None]
        if not 0 <= batch_dims < min(ranks, default=batch_dims + 1):
            raise ValueError(f"Argument `batch_dims` = {batch_dims} must be below ranks {ranks}.")
        indices = raw.ConcatV2([*_batch_positions(indices, batch_dims), indices], -1)
    return raw.GatherNd(params, indices, bad_indices_policy=bad_indices_policy, name=name)


def _batch_positions(indices: Operand, batch_dims: int) -> list[Operand]:
    """For each batch axis, a column that holds each index vector's position along it."""
    sizes = shape(indices)
    column, axes = raw.ConcatV2([sizes[:-1], [1]], 0), raw.Range(0, rank(indices), 1)
    lines = [
        raw.Reshape(raw.Range(0, sizes[axis], 1), raw.SelectV2(raw.Equal(axes, axis), sizes, 1))
        for axis in range(batch_dims)
    ]
    return [raw.BroadcastTo(cast(line, indices.dtype), column) for line in lines]


def boolean_mask(
    tensor: TensorLike, mask: TensorLike, axis: TensorLike = None, name: str = "boolean_mask"
) -> Operand:
    tensor, mask = convert_to_tensor(tensor), convert_to_tensor(mask)
    if not (depth := mask.shape.rank):
        raise ValueError(f"Argument `mask` needs a known rank of at least 1, not {mask.shape}.")
    axis = 0 if axis is None else axis
    if (known := static_value(axis)) is not None:
        axis = int(known)
        tensor.shape[axis : axis + depth].assert_is_compatible_with(mask.shape)
    if depth > 1:
        sizes = shape(tensor)
        merged = [sizes[:axis], [raw.Prod(sizes[axis : axis + depth], 0)], sizes[axis + depth :]]
        flat = raw.Reshape(tensor, raw.ConcatV2(merged, 0))
        if known is not None:
            flat.set_shape(tensor.shape[:axis].concatenate([None]) + tensor.shape[axis + depth :])
        tensor, mask = flat, raw.Reshape(mask, [-1])
    return raw.GatherV2(tensor, raw.Squeeze(raw.Where(mask), axis=[1]), axis, name=name)


def where(
    condition: TensorLike, x: TensorLike = None, y: TensorLike = None, name: str | None = None
) -> Operand:
    if x is None and y is None:
        return raw.Where(condition, name=name)
    if x is None or y is None:
        raise ValueError("x and y must both be non-None or both be None.")
    return raw.SelectV2(condition, x, y, name=name)


def scatter_nd(
    indices: TensorLike,
    updates: TensorLike,
    shape: TensorLike,
    bad_indices_policy: str = "",
    name: str | None = None,
) -> Operand:
    return raw.ScatterNd(indices, updates, shape, bad_indices_policy=bad_indices_policy, name=name)


def tensor_scatter_nd_update(
    tensor: TensorLike, indices: TensorLike, updates: TensorLike, name: str | None = None
) -> Operand:
    return raw.TensorScatterUpdate(tensor, indices, updates, name=name)


def _tensor_scatter(how: str) -> Callable[..., Operand]:
    @named(f"tensor_scatter_nd_{how}")
    def scatter(
        tensor: TensorLike,
        indices: TensorLike,
        updates: TensorLike,
        bad_indices_policy: str = "",
        name: str | None = None,
    ) -> Operand:
        op = getattr(raw, f"TensorScatter{how.title()}")
        return op(tensor, indices, updates, bad_indices_policy=bad_indices_policy, name=name)

    return scatter


tensor_scatter_nd_add = _tensor_scatter("add")
tensor_scatter_nd_sub = _tensor_scatter("sub")
tensor_scatter_nd_min = _tensor_scatter("min")
tensor_scatter_nd_max = _tensor_scatter("max")


def unique(x: TensorLike, out_idx: Any = dt.int32, name: str | None = None) -> Any:
    return raw.Unique(x, out_idx=out_idx, name=name)


def unique_with_counts(x: TensorLike, out_idx: Any = dt.int32, name: str | None = None) -> Any:
    return raw.UniqueWithCounts(x, out_idx=out_idx, name=name)


def unravel_index(indices: TensorLike, dims: TensorLike, name: str | None = None) -> Operand:
    return raw.UnravelIndex(indices, dims, name=name)


def dynamic_partition(
    data: TensorLike, partitions: TensorLike, num_partitions: int, name: str | None = None
) -> list[Operand]:
    return raw.DynamicPartition(data, partitions, num_partitions=num_partitions, name=name)


def dynamic_stitch(
    indices: list[TensorLike], data: list[TensorLike], name: str | None = None
) -> Operand:
    return raw.DynamicStitch(indices, data, name=name)


__all__ = [
    "boolean_mask", "dynamic_partition", "dynamic_stitch", "gather", "gather_nd", "scatter_nd",
    "slice", "strided_slice", "tensor_scatter_nd_add", "tensor_scatter_nd_max",
    "tensor_scatter_nd_min", "tensor_scatter_nd_sub", "tensor_scatter_nd_update", "unique",
    "unique_with_counts", "unravel_index", "where",
]  # fmt: skip

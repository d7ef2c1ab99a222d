"""Converting sparse tensors, and moving their values."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jtf.api._shared.checks import insist_all
from jtf.api._shared.wrapping import Name
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime.conversion import convert_to_tensor, static_value
from jtf.runtime.ragged.rows import cast, counting, ensure, gather, joined, sizes_of
from jtf.runtime.sparse_tensor import SparseTensor, as_sparse
from jtf.runtime.tensor import TensorLike


def from_dense(tensor: TensorLike, name: Name = None) -> SparseTensor:
    """Holds the elements that are not zero, false or empty."""
    tensor = convert_to_tensor(tensor)
    indices = raw.Where(raw.NotEqual(tensor, dt.blank(tensor.dtype)))
    sparse = SparseTensor(
        indices, raw.GatherNd(tensor, indices, name=name), sizes_of(tensor, dt.int64)
    )
    sparse.set_shape(tensor.shape)
    return sparse


def to_dense(
    sp_input: SparseTensor,
    default_value: TensorLike = None,
    validate_indices: bool = True,
    name: Name = None,
) -> Operand:
    indices, values, shape = as_sparse(sp_input).components
    default = dt.blank(values.dtype) if default_value is None else default_value
    dense = raw.SparseToDense(
        indices, shape, values, default, validate_indices=validate_indices, name=name
    )
    dense.set_shape(sp_input.shape)
    return dense


def eye(
    num_rows: TensorLike, num_columns: TensorLike = None, dtype: Any = dt.float32, name: Name = None
) -> SparseTensor:
    shape = [
        cast(n, dt.int64) for n in (num_rows, num_rows if num_columns is None else num_columns)
    ]
    diagonal = counting(raw.Minimum(*shape))
    ones = raw.Cast(raw.OnesLike(diagonal), DstT=dtype, name=name)
    return SparseTensor(raw.Pack([diagonal, diagonal], axis=1), ones, shape)


def concat(
    axis: int,
    sp_inputs: Sequence[SparseTensor],
    expand_nonconcat_dims: bool = False,
    name: Name = None,
) -> SparseTensor:
    """With `expand_nonconcat_dims`, each other axis takes the largest size among the inputs."""
    if not isinstance(sp_inputs, list | tuple) or not sp_inputs:
        raise TypeError("`sp_inputs` must be a list of one or more SparseTensors.")
    indices, values, shapes = zip(*(as_sparse(tensor).components for tensor in sp_inputs))
    if len(sp_inputs) == 1:
        return sp_inputs[0]
    if expand_nonconcat_dims:
        largest, rank = raw.Max(shapes, 0), raw.Size(shapes[0])
        along = counting(rank) == axis % rank
        shapes = tuple(raw.SelectV2(along, shape, largest) for shape in shapes)
    result = SparseTensor(*raw.SparseConcat(indices, values, shapes, concat_dim=axis, name=name))
    if all(tensor.shape for tensor in sp_inputs):
        by_axis = list(zip(*(tensor.shape for tensor in sp_inputs)))
        sizes = [None if None in known else max(known) for known in by_axis]
        sizes[axis] = None if None in by_axis[axis] else sum(by_axis[axis])
        result.set_shape(sizes)
    return result


def expand_dims(sp_input: SparseTensor, axis: TensorLike = None, name: Name = None) -> SparseTensor:
    indices, values, shape = as_sparse(sp_input).components
    axis = cast(-1 if axis is None else axis, dt.int32)
    axis = raw.SelectV2(axis < 0, axis + raw.Size(shape) + 1, axis)
    ensure((axis >= 0) & (axis <= raw.Size(shape)), "The axis is out of range.")
    zeros = raw.Fill([raw.Size(values), 1], np.int64(0))
    indices = raw.ConcatV2([indices[:, :axis], zeros, indices[:, axis:]], 1, name=name)
    return SparseTensor(indices, values, joined(shape[:axis], [1], shape[axis:]))


def fill_empty_rows(
    sp_input: SparseTensor, default_value: TensorLike, name: Name = None
) -> tuple[SparseTensor, Operand]:
    """The tensor with the default in column 0 of each empty row, and which rows those were."""
    components = as_sparse(sp_input).components
    indices, values, was_empty, _ = raw.SparseFillEmptyRows(*components, default_value, name=name)
    return sp_input.with_entries(indices, values), was_empty


def mask(a: Any, mask_indices: TensorLike, name: Name = None) -> Any:
    """IndexedSlices without the slices at `mask_indices`."""
    indices, kept = raw.ListDiff(a.indices, mask_indices)
    return type(a)(raw.GatherV2(a.values, kept, 0, name=name), indices, a.dense_shape)


def reorder(sp_input: SparseTensor, name: Name = None) -> SparseTensor:
    return as_sparse(sp_input).with_entries(*raw.SparseReorder(*sp_input.components, name=name))


def reset_shape(sp_input: SparseTensor, new_shape: TensorLike = None) -> SparseTensor:
    """The same values in a larger shape, or by default in the smallest that holds them."""
    indices, values, shape = as_sparse(sp_input).components
    if new_shape is None:
        return SparseTensor(indices, values, raw.Maximum(raw.Max(indices, 0) + 1, 0))
    result = SparseTensor(indices, values, cast(new_shape, dt.int64))
    insist_all(shape <= result.dense_shape, "The new shape may not be smaller along any axis.")
    return result


def reshape(sp_input: SparseTensor, shape: TensorLike, name: Name = None) -> SparseTensor:
    indices, values, old_shape = as_sparse(sp_input).components
    shape, size = cast(shape, dt.int64), sp_input.shape.num_elements()
    indices, new_shape = raw.SparseReshape(indices, old_shape, shape, name=name)
    result = SparseTensor(indices, values, new_shape)
    if (sizes := static_value(shape)) is not None:
        given = math.prod(n for n in sizes.tolist() if n != -1)
        inferred = size // given if size is not None and given else None
        result.set_shape([inferred if n == -1 else n for n in sizes.tolist()])
    return result


def retain(sp_input: SparseTensor, to_retain: TensorLike) -> SparseTensor:
    indices, values, _ = as_sparse(sp_input).components
    to_retain = convert_to_tensor(to_retain)
    to_retain.shape.assert_is_compatible_with(values.shape.with_rank(1))
    kept = raw.Where(to_retain)[:, 0]
    return sp_input.with_entries(gather(indices, kept), gather(values, kept))


def slice(
    sp_input: SparseTensor, start: TensorLike, size: TensorLike, name: Name = None
) -> SparseTensor:
    return SparseTensor(*raw.SparseSlice(*as_sparse(sp_input).components, start, size, name=name))


def split(
    sp_input: SparseTensor | None = None,
    num_split: int | None = None,
    axis: TensorLike = None,
    name: Name = None,
) -> list[SparseTensor]:
    if sp_input is None or num_split is None or axis is None:
        raise ValueError("`sp_input`, `num_split` and `axis` are all required.")
    pieces = raw.SparseSplit(axis, *as_sparse(sp_input).components, num_split=num_split, name=name)
    return list(map(SparseTensor, *pieces))


def transpose(sp_input: SparseTensor, perm: TensorLike = None, name: Name = None) -> SparseTensor:
    indices, values, shape = as_sparse(sp_input).components
    perm = counting(raw.Size(shape))[::-1] if perm is None else perm
    return reorder(SparseTensor(raw.GatherV2(indices, perm, 1), values, gather(shape, perm)), name)

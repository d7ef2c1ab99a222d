"""Ops that give a sparse tensor's values new positions: densify, reshape, reorder and join."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jtf.ops.backprop import shape_of
from jtf.ops.common import canonical_axis, require_rank, shape_from
from jtf.ops.declare import (
    ANY,
    HOST,
    INDEX,
    PORTABLE,
    STRUCTURAL,
    Applied,
    Array,
    Gradients,
    Operand,
    TensorShape,
    context,
    gradient,
    no_gradient,
    op,
    raw,
    require,
    xp,
)
from jtf.ops.facts import known_length
from jtf.ops.portable import scatter, take
from jtf.ops.sparse import coordinates as coo


@op(
    "SparseToDense(sparse_indices: Tindices, output_shape: static Tindices, sparse_values: T,"
    " default_value: T) -> dense: T",
    runs=STRUCTURAL,
    T=ANY,
    Tindices=INDEX,
)
def sparse_to_dense(
    indices: Array,
    sizes: np.ndarray,
    values: Array,
    default: Array,
    *,
    validate_indices: bool = True,
) -> Array:
    """Indices may also be a scalar or a vector, and one scalar value may serve them all."""
    require_rank(sizes, 1, "output_shape")
    require_rank(default, 0, "default_value")
    if not context().tracing and indices.shape == (*values.shape, 2):
        is_column = sizes.tolist() == [*values.shape, 1] and values.ndim == 1
        if is_column and coo.fills_column(indices):
            return values.reshape(-1, 1)
    shape = shape_from(sizes, "output_shape")
    indices = indices.reshape(-1, 1) if indices.ndim < 2 else indices
    values = xp.broadcast_to(values, indices.shape[:1]) if values.ndim == 0 else values
    coo.require_sparse(indices, values, sizes)
    positions = coo.checked_offsets(indices, shape)
    if validate_indices and len(positions) > 1:
        coo.check_ascending(positions)
    return scatter(default.repeat(math.prod(shape)), positions, values).reshape(shape)


@gradient("SparseToDense")
def sparse_to_dense_gradient(applied: Applied, grad: Operand) -> Gradients:
    indices, _, values, _ = applied.inputs
    if indices.shape.rank in (0, 1):
        indices = raw.Reshape(indices, [-1, 1])
    picked = raw.GatherNd(grad, indices)
    picked_total = raw.Sum(picked, 0)
    default_grad = raw.Sum(raw.Reshape(grad, [-1]), 0) - picked_total
    return None, None, picked_total if values.shape.rank == 0 else picked, default_grad


def resolved_shape(shape: tuple[int, ...], new_sizes: np.ndarray) -> tuple[int, ...]:
    """Works out the one size that may be given as -1."""
    require_rank(new_sizes, 1, "new_shape")
    size, new_shape = math.prod(shape), new_sizes.tolist()
    if size >= 2**63:
        raise ValueError(f"the dense shape {list(shape)} has too many elements")
    if new_shape.count(-1) == 1 and (known := -math.prod(new_shape)) > 0:
        new_shape[new_shape.index(-1)] = size // known
    if min(new_shape, default=0) < 0 or math.prod(new_shape) != size:
        raise ValueError(
            f"a sparse tensor of {size} dense values cannot take the shape {new_sizes.tolist()}"
        )
    return tuple(new_shape)


def _reshaped_shapes(indices: Any, shape: Any, new_shape: Any) -> tuple[TensorShape, ...]:
    return coo.sparse_shapes(known_length(new_shape), indices.shape.with_rank(2)[0])[::2]


@op(
    "SparseReshape(input_indices: int64, input_shape: static int64, new_shape: static int64)"
    " -> output_indices: int64, output_shape: int64",
    runs=PORTABLE,
    infer_shapes=_reshaped_shapes,
)
def sparse_reshape(indices: Array, sizes: np.ndarray, new_sizes: np.ndarray) -> tuple[Array, Array]:
    require_rank(indices, 2, "input_indices")
    require(indices.shape[1:] == sizes.shape, "input_shape needs a size for each index column")
    shape = shape_from(sizes, "input_shape")
    new_shape = resolved_shape(shape, new_sizes)
    if new_shape == shape:
        return indices, sizes
    require(all(shape) or not len(indices), "a tensor with no elements cannot have values")
    return coo.unravel(coo.offsets(indices, shape), new_shape), np.array(new_shape, np.int64)


no_gradient("SparseReshape")


@op(
    "SparseReorder(input_indices: int64, input_values: T, input_shape: int64)"
    " -> output_indices: int64, output_values: T",
    runs=STRUCTURAL,
    T=ANY,
)
def sparse_reorder(indices: Array, values: Array, shape: Array) -> tuple[Array, Array]:
    coo.require_sparse(indices, values, shape)
    if not context().tracing and coo.is_ordered(indices):
        return indices, values
    order = coo.row_major_order(indices)
    return take(indices, order), take(values, order)


@gradient("SparseReorder")
def sparse_reorder_gradient(applied: Applied, _: Operand, grad: Operand) -> Gradients:
    indices, values, shape = applied.inputs
    _, order = raw.SparseReorder(indices, raw.Range(0, shape_of(values)[0], 1), shape)
    return None, raw.GatherV2(grad, raw.InvertPermutation(order), 0), None


def _joined_shapes(indices: Sequence[Any], *others: Any) -> tuple[TensorShape, ...]:
    counts = [part.shape.with_rank(2)[0] for part in indices]
    return coo.sparse_shapes(coo.known_rank(indices[0]), None if None in counts else sum(counts))


@op(
    "SparseConcat(indices: N*int64, values: N*T, shapes: static N*int64)"
    " -> output_indices: int64, output_values: T, output_shape: int64",
    runs=STRUCTURAL,
    infer_shapes=_joined_shapes,
    T=ANY,
)
def sparse_concat(
    indices: Sequence[Array],
    values: Sequence[Array],
    shapes: Sequence[np.ndarray],
    *,
    concat_dim: int,
) -> coo.Sparse:
    axis = canonical_axis(concat_dim, shapes[0].size, "concat_dim")
    along = np.arange(shapes[0].size) == axis
    shift = np.zeros_like(shapes[0])
    shifted = []
    for part, part_values, shape in zip(indices, values, shapes):
        coo.require_sparse(part, part_values, shape)
        require(
            len(shape_from(shape)) == len(shift) and (along | (shape == shapes[0])).all(),
            f"dense shapes {shapes[0].tolist()} and {shape.tolist()} differ outside axis {axis}",
        )
        shifted.append(part + shift)
        shift = shift + shape * along
        require(shift[axis] >= 0, f"the joined size of axis {axis} does not fit int64")
    shape = np.where(along, shift, shapes[0])
    return *sparse_reorder(xp.concatenate(shifted), xp.concatenate(values), shape), shape


@op(
    "SparseSlice(indices: int64, values: T, shape: int64, start: int64, size: int64)"
    " -> output_indices: int64, output_values: T, output_shape: int64",
    runs=HOST,
    infer_shapes=coo.shapes_of_first_rank,
    T=ANY,
)
def sparse_slice(
    indices: Array, values: Array, shape: Array, start: Array, size: Array
) -> coo.Sparse:
    """The slice is cut short where it runs past the dense shape."""
    coo.require_sparse(indices, values, shape)
    require(start.shape == size.shape == shape.shape, "start and size need an item for each axis")
    inside = np.ones(len(indices), bool)
    sizes = []
    for column, whole, first, length in zip(
        indices.T, shape_from(shape), start.tolist(), size.tolist()
    ):
        sizes.append(length if first + length < whole else max(whole - first, 0))
        inside &= (column >= first) & (column < first + length)
    require(min(sizes, default=0) >= 0, f"size {size.tolist()} has a negative item")
    kept = np.flatnonzero(inside)
    return indices.take(kept, axis=0) - start, values.take(kept), np.array(sizes, np.int64)


@gradient("SparseSlice")
def sparse_slice_gradient(applied: Applied, _: Operand, grad: Operand, __: Operand) -> Gradients:
    indices, _, _, start, _ = applied.inputs
    return None, raw.SparseSliceGrad(grad, indices, start, applied.outputs[0]), None, None, None


def _split_shapes(axis: Any, indices: Any, *others: Any, num_split: int) -> tuple[Any, ...]:
    return tuple([shape] * num_split for shape in coo.shapes_of_first_rank(indices))


@op(
    "SparseSplit(split_dim: int64, indices: int64, values: T, shape: int64) -> output_indices:"
    " num_split*int64, output_values: num_split*T, output_shape: num_split*int64",
    runs=HOST,
    infer_shapes=_split_shapes,
    T=ANY,
)
def sparse_split(
    split_dim: Array, indices: Array, values: Array, shape: Array, *, num_split: int
) -> tuple[list[Array], ...]:
    """Where the axis does not divide evenly, the first pieces are one longer."""
    coo.require_sparse(indices, values, shape)
    require_rank(split_dim, 0, "split_dim")
    axis = canonical_axis(split_dim, len(shape), "split_dim")
    whole = shape_from(shape)[axis]
    require(1 <= num_split <= whole, f"num_split must be in [1, {whole}], but is {num_split}")
    coo.check_bounds(indices, shape.tolist())
    lengths = whole // num_split + (np.arange(num_split) < whole % num_split)
    ends = np.cumsum(lengths)
    pieces = ends.searchsorted(indices[:, axis], side="right")
    # NumPy sorts narrow integers in linear time.
    order = np.argsort(pieces.astype(np.min_scalar_type(num_split)), stable=True)
    counts = np.bincount(pieces, minlength=num_split)
    moved = indices.take(order, axis=0)
    moved[:, axis] -= np.repeat(ends - lengths, counts)
    shapes = np.tile(shape, (num_split, 1))
    shapes[:, axis] = lengths
    cuts = np.cumsum(counts)[:-1]
    return np.split(moved, cuts), np.split(values.take(order), cuts), list(shapes)

"""Ops that join tensors along an axis, and split them again."""

from itertools import accumulate, pairwise

import numpy as np
from jax import lax

from jtf.ops.backprop import cast, shape_of
from jtf.ops.common import INDEX32, canonical_axis, int_vector
from jtf.ops.declare import (
    ANY,
    INDEX,
    PORTABLE,
    STRUCTURAL,
    Applied,
    Array,
    Gradients,
    Operand,
    TensorShape,
    check,
    context,
    dt,
    gradient,
    no_gradient,
    op,
    raw,
    require,
    types,
    xp,
)
from jtf.ops.portable import cut


@op("ConcatV2(values: N*T, axis: static Tidx) -> output: T", runs=STRUCTURAL, T=ANY, Tidx=INDEX32)
def concat_v2(values: list[Array], axis: np.ndarray) -> Array:
    require(len(values) >= 2, "a concatenation needs at least two tensors")
    require(values[0].ndim > 0, "Can't concatenate scalars", "use tf.stack")
    along = canonical_axis(axis, values[0].ndim)
    return lax.concatenate(values, along) if context().tracing else np.concatenate(values, along)


@op("Concat(concat_dim: static int32, values: N*T) -> output: T", runs=STRUCTURAL, T=ANY)
def concat(axis: np.ndarray, values: list[Array]) -> Array:
    return concat_v2(values, axis)


def _unconcatenated(grad: Operand, values: list[Operand], axis: Operand) -> list[Operand]:
    axis = cast(axis, dt.int32)
    along = axis.known_value()
    sizes: Operand = [None if along is None else x.shape[along.item()] for x in values]
    if None in sizes:
        shapes = raw.Pack([shape_of(value) for value in values], axis=1)
        sizes = raw.GatherV2(shapes, raw.FloorMod(axis, raw.Rank(grad)), np.int32(0))
    return list(raw.SplitV(grad, sizes, axis, num_split=len(values)))


@gradient("ConcatV2")
def concat_v2_gradient(applied: Applied, grad: Operand) -> Gradients:
    *values, axis = applied.inputs
    return [*_unconcatenated(grad, values, axis), None]


@gradient("Concat")
def concat_gradient(applied: Applied, grad: Operand) -> Gradients:
    axis, *values = applied.inputs
    return [None, *_unconcatenated(grad, values, axis)]


@op("ConcatOffset(concat_dim: static int32, shape: N*shape_type) -> offset: N*shape_type",
    runs=PORTABLE, shape_type=INDEX32)  # fmt: skip
def concat_offset(axis: np.ndarray, shapes: list[Array]) -> list[Array]:
    require(axis.ndim == 0, "the axis must be a scalar")
    require(all(shape.ndim == 1 for shape in shapes), "each shape must be a vector")
    table = xp.stack(shapes)
    along = np.arange(table.shape[1]) == canonical_axis(axis, table.shape[1])
    check(along | (table == table[0]), "sizes {} and {} differ off the axis", table, table[0])
    return list((xp.cumsum(table, axis=0, dtype=table.dtype) - table) * along)


@op("ParallelConcat(values: N*T) -> output: T", runs=STRUCTURAL, T=ANY)
def parallel_concat(values: list[Array], *, shape: TensorShape) -> Array:
    require(all(value.shape[:1] == (1,) for value in values), "each value must have one row")
    joined = xp.concatenate(values)
    require(shape.dims == joined.shape, f"the rows make shape {list(joined.shape)}, not {shape}")
    return joined


no_gradient("ConcatOffset")


@op("Pack(values: N*T) -> output: T", runs=STRUCTURAL, T=ANY)
def pack(values: list[Array], *, axis: int = 0) -> Array:
    require(values, "Pack needs at least one tensor")
    if not context().tracing and not values[0].ndim and axis in (0, -1):
        require(not any(x.ndim for x in values), "the tensors must all have the same shape")
        return np.concatenate(values, None)
    return xp.stack(values, axis)


@gradient("Pack")
def pack_gradient(applied: Applied, grad: Operand) -> Gradients:
    return raw.Unpack(grad, num=len(applied.inputs), axis=applied.attrs["axis"])


@op("Unpack(value: T) -> output: num*T", runs=STRUCTURAL, T=ANY)
def unpack(value: Array, *, num: int, axis: int = 0) -> list[Array]:
    axis = canonical_axis(axis, value.ndim)
    require(value.shape[axis] == num, f"axis {axis} has size {value.shape[axis]}, not {num}")
    return [piece.squeeze(axis) for piece in _pieces(value, [1] * num, axis)]


@gradient("Unpack")
def unpack_gradient(applied: Applied, *grads: Operand) -> Gradients:
    return (raw.Pack(list(grads), axis=applied.attrs["axis"]),)


def _pieces(value: Array, sizes: list[int], axis: int) -> list[Array]:
    if context().tracing and sizes:
        return list(lax.split(value, sizes, axis))
    return [cut(value, axis, *ends) for ends in pairwise(accumulate(sizes, initial=0))]


@op("Split(split_dim: static int32, value: T) -> output: num_split*T", runs=STRUCTURAL,
    T=ANY, keywords={"split_dim": "axis"})  # fmt: skip
def split(split_dim: np.ndarray, value: Array, *, num_split: int) -> list[Array]:
    require(split_dim.ndim == 0, "the axis must be a scalar")
    axis = canonical_axis(split_dim, value.ndim)
    require(
        num_split > 0 and value.shape[axis] % num_split == 0,
        f"axis {axis}, of size {value.shape[axis]}, does not split evenly {num_split} ways",
    )
    return _pieces(value, [value.shape[axis] // num_split] * num_split, axis)


@op("SplitV(value: T, size_splits: static Tlen, split_dim: static int32) -> output: num_split*T",
    runs=STRUCTURAL, T=ANY, Tlen=(INDEX | types(dt.int8)).default(dt.int64),
    keywords={"split_dim": "axis"})  # fmt: skip
def split_v(
    value: Array, size_splits: np.ndarray, split_dim: np.ndarray, *, num_split: int
) -> list[Array]:
    axis = canonical_axis(split_dim, value.ndim)
    sizes = int_vector(size_splits, "size_splits")
    require(len(sizes) == num_split > 0, f"there are {len(sizes)} sizes for {num_split} outputs")
    if sizes.count(-1) == 1:
        sizes[sizes.index(-1)] = value.shape[axis] - sum(sizes) - 1
    require(
        min(sizes) >= 0 and sum(sizes) == value.shape[axis],
        f"sizes {size_splits.tolist()} do not split axis {axis}, of size {value.shape[axis]}",
    )
    return _pieces(value, sizes, axis)


def _rejoined(grads: tuple[Operand, ...], axis: Operand) -> Operand:
    return raw.ConcatV2(list(grads), axis) if len(grads) > 1 else grads[0]


@gradient("Split")
def split_gradient(applied: Applied, *grads: Operand) -> Gradients:
    return None, _rejoined(grads, applied.inputs[0])


@gradient("SplitV")
def split_v_gradient(applied: Applied, *grads: Operand) -> Gradients:
    return _rejoined(grads, applied.inputs[2]), None, None

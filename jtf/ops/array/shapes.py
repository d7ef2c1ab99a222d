"""Ops that report a shape, or give the same elements another shape or order of axes."""

import math
from collections.abc import Sequence

import numpy as np

from jtf.ops.backprop import shape_of
from jtf.ops.common import INDEX32, canonical_axis, int_vector, require_rank, shape_from
from jtf.ops.declare import (
    ANY,
    STRUCTURAL,
    Applied,
    Array,
    DType,
    Gradients,
    Operand,
    TensorShape,
    gradient,
    no_gradient,
    op,
    raw,
    require,
    xp,
)


def _sizes(sizes: int | Sequence[int], dtype: DType) -> np.ndarray:
    try:
        return np.array(sizes, dtype.numpy)
    except OverflowError:
        raise ValueError(f"{sizes} does not fit {dtype.name}; use out_type=int64") from None


@op("Shape(input: T) -> output: out_type", runs=STRUCTURAL, shape_only=True,
    T=ANY, out_type=INDEX32)  # fmt: skip
def shape(x: Array, *, out_type: DType) -> np.ndarray:
    return _sizes(x.shape, out_type)


@op("ShapeN(input: N*T) -> output: N*out_type", runs=STRUCTURAL, shape_only=True,
    T=ANY, out_type=INDEX32)  # fmt: skip
def shape_n(xs: list[Array], *, out_type: DType) -> list[np.ndarray]:
    return [_sizes(x.shape, out_type) for x in xs]


@op("Size(input: T) -> output: out_type", runs=STRUCTURAL, shape_only=True,
    T=ANY, out_type=INDEX32)  # fmt: skip
def size(x: Array, *, out_type: DType) -> np.ndarray:
    return _sizes(math.prod(x.shape), out_type)


@op("Rank(input: T) -> output: int32", runs=STRUCTURAL, shape_only=True, T=ANY)
def rank(x: Array) -> np.ndarray:
    return np.array(len(x.shape), np.int32)


no_gradient("Shape", "ShapeN", "Size", "Rank")


@op("Reshape(tensor: T, shape: static Tshape) -> output: T", runs=STRUCTURAL, T=ANY, Tshape=INDEX32)
def reshape(x: Array, shape: np.ndarray) -> Array:
    require(shape.ndim <= 1, "the new shape must be a vector")
    sizes = shape.reshape(-1).tolist()
    if min(sizes, default=0) < 0:
        negative = [size for size in sizes if size < 0]
        require(negative == [-1], f"shape {sizes} may have one -1 and no other negative size")
        # Empty dimensions on both sides are left out of the division.
        has_zero = 0 in sizes
        total = math.prod(size for size in x.shape if size or not has_zero)
        sizes[sizes.index(-1)] = total // math.prod(size for size in sizes if size > 0)
    if math.prod(sizes) != x.size:
        raise ValueError(
            f"Input to reshape is a tensor with {x.size} values, "
            f"which do not fill the requested shape {shape.tolist()}"
        )
    return x.reshape(sizes)


@op("ExpandDims(input: T, dim: static Tdim) -> output: T", runs=STRUCTURAL,
    T=ANY, Tdim=INDEX32, keywords={"dim": "axis"})  # fmt: skip
def expand_dims(x: Array, dim: np.ndarray) -> Array:
    axis = canonical_axis(dim, x.ndim + 1)
    return x.reshape((*x.shape[:axis], 1, *x.shape[axis:]))


@op("Squeeze(input: T) -> output: T", runs=STRUCTURAL, T=ANY, keywords={"squeeze_dims": "axis"})
def squeeze(x: Array, *, squeeze_dims: Sequence[int] = ()) -> Array:
    if not squeeze_dims:
        return x.squeeze()
    axes = sorted({canonical_axis(axis, x.ndim) for axis in squeeze_dims})
    for axis in axes:
        require(x.shape[axis] == 1, f"Can not squeeze dim[{axis}], of size {x.shape[axis]}")
    return x.squeeze(tuple(axes))


@gradient("Reshape", "ExpandDims", "Squeeze")
def reshape_gradient(applied: Applied, grad: Operand) -> Gradients:
    x, *others = applied.inputs
    return [raw.Reshape(grad, shape_of(x)), *[None] * len(others)]


@op("EnsureShape(input: T) -> output: T", runs=STRUCTURAL, T=ANY)
def ensure_shape(x: Array, *, shape: TensorShape) -> Array:
    require(
        shape.is_compatible_with(x.shape),
        f"Shape of tensor {list(x.shape)} is not compatible with expected shape {shape}",
    )
    return x


@op("Transpose(x: T, perm: static Tperm) -> y: T", runs=STRUCTURAL,
    T=ANY, Tperm=INDEX32, fixed={"conjugate": False})  # fmt: skip
@op("ConjugateTranspose(x: T, perm: static Tperm) -> y: T", runs=STRUCTURAL,
    T=ANY, Tperm=INDEX32, fixed={"conjugate": True})  # fmt: skip
def transpose(x: Array, perm: np.ndarray, *, conjugate: bool) -> Array:
    axes = [axis + x.ndim if axis < 0 else axis for axis in int_vector(perm, "perm")]
    if sorted(axes) != list(range(x.ndim)):
        raise ValueError(f"perm {perm.tolist()} is not a permutation of {x.ndim} axes")
    moved = x.transpose(axes)
    return xp.conj(moved) if conjugate and x.dtype.kind == "c" else moved


@gradient("Transpose", "ConjugateTranspose")
def transpose_gradient(applied: Applied, grad: Operand) -> Gradients:
    perm = applied.inputs[1]
    if (known := perm.known_value()) is not None:
        inverse = np.argsort(known % max(known.size, 1)).astype(np.int32)
    else:
        inverse = raw.InvertPermutation(raw.FloorMod(perm, raw.Size(perm, out_type=perm.dtype)))
    return getattr(raw, applied.op)(grad, inverse), None


@op("BroadcastTo(input: T, shape: static Tidx) -> output: T", runs=STRUCTURAL, T=ANY, Tidx=INDEX32)
def broadcast_to(x: Array, shape: np.ndarray) -> Array:
    require_rank(shape, 1, "shape")
    sizes = shape_from(shape)
    require(
        x.ndim <= len(sizes) and all(a in (1, b) for a, b in zip(x.shape[::-1], sizes[::-1])),
        f"Unable to broadcast tensor of shape {list(x.shape)} to shape {list(sizes)}",
    )
    return xp.broadcast_to(x, sizes)

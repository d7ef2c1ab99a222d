"""Reductions over axes, and the positions of extremes."""

import math
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np

from jtf.ops.backprop import cast, conj, rank_of, shape_of
from jtf.ops.common import INDEX32, canonical_axis, finite_limits, widened
from jtf.ops.declare import (
    BOOL,
    INDEX,
    NUMERIC,
    PORTABLE,
    QUANTIZED,
    REAL,
    STRUCTURAL,
    Applied,
    Array,
    DType,
    Gradients,
    Operand,
    Types,
    dt,
    gradient,
    kernel,
    no_gradient,
    op,
    raw,
    require,
    types,
    xp,
)
from jtf.ops.derivatives import with_tangents
from jtf.ops.math.division import exact_divide, truncating_divide
from jtf.ops.math.rows import portable

Axes = int | tuple[int, ...] | None


def _extreme(x: Array, axis: Axes, keepdims: bool, largest: bool) -> Array:
    is_integer = x.dtype.kind in "iu"
    initial = (finite_limits(x.dtype) if is_integer else (-np.inf, np.inf))[not largest]
    if isinstance(x, np.ndarray | np.generic):
        reduce: Callable[..., Array] = np.maximum.reduce if largest else np.minimum.reduce
        return reduce(x, axis, keepdims=keepdims, initial=initial)
    result = (jnp.max if largest else jnp.min)(
        x, axis, keepdims=keepdims, initial=None if x.size else initial
    )
    if is_integer:
        return result
    # XLA's vectorised reductions on CPU can drop NaN.
    return jnp.where(jnp.isnan(x).any(axis, keepdims=keepdims), np.nan, result)


def nan_max(x: Array, axis: Axes = None, keepdims: bool = False) -> Array:
    """The maximum: NaN if any element is, and the lowest value over no elements."""
    return _extreme(x, axis, keepdims, largest=True)


def nan_min(x: Array, axis: Axes = None, keepdims: bool = False) -> Array:
    """The minimum: NaN if any element is, and the highest value over no elements."""
    return _extreme(x, axis, keepdims, largest=False)


def _accumulating(method: str) -> Callable[..., Array]:
    def reduce(x: Array, axes: Axes, keepdims: bool) -> Array:
        wide = widened(x)
        total = getattr(wide, method)(axes, wide.dtype, keepdims=keepdims)
        return total if wide is x else total.astype(x.dtype)

    return reduce


_sum = _accumulating("sum")


def _mean(x: Array, axes: tuple[int, ...], keepdims: bool) -> Array:
    count = math.prod([x.shape[axis] for axis in axes])
    if x.dtype.kind in "iu":
        total = x.sum(axes, f"{x.dtype.kind}8", keepdims=keepdims)
        return truncating_divide(total, total.dtype.type(count or 1)).astype(x.dtype)
    if x.dtype.kind == "c":
        count = count or 1  # Only the mean of no real numbers is NaN.
    return exact_divide(_sum(widened(x), axes, keepdims), count).astype(x.dtype)


_root = with_tangents(portable("sqrt"), lambda t, x, y: t * xp.where(y == 0, 0, 0.5 / y))


def _euclidean_norm(x: Array, axes: Axes, keepdims: bool) -> Array:
    wide = widened(x)
    squares = _sum(wide * wide.conj(), axes, keepdims)
    return _root(squares.astype(np.float64) if x.dtype.kind in "iu" else squares).astype(x.dtype)


def _reduced_axes(axes: np.ndarray, rank: int) -> tuple[int, ...]:
    listed = axes.ravel().tolist()
    canonical = tuple([axis % rank for axis in listed if -rank <= axis < rank])
    if len(set(canonical)) != len(listed):
        require(len(canonical) == len(listed), f"Invalid reduction axes {listed} for rank {rank}")
        require(False, f"the axes {listed} contain a duplicate dimension")
    return canonical


def _declare(name: str, reduce: Callable[..., Array], allowed: Types | None) -> None:
    def reduction(x: Array, axes: np.ndarray, *, keep_dims: bool = False) -> Array:
        return reduce(x, _reduced_axes(axes, x.ndim), keep_dims)

    element = "T" if allowed else "bool"
    declared: dict[str, Array] = {"T": allowed} if allowed else {}
    op(
        f"{name}(input: {element}, reduction_indices: static Tidx) -> output: {element}",
        runs=PORTABLE,
        keywords={"reduction_indices": "axis"},
        Tidx=INDEX32,
        **declared,
    )(reduction)
    if name in ("Max", "Min"):
        kernel(name, runs=STRUCTURAL, T=QUANTIZED)(reduction)


_declare("Sum", _sum, NUMERIC)
_declare("Prod", _accumulating("prod"), NUMERIC)
_declare("Mean", _mean, NUMERIC)
_declare("EuclideanNorm", _euclidean_norm, NUMERIC)
_declare("Max", nan_max, REAL | QUANTIZED)
_declare("Min", nan_min, REAL | QUANTIZED)
_declare("All", lambda x, axes, keepdims: x.all(axes, keepdims=keepdims), None)
_declare("Any", lambda x, axes, keepdims: x.any(axes, keepdims=keepdims), None)


def first_extreme(x: Array, axis: int, largest: bool) -> Array:
    return x.argmax(axis) if largest else x.argmin(axis)


@op("ArgMax(input: T, dimension: static Tidx) -> output: output_type", runs=PORTABLE,
    fixed={"largest": True, "find": first_extreme}, T=REAL | QUANTIZED | BOOL,
    Tidx=(INDEX | types(dt.int16)).default(dt.int32),
    output_type=(INDEX | types(dt.int16, dt.uint16)).default(dt.int64))  # fmt: skip
@op("ArgMin(input: T, dimension: static Tidx) -> output: output_type", runs=PORTABLE,
    fixed={"largest": False, "find": first_extreme}, T=REAL | QUANTIZED | BOOL, Tidx=INDEX32,
    output_type=INDEX.default(dt.int64))  # fmt: skip
def arg_extreme(
    x: Array,
    dimension: np.ndarray,
    *,
    output_type: DType,
    largest: bool,
    find: Callable[..., Array],
) -> Array:
    """The first position of the extreme. NaN never wins over a number."""
    require(dimension.ndim == 0, "dimension must be a scalar")
    axis = canonical_axis(dimension, x.ndim, "dimension")
    require(x.shape[axis], f"Reduction axis {axis} is empty in shape {list(x.shape)}")
    if x.dtype.kind not in "iub":
        lowest, highest = finite_limits(x.dtype)
        x = xp.fmax(x, lowest) if largest else xp.fmin(x, highest)
    return find(x, axis, largest).astype(output_type.numpy)


no_gradient("All", "Any", "ArgMax", "ArgMin")


def _with_kept_dims(applied: Applied, reduced: Operand) -> Operand:
    """A tensor of the output's shape, reshaped to broadcast against the input."""
    x = applied.inputs[0]
    if applied.attrs["keep_dims"] or reduced.shape.rank == 0:
        return reduced
    rank = x.shape.rank
    positions = raw.Range(0, raw.Rank(x), 1) if rank is None else np.arange(rank, dtype=np.int32)
    listed = raw.Reshape(_positive_axes(applied), np.array([-1, 1], np.int32))
    is_reduced = raw.Any(raw.Equal(listed, positions), np.int32(0))
    return raw.Reshape(reduced, raw.SelectV2(is_reduced, np.int32(1), shape_of(x)))


def _positive_axes(applied: Applied) -> Operand:
    x, axes = applied.inputs
    return raw.FloorMod(cast(axes, dt.int32), rank_of(x))


@gradient("Sum")
def sum_gradient(applied: Applied, grad: Operand) -> Gradients:
    return [raw.BroadcastTo(_with_kept_dims(applied, grad), shape_of(applied.inputs[0])), None]


@gradient("Mean")
def mean_gradient(applied: Applied, grad: Operand) -> Gradients:
    (x, _), (y,) = applied.inputs, applied.outputs
    if x.shape.is_fully_defined() and y.shape.is_fully_defined():
        count = x.shape.num_elements() // max(y.shape.num_elements(), 1)
    else:
        sizes = raw.Size(x, out_type=dt.int64), raw.Size(y, out_type=dt.int64)
        count = raw.Cast(sizes[0] // raw.Maximum(sizes[1], np.int64(1)), DstT=grad.dtype)
    return sum_gradient(applied, grad / count)


@gradient("Max", "Min")
def extreme_gradient(applied: Applied, grad: Operand) -> Gradients:
    """Tied elements share the gradient equally."""
    x, axes = applied.inputs
    chosen = raw.Cast(raw.Equal(x, _with_kept_dims(applied, applied.outputs[0])), DstT=grad.dtype)
    return [chosen / raw.Sum(chosen, axes, keep_dims=True) * _with_kept_dims(applied, grad), None]


@gradient("EuclideanNorm")
def euclidean_norm_gradient(applied: Applied, grad: Operand) -> Gradients:
    direction = raw.DivNoNan(applied.inputs[0], _with_kept_dims(applied, applied.outputs[0]))
    return [direction * _with_kept_dims(applied, grad), None]


@gradient("Prod")
def product_gradient(applied: Applied, grad: Operand) -> Gradients:
    """Multiplies the other elements from both sides, since dividing fails at zeros."""
    x, first = applied.inputs[0], np.int32(0)
    reduced = raw.Reshape(_positive_axes(applied), np.array([-1], np.int32))
    kept, _ = raw.ListDiff(raw.Range(0, raw.Rank(x), 1), reduced)
    order = raw.ConcatV2([reduced, kept], first)
    moved = raw.Transpose(x, order)
    sizes = [raw.Prod(raw.GatherV2(shape_of(x), axes, first), first) for axes in (reduced, kept)]
    flat = raw.Reshape(moved, raw.Pack(sizes))
    before = raw.Cumprod(flat, first, exclusive=True)
    others = conj(before * raw.Cumprod(flat, first, exclusive=True, reverse=True))
    others = raw.Transpose(raw.Reshape(others, shape_of(moved)), raw.InvertPermutation(order))
    return [raw.Reshape(others * _with_kept_dims(applied, grad), shape_of(x)), None]

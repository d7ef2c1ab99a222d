"""Ops that write or combine slices by index."""

import math
from typing import Literal

import numpy as np

from jtf.ops.array.gathering import SHORT_INDEX, ignores_bad_indices, row_numbers
from jtf.ops.backprop import cast, shape_of
from jtf.ops.common import require_rank, shape_from, zeros
from jtf.ops.declare import (
    ANY,
    BOOL,
    INDEX,
    NUMERIC,
    PORTABLE,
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

Combiner = Literal["set", "add", "subtract", "multiply", "min", "max"]
_UFUNCS = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
}


def scatter_rows(x: Array, rows: Array, updates: Array, how: Combiner) -> Array:
    """A copy of `x` with `updates[i]` combined into row `rows[i]`, in order."""
    if x.dtype == bool:
        how = "max" if how == "add" else how
    elif how in ("min", "max") and x.dtype.kind not in "iu":
        # TensorFlow keeps a NaN that is there already, and ignores one in the updates.
        neutral = np.array(np.inf if how == "min" else -np.inf, x.dtype)
        updates = xp.where(xp.isnan(updates), neutral, updates)
    if context().tracing:
        place = xp.asarray(x).at[rows]
        return getattr(place, how)(updates, mode="drop", wrap_negative_indices=False)
    x = np.array(x, order="C")
    if how == "set":
        x[rows] = updates
    else:
        # `ufunc.at` is only fast on vectors.
        width = math.prod(x.shape[1:])
        elements = rows.astype(np.int64)[:, None] * width + np.arange(width) if width != 1 else rows
        _UFUNCS[how].at(x.reshape(-1), elements.reshape(-1), updates.reshape(-1))
    return x


def scatter_nd_into(x: Array, indices: Array, updates: Array, how: Combiner, policy: str) -> Array:
    lenient = ignores_bad_indices(policy)
    require(x.ndim > 0, "the output must be at least a vector")
    require(indices.ndim > 1, "indices must have a last axis for each index's coordinates")
    depth = indices.shape[-1]
    inner = x.shape[depth:]
    require(
        depth <= x.ndim and updates.shape == indices.shape[:-1] + inner,
        f"updates {list(updates.shape)} do not fit indices {list(indices.shape)} "
        f"into shape {list(x.shape)}",
    )
    if indices.size == updates.size == 0:
        return x
    require(min(x.size, indices.size, updates.size) > 0, "indices and updates for an empty output")
    rows, inside = row_numbers(indices.reshape(-1, depth), x.shape, lenient)
    table, updates = x.reshape(-1, *inner), updates.reshape(-1, *inner)
    if lenient and context().tracing:
        rows = xp.where(inside, rows, -1)
    elif lenient:
        rows, updates = rows[inside], updates[inside]
    return scatter_rows(table, rows, updates, how).reshape(x.shape)


@op("ScatterNd(indices: Tindices, updates: T, shape: static Tindices) -> output: T",
    runs=STRUCTURAL, T=ANY, Tindices=SHORT_INDEX)  # fmt: skip
def scatter_nd(
    indices: Array, updates: Array, shape: np.ndarray, *, bad_indices_policy: str = ""
) -> Array:
    require_rank(shape, 1, "shape")
    empty = zeros(shape_from(shape), updates.dtype)
    return scatter_nd_into(empty, indices, updates, "add", bad_indices_policy)


def _picked(applied: Applied, x: Operand, indices: Operand) -> Operand:
    return raw.GatherNd(x, indices, bad_indices_policy=applied.attrs["bad_indices_policy"])


@gradient("ScatterNd")
def scatter_nd_gradient(applied: Applied, grad: Operand) -> Gradients:
    return None, _picked(applied, grad, applied.inputs[0]), None


def tensor_scatter(
    x: Array, indices: Array, updates: Array, *, how: Combiner, bad_indices_policy: str = ""
) -> Array:
    return scatter_nd_into(x, indices, updates, how, bad_indices_policy)


for _name, _how, _runs, _index in [
    ("Update", "set", STRUCTURAL, SHORT_INDEX | types(dt.uint16)),
    ("Add", "add", PORTABLE, INDEX),
    ("Sub", "subtract", PORTABLE, INDEX),
    ("Min", "min", PORTABLE, INDEX),
    ("Max", "max", PORTABLE, INDEX),
]:
    _spec = f"TensorScatter{_name}(tensor: T, indices: Tindices, updates: T) -> output: T"
    op(_spec, runs=_runs, fixed={"how": _how}, T=ANY, Tindices=_index)(tensor_scatter)

op("ScatterNdNonAliasingAdd(input: T, indices: Tindices, updates: T) -> output: T", runs=PORTABLE,
   fixed={"how": "add"}, T=NUMERIC | BOOL, Tindices=INDEX)(tensor_scatter)  # fmt: skip


@gradient("TensorScatterAdd", "TensorScatterSub", "ScatterNdNonAliasingAdd")
def tensor_scatter_add_gradient(applied: Applied, grad: Operand) -> Gradients:
    picked = _picked(applied, grad, applied.inputs[1])
    return grad, None, -picked if applied.op == "TensorScatterSub" else picked


@gradient("TensorScatterUpdate")
def tensor_scatter_update_gradient(applied: Applied, grad: Operand) -> Gradients:
    _, indices, updates = applied.inputs
    policy = applied.attrs["bad_indices_policy"]
    kept = raw.TensorScatterUpdate(grad, indices, raw.ZerosLike(updates), bad_indices_policy=policy)
    return kept, None, _picked(applied, grad, indices)


@gradient("TensorScatterMin", "TensorScatterMax")
def tensor_scatter_extreme_gradient(applied: Applied, grad: Operand) -> Gradients:
    """Everything that equals the result shares its gradient evenly."""
    (x, indices, updates), (result,) = applied.inputs, applied.outputs
    x_won = cast(raw.Equal(x, result), grad.dtype)
    update_won = cast(raw.Equal(updates, _picked(applied, result, indices)), grad.dtype)
    shape, policy = cast(shape_of(x), indices.dtype), applied.attrs["bad_indices_policy"]
    share = grad / (x_won + raw.ScatterNd(indices, update_won, shape, bad_indices_policy=policy))
    return share * x_won, None, _picked(applied, share, indices) * update_won


def inplace(x: Array, i: Array, v: Array, *, how: Combiner) -> Array:
    """Returns a new tensor, and row numbers wrap around. `x` itself is never changed."""
    require_rank(i, 1, "i")
    require(
        x.ndim > 0 and v.shape == i.shape + x.shape[1:],
        f"v {list(v.shape)} is not {i.size} rows of x {list(x.shape)}",
    )
    return scatter_rows(x, i % x.shape[0], v, how) if x.size else x


for _name, _how, _runs in [
    ("Update", "set", STRUCTURAL),
    ("Add", "add", PORTABLE),
    ("Sub", "subtract", PORTABLE),
]:
    op(f"Inplace{_name}(x: T, i: int32, v: T) -> y: T", runs=_runs, fixed={"how": _how}, T=ANY)(
        inplace
    )

"""Ops that pick slices by index."""

import math

import numpy as np

from jtf.ops.backprop import cast, ints, joined, rank_of, shape_of
from jtf.ops.common import canonical_axis, check_indices, require_scalar, zeros
from jtf.ops.declare import (
    ANY,
    INDEX,
    STRUCTURAL,
    Applied,
    Array,
    Gradients,
    Operand,
    check,
    dt,
    gradient,
    op,
    raw,
    require,
    types,
    xp,
)
from jtf.ops.portable import take

SHORT_INDEX = INDEX | types(dt.int16)


def gather_along(params: Array, indices: Array, axis: int, batch_dims: int = 0) -> Array:
    size, inner = params.shape[axis], params.shape[axis + 1 :]
    shape = params.shape[:axis] + indices.shape[batch_dims:] + inner
    if 0 in shape:
        return zeros(shape, params.dtype)
    check_indices(indices, size)
    if not batch_dims:
        return take(params, indices, axis)
    batch, outer = math.prod(params.shape[:batch_dims]), math.prod(params.shape[:axis])
    starts = xp.arange(outer, dtype=np.int64).reshape(batch, -1, 1) * size
    rows = params.reshape(outer * size, *inner)
    return take(rows, starts + indices.reshape(batch, 1, -1)).reshape(shape)


@op("GatherV2(params: Tparams, indices: known Tindices, axis: static Taxis) -> output: Tparams",
    runs=STRUCTURAL, Tparams=ANY, Tindices=SHORT_INDEX, Taxis=INDEX)  # fmt: skip
def gather_v2(params: Array, indices: Array, axis: np.ndarray, *, batch_dims: int = 0) -> Array:
    require_scalar(axis, "axis")
    along = canonical_axis(axis, params.ndim)
    if batch_dims:
        require(abs(batch_dims) <= indices.ndim, f"batch_dims {batch_dims} exceeds indices' rank")
        batch_dims += indices.ndim if batch_dims < 0 else 0
        require(batch_dims <= along, f"batch_dims {batch_dims} must not exceed axis {along}")
        require(
            params.shape[:batch_dims] == indices.shape[:batch_dims],
            f"params {list(params.shape)} and indices {list(indices.shape)} differ "
            f"in their first {batch_dims} dimensions",
        )
    return gather_along(params, indices, along, batch_dims)


@op("Gather(params: Tparams, indices: known Tindices) -> output: Tparams", runs=STRUCTURAL,
    Tparams=ANY, Tindices=INDEX)  # fmt: skip
def gather(params: Array, indices: Array, *, validate_indices: bool = True) -> Array:
    """As in TensorFlow, indices are checked whatever `validate_indices` says."""
    require(params.ndim > 0, "params must be at least 1 dimensional")
    return gather_along(params, indices, 0)


def ungathered_rows(grad: Operand, indices: Operand, shape: Operand) -> Operand:
    """The gradient of a gather along axis 0 from a tensor of this shape."""
    return raw.UnsortedSegmentSum(grad, indices, shape[0])


def ungathered(
    grad: Operand, indices: Operand, shape: Operand, axis: Operand, batch_dims: int
) -> Operand:
    """The gradient of any gather, as a sum over the rows of [everything up to the axis, rest]."""
    zero, one = np.int32(0), np.int32(1)
    size, inner = (
        raw.GatherV2(shape, axis, zero),
        raw.Slice(shape, raw.Pack([axis + one]), ints(-1)),
    )
    outer = raw.Slice(shape, ints(0), raw.Pack([axis]))
    batch, between = raw.Prod(outer[:batch_dims], zero), raw.Prod(outer[batch_dims:], zero)
    picks = raw.Prod(shape_of(indices)[batch_dims:], zero)
    rows = batch * between * size
    starts = raw.Reshape(raw.Range(zero, batch * between, one), raw.Pack([batch, between, one]))
    ids = starts * size + raw.Reshape(cast(indices, dt.int32), raw.Pack([batch, one, picks]))
    slices = raw.Reshape(grad, joined(raw.Pack([batch, between, picks]), inner))
    return raw.Reshape(raw.UnsortedSegmentSum(slices, ids, rows), shape)


@gradient("Gather")
def gather_gradient(applied: Applied, grad: Operand) -> Gradients:
    params, indices = applied.inputs
    return ungathered_rows(grad, indices, shape_of(params)), None


@gradient("GatherV2")
def gather_v2_gradient(applied: Applied, grad: Operand) -> Gradients:
    params, indices, axis = applied.inputs
    batch_dims = applied.attrs["batch_dims"]
    batch_dims += len(indices.shape) if batch_dims < 0 else 0
    if batch_dims == 0 and axis.known_value() == 0:
        return ungathered_rows(grad, indices, shape_of(params)), None, None
    axis = raw.FloorMod(cast(axis, dt.int32), rank_of(params))
    return ungathered(grad, indices, shape_of(params), axis, batch_dims), None, None


def ignores_bad_indices(policy: str) -> bool:
    require(policy in ("", "DEFAULT", "ERROR", "IGNORE"), f"unknown bad_indices_policy {policy!r}")
    return policy == "IGNORE"


def row_numbers(indices: Array, shape: tuple[int, ...], lenient: bool) -> tuple[Array, Array]:
    """Each index vector as one number in the flattened leading axes, and whether it is inside."""
    sizes = np.array(shape[: indices.shape[-1]], np.int64)
    rows = xp.zeros(indices.shape[:-1], np.int64)
    inside = xp.ones(indices.shape[:-1], bool)
    for axis, size in enumerate(sizes):
        index = indices[..., axis].astype(np.int64)
        fits = (index >= 0) & (index < size)
        if not lenient:
            check(fits, f"index {{}} does not index into axis {axis} of shape {list(shape)}", index)
        rows, inside = rows * size + index, inside & fits
    return rows, inside


@op("GatherNd(params: Tparams, indices: known Tindices) -> output: Tparams", runs=STRUCTURAL,
    Tparams=ANY, Tindices=SHORT_INDEX)  # fmt: skip
def gather_nd(params: Array, indices: Array, *, bad_indices_policy: str = "") -> Array:
    lenient = ignores_bad_indices(bad_indices_policy)
    require(params.ndim > 0 and indices.ndim > 0, "params and indices must be at least vectors")
    depth = indices.shape[-1]
    require(depth <= params.ndim, f"indices of length {depth} exceed params' rank {params.ndim}")
    inner = params.shape[depth:]
    if 0 in indices.shape[:-1]:
        return zeros(indices.shape[:-1] + inner, params.dtype)
    require(params.size > 0, f"elements were requested from empty params {list(params.shape)}")
    rows, inside = row_numbers(indices, params.shape, lenient)
    picked = take(params.reshape(-1, *inner), rows)
    if not lenient:
        return picked
    return xp.where(inside.reshape(rows.shape + (1,) * len(inner)), picked, zeros((), params.dtype))


@gradient("GatherNd")
def gather_nd_gradient(applied: Applied, grad: Operand) -> Gradients:
    params, indices = applied.inputs
    shape, policy = cast(shape_of(params), indices.dtype), applied.attrs["bad_indices_policy"]
    return raw.ScatterNd(indices, grad, shape, bad_indices_policy=policy), None

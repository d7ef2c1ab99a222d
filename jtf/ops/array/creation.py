"""Ops that make a tensor from a shape or a few numbers."""

import math

import numpy as np
from jax import lax

from jtf.ops.backprop import ints
from jtf.ops.common import (
    INDEX32,
    are_within,
    as_scalar,
    require_rank,
    require_scalar,
    shape_from,
    widened,
    zeros,
)
from jtf.ops.declare import (
    ANY,
    BOOL,
    COMPLEX,
    FLOAT,
    INDEX,
    PORTABLE,
    REAL,
    STRUCTURAL,
    Applied,
    Array,
    DType,
    Gradients,
    Operand,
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
from jtf.ops.derivatives import held


@op("Fill(dims: static index_type, value: T) -> output: T", runs=STRUCTURAL,
    T=ANY, index_type=INDEX32)  # fmt: skip
def fill(dims: np.ndarray, value: Array) -> Array:
    return xp.full(shape_from(dims, "dims"), as_scalar(value, "value"), value.dtype)


@gradient("Fill")
def fill_gradient(applied: Applied, grad: Operand) -> Gradients:
    return None, raw.Sum(raw.Reshape(grad, ints(-1)), np.int32(0))


@op("Empty(shape: static int32) -> output: dtype", runs=STRUCTURAL, dtype=ANY)
def empty(shape: np.ndarray, *, dtype: DType, init: bool = False) -> Array:
    """Zeros, which serve as well when `init` allows any contents."""
    require_rank(shape, 1, "shape")
    return zeros(shape_from(shape), dtype.numpy)


@op("ZerosLike(x: T) -> y: T", runs=STRUCTURAL,
    T=ANY, kernel_types={"T": ANY - types(dt.variant, dt.resource)})  # fmt: skip
def zeros_like(x: Array) -> Array:
    return zeros(x.shape, x.dtype)


@op("OnesLike(x: T) -> y: T", runs=STRUCTURAL, T=REAL | COMPLEX | BOOL)
def ones_like(x: Array) -> Array:
    return xp.ones(x.shape, x.dtype)


def _range_length(start: np.ndarray, limit: np.ndarray, delta: np.ndarray) -> int:
    require(delta != 0, "Range requires delta != 0")
    require(
        start <= limit if delta > 0 else start >= limit,
        f"Range cannot go from {start} to {limit} in steps of {delta}",
    )
    if start.dtype.kind in "iu":
        return -((int(start) - int(limit)) // int(delta))
    length = float(abs((limit - start) / delta))
    require(length < 2**63, f"Range from {start} to {limit} in steps of {delta} is too long")
    return math.ceil(length)


@op("Range(start: static Tidx, limit: static Tidx, delta: static Tidx) -> output: Tidx",
    runs=PORTABLE, Tidx=(REAL - types(dt.uint8)).default(dt.int32))  # fmt: skip
def range_(start: np.ndarray, limit: np.ndarray, delta: np.ndarray) -> Array:
    start, delta = as_scalar(start, "start"), as_scalar(delta, "delta")
    length = _range_length(start, as_scalar(limit, "limit"), delta)
    steps = lax.iota(np.int64, length) if context().tracing else np.arange(length)
    return start + steps.astype(start.dtype) * delta


@op("LinSpace(start: T, stop: T, num: static Tidx) -> output: T", runs=PORTABLE,
    T=FLOAT, Tidx=INDEX32)  # fmt: skip
def linspace(start: Array, stop: Array, num: np.ndarray) -> Array:
    for name, value in {"start": start, "stop": stop, "num": num}.items():
        require_scalar(value, name)
    require(num > 0, f"LinSpace requires num > 0, but it is {num}")
    start, stop = held(start), held(stop)
    if (gaps := int(num) - 1) == 0:
        return start.reshape(1)
    first = widened(start)
    body = first + (widened(stop) - first) / gaps * xp.arange(1, gaps, dtype=first.dtype)
    return xp.concatenate([start.reshape(1), body.astype(start.dtype), stop.reshape(1)])


def _scattered(indices: np.ndarray, depth: int, on: np.ndarray, off: np.ndarray) -> np.ndarray:
    cells = np.empty(indices.size * depth, on.dtype)
    cells[...] = off
    places = np.arange(indices.size) * depth + indices
    if not are_within(indices, depth):
        places = places[(indices >= 0) & (indices < depth)]
    cells[places] = on
    return cells


@op("OneHot(indices: TI, depth: static int32, on_value: T, off_value: T) -> output: T",
    runs=STRUCTURAL, T=ANY, TI=(INDEX | types(dt.uint8, dt.int8)).default(dt.int64))  # fmt: skip
def one_hot(indices: Array, depth: np.ndarray, on: Array, off: Array, *, axis: int = -1) -> Array:
    for name, value in {"depth": depth, "on_value": on, "off_value": off}.items():
        require_scalar(value, name)
    require(depth >= 0, f"depth must not be negative, but is {int(depth)}")
    require(-1 <= axis <= indices.ndim, f"axis {axis} is outside [-1, {indices.ndim}]")
    axis = indices.ndim if axis == -1 else axis
    if axis == indices.ndim and not context().tracing:
        return _scattered(indices.reshape(-1), int(depth), on, off).reshape(*indices.shape, depth)
    classes = xp.arange(int(depth), dtype=np.int32).reshape(
        int(depth), *[1] * (indices.ndim - axis)
    )
    return held(xp.where(xp.expand_dims(indices, axis) == classes, on, off))


no_gradient("Empty", "ZerosLike", "OnesLike", "Range", "LinSpace", "OneHot")

"""Ops that reverse or rotate axes."""

from collections.abc import Callable

import numpy as np
from jax import lax

from jtf.ops.backprop import attrs_of
from jtf.ops.common import INDEX32, canonical_axis, check_indices, int_vector
from jtf.ops.declare import (
    ANY,
    BOOL,
    COMPLEX,
    INDEX,
    REAL,
    STRING,
    STRUCTURAL,
    Applied,
    Array,
    Gradients,
    Operand,
    context,
    dt,
    gradient,
    is_known,
    op,
    raw,
    require,
    xp,
)
from jtf.ops.portable import cut, flipped, take

_REVERSIBLE = REAL | COMPLEX | BOOL | STRING


@op("ReverseV2(tensor: T, axis: static Tidx) -> output: T", runs=STRUCTURAL,
    T=_REVERSIBLE, Tidx=INDEX32)  # fmt: skip
def reverse_v2(x: Array, axis: np.ndarray) -> Array:
    if x.ndim == 0:
        return x
    axes = [canonical_axis(item, x.ndim) for item in int_vector(axis, "axis")]
    require(len(set(axes)) == len(axes), f"an axis is given more than once in {axis.tolist()}")
    return flipped(x, axes)


@op("Reverse(tensor: T, dims: static bool) -> output: T", runs=STRUCTURAL, T=_REVERSIBLE)
def reverse(x: Array, dims: np.ndarray) -> Array:
    require(x.ndim == 0 or dims.shape == (x.ndim,), f"dims must be a vector of length {x.ndim}")
    return reverse_v2(x, np.flatnonzero(dims))


@op("ReverseSequence(input: T, seq_lengths: Tlen) -> output: T", runs=STRUCTURAL,
    T=ANY, Tlen=INDEX.default(dt.int64))  # fmt: skip
def reverse_sequence(x: Array, lengths: Array, *, seq_dim: int, batch_dim: int = 0) -> Array:
    require(
        seq_dim != batch_dim and 0 <= seq_dim < x.ndim and 0 <= batch_dim < x.ndim,
        f"seq_dim {seq_dim} and batch_dim {batch_dim} must be two of the axes in [0, {x.ndim})",
    )
    batch, steps = x.shape[batch_dim], x.shape[seq_dim]
    require(lengths.shape == (batch,), f"seq_lengths must be a vector of length {batch}")
    check_indices(lengths, steps + 1, "sequence length")
    if x.size == 0:
        return x
    step, length = xp.arange(steps), lengths[:, None]
    sources = xp.where(step < length, length - 1 - step, step) + xp.arange(batch)[:, None] * steps
    moved = xp.moveaxis(x, (batch_dim, seq_dim), (0, 1))
    picked = take(moved.reshape(batch * steps, *moved.shape[2:]), sources)
    return xp.moveaxis(picked, (0, 1), (batch_dim, seq_dim))


@gradient("Reverse", "ReverseV2")
def reverse_gradient(applied: Applied, grad: Operand) -> Gradients:
    return getattr(raw, applied.op)(grad, applied.inputs[1]), None


@gradient("ReverseSequence")
def reverse_sequence_gradient(applied: Applied, grad: Operand) -> Gradients:
    axes = attrs_of(applied, "seq_dim", "batch_dim")
    return raw.ReverseSequence(grad, applied.inputs[1], **axes), None


def _rotated(x: Array, start: int, axis: int) -> Array:
    return xp.concatenate([cut(x, axis, start, x.shape[axis]), cut(x, axis, 0, start)], axis)


@op("Roll(input: T, shift: known Tshift, axis: static Taxis) -> output: T", runs=STRUCTURAL,
    fixed={"rotated": _rotated}, T=ANY, Tshift=INDEX, Taxis=INDEX)  # fmt: skip
def roll(x: Array, shift: Array, axis: np.ndarray, *, rotated: Callable[..., Array]) -> Array:
    require(x.ndim > 0, "the input must be 1-D or higher")
    require(
        shift.shape == axis.shape and axis.ndim <= 1,
        "shift and axis must be scalars, or vectors of one length",
    )
    axes = [canonical_axis(item, x.ndim) for item in axis.reshape(-1)]
    for item, along in enumerate(axes if x.size else ()):
        size = x.shape[along]
        start = size - shift.reshape(-1)[item] % size
        if is_known(start):
            x = (rotated if context().tracing else _rotated)(x, int(start), along)
        else:
            twice = xp.concatenate([x, x], along)
            x = lax.dynamic_slice_in_dim(twice, start, size, along, allow_negative_indices=False)
    return x


@gradient("Roll")
def roll_gradient(applied: Applied, grad: Operand) -> Gradients:
    _, shift, axis = applied.inputs
    return raw.Roll(grad, -shift, axis), None, None

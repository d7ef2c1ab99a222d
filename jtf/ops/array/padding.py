"""Padding with a constant or with a reflection."""

from typing import Any, Literal

import numpy as np
from jax import lax

from jtf.ops.backprop import cast, shape_of
from jtf.ops.common import INDEX32, require_scalar, zeros
from jtf.ops.declare import (
    ANY,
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
    xp,
)
from jtf.ops.portable import cut, flipped

Mirror = Literal["REFLECT", "SYMMETRIC"]


def margins_from(paddings: np.ndarray, rank: int, name: str = "paddings") -> list[list[int]]:
    require(
        paddings.shape == (rank, 2),
        f"{name} must have shape [{rank}, 2], but has {list(paddings.shape)}",
    )
    require((paddings >= 0).all(), f"{name} must not be negative")
    return paddings.tolist()


@op("PadV2(input: T, paddings: static Tpaddings, constant_values: T) -> output: T",
    runs=STRUCTURAL, T=ANY, Tpaddings=INDEX32)  # fmt: skip
def pad_v2(x: Array, paddings: np.ndarray, value: Array) -> Array:
    require_scalar(value, "constant_values")
    margins = margins_from(paddings, x.ndim)
    if context().tracing:
        return lax.pad(x, lax.stop_gradient(value), [(low, high, 0) for low, high in margins])
    padded = np.full([size + sum(pair) for size, pair in zip(x.shape, margins)], value, x.dtype)
    inside: list[Any] = [
        slice(before, before + size) for size, (before, _) in zip(x.shape, margins)
    ]
    padded[(*inside, ...)] = x
    return padded


@op("Pad(input: T, paddings: static Tpaddings) -> output: T", runs=STRUCTURAL,
    T=ANY, Tpaddings=INDEX32)  # fmt: skip
def pad(x: Array, paddings: np.ndarray) -> Array:
    return pad_v2(x, paddings, zeros((), x.dtype))


@gradient("Pad", "PadV2")
def pad_gradient(applied: Applied, grad: Operand) -> Gradients:
    x, paddings, *value = applied.inputs
    before, _ = raw.Unpack(cast(paddings, dt.int32), num=2, axis=1)
    return [raw.Slice(grad, before, shape_of(x)), None, *[None] * len(value)]


def _edge(size: int, before: int, after: int, mode: Mirror) -> int:
    """How many border elements the mirror leaves out."""
    skip = int(mode == "REFLECT")
    require(
        max(before, after) <= size - skip,
        f"{mode} paddings ({before}, {after}) are too large for a dimension of size {size}",
    )
    return skip


@op("MirrorPad(input: T, paddings: static Tpaddings) -> output: T", runs=STRUCTURAL,
    T=ANY, Tpaddings=INDEX32)  # fmt: skip
def mirror_pad(x: Array, paddings: np.ndarray, *, mode: Mirror) -> Array:
    for axis, (before, after) in enumerate(margins_from(paddings, x.ndim)):
        size = x.shape[axis]
        skip = _edge(size, before, after, mode)
        if before or after:
            head = flipped(cut(x, axis, skip, skip + before), [axis])
            tail = flipped(cut(x, axis, size - skip - after, size - skip), [axis])
            x = xp.concatenate([head, x, tail], axis)
    return x


@op("MirrorPadGrad(input: T, paddings: static Tpaddings) -> output: T", runs=STRUCTURAL,
    T=ANY, Tpaddings=INDEX32)  # fmt: skip
def mirror_pad_grad(x: Array, paddings: np.ndarray, *, mode: Mirror) -> Array:
    """Folds each margin back onto the elements that it mirrored."""
    for axis, (before, after) in enumerate(margins_from(paddings, x.ndim)):
        size = x.shape[axis] - before - after
        skip = _edge(size, before, after, mode)
        total = cut(x, axis, before, before + size)
        for start, length, target in (0, before, skip), (before + size, after, size - skip - after):
            if length:
                margins = np.zeros((x.ndim, 2), np.int64)
                margins[axis] = target, size - target - length
                total = total + pad(flipped(cut(x, axis, start, start + length), [axis]), margins)
        x = total
    return x


@gradient("MirrorPad", "MirrorPadGrad")
def mirror_pad_gradient(applied: Applied, grad: Operand) -> Gradients:
    transposed = raw.MirrorPadGrad if applied.op == "MirrorPad" else raw.MirrorPad
    return transposed(grad, applied.inputs[1], mode=applied.attrs["mode"]), None

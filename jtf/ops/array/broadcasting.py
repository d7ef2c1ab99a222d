"""The shape arithmetic of broadcasting, and ops that choose between or repeat elements."""

import numpy as np

from jtf.ops.backprop import cast, ints, rank_of, shape_of, unbroadcast
from jtf.ops.common import INDEX32, int_vector, require_rank, shape_from
from jtf.ops.declare import (
    ANY,
    PORTABLE,
    STRUCTURAL,
    Applied,
    Array,
    Gradients,
    Operand,
    check,
    dt,
    gradient,
    no_gradient,
    op,
    raw,
    require,
    xp,
)


def _aligned(s0: Array, s1: Array) -> list[Array]:
    """Two shapes with ones in front of the shorter, checked to broadcast together."""
    require_rank(s0, 1, "s0")
    require_rank(s1, 1, "s1")
    rank = max(s0.size, s1.size)
    a, b = (xp.concatenate([xp.ones(rank - s.size, s.dtype), s]) for s in (s0, s1))
    check((a == b) | (a == 1) | (b == 1), "Incompatible shapes: size {} meets size {}", a, b)
    return [a, b]


@op("BroadcastArgs(s0: T, s1: T) -> r0: T", runs=PORTABLE, T=INDEX32)
def broadcast_args(s0: Array, s1: Array) -> Array:
    a, b = _aligned(s0, s1)
    return xp.where(a == 1, b, a)


@op("BroadcastGradientArgs(s0: static T, s1: static T) -> r0: T, r1: T", runs=PORTABLE, T=INDEX32)
def broadcast_gradient_args(s0: np.ndarray, s1: np.ndarray) -> tuple[np.ndarray, ...]:
    shapes = int_vector(s0, "s0"), int_vector(s1, "s1")
    if shapes[0] == shapes[1]:
        return s0[:0], s0[:0]
    rank = len(np.broadcast_shapes(*shapes))
    padded = ([1] * (rank - len(shape)) + shape for shape in shapes)
    return tuple(np.flatnonzero(np.equal(shape, 1)).astype(s0.dtype) for shape in padded)


no_gradient("BroadcastArgs", "BroadcastGradientArgs")


@gradient("BroadcastTo")
def broadcast_to_gradient(applied: Applied, grad: Operand) -> Gradients:
    return unbroadcast(grad, applied.inputs[0]), None


@op("SelectV2(condition: bool, t: T, e: T) -> output: T", runs=STRUCTURAL, T=ANY)
def select_v2(condition: Array, t: Array, e: Array) -> Array:
    return xp.where(condition, t, e)


@op("Select(condition: bool, t: T, e: T) -> output: T", runs=STRUCTURAL,
    T=ANY, keywords={"t": "x", "e": "y"})  # fmt: skip
def select(condition: Array, t: Array, e: Array) -> Array:
    """A vector condition chooses whole rows."""
    require(t.shape == e.shape, f"the branches have shapes {list(t.shape)} and {list(e.shape)}")
    require(
        condition.shape in ((), t.shape, t.shape[:1]),
        f"a condition of shape {list(condition.shape)} does not fit values of {list(t.shape)}",
    )
    return xp.where(condition.reshape(condition.shape + (1,) * (t.ndim - condition.ndim)), t, e)


@gradient("Select")
def select_gradient(applied: Applied, grad: Operand) -> Gradients:
    condition, zeros = applied.inputs[0], raw.ZerosLike(grad)
    return None, raw.Select(condition, grad, zeros), raw.Select(condition, zeros, grad)


@gradient("SelectV2")
def select_v2_gradient(applied: Applied, grad: Operand) -> Gradients:
    condition, t, e = applied.inputs
    zero = np.zeros((), grad.dtype.numpy)
    return (
        None,
        unbroadcast(raw.SelectV2(condition, grad, zero), t) if applied.needs[1] else None,
        unbroadcast(raw.SelectV2(condition, zero, grad), e) if applied.needs[2] else None,
    )


@op("Tile(input: T, multiples: static Tmultiples) -> output: T", runs=STRUCTURAL,
    T=ANY, Tmultiples=INDEX32)  # fmt: skip
def tile(x: Array, multiples: np.ndarray) -> Array:
    require(multiples.shape == (x.ndim,), f"multiples must be a vector of length {x.ndim}")
    return xp.tile(x, shape_from(multiples, "multiples")) if x.ndim else x


@gradient("Tile")
def tile_gradient(applied: Applied, grad: Operand) -> Gradients:
    x, multiples = applied.inputs
    pairs = raw.Pack([cast(multiples, dt.int32), shape_of(x)], axis=1)
    copies = raw.Range(np.int32(0), rank_of(x) * 2, np.int32(2))
    return raw.Sum(raw.Reshape(grad, raw.Reshape(pairs, ints(-1))), copies), None

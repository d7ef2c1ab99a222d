"""Ops that move blocks of spatial positions into the batch or the depth, and back."""

import math
from collections.abc import Callable
from typing import Literal

import numpy as np

from jtf.ops.array.padding import margins_from, pad
from jtf.ops.backprop import attrs_of
from jtf.ops.common import INDEX32, int_vector, require_rank
from jtf.ops.declare import (
    ANY,
    STRUCTURAL,
    Applied,
    Array,
    Gradients,
    Operand,
    gradient,
    op,
    raw,
    require,
    xp,
)
from jtf.ops.portable import cut

Layout = Literal["NHWC", "NCHW", "NCHW_VECT_C"]


def _block_sizes(x: Array, block_shape: np.ndarray) -> list[int]:
    block = int_vector(block_shape, "block_shape")
    require(x.ndim > len(block), f"the input's rank must exceed {len(block)}, but is {x.ndim}")
    require(all(size > 0 for size in block), f"block sizes {block} must be positive")
    return block


def _offsets_first(count: int, rank: int) -> list[int]:
    """Reorders [batch, blocks 1, offset 1, ..., rest] to [offsets, batch, blocks, rest]."""
    end = 2 * count + 1
    return [*range(2, end, 2), 0, *range(1, end, 2), *range(end, rank + count)]


@op("SpaceToBatchND(input: T, block_shape: static Tblock_shape, paddings: static Tpaddings)"
    " -> output: T", runs=STRUCTURAL, T=ANY, Tblock_shape=INDEX32, Tpaddings=INDEX32)  # fmt: skip
def space_to_batch_nd(x: Array, block_shape: np.ndarray, paddings: np.ndarray) -> Array:
    block = _block_sizes(x, block_shape)
    rest = x.shape[len(block) + 1 :]
    x = pad(x, np.array([[0, 0], *margins_from(paddings, len(block)), *[[0, 0]] * len(rest)]))
    require(
        all(size % step == 0 for size, step in zip(x.shape[1:], block)),
        f"the padded shape {list(x.shape)} is not divisible by the block shape {block}",
    )
    counts = [size // step for size, step in zip(x.shape[1:], block)]
    split = x.reshape(len(x), *(size for pair in zip(counts, block) for size in pair), *rest)
    moved = split.transpose(_offsets_first(len(block), x.ndim))
    return moved.reshape(len(x) * math.prod(block), *counts, *rest)


@op("BatchToSpaceND(input: T, block_shape: static Tblock_shape, crops: static Tcrops)"
    " -> output: T", runs=STRUCTURAL, T=ANY, Tblock_shape=INDEX32, Tcrops=INDEX32)  # fmt: skip
def batch_to_space_nd(x: Array, block_shape: np.ndarray, crops: np.ndarray) -> Array:
    block = _block_sizes(x, block_shape)
    batch, remainder = divmod(len(x), math.prod(block))
    require(remainder == 0, f"the batch size {len(x)} is not divisible by the blocks {block}")
    order = np.argsort(_offsets_first(len(block), x.ndim)).tolist()
    moved = x.reshape(*block, batch, *x.shape[1:]).transpose(order)
    sizes = [size * step for size, step in zip(x.shape[1:], block)]
    x = moved.reshape(batch, *sizes, *x.shape[len(block) + 1 :])
    for axis, (before, after) in enumerate(margins_from(crops, len(block), "crops"), start=1):
        require(before + after <= x.shape[axis], f"the crops exceed dimension {axis}")
        x = cut(x, axis, before, x.shape[axis] - after)
    return x


def _square_block(x: Array, block_size: int) -> np.ndarray:
    require_rank(x, 4, "the input")
    require(block_size > 1, f"block_size must be at least 2, but is {block_size}")
    return np.full(2, block_size)


@op("SpaceToBatch(input: T, paddings: static Tpaddings) -> output: T", runs=STRUCTURAL,
    T=ANY, Tpaddings=INDEX32)  # fmt: skip
def space_to_batch(x: Array, paddings: np.ndarray, *, block_size: int) -> Array:
    return space_to_batch_nd(x, _square_block(x, block_size), paddings)


@op("BatchToSpace(input: T, crops: static Tidx) -> output: T", runs=STRUCTURAL, T=ANY, Tidx=INDEX32)
def batch_to_space(x: Array, crops: np.ndarray, *, block_size: int) -> Array:
    return batch_to_space_nd(x, _square_block(x, block_size), crops)


def _into_depth(x: Array, block: int) -> Array:
    n, h, w, c = x.shape
    require(h % block == w % block == 0, f"a {h}x{w} image is not divisible by block_size {block}")
    split = x.reshape(n, h // block, block, w // block, block, c)
    return split.swapaxes(2, 3).reshape(n, h // block, w // block, c * block**2)


def _out_of_depth(x: Array, block: int) -> Array:
    n, h, w, c = x.shape
    require(c % block**2 == 0, f"the depth {c} is not divisible by {block**2}")
    split = x.reshape(n, h, w, block, block, c // block**2)
    return split.swapaxes(2, 3).reshape(n, h * block, w * block, c // block**2)


@op("SpaceToDepth(input: T) -> output: T", runs=STRUCTURAL, fixed={"move": _into_depth}, T=ANY)
@op("DepthToSpace(input: T) -> output: T", runs=STRUCTURAL, fixed={"move": _out_of_depth}, T=ANY)
def move_depth(
    x: Array, *, move: Callable[[Array, int], Array], block_size: int, data_format: Layout = "NHWC"
) -> Array:
    if data_format == "NCHW_VECT_C":
        require(x.ndim == 5 and x.shape[4] == 4, "NCHW_VECT_C has shape [N, C / 4, H, W, 4]")
        n, groups, h, w, _ = x.shape
        plain = xp.moveaxis(x, 1, 3).reshape(n, h, w, groups * 4)
        moved = move_depth(plain, move=move, block_size=block_size)
        return xp.moveaxis(moved.reshape(*moved.shape[:3], moved.shape[3] // 4, 4), 3, 1)
    _square_block(x, block_size)
    if data_format == "NCHW":
        return xp.moveaxis(move(xp.moveaxis(x, 1, 3), block_size), 3, 1)
    return move(x, block_size)


_INVERSES = {
    "SpaceToBatchND": "BatchToSpaceND",
    "SpaceToBatch": "BatchToSpace",
    "SpaceToDepth": "DepthToSpace",
}
_INVERSES |= {inverse: name for name, inverse in _INVERSES.items()}


@gradient(*_INVERSES)
def block_gradient(applied: Applied, grad: Operand) -> Gradients:
    _, *sizes = applied.inputs
    attrs = attrs_of(applied, "block_size", "data_format")
    return [getattr(raw, _INVERSES[applied.op])(grad, *sizes, **attrs), *[None] * len(sizes)]

"""Where an index lands in a random permutation that is never written out."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from jtf.ops.declare import Array, check, no_gradient, op, require
from jtf.ops.random.basic import WIDE_INTEGER
from jtf.ops.random.loops import until_done


def _rotated(word: Array, left: Any, width: Array) -> Array:
    return (word << left | word >> (width - left)) & ((1 << width) - 1)


def _simon_keys(seed: Array, width: Array, rounds: int) -> list[Array]:
    mask = (1 << width) - 1
    keys = [seed[..., word].astype(np.uint64) & mask for word in range(3)]
    for step in range(rounds - 3):
        constant = 0xFFFFFFFC & mask ^ (0x192C0EF5 & mask) >> step & 1
        turned = _rotated(keys[-1], width - 3, width) ^ _rotated(keys[-1], width - 4, width)
        keys.append(constant ^ keys[-3] ^ turned)
    return keys


@op("RandomIndexShuffle(index: dtype, seed: Tseed, max_index: dtype) -> output: dtype",
    dtype=WIDE_INTEGER, Tseed=WIDE_INTEGER)  # fmt: skip
def random_index_shuffle(index: Array, seed: Array, max_index: Array, *, rounds: int = 4) -> Array:
    """Applies the Simon cipher to each index until the result is in range."""
    require(4 <= rounds <= 1000 and rounds % 2 == 0, "rounds must be even, from 4 to 1000")
    require(seed.ndim in (1, 2) and seed.shape[-1] == 3, "seed must have shape [3] or [n, 3]")
    shapes = {index.shape, seed.shape[:-1], max_index.shape} - {()}
    shape = max(shapes, default=())
    require(len(shapes) <= 1 and len(shape) <= 1, "the inputs must be scalars or equal vectors")
    valid = jnp.broadcast_to((index >= 0) & (index <= max_index), shape)
    check(valid, "index {} is not in [0, {}]", index, max_index)
    start, limit = (
        jnp.broadcast_to(x, shape).astype(np.uint64).reshape(-1) for x in (index, max_index)
    )
    bits = 64 - lax.clz(jnp.maximum(limit, 1) - 1)
    width = jnp.maximum((bits + 1) // 2, 8)
    keys, mask = _simon_keys(seed, width, rounds), (1 << width) - 1

    def encrypt(value: Array) -> tuple[Array, tuple[Array]]:
        changed, other = value >> width & mask, value & mask
        for key in keys:
            mixed = _rotated(other, 1, width) & _rotated(other, 8, width) ^ _rotated(
                other, 2, width
            )
            changed, other = other, changed ^ mixed ^ key
        value = changed << width | other
        return value <= limit, (value,)

    (shuffled,) = until_done(encrypt, (), (start,), done=~valid.reshape(-1))
    return shuffled.astype(index.dtype).reshape(shape)


no_gradient("RandomIndexShuffle")

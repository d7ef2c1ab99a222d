"""The Philox 4x32-10 generator, in NumPy or traced.

A generator's `state` is a uint64 vector: the counter's low half, its high half, and the key.
Each value of the counter gives one block of four 32-bit words.
"""

import math
import secrets
from collections.abc import Sequence

import numpy as np

from jtf.ops.declare import Array, context, require, xp

Words = Sequence[Array]
"""The four words of some blocks, as four uint32 arrays of one shape."""

_MULTIPLIERS = np.uint64(0xD2511F53), np.uint64(0xCD9E8D57)
_BOTH_MULTIPLIERS = np.array(_MULTIPLIERS)[:, None]
_KEY_STEPS = np.arange(10, dtype=np.uint32)[:, None] * np.array([0x9E3779B9, 0xBB67AE85], np.uint32)
_SCRAMBLING_KEY = 0x02461E29_3EC8F720
_BLOCKS_IN_CACHE = 8192


def _halves(value: Array) -> tuple[Array, Array]:
    return value.astype(np.uint32), (value >> np.uint64(32)).astype(np.uint32)


def whole(low: Array, high: Array) -> Array:
    return low.astype(np.uint64) | high.astype(np.uint64) << np.uint64(32)


def _counter_after(state: Array, offsets: Array) -> tuple[Array, Array]:
    low = xp.add(state[0], xp.asarray(offsets).astype(np.uint64))
    return low, xp.add(state[1], (low < state[0]).astype(np.uint64))


def skipped(state: Array, count: Array) -> Array:
    """The state `count` blocks later."""
    if not context().tracing:
        low, high, key = state.tolist()
        carry, low = divmod(low + int(count) % 2**64, 2**64)
        return np.array([low, (high + carry) % 2**64, key], np.uint64)
    return xp.stack([*_counter_after(state, count), state[2]])


def _rounds_on_host(state: np.ndarray, offsets: np.ndarray) -> Words:
    """Both products of a round at once. Their halves are views, so a round is three calls."""
    counter = np.empty((2, offsets.size), "<u8")
    counter[0] = offsets.reshape(-1)
    counter[0] += state[0]
    counter[1] = state[1] + (counter[0] < state[0])
    halves = counter.view("<u4")
    multiplied, mixed = halves[:, ::2].astype("<u8"), halves[:, 1::2]
    products = np.empty((2, 2, offsets.size), "<u8")
    swapped = products.view("<u4")[:, ::-1]
    sides = [(products[i], swapped[i, :, ::2], swapped[i, :, 1::2]) for i in range(2)]
    keys = (state[2:].astype("<u8").view("<u4") + _KEY_STEPS)[..., None]
    # NumPy starts a call sooner if it need neither broadcast nor cast.
    factors, words = _BOTH_MULTIPLIERS.repeat(offsets.size, 1), multiplied.view("<u4")[:, ::2]
    for (product, low, high), key in zip(sides * 5, keys):
        np.multiply(multiplied, factors, product)
        high ^= mixed
        np.bitwise_xor(high, key, words)
        mixed = low
    words = words.copy()
    return [word.reshape(offsets.shape) for word in (words[0], mixed[0], words[1], mixed[1])]


def _one_block(low: int, high: int, key: int) -> list[int]:
    (b, a), (d, c), (key_high, key_low) = (divmod(n, 2**32) for n in (low, high, key))
    first, second = map(int, _MULTIPLIERS)
    for step_low, step_high in _KEY_STEPS.tolist():
        (high0, low0), (high1, low1) = divmod(a * first, 2**32), divmod(c * second, 2**32)
        a, c = high1 ^ b ^ (key_low + step_low) % 2**32, high0 ^ d ^ (key_high + step_high) % 2**32
        b, d = low1, low0
    return [a, b, c, d]


def blocks(state: Array, offsets: Array) -> Words:
    """The blocks at these distances from the counter."""
    if not context().tracing and offsets.size > _BLOCKS_IN_CACHE:
        parts = np.array_split(offsets.reshape(-1), math.ceil(offsets.size / _BLOCKS_IN_CACHE))
        columns = zip(*(blocks(state, part) for part in parts))
        return [np.concatenate(column).reshape(offsets.shape) for column in columns]
    if not context().tracing:
        return _rounds_on_host(state, offsets)
    low, high = _counter_after(state, offsets)
    a, b, c, d = *_halves(low), *_halves(high)
    for key_low, key_high in xp.stack(_halves(state[2])) + _KEY_STEPS:
        (low0, high0), (low1, high1) = _halves(a * _MULTIPLIERS[0]), _halves(c * _MULTIPLIERS[1])
        a, b, c, d = high1 ^ b ^ key_low, low1, high0 ^ d ^ key_high, low0
    return a, b, c, d


def interleaved(columns: Sequence[Array], count: int) -> Array:
    """The first `count` of the values that blocks gave, in the order of the stream."""
    if not context().tracing:
        table = np.empty((len(columns[0]), len(columns)), columns[0].dtype)
        for index, column in enumerate(columns):
            table[:, index] = column
        return table.reshape(-1)[:count]
    # XLA vectorises selects and shares the rounds between them. A stack is ten times slower.
    table, place = columns[0][:, None], xp.arange(len(columns))
    for index, column in enumerate(columns[1:], start=1):
        table = xp.where(place == index, column[:, None], table)
    return table.reshape(-1)[:count]


def first_blocks(state: Array, count: int, per_block: int) -> Words:
    return blocks(state, xp.arange(-(-count // per_block), dtype=np.uint64))


def first_words(state: Array, count: int) -> Array:
    return interleaved(first_blocks(state, count, 4), count)


def seeded_state(seed: int, seed2: int) -> np.ndarray:
    """The state that an op's seed attributes select. Two zeros ask for fresh entropy."""
    if seed == seed2 == 0:
        seed, seed2 = secrets.randbits(64), secrets.randbits(64)
    return np.array([0, seed2 % 2**64, seed % 2**64], np.uint64)


def stateless_state(seed: Array) -> Array:
    """The state for a stateless op's `seed` input, scrambled so that near seeds are unrelated."""
    require(seed.shape == (2,), f"seed must have shape [2], not {list(seed.shape)}")
    if not context().tracing:
        low, high = seed.astype(np.uint64).tolist()
        a, b, c, d = _one_block(low, high, _SCRAMBLING_KEY)
        return np.array([0, d << 32 | c, b << 32 | a], np.uint64)
    scrambler = xp.concatenate([seed.astype(np.uint64), np.array([_SCRAMBLING_KEY], np.uint64)])
    a, b, c, d = blocks(scrambler, xp.zeros(1, np.uint64))
    return xp.concatenate([xp.zeros(1, np.uint64), whole(c, d), whole(a, b)])


def unit_float(word: Array, bits: int = 23) -> Array:
    """A float32 in [0, 1), from a word's lowest bits."""
    return (word & np.uint32(2**bits - 1)).astype(np.int32).astype(np.float32) * 2.0**-bits


def unit_double(high: Array, low: Array) -> Array:
    """A float64 in [0, 1)."""
    return whole(low, high & np.uint32(2**20 - 1)).astype(np.int64).astype(np.float64) * 2.0**-52

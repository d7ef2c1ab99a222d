"""Hashing many strings at once: reading their words in blocks, and FarmHash by class of length."""

from collections.abc import Callable
from typing import Any

import numpy as np
from farmhash import fingerprint64

from jtf.core.packed import PackedStrings
from jtf.ops.declare import Array
from jtf.ops.ragged.partitions import splits_of
from jtf.ops.strings.common import items, lengths_of

_MOST_IN_CACHE = 16384
_K0, _K1, _K2 = np.array([0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F], np.uint64)


class Block:
    """Neighbouring strings in one buffer, with room to read a whole word at the end of the last."""

    def __init__(self, data: Any, splits: np.ndarray) -> None:
        self._data = b"".join([data[splits[0] : splits[-1]], bytes(8)])
        self.starts, self.lengths = splits[:-1] - splits[0], splits[1:] - splits[:-1]

    def load(self, positions: np.ndarray, offset: int = 0, size: int = 8) -> np.ndarray:
        """The little-endian numbers of `size` bytes at `positions + offset`, as uint64."""
        count = len(self._data) - offset - size + 1
        overlapping = np.ndarray(count, f"V{size}", self._data, offset, (1,))
        return overlapping[positions].view(f"<u{size}").astype(np.uint64, copy=False)

    def texts(self, rows: np.ndarray) -> list[bytes]:
        spans = zip(self.starts[rows].tolist(), self.lengths[rows].tolist())
        return [self._data[start : start + length] for start, length in spans]


def by_blocks(hashes_of: Callable[[Block], np.ndarray], texts: Array) -> np.ndarray:
    data: Any
    if isinstance(texts, PackedStrings):
        data, splits = texts.data, texts.splits
    else:
        flat = items(texts)
        data, splits = b"".join(flat), splits_of(lengths_of(flat))
    hashes = np.empty(texts.size, np.uint64)
    for start in range(0, texts.size, _MOST_IN_CACHE):
        stop = start + _MOST_IN_CACHE
        hashes[start:stop] = hashes_of(Block(data, splits[start : stop + 1]))
    return hashes.reshape(texts.shape)


def _rotated(x: Array, bits: int) -> Array:
    return x >> bits | x << 64 - bits


def _mixed(u: Array, v: Array, factor: Array) -> Array:
    x = (u ^ v) * factor
    x ^= x >> 47
    x ^= v
    x *= factor
    x ^= x >> 47
    x *= factor
    return x


def _four_mixed(a: Array, b: Array, c: Array, d: Array, key: Array, factor: Array) -> Array:
    """The sum that begins the mix of four words, and that mix."""
    first = _rotated(a + b, 43) + _rotated(c, 30) + d
    return first, _mixed(first, a + _rotated(b + key, 18) + c, factor)


def _up_to_3(block: Block, starts: Array, stops: Array, lengths: Array) -> Array:
    first, middle, last = (
        block.load(at, size=1) for at in (starts, starts + stops >> 1, stops - 1)
    )
    x = (first + (middle << 8)) * _K2 ^ (lengths + (last << 2)) * _K0
    return np.where(lengths, (x ^ x >> 47) * _K2, _K2)


def _up_to_7(block: Block, starts: Array, stops: Array, lengths: Array) -> Array:
    first, last = block.load(starts, size=4), block.load(stops - 4, size=4)
    return _mixed(lengths + (first << 3), last, _K2 + 2 * lengths)


def _up_to_16(block: Block, starts: Array, stops: Array, lengths: Array) -> Array:
    first, last, factor = block.load(starts) + _K2, block.load(stops - 8), _K2 + 2 * lengths
    u, v = _rotated(last, 37) * factor + first, (_rotated(first, 25) + last) * factor
    return _mixed(u, v, factor)


def _ends(block: Block, starts: Array, stops: Array, first: Array, factor: Array) -> Array:
    """Mixes the first two words, of which one is given, and the last two."""
    last, before = block.load(stops - 8) * factor, block.load(stops - 16) * _K2
    return _four_mixed(first, block.load(starts, 8), last, before, _K2, factor)


def _up_to_32(block: Block, starts: Array, stops: Array, lengths: Array) -> Array:
    return _ends(block, starts, stops, block.load(starts) * _K1, _K2 + 2 * lengths)[1]


def _up_to_64(block: Block, starts: Array, stops: Array, lengths: Array) -> Array:
    first, factor = block.load(starts) * _K2, _K2 + 2 * lengths
    total, mix = _ends(block, starts, stops, first, factor)
    front = block.load(starts, 16) * factor, block.load(starts, 24)
    back = (total + block.load(stops - 32)) * factor, (mix + block.load(stops - 24)) * factor
    return _four_mixed(*front, *back, first, factor)[1]


_BY_LENGTH = {3: _up_to_3, 7: _up_to_7, 16: _up_to_16, 32: _up_to_32, 64: _up_to_64}


def farm_hashes(block: Block) -> np.ndarray:
    """`fingerprint64` of each string. Its loop over longer strings gains nothing from arrays."""
    lengths, hashes = block.lengths, np.empty(len(block.lengths), np.uint64)
    least, most, previous = lengths.min(), lengths.max(), -1
    for limit, function in _BY_LENGTH.items():
        if least <= limit and most > previous:
            rows = np.flatnonzero((lengths > previous) & (lengths <= limit))
            if len(rows):
                starts, sizes = block.starts[rows], lengths[rows]
                hashes[rows] = function(block, starts, starts + sizes, sizes.view(np.uint64))
        previous = limit
    if most > previous:
        rows = np.flatnonzero(lengths > previous)
        hashes[rows] = np.fromiter(map(fingerprint64, block.texts(rows)), np.uint64, len(rows))
    return hashes

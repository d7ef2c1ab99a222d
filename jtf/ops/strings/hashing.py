"""The three hashes that TensorFlow keeps stable: FarmHash, MurmurHash and SipHash.

The last two are written over words that are either Python ints or uint64 arrays, so one body
hashes a single string or a whole column of equally long ones.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from farmhash import fingerprint64

from jtf.core.packed import FEWEST_PACKED, PackedStrings, takes_packed, unpacked
from jtf.ops.declare import ANY, HOST, Array, DType, TensorShape, dt, no_gradient, op, require
from jtf.ops.facts import Fact, expect_rank, same_shape
from jtf.ops.strings.common import map_strings, scalar
from jtf.ops.strings.packed.hashing import Block, by_blocks, farm_hashes

MASK = 2**64 - 1
_MURMUR_SEED = 0xDECAFCAFFE
_MURMUR_FACTOR = 0xC6A4A7935BD1E995
_SIP_STATE = np.frombuffer(b"somepseudorandomlygeneratedbytes", ">u8").tolist()
_FEWEST_FOR_ARRAYS = 16
_FEWEST_FOR_FARM_ARRAYS = 1000
_LONGEST_FOR_FARM_ARRAYS = 48
_LOW_BYTES = np.array([2 ** (8 * count) - 1 for count in range(8)], np.uint64)

WordHash = Callable[[Sequence[Any], Any], Any]
"""Takes little-endian words, of which the last is partial or empty, and the length in bytes."""


def _murmur(words: Sequence[Any], length: Any) -> Any:
    state = _MURMUR_SEED ^ (length * _MURMUR_FACTOR & MASK)
    for word in words[:-1]:
        word = word * _MURMUR_FACTOR & MASK
        state = (state ^ (word ^ word >> 47) * _MURMUR_FACTOR) * _MURMUR_FACTOR & MASK
    has_tail = (length % 8 + 7) // 8
    state = (state ^ words[-1]) * (1 + has_tail * (_MURMUR_FACTOR - 1)) & MASK
    state = (state ^ state >> 47) * _MURMUR_FACTOR & MASK
    return state ^ state >> 47


def _sip_rounds(count: int, a: Any, b: Any, c: Any, d: Any) -> tuple[Any, Any, Any, Any]:
    for _ in range(count):
        for first, second in (13, 16), (17, 21):
            a, c = a + b & MASK, c + d & MASK
            b = (b << first & MASK | b >> 64 - first) ^ a
            d = (d << second & MASK | d >> 64 - second) ^ c
            a, c = c, a << 32 & MASK | a >> 32
    return a, b, c, d


def _sip(key: Sequence[int], words: Sequence[Any], length: Any) -> Any:
    """SipHash-2-4."""
    a, b, c, d = (start ^ key[index % 2] & MASK for index, start in enumerate(_SIP_STATE))
    for word in (*words[:-1], words[-1] | length << 56 & MASK):
        a, b, c, d = _sip_rounds(2, a, b, c, d ^ word)
        a = a ^ word
    a, b, c, d = _sip_rounds(4, a, b, c ^ 0xFF, d)
    return a ^ b ^ c ^ d


def _hash_one(function: WordHash, text: bytes) -> int:
    words = [int.from_bytes(text[at : at + 8], "little") for at in range(0, len(text) + 1, 8)]
    return function(words, len(text))


def _hash_block(function: WordHash, block: Block) -> np.ndarray:
    counts = (block.lengths >> 3) + 1
    hashes = np.empty(len(counts), np.uint64)
    for count in np.flatnonzero(np.bincount(counts)).tolist():
        rows = np.flatnonzero(counts == count)
        if len(rows) < _FEWEST_FOR_ARRAYS:
            hashes[rows] = [_hash_one(function, text) for text in block.texts(rows)]
            continue
        starts, lengths = block.starts[rows], block.lengths[rows]
        words = [block.load(starts, at) for at in range(0, 8 * count, 8)]
        words[-1] &= _LOW_BYTES[lengths & 7]
        hashes[rows] = function(words, lengths.view(np.uint64))
    return hashes


def _hash_each(function: WordHash, texts: Array) -> np.ndarray:
    if texts.size < _FEWEST_FOR_ARRAYS:
        return map_strings(partial(_hash_one, function), unpacked(texts), np.uint64)
    return by_blocks(partial(_hash_block, function), texts)


def murmur_hash(text: bytes) -> int:
    return _hash_one(_murmur, text)


def fingerprints(texts: Array) -> np.ndarray:
    """`fingerprint64` of each string, as uint64."""
    if texts.size >= _FEWEST_FOR_FARM_ARRAYS:
        packed = texts if isinstance(texts, PackedStrings) else PackedStrings(texts)
        if packed.is_cheap_to_pack(_LONGEST_FOR_FARM_ARRAYS):
            return by_blocks(farm_hashes, packed)
    return map_strings(fingerprint64, unpacked(texts), np.uint64)


def strong_hashes(key: Sequence[int], texts: Array) -> np.ndarray:
    """The SipHash of each string, as uint64."""
    return _hash_each(partial(_sip, key), texts)


def _buckets(hashes: np.ndarray, count: int) -> np.ndarray:
    require(count >= 1, f"num_buckets must be at least 1, not {count}")
    divisor = np.uint64(count)
    if hashes.size < FEWEST_PACKED:
        return np.asarray(hashes % divisor).view(np.int64)
    # NumPy divides by a scalar several times faster than it takes the remainder.
    multiples = hashes // divisor
    multiples *= divisor
    return np.subtract(hashes, multiples, out=multiples).view(np.int64)


@op("StringToHashBucket(string_tensor: string) -> output: int64", runs=HOST,
    infer_shapes=same_shape)  # fmt: skip
def to_hash_bucket(texts: Array, *, num_buckets: int) -> Array:
    return _buckets(_hash_each(_murmur, texts), num_buckets)


@op("StringToHashBucketFast(input: string) -> output: int64", runs=HOST, infer_shapes=same_shape)
def to_hash_bucket_fast(texts: Array, *, num_buckets: int) -> Array:
    return _buckets(fingerprints(texts), num_buckets)


@op("StringToHashBucketStrong(input: string) -> output: int64", runs=HOST, infer_shapes=same_shape)
def to_hash_bucket_strong(texts: Array, *, num_buckets: int, key: Sequence[int]) -> Array:
    require(len(key) == 2, f"key must have 2 elements, not {len(key)}")
    return _buckets(strong_hashes(key, texts), num_buckets)


def _fingerprint_shape(data: Fact, method: Fact) -> TensorShape:
    require(data.shape.rank != 0, "data must have a batch dimension")
    expect_rank(method, 0, "method")
    return TensorShape([data.shape[0], None if method.value is None else 8])


@op("Fingerprint(data: T, method: string) -> fingerprint: uint8", runs=HOST, T=ANY,
    infer_shapes=_fingerprint_shape)  # fmt: skip
def fingerprint(data: Array, method: Array, *, T: DType) -> Array:
    """Eight bytes for each row. A row of several strings is hashed through their own hashes."""
    require(scalar(method, "method") == b"farmhash64", "the only method is 'farmhash64'")
    require(data.ndim > 0, "data must have a batch dimension")
    require(T.is_numpy_compatible, f"a {T.name} tensor has no fingerprint")
    values = fingerprints(data) if T is dt.string else data
    if T is not dt.string or data.size != len(data):
        hashed = map(fingerprint64, (values[row : row + 1].tobytes() for row in range(len(data))))
        values = np.fromiter(hashed, np.uint64, len(data))
    return values.reshape(-1, 1).view(np.uint8)


takes_packed("StringToHashBucket", "StringToHashBucketFast", "StringToHashBucketStrong")
no_gradient("StringToHashBucket", "StringToHashBucketFast", "StringToHashBucketStrong")

"""Ops that measure, cut or change each string on its own."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from operator import itemgetter
from typing import Any, Literal

import numpy as np

from jtf.core.errors import UnimplementedError
from jtf.ops.declare import (
    HOST,
    INDEX,
    UNKNOWN_SHAPE,
    Array,
    TensorShape,
    check,
    op,
    require,
)
from jtf.ops.facts import Fact, same_shape
from jtf.ops.ragged.partitions import splits_of
from jtf.ops.strings.common import items, lengths_of, map_strings, strings

Unit = Literal["BYTE", "UTF8_CHAR"]

# The pairs of letters that Unicode 16 added, which Python lacks before 3.14.
_NEWER_LOWER = {0x1C89: 0x1C8A, 0xA7CB: 0x264, 0xA7CC: 0xA7CD, 0xA7DA: 0xA7DB, 0xA7DC: 0x19B} | {
    capital: capital + 0x20 for capital in range(0x10D50, 0x10D66)
}
_NEWER_UPPER = {small: capital for capital, small in _NEWER_LOWER.items()}
# How their encodings begin. Translating is slow, so text without these skips it.
_NEWER_PREFIXES = {
    chr(point).encode()[: 2 + (point > 0xFFFF)] for point in _NEWER_LOWER | _NEWER_UPPER
}
_CONTINUING = bytes(range(0x80, 0xC0))


@op("StringStrip(input: string) -> output: string", runs=HOST, infer_shapes=same_shape)
def strip(texts: Array) -> Array:
    return map_strings(bytes.strip, texts)


@op("StringLower(input: string) -> output: string", runs=HOST, infer_shapes=same_shape,
    fixed={"of_ascii": bytes.lower, "of_unicode": str.lower, "newer": _NEWER_LOWER})  # fmt: skip
@op("StringUpper(input: string) -> output: string", runs=HOST, infer_shapes=same_shape,
    fixed={"of_ascii": bytes.upper, "of_unicode": str.upper, "newer": _NEWER_UPPER})  # fmt: skip
def change_case(
    texts: Array,
    *,
    encoding: str = "",
    of_ascii: Callable[[bytes], bytes],
    of_unicode: Callable[[str], str],
    newer: dict[int, int],
) -> Array:
    """Changes ASCII letters, or with an encoding all letters; text then ends at its first NUL."""
    require(encoding in ("", "utf-8"), f"encoding must be 'utf-8' or empty, not {encoding!r}")
    if not encoding or not texts.size:
        return map_strings(of_ascii, texts)
    # No NUL is left in any string, so it can keep them apart while they change together.
    flat = items(texts)
    joined = b"\0".join(flat)
    if joined.count(0) >= len(flat):
        joined = b"\0".join([text.partition(b"\0")[0] for text in flat])
    changed = of_unicode(joined.decode(errors="replace"))
    if any(prefix[0] in joined and prefix in joined for prefix in _NEWER_PREFIXES):
        changed = changed.translate(newer)
    return strings(changed.encode().split(b"\0"), texts.shape)


@op("StringLength(input: string) -> output: int32", runs=HOST, infer_shapes=same_shape)
def length(texts: Array, *, unit: Unit = "BYTE") -> Array:
    if unit == "BYTE":
        return map_strings(len, texts, np.int32)
    return map_strings(lambda text: len(text.translate(None, _CONTINUING)), texts, np.int32)


def _substr_shape(texts: Fact, pos: Fact, count: Fact) -> TensorShape:
    require(pos.shape.is_compatible_with(count.shape), "pos and len must have the same shape")
    ours, theirs = texts.shape.dims, pos.shape.merge_with(count.shape).dims
    if ours is None or theirs is None:
        return UNKNOWN_SHAPE
    rank = max(len(ours), len(theirs))
    sizes = []
    for pair in zip(*((1,) * (rank - len(dims)) + dims for dims in (ours, theirs))):
        wide = set(pair) - {1, None}
        require(len(wide) < 2, f"shapes {texts.shape} and {pos.shape} do not broadcast")
        sizes.append(wide.pop() if wide else None if None in pair else 1)
    return TensorShape(sizes)


def _check_position(pos: Array, sizes: Array) -> None:
    check((pos >= -sizes) & (pos <= sizes), "pos {} is outside a string of length {}", pos, sizes)


def _same_part_of_each(texts: Sequence[Any], pos: int, count: int) -> Iterator[Any]:
    if pos and min(map(len, texts), default=abs(pos)) < abs(pos):
        _check_position(pos, lengths_of(texts))
    reaches_end = count < 0 or pos < 0 <= pos + count
    return map(itemgetter(slice(pos, None if reaches_end else pos + count)), texts)


def substring_bounds(
    joined: Any, bounds: Array, pos: Array, count: Array, unit: str
) -> tuple[Array, Array]:
    """Where each substring starts and stops in a buffer that holds all the strings."""
    count = count.astype(np.int64)
    if unit == "UTF8_CHAR":
        check((pos >= 0) | (count >= 0), "pos {} and len {} cannot both be negative", pos, count)
        is_start = np.append(np.frombuffer(joined, np.int8) >= -0x40, True)
        is_start[bounds] = True
        offsets = np.flatnonzero(is_start)
        bounds = offsets.searchsorted(bounds)
    sizes = bounds[1:] - bounds[:-1]
    _check_position(pos, sizes)
    starts = np.where(pos < 0, bounds[1:], bounds[:-1]) + pos
    count = np.where(count < 0, sizes if unit == "BYTE" else 0, count)
    stops = starts + np.minimum(count, bounds[1:] - starts)
    return (starts, stops) if unit == "BYTE" else (offsets[starts], offsets[stops])


@op("Substr(input: string, pos: T, len: T) -> output: string", runs=HOST, T=INDEX,
    infer_shapes=_substr_shape)  # fmt: skip
def substr(texts: Array, pos: Array, count: Array, *, unit: Unit = "BYTE") -> Array:
    """A negative `pos` counts from the end. A negative `len` takes all bytes, or no characters."""
    require(pos.shape == count.shape, "pos and len must have the same shape")
    require(pos.size, "pos and len must not be empty")
    if pos.ndim == 0:
        flat, start, size = items(texts), pos.item(), count.item()
        if unit == "BYTE":
            return strings(_same_part_of_each(flat, start, size), texts.shape)
        if size >= 0:
            with contextlib.suppress(UnicodeDecodeError):
                parts = _same_part_of_each([*map(bytes.decode, flat)], start, size)
                return strings(map(str.encode, parts), texts.shape)
    broadcasts = pos.ndim > 0 and pos.shape != texts.shape
    texts, pos, count = np.broadcast_arrays(texts, pos, count)
    if broadcasts and texts.ndim > 2:
        raise UnimplementedError.because(f"Substr cannot broadcast {texts.ndim} dimensions")
    flat = items(texts)
    joined, bounds = b"".join(flat), splits_of(lengths_of(flat))
    starts, stops = substring_bounds(joined, bounds, pos.ravel(), count.ravel(), unit)
    return strings([joined[a:b] for a, b in zip(starts.tolist(), stops.tolist())], texts.shape)

"""Decoding bytes into code points as ICU does, with each malformed sequence marked."""

import codecs
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jtf.core.errors import InvalidArgumentError, UnimplementedError
from jtf.ops.ragged.partitions import splits_of
from jtf.ops.strings.common import lengths_of

MALFORMED = -1

# Python's names for the encodings whose codecs agree with ICU's about what is malformed.
_UNICODE = {"utf-8", "ascii", "iso8859-1", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"}
_BYTE_ORDER_MARKS = {"utf-16": codecs.BOM_UTF16_LE, "utf-32": codecs.BOM_UTF32_LE}
# No codec yields a lone surrogate, so one can stand for a malformed sequence and hold its length.
_MARK = 0xD800
_MARKING = "jtf.mark"
# For each older encoding, Python's nearest codec, and where ICU reads the same bytes otherwise.
_SINGLE_BYTE = [
    *(f"iso8859-{part}" for part in (*range(2, 12), 13, 14, 15)),
    *(f"cp{page}" for page in range(1250, 1259)),
    "koi8-r",
    "koi8-u",
]
_SHIFT_JIS_UNASSIGNED = dict.fromkeys([0x80, *range(0xF8F0, 0xF8F4)], _MARK + 1)
_LEGACY: dict[str, tuple[str, dict[int, int]]] = {
    **{name: (name, {}) for name in (*_SINGLE_BYTE, "gbk")},
    "shift_jis": ("cp932", {0x1A: 0x1C, 0x1C: 0x7F, 0x7F: 0x1A} | _SHIFT_JIS_UNASSIGNED),
    "euc_kr": ("euc_kr", dict.fromkeys([0x20AC, 0xAE], _MARK + 2)),
}


def _mark(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return chr(_MARK + error.end - error.start), error.end


codecs.register_error(_MARKING, _mark)


class Decoded(NamedTuple):
    points: np.ndarray
    """The code points of all the strings, with MALFORMED for each bad sequence."""
    splits: np.ndarray
    offsets: np.ndarray | None
    """Where in its string each code point starts, if that was asked for."""


def _codec_name(encoding: str) -> str:
    try:
        return codecs.lookup(
            re.sub(r"(?i)^utf[-_]?(16|32)[-_]?([bl]e)$", r"utf-\1-\2", encoding)
        ).name
    except LookupError:
        raise InvalidArgumentError.because(
            f"there is no encoding named {encoding!r}", "use UTF-8, UTF-16, UTF-32 or ISO-8859-1"
        ) from None


def _after_mark(texts: Sequence[bytes], name: str) -> tuple[list[str], np.ndarray]:
    """The texts, and the length of each one's byte order mark. Without one it is big-endian.

    As in TensorFlow, a text of more than one UTF-16 unit decides the order of those after it in
    the batch, until one ends in a malformed sequence.
    """
    little, skips = _BYTE_ORDER_MARKS[name], np.zeros(len(texts), np.int64)
    rows, decided = [], ""
    for at, text in enumerate(texts):
        codec = decided or f"{name}-{'le' if text.startswith(little) else 'be'}"
        row = text.decode(codec, _MARKING)
        if not decided and row.startswith("\ufeff"):
            # ICU reports a mark with nothing after it as this noncharacter.
            row, skips[at] = row[1:] or "\uffff", len(little)
        rows.append(row)
        if row and ord(row[-1]) >> 8 == _MARK >> 8:
            decided = ""
        elif len(row) > 1 or row > "\uffff":
            decided = codec
    return rows, skips


def _legacy(texts: Sequence[bytes], name: str) -> list[str]:
    if name not in _LEGACY:
        raise UnimplementedError.because(f"jtf lacks the input_encoding {name}", "use UTF-8")
    codec, changes = _LEGACY[name]
    try:
        return [text.decode(codec).translate(changes) for text in texts]
    except UnicodeDecodeError as error:
        raise UnimplementedError.because(
            f"jtf cannot recover from malformed text in the input_encoding {name}: {error.reason}",
            "clean the text, or convert it to UTF-8 first",
        ) from None


def widths(points: np.ndarray, name: str) -> np.ndarray:
    if name == "utf-8":
        return (points >= 0x80).view(np.int8) + (points >= 0x800) + (points >= 0x10000) + 1
    if name.startswith("utf-"):
        return np.where((points >= 0x10000) | name.startswith("utf-32"), 4, 2)
    codec = _LEGACY[name][0] if name in _LEGACY else name
    distinct, inverse = np.unique(points, return_inverse=True)
    return lengths_of([chr(point).encode(codec, "replace") for point in distinct.tolist()])[inverse]


def decode(texts: Sequence[bytes], encoding: str, with_offsets: bool = False) -> Decoded:
    name = _codec_name(encoding)
    skips = np.zeros(len(texts), np.int64)
    if name in _UNICODE:
        rows = [text.decode(name, _MARKING) for text in texts]
    elif name in _BYTE_ORDER_MARKS:
        rows, skips = _after_mark(texts, name)
    else:
        rows = _legacy(texts, name)
    points = np.frombuffer("".join(rows).encode("utf-32-le", "surrogatepass"), "<i4")
    is_bad = points >> 8 == _MARK >> 8
    lengths = lengths_of(rows)
    splits, offsets = splits_of(lengths), None
    if with_offsets:
        starts = splits_of(np.where(is_bad, points - _MARK, widths(points, name)))
        offsets = starts[:-1] + (skips - starts[splits[:-1]]).repeat(lengths)
        # A byte order mark counts as part of the first character.
        offsets[splits[:-1][lengths > 0]] = 0
    return Decoded(np.where(is_bad, MALFORMED, points), splits, offsets)

"""Ops between encoded strings and Unicode code points."""

import sys
from functools import cache
from importlib.resources import files
from typing import Literal

import numpy as np

from jtf.core.packed import PackedStrings
from jtf.ops.common import require_rank
from jtf.ops.declare import HOST, INDEX, PORTABLE, Array, DType, TensorShape, dt, op, require, xp
from jtf.ops.facts import VECTOR, Fact, expect_rank, same_shape
from jtf.ops.portable import take
from jtf.ops.ragged.partitions import checked_lengths, splits_of
from jtf.ops.strings import encodings
from jtf.ops.strings.common import items, rows_of, strings
from jtf.ops.strings.encodings import Decoded

Errors = Literal["strict", "replace", "ignore"]
OutputEncoding = Literal["UTF-8", "UTF-16-BE", "UTF-32-BE"]

_REPLACEMENT = 0xFFFD
_LAST_CONTROL = 0x1F
_FEWEST_ROWS_CUT_BY_ARROW = 256
_SPLITS = INDEX.default(dt.int64)


def _repaired(text: Decoded, is_bad: np.ndarray, errors: str, replacement: int) -> Decoded:
    require(0 <= replacement <= sys.maxunicode, f"replacement_char {replacement} is not in Unicode")
    if not is_bad.any():
        return text
    if errors != "ignore":
        return text._replace(points=np.where(is_bad, np.int32(replacement), text.points))
    kept = ~is_bad
    offsets = None if text.offsets is None else text.offsets[kept]
    return Decoded(text.points[kept], splits_of(kept)[text.splits], offsets)


def _reject_if_strict(is_bad: np.ndarray, errors: str) -> None:
    require(
        errors != "strict" or not is_bad.any(),
        "the text has a malformed or forbidden character",
        "pass errors='replace' or errors='ignore'",
    )


def _unwanted(text: Decoded, controls: bool) -> np.ndarray:
    return text.points <= (_LAST_CONTROL if controls else encodings.MALFORMED)


def _is_surrogate(points: np.ndarray) -> np.ndarray:
    return points >> 11 == 0xD800 >> 11


def _encoded(text: Decoded, encoding: str) -> np.ndarray:
    points = text.points
    if encoding == "UTF-8":
        points = np.where(_is_surrogate(points), np.int32(_REPLACEMENT), points)
    joined = points.tobytes().decode("utf-32-le", "surrogatepass")
    if len(text.splits) > _FEWEST_ROWS_CUT_BY_ARROW:
        splits = splits_of(encodings.widths(points, encoding.lower()))[text.splits]
        return PackedStrings.from_buffers(joined.encode(encoding, "surrogatepass"), splits).objects
    return strings([row.encode(encoding, "surrogatepass") for row in rows_of(joined, text.splits)])


def _decode_shapes(texts: Fact) -> tuple[TensorShape, ...]:
    count = texts.shape.num_elements()
    return TensorShape([None if count is None else count + 1]), VECTOR


@op("UnicodeDecode(input: string) -> row_splits: Tsplits, char_values: int32", runs=HOST,
    Tsplits=_SPLITS, infer_shapes=_decode_shapes, fixed={"with_offsets": False})  # fmt: skip
@op("UnicodeDecodeWithOffsets(input: string)"
    " -> row_splits: Tsplits, char_values: int32, char_to_byte_starts: int64", runs=HOST,
    Tsplits=_SPLITS, infer_shapes=lambda texts: (*_decode_shapes(texts), VECTOR),
    fixed={"with_offsets": True})  # fmt: skip
def decode(
    texts: Array,
    *,
    input_encoding: str,
    errors: Errors = "replace",
    replacement_char: int = _REPLACEMENT,
    replace_control_characters: bool = False,
    Tsplits: DType,
    with_offsets: bool,
) -> tuple[Array, ...]:
    text = encodings.decode(items(texts), input_encoding, with_offsets)
    _reject_if_strict(_unwanted(text, controls=False), errors)
    text = _repaired(text, _unwanted(text, replace_control_characters), errors, replacement_char)
    outputs = text.splits.astype(Tsplits.numpy), text.points
    return (*outputs, text.offsets) if with_offsets else outputs


@op("UnicodeTranscode(input: string) -> output: string", runs=HOST, infer_shapes=same_shape)
def transcode(
    texts: Array,
    *,
    input_encoding: str,
    output_encoding: OutputEncoding,
    errors: Errors = "replace",
    replacement_char: int = _REPLACEMENT,
    replace_control_characters: bool = False,
) -> Array:
    text = encodings.decode(items(texts), input_encoding)
    is_bad = _unwanted(text, replace_control_characters)
    _reject_if_strict(is_bad, errors)
    text = _repaired(text, is_bad, errors, replacement_char)
    return _encoded(text, output_encoding).reshape(texts.shape)


def _encode_shape(points: Fact, splits: Fact) -> TensorShape:
    expect_rank(points, 1, "input_values")
    expect_rank(splits, 1, "input_splits")
    return TensorShape([splits.shape[0] - 1 if splits.shape[0] else None])


@op("UnicodeEncode(input_values: int32, input_splits: Tsplits) -> output: string", runs=HOST,
    Tsplits=_SPLITS, infer_shapes=_encode_shape)  # fmt: skip
def encode(
    points: Array,
    splits: Array,
    *,
    errors: Errors = "replace",
    output_encoding: OutputEncoding,
    replacement_char: int = _REPLACEMENT,
) -> Array:
    require_rank(points, 1, "input_values")
    checked_lengths(splits, len(points))
    is_bad = (points < 0) | (points > sys.maxunicode) | _is_surrogate(points)
    _reject_if_strict(is_bad, errors)
    text = _repaired(Decoded(points, splits, None), is_bad, errors, replacement_char)
    return _encoded(text, output_encoding)


@cache
def _script_of_each_point() -> np.ndarray:
    lines = files(__package__).joinpath("unicode_scripts.txt").read_text().splitlines()
    runs = [run.split(":") for line in lines if not line.startswith("#") for run in line.split()]
    starts = [int(start, 16) for start, _ in runs]
    scripts = np.array([int(script) for _, script in runs], np.int16)
    return scripts.repeat(np.diff(starts, append=sys.maxunicode + 2))


@op("UnicodeScript(input: int32) -> output: int32", runs=PORTABLE)
def script(points: Array) -> Array:
    """ICU's number for the script of each code point, or -1 outside Unicode."""
    inside = xp.minimum(points.astype(np.uint32), sys.maxunicode + 1)
    return take(_script_of_each_point(), inside).astype(np.int32)

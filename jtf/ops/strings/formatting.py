"""Whole tensors as text, in the two layouts that TensorFlow prints."""

import math
import re
from collections.abc import Sequence

import numpy as np

from jtf.ops.declare import ANY, HOST, Array, DType, dt, op, require
from jtf.ops.facts import scalar_shape
from jtf.ops.strings.common import items, strings
from jtf.ops.strings.numbers import as_doubles

_NEEDS_ESCAPE = re.compile(rb"[\x00-\x1f\x7f\"'\\]")
_ESCAPES = {b"\n": b"n", b"\r": b"r", b"\t": b"t", b'"': b'"', b"'": b"'", b"\\": b"\\"}


def _escaped(text: bytes) -> bytes:
    return _NEEDS_ESCAPE.sub(lambda at: b"\\" + _ESCAPES.get(at[0], b"%03o" % at[0][0]), text)


def _float_text(value: float, is_double: bool) -> bytes:
    """The usual number of digits if they identify the value, or else as many as always do."""
    if math.isnan(value):
        return b"-nan" if math.copysign(1, value) < 0 else b"nan"
    usual, enough, kind = (15, 17, np.float64) if is_double else (6, 9, np.float32)
    short = b"%.*g" % (usual, value)
    return short if float(kind(float(short))) == value else b"%.*g" % (enough, value)


def _element_texts(values: Array, dtype: DType, quote: bytes = b"") -> list[bytes]:
    if dtype is dt.string:
        return [quote + _escaped(text) + quote for text in items(values)]
    if dtype.is_floating:
        return [_float_text(value, dtype is dt.float64) for value in items(as_doubles(values))]
    return [b"%d" % value for value in items(values)]


def _is_opaque(dtype: DType) -> bool:
    return dtype.is_complex or not dtype.is_numpy_compatible


def _opaque_text(value: Array, limit: int) -> bytes:
    size = math.prod(value.shape)
    shown = size if limit < 0 else min(limit, size)
    return b" ".join([b"?"] * shown) + (b"..." if shown < size else b"")


def edge_summary(value: Array, dtype: DType, limit: int) -> bytes:
    """The first and last `limit` entries along each dimension; all of them if it is negative."""
    if _is_opaque(dtype):
        return (b"[%s]" if value.shape else b"%s") % _opaque_text(value, limit)
    edge = value.size if limit < 0 else min(limit, value.size)
    if not value.ndim:
        return _element_texts(value, dtype, b'"')[0] if edge else b"..."

    def show(block: np.ndarray) -> bytes:
        is_cut = len(block) > 2 * edge
        kept = np.concatenate([block[:edge], block[len(block) - edge :]]) if is_cut else block
        if block.ndim == 1:
            gap, parts = b" ", _element_texts(kept, dtype, b'"')
        else:
            gap = b"\n" * (block.ndim - 1) + b" " * (value.ndim - block.ndim + 1)
            parts = list(map(show, kept))
        if is_cut:
            parts.insert(edge, b"..." if edge else gap + b"...")
        return b"[%s]" % gap.join(parts)

    return show(value)


def prefix_summary(value: Array, dtype: DType, limit: int) -> bytes:
    """The first `limit` elements, or all if it is negative, with no outer brackets."""
    if _is_opaque(dtype):
        return _opaque_text(value, limit)
    texts = _element_texts(value.ravel()[: limit if limit >= 0 else None], dtype)

    def show(parts: list[bytes], shape: tuple[int, ...]) -> bytes:
        if len(shape) < 2:
            return b" ".join(parts) + (b"..." if value.ndim > 1 and len(parts) < shape[0] else b"")
        step = math.prod(shape[1:])
        starts = range(0, len(parts), step)
        return b"".join(b"[%s]" % show(parts[at : at + step], shape[1:]) for at in starts)

    return (show(texts, value.shape) if texts else b"") + b"..." * (len(texts) < value.size)


@op("StringFormat(inputs: T) -> output: string", runs=HOST, T=ANY.listed(),
    infer_shapes=scalar_shape)  # fmt: skip
def string_format(
    inputs: Sequence[Array],
    *,
    T: Sequence[DType],
    template: bytes = b"%s",
    placeholder: bytes = b"%s",
    summarize: int = 3,
) -> Array:
    pieces = template.split(placeholder) if placeholder else [bytes([byte]) for byte in template]
    first, *rest = pieces or [b""]
    require(
        len(rest) == len(inputs),
        f"the template has {len(rest)} placeholders for {len(inputs)} inputs",
    )
    filled = [edge_summary(x, dtype, summarize) + after for x, dtype, after in zip(inputs, T, rest)]
    return strings([first + b"".join(filled)], ())

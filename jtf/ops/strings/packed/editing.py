"""Measuring, cutting and changing packed strings."""

from typing import Any

import numpy as np

from jtf.core.packed import PackedStrings, shortcut, suits
from jtf.ops.declare import Array
from jtf.ops.strings.editing import substring_bounds
from jtf.ops.strings.packed.common import compute, is_utf8, spans


@shortcut("StringStrip")
def strip(texts: PackedStrings) -> PackedStrings:
    return PackedStrings(compute("ascii_trim_whitespace", texts.text), texts.shape)


@shortcut("StringLower", "StringUpper")
def change_case(texts: PackedStrings, *, encoding: str, of_ascii: Any, **_: Any) -> PackedStrings:
    if encoding:
        suits(encoding == "utf-8" and texts.data.view(np.int8).min(initial=1) > 0)
    return PackedStrings(compute(f"ascii_{of_ascii.__name__}", texts.text), texts.shape)


@shortcut("StringLength")
def length(texts: PackedStrings, *, unit: str) -> Array:
    lengths = texts.lengths() if unit == "BYTE" else compute("utf8_length", texts.text).to_numpy()
    return lengths.astype(np.int32).reshape(texts.shape)


@shortcut("Substr")
def substr(texts: PackedStrings, pos: Array, count: Array, *, unit: str) -> PackedStrings:
    suits(pos.shape == count.shape and pos.shape in ((), texts.shape))
    if not pos.ndim and pos >= 0 and count >= 0 and (unit == "BYTE" or is_utf8(texts)):
        start = pos.item()
        suits(not start or length(texts, unit=unit).min() >= start)
        stop = start + min(count.item(), len(texts.data))
        function = "binary_slice" if unit == "BYTE" else "utf8_slice_codeunits"
        array = texts.arrow if unit == "BYTE" else texts.text
        return PackedStrings(compute(function, array, start=start, stop=stop), texts.shape)
    bounds = substring_bounds(texts.data, texts.splits, pos.ravel(), count.ravel(), unit)
    return spans(texts.data, *bounds).reshape(texts.shape)

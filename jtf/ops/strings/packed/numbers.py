"""Many numbers to packed strings, and back."""

from typing import Any

import numpy as np

from jtf.core.packed import PackedStrings, shortcut, suits
from jtf.ops.declare import Array, DType
from jtf.ops.strings.numbers import as_doubles
from jtf.ops.strings.packed.common import chosen, compute, concatenated, has_byte

# A float32 times ten to this power is still exact as a double.
_MOST_DECIMALS = 12


def _digits(values: np.ndarray, fewest: int = 0) -> Any:
    digits = compute("cast", values, target_type="large_string")
    return compute("ascii_lpad", digits, width=fewest, padding="0") if fewest > 1 else digits


def _fixed_point(values: np.ndarray, decimals: int) -> PackedStrings:
    suits(decimals <= _MOST_DECIMALS)
    wide = as_doubles(values)
    scaled = abs(wide) * 10.0**decimals
    rounded = np.rint(scaled)
    suits(scaled.max() < 2**52)
    # The product of a double is rounded, and may have landed on a tie from either side.
    suits(values.itemsize < 8 or not (abs(scaled - rounded) == 0.5).any())
    digits = _digits(rounded.astype(np.int64), decimals + 1)
    if decimals:
        digits = compute(
            "binary_replace_slice", digits, start=-decimals, stop=-decimals, replacement="."
        )
    signs = chosen(np.signbit(wide).view(np.uint8), b"", b"-")
    return concatenated(signs, PackedStrings(digits))


@shortcut("AsString")
def as_string(
    values: Array,
    *,
    T: DType,
    precision: int,
    scientific: bool,
    shortest: bool,
    width: int,
    fill: bytes,
) -> PackedStrings:
    suits(not (scientific or shortest) and width < 100 and (T.is_floating or precision < 0))
    suits(T.is_floating or T.is_integer or T.is_bool)
    suits(not fill or (fill == b"0" and T.is_integer and values.min() >= 0))
    if T.is_bool:
        return chosen(values.astype(np.uint8), b"false", b"true")
    if T.is_floating:
        digits = _fixed_point(values, 6 if precision < 0 else precision).text
    else:
        suits(values.dtype.kind in "iu")
        digits = _digits(values)
    if width > 0:
        digits = compute("ascii_lpad", digits, width=width, padding=fill.decode() or " ")
    return PackedStrings(digits, values.shape)


@shortcut("StringToNumber")
def to_number(texts: PackedStrings, *, out_type: DType) -> Array:
    """Arrow reads a subset of C's forms and rounds as it does, but has hexadecimal integers."""
    suits(len(texts.data))
    if out_type.is_integer:
        suits(texts.data.max() <= ord("9") and not has_byte(texts, b"+"))
    has_spaces = texts.data.min() <= ord(" ")
    bare = compute("ascii_trim_whitespace", texts.text) if has_spaces else texts.text
    return compute("cast", bare, target_type=out_type.name).to_numpy().reshape(texts.shape)

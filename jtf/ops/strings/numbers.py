"""Numbers to strings, and back."""

import contextlib
import math
import re
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction

import numpy as np

from jtf.core.errors import InvalidArgumentError
from jtf.ops.declare import (
    BOOL,
    COMPLEX,
    HOST,
    INDEX,
    REAL,
    STRING,
    Array,
    DType,
    dt,
    no_gradient,
    op,
    require,
    types,
)
from jtf.ops.facts import same_shape
from jtf.ops.strings.common import items, strings

_WIDEST = 1_000_000
_PRINTABLE = REAL | COMPLEX | BOOL | STRING
_PARSABLE = INDEX | types(dt.float32, dt.float64, dt.uint32, dt.uint64)
_INTEGER = re.compile(rb"\s*([+-]?)0*(\d{1,20})\s*")
_HEXADECIMAL = re.compile(rb"\s*[+-]?0x(?:[\da-f]+\.?|[\da-f]*\.[\da-f]+)(?:p[+-]?\d+)?\s*", re.I)
_NAN_WITH_PAYLOAD = re.compile(rb"\s*([+-]?nan)\(\w*\)\s*", re.I)


def as_doubles(values: Array) -> np.ndarray:
    """Floats widened as TensorFlow widens them to print, which flushes subnormals."""
    wide = values.astype(np.float64).ravel()
    wide[abs(wide) < np.finfo(np.float64 if values.itemsize == 8 else np.float32).tiny] *= 0
    return wide


def _format_floats(values: Array, fill: bytes, width: int, conversion: bytes) -> list[bytes]:
    wide = as_doubles(values)
    texts = list(map((b"%%%s%s%s" % (fill, _width(width), conversion)).__mod__, wide.tolist()))
    # C pads these with spaces even when asked for zeros, and shows the sign of a NaN.
    for at in np.flatnonzero(~np.isfinite(wide)).tolist():
        sign = b"-" if np.signbit(wide[at]) else fill if fill in b"+ " else b""
        text = sign + (b"nan" if np.isnan(wide[at]) else b"inf")
        texts[at] = text.ljust(width) if fill == b"-" else text.rjust(width)
    return texts


def _width(width: int) -> bytes:
    return b"%d" % width if width > 0 else b""


@op("AsString(input: T) -> output: string", runs=HOST, infer_shapes=same_shape,
    T=_PRINTABLE | types(dt.variant), kernel_types={"T": _PRINTABLE})  # fmt: skip
def as_string(
    values: Array,
    *,
    T: DType,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: bytes = b"",
) -> Array:
    """Formats as C's printf does, with `fill` as its flag."""
    if T.is_integer or T.is_bool:
        require(not (scientific or shortest), f"{T.name} has no scientific or shortest form")
        require(precision < 0, f"{T.name} has no precision")
    require(not (scientific and shortest), "scientific and shortest exclude each other")
    require(fill in (b"", b" ", b"+", b"-", b"0", b"#"), f"fill {fill!r} is not one of ' +-0#'")
    require(width <= _WIDEST, f"width {width} is over the limit of {_WIDEST}")
    digits = b".%d" % precision if precision >= 0 else b""
    conversion = digits + (b"g" if shortest else b"e" if scientific else b"f")
    if T.is_bool:
        texts = [b"true" if value else b"false" for value in items(values)]
    elif T.is_floating:
        texts = _format_floats(values, fill, width, conversion)
    elif T.is_complex:
        parts = (_format_floats(x, fill, width, conversion) for x in (values.real, values.imag))
        texts = [b"(%s,%s)" % pair for pair in zip(*parts)]
    elif T.is_integer or width > 0:
        flag = b"" if T.is_unsigned and fill in b"+ " else fill
        form = b"%" + flag + _width(width) + (b"d" if T.is_integer else digits + b"s")
        texts = [form % value for value in items(values)]
    else:
        return values
    return strings(texts, values.shape)


def _integer(text: bytes, dtype: DType) -> int | None:
    match = _INTEGER.fullmatch(text)
    if not match or (dtype.is_unsigned and match[1] == b"-"):
        return None
    value = int(match[1] + match[2])
    return value if dtype.min <= value <= dtype.max else None


def _float(text: bytes, dtype: DType) -> float | None:
    if _HEXADECIMAL.fullmatch(text):
        try:
            return float.fromhex(text.decode())
        except OverflowError:
            return -math.inf if text.lstrip().startswith(b"-") else math.inf
    if nan := _NAN_WITH_PAYLOAD.fullmatch(text):
        text = nan[1]
    try:
        return None if b"_" in text else float(text)
    except ValueError:
        return None


def _rounded_once(doubles: np.ndarray, texts: Sequence[bytes]) -> np.ndarray:
    """float32 values. A double halfway between two of them hides which the text is nearer."""
    fraction, exponent = np.frexp(doubles)
    with np.errstate(all="ignore"):
        halfway = np.ldexp(fraction, np.minimum(exponent + 149, 24)) % 1 == 0.5
        for at in np.flatnonzero(halfway).tolist():
            if not _HEXADECIMAL.fullmatch(texts[at]):
                error = Fraction(Decimal(texts[at].decode())) - Fraction(doubles[at])
                if error:
                    doubles[at] = np.nextafter(doubles[at], math.inf if error > 0 else -math.inf)
        return doubles.astype(np.float32)


def parse_numbers(texts: Sequence[bytes], dtype: DType, what: str = "the string") -> np.ndarray:
    """The vector of numbers that the texts spell, in the forms that C accepts."""
    storage = np.dtype(np.float64) if dtype.is_floating else dtype.numpy
    joined, values = b"".join(texts), None
    # Apart from these two characters, whatever Python reads as a number C reads alike.
    if b"_" not in joined and not (dtype.is_unsigned and b"-" in joined):
        with contextlib.suppress(ValueError, OverflowError):
            values = np.array(texts, object).astype(storage)
    if values is None:
        parsed = [(_float if dtype.is_floating else _integer)(text, dtype) for text in texts]
        if None in parsed:
            culprit = texts[parsed.index(None)][:80]
            raise InvalidArgumentError.because(f"{what} {culprit!r} is not a valid {dtype.name}")
        values = np.array(parsed, storage)
    return _rounded_once(values, texts) if dtype is dt.float32 else values


@op("StringToNumber(string_tensor: string) -> output: out_type", runs=HOST, infer_shapes=same_shape,
    out_type=_PARSABLE.default(dt.float32))  # fmt: skip
def to_number(texts: Array, *, out_type: DType) -> Array:
    return parse_numbers(items(texts), out_type).reshape(texts.shape)


no_gradient("AsString", "StringToNumber")

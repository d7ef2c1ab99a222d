"""Window functions."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

from jtf.api.signal.sizes import Size, as_size, steps
from jtf.api.top.math_casts import cast
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.tensor import TensorLike

Window: TypeAlias = Callable[..., Operand] | None
"""Takes a length and a `dtype`. None leaves frames as they are."""


def _checked(window_length: TensorLike, dtype: Any) -> tuple[Size, dt.DType]:
    if not dt.as_dtype(dtype).is_floating:
        raise ValueError(f"A window must have a floating-point dtype, not {dtype}.")
    return as_size(window_length, "window_length"), dt.as_dtype(dtype)


def _one_if_single(window: Operand, length: Size, name: str | None) -> Operand:
    """The formulas divide by zero for a window of one sample."""
    return raw.SelectV2(length == 1, raw.OnesLike(window), window, name=name)


def _raised_cosine(offset: float, amplitude: float) -> Callable[..., Operand]:
    def window(
        window_length: TensorLike,
        periodic: TensorLike = True,
        dtype: Any = dt.float32,
        name: str | None = None,
    ) -> Operand:
        """Only a window of even length is made periodic; one of odd length is always symmetric."""
        length, dtype = _checked(window_length, dtype)
        extra = raw.Cast(convert_to_tensor(periodic, dt.bool_), DstT=dt.int32) * (1 - length % 2)
        angles = 2 * math.pi * steps(length, dtype) / cast(length + extra - 1, dtype)
        return _one_if_single(offset - amplitude * raw.Cos(angles), length, name)

    return window


hann_window, hamming_window = _raised_cosine(0.5, 0.5), _raised_cosine(0.54, 0.46)


def kaiser_window(
    window_length: TensorLike,
    beta: TensorLike = 12.0,
    dtype: Any = dt.float32,
    name: str | None = None,
) -> Operand:
    length, dtype = _checked(window_length, dtype)
    beta, middle = abs(raw.Cast(beta, DstT=dtype)), (cast(length, dtype) - 1) / 2
    heights = beta * raw.Sqrt(raw.Relu(1 - raw.Square((steps(length, dtype) - middle) / middle)))
    window = raw.Exp(heights - beta) * (raw.BesselI0e(heights) / raw.BesselI0e(beta))
    return _one_if_single(window, length, name)


def kaiser_bessel_derived_window(
    window_length: TensorLike,
    beta: TensorLike = 12.0,
    dtype: Any = dt.float32,
    name: str | None = None,
) -> Operand:
    length, dtype = _checked(window_length, dtype)
    totals = raw.Cumsum(kaiser_window(length // 2 + 1, beta, dtype), 0)
    rising = raw.Sqrt(totals[:-1] / totals[-1])
    return raw.ConcatV2([rising, rising[::-1]], 0, name=name)


def vorbis_window(
    window_length: TensorLike, dtype: Any = dt.float32, name: str | None = None
) -> Operand:
    length, dtype = _checked(window_length, dtype)
    angles = math.pi / cast(length, dtype) * (steps(length, dtype) + 0.5)
    return raw.Sin(math.pi / 2 * raw.Square(raw.Sin(angles)), name=name)

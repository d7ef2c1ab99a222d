"""Conversions between dtypes."""

from typing import Any

import numpy as np

from jtf.api._shared.operands import COMPLEX_OF, operand, values_of, with_values
from jtf.api._shared.wrapping import Name
from jtf.api.math.elementwise import real as real_part
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime.tensor import TensorLike

__all__ = ["cast", "complex", "saturate_cast"]


def cast(x: TensorLike, dtype: Any, name: Name = None) -> Operand:
    """Converts to another dtype. Floats become integers by dropping the fraction."""
    x, dtype = operand(x), dt.as_dtype(dtype)
    return x if x.dtype is dtype else with_values(x, raw.Cast(values_of(x), DstT=dtype, name=name))


def complex(real: TensorLike, imag: TensorLike, name: Name = None) -> Operand:
    real, imag = operand(real), operand(imag)
    whole = COMPLEX_OF.get(real.dtype)
    if whole is None or imag.dtype is not real.dtype:
        raise TypeError(
            f"`real` and `imag` must both be float32 or float64, not {real.dtype.name} and "
            f"{imag.dtype.name}."
        )
    return raw.Complex(real, imag, Tout=whole, name=name)


def _shared_limits(source: dt.DType, target: dt.DType) -> list[Any]:
    """The lowest and highest values of `source` that `target` can hold."""

    def exact(dtype: dt.DType, value: Any) -> float:
        return float(value) if dtype.is_floating else int(value)

    limits = []
    for side, tighter in (("min", max), ("max", min)):
        bound = tighter(exact(dtype, getattr(dtype, side)) for dtype in (source, target))
        limit = source.numpy.type(bound)
        if abs(exact(source, limit)) > abs(bound):
            limit = np.nextafter(limit, source.numpy.type(0))
        limits.append(limit)
    return limits


def saturate_cast(value: TensorLike, dtype: Any, name: Name = None) -> Operand:
    """Converts to another dtype, after clipping to its range."""
    dtype = dt.as_dtype(dtype)
    x = operand(value) if dtype.is_complex else real_part(value)
    limits = _shared_limits(x.dtype.real_dtype, dtype.real_dtype)
    if x.dtype.is_complex:
        limits = [limit * (1 + 1j) for limit in limits]
    return cast(raw.ClipByValue(x, *(np.array(v, x.dtype.numpy) for v in limits)), dtype, name)

"""Element types: `tf.dtypes`."""

from typing import Any

import jtf
from jtf.core import dtypes
from jtf.core.dtypes import DType, as_dtype

BY_NAME = {dtype.name: dtype for dtype in dtypes.EVERY_DTYPE}
BY_NAME |= {"half": dtypes.float16, "double": dtypes.float64}
QUANTIZED_DTYPES = frozenset(dtype for dtype in dtypes.EVERY_DTYPE if dtype.is_quantized)
_CONVERSIONS = ("cast", "complex", "saturate_cast")

globals().update(BY_NAME)


def __getattr__(name: str) -> Any:
    if name in _CONVERSIONS:
        return getattr(jtf, name)
    return jtf.api.lacking("dtypes")(name)


__all__ = ["QUANTIZED_DTYPES", "DType", "as_dtype", *BY_NAME, *_CONVERSIONS]

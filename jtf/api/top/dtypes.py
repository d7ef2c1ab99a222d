"""The dtypes as top-level names: `jtf.float32`."""

from jtf.api.dtypes import BY_NAME
from jtf.core.dtypes import DType, as_dtype

globals().update(BY_NAME)

__all__ = ["DType", "as_dtype", *BY_NAME]

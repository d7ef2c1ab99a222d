"""The Sobol sequence."""

from typing import Any

from jtf.api._shared.wrapping import Name
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime.tensor import TensorLike


def sobol_sample(
    dim: TensorLike,
    num_results: TensorLike,
    skip: TensorLike = 0,
    dtype: Any = dt.float32,
    name: Name = None,
) -> Operand:
    """Points of the Sobol sequence, which fill the unit cube evenly."""
    return raw.SobolSample(dim, num_results, skip, dtype=dtype, name=name)

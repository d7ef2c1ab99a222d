"""Sobol's low-discrepancy sequence."""

import warnings
from typing import Any

import numpy as np

from jtf.ops.common import size_from
from jtf.ops.declare import HOST, DType, TensorShape, dt, no_gradient, op, require, types


def _shape(dim: Any, count: Any, skip: Any) -> TensorShape:
    return TensorShape(
        [None if n.value is None else size_from(n.value, "a size") for n in (count, dim)]
    )


@op("SobolSample(dim: int32, num_results: int32, skip: int32) -> samples: dtype", runs=HOST,
    infer_shapes=_shape, dtype=types(dt.float32, dt.float64).default(dt.float32))  # fmt: skip
def sobol_sample(dim: np.ndarray, count: np.ndarray, skip: np.ndarray, *, dtype: DType) -> Any:
    """The origin, which starts the sequence, is always left out."""
    from scipy.stats import qmc

    sizes = size_from(dim, "dim"), size_from(count, "num_results"), size_from(skip, "skip")
    require(sizes[0] and sizes[1], "dim and num_results must be at least 1")
    require(sizes[1] + sizes[2] < 2**31 - 1, "num_results + skip must be less than 2**31 - 1")
    sequence = qmc.Sobol(sizes[0], scramble=False, bits=32).fast_forward(sizes[2] + 1)
    with warnings.catch_warnings(action="ignore"):  # SciPy prefers counts that are powers of two.
        return sequence.random(sizes[1]).astype(dtype.numpy)


no_gradient("SobolSample")

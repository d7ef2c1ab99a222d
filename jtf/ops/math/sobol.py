"""Sobol's low-discrepancy sequence."""

import warnings
from typing import Any

import numpy as np

from jtf.ops.common import size_from
from jtf.ops.declare import PORTABLE, DType, dt, no_gradient, op, require, types


@op("SobolSample(dim: static int32, num_results: static int32, skip: static int32)"
    " -> samples: dtype", runs=PORTABLE,
    dtype=types(dt.float32, dt.float64).default(dt.float32))  # fmt: skip
def sobol_sample(dim: np.ndarray, count: np.ndarray, skip: np.ndarray, *, dtype: DType) -> Any:
    """The origin, which starts the sequence, is always left out. Compiled, it is a constant."""
    from scipy.stats import qmc

    sizes = size_from(dim, "dim"), size_from(count, "num_results"), size_from(skip, "skip")
    require(sizes[0] and sizes[1], "dim and num_results must be at least 1")
    require(sizes[1] + sizes[2] < 2**31 - 1, "num_results + skip must be less than 2**31 - 1")
    sequence = qmc.Sobol(sizes[0], scramble=False, bits=32).fast_forward(sizes[2] + 1)
    with warnings.catch_warnings(action="ignore"):  # SciPy prefers counts that are powers of two.
        return sequence.random(sizes[1]).astype(dtype.numpy)


no_gradient("SobolSample")

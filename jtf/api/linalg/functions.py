"""The square root, logarithm and exponential of a matrix."""

import math

import numpy as np

from jtf.api._shared.operands import operand
from jtf.api._shared.wrapping import Name
from jtf.api.linalg.products import matmul
from jtf.api.linalg.structure import identity_like
from jtf.api.math import elementwise
from jtf.api.math.reductions import reduce_max, reduce_sum
from jtf.api.top.control_flow import while_loop
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime.tensor import TensorLike


def sqrtm(input: TensorLike, name: Name = None) -> Operand:
    return raw.MatrixSquareRoot(input, name=name)


def logm(input: TensorLike, name: Name = None) -> Operand:
    return raw.MatrixLogarithm(input, name=name)


_PADE_DEGREE, _PADE_REACH = 9, 2.0
"""The approximant is accurate to float64's precision for matrices within this 1-norm."""


def expm(input: TensorLike, name: Name = None) -> Operand:
    """The matrix exponential, by scaling, a Padé approximant and squaring."""
    given = operand(input)
    if not (given.dtype.is_floating or given.dtype.is_complex):
        raise ValueError(f"`input` must be floating point or complex, not {given.dtype.name}.")
    x = raw.Cast(given, DstT=dt.float32) if given.dtype.size < 4 else given
    size = reduce_max(reduce_sum(elementwise.abs(x), -2, True), -1, True)
    halvings = raw.Ceil(raw.Log(raw.Maximum(size / _PADE_REACH, 1)) / math.log(2))
    halvings = raw.StopGradient(raw.SelectV2(raw.IsFinite(halvings), halvings, 0))
    x = x / raw.Cast(2**halvings, DstT=x.dtype)
    power, square, even, odd = identity_like(x), matmul(x, x), 0, 0
    for k in range(0, _PADE_DEGREE, 2):
        even += math.comb(_PADE_DEGREE, k) / math.perm(2 * _PADE_DEGREE, k) * power
        odd += math.comb(_PADE_DEGREE, k + 1) / math.perm(2 * _PADE_DEGREE, k + 1) * power
        power = matmul(power, square)
    odd = matmul(x, odd)
    finite = raw.IsFinite(size)
    result = raw.MatrixSolve(raw.SelectV2(finite, even - odd, identity_like(x)), even + odd)
    most = reduce_max(halvings)
    _, result = while_loop(
        lambda done, _: done < most,
        lambda done, y: (done + 1, raw.SelectV2(done < halvings, matmul(y, y), y)),
        (raw.ZerosLike(most), result),
    )
    return raw.Cast(raw.SelectV2(finite, result, np.nan), DstT=given.dtype, name=name)

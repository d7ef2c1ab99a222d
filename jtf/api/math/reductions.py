"""Reductions and running totals."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from jtf.api._shared.operands import operand
from jtf.api._shared.wrapping import Name, named
from jtf.api.math.elementwise import conj, imag, real
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime.conversion import as_constant
from jtf.runtime.tensor import EagerTensor, TensorLike


@lru_cache
def _first_axes(rank: int) -> EagerTensor:
    return EagerTensor(np.arange(rank, dtype=np.int32), dt.int32)


def _reduction(name: str, op: str) -> Callable[..., Operand]:
    @named(name)
    def reduce(
        input_tensor: TensorLike, axis: TensorLike = None, keepdims: Any = False, name: Name = None
    ) -> Operand:
        """Reduces over the given axes, or over all of them."""
        apply = getattr(raw, op)
        if axis is not None:
            return apply(input_tensor, axis, keep_dims=bool(keepdims), name=name)
        x = operand(input_tensor)
        if (rank := x.ndim if type(x) is EagerTensor else x.shape.rank) is not None:
            return apply(x, as_constant(_first_axes(rank)), keep_dims=bool(keepdims), name=name)
        if keepdims:
            return apply(x, raw.Range(0, raw.Rank(x), 1), keep_dims=True, name=name)
        return apply(raw.Reshape(x, [-1]), 0, name=name)

    return reduce


reduce_all = _reduction("reduce_all", "All")
reduce_any = _reduction("reduce_any", "Any")
reduce_euclidean_norm = _reduction("reduce_euclidean_norm", "EuclideanNorm")
reduce_max = _reduction("reduce_max", "Max")
reduce_mean = _reduction("reduce_mean", "Mean")
reduce_min = _reduction("reduce_min", "Min")
reduce_prod = _reduction("reduce_prod", "Prod")
reduce_sum = _reduction("reduce_sum", "Sum")


def squared_size(x: Operand) -> Operand:
    """`abs(x) ** 2`, which is real."""
    return real(x * conj(x)) if x.dtype.is_complex else raw.Square(x)


def reduce_variance(
    input_tensor: TensorLike, axis: TensorLike = None, keepdims: Any = False, name: Name = None
) -> Operand:
    """The population variance."""
    x = operand(input_tensor)
    if x.dtype.is_integer:
        raise TypeError(f"Input must be either real or complex. Received integer type {x.dtype}.")
    return reduce_mean(squared_size(x - reduce_mean(x, axis, True)), axis, keepdims, name)


def reduce_std(
    input_tensor: TensorLike, axis: TensorLike = None, keepdims: Any = False, name: Name = None
) -> Operand:
    return raw.Sqrt(reduce_variance(input_tensor, axis, keepdims), name=name)


def reduce_logsumexp(
    input_tensor: TensorLike, axis: TensorLike = None, keepdims: Any = False, name: Name = None
) -> Operand:
    """`log(sum(exp(x)))`, without overflow."""
    x = operand(input_tensor)
    largest = reduce_max(x, axis, True)
    shift = raw.StopGradient(raw.SelectV2(raw.IsFinite(largest), largest, 0))
    result = raw.Log(reduce_sum(raw.Exp(x - shift), axis, keepdims))
    return raw.AddV2(result, reduce_sum(shift, axis, keepdims), name=name)


def count_nonzero(
    input: TensorLike,
    axis: TensorLike = None,
    keepdims: Any = None,
    dtype: Any = dt.int64,
    name: Name = None,
) -> Operand:
    """Counts what is not zero, false or the empty string."""
    x = operand(input)
    count = reduce_sum(raw.Cast(raw.NotEqual(x, dt.blank(x.dtype)), DstT=dt.int64), axis, keepdims)
    return raw.Cast(count, DstT=dtype, name=name)


def zero_fraction(value: TensorLike, name: Name = None) -> Operand:
    """The share of elements that are zero; NaN if there are none."""
    size = raw.Size(value, out_type=dt.int64)
    zeros = raw.Cast(size - count_nonzero(value), DstT=dt.float32)
    return raw.RealDiv(zeros, raw.Cast(size, DstT=dt.float32), name=name)


def l2_normalize(
    x: TensorLike,
    axis: TensorLike = None,
    epsilon: float = 1e-12,
    name: Name = None,
    dim: TensorLike = None,
) -> Operand:
    """Divides by the Euclidean norm, or by `sqrt(epsilon)` if that is larger."""
    if axis is not None and dim is not None:
        raise ValueError("Cannot specify both 'axis' and 'dim'.")
    x = operand(x)
    total = reduce_sum(squared_size(x), axis if dim is None else dim, True)
    scale = raw.Rsqrt(raw.Maximum(total, epsilon))
    if x.dtype.is_complex:
        return raw.Complex(real(x) * scale, imag(x) * scale, Tout=x.dtype, name=name)
    return raw.Mul(x, scale, name=name)


def _scan(name: str, op: str) -> Callable[..., Operand]:
    @named(name)
    def scan(
        x: TensorLike,
        axis: TensorLike = 0,
        exclusive: bool = False,
        reverse: bool = False,
        name: Name = None,
    ) -> Operand:
        """Running totals along an axis. With `exclusive`, each leaves out its own element."""
        return getattr(raw, op)(x, axis, exclusive=exclusive, reverse=reverse, name=name)

    return scan


cumsum = _scan("cumsum", "Cumsum")
cumprod = _scan("cumprod", "Cumprod")
cumulative_logsumexp = _scan("cumulative_logsumexp", "CumulativeLogsumexp")

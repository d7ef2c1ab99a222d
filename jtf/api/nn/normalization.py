"""Means and variances, and normalisation by them."""

from collections.abc import Sequence
from typing import Any

from jtf.api._shared.sizes import known_ints, known_rank
from jtf.api.top.math_casts import cast
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.tensor import TensorLike


def _precise(x: Operand) -> Operand:
    return cast(x, dt.float32) if x.dtype is dt.float16 else x


def _axes(x: Operand, axes: Any) -> list[int]:
    known = range(known_rank(x, "x")) if axes is None else known_ints(axes, "axes")
    return [known] if isinstance(known, int) else list(known)


def _finished(statistics: Sequence[Operand], axes: list[int], keep: bool, x: Operand) -> Any:
    squeezed = statistics if keep else (raw.Squeeze(each, axis=axes) for each in statistics)
    return tuple(cast(each, x.dtype) for each in squeezed)


def moments(
    x: TensorLike,
    axes: TensorLike,
    shift: TensorLike = None,
    keepdims: bool = False,
    name: str | None = None,
) -> tuple[Operand, Operand]:
    """The mean and the variance over `axes`. As in TensorFlow, `shift` changes nothing."""
    x = convert_to_tensor(x)
    y, axes = _precise(x), _axes(x, axes)

    def average(values: Operand) -> Operand:
        return raw.Mean(values, convert_to_tensor(axes, dt.int32), keep_dims=True)

    mean = average(y)
    centred = y - raw.StopGradient(mean)
    # The second term is zero but for rounding, and carries the mean's share of the gradient.
    variance = raw.Maximum(average(raw.Square(centred)) - raw.Square(average(centred)), 0)
    return _finished((mean, variance), axes, keepdims, x)


def weighted_moments(
    x: TensorLike,
    axes: TensorLike,
    frequency_weights: TensorLike,
    keepdims: bool = False,
    name: str | None = None,
) -> tuple[Operand, Operand]:
    """The mean and the variance over `axes`, with weights that broadcast against `x`."""
    x = convert_to_tensor(x)
    y, axes = _precise(x), _axes(x, axes)
    weights = cast(convert_to_tensor(frequency_weights), y.dtype) + raw.ZerosLike(y)
    total = raw.Sum(weights, axes, keep_dims=True)

    def average(values: Operand) -> Operand:
        return raw.DivNoNan(raw.Sum(weights * values, axes, keep_dims=True), total)

    mean = average(y)
    return _finished((mean, average(raw.SquaredDifference(y, mean))), axes, keepdims, x)


def sufficient_statistics(
    x: TensorLike,
    axes: Sequence[int],
    shift: TensorLike = None,
    keepdims: bool = False,
    name: str | None = None,
) -> tuple[Operand, Operand, Operand, Operand | None]:
    """The count, sum and sum of squares of `x - shift` over `axes`, and the shift."""
    x, axes = convert_to_tensor(x), sorted(set(axes))
    sizes = raw.Shape(x)
    count = cast(raw.Prod(convert_to_tensor([sizes[axis] for axis in axes], dt.int32), 0), x.dtype)
    if shift is not None:
        shift = convert_to_tensor(shift)
        x = x - shift
    total, squares = (raw.Sum(each, axes, keep_dims=keepdims) for each in (x, raw.Square(x)))
    return count, total, squares, shift


def normalize_moments(
    counts: TensorLike,
    mean_ss: TensorLike,
    variance_ss: TensorLike,
    shift: TensorLike,
    name: str | None = None,
) -> tuple[Operand, Operand]:
    """The mean and the variance, from what `sufficient_statistics` returns."""
    share = raw.Reciprocal(counts)
    mean = share * mean_ss
    return mean if shift is None else mean + shift, share * variance_ss - raw.Square(mean)


def batch_normalization(
    x: TensorLike,
    mean: TensorLike,
    variance: TensorLike,
    offset: TensorLike,
    scale: TensorLike,
    variance_epsilon: TensorLike,
    name: str | None = None,
) -> Operand:
    """`scale * (x - mean) / sqrt(variance + epsilon) + offset`. Scale and offset may be None."""
    x = convert_to_tensor(x)
    factor = raw.Rsqrt(raw.AddV2(variance, variance_epsilon))
    factor = factor if scale is None else factor * scale
    shift = -(factor * mean) if offset is None else raw.Sub(offset, factor * mean)
    return raw.AddV2(x * cast(factor, x.dtype), cast(shift, x.dtype), name=name)


def batch_norm_with_global_normalization(
    input: TensorLike,
    mean: TensorLike,
    variance: TensorLike,
    beta: TensorLike,
    gamma: TensorLike,
    variance_epsilon: float,
    scale_after_normalization: bool,
    name: str | None = None,
) -> Operand:
    """An older spelling of `batch_normalization`."""
    scale = gamma if scale_after_normalization else None
    return batch_normalization(input, mean, variance, beta, scale, variance_epsilon, name)


def local_response_normalization(
    input: TensorLike,
    depth_radius: int = 5,
    bias: float = 1,
    alpha: float = 1,
    beta: float = 0.5,
    name: str | None = None,
) -> Operand:
    """Divides by `(bias + alpha * sum of squares of nearby channels) ** beta`."""
    return raw.LRN(input, depth_radius=depth_radius, bias=bias, alpha=alpha, beta=beta, name=name)

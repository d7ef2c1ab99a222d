"""Activation functions, biases and dropout."""

import math
import numbers
from collections.abc import Callable
from functools import partial
from typing import Any

from jtf.api.nn.arguments import cast, is_channels_first, sizes_of
from jtf.api.random.seeds import get_seed
from jtf.api.random.stateful import uniform
from jtf.api.random.stateless import stateless_uniform
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.core.shapes import TensorShape
from jtf.ops.backprop import shape_of
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.tensor import TensorLike


def relu(features: TensorLike, name: str | None = None) -> Operand:
    """`max(features, 0)`."""
    return raw.Relu(features, name=name)


def relu6(features: TensorLike, name: str | None = None) -> Operand:
    """`min(max(features, 0), 6)`."""
    return raw.Relu6(features, name=name)


def elu(features: TensorLike, name: str | None = None) -> Operand:
    """`exp(features) - 1` below zero, and `features` elsewhere."""
    return raw.Elu(features, name=name)


def selu(features: TensorLike, name: str | None = None) -> Operand:
    """`elu`, scaled so that it keeps a mean of 0 and a variance of 1."""
    return raw.Selu(features, name=name)


def leaky_relu(features: TensorLike, alpha: Any = 0.2, name: str | None = None) -> Operand:
    """`alpha * features` below zero, and `features` elsewhere."""
    x = convert_to_tensor(features)
    x = cast(x, dt.float32) if x.dtype.is_integer else x
    return raw.LeakyRelu(x, alpha=float(alpha), name=name)


def crelu(features: TensorLike, axis: int = -1, name: str | None = None) -> Operand:
    """The positive and the negative parts, side by side along `axis`."""
    x = convert_to_tensor(features)
    return raw.Relu(raw.ConcatV2([x, -x], axis), name=name)


def gelu(features: TensorLike, approximate: bool = False, name: str | None = None) -> Operand:
    """`features` times the normal distribution's cumulative probability at `features`."""
    x = convert_to_tensor(features)
    if not x.dtype.is_floating:
        raise ValueError(f"features must be floating point, not {x.dtype.name}.")
    if approximate:
        twice = 1 + raw.Tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x))
    else:
        twice = raw.Erfc(x * -math.sqrt(0.5))
    return raw.Mul(0.5 * x, twice, name=name)


def silu(features: TensorLike, beta: TensorLike = 1.0) -> Operand:
    """`features * sigmoid(beta * features)`."""
    x = convert_to_tensor(features)
    if isinstance(beta, float) and beta == 1:
        return x * raw.Sigmoid(x)
    return x * raw.Sigmoid(cast(convert_to_tensor(beta), x.dtype) * x)


def bias_add(
    value: TensorLike, bias: TensorLike, data_format: str | None = None, name: str | None = None
) -> Operand:
    """Adds a vector along the channels."""
    first = is_channels_first(data_format)
    if data_format is not None and not first and not (data_format[:1] + data_format[-1:] == "NC"):
        raise ValueError(f"data_format must look like 'N...C' or 'NC...', not {data_format!r}.")
    return raw.BiasAdd(value, bias, data_format="NCHW" if first else "NHWC", name=name)


def _noise_shape(x: Operand, given: Any) -> Any:
    if given is None:
        return shape_of(x)
    given = given.as_list() if isinstance(given, TensorShape) else given
    if isinstance(given, list | tuple) and any(size is None for size in given):
        return [own if size is None else size for size, own in zip(given, sizes_of(x), strict=True)]
    return given


def _drops_nothing(rate: Any) -> bool:
    return isinstance(rate, numbers.Real) and float(rate) == 0


def general_dropout(
    x: TensorLike,
    rate: TensorLike,
    uniform_sampler: Callable[..., Operand],
    noise_shape: Any = None,
    name: str | None = None,
) -> Operand:
    """`dropout`, with its noise from `uniform_sampler(shape=..., dtype=...)`."""
    x = convert_to_tensor(x)
    if not x.dtype.is_floating:
        raise ValueError(f"x must be floating point, not {x.dtype.name}.")
    if _drops_nothing(rate):
        return x
    if isinstance(rate, numbers.Real):
        if not 0 <= float(rate) < 1:
            raise ValueError(f"rate must be in [0, 1), but is {rate}.")
        rate = float(rate)
        scaled = x * (1 / (1 - rate))
    else:
        rate = convert_to_tensor(rate, x.dtype)
        rate.shape.assert_has_rank(0)
        scaled = x / (1 - rate)
    kept = uniform_sampler(shape=_noise_shape(x, noise_shape), dtype=x.dtype) >= rate
    return raw.SelectV2(kept, scaled, convert_to_tensor(0, x.dtype), name=name)


def dropout(
    x: TensorLike,
    rate: TensorLike,
    noise_shape: Any = None,
    seed: int | None = None,
    name: str | None = None,
) -> Operand:
    """Zeroes each element with probability `rate`, and scales the rest to keep the mean."""
    if _drops_nothing(rate):
        get_seed(seed)  # Later ops get the same seeds whatever the rate is.
    return general_dropout(x, rate, partial(uniform, seed=seed), noise_shape, name)


def stateless_dropout(
    x: TensorLike,
    rate: TensorLike,
    seed: TensorLike,
    rng_alg: Any = None,
    noise_shape: Any = None,
    name: str | None = None,
) -> Operand:
    """`dropout` that is a function of its two-element `seed`."""
    algorithm = "auto_select" if rng_alg is None else rng_alg
    sampler = partial(stateless_uniform, seed=seed, alg=algorithm)
    return general_dropout(x, rate, sampler, noise_shape, name)

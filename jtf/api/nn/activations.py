"""Activation functions, and the bias that comes before them."""

import math
from typing import Any

import numpy as np

from jtf.api._shared.wrapping import on_flat_values
from jtf.api.nn.arguments import is_channels_first
from jtf.api.top.math_casts import cast
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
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


@on_flat_values
def leaky_relu(features: TensorLike, alpha: Any = 0.2, name: str | None = None) -> Operand:
    """`alpha * features` below zero, and `features` elsewhere."""
    x = convert_to_tensor(features)
    x = cast(x, dt.float32) if x.dtype.is_integer else x
    return raw.LeakyRelu(x, alpha=float(alpha), name=name)


def crelu(features: TensorLike, axis: int = -1, name: str | None = None) -> Operand:
    """The positive and the negative parts, side by side along `axis`."""
    x = convert_to_tensor(features)
    return raw.Relu(raw.ConcatV2([x, -x], axis), name=name)


@on_flat_values
def gelu(features: TensorLike, approximate: bool = False, name: str | None = None) -> Operand:
    """`features` times the normal distribution's cumulative probability at `features`."""
    x = convert_to_tensor(features)
    if not x.dtype.is_floating:
        raise ValueError(f"features must be floating point, not {x.dtype.name}.")
    # TensorFlow rounds these two constants to float32 first, even for float64.
    cubic, root_half = float(np.float32(0.044715)), float(np.float32(math.sqrt(0.5)))
    if approximate:
        twice = 1 + raw.Tanh(math.sqrt(2 / math.pi) * (x + cubic * x * x * x))
    else:
        twice = raw.Erfc(x * -root_half)
    return raw.Mul(0.5 * x, twice, name=name)


@on_flat_values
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
